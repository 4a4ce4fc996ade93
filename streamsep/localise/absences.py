"""Microphones that die or join midway. That would change every signature, so the learner goes without them."""

import math
from dataclasses import replace

import numpy as np

from streamsep.dsp.levels import ratio
from streamsep.health.monitor import ChannelMonitor
from streamsep.health.outages import Absence
from streamsep.options import MIN_MICROPHONES
from streamsep.results import Audio
from streamsep.tuning.learner import ALONE_DB


class Absences:
    """Follows three microphones or more. Of two, none can be spared.

    Attributes:
        found: each absence so far.
    """

    def __init__(self, rate: int, channels: int) -> None:
        self._monitor, self._rate, self._heard = ChannelMonitor(rate, channels), rate, 0
        self._isolated, self._silences = np.zeros(channels, bool), list[Absence]()
        self.found: list[Absence] = []

    @property
    def now(self) -> set[int]:
        return {absence.channel for absence in self.found if absence.end == math.inf}

    def process(self, block: Audio) -> None:
        if block.shape[1] == MIN_MICROPHONES or not len(block):
            return
        self._monitor.process(block)
        start, self._heard = self._heard / self._rate, self._heard + len(block)
        powers, outages = np.ascontiguousarray(block.T).var(axis=1), self._monitor.stretches
        # A channel that has been silent because its talker was, such as a remote guest's, has their sound alone.
        self._isolated |= powers > ratio(ALONE_DB) * np.sort(powers)[-2]
        # Digital silence needs no seconds of proof.
        silent = set(np.flatnonzero((powers == 0) & outages.shares_sound & powers.any()).tolist())
        for k, silence in enumerate(self._silences):
            if silence.end == math.inf and powers[silence.channel]:
                self._silences[k] = replace(silence, end=self._heard / self._rate)
            silent -= {silence.channel} if silence.end == math.inf else set()
        self._silences += [Absence(channel, max(0, start - len(block) / self._rate), math.inf) for channel in silent]
        lasting = [each for each in outages.absences() if each.start or not self._isolated[each.channel]]
        self.found = lasting + self._silences

    def during(self, seconds: np.ndarray) -> tuple[int, ...]:
        """The channels that were absent at any of these times. If that would leave too few, the worst of them."""
        counts = np.zeros(len(self._isolated))
        for absence in self.found:
            counts[absence.channel] += np.count_nonzero((absence.start <= seconds) & (seconds <= absence.end))
        worst = np.argsort(-counts, kind="stable")[:-MIN_MICROPHONES]
        return tuple(sorted(worst[counts[worst] > 0].tolist()))
