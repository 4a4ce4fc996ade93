"""`streamsep.separate` on whole recordings, told nothing."""

import numpy as np
import pytest
from scipy.signal import butter, sosfilt

import streamsep
from benchmarks.other_sounds import with_upper_band
from streamsep.evaluate.scene import Room, Scene, pan, record, reverberate
from streamsep.tuning.separation import FADE_SECONDS, SEGMENT_SECONDS
from tests import scenes


def decibels(signal, error):
    return 10 * np.log10(np.sum(np.square(signal), axis=0) / np.sum(np.square(error), axis=0))


@pytest.mark.parametrize(
    ("make", "talkers", "mixing", "fast_db", "gain_db"),
    [
        (scenes.panned, 3, "panned", 13, 2),
        (scenes.panned, 5, "panned", 6, 1.5),
        (scenes.room, 2, "room", 15, 0.3),
        (scenes.room, 3, "room", 9, 0.8),
    ],
)
def test_talkers_are_counted_and_recovered_and_the_prior_helps(make, talkers, mixing, fast_db, gain_db):
    scene = make(talkers, 10)
    fast, default = (streamsep.separate(scene.mixture, scene.rate, fast=fast) for fast in (True, False))
    assert (default.mixing, default.tracks.shape) == (mixing, (len(scene.mixture), talkers))
    assert scenes.sdr(fast.tracks, scene) > fast_db
    assert scenes.sdr(default.tracks, scene) > scenes.sdr(fast.tracks, scene) + gain_db
    assert np.abs(default.tracks.T @ scene.references).argmax(axis=1).tolist() == list(range(talkers))


def test_two_panned_talkers_come_back_almost_exactly():
    scene = scenes.panned(2)
    result = streamsep.separate(scene.mixture, scene.rate)
    assert decibels(scene.references, result.tracks - scene.references).min() > 45


def test_one_talker_is_undamaged():
    scene = scenes.room(1)
    result = streamsep.separate(scene.mixture, scene.rate)
    assert result.tracks.shape[1] == 1 and scenes.sdr(result.tracks, scene) >= scenes.sdr(scene.mixture, scene) - 0.5


def test_stereo_tracks_and_the_rest_add_up_to_the_input():
    scene = scenes.room(3, noise_db=-20)
    result = streamsep.separate(scene.mixture + 0.1, scene.rate, stereo=True)
    np.testing.assert_allclose(result.tracks.sum(axis=1) + result.rest, scene.mixture + 0.1, atol=1e-5)
    assert np.abs(result.tracks.mean(axis=0)).max() < 1e-3


@pytest.mark.parametrize("gain", [1e-5, 3e4])
def test_the_level_changes_nothing(gain):
    scene = scenes.room(2)
    usual, scaled = (streamsep.separate(scene.mixture * g, scene.rate).tracks / g for g in (1, gain))
    assert decibels(usual, usual - scaled).min() > 30


@pytest.mark.parametrize("rate", [8000, 11025, 44100, 192000])
def test_every_rate_behaves_alike(rate):
    scene = scenes.panned(3, rate=rate)
    tracks = streamsep.separate(scene.mixture, rate).tracks
    assert tracks.shape == (len(scene.mixture), 3)
    usual = scenes.panned(3)
    expected = scenes.sdr(streamsep.separate(usual.mixture, usual.rate).tracks, usual)
    assert scenes.sdr(tracks, scene) == pytest.approx(expected, abs=1.5)


@pytest.mark.parametrize(("mixing", "rate"), [("room", 48000), ("room", 44100), ("panned", 48000)])
def test_the_band_above_8_khz_is_separated_too(mixing, rate):
    dry = with_upper_band(scenes.voices(3 if mixing == "panned" else 2, 8).T, rate).T.astype(np.float32)
    scene = record(pan(dry, [10, 40, 80]) if mixing == "panned" else reverberate(dry, rate, [-50, 40], Room()), rate)
    images = streamsep.separate(scene.mixture, rate, fast=True, stereo=True).tracks
    treble = butter(10, 9000, "high", fs=rate, output="sos")
    truth, found = (sosfilt(treble, left, axis=0) for left in (scene.images[..., 0].T, images[..., 0]))
    assert decibels(truth, truth - found).mean() > 10


@pytest.fixture(scope="module")
def long_meeting():
    """Two talk for 80 s, and a third joins them only near the end."""
    turns = [[(t, t + 4.5) for t in range(0, 80, 8)], [(t, t + 4.5) for t in range(4, 68, 8)], [(68, 76)]]
    scene = scenes.room(3, 80, turns=turns)
    return scene, streamsep.separate(scene.mixture, scene.rate, fast=True, threads=2)


