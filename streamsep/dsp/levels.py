"""Levels that several stages need: the loudest channel, the level of speech, and its ceiling."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamsep.results import Audio
from streamsep.tuning import levels as tuning

OCTAVES = 240  # of power, 3 dB each: all that single precision holds


def loudest_channel(sound: Audio) -> NDArray[np.intp]:
    """The channel of most energy in `sound` (samples, ..., channels), for each index of the axes between."""
    return np.einsum("n...,n...->...", sound, sound).argmax(axis=-1)


def speaking_level(power: NDArray[np.floating], frame_seconds: float) -> float:
    """The mean power of speech, given the power of each short frame. Pauses do not count, and knocks count little."""
    power = without_knocks(power, frame_seconds)
    return float(power[power > power.mean() * ratio(tuning.PAUSE_DB)].mean()) if power.any() else 0.0


def without_knocks(power: NDArray[np.floating], frame_seconds: float) -> NDArray[np.floating]:
    """The frames' powers, limited to their `ceiling`."""
    octaves = np.clip(np.frexp(power[power > 0])[1] + OCTAVES // 2, 0, OCTAVES - 1)
    return np.minimum(power, ceiling(np.bincount(octaves, minlength=OCTAVES).tolist(), frame_seconds))


def knocks_silenced(tracks: Audio, rate: int) -> Audio:
    """Tracks (places, samples), changed in place: what is far louder than any speech is silenced."""
    frame = round(tuning.KNOCK_SECONDS * rate)
    power = np.add.reduceat(tracks * tracks, np.arange(0, tracks.shape[1], frame), axis=1)
    for place, knock in np.argwhere(power > without_knocks(power, tuning.KNOCK_SECONDS / len(tracks))):
        tracks[place, knock * frame : (knock + 1) * frame] = 0
    return tracks


def knock_gain(power: ArrayLike, most: ArrayLike) -> NDArray[np.floating]:
    """The gain that puts a frame over the ceiling `most` as far under it, but no further than the speech's pauses."""
    excess = np.divide(power, most)
    return np.maximum(1 / excess, np.sqrt(ratio(tuning.PAUSE_DB - tuning.HEADROOM_DB) / excess))


def ceiling(counts: Sequence[float] | np.ndarray, frame_seconds: float) -> float:
    """The most power that speech has, from a histogram (OCTAVES,) of frames by the binary exponent of their power."""
    total = below = sounding = 0.0
    for count in counts:  # plain loops, since this is also compiled as a kernel
        total += count
    median = 0
    while 2 * (below + counts[median]) < total:
        below, median = below + counts[median], median + 1
    for count in counts[median + round(tuning.SOUNDING_DB / 3) :]:
        sounding += count
    wanted = min(max(tuning.LOUD_SHARE * sounding, tuning.LEAST_LOUD_SECONDS / frame_seconds), total / 2)
    above, loud = 0.0, len(counts)
    while above < wanted:
        above, loud = above + counts[loud - 1], loud - 1
    return float(2.0 ** min(loud - OCTAVES // 2 + tuning.HEADROOM_DB / 3, OCTAVES // 2))


def ratio(decibels: float) -> float:
    """A ratio of powers."""
    return float(10 ** (decibels / 10))
