"""Recordings made from other recordings, block by block."""

import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import IO

import numpy as np
import soxr

from streamsep.results import Audio, Recording

_BLOCK_SAMPLES = 1 << 16


@dataclass(frozen=True)
class View:
    """A `Recording` whose blocks come from a function."""

    rate: int
    channels: int
    seconds: float | None
    blocks: Callable[[], Iterator[Audio]]


class Cursor:
    """Hands out a run of blocks in whatever lengths are asked for."""

    def __init__(self, blocks: Iterable[Audio], channels: int) -> None:
        self._blocks = iter(blocks)
        self._held = np.zeros((0, channels), np.float32)
        self.position = 0

    def peek(self, samples: int) -> Audio:
        """The next `samples`, or fewer at the end."""
        parts, length = [self._held], len(self._held)
        while length < samples and (block := next(self._blocks, None)) is not None:
            parts.append(block)
            length += len(block)
        if len(parts) > 1:
            self._held = np.concatenate(parts)
        return self._held[:samples]

    def take(self, samples: int) -> Audio:
        taken = self.peek(samples)
        self._held = self._held[len(taken) :]
        self.position += len(taken)
        return taken

    def skip_to(self, position: int) -> None:
        while self.position < position and len(self.take(min(position - self.position, _BLOCK_SAMPLES))):
            pass


def chunks(recording: Recording, samples: int) -> Iterator[Audio]:
    """The recording in blocks of exactly `samples`, but for the last."""
    cursor = Cursor(recording.blocks(), recording.channels)
    while len(chunk := cursor.take(samples)):
        yield chunk


def picked(recording: Recording, channels: Sequence[int]) -> Recording:
    """Some channels, counted from 0, in the order given."""
    if list(channels) == list(range(recording.channels)):
        return recording
    return View(
        recording.rate,
        len(channels),
        recording.seconds,
        lambda: (block.take(channels, axis=1) for block in recording.blocks()),
    )


def excerpt(recording: Recording, start: int, stop: int | None) -> Recording:
    """The samples from `start` to `stop`, or to the end."""

    def blocks() -> Iterator[Audio]:
        position = 0
        # Read on to the end, where a reader notes any damage and a spool keeps its copy.
        for block in recording.blocks() if start != stop else ():
            if len(part := block[max(0, start - position) : None if stop is None else max(0, stop - position)]):
                yield part
            position += len(block)

    return View(recording.rate, recording.channels, stop and (stop - start) / recording.rate, blocks)


def resampled(recording: Recording, rate: int, *, stretch: float = 1.0, quality: str = "HQ") -> Recording:
    """The recording at another rate, and `stretch` times as long."""
    if rate == recording.rate and stretch == 1:
        return recording

    def blocks() -> Iterator[Audio]:
        resampler = soxr.ResampleStream(recording.rate, rate * stretch, recording.channels, quality=quality)
        for block in recording.blocks():
            yield resampler.resample_chunk(block)
        yield resampler.resample_chunk(np.zeros((0, recording.channels), np.float32), last=True)

    return View(rate, recording.channels, recording.seconds and recording.seconds * stretch, blocks)


def delayed(recording: Recording, samples: int) -> Recording:
    """The recording after `samples` of silence."""

    def blocks() -> Iterator[Audio]:
        for left in range(samples, 0, -_BLOCK_SAMPLES):
            yield np.zeros((min(left, _BLOCK_SAMPLES), recording.channels), np.float32)
        yield from recording.blocks()

    seconds = recording.seconds and recording.seconds + samples / recording.rate
    return View(recording.rate, recording.channels, seconds, blocks)


def stacked(recordings: Sequence[Recording]) -> Recording:
    """The channels of several recordings of one rate, side by side. Silence follows those that end early."""
    edges = np.cumsum([0, *(recording.channels for recording in recordings)])

    def blocks() -> Iterator[Audio]:
        cursors = [Cursor(recording.blocks(), recording.channels) for recording in recordings]
        while length := max(map(len, parts := [cursor.take(_BLOCK_SAMPLES) for cursor in cursors])):
            block = np.zeros((length, edges[-1]), np.float32)
            for part, first in zip(parts, edges, strict=False):
                block[: len(part), first : first + part.shape[1]] = part
            yield block

    seconds = max(recording.seconds or 0 for recording in recordings) or None
    return View(recordings[0].rate, int(edges[-1]), seconds, blocks)


class Spooled:
    """Keeps the first whole pass in a nameless file, so that a costly recording is decoded only once."""

    def __init__(self, recording: Recording, folder: Path | None) -> None:
        self.rate, self.channels, self.seconds = recording.rate, recording.channels, recording.seconds
        self._recording, self._folder = recording, folder
        self._file: IO[bytes] | None = None
        self._seeking = threading.Lock()

    def blocks(self) -> Iterator[Audio]:
        return self._first_pass() if self._file is None else self._replay(self._file)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _first_pass(self) -> Iterator[Audio]:
        file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115 (it outlives the pass)
        try:
            for block in chunks(self._recording, _BLOCK_SAMPLES):
                file.write(np.ascontiguousarray(block).data)
                yield block
            self._file = self._file or file
        finally:
            if self._file is not file:
                file.close()

    def _replay(self, file: IO[bytes]) -> Iterator[Audio]:
        block_bytes = 4 * self.channels * _BLOCK_SAMPLES
        for offset in count(0, block_bytes):
            with self._seeking:
                file.seek(offset)
                data = file.read(block_bytes)
            if not data:
                return
            yield np.frombuffer(data, np.float32).reshape(-1, self.channels).copy()
