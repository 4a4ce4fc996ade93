"""Keeps the separated sound in step with the input, whatever stalls or goes missing."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

import numpy as np

from streamsep.dsp.blocks import Reblocker
from streamsep.results import Audio, Piece, Stage
from streamsep.tuning import live as tuning

Cause = Literal["lost", "skipped"]


@dataclass(frozen=True)
class Gap:
    """The next `samples` were lost before they arrived, or skipped by the separation to catch up."""

    samples: int
    cause: Cause


class Timeline:
    """Feeds a stream. Sound in a gap goes around it, to the rest, and is spliced back in at its own time.

    Attributes:
        allowance: so many more samples may wait than usual. It falls as they are worked off.
    """

    def __init__(self, stream: Stage[Audio, Piece], rate: int, channels: int) -> None:
        self._stream, self.allowance = stream, 0
        self._max_lag, self._step = round(tuning.MAX_LAG_SECONDS * rate), round(tuning.STEP_SECONDS * rate)
        self._waiting = Reblocker(channels)
        self._losses: deque[tuple[int, Audio]] = deque()  # each at its place in the sound that did arrive
        self._detours: deque[tuple[int, Cause, Audio]] = deque()  # each at its place in the stream's own sound
        self._fed = self._returned = 0

    @property
    def backlog(self) -> int:
        """Samples that wait to be separated."""
        return len(self._waiting)

    @property
    def busy(self) -> bool:
        return bool(self.backlog or self._losses)

    def add(self, samples: Audio, *, lost: bool = False) -> None:
        if lost:
            self._losses.append((self._waiting.position + self.backlog, samples))
        else:
            self._waiting.push(samples)

    def advance(self) -> Iterator[Piece | Gap]:
        """Separate one step. A Gap comes just before the pieces that it describes."""
        waiting, self.allowance = self._waiting, min(self.allowance, self.backlog)
        resume = waiting.position + (self.backlog - self._step if self.backlog > self._max_lag + self.allowance else 0)
        while True:
            unbroken = self._losses[0][0] - waiting.position if self._losses else self.backlog
            if self._losses and not unbroken:
                self._detours.append((self._fed, "lost", self._losses.popleft()[1]))
            elif waiting.position < resume:
                self._detours.append((self._fed, "skipped", waiting.take(min(unbroken, resume - waiting.position))))
            else:
                break
        if len(block := waiting.take(min(unbroken, self._step))):
            self._fed += len(block)
            yield from self._splice(self._stream.process(block))

    def finish(self) -> Iterator[Piece | Gap]:
        while self.busy:
            yield from self.advance()
        yield from self._splice(self._stream.flush())

    def _splice(self, piece: Piece) -> Iterator[Piece | Gap]:
        start, done = self._returned, 0
        self._returned += len(piece.rest)
        due = []
        while self._detours and self._detours[0][0] <= self._returned:
            due.append(self._detours.popleft())
        for (position, cause), group in groupby(due, key=lambda detour: detour[:2]):
            if position - start > done:
                part = slice(done, position - start)
                yield Piece(piece.tracks[part], piece.rest[part], piece.channels)
                done = position - start
            parts = [samples for _, _, samples in group]
            yield Gap(sum(map(len, parts)), cause)
            gap = Reblocker(piece.rest.shape[1], parts)  # a loss may be hours long, and takes no memory until copied
            while len(rest := np.array(gap.take(self._max_lag))):
                yield Piece(np.zeros((len(rest), *piece.tracks.shape[1:]), np.float32), rest)
        if done < len(piece.rest):
            yield replace(piece, tracks=piece.tracks[done:], rest=piece.rest[done:], tone=None)
