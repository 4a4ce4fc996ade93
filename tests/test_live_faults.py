"""`streamsep live` on a scripted sound card, for what the virtual microphone cannot be made to do."""

import ctypes
import json
import queue
import re
import shlex
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from streamsep.cli import signals
from streamsep.cli.app import main
from streamsep.io import capture
from streamsep.io.capture import Microphone
from streamsep.io.devices import Device
from streamsep.io.playback import Player
from streamsep.io.portaudio import portaudio
from streamsep.live import stages
from streamsep.live.recorder import Recorder
from streamsep.results import Piece
from streamsep.tuning import live as tuning
from tests import scenes
from tests.virtual_mic import until

RATE = scenes.RATE
BLOCK = 512
INTERFACE = Device(2, "Scarlett 4i4 [USB]", "ALSA", 4, 4, RATE)


class Card:
    """Stands in for sounddevice. The test delivers each block itself, on a clock of its own."""

    class PortAudioError(Exception):
        pass

    def __init__(self):
        self.default = SimpleNamespace(device=(0, 1))
        self.script = lambda: None
        self.now, self.streams, self.refused = 100.0, {}, set()

    def query_devices(self):
        rows = [("Built-in Microphone", 1, 0), ("Speakers", 0, 2), (INTERFACE.name, 4, 4), ("USB \x1b[2JPair", 2, 0)]
        keys = ("name", "max_input_channels", "max_output_channels")
        return [dict(zip(keys, row, strict=True), hostapi=0, default_samplerate=float(RATE)) for row in rows]

    def query_hostapis(self):
        return [{"name": "ALSA"}]

    def InputStream(self, **settings):
        return self._stream("input", settings, threading.Thread(target=self.script).start)

    def OutputStream(self, **settings):
        return self._stream("output", settings, lambda: None)

    def _stream(self, kind, settings, start):
        if settings["samplerate"] in self.refused:
            raise self.PortAudioError("Error opening Stream: Invalid sample rate", -9997)
        self.streams[kind] = SimpleNamespace(**settings, start=start, close=lambda: None)
        return self.streams[kind]

    def deliver(self, audio, *, overflow=False, timed=True, late=0.0):
        for start in range(0, len(audio), BLOCK):
            block = np.array(audio[start : start + BLOCK], np.float32)
            times = SimpleNamespace(inputBufferAdcTime=self.now if timed else 0.0)
            self.now += len(block) / RATE
            self.late = max(0.0, late - start / RATE)
            status = SimpleNamespace(input_overflow=overflow and not start)
            self.streams["input"].callback(block, len(block), times, status)
            block[:] = np.nan  # PortAudio reuses its buffer

    def pull(self, samples):
        out = np.full((samples, 2), np.nan, np.float32)
        self.streams["output"].callback(out, samples, None, None)
        return out


@pytest.fixture
def card(monkeypatch):
    card = Card()
    monkeypatch.setitem(sys.modules, "sounddevice", card)
    monkeypatch.setattr(capture, "time", SimpleNamespace(monotonic=lambda: card.now + card.late))
    monkeypatch.setattr(tuning, "MAX_LAG_SECONDS", 1000)  # the script is faster than real time
    portaudio.cache_clear()
    yield card
    portaudio.cache_clear()


