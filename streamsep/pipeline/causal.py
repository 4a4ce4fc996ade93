"""The stages of a stream, which takes blocks of any size."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Protocol

import numpy as np

from streamsep.dsp.blocks import Reblocker
from streamsep.options import Options, check_microphones
from streamsep.pipeline.engine import RecipeEngine
from streamsep.pipeline.geometric import GeometricEngine
from streamsep.results import Audio, Images, Layout, Piece, Source, Summary
from streamsep.talkers.events import Events
from streamsep.talkers.tracks import Tracks, joined


class Engine(Protocol):
    """A causal method. It learns a whole `hop` at a time, and gives images `latency` samples late."""

    hop: int
    latency: int
    layout: Layout

    def learn(self, hop: Audio) -> None: ...

    def images(self, mixture: Audio, offset: int) -> Images:
        """Of `mixture`, the sound that is due `offset` samples into the hop that has not yet been learnt."""

    def in_hindsight(self, talker: int, sound: Audio, start: int) -> Audio:
        """A talker's track (samples,) in some recent `sound`, from the sample `start` on, by what is known now."""


class AlignedStream:
    """A stage from blocks to pieces. Joined, they line up with the input, but come out `latency` samples late.

    It keeps any `events` up to date.
    """

    def __init__(self, rate: int, channels: int, options: Options, events: Events | None = None) -> None:
        check_microphones(channels, options.method)
        engine = GeometricEngine if options.method == "geometric" else RecipeEngine
        self._engine: Engine = engine(rate, channels, options)
        self.channels, self.latency, self.in_hindsight = channels, self._engine.latency, self._engine.in_hindsight
        self._unlearnt, self._delayed = Reblocker(channels), Reblocker(channels)
        self.tracks, self._events = Tracks(rate, channels, options), events

    @property
    def directions(self) -> list[Source]:
        """Where each talker is now. Cheaper than the summary, as it leaves out `level_db` and `active`."""
        return list(self.tracks.layout.sources)

    @property
    def turns(self) -> list[tuple[float, float] | None]:
        """Each talker's present turn so far, or None while they are not speaking."""
        return self.tracks.activity.turns

    def process(self, block: Audio) -> Piece:
        return joined([*map(self.tracks.process, self._images(block))])

    def flush(self) -> Piece:
        return joined([*map(self.tracks.process, self.images([]))])

    def images(self, blocks: Iterable[Audio]) -> Iterator[Images]:
        """Of all that is left of the input. Each must be put through `tracks` before the next is drawn."""
        for block in chain(blocks, [np.zeros((self.latency, self.channels), np.float32)]):
            yield from self._images(block)
        if self._events:
            self._events.finish(self.tracks.seconds)

    def _images(self, block: Audio) -> Iterator[Images]:
        engine, block = self._engine, block.copy()
        while True:
            offset = len(self._unlearnt)
            part, block = block[: engine.hop - offset], block[engine.hop - offset :]
            self._delayed.push(part)
            due = self._delayed.take(max(0, len(self._delayed) - engine.latency))
            yield engine.images(due, offset + len(part) - len(due))
            for hop in self._unlearnt.process(part, engine.hop):
                if self._events:  # only here, so that the size of the blocks changes no event
                    self._events.update(self.tracks.seconds, self.directions, self.turns)
                engine.learn(hop)
            if not len(block):
                return

    def summary(self) -> Summary:
        return self.tracks.summary()
