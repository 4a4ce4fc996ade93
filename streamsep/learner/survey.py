"""Who is where in a whole recording, and where they were over time."""

from dataclasses import dataclass

import numpy as np

from streamsep.learner.doubts import doubted
from streamsep.learner.listener import Axis, Listener
from streamsep.learner.paths import STEP_SECONDS, Histogram, Paths, Series
from streamsep.results import Layout, Progress, Recording, Source

__all__ = ["Histogram", "Survey", "survey"]

# Twice a stream's step: nobody waits for the answer, and fewer calls cost less.
LISTENING_SECONDS = 0.128


@dataclass(frozen=True)
class Survey:
    """The talkers from left to right, each at their usual place, and the cues that they were found in.

    The other fields are (steps, talkers) at `times` (steps,), a second apart. The pan is continuous, not
    wrapped, and like the delay it is constant for one who sits still. `evidence` is the weight of the cues
    that each talker won in the step.
    """

    layout: Layout
    times: Series
    pan_degrees: Series
    delay_ms: Series
    evidence: Series
    histogram: Histogram


def survey(recording: Recording, *, sources: int | None = None, progress: Progress | None = None) -> Survey:
    """Read `recording` once. With `sources`, exactly that many are returned unless it is silent."""
    paths: dict[Axis, Paths] = {}
    listener = Listener(
        recording.rate, LISTENING_SECONDS, wanted=sources, most=None, report=lambda axis, *won: paths[axis].add(*won)
    )
    paths.update({axis: Paths(learner, axis) for axis, learner in listener.learners.items()})
    seconds, silent = 0.0, True
    for block in recording.blocks():
        seconds += len(block) / recording.rate
        silent = silent and not block.any()
        while len(block):
            block, _ = listener.hear(block)
        if progress and recording.seconds:
            progress(min(seconds / recording.seconds, 1.0))
    listener.step()

    mixing, axis = max(listener.verdicts, key=lambda verdict: listener.verdicts[verdict])
    learner = listener.learners[axis]
    heard = learner.count
    learner.settle(None if silent else sources)
    paths[axis].sum_up()
    times = (np.arange(max(np.ceil(seconds / STEP_SECONDS), 1)) + 0.5) * STEP_SECONDS
    talkers = [paths[axis].follow(k, source, times) for k, source in enumerate(learner.sources) if source.confidence]
    talkers.sort(key=lambda talker: _rightness(talker[0], axis))
    found = tuple(talker[0] for talker in talkers)
    series = np.array([talker[1:] for talker in talkers]).reshape(len(talkers), 3, len(times))
    pan, delay, evidence = np.ascontiguousarray(series.transpose(1, 2, 0))
    warnings = (_too_few(heard, len(found)),) if heard < len(found) else ()
    layout = doubted(Layout(mixing, found, warnings), listener.explanation.clarity if axis == "delay_ms" else 1.0)
    return Survey(layout, times, pan, delay, evidence, paths[axis].histogram(found))


def _rightness(source: Source, axis: Axis) -> float:
    """Polarity is no part of left and right."""
    return min(source.pan_degrees, 180 - source.pan_degrees) if axis == "pan_degrees" else -source.delay_ms


def _too_few(heard: int, asked: int) -> str:
    return (
        f"Only {heard} of the {asked} talkers asked for could be told apart. The others may be silent, or in one "
        "direction with another talker, and their tracks are guesses."
    )
