"""The voice model on readers that it was not trained on, saying different words from two seats of one room."""

import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import butter, sosfilt

from streamsep.evaluate.scene import Room, reverberate
from streamsep.talkers import voice
from tests.scenes import RATE, VOICES

PEOPLE, SAMPLES = len(VOICES), 7 * RATE
# A voice and its copy at another pitch are neither one person nor two.
NAMES = np.array([path.stem.split("-")[0] for path in VOICES])


@pytest.fixture(scope="module")
def tracks():
    """Everyone near the left microphone, and then everyone further away at the right one."""
    clips = [soxr.resample(*soundfile.read(path, dtype="float32"), RATE) for path in VOICES]
    words, bearings = np.stack([clip[: 2 * SAMPLES] for clip in clips], axis=1), np.linspace(-70, 70, PEOPLE)
    near = reverberate(words[:SAMPLES], RATE, bearings, Room(distance=0.8))[..., 0]
    far = reverberate(words[SAMPLES:], RATE, -bearings, Room(distance=1.5))[..., 1]
    both = np.r_[near, far].T
    return both / both.std(axis=0) + hiss(both.shape, -30)


def same_voice(tracks, rate):
    return voice.same_voice(np.array([voice.voice_sums(track, rate) for track in tracks.T]))


def hiss(shape, decibels):
    return np.random.default_rng(0).standard_normal(shape, np.float32) * 10 ** (decibels / 20)


def same_and_different(tracks):
    ratios = same_voice(tracks, RATE)[:PEOPLE, PEOPLE:]
    return ratios.diagonal(), ratios[NAMES[:, None] != NAMES]


def test_people_are_known_at_a_new_seat_and_strangers_are_not(tracks):
    same, different = same_and_different(tracks)
    assert same.min() > 0 and np.median(same) > 2
    assert different.max() < 4 and np.median(different) < -2


def test_a_recorders_colour_does_not_make_strangers_alike(tracks):
    same, different = same_and_different(sosfilt(butter(2, (300, 3400), "bandpass", fs=RATE, output="sos"), tracks, 0))
    assert np.median(same) > 2
    assert different.max() < 4 and np.median(different) < -2


def test_a_long_leak_does_not_pass_for_a_brief_talker(tracks):
    for guest in range(PEOPLE):
        host = np.tile(tracks[:, guest - 2], 6)
        brief = 0.1 * host
        brief[: 3 * RATE] += tracks[RATE : 4 * RATE, guest]
        assert same_voice(np.c_[host, brief], RATE)[0, 1] < 2


def test_a_knock_does_not_hide_the_voice(tracks):
    knocked = tracks.copy()
    knocked[RATE : RATE + 800] += hiss((800, 1), 35)
    assert same_and_different(knocked)[0] == pytest.approx(same_and_different(tracks)[0], abs=0.7)


def test_less_speech_is_less_evidence(tracks):
    whole, second = (np.abs(np.r_[same_and_different(each)]).mean() for each in (tracks, tracks[RATE : 2 * RATE]))
    assert second < 0.6 * whole


# At 44.1 kHz the frames are 2% longer, so they fall on other samples.
@pytest.mark.parametrize(("rate", "gain", "tolerance"), [(8000, 1e-25, 0.1), (48000, 1e25, 0.1), (44100, 1, 1.5)])
def test_neither_rate_nor_level_nor_order_matters(tracks, rate, gain, tolerance):
    changed = soxr.resample(tracks, RATE, rate) * gain * np.geomspace(0.01, 1, 2 * PEOPLE)
    ratios = same_voice(changed[:, ::-1].astype(np.float32), rate)
    assert ratios == pytest.approx(ratios.T)
    assert ratios[::-1, ::-1] == pytest.approx(same_voice(tracks, RATE), abs=tolerance)


def test_silence_says_nothing(tracks):
    assert same_voice(np.c_[tracks[:, 0], np.zeros(len(tracks))], RATE)[1] == pytest.approx(0, abs=1e-6)
    for samples in (0, 1):
        assert same_voice(np.ones((samples, 2)), RATE) == pytest.approx(0)
