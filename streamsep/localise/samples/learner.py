"""The competition, and the decisions on who is a talker and which index is theirs."""

import math

import numpy as np

from streamsep.localise.samples.competition import CANDIDATE, DIRECTION, NOWHERE, Directions, compete
from streamsep.localise.samples.cues import SampleCues
from streamsep.localise.steering import on_half_circle
from streamsep.options import MAX_TALKERS
from streamsep.results import Audio, Source
from streamsep.tuning import geometric as tuning
from streamsep.tuning.geometric import ELBOW_ROOM, MERGE, SEAT


def widths_apart(one: float, other: float) -> float:
    return abs((one - other + 90) % 180 - 90) / tuning.WIDTH_DEGREES


class PanLearner:
    """Counts and locates talkers from an endless series of samples. It hurries to find `wanted`, and holds no more."""

    def __init__(self, rate: int, wanted: int | None) -> None:
        self._cues = SampleCues(rate)
        self._directions: Directions = np.zeros(tuning.DIRECTIONS, DIRECTION)
        self._directions["talker"] = CANDIDATE
        self._wanted, self._most, self._seen = wanted or 0, wanted or MAX_TALKERS, 0
        self._places: dict[int, int] = {}
        self._vacated: dict[int, float] = {}
        self._left: dict[int, float] = {}
        self._crowded: dict[int, float] = {}

    @property
    def sources(self) -> tuple[Source, ...]:
        """Every talker so far, by index. A vacant index has confidence 0."""
        sources = {talker: Source(pan, 0.0, 0.0) for talker, pan in self._vacated.items()}
        for talker, place in self._places.items():
            support = max(self._support(place), 0.0)
            confidence = max(support / (support + tuning.ENOUGH), tuning.LEAST_CONFIDENCE)
            sources[talker] = Source(self._pan(place), 0.0, confidence)
        return tuple(sources[talker] for talker in range(len(sources)))

    def learn(self, samples: Audio) -> None:
        """Let the directions compete for the cues in `samples`, in order."""
        cues, start = self._cues.extract(samples), 0
        while start < len(cues):
            stop = start + tuning.RETIRING_CUES - self._seen % tuning.RETIRING_CUES
            enough = tuning.ENOUGH * (tuning.EAGERNESS if len(self._places) < self._wanted else 1.0)
            used, place = compete(cues[start:stop], self._seen, self._directions, enough)
            self._seen += used
            start += used
            if place != NOWHERE and self._directions[place]["talker"] == CANDIDATE:
                self._confirm(place)
            elif place != NOWHERE:
                self._meet(place)
            if start == stop:
                self._retire()

    def settle(self, count: int) -> None:
        """With all the sound heard, keep the `count` best talkers, or make up the number from the best candidates."""
        for talker in sorted(self._places, key=lambda talker: -self._support(self._places[talker]))[count:]:
            self._vacate(talker)
        ranked = np.argsort(-(self._directions["support"] + self._directions["wins"] / 100), kind="stable").tolist()
        for room in (SEAT, tuning.REACH):
            for place in ranked:
                alone = all(self._apart(place, other) >= room for other in self._places.values())
                if len(self._places) < count and self._directions[place]["wins"] and alone:
                    self._admit(place)

    def _confirm(self, place: int) -> None:
        """Decide who this candidate is: a talker who has shifted, a newcomer, or the fringe of one who speaks."""
        self._directions[place]["claim"] = 0.0
        if self._places:
            talker = min(self._places, key=lambda talker: self._apart(place, self._places[talker]))
            nearest = self._places[talker]
            apart, paused = self._apart(place, nearest), self._lately(nearest, place) < tuning.PAUSED_SHARE
            if talker in self._left and widths_apart(self._pan(place), self._left[talker]) < MERGE:
                # The seat that they seemed to leave is still taken, so it was another who spoke beside it.
                del self._left[talker]
                self._hand_over(talker, place)
                place = nearest
            elif paused and apart < SEAT:
                if self._established(nearest) and apart > ELBOW_ROOM * SEAT:
                    self._left[talker] = self._pan(nearest)
                self._directions[place]["support"] += self._support(nearest)
                self._hand_over(talker, place)
                self._free(nearest)
                return
            elif apart < SEAT:
                # Either two speak side by side, or one has just shifted, and will soon seem to have paused.
                now = float(self._directions[place]["heard"])
                early = now < self._crowded.setdefault(talker, now) + tuning.CROWDED_SECONDS
                if (early and self._established(nearest, tuning.WELL_ESTABLISHED)) or apart < ELBOW_ROOM * SEAT:
                    return
        self._admit(place)

    def _vacate(self, talker: int) -> None:
        """Forget a talker. Their index stays, for the next newcomer."""
        place = self._places.pop(talker)
        self._vacated[talker] = self._pan(place)
        self._free(place)

    def _admit(self, place: int) -> None:
        """Give a newcomer a vacant index, a new one, or failing those the index of whoever seems to have gone."""
        if self._vacated:
            talker = min(self._vacated, key=lambda k: widths_apart(self._pan(place), self._vacated[k]))
            del self._vacated[talker]
        elif len(self._places) < self._most:
            talker = len(self._places)
        else:
            absent = [k for k, other in self._places.items() if self._lately(other, place) < tuning.ABSENT_SHARE]
            if not absent:
                return
            talker = min(absent, key=lambda k: float(self._directions[self._places[k]]["wins"]))
            self._free(self._places[talker])
        self._left.pop(talker, None)
        self._hand_over(talker, place)
        for other in np.flatnonzero(self._directions["claim"]).tolist():
            if self._apart(place, other) < tuning.NEIGHBOUR_SEATS * SEAT:
                self._directions[other]["claim"] = 0.0

    def _meet(self, place: int) -> None:
        """Two talkers in one direction become one: the better supported."""
        other = min((k for k in self._places.values() if k != place), key=lambda k: self._apart(place, k))
        if self._apart(place, other) < MERGE:
            self._vacate(int(self._directions[min(place, other, key=self._support)]["talker"]))

    def _retire(self) -> None:
        wins = self._directions["wins"].tolist()
        for talker, place in list(self._places.items()):
            # Support is spent when later cues show no peak after all.
            spent = self._support(place) < tuning.ENOUGH / 4
            if spent or (wins[place] < tuning.RETIRING_SHARE * max(wins) and not self._established(place)):
                self._vacate(talker)

    def _hand_over(self, talker: int, place: int) -> None:
        self._crowded.pop(talker, None)
        if talker in self._places:
            self._directions[self._places[talker]]["talker"] = CANDIDATE
        self._directions[place]["talker"], self._places[talker] = talker, place

    def _free(self, place: int) -> None:
        direction = self._directions[place]
        direction["talker"] = CANDIDATE
        direction["wins"] = direction["claim"] = direction["support"] = 0.0

    def _lately(self, place: int, newcomer: int) -> float:
        """The recent wins of one direction as a share of a newcomer's."""
        old, new = self._directions[place], self._directions[newcomer]
        fading = math.exp(min(old["heard"] - new["heard"], 0) / tuning.LATELY_SECONDS)
        return float(old["lately"] * fading / new["lately"])

    def _established(self, place: int, times: float = 1.0) -> bool:
        return self._support(place) > times * tuning.ESTABLISHED

    def _support(self, place: int) -> float:
        return float(self._directions[place]["support"])

    def _pan(self, place: int) -> float:
        return on_half_circle(float(self._directions[place]["pan"]))

    def _apart(self, place: int, other: int) -> float:
        return widths_apart(self._pan(place), self._pan(other))
