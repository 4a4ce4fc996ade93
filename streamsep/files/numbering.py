"""A live run's input, separated afterwards, keeps the numbers that its talkers had."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from streamsep.errors import StreamsepError
from streamsep.io.inputs import InputSpec
from streamsep.io.report import Report, read_report
from streamsep.io.tracks import INPUT_NAME


def live_order(source: InputSpec, report: Report) -> list[int]:
    """The sources of `report` in the order of the live tracks that spoke when they did. Any others come last."""
    order, path, live = list(range(len(report["sources"]))), Path(source.paths[0]), None
    if len(source.paths) == 1 and path.name == INPUT_NAME:
        with suppress(StreamsepError):  # a damaged report costs only the numbers
            live = read_report(path.parent)
    if not live or "made_from" in live or not live["sources"] or not order:
        return order
    from scipy.optimize import linear_sum_assignment

    shared = np.array([[_shared(old["active"], new["active"]) for new in report["sources"]] for old in live["sources"]])
    matched = [
        int(new) for old, new in zip(*linear_sum_assignment(shared, maximize=True), strict=True) if shared[old, new]
    ]
    return matched + [each for each in order if each not in matched]


def _shared(one: list[list[float]], other: list[list[float]]) -> float:
    """The seconds that two lists of turns have in common."""
    (starts, ends), turns = np.reshape(other, (-1, 2)).T, np.reshape(one, (-1, 2))
    return float(sum((np.minimum(end, ends) - np.maximum(start, starts)).clip(min=0).sum() for start, end in turns))
