"""Who is where in a stream, panned or in a room, from the past alone."""

from dataclasses import replace

from streamsep.learner.doubts import doubted
from streamsep.learner.listener import Listener
from streamsep.results import Audio, Layout, Source

# A newcomer is announced at most this long after the frame that proves them.
STEP_SECONDS = 0.064


class Locator:
    """Follows an endless stream. With `sources`, it finds that many sooner, and never more.

    In `layout` an index stays with its talker, also when the verdict on the mixing changes.
    """

    def __init__(self, rate: int, *, sources: int | None = None) -> None:
        self._listener = Listener(rate, STEP_SECONDS, wanted=sources, most=sources)
        self._axis = self._listener.jury.verdict.axis
        self._indices: list[int] = []
        self.layout = Layout("room")

    def feed(self, samples: Audio) -> None:
        """Hear the next `samples` (samples, 2), of any length."""
        while len(samples):
            samples, stepped = self._listener.hear(samples)
            if stepped:
                self._publish()

    def _publish(self) -> None:
        mixing, axis = self._listener.jury.verdict
        if axis != self._axis:
            self._axis, self._indices = axis, []
        found, sources = self._listener.learners[axis].sources, list(self.layout.sources)
        if len(found) > len(self._indices):
            self._seat(found)
        sources += found[len(sources) :]
        for index, source in enumerate(sources):
            sources[index] = found[self._indices.index(index)] if index in self._indices else _vacant(source)
        self.layout = doubted(Layout(mixing, tuple(sources)), self._listener.clarity(axis))

    def _seat(self, found: tuple[Source, ...]) -> None:
        """Give each talker without an index the nearest one that the other kind of cue left behind, or a new one."""
        known = self.layout.sources
        free = set(range(len(known))) - set(self._indices)
        waiting = range(len(self._indices), len(found))
        seats: dict[int, int] = {}
        for _, talker, index in sorted((_apart(found[k], known[i]), k, i) for k in waiting for i in free):
            if talker not in seats and index not in seats.values():
                seats[talker] = index
        fresh = iter(range(len(known), len(found)))
        self._indices += [seats[talker] if talker in seats else next(fresh) for talker in waiting]


def _vacant(source: Source) -> Source:
    return replace(source, confidence=0.0)


def _apart(one: Source, other: Source) -> float:
    """A tenth of a millisecond counts as much as ten degrees."""
    return abs((one.pan_degrees - other.pan_degrees + 90) % 180 - 90) + 100 * abs(one.delay_ms - other.delay_ms)
