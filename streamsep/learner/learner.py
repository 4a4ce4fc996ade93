"""The learner: the competition, and the reviews that turn its candidates into talkers."""

from dataclasses import dataclass

import numpy as np

from streamsep.cues.cue import CUE, Cues
from streamsep.learner.competition import CANDIDATE, DIRECTION, MERGE, compete
from streamsep.options import MAX_TALKERS
from streamsep.results import Source

PLACES = 32
MEMORY_CUES = 4096


@dataclass(frozen=True)
class Tuning:
    pan_width: float
    delay_width: float
    drift: float
    least_evidence: float
    least_share: float


class Learner:
    def __init__(self, tuning: Tuning, sources: int | None = None) -> None:
        self.tuning = tuning
        self._most = sources or MAX_TALKERS
        self._directions = np.zeros(PLACES, DIRECTION)
        self._directions["talker"] = CANDIDATE
        self._places: list[int] = []
        self._memory = np.zeros(MEMORY_CUES, CUE)
        self._seen = 0

    @property
    def sources(self) -> tuple[Source, ...]:
        return tuple(
            Source(pan % 180, delay, evidence / (evidence + self.tuning.least_evidence))
            for pan, delay, _, _, _, evidence, _, _ in self._directions[self._places].tolist()
        )

    def learn(self, cues: Cues) -> None:
        winners = np.empty(len(cues), np.int8)
        t = self.tuning
        while len(cues):
            used, due = compete(
                cues, self._seen, self._directions, t.pan_width, t.delay_width, t.drift, t.least_evidence / 3, winners
            )
            self._memory[np.arange(self._seen, self._seen + used) % MEMORY_CUES] = cues[:used]
            self._seen += used
            cues = cues[used:]
            if due >= 0 and self._directions[due]["talker"] == CANDIDATE and len(self._places) < self._most:
                self._review(due)

    def _review(self, place: int) -> None:
        candidate, t = self._directions[place], self.tuning
        if candidate["wins"] < max(t.least_evidence, t.least_share * self._directions["wins"].max()):
            return
        away = ((self._memory["pan"] - candidate["pan"] + 90) % 180 - 90) / t.pan_width
        density = np.exp(-((away - MERGE * np.arange(-3, 4)[:, None]) ** 2) / 2) @ self._memory["weight"]
        near = np.abs((self._directions["pan"][self._places] - candidate["pan"] + 90) % 180 - 90) < 8 * t.pan_width
        if density[3] > 4 * max(density[:3].min(), density[4:].min()) and not near.any():
            candidate["talker"] = len(self._places)
            self._places.append(place)
