"""Who is where in a stream, panned or in a room, from the past alone."""

from collections.abc import Callable
from dataclasses import replace

from streamsep.cues.cue import Cues
from streamsep.cues.panned import PannedCues
from streamsep.cues.room import USUAL_APERTURE_MS, RoomCues
from streamsep.cues.spectra import CrossSpectra
from streamsep.learner.competition import Outcomes
from streamsep.learner.explanation import Explanation, room_tuning
from streamsep.learner.learner import Learner, Tuning
from streamsep.results import Audio, Layout, Mixing

PANNED = Tuning(pan_width=1.0, pan_drift=0.3, enough=7.0, seat=7.0, toll=0.004)
STEP_SECONDS = 0.128
APERTURE_STEPS = 4


class Listener:
    """Turns sound into both kinds of cue, and feeds each kind to its own instance of the learner."""

    def __init__(self, rate: int, sources: int | None, step_seconds: float = STEP_SECONDS) -> None:
        self._spectra = CrossSpectra(rate, step_seconds)
        self._panned, self._room = PannedCues(self._spectra), RoomCues(self._spectra)
        self.aperture_ms = USUAL_APERTURE_MS
        self.learners: dict[Mixing, Learner] = {
            "panned": Learner(PANNED, sources),
            "room": Learner(room_tuning(self.aperture_ms), sources),
        }
        self._explanation = Explanation(self.learners["room"], self._spectra)
        self._steps = 0
        self.in_phase = self.coherent = self.loud = 0.0

    def hear(self, samples: Audio, report: Callable[[Mixing, Cues, Outcomes], None] | None = None) -> bool:
        steps = self._steps
        while len(samples):
            samples = self._spectra.fill(samples)
            if self._spectra.full:
                self.step(report)
        return self._steps > steps

    def step(self, report: Callable[[Mixing, Cues, Outcomes], None] | None = None) -> None:
        time, products = self._spectra.take()
        self._steps += 1
        cues, in_phase, coherent, loud = self._panned.extract(time, products)
        self.in_phase += in_phase
        self.coherent += coherent
        self.loud += loud
        outcomes = self.learners["panned"].learn(cues)
        onsets, room = self._room.extract(time, products), self.learners["room"]
        if self._steps % APERTURE_STEPS == 0:
            self.aperture_ms = max([self._room.aperture_ms(), *(abs(s.delay_ms) for s in room.sources)])
            room.tuning = room_tuning(self.aperture_ms)
        won = room.learn(onsets.cues)
        self._explanation.judge(onsets, won)
        if report:
            report("panned", cues, outcomes)
            report("room", onsets.cues, won)

    @property
    def mixing(self) -> Mixing:
        return "panned" if self.in_phase > max(0.83 * self.coherent, 0.02 * self.loud) else "room"


class Locator:
    def __init__(self, rate: int, *, sources: int | None = None) -> None:
        self._listener = Listener(rate, sources)
        self.layout = Layout("room")

    def feed(self, samples: Audio) -> None:
        if self._listener.hear(samples):
            mixing = self._listener.mixing
            found, before = self._listener.learners[mixing].sources, self.layout.sources
            self.layout = Layout(mixing, found + tuple(replace(s, confidence=0.0) for s in before[len(found) :]))
