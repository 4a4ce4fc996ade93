"""streamsep between other programs, as a real process."""

import errno
import fcntl
import io
import json
import os
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pytest
import soundfile

from streamsep import StreamsepError
from streamsep.io.container import Pipe
from streamsep.io.descriptors import PipeClosed
from streamsep.io.pipe import PipeWriter
from streamsep.io.reader import PipeReader
from streamsep.results import Piece
from tests import scenes

RATE = scenes.RATE
SCENE = scenes.panned(2, 6)
PCM = (SCENE.mixture * 32768).astype("<i2").tobytes()
SEPARATE = [sys.executable, "-m", "streamsep", "separate", "--method", "geometric"]
RAW = ["--raw", "s16le", "--rate", str(RATE)]


def as_stream(samples):
    stream = io.BytesIO()
    PipeWriter(RATE, samples.shape[1], stream=stream).write(Piece(samples, samples))
    return stream.getvalue()


def decoded(data):
    return np.concatenate(list(PipeReader(Pipe(io.BytesIO(data)), name="out").blocks()))


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_talker_not_yet_heard_is_a_silent_channel():
    stream = io.BytesIO()
    pipe = PipeWriter(RATE, 2, stream=stream)
    for talkers in range(3):
        pipe.write(Piece(np.ones((1, talkers, 2), np.float32), np.zeros((1, 2), np.float32)))
    assert soundfile.read(io.BytesIO(stream.getvalue()))[0].tolist() == [[0, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 1]]


def test_a_stream_comes_out_while_its_input_is_still_open(tmp_path):
    data = as_stream(SCENE.mixture)
    command = [*SEPARATE, "-", "--streaming", "--sources", "2", "-o", "-", "--json"]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd=tmp_path, bufsize=0) as process:
        early = b""
        for start in range(0, len(data), 16_000):
            process.stdin.write(data[start : start + 16_000])
            while len(early) < start:  # never more than an eighth of a second and one write behind
                early += (more := process.stdout.read(1 << 20))
                assert more
        late, report = process.communicate()
    tracks = decoded(early + late)
    assert tracks.shape == (6 * RATE, 2) and scenes.sdr(tracks, SCENE) > 8
    assert len(json.loads(report[report.index(b"{") :])["sources"]) == 2 and not list(tmp_path.iterdir())


def test_raw_samples_in_and_out_without_streaming(tmp_path):
    command = [*SEPARATE, "-", *RAW, "--sources", "2", "-o", "-", "--format", "raw"]
    ran = subprocess.run(command, input=PCM, capture_output=True, cwd=tmp_path, check=True)
    assert scenes.sdr(np.frombuffer(ran.stdout, "<f4").reshape(-1, 2), SCENE) > 25


def test_a_reader_that_leaves_ends_the_run_quietly(tmp_path):
    command = [*SEPARATE, scenes.AUDIO / "demo-panned.flac", "--sources", "3", "-o", "-"]
    with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, cwd=tmp_path) as process:
        assert process.stdout.read(4) == b"RIFF"
        process.stdout.close()
        errors = [line for line in process.stderr if not line.startswith(b"Compiling")]
    assert process.returncode == 0 and not errors


def test_ctrl_c_keeps_what_a_stream_has_brought(tmp_path):
    with subprocess.Popen([*SEPARATE, "-", *RAW, "--streaming"], stdin=PIPE, stdout=PIPE, cwd=tmp_path) as process:
        process.stdin.write(PCM)
        process.stdin.flush()
        wait_for(lambda: any(file.stat().st_size > 8 * 5.8 * RATE for file in tmp_path.glob("separated/.*/rest.wav")))
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 0
    report = json.loads((tmp_path / "separated/stdin/report.json").read_text())
    assert report["seconds"] > 5.8 and len(report["sources"]) == 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_stopped_leaves_no_result(cli, number):
    with subprocess.Popen([*SEPARATE, "-", *RAW], stdin=PIPE) as process:
        process.stdin.write(PCM)
        process.send_signal(number)
        assert process.wait(120) != 0
    assert not Path("separated/stdin").exists() and Path("separated").exists() == (number == signal.SIGKILL)
    soundfile.write("stdin.wav", SCENE.mixture, RATE)
    cli("separate", "stdin.wav", "--method", "geometric")
    assert [path.name for path in Path("separated").iterdir()] == ["stdin"]


@pytest.mark.parametrize(("streaming", "status"), [([], 128 + signal.SIGTERM), (["--streaming"], 0)])
def test_a_signal_that_does_not_break_off_the_read_still_stops_it(tmp_path, streaming, status):
    """Another thread takes the signal, which is the same to the read as one that came between two system calls."""
    script = (
        "import os, signal, sys, threading; woken = int(sys.argv.pop()); "
        "threading.Thread(target=lambda: (os.read(woken, 1), signal.raise_signal(signal.SIGTERM))).start(); "
        "import streamsep.__main__"
    )
    woken, wake = os.pipe()
    command = [sys.executable, "-c", script, *SEPARATE[3:], "-", *RAW, *streaming, str(woken)]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, cwd=tmp_path, pass_fds=[woken], bufsize=0) as process:
        process.stdin.write(PCM)
        wait_for(lambda: not any(fcntl.ioctl(process.stdin, termios.FIONREAD, bytes(4))))
        os.write(wake, b"!")
        assert process.wait(120) == status
    os.close(woken)
    os.close(wake)


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-"])
def test_a_closed_standard_stream_harms_no_result(tmp_path, closed):
    soundfile.write(tmp_path / "talk.wav", SCENE.mixture, RATE)
    subprocess.run(["sh", "-c", f'"$@" {closed}', "sh", *SEPARATE, "talk.wav"], cwd=tmp_path, check=True)
    assert soundfile.info(tmp_path / "separated/talk/source-2.wav").frames == 6 * RATE


def test_audio_is_not_sent_to_a_closed_stdout(tmp_path):
    command = ["sh", "-c", '"$@" >&-', "sh", *SEPARATE, scenes.DEMO, "--sources", "3", "-o", "-"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 1 and "stdout is closed" in ran.stderr


@pytest.mark.parametrize(("platform", "quiet"), [("win32", True), ("linux", False)])
def test_on_windows_an_invalid_argument_is_a_closed_pipe(tmp_path, monkeypatch, platform, quiet):
    class Failing(io.FileIO):
        def write(self, _):
            raise OSError(errno.EINVAL, "Invalid argument")

    with (
        Failing(tmp_path / "out", "w") as stream,
        pytest.raises(StreamsepError) as raised,
        monkeypatch.context() as patch,
    ):
        patch.setattr(sys, "platform", platform)
        PipeWriter(RATE, 2, stream=stream).write(Piece(SCENE.mixture, SCENE.mixture))
    assert isinstance(raised.value, PipeClosed) == quiet
