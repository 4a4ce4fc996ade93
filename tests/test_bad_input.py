"""A fault gets a line that names it, a non-zero exit, and nothing half-written."""

import itertools
import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import streamsep
from streamsep.dsp.recordings import LazyRecording
from streamsep.health.recording import CheckedRecording
from tests import scenes

RATE = scenes.RATE
SOUND = scenes.panned(2, 4).mixture
LEFT = SOUND[:, 0]


def assert_refused(ran, message):
    lines = [line for line in ran.err.splitlines() if not line.startswith("Compiling")]
    assert ran.code == 1 and ran.out == "" and len(lines) == 1 and message in lines[0], ran.err
    assert not Path("separated").exists()


@pytest.mark.parametrize(
    ("samples", "rate", "message"),
    [
        (LEFT, RATE, "--pair"),
        (np.c_[LEFT, LEFT], RATE, "same signal"),
        (np.c_[LEFT, LEFT / 2], RATE, "same signal"),
        (np.c_[LEFT, 0 * LEFT], RATE, "right channel is dead"),
        (np.r_[SOUND, [[0, np.nan]], SOUND], RATE, "NaN or infinity), the first at 4.00 s"),
        (np.r_[[[np.inf, 0]], SOUND], RATE, "NaN or infinity"),
        (SOUND[:0], RATE, "no samples"),
        (SOUND, 4_000, "4000 Hz"),
        (SOUND, 768_000, "768000 Hz"),
        (np.zeros((100, 65)), RATE, "limit is 64"),
        (
            scenes.voices(6, 4)[:, [*range(6), 0, 1, 2]] * np.sign(np.sin(np.arange(4 * RATE)[:, None] * range(1, 10))),
            RATE,
            "limit is 8",
        ),
        (np.c_[LEFT, LEFT, 0 * LEFT], RATE, "only one signal"),
    ],
)
def test_unusable_sound(cli, samples, rate, message):
    soundfile.write("bad.wav", samples, rate, "FLOAT")
    assert_refused(cli("separate", "bad.wav", "--fast"), message)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"Dear diary,\n" * 500, "not audio"),
        (np.random.default_rng(0).bytes(50_000), "not audio"),
        (b"RIFF\xff\x00\x00\x00WAVEfmt ", "header is damaged"),
        (b"P5\n2 2\n255\n\0\0\0\0", "no sound track"),
        (b"\0\0\0\x14ftypM4A \0\0\0\0isom\0\0\0\0mdat" + bytes(999), "lacks its index"),
    ],
    ids=["empty", "text", "noise", "header", "picture", "unfinished"],
)
@pytest.mark.parametrize("name", ["bad.wav", "bad"])
def test_files_that_are_not_sound(cli, content, message, name):
    Path(name).write_bytes(content)
    assert_refused(cli("separate", name), message)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.wav"], "No such file"),
        ([""], "No such file"),
        (["x" * 5000], "too long"),
        (["/dev/zero"], "is a device"),
        (["empty"], "no audio file in empty"),
        (["talk.wav", "--sources", "9"], "from 1 to 8"),
        (["talk.wav", "--streaming", "--latency", "1"], "latency"),
        (["talk.wav", "--channels", "1,3"], "has 2 channels"),
        (["talk.wav", "--channels", "1,1"], "twice"),
        (["talk.wav", "--channels", "0,1"], "counted from 1"),
        (["talk.wav", "--channels", "1"], "two channels"),
        (["talk.wav", "--track", "2"], "has 1 sound track"),
        (["talk.wav", "--pair"], "two files"),
        (["talk.wav", "talk.wav", "--pair", "--channels", "1,5"], "has 4 channels"),
        (["talk.wav", "empty", "--together"], "not both"),
        (["talk.wav"] * 9 + ["--together"], "up to 8 files"),
        (["talk.wav", "--reduce", "-3"], "from 0 up"),
        (["talk.wav", "--bits", "12"], "16 bits"),
        (["talk.wav", "--aligned"], "--per-microphone"),
        (["talk.wav", "--events"], "--streaming"),
        (["talk.wav", "--names", "a\nb"], "one line"),
        (["talk.wav", "--raw", "s16le"], "--rate"),
        (["talk.wav", "--raw", "mp3", "--rate", "8000"], "Unknown raw format"),
        (["talk.wav", "-o", "-", "--per-microphone"], "give a folder"),
        (["talk.wav", "-"], "batch"),
        (["talk.wav", "-o", "talk.wav/under"], "Cannot write to talk.wav/under"),
    ],
)
def test_unusable_arguments(cli, arguments, message):
    soundfile.write("talk.wav", SOUND, RATE)
    Path("empty").mkdir()
    assert_refused(cli("separate", *arguments), message)


