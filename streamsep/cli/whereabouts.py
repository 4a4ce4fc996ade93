"""How to tell who is who in a report: where each talker is in plain words, and when to hear them alone."""

from itertools import pairwise

from streamsep.io.report import Report
from streamsep.localise.order import is_compact, left_to_right
from streamsep.results import Source

_SIDES = {
    2: ("left", "right"),
    3: ("left", "middle", "right"),
    4: ("far left", "left", "right", "far right"),
    5: ("far left", "left", "middle", "right", "far right"),
}
_LEAST_SECONDS = 0.5  # less is not worth listening to
_MIDDLE_DEGREES, _MIDDLE_MS = 8, 0.08  # a lone talker within these of the centre has no side


def places(report: Report) -> list[str]:
    """Left and right are among the talkers, since the microphones' spacing and gains are unknown."""
    sources = list(map(_source, report["sources"]))
    if not sources:
        return []
    channels = len(sources[0].gains)
    if channels > 2 or (
        len(report.get("inputs", ())) > 1 and len({source.channel for source in sources}) == len(sources)
    ):
        numbers = report["channels"] if len(report.get("inputs", ())) == 1 else range(1, channels + 1)
        if len(sources) > 1 and is_compact(sources) and all(any(source.delays_ms) for source in sources):
            return [f"nearest microphone {numbers[each.delays_ms.index(min(each.delays_ms))]}" for each in sources]
        return [f"microphone {numbers[source.channel]}" for source in sources]
    if len(sources) == 1:
        side = (45 - abs(sources[0].pan_degrees - 90)) / _MIDDLE_DEGREES - sources[0].delay_ms / _MIDDLE_MS
        return ["middle" if abs(side) < 1 else "right" if side > 0 else "left"]
    order = left_to_right(sources)
    words = _SIDES.get(len(sources)) or [f"{rank + 1} of {len(sources)} from the left" for rank in range(len(sources))]
    return [words[order.index(talker)] for talker in range(len(sources))]


def alone(report: Report) -> list[tuple[float, float] | None]:
    """Each talker's longest stretch in which nobody else speaks."""
    turns = [(k, *turn) for k, source in enumerate(report["sources"]) for turn in source["active"]]
    edges = sorted((time, step, talker) for talker, *times in turns for time, step in zip(times, (1, -1), strict=True))
    longest: list[tuple[float, float] | None] = [None] * len(report["sources"])
    speaking = [0] * len(longest)
    for (start, step, talker), (end, *_) in pairwise(edges):
        speaking[talker] += step
        if sum(map(bool, speaking)) == 1:
            first, last = longest[only := speaking.index(max(speaking))] or (0, _LEAST_SECONDS)
            longest[only] = (start, end) if end - start > last - first else longest[only]
    return longest


def _source(entry: Report) -> Source:
    gains = tuple(10 ** (level / 20) for level in entry.get("gains_db", ()))
    delays, channel = tuple(entry.get("delays_ms", ())), entry.get("microphone", 0) - 1
    return Source(entry["pan_degrees"], entry["delay_ms"], 1, gains=gains, delays_ms=delays, channel=channel)
