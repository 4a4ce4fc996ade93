"""Reblocking: sound arrives in blocks of one size, and each stage wants another."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from streamsep.results import Audio

BLOCK_SAMPLES = 1 << 16  # few trips through Python, and still within the processor's cache


class Reblocker:
    """A queue of samples (samples, channels). They are pushed in, or drawn from `source` as they are needed.

    What comes out may be a view of what went in, so neither may be changed in place.

    >>> queue = Reblocker(1)
    >>> [block.shape for block in queue.process(np.zeros((250, 1), np.float32), 100)], len(queue)
    ([(100, 1), (100, 1)], 50)
    """

    def __init__(self, channels: int, source: Iterable[Audio] = ()) -> None:
        self._source = iter(source)
        self._empty = np.zeros((0, channels), np.float32)
        self._held: deque[Audio] = deque()
        self._length = 0
        self.position = 0
        """How many samples have been taken or skipped."""

    def __len__(self) -> int:
        return self._length

    def push(self, block: Audio) -> None:
        if len(block):
            self._held.append(block)
            self._length += len(block)

    def peek(self, samples: int) -> Audio:
        """The next `samples`, or as many as there are."""
        while self._length < samples and (block := next(self._source, None)) is not None:
            self.push(block)
        parts = []
        for block in self._held:
            parts.append(block[:samples])
            if (samples := samples - len(block)) <= 0:
                break
        return parts[0] if len(parts) == 1 else np.concatenate([self._empty, *parts])

    def take(self, samples: int) -> Audio:
        """As `peek`, and move on past them."""
        taken = self.peek(samples)
        self.skip_to(self.position + len(taken))
        return taken

    def skip_to(self, position: int) -> None:
        while self.position < position and (self._held or len(self.peek(1))):
            first = self._held.popleft()
            skipped = min(len(first), position - self.position)
            if skipped < len(first):
                self._held.appendleft(first[skipped:])
            self.position += skipped
            self._length -= skipped

    def process(self, block: Audio, size: int, hop: int | None = None) -> Iterator[Audio]:
        """Add `block`, and yield each whole stretch of `size` samples, `hop` apart (by default, end to end).

        The remainder is copied once the iterator is spent, so the caller may then reuse `block`.
        """
        self.push(block)
        while self._length >= size:
            stretch = self.peek(size)
            self.skip_to(self.position + (hop or size))
            yield stretch
        if len(block) and self._held:
            self._held[-1] = self._held[-1].copy()


class Aligner:
    """A stage that delays each channel to match the latest. `lags` are in samples, one for each channel."""

    def __init__(self, lags: list[int]) -> None:
        self.lags, self._before = lags, np.zeros((max(lags) - min(lags), len(lags)), np.float32)

    def process(self, block: Audio) -> Audio:
        if not len(self._before):
            return block
        sound = np.concatenate([self._before, block])
        self._before = sound[len(block) :]
        return np.stack([sound[lag - min(self.lags) :, k][: len(block)] for k, lag in enumerate(self.lags)], axis=1)
