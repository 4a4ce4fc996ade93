"""When the talkers cannot be told apart, a layout says so."""

from dataclasses import replace
from itertools import combinations

from streamsep.results import Layout, Source

# Below this share of the onsets explained by a delay, the echo is louder than the voices.
LEAST_CLARITY = 0.3
# Two directions are too close when both their pans and their delays are nearer than this.
CLOSE_DEGREES, CLOSE_MS = 5.0, 0.02

ECHO = "There is too much echo or noise to tell the talkers apart well. Move the microphones closer to them."
ONE_DIRECTION = (
    "Some talkers seem to be in one direction from the microphones, and cannot be told apart well. "
    "Turn the microphones or move them apart."
)


def doubted(layout: Layout, clarity: float) -> Layout:
    """`layout` with a warning for each doubt, and less confidence in those whom it concerns."""
    sources, warnings = list(layout.sources), list(layout.warnings)
    if clarity < LEAST_CLARITY and sources:
        warnings.append(ECHO)
        sources = [halved(source) for source in sources]
    close = {k for pair in combinations(range(len(sources)), 2) if _close(*(sources[k] for k in pair)) for k in pair}
    if close and ONE_DIRECTION not in warnings:
        warnings.append(ONE_DIRECTION)
    sources = [halved(source) if k in close else source for k, source in enumerate(sources)]
    return Layout(layout.mixing, tuple(sources), tuple(warnings))


def halved(source: Source) -> Source:
    return replace(source, confidence=source.confidence / 2)


def _close(one: Source, other: Source) -> bool:
    return (
        abs(one.delay_ms - other.delay_ms) < CLOSE_MS
        and abs((one.pan_degrees - other.pan_degrees + 90) % 180 - 90) < CLOSE_DEGREES
        and min(one.confidence, other.confidence) > 0
    )
