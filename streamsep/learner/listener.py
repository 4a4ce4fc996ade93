"""From sound to the learner: both kinds of cue, and the verdict on which kind to believe."""

import math
from collections.abc import Callable
from typing import Literal

from streamsep.cues.cue import Cues
from streamsep.cues.panned import Agreement, PannedCues
from streamsep.cues.room import USUAL_APERTURE_MS, RoomCues
from streamsep.cues.spectra import CrossSpectra
from streamsep.learner.competition import Outcomes
from streamsep.learner.explanation import Explanation
from streamsep.learner.learner import Learner, Tuning
from streamsep.results import Audio, Mixing

Axis = Literal["pan_degrees", "delay_ms"]
"""What tells the talkers apart."""

PANNED = Tuning(pan_width=1.4, pan_drift=0.2, enough=4.5, seat=5.0, toll=0.004)
# Crossed microphones pan each talker too, but the echo blurs their directions.
COINCIDENT = Tuning(pan_width=2.0, pan_drift=0.15, enough=8.0, seat=4.5, toll=0.004)
APERTURE_SECONDS = 0.5
# Of the points where the channels are coherent, a pan has more than the first share in phase, and coincident
# microphones in a room more than the second. Until anyone is found, the commoner of the two is guessed.
PANNED_SHARE, COINCIDENT_SHARE, FIRST_GUESS_SHARE = 0.845, 0.5, 0.7
# Microphones closer than 1.6 cm give no delay to speak of.
COINCIDENT_MS = 0.047
# With fewer than this share of the loud points in phase, they are so by chance.
LEAST_IN_PHASE = 0.01
# With this share of them on one channel alone, each talker has a channel and there is no room.
ALONE_SHARE, STILL_ALONE_SHARE = 0.5, 0.2
# The verdict rests on this many loud points, which is several seconds of speech however long the pauses.
VERDICT_POINTS = 30_000


def room_tuning(aperture_ms: float) -> Tuning:
    """A width is 4 degrees of bearing, whatever the spacing, but no finer than a frame can measure.

    Echo and the shadow of a head spread the level ratio so widely that it tells little but the polarity.
    It decides only when microphones over 45 cm apart differ by 13 dB: then the other may hear nothing but echo.
    """
    width = max(0.07 * aperture_ms, 0.007)
    return Tuning(
        pan_width=30.0,
        pan_drift=1.0,
        enough=5.5,
        seat=max(0.28 * aperture_ms / width, 3.0),
        toll=None,
        delay_width=width,
        delay_drift=0.5 * width**2,
        aperture=aperture_ms,
        settling_seconds=0.6,
        own_microphone=12.5 if aperture_ms > 1.3 else 0.0,
    )


class Listener:
    """Feeds each kind of cue to its own instance of the learner, and tells `report` who took them."""

    def __init__(
        self,
        rate: int,
        step_seconds: float,
        *,
        wanted: int | None,
        most: int | None,
        report: Callable[[Axis, Cues, Outcomes], None] = lambda *_: None,
    ) -> None:
        self._spectra = CrossSpectra(rate, step_seconds)
        self._panned, self._room = PannedCues(self._spectra), RoomCues(self._spectra)
        self.learners: dict[Axis, Learner] = {
            "pan_degrees": Learner(PANNED, wanted=wanted, most=most),
            "delay_ms": Learner(room_tuning(USUAL_APERTURE_MS), wanted=wanted, most=most),
        }
        self.explanation = Explanation(self.learners["delay_ms"], self._spectra)
        self._report = report
        self._agreement = Agreement(0.0, 0.0, 0.0, 0.0)
        self._aperture_time = 0.0
        self.verdict: tuple[Mixing, Axis] = ("room", "delay_ms")
        self.verdicts: dict[tuple[Mixing, Axis], float] = {}
        """How many loud points were heard under each verdict."""

    def hear(self, samples: Audio) -> tuple[Audio, bool]:
        """Take in `samples` (samples, 2) as far as the end of a step. Returns the others, and whether it ended."""
        others, full = self._spectra.fill(samples), self._spectra.full
        if full:
            self.step()
        return others, full

    def step(self) -> None:
        """Learn from all the whole frames taken in so far."""
        time, products = self._spectra.take()
        cues, agreement = self._panned.extract(time, products)
        share = self._weigh(agreement)
        by_pan, by_delay = self.learners["pan_degrees"], self.learners["delay_ms"]
        # Each kind rests while the other is beyond doubt.
        if share > 0.8 * COINCIDENT_SHARE:
            by_pan.tuning = PANNED if self.verdict[0] == "panned" else COINCIDENT
            self._report("pan_degrees", cues, by_pan.learn(cues))
        if share < 1.04 * PANNED_SHARE or self.verdict[0] == "room":
            onsets = self._room.extract(time, products)
            if time > self._aperture_time + APERTURE_SECONDS:
                self._aperture_time = time
                delays = (abs(source.delay_ms) for source in by_delay.sources if source.confidence)
                by_delay.tuning = room_tuning(max([self._room.aperture_ms(), *delays]))
            if len(onsets.cues):
                outcomes = by_delay.learn(onsets.cues)
                self.explanation.judge(onsets, outcomes)
                self._report("delay_ms", onsets.cues, outcomes)

    def _weigh(self, latest: Agreement) -> float:
        """Bring the verdict up to date, and return the share of coherent points that are in phase."""
        keep = 1 / (1 + latest.loud / VERDICT_POINTS)
        self._agreement = Agreement(*(keep * old + new for old, new in zip(self._agreement, latest, strict=True)))
        loud, coherent, in_phase, alone = self._agreement
        share = in_phase / coherent if in_phase > LEAST_IN_PHASE * loud else 0.0
        if alone > (STILL_ALONE_SHARE if self.verdict[0] == "panned" else ALONE_SHARE) * loud:
            share = 1.0
        mixing, axis = self.verdict
        # A verdict stands until the share is on the other side by more than chance.
        doubt = 0.015 + 1 / math.sqrt(coherent + alone + 1)
        needed = PANNED_SHARE - doubt if mixing == "panned" else PANNED_SHARE + doubt
        if share > (needed if self.learners[axis].count else FIRST_GUESS_SHARE):
            self.verdict = "panned", "pan_degrees"
        else:
            slack = 1.15 if axis == "pan_degrees" else 1.0
            close = self.learners["delay_ms"].tuning.aperture < COINCIDENT_MS * slack
            self.verdict = "room", "pan_degrees" if close and share * slack > COINCIDENT_SHARE else "delay_ms"
        self.verdicts[self.verdict] = self.verdicts.get(self.verdict, 0.0) + latest.loud
        return share
