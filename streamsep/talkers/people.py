"""From places to people in a file. Every place keeps its class in the filter, but only a person gets a track."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise

import numpy as np

from streamsep.dsp.blocks import BLOCK_SAMPLES
from streamsep.dsp.levels import knocks_silenced, loudest_channel
from streamsep.localise.survey import Survey
from streamsep.options import MAX_TALKERS
from streamsep.results import Audio, Layout, Recording
from streamsep.talkers.identity import identify
from streamsep.talkers.microphones import nearest, one_seat, staying
from streamsep.talkers.speech import person_probability
from streamsep.talkers.stays import Stay, heard_turns, stays_of
from streamsep.tuning import talkers as tuning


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
        """Short parts of so many `samples` from `start` on, each with the microphones that the people then have."""
        moves = {stay.since - start for stays in self.stays.values() for stay in stays[1:]}
        cuts = {*range(0, samples, BLOCK_SAMPLES), *(move for move in moves if 0 < move < samples)}
        for first, last in pairwise([*sorted(cuts), samples]):
            sources = list(self.layout.sources)
            for person, stays in self.stays.items():
                now = [stays[0], *(stay for stay in stays if stay.since <= start + first)][-1]
                sources[person] = replace(sources[person], channel=staying(now.source, sources[person]).channel)
            yield slice(first, last), replace(self.layout, sources=tuple(sources))

    def other_sounds(self, of_places: Audio) -> Audio | None:
        """(samples,): the places that are nobody's, at the microphone that hears them best."""
        owned = {*chain(*self.places), *(stay.place for stay in chain(*self.stays.values()))}
        others = [place for place in range(len(of_places)) if place not in owned]
        if not others:
            return None
        image = of_places[others].sum(axis=0)
        return image[loudest_channel(image.T)]


def find_people(recording: Recording, found: Survey, clips: Audio, wanted: int | None) -> tuple[People, float]:
    """Who is at the places that were `found`, and the probability that one of the others is a person too.

    Args:
        clips: (places, M, samples), each place's image in its clearest seconds.
        wanted: how many people there are, if that is known.
    """
    channels = loudest_channel(clips.transpose(2, 0, 1)).tolist()
    human = person_probability(knocks_silenced(clips[range(len(clips)), channels], recording.rate).T, recording.rate)
    if wanted and human.max() < 0.5:  # the user must mean other sources, such as instruments
        human += 0.5
    is_person = human >= np.where((-human).argsort(kind="stable").argsort() < (wanted or 0), tuning.WANTED_PERSON, 0.5)
    sources = {
        place: replace(source, channel=channels[place], confidence=source.confidence * float(human[place]))
        for place, source in enumerate(found.layout.sources)
        if is_person[place]
    }
    sources = dict(zip(sources, nearest(replace(found.layout, sources=tuple(sources.values()))).sources, strict=True))

    turns = heard_turns(recording, found, sources)
    unheard = [Stay(place, source) for place, source in sources.items() if not turns[place]]
    most = max(1, (wanted or MAX_TALKERS) - len(unheard))
    known = identify(turns.values(), most, bool(wanted), lambda one, other: one_seat(sources[one], sources[other]))
    everyone = [stays_of(person, turns, sources, recording.rate) for person in known]
    for stay in unheard:
        if mates := [stays for stays in everyone if one_seat(stays[0].source, stay.source)]:
            mates[0].append(stay)
        else:
            everyone.append([stay])
    everyone = sorted(everyone, key=lambda stays: -stays[0].source.confidence)[: wanted or MAX_TALKERS]
    return _seated(found, everyone, clips), float(human[~is_person].max(initial=0))


def _seated(found: Survey, everyone: list[list[Stay]], clips: Audio) -> People:
    """From left to right, each where they spoke most. One who only changes seats keeps to one microphone."""
    totals, seated = found.evidence.sum(axis=0), []
    for stays in everyone:
        is_shared = any(stay.is_partial for stay in stays)
        usual = stays[0] if is_shared else max(stays, key=lambda stay: totals[stay.place])
        places = [stay.place for stay in stays]
        channel = usual.source.channel
        if len(stays) > 1 and not is_shared:
            channel = int(loudest_channel(np.concatenate(clips[places], axis=1).T))
        seated.append((usual, replace(usual.source, channel=channel), places, stays * is_shared))
    seated.sort(key=lambda each: (each[0].place, each[0].start))
    layout = replace(found.layout, sources=tuple(source for _, source, _, _ in seated))
    return People(layout, [each[2] for each in seated], {k: each[3] for k, each in enumerate(seated) if each[3]})
