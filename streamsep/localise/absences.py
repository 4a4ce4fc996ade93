"""Microphones that die or join midway. That would change every signature, so the learner goes without them."""

import math
from dataclasses import replace

import numpy as np

from streamsep.dsp.levels import ratio
from streamsep.health.monitor import ChannelMonitor
from streamsep.health.outages import Absence
from streamsep.options import MIN_MICROPHONES
from streamsep.results import Audio
from streamsep.tuning.learner import ALONE_DB, CUE_SECONDS, FALL_DB


class Absences:
    """Follows three microphones or more. Of two, none can be spared.

    Attributes:
        found: each absence so far.
    """

    def __init__(self, rate: int, channels: int) -> None:
        self._monitor, self._rate, self._heard = ChannelMonitor(rate, channels), rate, 0
        self._silences, self._is_gated = list[Absence](), False
        self._silent, self._has_sounded, self._is_exclusive = np.zeros((3, channels), bool)
        self._floors = np.full(channels, np.inf)
        self.found: list[Absence] = []

    def process(self, block: Audio) -> None:
        if block.shape[1] == MIN_MICROPHONES or not len(block):
            return
        self._monitor.process(block)
        outages, frame = self._monitor.stretches, round(CUE_SECONDS * self._rate)
        powers = np.add.reduceat(np.square(block.T, order="C"), np.arange(0, len(block), frame), axis=1).T
        for number in np.flatnonzero(powers.any(axis=1)):
            self._hear(powers[number], (self._heard + number * frame) / self._rate)
        self._heard += len(block)

        # A channel may be silent only because its talker is: behind a gate, or as a remote guest's.
        if self._is_gated or outages.is_isolated:
            counts = at_first = np.zeros_like(self._silent)
        else:
            counts = outages.shares_sound
            at_first = outages.shares_sound | ~(self._is_exclusive | outages.was_active)
        found = [*outages.absences(), *self._silences]
        self.found = [each for each in found if (counts if each.start else at_first)[each.channel]]

    def _hear(self, powers: np.ndarray, second: float) -> None:
        """Digital silence needs no seconds of proof, nor a fall far under a channel's own noise and all the others."""
        runner_up, is_under = np.sort(powers)[-2], powers < ratio(FALL_DB / 2) * self._floors
        silent = (powers == 0) | (is_under & self._has_sounded & (self._silent | (powers < ratio(FALL_DB) * runner_up)))
        self._floors = np.where(silent, self._floors, np.minimum(self._floors, powers))
        self._is_exclusive |= powers > ratio(ALONE_DB) * runner_up
        self._is_gated |= bool(np.count_nonzero(~silent) == 1 and (silent & self._has_sounded).any())
        for channel in np.flatnonzero(silent != self._silent).tolist() * (not self._is_gated):
            if silent[channel]:
                start = second - CUE_SECONDS if self._has_sounded[channel] else 0.0
                self._silences.append(Absence(channel, start, math.inf))
            else:
                last = max(k for k, each in enumerate(self._silences) if each.channel == channel)
                self._silences[last] = replace(self._silences[last], end=second + CUE_SECONDS)
        self._silent, self._has_sounded = silent, self._has_sounded | ~silent

    def during(self, seconds: np.ndarray) -> tuple[int, ...]:
        """The channels that were absent at any of these times. If that would leave too few, the worst of them."""
        counts = np.zeros(len(self._silent))
        for absence in self.found:
            counts[absence.channel] += np.count_nonzero((absence.start <= seconds) & (seconds <= absence.end))
        worst = np.argsort(-counts, kind="stable")[:-MIN_MICROPHONES]
        return tuple(sorted(worst[counts[worst] > 0].tolist()))
