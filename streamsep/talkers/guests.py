"""A new guest in an old chair, or two microphones replugged: places whose voice changes for good.

A place's turns are heard in the mixture, where it has the sound to itself. All its turns before a time are compared
with all after, so a laugh or a whisper changes nothing.
"""

import sys
from dataclasses import replace
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np

from streamsep.dsp.recordings import excerpts
from streamsep.localise.survey import Survey
from streamsep.models.arrays import load
from streamsep.results import Recording
from streamsep.talkers import voice
from streamsep.talkers.people import People, Stay, two_voices
from streamsep.talkers.speech import band_powers
from streamsep.tuning import talkers as tuning


class _Turn(NamedTuple):
    start: int
    end: int
    voice: np.ndarray  # its seconds of clear frames, and then its statistics times those, so that turns add up


def with_guests(people: People, recording: Recording, found: Survey, most: int) -> People:
    """`people`, with a new one wherever a place passes to a new voice, unless that would make more than `most`."""
    turns = _turns(recording, found, [places[0] for places in people.places if len(places) == 1])
    voices: dict[Stay, list[_Turn]] = {}
    for source, places in zip(people.layout.sources, people.places, strict=True):
        own = turns.get(places[0], [])
        cuts = _cuts(own)
        times = pairwise([0, *((own[k - 1].end + own[k].start) // 2 for k in cuts), sys.maxsize])
        for (start, end), (first, last) in zip(times, pairwise([0, *cuts, len(own)]), strict=True):
            sure = two_voices(_odds(own[:first], own[first:last]) + tuning.STAYED_LOG_ODDS) if first else 1
            voices[Stay(places[0], start, end, replace(source, confidence=sure * source.confidence))] = own[first:last]
    if len(voices) == len(people.places) or len(everyone := _joined(voices)) > most:
        return people
    homes = [next(own for own in people.places if own[0] == stays[0].place) for stays in everyone]
    stays = {person: own for person, own in enumerate(everyone) if any(map(_is_partial, own))}
    return People(replace(people.layout, sources=tuple(own[0].source for own in everyone)), homes, stays)


def _is_partial(stay: Stay) -> bool:
    return stay.start > 0 or stay.end < sys.maxsize


def _joined(voices: dict[Stay, list[_Turn]]) -> list[list[Stay]]:
    """Each person's stays in order. Who leaves one place may come to another."""
    everyone, successions = [[stay] for stay in voices], []
    for before, after in permutations([stay for stay in voices if voices[stay]], 2):
        follows = before.place != after.place and voices[before][-1].start <= voices[after][0].end
        if follows and (_is_partial(before) or _is_partial(after)):
            successions.append((_odds(voices[before], voices[after]), before, after))
    for odds, before, after in sorted(successions, key=lambda each: -each[0]):
        earlier, later = (next(stays for stays in everyone if stay in stays) for stay in (before, after))
        if odds > tuning.TURNED_LOG_ODDS and earlier is not later and (earlier[-1], later[0]) == (before, after):
            everyone.remove(later)
            earlier += later
    return everyone


def _turns(recording: Recording, found: Survey, places: list[int]) -> dict[int, list[_Turn]]:
    hop, alone = found.listener.maker.hop, found.labels > tuning.ALONE_SHARE * found.labels.sum(axis=1, keepdims=True)
    heard = []
    for place in places:
        cues = np.flatnonzero(alone[:, place])
        runs = np.split(cues, np.flatnonzero(np.diff(cues) > tuning.HANDOVER_CUES) + 1)
        runs = [run for run in runs if len(run) >= tuning.HANDOVER_CUES]
        heard += [(int(run[0]), place, int(run[-1]) + 1, run[: tuning.TURN_CUES]) for run in runs if len(runs) > 1]
    heard.sort(key=lambda each: each[:2])
    model, turns = load("voice"), {place: list[_Turn]() for place in places}
    sounds = excerpts(recording, [(cues[0] * hop, (cues[-1] + 1) * hop) for *_, cues in heard])
    for (first, place, last, cues), sound in zip(heard, sounds, strict=True):
        track = sound[:, found.layout.sources[place].channel]
        track = np.resize(track, (cues[-1] + 1 - first, hop))[cues - first].ravel()
        frames = voice.own_frames(model, band_powers(model, track, recording.rate))
        seconds = len(frames) * model["hop_seconds"]
        turns[place].append(_Turn(first * hop, last * hop, np.r_[1, voice.statistics(model, frames)] * seconds))
    return turns


def _cuts(turns: list[_Turn]) -> list[int]:
    """The turns that begin a new voice."""
    running = np.cumsum([turn.voice for turn in turns], axis=0)
    odds = [_compared(before, running[-1] - before) for before in running[:-1]]
    if not odds or min(odds) > tuning.OTHER_VOICE_LOG_ODDS:
        return []
    cut = 1 + int(np.argmin(odds))
    return [*_cuts(turns[:cut]), cut, *(cut + later for later in _cuts(turns[cut:]))]


def _odds(one: list[_Turn], other: list[_Turn]) -> float:
    return _compared(*(np.sum([turn.voice for turn in turns], axis=0) for turns in (one, other)))


def _compared(one: np.ndarray, other: np.ndarray) -> float:
    """The log odds that two sums of turns are one voice. They are even if either has too little to go on."""
    model, sides = load("voice"), np.array([one, other])
    if sides[:, 0].min() < tuning.GUEST_SECONDS:
        return 0.0
    return float(
        voice.calibrated(model["calibration"], voice.compare(model, sides[:, 1:] / sides[:, :1], sides[:, 0]))[0, 1]
    )
