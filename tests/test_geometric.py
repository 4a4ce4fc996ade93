"""The paper's system: the learner on raw samples, and the engine around it."""

import numpy as np
import pytest

from benchmarks.geometric_paper import amari_index, crosstalking_error, mixed, sparse
from benchmarks.hard_scenes import Draw
from streamsep import GeometricLearner, StreamSeparator, StreamsepError, separate
from streamsep.localise.steering import unit_columns
from tests import scenes
from tests.scenes import RATE


def pans(learner):
    return sorted(np.rad2deg(np.arctan2(*learner.mixing_[::-1])))


@pytest.mark.parametrize("seed", range(8))
def test_finds_talkers_anywhere_on_the_half_circle(seed):
    count = 2 + seed % 4
    degrees = np.random.default_rng(seed).uniform(0, 180) + 180 / count * np.arange(count)
    found = GeometricLearner().partial_fit(scenes.panned(degrees=degrees, seed=seed).mixture).mixing_
    assert found.shape == (2, count)
    assert crosstalking_error(unit_columns(degrees), found) < 0.025


def test_finds_sparse_sources():
    rng = np.random.default_rng(0)
    mixing = unit_columns([0, 30, 75, 110, 150])
    sources = rng.laplace(size=(46_000, 5)) * (rng.random((46_000, 5)) < 0.1)
    found = GeometricLearner().partial_fit(sources @ mixing.T).mixing_
    assert found.shape == (2, 5)
    assert crosstalking_error(mixing, found) < 2e-3


@pytest.mark.parametrize(("rate", "gain"), [(8_000, 1), (44_100, 1e-5), (192_000, 3e4)])
def test_rate_and_level_do_not_matter(rate, gain):
    learner = GeometricLearner(rate=rate).partial_fit(scenes.panned(seconds=4, rate=rate).mixture * gain)
    assert pans(learner) == pytest.approx([10, 45, 80], abs=1)


def test_silence_teaches_nothing_and_a_pause_loses_nobody():
    learner = GeometricLearner().partial_fit(np.zeros((RATE, 2)))
    assert learner.mixing_.shape == (2, 0)
    before = learner.partial_fit(scenes.panned(degrees=[20, 70]).mixture).mixing_
    np.testing.assert_allclose(learner.partial_fit(np.zeros((60 * RATE, 2))).mixing_, before, atol=0.01)
    learner.partial_fit(np.tile(scenes.panned(degrees=[130]).mixture, (10, 1)))
    np.testing.assert_allclose(learner.mixing_, np.c_[before, unit_columns([130])], atol=0.01)


def test_talkers_who_meet_are_merged():
    radians = np.deg2rad([np.full(12 * RATE, 50), np.minimum(np.linspace(30, 60, 12 * RATE), 50)]).T
    voices = scenes.voices(2, 12)
    audio = np.c_[(voices * np.cos(radians)).sum(axis=1), (voices * np.sin(radians)).sum(axis=1)]
    learner = GeometricLearner().partial_fit(audio[: 3 * RATE])
    assert len(pans(learner)) == 2
    assert pans(learner.partial_fit(audio[3 * RATE :])) == pytest.approx([50], abs=0.5)


def test_a_brief_sound_is_retired():
    learner = GeometricLearner().partial_fit(np.outer(np.arange(400) % 20 == 0, [1, -1]))
    assert pans(learner) == pytest.approx([135])
    learner.partial_fit(np.tile(scenes.panned(degrees=[20]).mixture, (3, 1)))
    assert pans(learner) == pytest.approx([20], abs=0.5)


def test_a_stream_does_not_depend_on_blocks_or_on_the_future():
    audio = scenes.panned(seconds=3).mixture
    whole = StreamSeparator(RATE, method="geometric", stereo=True).process(audio)
    engine, cuts = (
        StreamSeparator(RATE, method="geometric", stereo=True),
        np.sort(np.random.default_rng(0).integers(len(audio), size=60)),
    )
    for start, block in zip([0, *cuts], np.split(audio, cuts), strict=True):
        part = engine.process(block)
        np.testing.assert_array_equal(part, whole[start : start + len(block), : part.shape[1]])
        assert not whole[start : start + len(block), part.shape[1] :].any()
    np.testing.assert_allclose(whole[-RATE:].sum(axis=1), audio[-RATE:], atol=1e-5)


def test_whole_file_gives_tracks_from_left_to_right():
    scene = scenes.panned(degrees=[15, 70])
    result = separate(scene.mixture, RATE, method="geometric")
    assert [source.pan_degrees for source in result.sources] == pytest.approx([15, 70], abs=0.3)
    assert scenes.sdr(result.tracks, scene) > 40
    assert not result.warnings


@pytest.mark.parametrize("sources", [2, 4])
def test_whole_file_obeys_the_count(sources):
    assert separate(scenes.panned(3).mixture, RATE, method="geometric", sources=sources).tracks.shape[1] == sources


def test_a_room_is_pointed_to_the_default_method():
    assert "method auto" in " ".join(separate(scenes.room().mixture, RATE, method="geometric").warnings)


def test_the_papers_measures():
    assert crosstalking_error(unit_columns([0, 90]), -unit_columns([90, 30])) == pytest.approx(0.5)
    printed = [[0.8572, 0.1574, 0.1513], [0.2216, 0.9364, -0.1456], [-0.2084, 0.1210, -0.9458]]
    assert amari_index(np.array(printed)) == pytest.approx(2.2135, abs=2e-3)


def test_a_chance_peak_between_two_sparse_sources_is_retired():
    draw = Draw([], np.random.default_rng([2, 73]))
    degrees = draw.angles(2, 0, 160, 20) + draw.rng.uniform(0, 180)
    learner = GeometricLearner().partial_fit(mixed(sparse(draw, 2, 46_000), unit_columns(degrees)))
    assert pans(learner) == pytest.approx(sorted(degrees % 180), abs=0.01)


@pytest.mark.parametrize("count", [2, 3, 4])
def test_the_papers_own_rule_counts_sparse_sources_in_blocks_of_any_size(count):
    mixing = unit_columns([12, 61, 100, 147][:count])
    audio = mixed(sparse(Draw([], np.random.default_rng(count)), count, 46_000), mixing)
    found, in_blocks = GeometricLearner(rule="paper").partial_fit(audio).mixing_, GeometricLearner(rule="paper")
    for block in np.array_split(np.pad(audio, ((50_000, 0), (0, 0))), 37):
        in_blocks.partial_fit(block)
    assert found.shape == (2, count) and crosstalking_error(mixing, found) < 0.01
    np.testing.assert_array_equal(in_blocks.mixing_, found)
    assert in_blocks.partial_fit(np.tile(audio, (4, 1))).mixing_.shape == (2, count)
    assert GeometricLearner(rule="paper", sources=1).partial_fit(audio).mixing_.shape == (2, 1)


def test_an_unknown_rule_is_named():
    with pytest.raises(StreamsepError, match="'improved' or 'paper', not 'kalman'"):
        GeometricLearner(rule="kalman")
