"""Who has which of a file's places, and when. A place's turns are heard in the mixture, where it sounds alone."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamsep.dsp.recordings import excerpts
from streamsep.localise.survey import Survey
from streamsep.results import Recording, Source
from streamsep.talkers.identity import Person, Turn
from streamsep.talkers.voice import voice_sums
from streamsep.tuning import talkers as tuning
from streamsep.tuning.separation import SPEAKING_SHARE


class Stay(NamedTuple):
    """The samples from `start` to `end` in which a `place` is someone's. They are there from the sample `since` on."""

    place: int
    source: Source
    since: int = 0
    start: int = 0
    end: int = sys.maxsize

    @property
    def is_partial(self) -> bool:
        return self.start > 0 or self.end < sys.maxsize


def heard_turns(recording: Recording, found: Survey, sources: Mapping[int, Source]) -> dict[int, list[Turn[int]]]:
    """Those of each place that has a source, at its microphone."""
    hop, alone = found.listener.maker.hop, found.labels > tuning.ALONE_SHARE * found.labels.sum(axis=1, keepdims=True)
    heard = []
    for place in sources:
        won = found.labels[:, place] * alone[:, place]
        cues = np.flatnonzero(won * won.sum() > SPEAKING_SHARE * (won @ won))  # noise wins a few points now and then
        runs = np.split(cues, np.flatnonzero(np.diff(cues) > tuning.HANDOVER_CUES) + 1)
        heard += [(place, run[: tuning.TURN_CUES], run[-1] + 1) for run in runs if len(run) >= tuning.LEAST_TURN_CUES]
    heard.sort(key=lambda each: each[1][0])
    turns, seconds = {place: list[Turn[int]]() for place in sources}, found.listener.cue_seconds
    sounds = excerpts(recording, [(cues[0] * hop, (cues[-1] + 1) * hop) for _, cues, _ in heard])
    for (place, cues, end), sound in zip(heard, sounds, strict=True):
        track = np.resize(sound[:, sources[place].channel], (cues[-1] + 1 - cues[0], hop))[cues - cues[0]].ravel()
        turns[place].append(Turn(place, cues[0] * seconds, end * seconds, voice_sums(track, recording.rate)))
    return turns


def stays_of(
    person: Person[int], turns: Mapping[int, list[Turn[int]]], sources: Mapping[int, Source], rate: int
) -> list[Stay]:
    """In order of time. A place passes from one person to the next halfway between their turns."""
    stays = []
    for own in sorted(person.stays, key=lambda own: own[0].start):
        place, there = own[0].place, turns[own[0].place]
        bounds = [0, *(round((one.end + other.start) / 2 * rate) for one, other in pairwise(there)), sys.maxsize]
        start, end = bounds[there.index(own[0])], bounds[there.index(own[-1]) + 1]
        source = replace(sources[place], confidence=sources[place].confidence * person.confidence)
        stays.append(Stay(place, source, start or round(own[0].start * rate), start, end))
    return stays
