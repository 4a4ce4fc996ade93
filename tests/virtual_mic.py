"""A private PulseAudio server whose microphone and loudspeaker are PortAudio's default devices."""

import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest

PATIENCE = 120  # seconds; only a hang should reach it, however busy the machine


def until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


class Run:
    """A running `streamsep live --json`."""

    def __init__(self, process, lines):
        self.process, self.events = process, []
        self._lines = queue.SimpleQueue()
        threading.Thread(target=lambda: [*map(self._lines.put, lines), self._lines.put(None)], daemon=True).start()

    def wait_for(self, kind):
        while (line := self._lines.get(timeout=PATIENCE)) is not None:
            if line.startswith(b"{"):
                self.events.append(json.loads(line))
                if self.events[-1]["event"] == kind:
                    return self.events[-1]
        raise AssertionError(f"no {kind} event in {self.events}; exit status {self.process.wait()}")

    def finish(self):
        """The exit status and the last event."""
        end = self.wait_for("end")
        return self.process.wait(PATIENCE), end

    @property
    def folder(self):
        return Path(self.events[0]["folder"])


class VirtualMic:
    def __init__(self, stack, rate, channels):
        self._stack, self.rate, self._channels = stack, rate, channels
        # Not under pytest's folder, whose path can be too long for a socket.
        self._home = home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="virtual-mic.")))
        (home / "alsa.conf").write_text("pcm.default { type pulse }\n")  # and no other device
        # In ALSA's order, or the server would remix them.
        self._map = ",".join(["front-left", "front-right", "rear-left", "rear-right"][:channels])
        sink = f"load-module module-null-sink rate={rate} channel_map={self._map} format=float32le norewinds=1"
        (home / "server.pa").write_text(
            f"{sink} sink_name=mic\n{sink} sink_name=speaker\n"
            "set-default-source mic.monitor\nset-default-sink speaker\n"
            f"load-module module-native-protocol-unix socket={home}/socket\n"
        )
        self._environment = os.environ | {
            "PULSE_SERVER": f"unix:{home}/socket",
            "PULSE_COOKIE": f"{home}/cookie",
            "ALSA_CONFIG_PATH": f"{home}/alsa.conf",
            "TERM": "xterm-256color",
        }
        private = dict.fromkeys(["HOME", "XDG_CONFIG_HOME", "PULSE_RUNTIME_PATH", "PULSE_STATE_PATH"], str(home))
        command = "pulseaudio -n --daemonize=no --exit-idle-time=-1 --disable-shm --realtime=no --high-priority=no -F"
        self.server = self.start(
            [*command.split(), home / "server.pa"],
            env=self._environment | private | {"DBUS_SESSION_BUS_ADDRESS": "disabled:"},
            stderr=subprocess.DEVNULL,
        )
        until(lambda: self.run(["pactl", "info"]).returncode == 0, "PulseAudio")

    def run(self, command):
        return subprocess.run(command, env=self._environment, capture_output=True, text=True, timeout=PATIENCE)

    def start(self, command, **how):
        """A process that sees the virtual devices, and ends with the test."""
        how = {"env": self._environment, "stdin": subprocess.DEVNULL} | how
        process = subprocess.Popen(command, **how)
        self._stack.callback(process.wait)
        self._stack.callback(process.send_signal, signal.SIGKILL)
        return process

    def command(self, *arguments):
        return [sys.executable, "-m", "streamsep", "live", "--rate", str(self.rate), *map(str, arguments)]

    def live(self, *arguments, **how):
        """Start `streamsep live --json`, and wait until its microphone is open."""
        errors = self._stack.enter_context((self._home / "messages").open("wb"))
        piped = "-" in arguments
        how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE if piped else errors} | how
        process = self.start(self.command("--json", *arguments), **how)
        run = Run(process, process.stderr if piped else process.stdout)
        run.messages = (self._home / "messages").read_text
        run.wait_for("begin")
        return run

    def play(self, audio):
        """Play into the microphone once, in real time. All of it is buffered, so a busy machine leaves no hole."""
        path = self._home / "played.raw"
        np.asarray(audio, "<f4").tofile(path)
        return self.start(["paplay", "--device=mic", "--latency-msec=20000", *self._raw, path])

    def record_speaker(self):
        """Returns a function that gives all that the loudspeaker has played so far."""
        path = self._home / "speaker.raw"
        with path.open("wb") as file:
            self.start(["parec", "--device=speaker.monitor", "--latency-msec=100", *self._raw], stdout=file)
        return lambda: np.fromfile(path, "<f4", path.stat().st_size // 8 * 2).reshape(-1, 2)

    @property
    def _raw(self):
        return [
            "--raw",
            "--format=float32le",
            f"--channels={self._channels}",
            f"--channel-map={self._map}",
            f"--rate={self.rate}",
        ]


@contextmanager
def virtual_mic(rate, channels=2):
    if not all(map(shutil.which, ["pulseaudio", "paplay"])):
        needs = "sudo apt-get install pulseaudio pulseaudio-utils libasound2-plugins libportaudio2"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the virtual microphone needs: {needs}")
    with ExitStack() as stack:
        yield VirtualMic(stack, rate, channels)
