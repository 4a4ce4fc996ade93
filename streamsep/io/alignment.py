"""Where a second recorder started, how fast its clock runs, and where either lost sound."""

from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from streamsep.dsp.recordings import resampled
from streamsep.io import lines
from streamsep.io.lags import LagMeter, Votes, heights
from streamsep.io.spool import Spooled
from streamsep.progress import Progress, divided
from streamsep.results import Recording
from streamsep.tuning import synchronisation as tuning

_VOTING_STEPS = 20  # for the progress bar


@dataclass(frozen=True)
class Jump:
    """One recorder, 0 or 1, lacks `seconds` of sound at about `time` in its own file."""

    recorder: int
    time: float
    seconds: float


@dataclass(frozen=True)
class Alignment:
    """With the `jumps` filled, what the first recorder heard at t seconds, the second holds at t + lag + drift * t.

    `gain` is how many times more sharply the votes pile up with that drift than with none. `talkers` has the line
    of each talker if there is no drift. Each of `suspect` is the (start, end) times in the first recording between
    which there seems to be another jump, too near an end to be measured.
    """

    lag: float
    drift: float
    gain: float
    talkers: Votes
    jumps: list[Jump]
    suspect: list[tuple[float, float]]


def find_alignment(
    first: Recording, second: Recording, guess: float, scratch: Path | None, progress: Progress
) -> Alignment | None:
    """Both are mono, and are read once. None if they share no sound. Temporary files go to `scratch`.

    Of lags that match equally well, the nearest to `guess` is taken.
    """
    votes, drift = _votes(first, second, guess, scratch, progress)
    if len(votes) < tuning.LEAST_VOTES:
        return None
    # Files of one length are mostly from one recorder, so there a step that a wall could explain needs more proof.
    small = tuning.VOTE_REACH_SECONDS if first.seconds == second.seconds else tuning.LONGEST_FLIGHT_SECONDS
    jumped = lines.follow_jumps(votes, drift, small)
    is_explained = ~np.isnan(jumped)
    explained, jumped = votes[is_explained], jumped[is_explained]
    if len(explained) < tuning.LEAST_VOTES:
        return None
    jumps = [
        _jump(explained[at : at + 2], jumped[at + 1] - jumped[at], drift) for at in np.flatnonzero(np.diff(jumped))
    ]
    # Take the jumps out, each vote by that of the next explained one, so that every talker is left with one line.
    votes["lag"] -= jumped[np.searchsorted(explained["time"], votes["time"]).clip(max=len(jumped) - 1)] - jumped[0]
    suspect = lines.stray_ends(votes, is_explained, drift)
    votes = votes[np.abs(heights(votes, drift) - heights(explained, drift)[0]) < 2 * tuning.VOTE_REACH_SECONDS]
    talkers = lines.talker_lines(votes, drift, tuning.LINE_WIDTH_SECONDS)
    on_lines = lines.on_lines(votes, drift, talkers["lag"])
    if votes["weight"][on_lines].sum() < tuning.LEAST_SHARE_ON_LINES * votes["weight"].sum():
        return None
    drift = lines.refined_drift(votes, lines.sharpest_drift(votes, drift) if jumps else drift)
    gain = lines.sharpness(votes, drift) / lines.sharpness(votes, 0)
    talkers, without_drift = (lines.talker_lines(votes, slope, tuning.LINE_WIDTH_SECONDS) for slope in (drift, 0))
    return Alignment(middle(talkers), drift, gain, without_drift if len(without_drift) else talkers, jumps, suspect)


def _votes(
    first: Recording, second: Recording, guess: float, scratch: Path | None, progress: Progress
) -> tuple[Votes, float]:
    """The lags throughout the two recordings, and the drift that they first suggest."""
    reading, voting = divided(progress, 1, 1)
    one, other = (Spooled(resampled(sound, tuning.RATE_HZ, quality="MQ"), scratch) for sound in (first, second))
    with closing(one), closing(other):
        meter, parts = LagMeter(one, other, guess, reading), []
        frames = np.linspace(0, meter.seconds[0] / tuning.VOTE_SECONDS, _VOTING_STEPS + 1).round()
        for start, end in pairwise(frames * tuning.VOTE_SECONDS):
            parts.append(meter.votes(start - 1e-6, end + 1e-6, meter.lag, meter.drift))
            voting(len(parts) / _VOTING_STEPS)
        if len(votes := np.concatenate(parts)) < tuning.LEAST_VOTES:
            return votes, 0.0
        drift = lines.sharpest_drift(votes, meter.drift)
        return meter.completed(votes, drift), drift


def middle(talkers: Votes) -> float:
    """No sound tells a recorder's lag from a talker's delay, so take the lag that leaves the delays smallest."""
    return float(talkers["lag"].min() + talkers["lag"].max()) / 2


def _jump(around: Votes, step: float, drift: float) -> Jump:
    if step > 0:
        return Jump(0, float(around["time"].mean()), float(step / (1 + drift)))
    return Jump(1, float((around["time"] + around["lag"]).mean()), float(-step))