def test_a_streamed_file_is_refused_before_anything_is_sent(cli):
    soundfile.write("bad.wav", np.c_[LEFT, LEFT], RATE)
    assert_refused(cli("separate", "bad.wav", "--streaming", "--sources", "2", "-o", "-"), "same signal")


def test_a_dead_channel_in_an_endless_pipe_is_named_once(caplog):
    blocks = CheckedRecording(
        LazyRecording(RATE, 2, None, lambda: itertools.repeat(SOUND * np.float32([1, 0])))
    ).blocks()
    assert len(list(itertools.islice(blocks, 4))) == 4
    assert len(caplog.messages) == 1 and "right channel is dead" in caplog.messages[0]


def test_a_microphone_that_dies_in_an_endless_pipe_is_named_once(caplog):
    pieces = itertools.chain([SOUND] * 20, itertools.repeat(SOUND * np.float32([1, 0])))
    assert (
        len(list(itertools.islice(CheckedRecording(LazyRecording(RATE, 2, None, lambda: pieces)).blocks(), 25))) == 25
    )
    assert len(caplog.messages) == 1 and "right channel is dead from 80.0 s on" in caplog.messages[0]


@pytest.mark.parametrize("options", [[], ["--streaming"]])
def test_a_microphone_that_dies_is_in_the_report(cli, options):
    soundfile.write("talk.wav", np.r_[SOUND, SOUND * [0, 1]], RATE)
    report = json.loads(cli("separate", "talk.wav", "--method", "geometric", "--json", *options).out)
    assert any("left channel is dead from 4.0 s on" in warning for warning in report["warnings"])


def test_a_wild_sample_in_an_array_costs_no_talker():
    spiked = SOUND.copy()
    spiked[RATE, 0] = 1e30
    result = streamsep.separate(spiked, RATE, fast=True)
    assert len(result.sources) == 2 and "a wild sample at 1.00 s" in result.warnings[0]


def test_a_closed_stdin_is_named(tmp_path):
    command = [sys.executable, "-m", "streamsep", "separate", "-"]
    ran = subprocess.run(command, preexec_fn=lambda: os.close(0), capture_output=True, text=True, cwd=tmp_path)
    assert ran.returncode == 1 and "stdin is closed" in ran.stderr and "Traceback" not in ran.stderr


def test_a_full_disk_is_refused_before_the_work(cli, monkeypatch):
    soundfile.write("talk.wav", SOUND, RATE)
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=100_000))
    assert_refused(cli("separate", "talk.wav"), "No space left in separated")


@pytest.mark.parametrize("name", ["talk.wav", "talk.flac"])  # the second fails in its decoded copy
def test_a_disk_that_fills_midway_leaves_nothing(cli, name):
    soundfile.write(name, SOUND, RATE)
    assert cli("separate", name, "--method", "geometric", "-o", "compiled").code == 0
    ran = subprocess.run(
        [sys.executable, "-m", "streamsep", "separate", name, "--method", "geometric"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000)),
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 1 and "Traceback" not in ran.stderr and "File too large" in ran.stderr
    assert ".streamsep" not in ran.stderr and not Path("separated").exists()


def low_passed(sound):
    spectrum = np.fft.rfft(sound, axis=0)
    spectrum[len(spectrum) // 4 :] = 0
    return np.fft.irfft(spectrum, axis=0)


@pytest.mark.parametrize(
    ("samples", "talkers", "warns"),
    [
        (0 * SOUND, 0, True),
        (SOUND + np.array([0.3, -0.1]), 2, False),
        (np.clip(6 * SOUND, -1, 1), None, True),
        (low_passed(SOUND), 2, False),
        (SOUND[5000:5100], None, True),
        (SOUND[5000:5001], None, True),
    ],
    ids=["silence", "offset", "clipping", "empty band", "100 samples", "1 sample"],
)
def test_odd_sound_gives_finite_tracks_or_a_statement(cli, samples, talkers, warns):
    soundfile.write("odd.wav", samples, RATE, "FLOAT")
    ran = cli("separate", "odd.wav", "--json")
    assert ran.code == 0, ran.err
    report = json.loads(ran.out)
    assert talkers in (None, len(report["sources"])) and bool(report["warnings"]) == warns
    for path in Path("separated/odd").glob("*.wav"):
        sound = soundfile.read(path)[0]
        assert len(sound) == len(samples) and np.isfinite(sound).all()


def test_a_truncated_file_is_separated_and_reported(cli):
    soundfile.write("cut.wav", SOUND, RATE)
    Path("cut.wav").write_bytes(Path("cut.wav").read_bytes()[: 44 + 4 * 3 * RATE + 1])
    report = json.loads(cli("separate", "cut.wav", "--method", "geometric", "--json").out)
    assert report["seconds"] == 3 and len(report["sources"]) == 2 and "truncated" in report["warnings"][0]
