"""`streamsep live` on a real PortAudio stream. Nothing here depends on how fast the machine is."""

import fcntl
import json
import os
import pty
import resource
import signal
import struct
import subprocess
import sys
import termios
import threading
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from scipy.io import wavfile

from tests import scenes
from tests.virtual_mic import PATIENCE, until, virtual_mic

RATE = scenes.RATE
CHEAP = ("--method", "geometric")


@pytest.fixture
def mic():
    with virtual_mic(RATE) as mic:
        yield mic


@pytest.fixture(scope="module")
def scene():
    return scenes.panned(degrees=[20, 70], seconds=8)


def read(folder):
    """Every WAV in the folder, by a reader that trusts the header and shares no code with the writer."""
    return {path.stem: wavfile.read(path)[1] for path in sorted(folder.glob("*.wav"))}


def recorded(run, name="input.wav"):
    """Seconds on disk so far, by the file's size."""
    path = run.folder / name
    return path.stat().st_size / (8 * RATE) if path.exists() else 0


def offset(recording, sound):
    """Where `sound` starts in `recording`."""
    size = len(recording) + len(sound)
    return int(np.fft.irfft(np.fft.rfft(recording, size) * np.fft.rfft(sound, size).conj(), size).argmax())


def record_until_separated(mic, scene, folder):
    run = mic.live("-o", folder, *CHEAP)
    mic.play(scene.mixture)
    run.wait_for("start")
    return run


def assert_whole(run):
    files = read(run.folder)
    assert {"input", "rest", "source-1"} <= set(files)
    assert len({len(sound) for sound in files.values()}) == 1
    assert np.abs(files["source-1"]).max() > 0.01
    assert "Traceback" not in run.messages()
    return json.loads((run.folder / "report.json").read_text())


