"""What people really do with two channels: close microphones, late links, other sounds and other seats."""

import numpy as np
import pytest
import soundfile
from scipy.signal import oaconvolve

import streamsep
from streamsep.evaluate.scene import Room, Scene, record, reverberate
from streamsep.evaluate.shoebox import Shoebox, on_circle
from streamsep.io.report import build_report
from streamsep.live.recorder import Recorder
from streamsep.localise.signatures.learner import Learner
from streamsep.pipeline.causal import AlignedStream
from tests import scenes
from tests.scenes import RATE
from tests.test_speech import dishes, tune
from training.sounds import music

IN_TURN = [[(0, 4.5), (8, 12.5), (16, 20)], [(4, 8.5), (12, 16.5)]]


def late(scene, milliseconds, channel=1):
    mixture, images, samples = scene.mixture.copy(), scene.images.copy(), round(milliseconds * scene.rate / 1000)
    for sound in (mixture, *images):
        sound[:, channel] = np.pad(sound[:, channel], (samples, 0))[: len(sound)]
    return Scene(mixture, images, scene.rate)


@pytest.fixture(scope="module")
def close_cardioids():
    """Back to back, so that each hears the other host only off the walls."""
    places = np.array([[2.5, 2.3, 1.2], [3.5, 2.3, 1.2]])
    room = Shoebox(np.array([5.5, 4.8, 2.7]), 0.3, places, np.array([[-0.5, 0, 0], [0.5, 0, 0]]))
    responses = room.responses(places + np.array([[-0.14, 0, 0], [0.14, 0, 0]]), RATE)
    images = oaconvolve(scenes.voices(2, 20, turns=IN_TURN).T[..., None], responses, axes=1)[:, : 20 * RATE]
    return record(images.astype(np.float32), RATE, noise_db=-60)


@pytest.mark.parametrize(("streaming", "gain_db"), [(False, 8), (True, 1.5)])
def test_the_bleed_between_close_microphones_is_taken_out(close_cardioids, streaming, gain_db):
    whole = close_cardioids
    result = streamsep.separate(whole.mixture, RATE, streaming=streaming, fast=True)
    # Scored from when a stream knows both hosts.
    later = Scene(whole.mixture[9 * RATE :], whole.images[:, 9 * RATE :], RATE)
    assert (result.mixing, len(result.sources)) == ("room", 2)
    assert scenes.sdr(result.tracks[9 * RATE :], later) > scenes.sdr(later.mixture, later) + gain_db


@pytest.mark.parametrize(
    ("milliseconds", "channel", "rate"), [(13, 1, RATE), (37, 0, 44_100), (180, 1, RATE), (500, 0, RATE)]
)
def test_a_late_channel_costs_nothing_and_keeps_its_timing(milliseconds, channel, rate):
    on_time = scenes.podcast(18, rate=rate)
    scene = late(on_time, milliseconds, channel)
    result, usual = (streamsep.separate(each.mixture, rate, fast=True) for each in (scene, on_time))
    assert result.tracks.shape == (len(scene.mixture), 2)
    # In the last moments the late channel lacks what the other holds.
    ours, best = (
        scenes.sdr(r.tracks[:-rate], Scene(s.mixture, s.images[:, :-rate], rate))
        for r, s in ((result, scene), (usual, on_time))
    )
    assert ours > best - 2
    lags = [one.delay_ms - other.delay_ms for one, other in zip(result.sources, usual.sources, strict=True)]
    assert lags == pytest.approx([milliseconds if channel else -milliseconds] * 2, abs=0.2)


def test_tracks_and_rest_add_up_to_a_long_input_with_a_late_channel():
    scene = late(scenes.room(2, 65), 60)
    result = streamsep.separate(scene.mixture, RATE, fast=True, stereo=True)
    np.testing.assert_allclose(result.tracks.sum(axis=1) + result.rest, scene.mixture, atol=1e-5)
    assert scenes.sdr(result.tracks[..., 0], scene) > 15


