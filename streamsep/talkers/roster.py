"""From places to people in a stream. Every place keeps its class in the filter, but only a person gets a column.

Each place collects the moments that it wins. They show whether it is a person, within a word or two, and after
some seconds whether it is someone who sat elsewhere before.
"""

import math
from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np

from streamsep.localise.doubts import doubted
from streamsep.localise.locator import Locator, Place
from streamsep.options import MAX_TALKERS
from streamsep.results import Audio
from streamsep.talkers.microphones import held, nearest
from streamsep.talkers.people import People
from streamsep.talkers.speech import person_log_odds
from streamsep.talkers.voice import same_voice
from streamsep.tuning import talkers as tuning


@dataclass(eq=False)
class _Heard:
    """The latest sound of one place, and the numbers of the first and the last cue that it won."""

    clip: deque[Audio] = field(default_factory=lambda: deque(maxlen=tuning.CLIP_CUES))
    first: int = 0
    last: int = -1
    count: int = 0
    due: float = tuning.FIRST_CLIP_CUES
    is_person: bool = False
    joined: tuple[int, int] | None = None  # the column that it left for another's, and that person's count then


class Roster:
    """Follows a `locator`, and holds at most `wanted` people."""

    def __init__(self, rate: int, locator: Locator, wanted: int | None) -> None:
        self._rate, self._locator, self._most = rate, locator, wanted or MAX_TALKERS
        self._heard: dict[Place, _Heard] = {}
        self._people: list[list[Place]] = []
        self._spoken: list[int] = []  # the cues in each column from places that have left it
        self._promised: dict[Place, int] = {}  # columns that wait for an heir to be believed
        self._found, self._published, self._made = locator.layout, People(locator.layout, []), 0

    def update(self) -> People:
        """Catch up with the locator. A person whose places were all given up stays, with confidence 0."""
        locator, before = self._locator, [list(places) for places in self._people]
        if self._made == locator.listener.maker.made:
            return self._published
        self._made = locator.listener.maker.made
        if set(self._heard) != set(filter(None, locator.places)):
            self._inherit()
        for index, place in enumerate(locator.places):
            if place:
                self._listen(index, place)
        if locator.layout is not self._found or self._people != before:
            self._publish()
        return self._published

    def _inherit(self) -> None:
        """Take note of the places that have come and gone. A column whose place has gone passes to its heir."""
        alive, known = self._locator.places, self._locator.listener.learner.places
        for column, places in enumerate(self._people):
            self._spoken[column] += sum(self._heard[place].count for place in places if place not in alive)
            heirs = [place.successor for place in places if place not in alive]
            places[:] = [place for place in places if place in alive]
            self._promised |= {heir: column for heir in heirs if heir in known and not places}
        self._heard = {place: self._heard.get(place) or _Heard() for place in alive if place}
        for heir, column in list(self._promised.items()):
            if heir in alive or heir not in known:
                del self._promised[heir]
            if heir in alive and self._column(heir) is None and not self._people[column]:
                self._people[column] = [heir]

    def _listen(self, index: int, place: Place) -> None:
        heard, recent = self._heard[place], self._locator.listener.recent
        oldest = self._made - len(recent)
        for number in self._locator.won_since(index, max(heard.last + 1, oldest)):
            heard.clip.append(recent[number - oldest])
            heard.first, heard.last, heard.count = heard.first if heard.count else number, number, heard.count + 1
        column = self._column(place)
        if heard.joined and column is not None and heard.last == self._made - 1:
            self._reconsider(place, column, *heard.joined)
        if heard.count < heard.due:
            return
        heard.due = min(heard.count * tuning.CLIP_GROWTH + 1, heard.count + tuning.CLIP_CUES)
        if column is None:
            heard.is_person = heard.is_person or self._speaks(place)
            if heard.is_person:
                self._seat(place)
        elif tuning.VOICE_CUES <= heard.count < 2 * tuning.CLIP_CUES and len(self._people[column]) == 1:
            self._recognise(place, column)

    def _speaks(self, place: Place) -> bool:
        """A wait costs some words, and a mistake a whole track. So the odds must be long at first, and later even."""
        locator, heard = self._locator, self._heard[place]
        index, recent = locator.places.index(place), locator.listener.recent
        cues = min(self._made - heard.first + tuning.LEAD_CUES, len(recent))
        track = np.concatenate([cue[:, locator.layout.sources[index].channel] for cue in list(recent)[-cues:]])
        odds = person_log_odds(track, self._rate, lambda hertz: locator.mask(index, hertz)[-cues:])
        return odds > tuning.SURE_PERSON * (1 - len(self._heard[place].clip) / tuning.CLIP_CUES)

    def _seat(self, place: Place) -> None:
        """Give a newcomer a column that held only a false start, or a new one, or that of whoever is silent longest."""
        unused = [k for k, places in enumerate(self._people) if not places and self._spoken[k] < tuning.VOICE_CUES]
        if unused:
            self._people[unused[0]] = [place]
        elif len(self._people) < self._most:
            self._people.append([place])
            self._spoken.append(0)
        elif absent := self._silent_since(place):
            column = min(absent, key=self._last_heard)
            if not self._people[column] or self._heard[place].count >= tuning.VOICE_CUES / 2:
                for left in self._people[column]:
                    self._heard[left] = _Heard(last=self._heard[left].last, is_person=True)
                self._people[column] = [place]

    def _recognise(self, place: Place, column: int) -> None:
        """Someone who has only changed seats goes back to their column."""
        if absent := [earlier for earlier in self._silent_since(place) if self._people[earlier]]:
            odds = same_voice(self._tracks([place, *(self._people[k][-1] for k in absent)]), self._rate)[0, 1:]
            if odds.max() > tuning.SAME_VOICE_LOG_ODDS:
                own = self._people[absent[odds.argmax()]]
                self._heard[place].joined = column, sum(self._heard[earlier].count for earlier in own)
                own.append(self._people[column].pop())
                self._spoken[column] += self._heard[place].count

    def _reconsider(self, place: Place, column: int, left: int, count: int) -> None:
        """If the old seat has spoken since, and now the new one does, they are two people after all."""
        earlier = self._people[column][: self._people[column].index(place)]
        if sum(self._heard[each].count for each in earlier) > count + tuning.VOICE_CUES and not self._people[left]:
            self._people[column].remove(place)
            self._people[left], self._heard[place].joined = [place], None
            self._heard[place].due = math.inf

    def _silent_since(self, newcomer: Place) -> list[int]:
        first = self._heard[newcomer].first + tuning.HANDOVER_CUES
        return [k for k, places in enumerate(self._people) if newcomer not in places and self._last_heard(k) < first]

    def _last_heard(self, column: int) -> int:
        return max((self._heard[place].last for place in self._people[column]), default=-1)

    def _column(self, place: Place) -> int | None:
        return next((column for column, places in enumerate(self._people) if place in places), None)

    def _tracks(self, places: list[Place]) -> Audio:
        """The clips (samples, places), at the channel that hears each best."""
        locator, clips = self._locator, [self._heard[place].clip for place in places]
        tracks = np.zeros((max(map(len, clips)), locator.listener.maker.hop, len(places)), np.float32)
        for column, (place, clip) in enumerate(zip(places, clips, strict=True)):
            channel = locator.layout.sources[locator.places.index(place)].channel
            for row, cue in enumerate(clip):
                tracks[row, :, column] = cue[:, channel]
        return tracks.reshape(-1, len(places))

    def _publish(self) -> None:
        self._found = found = self._locator.layout
        columns = [[self._locator.places.index(place) for place in places] for places in self._people]
        sources = tuple(
            found.sources[indices[-1]] if indices else replace(self._published.layout.sources[column], confidence=0.0)
            for column, indices in enumerate(columns)
        )
        layout = held(nearest(replace(found, sources=sources)), self._published.layout)
        self._published = People(doubted(layout, self._locator.doubt), columns)
