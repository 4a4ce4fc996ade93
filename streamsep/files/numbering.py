"""A live run's input, separated afterwards, keeps the numbers that its talkers had."""

from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np

from streamsep.errors import StreamsepError
from streamsep.io.inputs import InputSpec
from streamsep.io.names import INPUT_NAME
from streamsep.io.report import Report, read_report


def live_report(path: Path) -> Report | None:
    """That of the live run whose input `path` is, if it is one's."""
    with suppress(StreamsepError):  # a damaged report costs only the numbers
        if path.name == INPUT_NAME and (report := read_report(path.parent)) and "made_from" not in report:
            return report
    return None


def as_numbered_live(source: InputSpec, report: Report) -> Report:
    """`report`, in which each talker has the number of the live track that spoke when they did. Others come last."""
    live = live_report(Path(source.paths[0]))
    if not live or len(source.paths) > 1 or not live["sources"] or not report["sources"] or "merged" in report:
        return report
    from scipy.optimize import linear_sum_assignment

    shared = np.array([[_shared(old["active"], new["active"]) for new in report["sources"]] for old in live["sources"]])
    matches = [
        (old, new) for old, new in zip(*linear_sum_assignment(shared, maximize=True), strict=True) if shared[old, new]
    ]
    numbers = {new: live["sources"][old].get("number", int(old) + 1) for old, new in matches}
    further = count(max(numbers.values(), default=0) + 1)
    sources = [entry | {"number": numbers.get(new) or next(further)} for new, entry in enumerate(report["sources"])]
    return report | {"sources": sorted(sources, key=lambda entry: entry["number"])}


def _shared(one: list[list[float]], other: list[list[float]]) -> float:
    """The seconds that two lists of turns have in common."""
    (starts, ends), turns = np.reshape(other, (-1, 2)).T, np.reshape(one, (-1, 2))
    return float(sum((np.minimum(end, ends) - np.maximum(start, starts)).clip(min=0).sum() for start, end in turns))
