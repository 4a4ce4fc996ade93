"""From places to people in a stream. Every place keeps its class in the filter, but only a person gets a column.

A word or two show whether a place is a person. After each turn all are identified anew, and a place goes to the column
in which its person first spoke. So a mistake is undone as soon as more is known.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

from streamsep.localise.doubts import doubted
from streamsep.localise.locator import Locator, Place
from streamsep.options import MAX_TALKERS
from streamsep.results import Audio, Source
from streamsep.talkers.hearing import Hearing
from streamsep.talkers.identity import Person, Turn, identify
from streamsep.talkers.microphones import held, nearest, one_seat
from streamsep.talkers.people import People
from streamsep.tuning import talkers as tuning


@dataclass(eq=False)
class _Column:
    """The `places` of one person, the latest last. They have had it `since` the cue of that number.

    Their turn `began` at that cue. It has held `spoken` cues from places that have left it.
    If it is empty, it is kept for an `heir`. What it has held then belongs to the column that it was `merged` into,
    or else to nobody if it `is_void`. `confidence` is the probability that it is not the same person as another.
    """

    places: list[Place]
    since: int
    began: int
    spoken: int = 0
    heir: Place | None = None
    merged: "_Column | None" = None
    is_void: bool = False
    confidence: float = 1.0


class Roster:
    """Follows a `locator`, and holds at most `wanted` people."""

    def __init__(self, rate: int, locator: Locator, wanted: int | None) -> None:
        self._rate, self._locator, self._most = rate, locator, wanted or MAX_TALKERS
        self._heard: dict[Place, Hearing] = {}
        self._columns: list[_Column] = []
        self._turns: dict[Turn[Place], _Column] = {}  # in order, each with the column that it was in
        self._found, self._people = locator.layout, People(locator.layout, [])

    def process(self, images: Audio) -> People:
        """Take the next hop of the places' images. A person whose places have all gone stays, with confidence 0."""
        if changed := self._locator.layout is not self._found:
            self._inherit()
        for place, heard in self._heard.items():
            if heard.catch_up(images):
                changed, column = True, self._column(place)
                if column and not heard.is_person:
                    self._leave(column, place)
                elif heard.is_person and not column:
                    self._seat(place)
        if changed:  # before any regrouping, which may empty a column that has only now been opened
            self._publish()
        for place, heard in self._heard.items():
            if (turn := heard.ended_turn()) and (column := self._column(place)):
                self._turns[turn] = column
                self._regroup()
                self._publish()
        return self._people

    def _inherit(self) -> None:
        """Take note of the places that have come and gone."""
        alive = [place for place in self._locator.places if place]
        for column in self._columns:
            for place in [place for place in column.places if place not in alive]:
                self._leave(column, place)
        self._heard = {place: self._heard.get(place) or Hearing(self._rate, self._locator, place) for place in alive}
        for column in self._columns:
            if column.heir and column.heir not in alive and (heir := column.heir.successor) in alive:
                column.heir, column.merged = None, self._column(heir)
                if not (column.places or column.is_void or column.merged or self._heard[heir].seems_other):
                    self._turns = {
                        replace(turn, place=heir) if turn.place.successor is heir else turn: own
                        for turn, own in self._turns.items()
                    }
                    column.places, self._heard[heir].is_person = [heir], True

    def _leave(self, column: _Column, place: Place) -> None:
        column.is_void = self._holds_nobody(column)
        column.places.remove(place)
        column.heir, column.merged, column.spoken = place, None, column.spoken + self._heard[place].count

    def _holds_nobody(self, column: _Column) -> bool:
        return column.spoken < tuning.VOICE_CUES and all(self._heard[place].seems_other for place in column.places)

    def _seat(self, place: Place) -> None:
        """Give a newcomer a new column, unless one is their seat's or has held little else, or none is left."""
        for column in self._columns:
            if column.places and self._one_seat(column.places[-1], place):
                column.places.insert(0, place)
                return
        heard, empty = self._heard[place], [each for each in self._columns if not each.places]
        since = heard.numbers[-min(len(heard.numbers), tuning.FIRST_CLIP_CUES)]
        own = [each for each in self._columns if each.heir is place or self._carried(each, heard)]
        own += [each for each in empty if each.spoken < tuning.HANDOVER_CUES]
        if not own and len(self._columns) < self._most:
            self._columns.append(_Column([place], since, heard.turn_start))
            return
        if not own and (empty or heard.count >= tuning.VOICE_CUES / 2):
            own = sorted(self._silent_since(list(heard.numbers)[-tuning.VOICE_CUES :][0]), key=self._last_heard)
        for column in own[:1]:
            self._heard |= {left: Hearing(self._rate, self._locator, left) for left in column.places}
            column.places, column.since, column.heir, column.confidence = [place], since, None, 1.0
            column.began, column.merged, column.is_void = heard.turn_start, None, False

    def _carried(self, column: _Column, newcomer: Hearing) -> bool:
        """Whether most of what a column has held proves to be a newcomer's, for whom another place stood in."""
        numbers = [number for place in column.places for number in self._heard[place].numbers if number >= column.since]
        return len(set(numbers) & set(newcomer.numbers)) > (len(numbers) + column.spoken) / 2

    def _regroup(self) -> None:
        """Give each place to the column of whoever spoke there last."""
        self._turns = {turn: column for turn, column in self._turns.items() if self._column(turn.place)}
        places = {place: [turn for turn in self._turns if turn.place is place] for place in self._heard}
        people, homes = identify(places.values(), self._most, one_seat=self._one_seat), list[_Column]()
        for person in people:
            own = [stay[-1].place for stay in person.stays if stay[-1] is places[stay[-1].place][-1]]
            free = (self._turns[turn] for turn in person.turns if self._turns[turn] not in homes)
            if home := next(free, None) or (self._opened(person) if own else None):
                homes.append(home)
                home.confidence = person.confidence
                for place in own:
                    self._move(place, home)
        for home in homes:
            home.merged, home.is_void = None, False
            home.places.sort(key=lambda place: max((turn.end for turn in places[place]), default=0))
        for older in (stay[: -tuning.KEPT_TURNS] for person in people for stay in person.stays):
            if len(older) > tuning.KEPT_TURNS:
                self._sum_up(*min(pairwise(older), key=lambda pair: pair[1].end - pair[0].start))

    def _one_seat(self, *places: Place) -> bool:
        return one_seat(*(self._locator.layout.sources[self._locator.places.index(place)] for place in places))

    def _move(self, place: Place, home: _Column) -> None:
        if (left := self._column(place)) and left is not home:
            left.places.remove(place)
            left.spoken, left.merged = left.spoken + self._heard[place].count, home
            home.places.append(place)

    def _opened(self, person: Person[Place]) -> _Column | None:
        """A new column for someone who has so far been in another's."""
        if len(self._columns) == self._most:
            return None
        now = self._locator.listener.maker.made
        self._columns.append(_Column([], now, now, tuning.VOICE_CUES))
        self._turns |= dict.fromkeys(person.turns, self._columns[-1])
        return self._columns[-1]

    def _sum_up(self, one: Turn[Place], other: Turn[Place]) -> None:
        both = Turn(one.place, one.start, other.end, one.voice + other.voice)
        self._turns = {both if turn is one else turn: each for turn, each in self._turns.items() if turn is not other}

    def _silent_since(self, cue: int) -> list[_Column]:
        return [column for column in self._columns if self._last_heard(column) < cue + tuning.HANDOVER_CUES]

    def _last_heard(self, column: _Column) -> int:
        return max((self._heard[place].last for place in column.places), default=-1)

    def _column(self, place: Place) -> _Column | None:
        return next((column for column in self._columns if place in column.places), None)

    def _heirs(self) -> tuple[tuple[int, int | None], ...]:
        heirs: list[tuple[int, int | None]] = []
        for index, column in enumerate(self._columns):
            if column.places:  # should the stream end before more is heard of it
                heirs += [(index, None)] * self._holds_nobody(column)
            elif column.merged and column.merged.places:
                heirs.append((index, self._columns.index(column.merged)))
            elif column.is_void or column.spoken < tuning.HANDOVER_CUES:
                heirs.append((index, None))
        return tuple(heirs)

    def _source(self, column: _Column) -> Source:
        source = self._found.sources[self._locator.places.index(place := column.places[-1])]
        return replace(source, confidence=source.confidence * column.confidence * self._heard[place].humanity)

    def _publish(self) -> None:
        self._found, before = self._locator.layout, self._people.layout
        indices = [[self._locator.places.index(place) for place in column.places] for column in self._columns]
        sources = [
            self._source(column) if column.places else replace(before.sources[index], confidence=0.0)
            for index, column in enumerate(self._columns)
        ]
        arrivals = tuple(column.began * self._locator.listener.cue_seconds for column in self._columns)
        layout = replace(self._found, sources=tuple(sources), arrivals=arrivals, heirs=self._heirs())
        layout = held(nearest(layout), before)
        self._people = People(doubted(layout, self._locator.doubt), indices)
