"""Counting and locating by signatures: the survey of a file, and the locator on a stream."""

from dataclasses import replace

import numpy as np
import pytest
import soxr

from benchmarks import hard_scenes
from streamsep import StreamSeparator, separate
from streamsep.evaluate.scene import Scene
from streamsep.evaluate.shoebox import Shoebox, on_circle
from streamsep.localise import doubts
from streamsep.localise.histogram import histogram_of
from streamsep.localise.labels import Labels
from streamsep.localise.locator import Locator
from streamsep.localise.survey import survey
from streamsep.options import MAX_TALKERS
from streamsep.pipeline.api import array_recording
from tests import scenes
from tests.scenes import RATE


def surveyed(audio, rate=RATE, **options):
    return survey(array_recording(audio, rate), **options)


def located(audio, rate=RATE):
    """The places that a stream holds at its end."""
    layout = Locator(rate, audio.shape[1]).process(np.asarray(audio, np.float32))
    return replace(layout, sources=tuple(source for source in layout.sources if source.confidence))


def pan_paths(found):
    """(steps, talkers), not wrapped."""
    return np.unwrap(np.degrees(np.arctan2(*found.steering.gains.T[::-1])).T, axis=0, period=360)


@pytest.fixture(params=["file", "stream"])
def find(request):
    return located if request.param == "stream" else lambda *audio, **options: surveyed(*audio, **options).layout


def pans(layout):
    return sorted(source.pan_degrees for source in layout.sources)


def delays(layout):
    return [source.delay_ms for source in layout.sources]


def delay_of(bearings, spacing=0.15):
    return list(-spacing / 0.343 * np.sin(np.deg2rad(bearings)))


@pytest.fixture(scope="module")
def room():
    return scenes.room(bearings=[-50, 0, 45], seconds=8).mixture


@pytest.mark.parametrize("seed", range(8))
def test_panned_talkers_are_counted_and_placed(find, seed):
    count = 2 + seed % 3
    degrees = np.random.default_rng(seed).uniform(2, 30) + 36 * np.arange(count)
    layout = find(scenes.panned(degrees=degrees, seconds=8, seed=seed).mixture)
    assert layout.mixing == "panned"
    assert pans(layout) == pytest.approx(degrees, abs=0.3 if count == 2 else 2)


def test_a_file_places_two_panned_talkers_precisely_and_still():
    found = surveyed(scenes.panned(degrees=[17, 64], seconds=10).mixture)
    np.testing.assert_allclose(pan_paths(found), np.tile([17, 64], (10, 1)), atol=0.05)
    assert not np.ptp(pan_paths(found), axis=0).any()
    histogram = histogram_of(found)
    assert (
        histogram.axis == "pan_degrees" and np.abs(histogram.centres[histogram.weights.argmax()] - [17, 64]).min() < 0.5
    )


@pytest.mark.parametrize(("degrees", "noise_db"), [([0, 45, 90], -90), ([0, 90], -30)])
def test_hard_left_and_right(find, degrees, noise_db):
    layout = find(scenes.panned(degrees=degrees, noise_db=noise_db).mixture)
    assert layout.mixing == "panned"
    assert sorted((pan + 1) % 180 - 1 for pan in pans(layout)) == pytest.approx(degrees, abs=0.6)


def test_a_drift_is_followed_through_the_left_channel():
    voices, path = scenes.voices(2, 12), np.linspace(12, -12, 12 * RATE)
    radians = np.deg2rad(np.c_[path, np.full(len(path), 60)])
    audio = np.c_[(voices * np.cos(radians)).sum(axis=1), (voices * np.sin(radians)).sum(axis=1)]
    found = surveyed(audio)
    error = pan_paths(found) - np.c_[12 - 2 * found.times, np.full(12, 60)]
    assert np.abs((error + 90) % 180 - 90).max() < 0.5
    assert np.abs(np.diff(pan_paths(found), axis=0)).max() < 3
    assert pans(located(audio)) == pytest.approx([60, 168], abs=1)


@pytest.mark.parametrize("spacing", [0.03, 0.15, 1.0])
def test_room_talkers_are_counted_and_placed(find, spacing):
    layout = find(scenes.room(bearings=[-50, 0, 45], seconds=8, spacing=spacing, distance=1.2 + spacing).mixture)
    assert layout.mixing == "room"
    assert sorted(delays(layout)) == pytest.approx(delay_of([45, 0, -50], spacing), abs=0.012 + 0.1 * spacing)