@pytest.mark.parametrize(
    ("milliseconds", "latency_ms", "gain_db"), [(20, 64, 8), (90, 128, 8), (300, 64, 3), (30, 16, 3)]
)
def test_a_stream_lines_up_a_late_channel_and_keeps_its_timing(milliseconds, latency_ms, gain_db):
    whole = late(scenes.podcast(24), milliseconds)
    result = streamsep.separate(whole.mixture, RATE, streaming=True, latency_ms=latency_ms, fast=True)
    later = Scene(whole.mixture[9 * RATE :], whole.images[:, 9 * RATE :], RATE)
    assert scenes.sdr(result.tracks[9 * RATE :], later) > scenes.sdr(later.mixture, later) + gain_db
    assert [source.delay_ms for source in result.sources] == pytest.approx([milliseconds] * 2, abs=3)


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("gains", [(1, 0.063), (0.063, 1)])
def test_a_track_comes_from_the_nearest_microphone_whatever_its_gain(gains, streaming):
    scene = scenes.podcast(18)
    result = streamsep.separate(scene.mixture * gains, RATE, streaming=streaming, fast=True)
    assert [source.channel for source in result.sources] == [0, 1]
    for host, track in enumerate(result.tracks[9 * RATE :].T):
        own = scene.images[host, 9 * RATE :, host] * gains[host]
        assert own.var() > 100 * (track - own).var()


def in_turn(room, places, seconds=24):
    """A conversation in which each speaks for 3 s, with a little overlap."""
    starts = np.arange(0, seconds, 3)
    turns = [[(start, start + 3.3) for start in starts[talker :: len(places)]] for talker in range(len(places))]
    dry = scenes.voices(len(places), seconds, turns=turns).T
    images = oaconvolve(dry[..., None], room.responses(places, RATE), axes=1)[:, : seconds * RATE]
    return record(images.astype(np.float32), RATE, noise_db=-40)


MIDDLE = np.array([2.5, 1.9, 1.1])
RIGS = {  # half the spacing, the aims of the two microphones, and the talkers' bearings
    "four at crossed cardioids": (0.005, on_circle([135, 45], 0.5), [15, 65, 115, 165]),
    "mid and side": (0.0, on_circle([90, 180], [0.5, 1]), [30, 90, 150]),
    "facing each other across a phone": (0.06, None, [80, -80]),
    "in front of and behind a pair of cardioids": (0.05, on_circle([100, -100], 0.5), [80, -80]),
}


@pytest.mark.parametrize(("streaming", "least_db"), [(False, 15), (True, 9)])
@pytest.mark.parametrize("rig", RIGS)
def test_places_that_no_delay_tells_apart(rig, streaming, least_db):
    half, aims, bearings = RIGS[rig]
    room = Shoebox(np.array([5.5, 4.8, 2.7]), 0.35, MIDDLE + on_circle([180, 0], half), aims)
    whole = in_turn(room, MIDDLE + on_circle(bearings, 0.9, 0.25))
    tracks = streamsep.separate(whole.mixture, RATE, streaming=streaming, fast=True).tracks
    later = Scene(whole.mixture[12 * RATE :], whole.images[:, 12 * RATE :], RATE)
    assert tracks.shape[1] == len(bearings) and scenes.sdr(tracks[12 * RATE :], later) > least_db


def test_two_who_are_told_apart_only_at_a_files_end_have_their_own_tracks_from_its_start(monkeypatch):
    room = Shoebox(np.array([5.5, 4.8, 2.7]), 0.35, MIDDLE + on_circle([180, 0], 0.06))
    whole = in_turn(room, MIDDLE + on_circle([80, -80], 0.9, 0.25), 72)
    review = Learner.review
    monkeypatch.setattr(Learner, "review", lambda learner, seed=None: not learner.places and review(learner, seed))
    tracks, start = streamsep.separate(whole.mixture, RATE, fast=True).tracks, slice(18 * RATE)
    assert tracks.shape[1] == 2 and scenes.sdr(tracks[start], Scene(whole.mixture, whole.images[:, start], RATE)) > 12


