"""What happens in a stream, as events timed in the stream's own seconds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from streamsep.results import Source, talker_name
from streamsep.tuning import live as tuning

Event = dict[str, Any]


def event(kind: str, time: float, **details: Any) -> Event:
    return {"event": kind, "time": round(time, 3), **details}


@dataclass
class _Told:
    """What was last said of a talker."""

    place: Source
    placed_at: float
    turn: tuple[float, float] | None = None


class Events:
    """Turns the talkers' state, looked at again and again, into its changes, and passes each to `tell`."""

    def __init__(self, tell: Callable[[Event], None], names: Sequence[str] = ()) -> None:
        self.tell, self._names, self._told = tell, names, dict[int, _Told]()

    def update(self, time: float, places: Sequence[Source], turns: Sequence[tuple[float, float] | None]) -> None:
        """`turns` holds each talker's present turn so far, or None while they are quiet."""
        for number, (place, turn) in enumerate(zip(places, turns, strict=False), 1):
            told = self._told.get(number)
            vacant = place.confidence == 0
            if told is None:
                if vacant:
                    continue
                told = self._told[number] = _Told(place, time)
                name = talker_name(self._names, number - 1)
                self.tell(event("appear", time, source=number, name=name, **_direction(place)))
            if told.turn and (vacant or not turn):
                self.tell(event("stop", time, source=number, since=round(told.turn[1], 3)))
            if vacant:
                del self._told[number]
                self.tell(event("leave", time, source=number))
                continue
            if turn and not told.turn:
                self.tell(event("start", time, source=number, since=round(turn[0], 3)))
            told.turn = turn
            if time - told.placed_at >= tuning.MOVE_SECONDS and _moved(told.place, place):
                told.place, told.placed_at = place, time
                self.tell(event("move", time, source=number, **_direction(place)))

    def finish(self, time: float) -> None:
        for number, told in self._told.items():
            if told.turn:
                self.tell(event("stop", time, source=number, since=round(told.turn[1], 3)))


def _direction(place: Source) -> dict[str, float]:
    pan, delay = round(float(place.pan_degrees), 1) % 180, round(float(place.delay_ms), 3) + 0.0
    return {"pan_degrees": pan, "delay_ms": delay, "microphone": place.channel + 1}


def _moved(before: Source, now: Source) -> bool:
    turned = abs((now.pan_degrees - before.pan_degrees + 90) % 180 - 90)
    shifted = abs(now.delay_ms - before.delay_ms)
    least_shift = max(1000 * tuning.MOVE_DELAY_SECONDS, tuning.MOVE_SHARE * abs(before.delay_ms))
    return turned > tuning.MOVE_DEGREES or shifted > least_shift