def test_a_file_lists_room_talkers_from_left_to_right(room):
    assert delays(surveyed(room).layout) == pytest.approx(delay_of([-50, 0, 45]), abs=0.02)


@pytest.mark.parametrize(("rate", "gain"), [(8_000, 1), (44_100, 1e-5), (192_000, 3e4)])
def test_rate_and_level_do_not_matter(find, room, rate, gain):
    layout = find(soxr.resample(room, RATE, rate) * gain, rate)
    assert sorted(delays(layout)) == pytest.approx(delay_of([45, 0, -50]), abs=0.03)


@pytest.mark.parametrize(("gain", "degrees"), [(-1, 135), (0.3, 16.7)])
def test_polarity_and_unequal_gains_show_in_the_pan(find, room, gain, degrees):
    layout = find(room * [1, gain])
    assert pans(layout) == pytest.approx([degrees] * 3, abs=4)
    assert sorted(delays(layout)) == pytest.approx(delay_of([45, 0, -50]), abs=0.02)


@pytest.mark.parametrize("start", [0, 3])
def test_a_muted_channel_does_not_turn_a_room_into_a_pan(find, room, start):
    audio = room.copy()
    audio[start * RATE : (start + 2) * RATE, 1] = 0
    layout = find(audio)
    assert (layout.mixing, len(layout.sources)) == ("room", 3)


@pytest.mark.parametrize(
    ("case", "number"),
    [
        ("crossed cardioids", 1),
        ("the same, in turns", 0),
        ("close microphones", 1),
        ("close cardioids", 1),
        ("on a table", 1),
        ("fan, hum and DC", 0),
        ("fan, hum and DC", 1),
        ("shifting", 1),
        ("panned, MP3", 1),
        ("panned, AAC", 1),
        ("panned, Opus", 1),
    ],
)
def test_hard_scenes(case, number):
    audio, count = hard_scenes.make(case, number, scenes.VOICES)
    for streaming in False, True:
        found = separate(audio, RATE, streaming=streaming, fast=True)
        talkers = sum(source.confidence > 0 for source in found.sources)  # a stream may leave a false start behind
        assert (found.mixing, talkers) == (hard_scenes.CASES[case][2], count)


@pytest.mark.parametrize("samples", [0, 1, 100, 700, 3 * RATE])
@pytest.mark.parametrize("level", [0, 0.1])
def test_silence_noise_and_scraps_hold_no_talker(find, samples, level):
    assert find(level * np.random.default_rng(0).standard_normal((samples, 2))).sources == ()


def test_faint_sound_before_anyone_begins_is_no_talker():
    faint, loud = scenes.panned(degrees=[45], seconds=3, seed=1).mixture * 1e-4, scenes.panned(degrees=[15, 75]).mixture
    assert pans(surveyed(np.r_[faint, loud]).layout) == pytest.approx([15, 75], abs=0.2)


@pytest.mark.parametrize("sources", [1, 2, 4, MAX_TALKERS])
def test_the_count_can_be_given_and_no_talker_is_invented(room, sources):
    found = separate(room, RATE, sources=sources, fast=True)
    assert found.tracks.shape[1] == len(found.sources) == sources
    assert sum(source.confidence > 0.5 for source in found.sources) == min(sources, 3)
    assert not found.tracks[:, [not source.confidence for source in found.sources]].any()
    assert bool(found.warnings) == (sources > 3)
    assert len(separate(room, RATE, sources=sources, fast=True, streaming=True).sources) <= sources


def test_a_linear_map_of_the_channels_hardly_ever_changes_the_count(room):
    """Such as gains, polarity, a swap, mid-side, or crosstalk in a desk."""
    counts = []
    for rng in map(np.random.default_rng, range(12)):
        turn, gains = np.linalg.qr(rng.standard_normal((2, 2)))[0], 10 ** rng.uniform(-0.5, 0.5, 2)
        counts.append(len(surveyed((room * gains) @ turn).layout.sources))
    assert counts.count(3) >= 11


