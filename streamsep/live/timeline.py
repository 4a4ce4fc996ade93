"""Keeps the separated sound in step with the input, whatever stalls or goes missing."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, Protocol

import numpy as np

from streamsep.results import Audio, Piece

MAX_LAG_SECONDS = 2.0  # a shorter backlog is worked off; a longer one is passed over
STEP_SECONDS = 0.1  # the most that is separated between looks at the input, and so the grain of events

Cause = Literal["lost", "skipped"]


@dataclass(frozen=True)
class Gap:
    """The next `samples` were lost before they arrived, or skipped by the separation to catch up."""

    samples: int
    cause: Cause


class Stream(Protocol):
    """A separator whose pieces, joined, line up with its blocks, though each may come out late."""

    def split(self, block: Audio) -> Piece: ...

    def finish(self) -> Piece: ...


class Timeline:
    """Feeds a stream. Sound in a gap goes around it, to the rest, and is spliced back in at its own time."""

    def __init__(self, stream: Stream, rate: int) -> None:
        self._stream = stream
        self._max_lag, self._step = round(MAX_LAG_SECONDS * rate), round(STEP_SECONDS * rate)
        self._waiting: deque[tuple[Audio, Cause | None]] = deque()
        self._detours: deque[tuple[int, Cause, Audio]] = deque()  # each at its place in the stream's own sound
        self._fed = self._returned = 0
        self.backlog = 0
        """Samples that wait to be separated."""

    @property
    def busy(self) -> bool:
        return bool(self._waiting)

    def add(self, samples: Audio, *, lost: bool = False) -> None:
        if lost:
            self._waiting.append((samples, "lost"))
            return
        self._waiting.extend((samples[at : at + self._step], None) for at in range(0, len(samples), self._step))
        self.backlog += len(samples)

    def advance(self) -> Iterator[Piece | Gap]:
        """Separate one step. A Gap comes just before the pieces that it describes."""
        behind = self.backlog > self._max_lag
        blocks: list[Audio] = []
        while self._waiting and sum(map(len, blocks)) < self._step:
            samples, cause = self._waiting[0]
            if cause and blocks:
                break
            self._waiting.popleft()
            if cause is None:
                self.backlog -= len(samples)
                cause = "skipped" if behind and self.backlog >= self._step else None
            if cause:
                self._detours.append((self._fed, cause, samples))
            else:
                blocks.append(samples)
        if blocks:
            block = np.concatenate(blocks)
            self._fed += len(block)
            yield from self._splice(self._stream.split(block))

    def finish(self) -> Iterator[Piece | Gap]:
        while self.busy:
            yield from self.advance()
        yield from self._splice(self._stream.finish())

    def _splice(self, piece: Piece) -> Iterator[Piece | Gap]:
        start, done = self._returned, 0
        self._returned += len(piece.rest)
        due = []
        while self._detours and self._detours[0][0] <= self._returned:
            due.append(self._detours.popleft())
        for (position, cause), group in groupby(due, key=lambda detour: detour[:2]):
            if position - start > done:
                yield Piece(piece.tracks[done : position - start], piece.rest[done : position - start])
                done = position - start
            parts = [samples for _, _, samples in group]
            yield Gap(sum(map(len, parts)), cause)
            for samples in parts:
                for at in range(0, len(samples), self._max_lag):
                    rest = np.array(samples[at : at + self._max_lag])
                    yield Piece(np.zeros((len(rest), piece.tracks.shape[1]), np.float32), rest)
        if done < len(piece.rest):
            yield Piece(piece.tracks[done:], piece.rest[done:])
