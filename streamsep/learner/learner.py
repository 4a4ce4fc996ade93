"""The learner: the competition, and the decisions on who is a talker and which index is theirs."""

import math
from dataclasses import dataclass

import numpy as np

from streamsep.cues.cue import Cues
from streamsep.learner.competition import (
    CANDIDATE,
    DIRECTION,
    LATELY_SECONDS,
    MERGE,
    NOWHERE,
    OUTCOME,
    Directions,
    Outcomes,
    compete,
)
from streamsep.options import MAX_TALKERS
from streamsep.results import Source

PLACES = 32
# A talker whose wins have fallen below this share of a newcomer's is not speaking beside them.
SILENT_SHARE = 0.3
# How long a talker must be silent before a newcomer takes their index, when no other is left.
ABSENT_SECONDS = 1.5
# Told the count, the learner accepts this share of the usual claim until it has that many.
EAGERNESS = 0.6


@dataclass(frozen=True)
class Tuning:
    """Degrees of pan and milliseconds of delay that suit one kind of cue."""

    pan_width: float
    """The spread of one talker's cues."""
    pan_drift: float
    """The variance that a talker's position may gain in a second."""
    enough: float
    """The claim that makes a candidate a talker."""
    seat: float
    """How many widths a talker may shift and still be the same person."""
    toll: float | None
    """The share of all cues below which a candidate's claim shrinks; None when another stage judges claims."""
    delay_width: float = 1.0
    delay_drift: float = 0.0


class Learner:
    """Counts and locates talkers from an endless series of cues. With `sources`, it finds no more than that."""

    def __init__(self, tuning: Tuning, sources: int | None = None) -> None:
        self.tuning = tuning
        self.directions: Directions = np.zeros(PLACES, DIRECTION)
        self.directions["talker"] = CANDIDATE
        self._told = sources
        self._places: list[int] = []
        self._vacated: dict[int, Source] = {}
        self._seen = 0

    @property
    def sources(self) -> tuple[Source, ...]:
        """Every talker so far, by index. A vacant index has confidence 0."""
        rows, half = self.directions.tolist(), self.tuning.enough
        return tuple(
            self._vacated.get(talker)
            or Source(rows[place][0] % 180, rows[place][1], max(rows[place][8] / (abs(rows[place][8]) + half), 0.01))
            for talker, place in enumerate(self._places)
        )

    @property
    def enough(self) -> float:
        """The claim that a candidate needs now."""
        wanted = len(self._places) - len(self._vacated) < (self._told or 0)
        return self.tuning.enough * (EAGERNESS if wanted else 1.0)

    def learn(self, cues: Cues) -> Outcomes:
        """Let the directions compete for `cues`, in order, and tell who took each."""
        outcomes, start, t = np.empty(len(cues), OUTCOME), 0, self.tuning
        while start < len(cues):
            toll, enough = (0.0, 0.0) if t.toll is None else (t.toll, self.enough)
            used, place = compete(
                cues[start:],
                self._seen,
                self.directions,
                t.pan_width,
                t.delay_width,
                t.pan_drift,
                t.delay_drift,
                toll,
                enough,
                outcomes[start:],
            )
            self._seen += used
            start += used
            if place != NOWHERE and self.directions[place]["talker"] == CANDIDATE:
                self.confirm(place)
            elif place != NOWHERE:
                self._meet(place)
        return outcomes

    def confirm(self, place: int) -> int | None:
        """Make this candidate a talker: one who has shifted, or a new one. Returns the place that it replaced."""
        candidate = self.directions[place]
        candidate["claim"] = 0.0
        present = self._present()
        for other in sorted(present, key=lambda other: self._apart(place, other)):
            if self._apart(place, other) < self.tuning.seat:
                if self._lately(other, candidate["heard"]) < SILENT_SHARE * candidate["lately"]:
                    candidate["support"] += self.directions[other]["support"]
                    return self._hand_over(other, place)
                if self._apart(place, other) < 0.7 * self.tuning.seat:
                    return None
        if self._vacated:
            talker = min(self._vacated, key=lambda talker: self._apart_from(place, self._vacated[talker]))
            del self._vacated[talker]
            candidate["talker"], self._places[talker] = talker, place
        elif len(self._places) < (self._told or MAX_TALKERS):
            candidate["talker"] = len(self._places)
            self._places.append(place)
        else:
            absent = [k for k in present if self._lately(k, candidate["heard"]) < 0.1 * candidate["lately"]]
            if absent:
                return self._hand_over(min(absent, key=lambda k: self.directions[k]["wins"]), place)
        return None

    def _present(self) -> list[int]:
        return [place for talker, place in enumerate(self._places) if talker not in self._vacated]

    def _meet(self, place: int) -> None:
        """Two talkers in one direction become one: the better supported."""
        other = min((k for k in self._present() if k != place), key=lambda k: self._apart(place, k))
        if self._apart(place, other) < MERGE:
            self._vacate(min(place, other, key=lambda k: self.directions[k]["support"]))

    def _vacate(self, place: int) -> None:
        direction = self.directions[place]
        self._vacated[int(direction["talker"])] = Source(float(direction["pan"]), float(direction["delay"]), 0.0)
        self._free(place)

    def _hand_over(self, old: int, new: int) -> int:
        talker = int(self.directions[old]["talker"])
        self.directions[new]["talker"], self._places[talker] = talker, new
        self._free(old)
        return old

    def _free(self, place: int) -> None:
        direction = self.directions[place]
        direction["talker"] = CANDIDATE
        direction["wins"] = direction["claim"] = direction["support"] = 0.0

    def _lately(self, place: int, now: float) -> float:
        direction = self.directions[place]
        return float(direction["lately"]) * math.exp(min(direction["heard"] - now, 0) / LATELY_SECONDS)

    def _apart(self, place: int, other: int) -> float:
        return self._apart_from(place, Source(self.directions[other]["pan"], self.directions[other]["delay"], 0.0))

    def _apart_from(self, place: int, source: Source) -> float:
        """The distance in widths."""
        direction = self.directions[place]
        turn = (direction["pan"] - source.pan_degrees + 90) % 180 - 90
        return math.hypot(
            turn / self.tuning.pan_width, (direction["delay"] - source.delay_ms) / self.tuning.delay_width
        )