def test_the_learner_takes_more_than_two_microphones():
    hall = Shoebox(np.array([6.0, 5, 3]), 0.3, np.array([3, 2.4, 1.1]) + on_circle([0, 120, 240], 0.06))
    responses = hall.responses(np.array([3, 2.4, 1.3]) + on_circle([20, 110, 200, 290], 1.1), RATE)
    turns = [[(start, start + 2.4), (start + 8, start + 10.4)] for start in range(0, 8, 2)]
    found = surveyed(hard_scenes.heard(scenes.voices(4, 16, turns=turns).T, responses).astype(np.float32))
    assert sorted(found.evidence[1:8:2].argmax(axis=1)) == [0, 1, 2, 3] and len(found.layout.sources[0].gains) == 3


def test_a_late_talker_is_found_with_the_evidence_where_they_spoke():
    scene = scenes.room(bearings=[-40, 35], seconds=100, turns=[[(0, 95)], [(96, 99)]])
    found = surveyed(scene.mixture)
    assert delays(found.layout) == pytest.approx(delay_of([-40, 35]), abs=0.02)
    assert found.evidence[96:99, 1].sum() > 0.9 * found.evidence[:, 1].sum()


def test_a_newcomer_is_announced_soon_and_a_silent_talker_keeps_their_index():
    audio = scenes.room(bearings=[-40, 35], seconds=130, turns=[[(0, 4), (126, 130)], [(5, 125)]]).mixture
    locator = Locator(RATE, 2)
    for start, stop, bearings in (0, 5, [-40]), (5, 6, [-40, 35]), (6, 130, [-40, 35]):
        locator.process(audio[start * RATE : stop * RATE])
        assert delays(locator.layout) == pytest.approx(delay_of(bearings), abs=0.02)
        assert all(source.confidence for source in locator.layout.sources)


@pytest.mark.parametrize("sources", [None, 2])
def test_moved_microphones_never_use_up_the_columns(sources):
    separator = StreamSeparator(RATE, sources=sources, fast=True)
    for seed, bearings in enumerate([[-70, 15], [-40, 45], [-15, 75], [-55, 0], [-25, 30], [-70, 45], [-5, 60]]):
        turns = [[(0, 3), (6, 8)], [(3, 6), (8, 10)]]
        scene = scenes.room(bearings=bearings, seconds=10, seed=seed, turns=turns)
        separator.process(scene.mixture)
    tracks = separator.process(scene.mixture)  # two at the seats that one had before are told apart after three turns
    last = slice(-4 * RATE, -separator.latency)
    ending = Scene(scene.mixture[last], scene.images[:, last], RATE)
    assert (
        tracks.shape[1] <= (sources or MAX_TALKERS) and scenes.sdr(tracks[last.start + separator.latency :], ending) > 5
    )


def test_block_size_changes_nothing(room):
    locator = Locator(RATE, 2)
    for block in np.split(room, np.sort(np.random.default_rng(0).integers(len(room), size=300))):
        locator.process(block)
    assert locator.layout == Locator(RATE, 2).process(room)


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(("talkers", "noise_db"), [(1, -40), (1, -12), (2, -15)])
def test_a_right_count_draws_no_warning(talkers, noise_db, streaming):
    found = separate(scenes.room(talkers, 10, noise_db=noise_db).mixture, RATE, streaming=streaming, fast=True)
    assert (len(found.sources), found.warnings) == (talkers, [])


def test_more_talkers_than_can_be_told_apart_draw_a_warning():
    found = separate(scenes.room(6, 6, spacing=0.04, rt60=0.6).mixture, RATE, fast=True)
    assert len(found.sources) < 6 and doubts.MAYBE_MORE in found.warnings


@pytest.mark.parametrize("delay", [0, 3])
def test_steady_noise_from_one_place_is_no_talker(find, delay):
    noise = np.random.default_rng(0).standard_normal(60 * RATE) / 10
    assert find(np.c_[noise, 0.5 * np.roll(noise, delay)]).sources == ()


@pytest.mark.parametrize(("talking", "others_are_present"), [(1, False), (3, True)])
def test_only_a_crowd_rules_nobody_out(talking, others_are_present):
    weights = np.tile(100.0 * (np.arange(4) < talking), (40, 1))
    presence = Labels(np.arange(40), weights, 0.064).presence(np.array([1.3]))[0]
    assert (presence[:talking] == 1).all() and (presence[3] > 0.1) == others_are_present
