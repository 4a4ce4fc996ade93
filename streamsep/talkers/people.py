"""From places to people. Every place keeps its class in the filter, but only a person gets a track.

A place whose sound is not speech belongs to nobody. Two places are one person's if the first falls silent before the
second speaks, and their voices agree: someone changed seats, or the recorder was turned.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from streamsep.dsp.levels import knocks_silenced, loudest_channel
from streamsep.options import MAX_TALKERS
from streamsep.results import Audio, Layout, Source
from streamsep.talkers.microphones import nearest
from streamsep.talkers.speech import person_probability
from streamsep.talkers.voice import same_voice
from streamsep.tuning import talkers as tuning


class Stay(NamedTuple):
    """The samples from `start` to `end` in which someone has a `place` that is another's at other times."""

    place: int
    start: int
    end: int
    source: Source


@dataclass(frozen=True)
class People:
    """`layout` has a source for each person. Their sound is that of their `stays`, or else of their `places`."""

    layout: Layout
    places: list[list[int]]
    stays: dict[int, list[Stay]] = field(default_factory=dict)

    def images(self, of_places: Audio, start: int = 0) -> Audio:
        """(people, M, samples) from (places, M, samples), which begin at the sample `start`."""
        if self.places == [[place] for place in range(len(of_places))] and not self.stays:
            return of_places
        images = np.zeros((len(self.places), *of_places.shape[1:]), np.float32)
        for person, (image, places) in enumerate(zip(images, self.places, strict=True)):
            if person not in self.stays:
                of_places[places].sum(axis=0, out=image)
            for stay in self.stays.get(person, ()):
                span = slice(max(0, stay.start - start), max(0, stay.end - start))
                image[:, span] += of_places[stay.place, :, span]
        return images

    def layouts(self, start: int, samples: int) -> Iterator[tuple[slice, Layout]]:
        """The parts of so many `samples` from `start` on, each with the microphones that the people then have."""
        moves = {stay.start - start for stays in self.stays.values() for stay in stays[1:]}
        for first, last in pairwise([0, *sorted(move for move in moves if 0 < move < samples), samples]):
            sources = list(self.layout.sources)
            for person, stays in self.stays.items():
                now = [stays[0], *(stay for stay in stays if stay.start <= start + first)][-1]
                sources[person] = replace(sources[person], channel=now.source.channel)
            yield slice(first, last), replace(self.layout, sources=tuple(sources))

    def other_sounds(self, of_places: Audio) -> Audio | None:
        """(samples,): the places that are nobody's, at the microphone that hears them best."""
        owned = {*chain(*self.places), *(stay.place for stay in chain(*self.stays.values()))}
        others = [place for place in range(len(of_places)) if place not in owned]
        if not others:
            return None
        image = of_places[others].sum(axis=0)
        return image[loudest_channel(image.T)]


def find_people(layout: Layout, clips: Audio, rate: int, speaking: np.ndarray, wanted: int | None) -> People:
    """Who sits at the places of `layout`.

    Args:
        clips: (places, M, samples), each place's image in its clearest seconds.
        speaking: (steps, places), how strongly each place sounds over the whole recording.
        wanted: how many people there are, if that is known.
    """
    tracks = knocks_silenced(clips[range(len(clips)), loudest_channel(clips.transpose(2, 0, 1))], rate).T
    human, totals = person_probability(tracks, rate), speaking.sum(axis=0)
    least = wanted or 0
    if wanted and human.max() < 0.5:  # the user must mean other sources, such as instruments
        human += 0.5
    by_doubt = enumerate(np.argsort(-human, kind="stable").tolist())
    people = [[place] for rank, place in by_doubt if human[place] >= (tuning.WANTED_PERSON if rank < least else 0.5)]

    confidence = np.array([source.confidence for source in layout.sources])
    odds, needed = None, 0 if wanted else tuning.SAME_VOICE_LOG_ODDS
    follows = np.array([[_succeeds(speaking, one, other) for one in people] for other in people], int).reshape(
        2 * [len(people)]
    )
    partners = (follows + follows.T).sum(axis=1)
    if (
        (partners > 1) & (partners < len(people) - 1)
    ).all():  # everyone has changed places at once, so it was the recorder
        needed = min(needed, tuning.TURNED_LOG_ODDS)
    while len(people) > max(least, 1):
        pairs = [(one, other) for one in people for other in people if _succeeds(speaking, one, other)]
        if not pairs:
            break
        if odds is None:
            odds = same_voice(tracks, rate)
        one, other = max(pairs, key=lambda pair: odds[np.ix_(*pair)].mean())
        if (best := odds[np.ix_(one, other)].mean()) < needed:
            confidence[other] *= two_voices(best + tuning.MOVED_LOG_ODDS)
            break
        people.remove(other)
        one += other

    people = sorted(people, key=lambda places: -confidence[places].max())[: wanted or MAX_TALKERS]
    people = sorted(sorted(places, key=lambda place: -totals[place]) for places in people)
    channels = (int(loudest_channel(np.concatenate(clips[places], axis=1).T)) for places in people)
    sources = (
        replace(layout.sources[own[0]], channel=channel, confidence=float(confidence[own[0]]))
        for own, channel in zip(people, channels, strict=True)
    )
    return People(nearest(replace(layout, sources=tuple(sources))), people)


def two_voices(log_odds: float) -> float:
    """The probability of two people, from the odds that they are one."""
    return float(1 / (1 + np.exp(log_odds)))


def _succeeds(speaking: np.ndarray, earlier: list[int], later: list[int]) -> bool:
    """Whether there is a time before which nearly all of the first places' sound comes, and none of the others'."""
    before, after = (np.cumsum(speaking[:, places].sum(axis=1)) for places in (earlier, later))
    misplaced = np.maximum(1 - before / (before[-1] + 1e-30), after / (after[-1] + 1e-30))
    return bool(misplaced.min() < tuning.MISPLACED_SHARE and after[-1])
