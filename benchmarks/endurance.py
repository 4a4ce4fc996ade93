"""Memory and time per block over a long live stream, run faster than real time.

Three people talk in a simulated room at 48 kHz, in turns that often overlap, and one of them leaves for minutes at
a time. The sound takes the path that `streamsep live` gives it, but for the device and the disk.
"""

import argparse
import gc
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import soundfile
import soxr
from threadpoolctl import threadpool_limits

from streamsep import Options
from streamsep.evaluate.scene import Room, reverberate
from streamsep.io.capture import Chunk
from streamsep.live.session import Session
from streamsep.live.stages import load_stages
from streamsep.results import Audio
from streamsep.tuning.live import BLOCK_SECONDS

RATE = 48_000
BEARINGS = (-55, 5, 50)
HOURS, QUICK_HOURS = 8.0, 0.04
STRETCHES = 8
ABSENCE_SECONDS = 300  # the third talker is away for one such time in every three


def load_talkers(speech: Path, rng: np.random.Generator) -> list[Audio]:
    """Each talker's (samples, 2) in the room, to be looped."""
    files = sorted(path for path in speech.rglob("*") if path.suffix in (".flac", ".wav"))
    if len(files) < len(BEARINGS):
        raise SystemExit(f"{speech} needs at least {len(BEARINGS)} WAV or FLAC files of speech.")
    images = []
    for choice, bearing in zip(rng.permutation(len(files)), BEARINGS, strict=False):
        voice, rate = soundfile.read(files[choice], dtype="float32", always_2d=True)
        voice = soxr.resample(voice[: 60 * rate, :1], rate, RATE)
        image = reverberate(voice, RATE, [bearing], Room())[0]
        images.append(image * np.float32(0.04 / image.std()))
    return images


def conversation(images: list[Audio], block: int, rng: np.random.Generator) -> Iterator[Audio]:
    """Endless blocks, each made when it is asked for so that the source's own memory is flat."""
    ramp = np.linspace(0, 1, block, dtype=np.float32)[:, None]
    gains, places, position = np.zeros(len(images), np.float32), [0] * len(images), 0
    while True:
        present = len(images) - (position // (ABSENCE_SECONDS * RATE) % 3 == 1)
        wanted = np.zeros(len(images), np.float32)
        wanted[rng.permutation(present)[: rng.choice(4, p=[0.05, 0.45, 0.3, 0.2])]] = 1
        for _ in range(round(rng.uniform(1, 6) * RATE / block)):
            sound = 4e-4 * rng.standard_normal((block, 2), np.float32)
            for talker in np.flatnonzero(gains + wanted):
                start = places[talker] if places[talker] + block <= len(images[talker]) else 0
                places[talker] = start + block
                gain = gains[talker] + (wanted[talker] - gains[talker]) * ramp
                sound += gain * images[talker][start : start + block]
            gains, position = wanted, position + block
            yield sound


class TimedInput:
    """Stands in for the microphone, and times the thread's work between one block and the next."""

    def __init__(self, blocks: Iterator[Audio], count: int) -> None:
        self.seconds = np.full(count, np.nan, np.float32)
        self._blocks, self._done = blocks, 0

    def take(self) -> list[Chunk]:
        chunk = Chunk(next(self._blocks))
        self._started = time.thread_time()
        return [chunk]

    def wait(self) -> None:
        self.seconds[self._done] = time.thread_time() - self._started
        self._done += 1
        if self._done == len(self.seconds):
            self._done = 0
            raise _StretchEnds


class _StretchEnds(Exception):
    pass


def measure(images: list[Audio], hours: float, block: int, *, fast: bool) -> None:
    options = Options(streaming=True, fast=fast)
    session, loading = Session(RATE, 2, options), Future()
    loading.set_result(load_stages(RATE, 2, options))
    gc.freeze()
    count = max(1, round(hours * 3600 * RATE / block / STRETCHES))
    source = TimedInput(conversation(images, block, np.random.default_rng(1)), count)
    duration = block / RATE
    print(f"\n{'--fast' if fast else 'Default'}, in blocks of {1000 * duration:g} ms\n")
    print("| Until | Talkers | Memory | Share of a core | Median block | 99.9% | Longest | Under half a block |")
    print("|---|---|---|---|---|---|---|---|")
    for _ in range(STRETCHES):
        with suppress(_StretchEnds):
            session.run(source, loading)
        session.events.clear()
        talkers = sum(place.confidence > 0 for place in session.status.places)
        median, most, longest = 1000 * np.percentile(source.seconds, [50, 99.9, 100])
        print(
            f"| {session.seconds / 60:.1f} min | {talkers} | {psutil.Process().memory_info().rss / 2**20:.1f} MiB "
            f"| {source.seconds.mean() / duration:.1%} | {median:.2f} ms | {most:.2f} ms | {longest:.2f} ms "
            f"| {np.mean(source.seconds < duration / 2):.3%} |",
            flush=True,
        )


def run(
    speech: Path,
    quick: bool,
    *,
    hours: float | None = None,
    block_ms: float = 1000 * BLOCK_SECONDS,
    modes: tuple[str, ...] = ("default", "fast"),
) -> None:
    images = load_talkers(speech, np.random.default_rng(0))
    with threadpool_limits(1):
        for mode in modes:
            length = hours or (QUICK_HOURS if quick else HOURS)
            measure(images, length, round(block_ms * RATE / 1000), fast=mode == "fast")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="a folder of speech, one talker a file")
    parser.add_argument("--quick", action="store_true", help=f"{QUICK_HOURS * 60:g} minutes, not {HOURS:g} hours")
    parser.add_argument("--hours", type=float, help="the stream's length")
    parser.add_argument("--block-ms", type=float, default=1000 * BLOCK_SECONDS)
    parser.add_argument("--only", choices=["default", "fast"])
    asked = parser.parse_args()
    modes = (asked.only,) if asked.only else ("default", "fast")
    run(asked.speech, asked.quick, hours=asked.hours, block_ms=asked.block_ms, modes=modes)
