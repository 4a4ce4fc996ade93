"""The stretches in which a microphone is dead while another has sound."""

import math
from dataclasses import dataclass

import numpy as np

from streamsep.dsp.levels import ratio
from streamsep.health.measures import Floats, Measures
from streamsep.tuning import health as tuning


@dataclass(frozen=True)
class Absence:
    """The seconds in which a microphone was dead. `end` is infinite for as long as it still is."""

    channel: int
    start: float
    end: float


@dataclass
class _Outage:
    """`seconds` counts only the time in which another channel had sound."""

    channel: int
    start: float
    end: float | None = None
    seconds: float = 0.0
    is_certain: bool = False

    @property
    def counts(self) -> bool:
        return self.is_certain or self.seconds >= tuning.LASTING_SECONDS


class Outages:
    """Follows the channels block by block. `was_active` and `was_dead` say which have ever been so.

    With more than two, `shares_sound` says which have heard what another did, and `is_isolated` whether one has
    had sound while all the others that work were dead.
    """

    def __init__(self, channels: int, frame_seconds: float) -> None:
        self.was_active, self.was_dead, self.shares_sound = np.zeros((3, channels), bool)
        self._frame_seconds, self._found = frame_seconds, list[_Outage]()
        self.is_isolated = False
        self._previous: Measures | None = None

    def add(self, block: Measures, start: float) -> None:
        """Take the next block, which begins at `start` seconds."""
        (active, dead), previous = block.activity(), self._previous
        ongoing = {outage.channel: outage for outage in self._found if outage.end is None}
        for channel, outage in ongoing.items():
            if active[channel] and previous:
                outage.end = start + self._still_dead(block.powers[:, channel], previous.powers[:, channel])
        for channel in map(int, np.flatnonzero(dead)):
            if channel not in ongoing:
                earlier = self._still_dead(previous.powers[::-1, channel], block.powers[:, channel]) if previous else 0
                since = start - earlier if self.was_active[channel] or len(active) == 2 else 0.0
                ongoing[channel] = _Outage(channel, since, seconds=earlier)
                self._found.append(ongoing[channel])
            ongoing[channel].seconds += self._frame_seconds * block.frames
            # A microphone that is on never gives digital silence.
            ongoing[channel].is_certain |= bool(self.was_active[channel] and not block.moving[:, channel].any())
        if len(active) > 2:
            self.shares_sound |= block.sharing(active & ~self.shares_sound, active, by_phase=True)
            self.is_isolated |= bool(active.sum() == 1 and (dead & self.was_active).any())
        self.was_active |= active
        self.was_dead |= dead
        self._previous = block

    def absences(self) -> list[Absence]:
        """Those that have lasted, and any from the very start."""
        return [
            Absence(outage.channel, outage.start, outage.end or math.inf)
            for outage in self._found
            if not outage.start or outage.counts
        ]

    def times(self, *, only_now: bool) -> dict[int, str]:
        """For each channel that has worked and has also been dead, when that was, such as "from 4.0 s on"."""
        # Channels that each fall quiet in turn, such as the two ends of a call, are only well isolated.
        if self.was_dead[self.was_active].all():
            return {}
        told: dict[int, list[_Outage]] = {}
        for outage in self._found:
            if outage.counts and self.was_active[outage.channel] and (outage.end is None or not only_now):
                told.setdefault(outage.channel, []).append(outage)
        return {channel: _when(told[channel]) for channel in sorted(told)}

    def _still_dead(self, powers: Floats, dead_powers: Floats) -> float:
        """For how many seconds the frames' `powers` stay at the level of those in the dead block beside them."""
        is_same = np.abs(np.log((powers + 1e-20) / (np.median(dead_powers) + 1e-20))) < np.log(ratio(tuning.STEADY_DB))
        return self._frame_seconds * int(np.cumprod(is_same).sum())


def _when(outages: list[_Outage]) -> str:
    when = f"from {outages[0].start:.1f} s " + ("on" if outages[0].end is None else f"to {outages[0].end:.1f} s")
    if len(outages) > 1:
        when += f", and again from {outages[1].start:.1f} s"
    return f"{when} ({len(outages)} times in all)" if len(outages) > 2 else when
