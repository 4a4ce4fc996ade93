"""From places to people in a stream. Every place keeps its class in the filter, but only a person gets a column.

A word or two show whether a place is a person, and some seconds whether it is someone who sat elsewhere before.
"""

from dataclasses import dataclass, replace

import numpy as np

from streamsep.localise.doubts import doubted
from streamsep.localise.locator import Locator, Place
from streamsep.options import MAX_TALKERS
from streamsep.results import Audio
from streamsep.talkers.hearing import Hearing
from streamsep.talkers.microphones import held, nearest
from streamsep.talkers.people import People
from streamsep.talkers.voice import same_voice
from streamsep.tuning import talkers as tuning


@dataclass(eq=False)
class _Column:
    """The `places` of one person, the latest last. They have had it `since` the cue of that number.

    Their turn `began` at that cue. It has held `spoken` cues from places that have left it.
    If it is empty, it is kept for an `heir`, or for the place that was `lent` to another column as the same person.
    What it has held then belongs to the column that it was `merged` into, or else to nobody if it `is_void`.
    """

    places: list[Place]
    since: int
    began: int
    spoken: int = 0
    heir: Place | None = None
    lent: tuple[Place, int] | None = None  # and how much that person had said at their other places by then
    merged: "_Column | None" = None
    is_void: bool = False


class Roster:
    """Follows a `locator`, and holds at most `wanted` people."""

    def __init__(self, rate: int, locator: Locator, wanted: int | None) -> None:
        self._rate, self._locator, self._most = rate, locator, wanted or MAX_TALKERS
        self._heard: dict[Place, Hearing] = {}
        self._columns: list[_Column] = []
        self._found, self._people = locator.layout, People(locator.layout, [])

    def process(self, images: Audio) -> People:
        """Take the next hop of the places' images. A person whose places have all gone stays, with confidence 0."""
        if changed := self._locator.layout is not self._found:
            self._inherit()
        for place, heard in self._heard.items():
            if heard.catch_up(images):
                changed, column = True, self._column(place)
                if column and heard.is_person:
                    self._recognise(place, column)
                elif column:
                    column.places.remove(place)
                    column.heir, column.spoken = place, column.spoken + heard.count
                    column.merged, column.is_void = None, column.spoken - heard.count < tuning.VOICE_CUES
                elif heard.is_person:
                    self._seat(place)
        if changed:
            self._publish()
        return self._people

    def _inherit(self) -> None:
        """Take note of the places that have come and gone."""
        alive = [place for place in self._locator.places if place]
        for column in self._columns:
            for place in [place for place in column.places if place not in alive]:
                column.places.remove(place)
                column.spoken, column.heir = column.spoken + self._heard[place].count, place
        self._heard = {place: self._heard.get(place) or Hearing(self._rate, self._locator, place) for place in alive}
        for column in self._columns:
            if column.heir and column.heir not in alive and (heir := column.heir.successor) in alive:
                column.heir, column.merged = None, self._column(heir)
                if not column.places and not self._column(heir):
                    column.places, self._heard[heir].is_person = [heir], True

    def _seat(self, place: Place) -> None:
        """Give a newcomer a new column, unless one has held little but their sound, or none is left."""
        heard, empty = self._heard[place], [each for each in self._columns if not each.places]
        since = heard.numbers[-min(len(heard.numbers), tuning.FIRST_CLIP_CUES)]
        own = [each for each in self._columns if each.heir is place or self._carried(each, heard)]
        own += [each for each in empty if each.spoken < tuning.VOICE_CUES]
        if not own and len(self._columns) < self._most:
            self._columns.append(_Column([place], since, heard.turn_start))
            return
        if not own and (empty or heard.count >= tuning.VOICE_CUES / 2):
            own = sorted(self._silent_since(list(heard.numbers)[-tuning.VOICE_CUES :][0]), key=self._last_heard)
        for column in own[:1]:
            self._heard |= {left: Hearing(self._rate, self._locator, left) for left in column.places}
            column.places, column.since, column.heir, column.lent = [place], since, None, None
            column.began, column.merged, column.is_void = heard.turn_start, None, False

    def _carried(self, column: _Column, newcomer: Hearing) -> bool:
        """Whether most of what a column has held proves to be a newcomer's, for whom another place stood in."""
        numbers = [number for place in column.places for number in self._heard[place].numbers if number >= column.since]
        return len(set(numbers) & set(newcomer.numbers)) > (len(numbers) + column.spoken) / 2

    def _recognise(self, place: Place, column: _Column) -> None:
        """Someone who has only changed seats goes back to their column. If both seats speak on, that was wrong."""
        for own in self._columns:
            if own.lent and own.lent[0] is place and not own.places and self._said(column, place) > own.lent[1]:
                column.places.remove(place)
                own.places = [place]
                return
        absent = [
            earlier
            for earlier in self._silent_since(self._heard[place].numbers[0])
            if earlier.places and earlier is not column
        ]
        fresh = tuning.VOICE_CUES <= self._heard[place].count < 2 * tuning.CLIP_CUES
        if absent and fresh and column.places == [place] and not column.lent:
            voices = [self._heard[each].voice for each in (place, *(earlier.places[-1] for earlier in absent))]
            tracks = np.stack([np.pad(voice, (0, max(map(len, voices)) - len(voice))) for voice in voices], axis=1)
            if (odds := same_voice(tracks, self._rate)[0, 1:]).max() > tuning.SAME_VOICE_LOG_ODDS:
                earlier, column.spoken = absent[odds.argmax()], column.spoken + self._heard[place].count
                column.lent = place, self._said(earlier, place) + tuning.VOICE_CUES
                earlier.places.append(column.places.pop())
                column.merged = earlier

    def _said(self, column: _Column, but: Place) -> int:
        return sum(self._heard[place].count for place in column.places if place is not but)

    def _silent_since(self, cue: int) -> list[_Column]:
        return [column for column in self._columns if self._last_heard(column) < cue + tuning.HANDOVER_CUES]

    def _last_heard(self, column: _Column) -> int:
        return max((self._heard[place].last for place in column.places), default=-1)

    def _column(self, place: Place) -> _Column | None:
        return next((column for column in self._columns if place in column.places), None)

    def _heirs(self) -> tuple[tuple[int, int | None], ...]:
        heirs: list[tuple[int, int | None]] = []
        for index, column in enumerate(self._columns):
            if not column.places and column.merged and column.merged.places:
                heirs.append((index, self._columns.index(column.merged)))
            elif not column.places and (column.is_void or column.spoken < tuning.HANDOVER_CUES):
                heirs.append((index, None))
        return tuple(heirs)

    def _publish(self) -> None:
        self._found, before = self._locator.layout, self._people.layout
        indices = [[self._locator.places.index(place) for place in column.places] for column in self._columns]
        sources = tuple(
            self._found.sources[own[-1]] if own else replace(before.sources[column], confidence=0.0)
            for column, own in enumerate(indices)
        )
        arrivals = tuple(column.began * self._locator.listener.cue_seconds for column in self._columns)
        layout = held(nearest(replace(self._found, sources=sources, arrivals=arrivals, heirs=self._heirs())), before)
        self._people = People(doubted(layout, self._locator.doubt), indices)