def test_talkers_keep_their_tracks_through_a_long_recording(long_meeting):
    scene, result = long_meeting
    assert result.tracks.shape == scene.references.shape
    assert scenes.sdr(result.tracks, scene) > 18
    before_joining = slice(0, 66 * scene.rate)
    assert decibels(scene.mixture[before_joining, 0], result.tracks[before_joining, 2]) > 28


def test_a_seam_between_segments_has_no_more_error_than_the_same_sound_uncut():
    scene = scenes.room(2, 3 * SEGMENT_SECONDS)
    cut = streamsep.separate(scene.mixture, scene.rate, fast=True, stereo=True).tracks
    segment, fade = round(SEGMENT_SECONDS * scene.rate), round(FADE_SECONDS * scene.rate)
    for seam in (segment, 2 * segment):
        around = scene.mixture[seam - segment // 2 : seam + segment // 2]
        uncut = streamsep.separate(around, scene.rate, fast=True, stereo=True).tracks[segment // 2 :][:fade]
        truth = scene.images[:, seam : seam + fade].transpose(1, 0, 2)
        assert decibels((cut[seam : seam + fade] - truth).ravel(), (uncut - truth).ravel()) < 1


def test_a_talker_who_is_away_for_a_segment_costs_the_others_nothing():
    """With two of three left, the inverse is exact."""
    scene = scenes.panned(3, 60, turns=[*scenes.in_turns(2, 60), [(0, 17)]])
    tracks, away = streamsep.separate(scene.mixture, scene.rate, fast=True).tracks, slice(22 * scene.rate, None)
    assert not tracks[away, 2].any() and tracks[: 17 * scene.rate, 2].any()
    assert scenes.sdr(tracks[away, :2], Scene(scene.mixture[away], scene.images[:2, away], scene.rate)) > 40


def test_one_word_in_a_long_silence_reaches_its_track():
    turns = [*scenes.in_turns(2, 60), [(2, 8), (31, 31.4)]]
    scene = scenes.room(3, 60, turns=turns)
    word = slice(31 * scene.rate, 32 * scene.rate)
    track = streamsep.separate(scene.mixture, scene.rate, fast=True).tracks[word, 2]
    assert max(decibels(image, track - image) for image in scene.images[2, word].T) > 6


def test_threads_change_nothing(long_meeting):
    scene, result = long_meeting
    np.testing.assert_array_equal(streamsep.separate(scene.mixture, scene.rate, fast=True).tracks, result.tracks)


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("level", [0, 0.1])
def test_silence_or_steady_noise_gives_no_tracks_and_says_so(streaming, level):
    noise = level * np.random.default_rng(0).standard_normal((48000, 2), np.float32)
    result = streamsep.separate(noise, 16000, streaming=streaming)
    assert result.tracks.shape == (48000, 0)
    assert "no tracks" in result.warnings[0]
    np.testing.assert_array_equal(result.rest, noise)


@pytest.mark.parametrize("make", [scenes.panned, scenes.room])
@pytest.mark.parametrize(("samples", "rate"), [(2, 16000), (100, 48000), (3000, 8000)])
@pytest.mark.parametrize("streaming", [False, True])
def test_a_tiny_recording_gives_finite_tracks(make, samples, rate, streaming):
    sound = make(3, 2).mixture[9000 : 9000 + samples]
    result = streamsep.separate(sound, rate, sources=3, stereo=True, streaming=streaming)
    np.testing.assert_allclose(result.tracks.sum(axis=1) + result.rest, sound, atol=1e-4)


@pytest.mark.parametrize("make", [scenes.panned, scenes.room])
@pytest.mark.parametrize("streaming", [False, True])
def test_digital_silence_inside_a_recording_stays_silent(make, streaming):
    scene = make(3, 10)
    scene.mixture[5 * scene.rate : 8 * scene.rate] = 0
    tracks = streamsep.separate(scene.mixture, scene.rate, streaming=streaming).tracks
    assert np.isfinite(tracks).all()
    assert np.abs(tracks[6 * scene.rate : 7 * scene.rate]).max() < 1e-3


@pytest.mark.parametrize(
    ("audio", "rate", "options", "message"),
    [
        (np.zeros(500), 16000, {}, r"shape \(samples, channels\)"),
        (np.zeros((2, 500)), 16000, {}, r"shape \(samples, channels\)"),
        (np.zeros((500, 1)), 16000, {}, "1 channel"),
        (np.zeros((0, 2)), 16000, {}, "no samples"),
        (np.full((500, 2), np.nan), 16000, {}, "NaN"),
        (np.zeros((500, 2), complex), 16000, {}, "floats, or PCM"),
        (np.sin(np.arange(9000.0))[:, None] * [1, 1], 16000, {}, "same signal"),
        (np.zeros((500, 2), np.int64), 16000, {}, "floats, or PCM"),
        ([[0.1, 0.2], [0.3]], 16000, {}, "rows differ"),
        (np.full((500, 2), 1e300), 16000, {}, "infinite"),
        (np.zeros((500, 2)), "16000", {}, "sample rate"),
        (np.zeros((500, 2)), 16000, {"sources": 2.5}, "number of sources"),
        (np.zeros((500, 2)), 16000, {"sources": "2"}, "number of sources"),
        (np.zeros((500, 2)), 16000, {"latency_ms": None}, "latency"),
        (np.zeros((500, 2)), 4000, {}, "sample rate"),
        (np.zeros((500, 2)), 16000, {"sources": 0}, "number of sources"),
        (np.zeros((500, 2)), 16000, {"method": "magic"}, "Unknown method"),
        (np.zeros((500, 2)), 16000, {"latency_ms": 5}, "latency"),
    ],
)
def test_bad_input_is_named(audio, rate, options, message):
    with pytest.raises(streamsep.StreamsepError, match=message):
        streamsep.separate(audio, rate, **options)


@pytest.mark.parametrize("seed", range(3))
def test_a_fan_that_is_switched_on_is_no_talker(seed):
    dry = scenes.voices(2, 16, seed=seed, turns=[[(0, 4), (8, 12)], [(4, 8), (12, 16)]])
    fan = sosfilt(butter(1, 300, fs=16000, output="sos"), np.random.default_rng(seed).standard_normal(len(dry)))
    fan *= 0.1 * np.clip(np.arange(len(dry)) / 16000 - 6, 0, 1)
    scene = record(reverberate(np.c_[dry, fan].astype(np.float32), 16000, [-55, 50, 0], Room()), 16000, noise_db=-45)
    result = streamsep.separate(scene.mixture, scene.rate, fast=True)
    assert [np.sign(round(source.delay_ms, 1)) for source in result.sources] == [1, -1]


@pytest.mark.parametrize(("dtype", "scale", "zero"), [(np.int16, 2**15, 0), (np.int32, 2**31, 0), (np.uint8, 128, 128)])
def test_integer_samples_have_full_scale_at_one(dtype, scale, zero):
    scene = scenes.room(2)
    result = streamsep.separate(np.round(scene.mixture.astype(float) * scale + zero).astype(dtype), 16000, fast=True)
    assert scenes.sdr(result.tracks, scene) > 14


@pytest.mark.parametrize("method", ["auto", "geometric", "icalae"])
@pytest.mark.parametrize("sources", [2.0, np.int64(2)])
def test_a_whole_number_of_any_type_is_a_count(method, sources):
    assert streamsep.separate(scenes.panned(2).mixture, 16000, sources=sources, method=method).tracks.shape[1] == 2


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(
    ("make", "at", "decay_seconds"), [(scenes.room, 0, 0.01), (scenes.room, 3, 0.01), (scenes.panned, 2, 0.05)]
)
def test_a_knock_costs_no_talker_and_changes_no_level(make, at, decay_seconds, streaming):
    scene = make(3, 10)
    quiet, times = scene.mixture / 100, np.arange(8000)[:, None] / 16000
    knocked = quiet.copy()
    knocked[at * 16000 :][:8000] += np.random.default_rng(0).uniform(-1, 1, (8000, 2)) * np.exp(-times / decay_seconds)
    clean, result = (streamsep.separate(sound, 16000, streaming=streaming) for sound in (quiet, knocked))
    levels = [sorted(source.level_db for source in each.sources if source.confidence) for each in (result, clean)]
    assert levels[0] == pytest.approx(levels[1], abs=2.5)
    later = Scene(quiet[5 * 16000 :], scene.images[:, 5 * 16000 :] / 100, 16000)
    assert scenes.sdr(result.tracks[5 * 16000 :], later) > scenes.sdr(clean.tracks[5 * 16000 :], later) - 1.5


@pytest.mark.parametrize(("seconds", "hiss"), [(1.5, 0), (20, 0), (6, 1e-5), (6, 1e-3)])
@pytest.mark.parametrize("streaming", [False, True])
def test_a_quiet_lead_in_costs_nothing(seconds, hiss, streaming):
    scene = scenes.room(3, 10)
    lead_in = hiss * np.random.default_rng(0).standard_normal((round(seconds * scene.rate), 2))
    usual, late = (
        streamsep.separate(sound, scene.rate, streaming=streaming, fast=True).tracks
        for sound in (scene.mixture, np.r_[lead_in, scene.mixture])
    )
    start = 2 * scene.rate * streaming  # the order in which a stream finds them is chance
    heard = Scene(scene.mixture, scene.images[:, start:], scene.rate)
    assert scenes.sdr(late[len(lead_in) + start :], heard) > scenes.sdr(usual[start:], heard) - 1
