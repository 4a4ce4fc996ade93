"""A new guest in an old chair: the times at which a place's voice changes for good.

A place's turns are heard in the mixture, where it has the sound to itself. All its turns before a time are compared
with all after, so a laugh or a whisper changes nothing.
"""

import numpy as np

from streamsep.dsp.recordings import excerpts
from streamsep.localise.survey import Survey
from streamsep.models.arrays import Model, load
from streamsep.results import Recording
from streamsep.talkers import voice
from streamsep.talkers.speech import band_powers
from streamsep.tuning import talkers as tuning


def changes_of_voice(recording: Recording, found: Survey, places: list[int]) -> dict[int, list[int]]:
    """For each of `places`, the samples at which someone else takes it over."""
    hop, alone = found.listener.maker.hop, found.labels > tuning.ALONE_SHARE * found.labels.sum(axis=1, keepdims=True)
    turns = {place: _turns(np.flatnonzero(alone[:, place])) for place in places}
    turns = {place: own for place, own in turns.items() if len(own) > 1}
    heard = sorted(
        ((place, cues[: tuning.TURN_CUES]) for place, own in turns.items() for cues in own), key=lambda each: each[1][0]
    )
    spans = [(cues[0] * hop, (cues[-1] + 1) * hop) for _, cues in heard]
    model, voices = load("voice"), {place: list[np.ndarray]() for place in turns}
    for (place, cues), sound in zip(heard, excerpts(recording, spans), strict=True):
        track = sound[:, found.layout.sources[place].channel].reshape(-1, hop)[cues - cues[0]].ravel()
        frames = voice.own_frames(model, band_powers(model, track, recording.rate))
        voices[place].append(np.r_[1, voice.statistics(model, frames)] * len(frames) * model["hop_seconds"])
    return {
        place: [(own[k - 1][-1] + own[k][0] + 1) // 2 * hop for k in _cuts(model, np.array(voices[place]))]
        for place, own in turns.items()
    }


def _turns(cues: np.ndarray) -> list[np.ndarray]:
    runs = np.split(cues, np.flatnonzero(np.diff(cues) > tuning.HANDOVER_CUES) + 1)
    return [run for run in runs if len(run) >= tuning.HANDOVER_CUES]


def _cuts(model: Model, turns: np.ndarray) -> list[int]:
    """The turns that begin a new voice. Each row has a turn's seconds, and then its statistics times those."""
    odds = np.zeros(len(turns))
    for k, before in enumerate(turns.cumsum(axis=0)[:-1], 1):
        sides = np.array([before, turns.sum(axis=0) - before])
        if sides[:, 0].min() >= tuning.GUEST_SECONDS:
            odds[k] = voice.compare(model, sides[:, 1:] / sides[:, :1], sides[:, 0])[0, 1]
    cut = int(odds.argmin())

    if voice.calibrated(model["calibration"], odds[cut]) > tuning.OTHER_VOICE_LOG_ODDS:
        return []
    return [*_cuts(model, turns[:cut]), cut, *(cut + later for later in _cuts(model, turns[cut:]))]
