"""The detector on voices and sounds that it was not trained on, made by other means than its training's."""

import subprocess
import sys

import numpy as np
import pytest
import soxr
from scipy.linalg import solve_toeplitz
from scipy.signal import butter, fftconvolve, lfilter, sawtooth, sosfilt

from streamsep.talkers.speech import person_probability
from tests.scenes import RATE, voices

SECONDS = 8
TIMES = np.arange(SECONDS * RATE) / RATE


@pytest.fixture(scope="module")
def six():
    return at(0, voices(6, SECONDS))


def at(decibels, sound):
    return sound / sound.std(axis=0) * 10 ** (decibels / 20)


def hiss(*shape):
    return np.random.default_rng(0).standard_normal(shape or len(TIMES))


def band(sound, low, high):
    return sosfilt(butter(4, (low, high), "bandpass", fs=RATE, output="sos"), sound, axis=0)


def struck(times, sound):
    strikes = np.zeros(len(TIMES))
    strikes[(np.asarray(times) * RATE).astype(int)] = 1
    return fftconvolve(strikes, sound)[: len(TIMES)]


def tune():
    notes = 220 * 2 ** (np.array([0, 4, 7, 9, 7, 2, 5, 4])[(TIMES * 3).astype(int) % 8] / 12)
    return band(sawtooth(2 * np.pi * np.cumsum(notes) / RATE), 100, 2500) * np.exp(-3 * (TIMES * 3 % 1))


def dishes():
    ring = np.sin(2 * np.pi * np.outer(TIMES, [1250, 2130, 3370, 5200])).sum(axis=1) * np.exp(-TIMES / 0.06)
    return struck(np.random.default_rng(0).uniform(0, SECONDS, 14), ring)


OTHERS = {
    "tune": tune,
    "dishes": dishes,
    "clock": lambda: struck(np.arange(0.2, SECONDS, 0.5), band(hiss(), 800, 5000) * np.exp(-TIMES / 0.01)),
    "fan": lambda: at(0, band(hiss(), 80, 1500)) + sawtooth(2 * np.pi * 100 * TIMES),
    "wind": lambda: band(hiss(), 40, 500) * np.exp(np.sin(2 * TIMES) + np.sin(5.3 * TIMES) / 2),
}


def whispered(voice):
    """Noise through each frame's linear predictor."""
    whisper, noise, window = np.zeros(len(voice)), hiss(), np.hanning(400)
    voice = np.diff(voice, prepend=0) + 1e-4 * noise
    for start in range(0, len(voice) - 400, 200):
        frame = voice[start : start + 400] * window
        lags = np.correlate(frame, frame, "full")[399:418]
        breath = lfilter([1], np.r_[1, -solve_toeplitz(lags[:-1], lags[1:])], noise[start : start + 400])
        whisper[start : start + 400] += at(0, breath) * frame.std() * np.sqrt(window)
    return whisper


HARDSHIPS = {
    "whispered": whispered,
    "childlike": lambda voice: soxr.resample(voice, 1.45 * RATE, RATE),
    "across a hall": lambda voice: fftconvolve(voice, hiss(RATE) * 10 ** (-3 * TIMES[:RATE])),
    "in as much noise": lambda voice: voice + at(0, band(hiss(), 50, 4000)),
    "on a bad telephone": lambda voice: np.round(band(voice, 300, 3400).clip(-2, 2) * 4),
    "over music": lambda voice: voice + at(-6, tune()),
    "over dishes": lambda voice: voice + at(-6, dishes()),
    "after music": lambda voice: np.r_[at(0, tune()), voice],
}


@pytest.mark.parametrize("hardship", HARDSHIPS)
def test_a_hard_voice_is_a_person(six, hardship):
    tracks = np.stack([HARDSHIPS[hardship](voice) for voice in six.T], axis=1)
    assert person_probability(tracks, RATE).min() > 0.5


def test_one_sentence_in_a_long_track_is_a_person(six):
    tracks = at(-25, hiss(50 * RATE, 6)) + at(-28, voices(6, 50, seed=1))
    tracks[20 * RATE : 22 * RATE] += at(0, six[: 2 * RATE])
    assert person_probability(tracks, RATE).min() > 0.5


@pytest.mark.parametrize("other", OTHERS)
def test_other_sounds_are_nobody_although_talkers_leak_in(six, other):
    tracks = at(0, OTHERS[other]())[:, None] + at(-20, six)
    probabilities = person_probability(tracks, RATE)
    assert np.sum(probabilities >= 0.5) <= 1 and probabilities.mean() < 0.3


@pytest.mark.parametrize(("rate", "gain"), [(8000, 1), (11025, 1e-25), (44100, 1e25), (96000, 1e-3)])
def test_neither_rate_nor_level_matters(six, rate, gain):
    tracks = soxr.resample(np.c_[six[:, 0], tune()], RATE, rate) * gain
    assert person_probability(tracks.astype(np.float32), rate) == pytest.approx([1, 0], abs=0.1)


def test_too_little_sound_is_left_in_doubt():
    one_note = tune() * (TIMES < 0.33) + at(-70, hiss())
    for track in (np.zeros(0), np.ones(1), np.zeros(RATE), tune()[: RATE // 2], one_note):
        assert person_probability(track[:, None], RATE) == [0.5]
    assert person_probability(np.zeros((RATE, 0)), RATE).shape == (0,)


def test_it_loads_no_network_runtime():
    program = (
        "import sys, numpy; from streamsep.talkers.speech import person_probability;"
        "person_probability(numpy.ones((32000, 1)), 16000); print({'onnxruntime', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
