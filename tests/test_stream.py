"""`StreamSeparator`: causal, independent of block size, and true to its talkers."""

import numpy as np
import pytest

import streamsep
from streamsep.evaluate.scene import Scene
from tests import scenes


def streamed(sound, rate, sizes, **options):
    """The tracks, `latency` late, from blocks whose sizes repeat."""
    separator, blocks, start = streamsep.StreamSeparator(rate, **options), [], 0
    while start < len(sound):
        block = sound[start : start + sizes[len(blocks) % len(sizes)]]
        blocks.append(separator.process(block))
        assert len(blocks[-1]) == len(block)
        start += len(block)
    blocks.append(separator.flush())
    widths = [block.shape[1] for block in blocks]
    assert widths == sorted(widths)
    return np.concatenate([np.pad(block, ((0, 0), (0, widths[-1] - block.shape[1]))) for block in blocks]), separator


def sdr_between(tracks, scene, start, end=None):
    part = slice(start * scene.rate, end and end * scene.rate)
    return scenes.sdr(tracks[part], Scene(scene.mixture[part], scene.images[:, part], scene.rate))


# Two talkers leave the prior little to mend, so there it need only do no harm.
@pytest.mark.parametrize(
    ("make", "talkers", "fast_db", "gain_db"),
    [(scenes.panned, 3, 11, 2.5), (scenes.room, 2, 15, -0.5), (scenes.room, 3, 8, 0.5)],
)
def test_a_stream_counts_and_recovers_and_the_prior_helps(make, talkers, fast_db, gain_db):
    scene = make(talkers, 10)
    fast, default = (streamsep.separate(scene.mixture, scene.rate, streaming=True, fast=f) for f in (True, False))
    assert len(default.tracks) == len(scene.mixture) and sum(each.confidence > 0 for each in default.sources) == talkers
    assert sdr_between(fast.tracks, scene, 4) > fast_db
    assert sdr_between(default.tracks, scene, 4) > sdr_between(fast.tracks, scene, 4) + gain_db


@pytest.mark.parametrize(
    ("make", "method"), [(scenes.room, "auto"), (scenes.panned, "auto"), (scenes.panned, "geometric")]
)
def test_block_size_changes_nothing(make, method):
    scene = make(3, 4)
    whole, _ = streamed(scene.mixture, scene.rate, [len(scene.mixture)], method=method)
    ragged, _ = streamed(scene.mixture, scene.rate, np.random.default_rng(0).integers(0, 900, 50), method=method)
    assert whole.shape[1] >= 2
    np.testing.assert_array_equal(ragged, whole)


