"""The files of several recorders, laid on one timeline by the sound that they share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from streamsep.io.alignment import Alignment, find_alignment, middle
from streamsep.io.clock import Clock, timing_of
from streamsep.io.lags import Votes
from streamsep.progress import Progress, divided, unreported
from streamsep.results import Audio, Recording
from streamsep.tuning import synchronisation as tuning


@dataclass(eq=False)
class Recorder:
    """One file. `sound` is a microphone of it, and `timecode` the second after midnight at which it says it starts.

    `join` finds its `clock`, its exact `seconds`, and whether it `shares_sound` with any other.
    """

    name: str
    sound: Recording
    timecode: float | None = None
    clock: Clock = field(default_factory=Clock)
    shares_sound: bool = False
    suspect: list[float] = field(default_factory=list)  # seconds at which its timing seems to jump

    def __post_init__(self) -> None:
        self.sound = _Measured(self.sound)

    @property
    def seconds(self) -> float:
        return self.sound.seconds or 0.0

    @property
    def end(self) -> float:
        """On the timeline."""
        return self.clock.offset + self.clock.stretch * (self.seconds + sum(missing for _, missing in self.clock.gaps))

    @property
    def details(self) -> dict[str, Any]:
        """Its entry in the report."""
        return timing_of(self.clock) | {"shares_sound": self.shares_sound}

    @property
    def notes(self) -> list[str]:
        lost = [
            f"{self.name} lacks {missing:.3f} s of sound at about {at:.1f} s: its "
            "recorder lost samples or was paused, or it was cut. Silence stands in, so the files stay in step."
            for at, missing in self.clock.gaps
        ]
        return lost + [
            f"The files' timing seems to jump at about {at:.1f} s in {self.name}, as when a recorder loses "
            "samples. That is too near an end to correct, so the sound from there to it may be poorly separated."
            for at in self.suspect
        ]


class _Measured:
    """A recording that learns its exact length as it is read; a header's may be a guess."""

    def __init__(self, recording: Recording) -> None:
        self.rate, self.channels, self.seconds = recording.rate, recording.channels, recording.seconds or 0.0
        self._recording = recording

    def blocks(self) -> Iterator[Audio]:
        samples = 0
        for block in self._recording.blocks():
            samples += len(block)
            yield block
        self.seconds = samples / self.rate


def join(recorders: Sequence[Recorder], progress: Progress, scratch: Path | None = None) -> None:
    """The timeline starts with whichever recorder started first, and keeps its clock."""
    groups = [[recorders[0]]]
    for count, stage in enumerate(divided(progress, *[1] * (len(recorders) - 1)), 1):
        new = recorders[count]
        if match := _best_match(new, recorders[:count], stage, scratch):
            group = next(group for group in groups if match[0] in group)
            _take_clock(new, *match, group)
            group.append(new)
        else:
            groups.append([new])
            lags = ((known, _lag_by_timecode(known, new)) for known in recorders[:count])
            new.clock = Clock(next((known.clock.offset - lag for known, lag in lags if lag is not None), 0.0))
    first = min((recorder.clock for recorder in recorders), key=lambda clock: clock.offset)
    for recorder in recorders:
        recorder.clock = recorder.clock.on(first)


def pair_details(first: Recorder, second: Recorder) -> dict[str, Any]:
    """The report's field `pair`: the second file against the first."""
    jumps = [{"file": k, **jump} for k, each in enumerate((first, second), 1) for jump in each.details["jumps"]]
    timing = timing_of(second.clock.on(first.clock)) | {"jumps": jumps}
    return {name: value for name, value in timing.items() if value != []}


def overlap(spans: Sequence[tuple[float, float]], rate: int) -> tuple[range | None, list[str]]:
    """The samples that two of the microphones' `spans` cover, and a warning, unless that is as good as all of them."""
    starts, ends = np.sort(spans, axis=0).T.tolist()
    lone = [(starts[1], "first"), (ends[-1] - ends[-2], "last")]
    parts = [f"the {which} {seconds:.1f} s" for seconds, which in lone if seconds >= tuning.UNNOTICED_SECONDS]
    if not parts:
        return None, []
    warning = f"Only one recorder ran for {' and '.join(parts)}. That sound is kept, but cannot be separated."
    return range(round(starts[1] * rate), round(ends[-2] * rate)), [warning]


