"""Recordings made from other recordings, block by block."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import soxr

from streamsep.dsp.blocks import BLOCK_SAMPLES, Reblocker
from streamsep.results import Audio, Recording


@dataclass(frozen=True)
class LazyRecording:
    """A `Recording` whose blocks come from a function."""

    rate: int
    channels: int
    seconds: float | None
    blocks: Callable[[], Iterator[Audio]]


def chunks(recording: Recording, samples: int) -> Iterator[Audio]:
    """The recording in blocks of exactly `samples`, but for the last."""
    queue = Reblocker(recording.channels, recording.blocks())
    while len(chunk := queue.take(samples)):
        yield chunk


def silence(samples: int, channels: int) -> Iterator[Audio]:
    """Blocks of zeros, so that a long silence takes little memory."""
    for left in range(samples, 0, -BLOCK_SAMPLES):
        yield np.zeros((min(left, BLOCK_SAMPLES), channels), np.float32)


def picked(recording: Recording, channels: Sequence[int]) -> Recording:
    """Some channels, counted from 0, in the order given."""
    if list(channels) == list(range(recording.channels)):
        return recording
    return LazyRecording(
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

    return LazyRecording(recording.rate, recording.channels, stop and (stop - start) / recording.rate, blocks)


def excerpts(recording: Recording, spans: Sequence[tuple[int, int]]) -> Iterator[Audio]:
    """The sound of each span, in one reading. Spans may overlap, but their starts only rise."""
    queue = Reblocker(recording.channels, recording.blocks())
    for start, end in spans:
        queue.skip_to(start)
        yield queue.peek(end - start)


def resampled(recording: Recording, rate: int, *, stretch: float = 1.0, quality: str = "HQ") -> Recording:
    """The recording at another rate, and `stretch` times as long."""
    if rate == recording.rate and stretch == 1:
        return recording

    def blocks() -> Iterator[Audio]:
        resampler = soxr.ResampleStream(recording.rate, rate * stretch, recording.channels, quality=quality)
        for block in recording.blocks():
            yield resampler.resample_chunk(block)
        yield resampler.resample_chunk(np.zeros((0, recording.channels), np.float32), last=True)

    return LazyRecording(rate, recording.channels, recording.seconds and recording.seconds * stretch, blocks)


def with_gaps(recording: Recording, gaps: Sequence[tuple[int, int]]) -> Recording:
    """The recording with silence put in. Each gap, in order, is the sample that it comes before, and its samples."""

    def blocks() -> Iterator[Audio]:
        queue = Reblocker(recording.channels, recording.blocks())
        for position, samples in [*gaps, (sys.maxsize, 0)]:
            while len(block := queue.take(max(0, min(BLOCK_SAMPLES, position - queue.position)))):
                yield block
            yield from silence(samples, recording.channels)

    seconds = recording.seconds and recording.seconds + sum(samples for _, samples in gaps) / recording.rate
    return LazyRecording(recording.rate, recording.channels, seconds, blocks) if gaps else recording


def delayed(recording: Recording, samples: int) -> Recording:
    """The recording after `samples` of silence."""
    return with_gaps(recording, [(0, samples)])


def stacked(recordings: Sequence[Recording]) -> Recording:
    """The channels of several recordings of one rate, side by side. Silence follows those that end early."""
    edges = np.cumsum([0, *(recording.channels for recording in recordings)])

    def blocks() -> Iterator[Audio]:
        queues = [Reblocker(recording.channels, recording.blocks()) for recording in recordings]
        while length := max(map(len, parts := [queue.take(BLOCK_SAMPLES) for queue in queues])):
            block = np.zeros((length, edges[-1]), np.float32)
            for part, first in zip(parts, edges, strict=False):
                block[: len(part), first : first + part.shape[1]] = part
            yield block

    seconds = max(recording.seconds or 0 for recording in recordings) or None
    return LazyRecording(recordings[0].rate, int(edges[-1]), seconds, blocks)
