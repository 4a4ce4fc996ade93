"""Two recorders are lined up, and one recorder's files are left alone."""

import json
import re
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import soxr

from streamsep.dsp.recordings import LazyRecording, stacked
from streamsep.io.recorders import Recorder, join, overlap, pair_details
from tests import scenes

RATE = scenes.RATE


def mono(samples, rate=RATE):
    column = np.ascontiguousarray(samples, np.float32)[:, None]
    return LazyRecording(rate, 1, len(column) / rate, lambda: iter(np.array_split(column, 7)))


def joined(first, second):
    join(recorders := [Recorder("a", first), Recorder("b", second)], lambda _: None)
    rate, details = max(first.rate, second.rate), pair_details(*recorders)
    shared, warnings = overlap([(each.clock.offset, each.end) for each in recorders], rate)
    jumps = [
        SimpleNamespace(recorder=k, time=at, seconds=lost)
        for k, each in enumerate(recorders)
        for at, lost in each.clock.gaps
    ]
    warnings += [note for each in recorders for note in each.notes if "lacks" not in note]
    pair = SimpleNamespace(
        offset=details["offset_seconds"],
        drift_ppm=details["drift_ppm"],
        overlap=shared,
        warnings=warnings,
        jumps=jumps,
        shares_sound=recorders[1].shares_sound,
    )
    return pair, np.concatenate(list(stacked([each.clock.placed(each.sound, rate) for each in recorders]).blocks()))


@cache
def talk(kind):
    if kind == "podcast":
        return scenes.podcast(30).mixture
    # One after the other, so that the lag steps once: a line fitted through it all would find a drift.
    shape = {"spacing": 1.0, "distance": 0.9} if kind == "wide handover" else {"spacing": 0.08}
    return scenes.room(2, 30, turns=[[(0, 15)], [(15, 30)]], **shape).mixture


KINDS = ["podcast", "wide handover", "narrow handover"]


