"""What a program gets from a stream: events, turns with their first words, and pipes that lose nothing."""

import io
import json
import os
import runpy
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import soundfile

import streamsep
from streamsep.io.pipe import PipeWriter
from streamsep.results import Piece
from tests import scenes

RATE = scenes.RATE
TURNS = [[(0.5, 3), (8, 10.5)], [(4, 7), (11.5, 14)]]
SCENE = scenes.room(2, 15, turns=TURNS)


def events_of(block):
    separator, events = streamsep.StreamSeparator(RATE, fast=True), []
    for start in range(0, len(SCENE.mixture), block):
        separator.process(SCENE.mixture[start : start + block])
        events += separator.events()
    separator.flush()
    return events + separator.events()


def test_events_tell_each_turn_from_its_true_start_whatever_the_blocks():
    events = events_of(333)
    assert events == events_of(50_000) and [each["source"] for each in events if each["event"] == "appear"] == [1, 2]
    for number, turns in enumerate(TURNS, 1):
        times = [each["since"] for each in events if each["source"] == number and "since" in each]
        assert times == pytest.approx(np.ravel(turns), abs=0.35)


def test_the_tracks_are_finished_when_the_reader_of_the_events_has_gone(tmp_path):
    soundfile.write(tmp_path / "talk.wav", SCENE.mixture, RATE, "FLOAT")
    command = [sys.executable, "-m", "streamsep", "separate", "talk.wav", "--streaming", "--fast", "--events"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0 and (tmp_path / "separated/talk/source-2.wav").exists()


def test_the_command_prints_the_same_events(cli):
    soundfile.write("talk.wav", SCENE.mixture, RATE, "FLOAT")
    for _ in range(2):  # the second time, the result is already there
        begin, *events, end = map(
            json.loads, cli("separate", "talk.wav", "--streaming", "--fast", "--events").out.splitlines()
        )
        assert begin["event"] == "begin" and events == events_of(4096) and len(end["report"]["sources"]) == 2


@pytest.mark.parametrize("block", [480, 40_000])
def test_turns_are_whole_and_include_the_first_words(block):
    blocks = (SCENE.mixture[start : start + block] for start in range(0, len(SCENE.mixture), block))
    separator, tracks, spans, position = (
        streamsep.StreamSeparator(RATE),
        np.zeros((len(SCENE.mixture), 2)),
        defaultdict(list),
        {},
    )
    for turn in separator.turns(blocks):
        assert (turn.kind == "start") == (turn.source not in position)
        assert position.setdefault(turn.source, turn.sample) == turn.sample
        tracks[turn.sample : turn.sample + len(turn.audio), turn.source - 1] = turn.audio
        position[turn.source] += len(turn.audio)
        spans[turn.source] += [turn.sample / RATE] * (turn.kind != "audio")
        if turn.kind == "stop":
            del position[turn.source]
    assert not position and [*spans[1], *spans[2]] == pytest.approx(np.ravel(TURNS), abs=0.35)
    for talker, source in enumerate(separator.sources):
        first = slice(start := round(TURNS[talker][0][0] * RATE), start + RATE // 2)
        wanted = SCENE.images[talker, first, source.channel]
        assert np.square(tracks[first, talker] - wanted).sum() < 0.05 * np.square(wanted).sum()


@pytest.mark.parametrize(
    ("options", "channels"), [([], 2), (["--streaming"], 8), (["--streaming", "--sources", "2"], 2)]
)
def test_a_pipe_needs_no_count_and_keeps_the_first_words(tmp_path, options, channels):
    soundfile.write(tmp_path / "talk.wav", SCENE.mixture, RATE, "FLOAT")
    command = [
        sys.executable,
        "-m",
        "streamsep",
        "separate",
        tmp_path / "talk.wav",
        "-o",
        "-",
        "--format",
        "raw",
        *options,
    ]
    sent = np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout, "<f4").reshape(-1, channels)
    assert len(sent) == len(SCENE.mixture) and sent[:, 2:].var(axis=0).sum() < 0.02 * sent[:, :2].var()
    for turns in TURNS:
        first = slice(start := round(turns[0][0] * RATE), start + RATE // 2)
        assert sent[first].sum(axis=1).var() == pytest.approx(SCENE.mixture[first].var(), rel=0.35)


def test_sound_that_was_skipped_goes_to_whoever_spoke_last():
    sound, silence = SCENE.mixture[RATE : 2 * RATE], np.zeros((RATE, 2), np.float32)
    pipe = PipeWriter(RATE, 2, is_live=True, raw=True, stream=(stream := io.BytesIO()))
    pipe.write(Piece(sound * np.float32([0.01, 1]), silence))
    pipe.write(Piece(silence, sound[:, [0, 0]]))
    np.testing.assert_allclose(
        np.frombuffer(stream.getvalue(), "<f4").reshape(-1, 2)[RATE + 100 :], sound[100:, :1] * [0, 1]
    )


def test_a_change_of_seat_leaves_no_stub_in_a_streams_files(cli):
    dry = scenes.voices(2, 30, seed=2, turns=[[(0, 6), (12, 17), (24, 30)], [(6, 12), (17, 24)]])
    moved = (np.arange(len(dry)) > 20 * RATE)[:, None]
    images = scenes.reverberate(
        np.c_[dry[:, :1] * ~moved, dry[:, 1], dry[:, :1] * moved], RATE, [-60, 55, 0], scenes.Room()
    )
    scene = scenes.record(np.stack([images[0] + images[2], images[1]]), RATE, noise_db=-40)
    soundfile.write("talk.wav", scene.mixture, RATE, "FLOAT")
    report = json.loads(cli("separate", "talk.wav", "--streaming", "--stereo", "--json").out)
    assert report["merged"] == [{"number": 3, "into": 1}] and len(list(Path("separated/talk").glob("source*"))) == 2
    *tracks, rest = (soundfile.read(f"separated/talk/{name}.wav")[0] for name in ("source-1", "source-2", "rest"))
    np.testing.assert_allclose(sum(tracks) + rest, scene.mixture, atol=1e-5)
    assert scenes.sdr(np.stack(tracks, axis=1)[..., 0], scene) > 10 and report["sources"][0]["active"][-1][0] < 25


def test_the_captions_example_hears_each_turn_once(tmp_path):
    soundfile.write(tmp_path / "talk.wav", SCENE.mixture, RATE)
    captions = runpy.run_path(str(Path(__file__).parent.parent / "examples/captions.py"))["captions"]
    lines = [line.split() for line in captions(tmp_path / "talk.wav", lambda speech: str(len(speech) / 16_000))]
    assert [line[-2] for line in lines] == ["1:", "2:"] * 2
    assert [float(line[-1]) for line in lines] == pytest.approx([2.5, 3, 2.5, 2.5], abs=0.5)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs a device that is always full")
def test_events_that_cannot_be_written_are_an_error(tmp_path):
    command = [sys.executable, "-m", "streamsep", "separate", scenes.DEMO, "--streaming", "--fast", "--events"]
    with open("/dev/full", "w") as full:
        ran = subprocess.run(command, cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, text=True)
    assert ran.returncode == 1 and "Cannot write the events: No space left" in ran.stderr
