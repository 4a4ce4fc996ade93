"""From sound to places. Files and streams both listen with this, in steps of their own."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from streamsep.dsp.blocks import Aligner, Reblocker
from streamsep.localise.absences import Absences
from streamsep.localise.coupling import Coupling
from streamsep.localise.pans import turned
from streamsep.localise.signatures.cues import CueMaker, Cues
from streamsep.localise.signatures.learner import Learner
from streamsep.localise.signatures.model import Signatures
from streamsep.localise.steering import on_half_circle
from streamsep.results import Audio, Mixing, Source
from streamsep.tuning import learner as tuning
from streamsep.tuning.coupling import (
    FRAME_SECONDS,
    QUICK_FRAME_SECONDS,
    REFLECTION_SECONDS,
    SAME_LAG_SECONDS,
)


def main_paths(signatures: Signatures, muted: tuple[int, ...] = ()) -> list[Source]:
    """The `muted` channels, which the signatures lack, get a gain of 0."""
    # With no clear peak a microphone hears only noise or reverberation, which has no delay or polarity.
    peaks = np.pad(signatures.peaks * (abs(signatures.peaks) > tuning.CLEAR_PEAK), ((0, 0), (1, 0)))
    paths = np.where(peaks < 0, -1, 1) * signatures.gains, np.where(peaks, signatures.delays_ms, 0)
    sources, before = [], [channel - earlier for earlier, channel in enumerate(muted)]
    for gains, delays_ms in zip(*(np.insert(values, before, 0, axis=1).tolist() for values in paths), strict=True):
        pan = on_half_circle(math.degrees(math.atan2(gains[1], gains[0])))
        sources.append(Source(pan, delays_ms[1], 1.0, gains=tuple(gains), delays_ms=tuple(delays_ms)))
    return sources


class Listener:
    """Feeds a `Learner` at some `pace`.

    Attributes:
        by_gains: whether gains alone explain how the channels differ, so far.
        recent: the sound (samples, M) of each of a stream's latest cues, pauses included.
    """

    def __init__(
        self, rate: int, channels: int, pace: tuning.Pace, forgetting: Callable[[np.ndarray], None] = lambda rows: None
    ) -> None:
        self.maker, self._queue = CueMaker(rate, channels), Reblocker(channels)
        self.learner, self._pace = Learner(self.maker, pace, forgetting), pace
        self.coupling = Coupling(rate, channels, FRAME_SECONDS, pace.overlap)
        self._quick = Coupling(rate, channels, QUICK_FRAME_SECONDS)
        self.cue_seconds, self.step = self.maker.hop / rate, pace.step_cues * self.maker.hop
        self.by_gains, self._rate, self._aligner = channels == 2, rate, Aligner([0] * channels)
        self.absences, self._heard = Absences(rate, channels), 0
        self.recent = deque[Audio](maxlen=tuning.RECENT_CUES)

    def process(self, block: Audio) -> Iterator[Cues]:
        """Hear sound (samples, M) of any length, and yield the cues of each step once they are learnt."""
        for sound in self._queue.process(block, self.step):
            self.recent.extend(sound.reshape(-1, self.maker.hop, sound.shape[1]).copy())
            self.learn(sound, cues := self.maker.process(self._aligner.process(sound)))
            yield cues

    @property
    def lags(self) -> list[int]:
        """How many samples late each channel is taken to be."""
        return self._aligner.lags

    @property
    def new_lags(self) -> list[int] | None:
        """Those that the coupling shows, if they are others. With a clear, short path a lag is only a wall's echo."""
        lags, signatures = np.array(self.coupling.lags), self.learner.signatures
        if len(lags) > 2:  # channels that are nearly in step share a lag, since each lag has a separation of its own
            lags = lags[(abs(lags[:, None] - lags) < REFLECTION_SECONDS * self._rate).argmax(axis=1)]
        if not lags.any() or np.abs(lags - self.lags).max() < SAME_LAG_SECONDS * self._rate:
            return None
        short = abs(signatures.delays_ms[:, 1:]) < 1000 * SAME_LAG_SECONDS
        is_clear = (short & (abs(signatures.peaks) > 2 * tuning.CLEAR_PEAK)).all(axis=1).any()
        return None if is_clear else lags.tolist()

    def line_up(self, lags: list[int]) -> None:
        """Learn anew with these lags, from the `recent` sound on. Each place's heir is the one that wins its cues."""
        old, self._aligner, made = self.learner, Aligner(lags), self.maker.made
        self.maker = CueMaker(self._rate, len(lags))
        self.maker.made = made - len(self.recent)
        self.learner = Learner(self.maker, self._pace)
        for sound in Reblocker(len(lags)).process(np.concatenate(self.recent), self.step):
            self._hear(self.maker.process(self._aligner.process(sound)))
        _, before, after = np.intersect1d(
            old.memory.cues.numbers, self.learner.memory.cues.numbers, return_indices=True
        )
        shared = old.memory.labels[before].T @ self.learner.memory.labels[after]
        for place, weights in zip(old.places, shared, strict=False):
            place.heir = [*self.learner.places, None][weights.argmax()] if weights.any() else None

    @property
    def mixing(self) -> Mixing:
        """Talkers may differ in level alone and still be in a room, as at close microphones. Their bleed shows it."""
        signatures = self.learner.signatures  # a clear delay shows a room sooner than the coupling does
        delayed = (abs(signatures.delays_ms[:, 1:]) > tuning.SURE_MS) & (abs(signatures.peaks) > tuning.SURE_PEAK)
        return "panned" if self.by_gains and len(signatures) and not delayed.any() else "room"

    def sources(self) -> list[Source]:
        """The main path from each of the learner's places. One that is only a microphone's outage has confidence 0."""
        signatures, memory = self.learner.signatures, self.learner.memory
        # If the microphones share a room, then nobody is digitally silent in one of them.
        in_one_room = len(self.lags) == 2 and not self.by_gains and not any(self.lags)
        shared = in_one_room and (abs(signatures.peaks) > 2 * tuning.CLEAR_PEAK).any()
        dead = (abs(turned(2 * memory.cues.pans)) < tuning.DEAD_DEGREES).all(axis=1)
        outages = shared & (dead @ memory.labels > ~dead @ memory.labels)[:-1]
        found = zip(main_paths(signatures, self.learner.muted), self.learner.places, outages, strict=True)
        return [replace(source, confidence=0.0 if outage else place.confidence) for source, place, outage in found]

    def learn(self, sound: Audio, cues: Cues) -> None:
        """Hear one `step` of sound, and the `cues` that the `maker` has made of it."""
        hop, first = self.maker.hop, self._heard // self.maker.hop
        self._heard += len(sound)
        self.coupling.process(sound)
        self.absences.process(sound)
        if self.absences.found or self.learner.muted:
            numbers = np.r_[self.learner.memory.cues.numbers, first + np.arange(len(sound) // hop)]
            self.learner.mute(self.absences.during(numbers * self.cue_seconds))
        self._hear(cues)
        if self.by_gains and len(cues):  # once a path through the air has shown, there is no more to learn
            self._quick.process(sound)
            self.by_gains = self._quick.by_gains and self.coupling.by_gains

    def _hear(self, cues: Cues) -> None:
        if len(cues):
            self.learner.learn(cues)