@pytest.mark.parametrize("milliseconds", [14, 25, 50])
def test_a_path_by_way_of_a_wall_is_no_jump_in_files_of_one_length(milliseconds):
    near = scenes.voices(1, 30)[:, 0]
    by_the_wall = (np.arange(len(near)) // (10 * RATE)) == 1
    far = np.where(by_the_wall, np.roll(near, milliseconds * RATE // 1000), near) / 4
    pair, sound = joined(mono(near), mono(far))
    assert not pair.jumps and np.array_equal(sound, np.c_[near, far])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("trimmed", [0, RATE])
def test_one_recorder_is_left_untouched(kind, trimmed):
    sound = talk(kind).copy()
    end = len(sound) - trimmed
    sound[end:, 1] = 0
    pair, result = joined(mono(sound[:, 0]), mono(sound[:end, 1]))
    assert (pair.offset, pair.drift_ppm, pair.overlap) == (0, 0, range(end) if trimmed else None)
    assert np.array_equal(result, sound) and len(pair.warnings) == bool(trimmed)


@pytest.mark.parametrize("seed", range(9))
def test_offset_and_drift_are_found_and_taken_out(seed):
    rng = np.random.default_rng(seed)
    sound = talk(KINDS[seed % 3])
    late, ppm = rng.uniform(0.05, 8), rng.choice([-1, 1]) * rng.uniform(20, 200)
    rate, gain = int(rng.choice([16_000, 11_025])), rng.choice([-0.05, 3])
    second = gain * soxr.resample(sound[round(late * RATE) :, 1], RATE, rate * (1 + ppm / 1e6))
    pair, result = joined(mono(sound[:, 0]), mono(second, rate))
    assert pair.offset == pytest.approx(late, abs=0.002) and pair.drift_ppm == pytest.approx(ppm, abs=2)
    assert abs(len(result) - len(sound)) < 0.002 * RATE and np.array_equal(result[: len(sound), 0], sound[:, 0])

    def lag_at(second):
        got, wanted = (signal[second * RATE : (second + 2) * RATE, 1] for signal in (result, sound))
        return np.abs(np.correlate(got, wanted[50:-50])).argmax()

    assert abs(lag_at(9) - lag_at(27)) <= 1


def test_nothing_is_lost_when_the_second_recorder_starts_first():
    sound = talk("podcast")
    first = soxr.resample(sound[3 * RATE : -2 * RATE, 0], RATE, RATE * (1 - 50e-6))
    pair, result = joined(mono(first), mono(sound[:, 1]))
    assert pair.offset == pytest.approx(-3, abs=0.002) and pair.drift_ppm == pytest.approx(50, abs=1)
    assert np.array_equal(result[:, 1], sound[:, 1]) and not result[: 3 * RATE - 50, 0].any()


def test_an_offset_alone_changes_no_sample():
    sound = talk("podcast")
    pair, result = joined(mono(sound[:, 0]), mono(sound[3 * RATE :, 1]))
    assert pair.drift_ppm == 0
    assert np.array_equal(result[round(pair.offset * RATE) :, 1][: 26 * RATE], sound[3 * RATE : 29 * RATE, 1])


@cache
def conversation():
    """45 s in which no words come twice, from two seats that each have a microphone."""
    turns = np.arange(45 * RATE) // (2 * RATE) % 2 == np.arange(2)[:, None]
    dry = scenes.voices(6, 15).T.reshape(2, -1) * turns
    wet = scenes.reverberate(dry.T, RATE, [-88, 86], scenes.Room(spacing=0.9, distance=0.7))
    return scenes.record(wet, RATE, noise_db=-50).mixture


def without(samples, *cuts):
    return np.delete(samples, np.concatenate([round(at * RATE) + np.arange(round(lost * RATE)) for at, lost in cuts]))


@pytest.mark.parametrize("recorder", [0, 1])
@pytest.mark.parametrize(
    "cuts",
    [
        [(21, 0.008)],
        [(21, 0.02)],
        [(2.5, 0.02)],
        [(42.5, 0.02)],
        [(3, 0.5)],
        [(40, 2)],
        [(15, 9)],
        [(9, 0.03), (31, 1)],
    ],
    ids=str,
)
def test_a_jump_is_found_and_followed(recorder, cuts):
    sound = conversation()
    files = list(sound.T)
    files[recorder] = without(files[recorder], *cuts)
    pair, result = joined(*map(mono, files))
    assert (pair.offset, pair.drift_ppm, len(pair.jumps)) == (0, 0, len(cuts))
    for jump, (at, lost) in zip(pair.jumps, cuts, strict=True):
        assert jump.recorder == recorder and jump.seconds == pytest.approx(lost, abs=1e-4)
        assert jump.time == pytest.approx(at, abs=0.7)
    end = 44 * RATE
    assert np.array_equal(result[: len(sound), 1 - recorder], sound[:, 1 - recorder])
    assert np.array_equal(np.trim_zeros(result[:, recorder])[-RATE:], files[recorder][-RATE:])
    assert np.correlate(result[end : end + 8000, recorder], sound[end + 50 : end + 7950, recorder]).argmax() in (
        49,
        50,
        51,
    )


@pytest.mark.parametrize("recorder", [0, 1])
@pytest.mark.parametrize("cut", [(0.5, 0.02), (0.6, 0.3), (1, 0.02), (43.5, 0.02), (43.7, 0.3), (44.4, 0.02)], ids=str)
def test_a_jump_at_the_very_end_is_followed_or_named(recorder, cut):
    files = list(conversation().T)
    files[recorder] = without(files[recorder], cut)
    pair, _ = joined(*map(mono, files))
    named = re.findall(r"jump at about (\S+) s", " ".join(pair.warnings))
    assert [*(jump.time for jump in pair.jumps), *map(float, named)] == [pytest.approx(cut[0], abs=0.5)]


def test_both_recorders_may_jump_and_drift():
    first, second = conversation().T
    second = soxr.resample(without(second, (12, 0.02))[RATE:], RATE, RATE * (1 + 70e-6))
    pair, _ = joined(mono(without(first, (30, 0.02))), mono(second))
    assert pair.offset == pytest.approx(1, abs=0.001) and pair.drift_ppm == pytest.approx(70, abs=2)
    assert [(jump.recorder, round(jump.time), round(jump.seconds, 3)) for jump in pair.jumps] == [
        (0, 30, 0.02),
        (1, 11, 0.02),
    ]


def test_the_command_names_a_jump_and_finds_the_talkers(cli):
    first, second = conversation().T
    soundfile.write("host.wav", first, RATE)
    soundfile.write("guest.wav", without(second, (21, 2)), RATE)
    report = json.loads(cli("separate", "--pair", "host.wav", "guest.wav", "--fast", "--json").out)
    (jump,) = report["pair"]["jumps"]
    assert {round(source["delay_ms"]) for source in report["sources"]} == {-3, 3}
    assert (jump["file"], round(jump["at_seconds"])) == (2, 21)
    assert "guest.wav lacks 2.000 s of sound at about 2" in report["warnings"][0]


@pytest.mark.parametrize("ppm", [-990, -600, 900])
@pytest.mark.parametrize("seconds", [20, 45])
def test_a_large_drift_is_found(ppm, seconds):
    first, second = conversation()[: seconds * RATE].T
    pair, _ = joined(mono(first), mono(soxr.resample(second, RATE, RATE * (1 + ppm / 1e6))))
    assert pair.drift_ppm == pytest.approx(ppm, abs=5) and not pair.jumps


@pytest.mark.parametrize(("talkers", "late"), [(2, 0), (1, 0), (2, 0.5)])
@pytest.mark.parametrize("delays_ms", [(16, 16), (14, 30)])
def test_a_reflection_is_no_offset(talkers, late, delays_ms):
    """Back-to-back cardioids, of which each hears the other's talker only off a wall."""
    dry = scenes.voices(2, 14, turns=[[(0, 7)], [(7, 14)]]) * (np.arange(2) < talkers)
    bleed = np.transpose([np.roll(voice, ms * RATE // 1000) for voice, ms in zip(dry.T, delays_ms, strict=True)])
    sound = dry + 0.05 * bleed[:, ::-1] + np.random.default_rng(0).normal(0, 1e-5, dry.shape)
    pair, _ = joined(mono(sound[:, 0]), mono(sound[round(late * RATE) :, 1]))
    assert pair.offset == pytest.approx(late, abs=0.01 * bool(late)) and not pair.jumps


def test_an_echo_that_two_far_microphones_take_for_a_jump_is_overruled_by_a_nearer_one():
    one, other = scenes.voices(2, 30).T
    echo = np.r_[one[: 12 * RATE], np.roll(one, RATE // 50)[12 * RATE : 20 * RATE], one[20 * RATE :]]
    first, between, last = one, 0.3 * one + other, (other + 0.3 * echo)[RATE:]
    assert joined(mono(first), mono(last))[0].jumps
    join(recorders := [Recorder("", mono(sound)) for sound in (first, between, last)], lambda _: None)
    assert [(round(each.clock.offset, 2), each.clock.gaps) for each in recorders] == [(0, ()), (0, ()), (1, ())]


def test_unrelated_files_are_kept_and_start_together():
    voices = scenes.voices(2, 10)
    pair, result = joined(mono(voices[:, 0]), mono(voices[RATE:, 1]))
    assert not pair.shares_sound and np.array_equal(result, np.c_[voices[:, 0], np.pad(voices[RATE:, 1], (0, RATE))])


@pytest.mark.parametrize("sound", [np.zeros((RATE, 2), np.float32), scenes.voices(2, 10), scenes.voices(2, 1)[:3]])
def test_files_of_one_length_that_cannot_be_checked_are_taken_as_they_are(sound):
    pair, result = joined(mono(sound[:, 0]), mono(sound[:, 1]))
    assert np.array_equal(result, sound) and not pair.shares_sound