def test_a_room_is_separated_as_it_is_heard(mic, tmp_path):
    scene = scenes.room(2, 9)
    run = mic.live("-o", tmp_path, "--fast")
    mic.play(scene.mixture).wait(PATIENCE)
    heard = recorded(run)
    until(lambda: recorded(run) > heard + 1, "the end of the sound")
    run.process.send_signal(signal.SIGINT)
    status, end = run.finish()

    report, files = assert_whole(run), read(run.folder)
    assert (status, end["reason"], end["report"]) == (0, "interrupted", report)
    assert (report["sample_rate"], report["mixing"], report["latency_ms"]) == (RATE, "room", 64)
    assert [source["file"] for source in report["sources"]] == ["source-1.wav", "source-2.wav"]
    start = offset(files["input"][:, 0], scene.mixture[:, 0])
    span = slice(start, start + len(scene.mixture))
    np.testing.assert_allclose(files["input"][span], scene.mixture, atol=1e-6)
    tracks = np.stack([files["source-1"][span], files["source-2"][span]], axis=1)
    assert scenes.sdr(tracks, scene) > scenes.sdr(scene.mixture, scene) + 3

    times = [event["time"] for event in run.events]
    assert times == sorted(times) and times[-1] == pytest.approx(len(files["input"]) / RATE, abs=1e-3)
    for number in (1, 2):
        kinds = [e["event"] for e in run.events if e.get("source") == number and e["event"] != "move"]
        assert kinds[0] == "appear" and kinds[1:] == ["start", "stop"] * (len(kinds) // 2) != []


def test_three_named_hosts_on_four_inputs(tmp_path):
    scene = scenes.hosts(3, microphones=4)
    with virtual_mic(RATE, 4) as mic:
        run = mic.live("-o", tmp_path, "--fast", "--channels", "1,2,3,4", "--names", "ann,bo,cy")
        mic.play(scene.mixture).wait(PATIENCE)
        heard = recorded(run)
        until(lambda: recorded(run) > heard + 2, "the end of the sound")
        run.process.send_signal(signal.SIGINT)
        status, end = run.finish()
    files, sources = read(run.folder), end["report"]["sources"]
    assert status == 0 and files["input"].shape[1] == files["rest"].shape[1] == 4
    assert [(source["file"], source["microphone"]) for source in sources] == [
        ("ann.wav", 1),
        ("bo.wav", 2),
        ("cy.wav", 3),
    ]
    span = slice(start := offset(files["input"][:, 0], scene.mixture[:, 0]), start + len(scene.mixture))
    tracks, late = np.stack([files[name][span] for name in ("ann", "bo", "cy")], axis=1), slice(8 * RATE, None)
    scene = replace(scene, mixture=scene.mixture[late], images=scene.images[:, late])
    assert scenes.sdr(tracks[late], scene) > scenes.sdr(scene.mixture[:, :3], scene) + 3


def test_seconds_gives_that_length_in_plain_lines(mic, tmp_path):
    done = mic.run(mic.command("-o", tmp_path / "[b]out", "--seconds", 0.25, "--device", "DEFA", *CHEAP))
    assert done.returncode == 0, done.stderr
    assert "\x1b" not in done.stdout + done.stderr and f"saved in {tmp_path}/[b]out/live-" in done.stderr
    lengths = [[len(sound) for sound in read(folder).values()] for folder in (tmp_path / "[b]out").iterdir()]
    assert lengths == [[RATE // 4] * 2]


def test_sigterm_ends_it_in_good_order(mic, scene, tmp_path):
    run = record_until_separated(mic, scene, tmp_path)
    run.process.terminate()
    status, end = run.finish()
    assert (status, end["reason"]) == (0, "terminated")
    assert assert_whole(run)["sources"]
    assert f"saved in {run.folder}" in run.messages()


@pytest.mark.parametrize(("number", "told"), [(signal.SIGKILL, "was unplugged"), (signal.SIGSTOP, "is frozen")])
def test_a_device_that_goes_or_freezes_is_named(mic, scene, tmp_path, number, told):
    run = record_until_separated(mic, scene, tmp_path)
    mic.server.send_signal(number)
    status, end = run.finish()
    assert (status, end["reason"]) == (1, "error")
    assert told in run.messages() and told in assert_whole(run)["warnings"][-1]


def test_a_server_that_is_frozen_from_the_start_is_named(mic, tmp_path):
    mic.server.send_signal(signal.SIGSTOP)
    done = mic.run(mic.command("-o", tmp_path))
    assert (done.returncode, done.stderr) == (1, "Error: The audio system does not answer. Restart it and try again.\n")


def test_ctrl_c_ends_it_even_when_the_server_is_frozen(mic, scene, tmp_path):
    run = record_until_separated(mic, scene, tmp_path)
    mic.server.send_signal(signal.SIGSTOP)
    run.process.send_signal(signal.SIGINT)
    assert run.finish()[0] == 0
    assert_whole(run)


@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")  # of the half sample after the data
def test_a_full_disk_leaves_playable_files(mic, scene, tmp_path):
    run = record_until_separated(mic, scene, tmp_path)
    room = round((recorded(run) + 1) * 8 * RATE) | 1  # it fills in the middle of a sample
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (room, room))
    assert run.finish()[0] == 1
    assert f"Error: Cannot write {run.folder}/input.wav: File too large" in run.messages()
    files = read(run.folder)
    assert len(files["input"]) >= room // 8 - RATE / 4 and np.abs(files["source-1"]).max() > 0.01


def test_after_sigkill_the_headers_cover_what_was_written(mic, scene, tmp_path):
    run = record_until_separated(mic, scene, tmp_path)
    run.process.kill()
    run.process.wait()
    files = read(run.folder)
    for name, sound in files.items():
        assert len(sound) >= (run.events[-1]["time"] - 0.001) * RATE
        assert sound.nbytes > (run.folder / f"{name}.wav").stat().st_size - sound[:RATE].nbytes
    assert np.abs(files["source-1"]).max() > 0.01


def test_after_a_stall_nothing_is_lost_and_the_files_stay_aligned(mic, tmp_path):
    scene = scenes.panned(degrees=[20, 70], seconds=10)
    run = mic.live("-o", tmp_path, *CHEAP)
    player = mic.play(scene.mixture)
    run.wait_for("start")
    run.process.send_signal(signal.SIGSTOP)
    threading.Event().wait(5)
    run.process.send_signal(signal.SIGCONT)
    gap = run.wait_for("dropout")
    player.wait(PATIENCE)
    heard = recorded(run)
    until(lambda: recorded(run, "rest.wav") > heard + 1, "the separation to catch up")
    run.process.terminate()
    assert run.finish()[0] == 0

    report, files = assert_whole(run), read(run.folder)
    assert gap["cause"] == "skipped" and report["dropouts"][0]["time"] == gap["time"]
    assert "fell behind" in run.messages()
    start = offset(files["input"][:, 0], scene.mixture[:, 0])
    np.testing.assert_allclose(files["input"][start:][: len(scene.mixture)], scene.mixture, atol=1e-6)
    skipped = slice(round((gap["time"] + 0.001) * RATE), round((gap["time"] + gap["seconds"] - 0.001) * RATE))
    np.testing.assert_array_equal(files["rest"][skipped], files["input"][skipped])
    assert not files["source-1"][skipped].any()
    last = slice(start + 9 * RATE, start + 10 * RATE)
    tracks = np.stack([files["source-1"][last], files["source-2"][last]], axis=1)
    assert np.abs(np.corrcoef(tracks.T, scene.references[9 * RATE :].T)[:2, 2:]).max(axis=0).min() > 0.95


def test_the_talkers_go_to_another_program(mic, scene, tmp_path):
    with (tmp_path / "piped.wav").open("wb") as file:
        run = mic.live("-o", "-", "--sources", 2, *CHEAP, stdout=file, cwd=tmp_path)
    mic.play(scene.mixture[: 4 * RATE]).wait(PATIENCE)
    run.wait_for("stop")
    run.process.terminate()
    status, end = run.finish()
    tracks, rate = soundfile.read(tmp_path / "piped.wav")
    assert (status, rate, tracks.shape[1]) == (0, RATE, 2) and len(tracks) == pytest.approx(end["time"] * RATE, abs=16)
    assert os.listdir(tmp_path) == ["piped.wav"]
    start = offset(tracks.sum(axis=1), scene.references[: 4 * RATE].sum(axis=1))
    late = np.corrcoef(tracks[start + 2 * RATE : start + 4 * RATE].T, scene.references[2 * RATE : 4 * RATE].T)
    assert np.abs(late[:2, 2:]).max(axis=0).min() > 0.95


def test_it_ends_quietly_when_that_program_does(mic):
    run = mic.live("-o", "-", "--sources", 2, *CHEAP)
    assert run.process.stdout.read(4) == b"RIFF"
    run.process.stdout.close()
    status, end = run.finish()
    assert (status, end["reason"], end["error"]) == (0, "terminated", None)


def test_sigterm_ends_it_even_when_that_program_has_stopped_reading(mic):
    run = mic.live("-o", "-", "--sources", 8, *CHEAP)

    def unread():
        return struct.unpack("i", fcntl.ioctl(run.process.stdout, termios.FIONREAD, b"1234"))[0]

    until(lambda: unread() > 30_000, "the pipe to fill")
    threading.Event().wait(1)
    run.process.terminate()
    assert run.process.wait(PATIENCE) == 1


def test_at_a_terminal_it_draws_the_talkers_and_plays_the_chosen_one(mic, tmp_path):
    # Each talker has a band of their own, so the loudspeaker's spectrum tells who is being played.
    dry = np.fft.rfft(scenes.voices(2, 60), axis=0)
    dry[len(dry) // 8 :, 0] = dry[: len(dry) // 8, 1] = 0
    dry = np.fft.irfft(dry, axis=0)
    mixture = scenes.pan(0.03 * dry / dry.std(axis=0), [20, 70]).sum(axis=0)
    keyboard, terminal = pty.openpty()
    screen = bytearray()

    def look():
        try:
            while data := os.read(keyboard, 65536):
                screen.extend(data)
        except OSError:  # the terminal has closed
            pass

    def low_band_share():
        power = np.abs(np.fft.rfft(speaker()[-RATE:, 0], RATE)) ** 2
        return power[:1000].sum() / power.sum() if power.sum() > 1000 else 0.5

    speaker, before = mic.record_speaker(), termios.tcgetattr(terminal)
    process = mic.start(
        ["setsid", "--ctty", "--wait", *mic.command("-o", tmp_path, "--listen", 1, *CHEAP)],
        **dict.fromkeys(["stdin", "stdout", "stderr"], terminal),
    )
    threading.Thread(target=look, daemon=True).start()
    until(lambda: b"Waiting for someone" in screen, "the display")
    mic.play(mixture)
    until(lambda: b"2 talkers" in screen and b"speaking" in screen, "both talkers")
    until(lambda: abs(low_band_share() - 0.5) > 0.45, "one talker alone")
    first = low_band_share() > 0.5
    os.write(keyboard, b"2")
    until(lambda: abs(low_band_share() - first) > 0.95, "the other talker alone")
    os.write(keyboard, b"\x03")
    assert process.wait(PATIENCE) == 0
    until(lambda: b"saved in" in screen, "the summary")
    for words in ("feedback", "latency", "CPU", "drop-outs", "Playing talker 2", "\x1b[?25h"):
        assert words.encode() in screen
    assert termios.tcgetattr(terminal) == before
    os.close(terminal)
    os.close(keyboard)


def test_closing_the_terminal_finishes_the_recording(mic, tmp_path):
    keyboard, terminal = pty.openpty()
    process = mic.start(
        ["setsid", "--ctty", "--wait", *mic.command("-o", tmp_path, "--listen", 0, *CHEAP)],
        **dict.fromkeys(["stdin", "stdout", "stderr"], terminal),
    )
    (rest,) = until(lambda: list(tmp_path.glob("*/rest.wav")), "the recording")
    os.close(terminal)
    os.close(keyboard)
    process.wait(PATIENCE)
    report = json.loads(rest.with_name("report.json").read_text())
    assert [len(sound) for sound in read(rest.parent).values()] == [pytest.approx(report["seconds"] * RATE, abs=8)] * 2


def test_devices_shows_the_microphone(mic):
    listed = json.loads(mic.run([sys.executable, "-m", "streamsep", "devices", "--json"]).stdout)
    assert [(device["name"], device["usable"], device["default_input"]) for device in listed] == [
        ("default", True, True)
    ]


@pytest.mark.parametrize("command", ["devices", "live"])
def test_without_portaudio_it_says_how_to_install_it(command, tmp_path):
    script = "import ctypes.util as u; u.find_library = lambda _: None; from streamsep.cli.app import main; main()"
    done = subprocess.run([sys.executable, "-c", script, command], capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 1 and "apt-get install libportaudio2" in done.stderr and "Traceback" not in done.stderr
    assert not os.listdir(tmp_path)
