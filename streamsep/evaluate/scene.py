"""Test scenes: voices as microphones would hear them, panned or in a simulated room."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamsep.dsp.levels import loudest_channel
from streamsep.errors import InputError
from streamsep.evaluate.shoebox import Shoebox, convolve, on_circle
from streamsep.options import MAX_MICROPHONES, MIN_MICROPHONES
from streamsep.results import Audio
from streamsep.tuning import scenes as tuning

Degrees = Sequence[float] | NDArray[np.float64]


@dataclass(frozen=True)
class Scene:
    """`mixture` (samples, microphones) is the sum of `images` (talkers, samples, microphones), plus any noise."""

    mixture: Audio
    images: Audio
    rate: int

    @property
    def references(self) -> Audio:
        """The ideal tracks (samples, talkers): each talker at the microphone where they are loudest."""
        return np.stack([image[:, loudest_channel(image)] for image in self.images], axis=1)


@dataclass(frozen=True)
class Room:
    """A meeting room: omnidirectional `microphones` in a row, and talkers at a `distance`. Lengths are in metres."""

    spacing: float = 0.15
    distance: float = 1.2
    rt60: float = 0.25
    microphones: int = 2

    def __post_init__(self) -> None:
        if not tuning.MIN_RT60 <= self.rt60 <= tuning.MAX_RT60:
            raise InputError(f"The RT60 must be from {tuning.MIN_RT60} to {tuning.MAX_RT60} s, not {self.rt60:g}.")
        if not MIN_MICROPHONES <= self.microphones <= MAX_MICROPHONES:
            raise InputError(f"A scene has {MIN_MICROPHONES} to {MAX_MICROPHONES} microphones, not {self.microphones}.")
        for name, metres, most in (
            ("spacing", self.spacing, tuning.MOST_SPACING_METRES / (self.microphones - 1)),
            ("distance", self.distance, tuning.MOST_DISTANCE_METRES),
        ):
            if not 0 < metres <= most:
                raise InputError(f"To fit the room, the {name} must be above 0 and at most {most:g} m, not {metres:g}.")


def spread(count: int, first: float, last: float) -> NDArray[np.float64]:
    """Evenly spaced angles; one talker alone sits a third of the way along."""
    return np.linspace(first, last, count) if count > 1 else np.array([first + (last - first) / 3])


def pan(voices: Audio, degrees: Degrees) -> Audio:
    """Images of `voices` (samples, talkers): 0 degrees is the left channel alone, 90 the right."""
    radians = np.deg2rad(degrees)
    gains = np.stack([np.cos(radians), np.sin(radians)], axis=1).astype(np.float32)
    return voices.T[:, :, None] * gains[:, None, :]


def reverberate(voices: Audio, rate: int, bearings: Degrees, room: Room) -> Audio:
    """Images of `voices` (samples, talkers) in a room: a bearing of -90 degrees is left, 0 ahead and 90 right."""
    row = on_circle(0, (np.arange(room.microphones) - (room.microphones - 1) / 2) * room.spacing)
    box = Shoebox(np.array(tuning.ROOM_METRES), room.rt60, row + tuning.PAIR_METRES)
    mouths = on_circle(np.subtract(90, bearings), room.distance, tuning.MOUTH_ABOVE_PAIR_METRES) + tuning.PAIR_METRES
    return convolve(voices.T.astype(np.float32, copy=False), box.responses(mouths, rate))


def record(images: Audio, rate: int, *, noise_db: float | None = None, seed: int = 0) -> Scene:
    """Sum the images, add white noise at `noise_db` relative to the sum, and set the level."""
    mixture = images.sum(axis=0)
    if noise_db is not None:
        noise = np.random.default_rng(seed).standard_normal(mixture.shape, np.float32)
        mixture += noise * np.float32(mixture.std() * 10 ** (noise_db / 20))
    gain = np.float32(tuning.PEAK / max(np.abs(mixture).max(), np.abs(images).max(), np.finfo(np.float32).tiny))
    return Scene(mixture * gain, images * gain, rate)
