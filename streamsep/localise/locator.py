"""Which places sound in a stream, from the past alone."""

from dataclasses import replace

import numpy as np

from streamsep.localise.labels import Labels
from streamsep.localise.listener import Listener
from streamsep.localise.pans import by_place, pan_at, pure_points
from streamsep.localise.signatures.learner import Place
from streamsep.localise.steering import on_half_circle
from streamsep.results import Audio, Layout, Source
from streamsep.tuning import learner as tuning


class Locator:
    """Follows an endless stream.

    Attributes:
        layout: an index stays with its place. One that is given up has confidence 0, until a new place takes it.
        places: what is at each index.
        lesson: how many times it has learnt from new cues.
        doubt: the probability that some source is at none.
    """

    def __init__(self, rate: int, channels: int) -> None:
        self.listener = Listener(rate, channels, tuning.LIVE_PACE)
        self.layout = Layout("room")
        self.places: list[Place | None] = []
        self._pans: dict[Place, float] = {}
        self._published, self._followed, self.doubt = self.listener.learner.signatures, 0, 0.0
        self._labels: Labels | None = None
        self.lesson = 0

    def process(self, samples: Audio) -> Layout:
        """Hear the next `samples` (samples, M), of any length."""
        for cues in filter(len, self.listener.process(samples)):
            if lags := self.listener.new_lags:
                self.listener.line_up(lags)
            self._labels, self.lesson, now = None, self.lesson + 1, int(cues.numbers[-1])
            drifted = self.layout.mixing == "panned" and now >= self._followed + tuning.FOLLOWING_CUES
            if drifted or self.listener.learner.signatures is not self._published:
                self._publish(now)
        return self.layout

    @property
    def labels(self) -> Labels:
        """Of the cues that the learner remembers, with a column for each index."""
        if self._labels is None:
            learner, memory = self.listener.learner, self.listener.learner.memory
            order, columns = memory.cues.numbers.argsort(), [learner.places.index(p) if p else 0 for p in self.places]
            weights = memory.labels[order][:, columns] * [place is not None for place in self.places]
            self._labels = Labels(memory.cues.numbers[order], weights, self.listener.cue_seconds)
        return self._labels

    def won_since(self, index: int, first: int) -> dict[int, float]:
        """One place's share of each cue that it has won, by their rising numbers from `first` on."""
        learner, place = self.listener.learner, self.places[index]
        if not place:
            return {}
        rows, own = np.flatnonzero(learner.memory.cues.numbers >= first), learner.places.index(place)
        numbers, labels = learner.memory.cues.numbers[rows], learner.memory.labels[rows]
        won = (labels.argmax(axis=1) == own) & (labels[:, own] > 2 * tuning.LEAST_POINTS)
        return dict(
            sorted(zip(numbers[won].tolist(), (labels[won, own] / labels[won].sum(axis=1)).tolist(), strict=True))
        )

    def _publish(self, now: int) -> None:
        learner, mixing = self.listener.learner, self.listener.mixing
        self._published, found = learner.signatures, dict(zip(learner.places, self.listener.sources(), strict=True))
        # An index that is given up stays empty for a step, so that the separation sees the change.
        free = [index for index, place in enumerate(self.places) if place is None]
        found = {place: source for place, source in found.items() if source.confidence}
        for place in found:
            if place not in self.places and place.confidence > tuning.ADMITTED:
                index = free.pop(0) if free else len(self.places)
                self.places[index : index + 1] = [place]
        self.places = [place if place in found else None for place in self.places]
        if mixing == "panned":
            self._follow_pans(now)
            found = {p: Source(self._pans.get(p, each.pan_degrees), 0.0, p.confidence) for p, each in found.items()}
        gone = [replace(source, confidence=0.0) for source in self.layout.sources]
        sources = tuple(found[place] if place else gone[index] for index, place in enumerate(self.places))
        waiting = (place.confidence for place in found if place not in self.places)
        self.layout, self.doubt = Layout(mixing, sources), max([learner.doubt, *waiting])

    def _follow_pans(self, now: int) -> None:
        learner, cue_seconds = self.listener.learner, self.listener.cue_seconds
        rows = np.flatnonzero(learner.memory.cues.numbers > now - 2 * tuning.PAN_SECONDS / cue_seconds)
        cues = learner.memory.cues[rows]
        pure = pure_points(cues, learner.shares(cues)[:, :-1], cue_seconds)
        self._followed, self._pans = now, {place: pan for place, pan in self._pans.items() if place in learner.places}
        for place, own in zip(learner.places, by_place(pure, len(learner.places)), strict=True):
            pan, precision = pan_at(own, now * cue_seconds)
            if precision > tuning.SURE_PAN or (precision and place not in self._pans):
                self._pans[place] = on_half_circle(pan)