def test_a_loudspeakers_echo_of_the_far_end_is_taken_out():
    dry = scenes.voices(2, 20, turns=IN_TURN)
    images = reverberate(dry, RATE, [-30, 40], Room(distance=0.4))
    images[0, :, 1], images[1, :, 1] = 0, dry[:, 1] * images[0].std() / dry[:, 1].std()
    images[1, :, 0] = 0.5 * np.pad(images[1, :, 0], (RATE // 8, 0))[: len(dry)]
    scene = record(images, RATE, noise_db=-55)
    result = streamsep.separate(scene.mixture, RATE, fast=True)
    own = scene.images[0, :, 0]
    assert len(result.sources) == 2 and own.var() > 100 * (result.tracks[:, 0] - own).var()


@pytest.mark.parametrize(
    ("other", "seconds", "sources", "streaming"),
    [
        *((*sound, sources, False) for sound in [(tune, 20), (dishes, 20), (tune, 60)] for sources in (None, 2)),
        (tune, 20, None, True),
        (tune, 60, None, True),
    ],
)
def test_a_sound_that_is_no_person_goes_to_the_rest(other, seconds, sources, streaming):
    turns = [[(start + at, end + at) for start, end in own for at in range(0, seconds, 20)] for own in IN_TURN]
    sound = np.resize(other(), seconds * RATE)
    dry = np.c_[scenes.voices(2, seconds, turns=turns), 0.025 * sound / sound.std()].astype(np.float32)
    whole = record(reverberate(dry, RATE, [-55, 50, 0], Room()), RATE, noise_db=-45)
    result = streamsep.separate(whole.mixture, RATE, sources=sources, streaming=streaming, fast=True)
    heard = slice(12 * RATE * streaming, None)
    assert sum(source.confidence > 0 for source in result.sources) == 2 and (streaming or len(result.sources) == 2)
    assert scenes.sdr(result.tracks[heard], Scene(whole.mixture, whole.images[:2, heard], RATE)) > 12 - 2 * streaming
    assert np.corrcoef(result.rest[heard, 0], whole.images[2, heard, 0])[0, 1] > 0.85


@pytest.mark.parametrize("seed", [0, 4, 5, 6, 7])
def test_in_a_stream_the_music_before_the_talk_is_in_nobodys_track_or_turns(tmp_path, seed):
    talk, intro = scenes.podcast(8, seed=seed).mixture, music(np.random.default_rng(seed))[: 6 * RATE, None]
    intro = intro * talk.std() / intro.std() + 1e-4 * np.random.default_rng(0).standard_normal((len(intro), 2))
    soundfile.write(tmp_path / "show.wav", np.r_[intro, talk], RATE, "FLOAT")
    options = streamsep.Options(streaming=True, fast=True)
    sources = streamsep.separate_file(tmp_path / "show.wav", tmp_path / "out", options).report["sources"]
    assert [source["active"][0][0] for source in sources] == pytest.approx([6, 9], abs=0.4)


def two_halves(names, seat=-5):
    """The last voice talks with the first for 14 s, and then with the second, who sits at `seat`."""
    turns = [[(0, 4), (7, 11)], [(4, 7), (11, 14)]]
    dry = [soundfile.read(scenes.AUDIO / f"voices/{name}.flac", dtype="float32")[0] for name in names]
    times = np.arange(14 * RATE) / RATE
    gates = [sum((times >= start) & (times < end) for start, end in own) for own in turns]
    first = np.c_[dry[0][: len(times)] * gates[0], dry[2][: len(times)] * gates[1]]
    second = np.c_[np.roll(dry[1], 4 * RATE)[: len(times)] * gates[0], dry[2][: len(times)] * gates[1]]
    halves = [reverberate(half, RATE, seats, Room()) for half, seats in ((first, [-60, 55]), (second, [seat, 55]))]
    return record(np.concatenate(halves, axis=1), RATE, noise_db=-45)


def test_someone_who_changes_seat_keeps_their_track():
    scene = two_halves(["john", "john", "cori"])
    result = streamsep.separate(scene.mixture, RATE, fast=True)
    assert result.tracks.shape[1] == 2 and scenes.sdr(result.tracks, scene) > 15


def test_in_a_stream_someone_who_changes_seat_goes_back_to_their_column():
    scene = two_halves(["john", "john", "cori"])
    result, last = streamsep.separate(scene.mixture, RATE, streaming=True, fast=True), slice(21 * RATE, None)
    assert [bool(source.confidence) for source in result.sources] == [True, True, False]
    assert scenes.sdr(result.tracks[last, :2], Scene(scene.mixture, scene.images[:, last], RATE)) > 12


@pytest.mark.parametrize("seat", [-5, -60])
def test_a_guest_gets_a_track_of_their_own_also_in_the_chair_of_one_who_left(seat):
    scene = two_halves(["john", "ljspeech", "cori"], seat)
    images, late_half = scene.images[[0, 0, 1]], np.arange(len(scene.mixture)) >= 14 * RATE
    images[0, late_half] = images[1, ~late_half] = 0
    tracks = streamsep.separate(scene.mixture, RATE, fast=True).tracks
    assert tracks.shape[1] == 3 and scenes.sdr(tracks, Scene(scene.mixture, images, RATE)) > 15


@pytest.mark.parametrize("seat", [-5, -60])
def test_in_a_stream_a_guest_gets_a_column_of_their_own(seat):
    first, second = (two_halves([name, name, "cori"], seat).mixture for name in ("john", "ljspeech"))
    sound = np.r_[first[: 14 * RATE], second[14 * RATE :], second[14 * RATE :]]
    tracks = streamsep.separate(sound, RATE, streaming=True, fast=True).tracks
    loudest = [tracks[start * RATE : end * RATE].var(axis=0).argmax() for start, end in ((7, 11), (11, 14), (35, 39))]
    assert loudest == [0, 1, 2] and tracks.shape[1] == 3


def test_in_a_stream_hosts_go_back_to_their_columns_when_the_plugs_are_swapped():
    scene, last = scenes.podcast(72, seed=2), slice(54 * RATE, None)
    swapped = np.r_[scene.mixture[: 24 * RATE], scene.mixture[24 * RATE :, ::-1]]
    tracks = streamsep.separate(swapped, RATE, streaming=True, fast=True).tracks
    for host in range(2):
        own = scene.images[host, last, host]
        assert own.var() > 30 * (tracks[last, host] - own).var()


def test_hosts_keep_their_tracks_and_microphones_when_the_plugs_are_swapped():
    scene = scenes.podcast(60, seed=2)
    swapped = np.r_[scene.mixture[: 30 * RATE], scene.mixture[30 * RATE :, ::-1]]
    tracks = streamsep.separate(swapped, RATE, fast=True).tracks
    assert tracks.shape[1] == 2 and scenes.sdr(tracks, scene) > 9


@pytest.mark.parametrize(("name", "first_is_left"), [("input.wav", False), ("copy.wav", True)])
def test_a_live_runs_input_keeps_the_live_numbers(tmp_path, name, first_is_left):
    sound, live = scenes.podcast(12).mixture[:, ::-1], tmp_path / "live"  # the host on the right begins
    with Recorder(live, RATE) as recorder:
        stream = AlignedStream(RATE, 2, streamsep.Options(streaming=True, fast=True))
        recorder.write(stream.process(np.ascontiguousarray(sound)))
        recorder.finish(build_report(stream.summary(), seconds=12))
    soundfile.write(recorder.folder / name, sound, RATE)
    result = streamsep.separate_file(recorder.folder / name, tmp_path / "after", streamsep.Options(fast=True))
    first, track = result.report["sources"][0], soundfile.read(result.folder / "source-1.wav")[0]
    assert first["file"] == "source-1.wav" and (first["pan_degrees"] < 45) == first_is_left
    assert (track[: 2 * RATE].std() < track[4 * RATE : 6 * RATE].std()) == first_is_left


def test_a_talker_beyond_the_given_count_goes_to_the_rest_and_into_nobodys_track():
    scene = scenes.room(3, 10)
    two, three = (streamsep.separate(scene.mixture, RATE, sources=count, fast=True).tracks for count in (2, 3))
    assert two.shape[1] == 2 and (np.corrcoef(two.T, three.T)[:2, 2:].max(axis=1) > 0.99).all()