@pytest.mark.parametrize(
    ("rate", "latency_ms"), [(16000, 64), (16000, 16), (44100, 32), (48000, 50), (16000, 128), (22050, 256)]
)
@pytest.mark.parametrize("make", [scenes.room, scenes.panned])
def test_no_output_depends_on_input_more_than_the_latency_later(make, rate, latency_ms):
    scene, cut = make(2 if make is scenes.room else 3, 3.3, rate=rate), 3 * rate + 123
    changed = scene.mixture.copy()
    changed[cut:] = 5 * changed[cut:, ::-1]
    one, other = (
        streamsep.separate(sound, rate, streaming=True, latency_ms=latency_ms).tracks[:, :2]
        for sound in (scene.mixture, changed)
    )
    safe = cut - round(latency_ms * rate / 1000)
    np.testing.assert_array_equal(one[:safe], other[:safe])
    assert np.abs(one[safe - rate // 2 : safe]).max(axis=0).min() > 1e-3
    assert not np.array_equal(one[safe:cut], other[safe:cut])


@pytest.mark.parametrize("latency_ms", [16, 32, 64, 128, 256])
def test_the_delay_is_as_stated(latency_ms):
    scene = scenes.room(1, 4)
    tracks, separator = streamed(scene.mixture, scene.rate, [160], latency_ms=latency_ms, stereo=False)
    assert separator.latency == latency_ms * 16
    assert sdr_between(tracks[separator.latency :], scene, 2) > 35


def test_sound_goes_to_the_rest_until_a_talker_is_known():
    scene = scenes.room(2, 4)
    result = streamsep.separate(scene.mixture, scene.rate, streaming=True, stereo=True)
    assert not result.tracks[:500].any()
    np.testing.assert_allclose(result.tracks.sum(axis=1) + result.rest, scene.mixture, atol=1e-5)


def test_a_talker_silent_for_minutes_returns_to_their_track():
    scene = scenes.room(2, 140, turns=[[(0, 8), (132, 140)], [(4, 140)]])
    tracks = streamsep.separate(scene.mixture, scene.rate, streaming=True, fast=True).tracks
    assert tracks.shape[1] == 2
    for start, end in ((1, 4), (132, 140)):
        part = slice(start * scene.rate, end * scene.rate)
        assert np.corrcoef(tracks[part, 0], scene.references[part, 0])[0, 1] > 0.93
    absent = slice(10 * scene.rate, 130 * scene.rate)
    assert tracks[absent, 0].std() < 0.06 * tracks[absent, 1].std()


def test_it_recovers_when_the_microphones_are_moved():
    before, after = scenes.room(seconds=10, bearings=[-60, 20]), scenes.room(seconds=18, bearings=[-20, 65])
    sound = np.concatenate([before.mixture, after.mixture])
    tracks = streamsep.separate(sound, before.rate, streaming=True, fast=True).tracks
    assert sdr_between(tracks[len(before.mixture) :, :2], after, 12) > 10  # and in their own columns again


@pytest.mark.parametrize("seed", range(3))
def test_a_lone_talker_straight_ahead_keeps_their_reverberation(seed):
    """At first their channels are so alike that they pass for a pan."""
    scene = scenes.room(seconds=5, bearings=[0], seed=seed, spacing=0.04, rt60=0.2)
    assert sdr_between(streamsep.separate(scene.mixture, scene.rate, streaming=True, fast=True).tracks, scene, 1) > 35


@pytest.mark.parametrize("gain", [1e-5, 3e4])
def test_the_level_changes_nothing(gain):
    scene = scenes.room(2, 6)
    usual, scaled = (streamsep.separate(scene.mixture * g, scene.rate, streaming=True).tracks / g for g in (1, gain))
    assert sdr_between(scaled, scene, 3) == pytest.approx(sdr_between(usual, scene, 3), abs=0.3)


@pytest.mark.parametrize("fast", [True, False])
def test_more_latency_separates_better(fast):
    rooms = [scenes.room(2, 12, seed=seed, rt60=0.35) for seed in range(2)]

    def sdr(latency_ms):
        options = {"streaming": True, "fast": fast, "latency_ms": latency_ms}
        return np.mean([sdr_between(streamsep.separate(s.mixture, s.rate, **options).tracks, s, 4) for s in rooms])

    assert sdr(64) + 0.7 < sdr(128) < sdr(256)


def test_two_panned_talkers_come_back_almost_exactly():
    scene = scenes.panned(2, 10)
    assert sdr_between(streamsep.separate(scene.mixture, scene.rate, streaming=True).tracks, scene, 4) > 42


def test_the_caller_may_reuse_their_buffer():
    scene, buffer = scenes.room(2, 3), np.empty((300, 2), np.float32)
    separator = streamsep.StreamSeparator(scene.rate, fast=True)
    for block in scene.mixture.reshape(-1, 300, 2):
        buffer[:] = block
        last = separator.process(buffer)
    np.testing.assert_array_equal(last, streamsep.StreamSeparator(scene.rate, fast=True).process(scene.mixture)[-300:])
    assert last.any()


@pytest.mark.parametrize("dtype", [np.int16, np.int32])
def test_integer_samples_have_full_scale_at_one(dtype):
    scene = scenes.room(2, 4)
    pcm = (scene.mixture.astype(float) * -float(np.iinfo(dtype).min)).astype(dtype)
    (_, floats), (_, integers) = (streamed(sound, scene.rate, [4000], fast=True) for sound in (scene.mixture, pcm))
    assert [s.level_db for s in integers.sources] == pytest.approx([s.level_db for s in floats.sources], abs=0.2)


@pytest.mark.parametrize("block", [[[0.0, 0.0], [0.0]], np.zeros((5, 9)), "sound", [[np.nan, 0]]])
def test_a_bad_block_is_named(block):
    with pytest.raises(streamsep.StreamsepError, match="The audio"):
        streamsep.StreamSeparator(16000, fast=True).process(block)
