"""Who is who: from the turns that were heard at each place to people. Files and streams both ask this.

A place's turns are cut wherever the voice seems to change for good, as when a guest takes an old chair. The stays that
result are joined, likeliest first, by the odds of their voices and of the move that one person would have had to make.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby, pairwise
from typing import Generic, TypeVar

import numpy as np
from scipy.special import expit

from streamsep.talkers.voice import same_voice
from streamsep.tuning import talkers as tuning

Where = TypeVar("Where", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Turn(Generic[Where]):
    """Some speech that one `place` had to itself, from the second `start` to `end`, and its `voice_sums`."""

    place: Where
    start: float
    end: float
    voice: np.ndarray


@dataclass(eq=False)
class Person(Generic[Where]):
    """Their `stays` are each the turns at one place. `confidence` is the probability that they are nobody else."""

    stays: list[list[Turn[Where]]]
    confidence: float = 1.0

    @property
    def turns(self) -> list[Turn[Where]]:
        return sorted((turn for stay in self.stays for turn in stay), key=lambda turn: turn.start)


def identify(
    places: Iterable[Sequence[Turn[Where]]],
    most: int,
    is_exact: bool = False,
    one_seat: Callable[[Where, Where], bool] = lambda one, other: False,
) -> list[Person[Where]]:
    """The people behind each place's turns, in the order in which they first spoke.

    Places are cut only if that leaves at `most` so many. If that count `is_exact`, any likeness joins two beyond it.
    Two places that are `one_seat` need no move between them.
    """
    whole, count = [list(turns) for turns in places if turns], most if is_exact else None
    people = _joined([stay for turns in whole for stay in _stays(turns)], count, one_seat)
    return people if len(people) <= most else _joined(whole, count, one_seat)


def _stays(turns: list[Turn[Where]]) -> list[list[Turn[Where]]]:
    """All the turns before a time are compared with all after, so a laugh or a whisper changes nothing."""
    before = np.cumsum([turn.voice for turn in turns], axis=0)
    sides = np.stack([before, before[-1] - before], axis=1)
    odds = same_voice(sides)[:, 0, 1] * (sides[..., 0].min(axis=1) > tuning.GUEST_SECONDS)
    if odds.min() >= 0:
        return [turns]
    return _stays(turns[: odds.argmin() + 1]) + _stays(turns[odds.argmin() + 1 :])


def _joined(
    stays: list[list[Turn[Where]]], count: int | None, one_seat: Callable[[Where, Where], bool]
) -> list[Person[Where]]:
    people = [Person([stay]) for stay in sorted(stays, key=lambda stay: stay[0].start)]
    while len(people) > (count or 1):
        voices = same_voice(np.array([np.sum([turn.voice for turn in each.turns], axis=0) for each in people]))
        pairs = combinations(range(len(people)), 2)
        odds = {(a, b): voices[a, b] + _prior(people[a], people[b], people, one_seat) for a, b in pairs}
        one, other = max(odds, key=odds.__getitem__)
        if odds[one, other] < (tuning.TOLD_LOG_ODDS if count else tuning.JOINED_LOG_ODDS):
            for (_, later), each in odds.items():
                people[later].confidence *= float(expit(-each))
            break
        people[one].stays += people.pop(other).stays
    return people


def _prior(
    one: Person[Where], other: Person[Where], everyone: list[Person[Where]], one_seat: Callable[[Where, Where], bool]
) -> float:
    """The log odds that two are one before their voices are heard."""
    places = one.stays[0][0].place, other.stays[0][0].place
    if places[0] != places[1] and one_seat(*places):
        return tuning.SEAT_LOG_ODDS
    runs, strays = _runs(one, other)
    if len(runs) > tuning.MOST_MOVES + 1:
        return -np.inf
    if len(runs) < 2 or runs[0][-1].place == runs[1][0].place:
        return tuning.STAYED_LOG_ODDS
    if any(before[-1].end > after[0].start + tuning.OVERLAP_SECONDS for before, after in pairwise(runs)):
        return -np.inf
    moved, *back = ((before[-1].end + after[0].start) / 2 for before, after in pairwise(runs))
    first, last = everyone[0].stays[0][0].start, max(stay[-1].end for person in everyone for stay in person.stays)
    rest = [each for each in everyone if each not in (one, other)]
    # Two people would have gone on taking turns, so a move is likelier the longer each seat is empty.
    # The more others share the talk, the longer that takes to show.
    others = max(1, sum(each.turns[0].start < moved < each.turns[-1].end for each in rest))
    seconds = (moved - first, min([*back, last]) - moved)
    shortfall = sum(max(0, others - empty / tuning.EMPTY_SECONDS) for empty in seconds)
    return _move(moved, rest) - tuning.EMPTY_LOG_ODDS * shortfall + tuning.MISPLACED_LOG_ODDS * strays


def _runs(one: Person[Where], other: Person[Where]) -> tuple[list[list[Turn[Where]]], int]:
    """The turns that each has in a row, but for odd ones that a place has won by mistake, and the number of those."""
    owners = {turn: person for person in (one, other) for stay in person.stays for turn in stay}
    runs = [list(run) for _, run in groupby(sorted(owners, key=lambda turn: turn.start), owners.get)]
    if len(runs) > 2 * tuning.MOST_MOVES + 3:  # they converse
        return runs, 0
    spare, kept = {each: tuning.MISPLACED_SHARE * _seconds(each.turns) for each in (one, other)}, []
    for run in sorted(runs, key=_seconds):
        spare[owners[run[0]]] -= _seconds(run)
        kept += run * (spare[owners[run[0]]] < 0 or _seconds(run) > tuning.MISPLACED_SECONDS)
    kept.sort(key=lambda turn: turn.start)
    return [list(run) for _, run in groupby(kept, owners.get)], len(owners) - len(kept)


def _move(second: float, rest: list[Person[Where]]) -> float:
    """The log odds of one at this time. If nobody else kept their place either, it was the recorder."""
    stays = [stay for person in rest for stay in person.stays]
    earlier = [_seconds([turn for turn in stay if turn.start < second]) / _seconds(stay) for stay in stays]
    gone, new = np.greater(earlier, 1 - tuning.MISPLACED_SHARE), np.less(earlier, tuning.MISPLACED_SHARE)
    if not (gone.any() and new.any() and (gone | new).all()):
        return tuning.MOVED_LOG_ODDS
    return tuning.FOLLOWED_LOG_ODDS if len(stays) > len(rest) else tuning.TURNED_LOG_ODDS


def _seconds(turns: list[Turn[Where]]) -> float:
    return float(sum(turn.voice[0] for turn in turns)) + 1e-9