def _lag_by_timecode(known: Recorder, new: Recorder) -> float | None:
    """None unless they then overlap for the most part, since a recorder's clock may never have been set."""
    if known.timecode is None or new.timecode is None:
        return None
    lag = (known.timecode - new.timecode + tuning.DAY_SECONDS / 2) % tuning.DAY_SECONDS - tuning.DAY_SECONDS / 2
    shared = min(known.seconds, new.seconds - lag) - max(0, -lag)
    return lag if shared > min(known.seconds, new.seconds) / 4 else None


def _best_match(
    new: Recorder, others: Sequence[Recorder], progress: Progress, scratch: Path | None
) -> tuple[Recorder, Alignment] | None:
    """One that `new` shares sound with. Far microphones can take an echo for a jump, so then the clearest decides."""
    matches = []
    # Files of one length are most likely from one recorder, and must then stay in step to the sample.
    ordered = sorted(others, key=lambda known: known.seconds != new.seconds)
    for known in ordered:
        guess, told = _lag_by_timecode(known, new) or 0.0, progress if known is ordered[0] else unreported
        if found := find_alignment(known.clock.filled(known.sound), new.sound, guess, scratch, told):
            matches.append((known, found))
            if not (matches[0][1].jumps or matches[0][1].suspect):
                break
    return max(matches, key=lambda match: match[1].talkers["weight"].sum(), default=None)


def _take_clock(new: Recorder, known: Recorder, found: Alignment, group: list[Recorder]) -> None:
    one_length = known.sound.rate == new.sound.rate and known.seconds == new.seconds
    lag, drift = _believed(found, one_length, min(known.seconds, new.seconds))
    base = known.clock
    for jump in sorted((jump for jump in found.jumps if not jump.recorder), key=lambda jump: -jump.time):
        for each in group:  # they are in step, so all lack it
            each.clock = each.clock.with_gap(base.offset + base.stretch * jump.time, base.stretch * jump.seconds)
    gaps = tuple((jump.time, jump.seconds) for jump in found.jumps if jump.recorder)
    new.clock = Clock(base.offset - base.stretch * lag / (1 + drift), base.stretch / (1 + drift), gaps)
    known.suspect += [(start + end) / 2 for start, end in found.suspect]
    known.shares_sound = new.shares_sound = True


def _believed(found: Alignment, one_length: bool, seconds: float) -> tuple[float, float]:
    """The lag and drift to correct. Files that look like one recorder's need stronger evidence of a drift."""
    is_in_step = _needs_no_offset(found.talkers, one_length)
    least_gain, least_slip = tuning.GAIN_TO_BELIEVE, tuning.LEAST_SLIP_SECONDS
    if one_length and is_in_step:
        least_gain, least_slip = tuning.GAIN_TO_BELIEVE_AT_ONE_LENGTH, tuning.LEAST_SLIP_AT_ONE_LENGTH_SECONDS
    if found.gain < least_gain or abs(found.drift) * seconds < least_slip:
        return (0.0 if is_in_step else middle(found.talkers)), 0.0
    return (found.lag if abs(found.lag) > tuning.SWAY_SECONDS else 0.0), found.drift


def _needs_no_offset(talkers: Votes, one_length: bool) -> bool:
    """Whether the lags can all be the sound's own way to the further microphone, straight or off a wall."""
    lags, is_own = talkers["lag"], np.sign(talkers["lag"]) * talkers["balance"] > tuning.OWN_MICROPHONE_DB
    is_reflected = one_length and (is_own & (np.abs(lags) < tuning.VOTE_REACH_SECONDS)).all()
    return bool(is_reflected or lags.min() < 0 < lags.max() or abs(middle(talkers)) < tuning.LONGEST_FLIGHT_SECONDS)