@pytest.fixture
def streamsep(card, monkeypatch, capsys, tmp_path):
    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["streamsep", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return SimpleNamespace(status=ended.value.code, **capsys.readouterr()._asdict())

    return run


@pytest.fixture
def live(streamsep, tmp_path):
    def run(seconds, *arguments):
        done = streamsep("live", "--device", "pair", "--seconds", seconds, "--json", *arguments)
        assert done.status == 0, done.err
        done.events = [json.loads(line) for line in done.out.splitlines()]
        folder = tmp_path / done.events[0]["folder"]
        done.files = {path.stem: soundfile.read(path, dtype="float32")[0] for path in folder.glob("*.wav")}
        done.report = done.events[-1]["report"]
        return done

    return run


def taken(microphone):
    chunks = microphone.take()
    return np.concatenate([chunk.samples for chunk in chunks]), [len(chunk.samples) for chunk in chunks if chunk.lost]


def counting(seconds):
    return np.arange(1, 1 + round(seconds * RATE), dtype=np.float32)[:, None].repeat(2, axis=1)


@pytest.mark.parametrize("timed", [True, False])
def test_an_overflow_is_reported_and_everything_after_it_keeps_its_time(card, live, timed):
    scene = scenes.panned(degrees=[20, 70], seconds=8, turns=[[(0, 5.5)], [(0, 2.5), (6, 8)]])
    hole = slice(3 * RATE, 4 * RATE + RATE // 2)

    def script():
        card.deliver(scene.mixture[: hole.start], timed=timed)
        card.now += 1.5
        card.deliver(scene.mixture[hole.stop :], overflow=True, timed=timed)

    card.script = script
    done = live(8, "--fast")
    expected = scene.mixture.astype(np.float32)
    expected[hole] = 0
    np.testing.assert_array_equal(done.files["input"], expected)
    assert done.report["dropouts"] == [{"time": 3.0, "seconds": 1.5, "cause": "lost"}]
    assert {"event": "dropout", **done.report["dropouts"][0]} in done.events
    assert "In 1 drop-out, 1.50 s of sound never arrived" in done.err
    assert all(len(sound) == 8 * RATE and not sound[hole].any() for sound in done.files.values())
    second = int(np.argmax([source["pan_degrees"] for source in done.report["sources"]]))
    track, truth = done.files[f"source-{second + 1}"][6 * RATE :], scene.references[6 * RATE :, 1]
    assert np.sum((track - truth) ** 2) < 0.05 * np.sum(truth**2)
    assert done.report["sources"][second]["active"][-1][0] == pytest.approx(6, abs=0.3)


def test_the_queue_is_bounded_and_what_it_drops_keeps_its_place(card):
    sound = counting(40)
    with Microphone(INTERFACE, (0, 1), RATE) as microphone:
        card.deliver(sound)
        heard, (lost,) = taken(microphone)
    assert len(sound) - lost == pytest.approx(tuning.QUEUE_SECONDS * RATE, abs=BLOCK)
    assert not heard[:lost].any()
    np.testing.assert_array_equal(heard[lost:], sound[lost:])


def test_a_loss_that_the_server_hides_is_found_by_the_clock(card):
    with Microphone(INTERFACE, (0, 1), RATE) as microphone:
        card.deliver(counting(4))
        card.now += 2.5
        card.deliver(counting(12))
        assert taken(microphone)[1] == [pytest.approx(2.5 * RATE, abs=2)]


def test_sound_that_is_only_late_or_on_a_slow_clock_is_no_loss(card):
    with Microphone(INTERFACE, (0, 1), RATE) as microphone:
        for _ in range(100):
            card.deliver(counting(4))
            card.now += 0.002  # 200 parts in a million
            card.deliver(counting(6), late=5)
            assert taken(microphone)[1] == []


def test_channels_picks_two_inputs_and_nan_is_kept_out(card, streamsep, tmp_path):
    sound = np.random.default_rng(0).uniform(-0.5, 0.5, (RATE, 4)).astype(np.float32)
    sound[5, 3] = np.nan
    card.script = lambda: card.deliver(sound)
    done = streamsep("live", "--device", "[usb]", "--channels", "4,2", "--seconds", 1, "--method", "geometric")
    assert done.status == 0
    assert (card.streams["input"].device, card.streams["input"].samplerate) == (2, RATE)
    (path,) = tmp_path.glob("separated/live-*/input.wav")
    np.testing.assert_array_equal(soundfile.read(path, dtype="float32")[0], np.nan_to_num(sound[:, [3, 1]]))


@pytest.mark.parametrize(
    ("spoil", "told"),
    [
        (lambda sound: sound[:, [0, 0]], "same signal"),
        (lambda sound: sound * [1, 0], "right channel is dead"),
        (lambda sound: np.clip(sound * [20, 1], -1, 1), "clipping on the left"),
        (lambda sound: sound * 0.005, "too quiet"),
        (lambda sound: sound * 0, "completely silent"),
    ],
)
def test_a_bad_microphone_is_named_within_seconds_and_the_recording_goes_on(card, live, spoil, told):
    sound = spoil(scenes.panned(degrees=[20, 70], seconds=6).mixture)

    def script():
        for start in range(0, len(sound), RATE // 10):
            card.deliver(sound[start : start + RATE // 10])

    card.script = script
    done = live(6, "--method", "geometric")
    (warning,) = [event for event in done.events if event["event"] == "warning"]
    assert told in warning["message"] and warning["time"] <= 4.2
    assert done.err.count(told) == 1 and warning["message"] in done.report["warnings"]
    assert len(done.files["input"]) == 6 * RATE


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("", "(Built-in Microphone) has one channel, and separation needs two microphones. Choose another"),
        ("--device usb", "matches device 2 (Scarlett 4i4 [USB]) and device 3"),
        ("--device 1", "No input device matches '1'"),
        ("--device 4", "No input device matches '4'"),
        ("--device 2 --channels 1,5", "has no channel 5. Choose --channels from 1 to 4"),
        ("--device 2 --channels 2,2", "two different inputs"),
        ("--device 2 --channels 1", "two different inputs"),
        ("--device 2 --rate 44100", "at 44100 Hz: Invalid sample rate"),
        ("--device 2 --rate 0", "The sample rate is 0 Hz"),
        ("--device 2 --seconds nan", "--seconds must be a number above zero"),
        ("--device 2 -o /dev/null/out", "Cannot make a folder in /dev/null/out"),
        ("--device 2 --sources 2 --listen 3", "no talker 3"),
        ("--device 2 --listen 1 --listen-device pair", "No output device matches 'pair'"),
    ],
)
def test_what_cannot_work_is_refused_and_leaves_nothing(card, streamsep, tmp_path, arguments, told):
    card.refused = {44100}
    done = streamsep("live", "--method", "geometric", *arguments.split())
    assert done.status == 1 and told in done.err and "\x1b" not in done.err
    assert not list(tmp_path.iterdir())


def test_an_earlier_recording_is_never_overwritten(card, live, tmp_path, monkeypatch):
    monkeypatch.setattr("time.strftime", lambda _: "live-now")
    for level in (0.25, 0.5):
        card.script = lambda level=level: card.deliver(np.full((RATE, 2), level))
        live(1, "--method", "geometric")
    kept = {path.parent.name: soundfile.read(path)[0].mean() for path in tmp_path.glob("separated/*/input.wav")}
    assert kept == {"live-now": 0.25, "live-now-2": 0.5}


def test_a_device_that_never_sends_anything_leaves_nothing(streamsep, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "FIRST_SOUND_SECONDS", 0.2)
    done = streamsep("live", "--device", 2, "--method", "geometric")
    assert done.status == 1 and "has sent nothing" in done.err and not list(tmp_path.iterdir())


def test_devices_says_which_inputs_will_do(streamsep):
    lines = streamsep("devices").out.splitlines()[1:]
    assert [line.rpartition("  ")[2] for line in lines] == [
        "no: one channel (default)",
        "no: output only",
        "yes",
        "yes",
    ]
    assert "[USB]" in lines[2] and "\\x1b[2J" in lines[3]


def steady(talkers, samples=1024):
    tracks = np.tile(np.float32([0.1, 0.2, 2.0, 0.0])[:talkers], (samples, 1))
    return Piece(tracks, np.tile(np.float32([0.01, 0.02]), (samples, 1)))


@pytest.mark.parametrize(
    ("choice", "talkers", "expected"),
    [
        (1, 0, (0.01, 0.02)),
        (2, 1, (0.01, 0.02)),
        (2, 2, (0.2, 0.2)),
        (0, 2, (0.31, 0.32)),
        (3, 3, (1, 1)),
        (4, 4, (0.01, 0.02)),
    ],
)
def test_the_listener_hears_the_talker_or_else_the_sound_as_it_is(card, choice, talkers, expected):
    with Player(INTERFACE, RATE, choice) as listener:
        assert not card.pull(128).any()
        listener.write(steady(talkers))
        out = card.pull(1100)
    np.testing.assert_allclose(out[:1024], np.tile(expected, (1024, 1)), rtol=1e-6)
    assert not out[1024:].any()


def test_switching_talkers_does_not_click(card):
    with Player(INTERFACE, RATE, 1) as listener:
        for choice in (1, 2, 2):
            listener.choice = choice
            listener.write(steady(2, 256))
        out = card.pull(768)[:, 0]
    assert (out[0], out[-1]) == pytest.approx((0.1, 0.2)) and np.abs(np.diff(out)).max() < 0.001


@pytest.mark.parametrize("piece", [128, RATE])
def test_after_a_stall_the_listener_hears_the_present(card, piece):
    sound = counting(5)[:, :1] / (5 * RATE)
    with Player(INTERFACE, RATE, 1) as listener:
        for start in range(0, len(sound), piece):
            listener.write(Piece(sound[start : start + piece], np.zeros((piece, 2), np.float32)))
        out = card.pull(RATE)[:, 0]
    assert out[0] > 0.9 and out.max() == 1 and not out[RATE // 2 :].any()


def test_an_output_that_cannot_take_the_inputs_rate_gets_its_own(card):
    card.refused = {8000}
    tone = np.sin(2 * np.pi * 500 * np.arange(2000) / 8000, dtype=np.float32)[:, None] / 2
    with Player(INTERFACE, 8000, 1) as listener:
        listener.write(Piece(tone, np.zeros((2000, 2), np.float32)))
        assert np.abs(np.fft.rfft(card.pull(4000)[:, 0], RATE)).argmax() == 500


def test_what_is_said_while_the_separation_loads_is_recorded(card, live, tmp_path, monkeypatch):
    sound, load = scenes.panned(degrees=[20, 70], seconds=4).mixture, stages.load_stages

    def load_once_all_is_on_disk(*arguments):
        until(lambda: any(path.stat().st_size >= sound.nbytes for path in tmp_path.rglob("input.wav")), "the input")
        return load(*arguments)

    monkeypatch.setattr(stages, "load_stages", load_once_all_is_on_disk)
    card.script = lambda: card.deliver(sound)
    np.testing.assert_array_equal(live(4, "--method", "geometric").files["input"], sound)


def test_two_runs_separated_afterwards_do_not_collide(card, live, streamsep, tmp_path):
    card.script = lambda: card.deliver(scenes.panned(degrees=[20, 70], seconds=2).mixture)
    for _ in range(2):
        told = streamsep("live", "--device", "pair", "--seconds", 2, "--method", "geometric").err
        command = shlex.split(re.search(r"streamsep (separate .*)", told)[1])
        assert streamsep(*command, "--method", "geometric").status == 0
    assert len(list(tmp_path.glob("separated/live-*-input/source-1.wav"))) == 2


@pytest.mark.parametrize("killed", [False, True])
def test_separating_a_live_runs_folder_takes_only_its_input(card, live, streamsep, tmp_path, killed):
    card.script = lambda: card.deliver(scenes.panned(degrees=[20, 70], seconds=4).mixture)
    folder = live(4, "--method", "geometric").events[0]["folder"]
    assert (tmp_path / folder / "source-1.wav").exists()
    if killed:
        (tmp_path / folder / "report.json").unlink()
    (entry,) = json.loads(streamsep("separate", folder, "--method", "geometric", "--json").out)
    assert (entry["input"], len(entry["sources"])) == (f"{folder}/input.wav", 2)


def test_on_windows_the_default_and_a_name_mean_wasapi(card, streamsep):
    name = "Microphone Array (Four Channel Audio Interface)"
    listed = {"max_input_channels": 4, "max_output_channels": 0, "default_samplerate": 48_000.0}
    card.query_devices = lambda: [dict(listed, name=name[:31], hostapi=0), dict(listed, name=name, hostapi=1)]
    card.query_hostapis = lambda: [
        {"name": "MME", "devices": [0], "default_input_device": 0, "default_output_device": -1},
        {"name": "Windows WASAPI", "devices": [1], "default_input_device": 1, "default_output_device": -1},
    ]
    card.WasapiSettings = dict
    card.script = lambda: card.deliver(np.zeros((RATE, 4)))
    for choice, opened in (([], (1, 4, True)), (["--device", "array"], (1, 4, True)), (["--device", 0], (0, 2, False))):
        assert streamsep("live", "--rate", RATE, "--seconds", 1, "--method", "geometric", *choice).status == 0
        stream = card.streams["input"]
        assert (stream.device, stream.channels, "auto_convert" in getattr(stream, "extra_settings", ())) == opened


def test_on_windows_closing_the_console_waits_for_the_report(card, streamsep, tmp_path, monkeypatch):
    handlers, at_return = [], queue.SimpleQueue()
    kernel = SimpleNamespace(SetConsoleCtrlHandler=lambda handler, add: handlers.append(handler))
    monkeypatch.setattr(signals, "sys", SimpleNamespace(platform="win32", exit=sys.exit))
    monkeypatch.setattr(ctypes, "windll", SimpleNamespace(kernel32=kernel), raising=False)
    monkeypatch.setattr(ctypes, "WINFUNCTYPE", ctypes.CFUNCTYPE, raising=False)

    def script():
        card.deliver(scenes.panned(degrees=[20, 70], seconds=2).mixture)
        handled = [handlers[0](event) for event in (0, 2)]  # Ctrl-C is left to Python
        at_return.put((handled, [json.loads(path.read_text()) for path in tmp_path.glob("*/*/report.json")]))

    card.script = script
    assert streamsep("live", "--device", "pair", "--method", "geometric").status == 0
    handled, (report,) = at_return.get(timeout=120)
    assert handled == [0, 1] and report["seconds"] == 2


def test_capture_recorder_and_player_carry_four_channels(card, tmp_path):
    sound = np.random.default_rng(0).uniform(-0.5, 0.5, (2 * BLOCK, 4)).astype(np.float32)
    with (
        Microphone(INTERFACE, (3, 2, 1, 0), RATE) as microphone,
        Recorder(tmp_path, RATE) as recorder,
        Player(INTERFACE, RATE, 0) as player,
    ):
        card.deliver(sound[:BLOCK])
        card.now += BLOCK / RATE
        card.deliver(sound[BLOCK:], overflow=True)
        for chunk in microphone.take():
            recorder.write_input(chunk)
            for output in (recorder, player):
                output.write(Piece(np.zeros((len(chunk.samples), 0), np.float32), chunk.samples))
        played = card.pull(3 * BLOCK)
    expected = np.r_[sound[:BLOCK], np.zeros((BLOCK, 4)), sound[BLOCK:]][:, ::-1]
    for name in ("input.wav", "rest.wav"):
        np.testing.assert_array_equal(soundfile.read(recorder.folder / name)[0], expected)
    np.testing.assert_array_equal(played, expected[:, :2])
