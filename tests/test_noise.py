"""Noise is taken out, speech is not, and `reduce_db` leaves a steady room tone."""

from functools import cache

import numpy as np
import pytest
import scipy.signal

import streamsep
from streamsep.evaluate.scene import Scene
from tests import scenes

RATE = scenes.RATE


def level_db(sound):
    return 10 * np.log10(np.mean(np.square(sound)) + 1e-20)


def with_noise(scene, noise, noise_db):
    gain = scene.mixture.std() / noise.std() * 10 ** (noise_db / 20)
    return Scene((scene.mixture + gain * noise).astype(np.float32), scene.images, scene.rate)


def filtered_noise(shape, hertz):
    return scipy.signal.lfilter(
        *scipy.signal.butter(2, hertz, fs=RATE), np.random.default_rng(0).normal(size=shape), axis=0
    )


@pytest.mark.parametrize("streaming", [False, True])
def test_a_lone_talker_loses_their_noise(streaming):
    clean = scenes.room(1, 12)
    swell = 1 + 0.5 * np.sin(np.arange(12 * RATE) / RATE * 2)[:, None]
    scene = with_noise(clean, filtered_noise(clean.mixture.shape, 1500) * swell, -6)
    result, late = streamsep.separate(scene.mixture, RATE, streaming=streaming), slice(3 * RATE, None)
    scene = Scene(scene.mixture[late], scene.images[:, late], RATE)
    assert (
        result.tracks.shape[1] == 1
        and scenes.sdr(result.tracks[late], scene) > scenes.sdr(scene.mixture[:, :1], scene) + 4
    )


def test_gusts_that_differ_at_each_microphone_go_to_the_rest():
    clean = scenes.podcast(12)
    gusts = np.exp(scipy.signal.resample(np.random.default_rng(1).normal(size=(16, 2)), 12 * RATE))
    scene = with_noise(clean, gusts * filtered_noise(gusts.shape, 100), 0)
    assert scenes.sdr(streamsep.separate(scene.mixture, RATE).tracks, scene) > 9


@cache
def hissy_podcast(rate=RATE):
    turns = [[(2, 5), (13, 16)], [(7.5, 11), (18, 21)]]
    return scenes.room(seconds=22, bearings=[-88, 86], turns=turns, noise_db=-22, spacing=0.9, distance=0.7, rate=rate)


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("reduce_db", [0, 10])
def test_the_floor_is_turned_down_as_asked_and_stays_steady(reduce_db, streaming):
    scene = hissy_podcast()
    result = streamsep.separate(scene.mixture, RATE, reduce_db=reduce_db, streaming=streaming, stereo=True)
    np.testing.assert_allclose(result.tracks.sum(axis=1) + result.rest, scene.mixture, atol=1e-5)
    track, wanted = result.tracks[:, 0, 0], level_db(scene.mixture[:RATE, 0]) - reduce_db
    for start, end in ((11.7, 12.8), (16.7, 17.8), (18, 19.5), (19.5, 21)):  # two pauses, and the other host
        assert level_db(track[round(start * RATE) : round(end * RATE)]) == pytest.approx(wanted, abs=2)
    # A stream gives the other host's first word to this one.
    turns = [turn for turn in result.sources[0].active if not (streaming and 7 < turn[0] < turn[1] < 8.2)]
    assert all((start > 1.6 and end < 5.4) or (start > 12.6 and end < 16.4) for start, end in turns)
    assert np.diff(turns).sum() > 5


@pytest.mark.parametrize("streaming", [False, True])
def test_hiss_above_the_speech_band_goes_too(streaming):
    scene = hissy_podcast(48_000)
    track = streamsep.separate(scene.mixture, 48_000, streaming=streaming).tracks[:, 0]
    treble = scipy.signal.sosfilt(
        scipy.signal.butter(8, 9000, "highpass", fs=48_000, output="sos"), [track, scene.mixture[:, 0]]
    )
    assert np.subtract(*map(level_db, treble[:, 17 * 48_000 : 21 * 48_000])) < -12
