"""Where the talkers are, in the form that the spatial models take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamsep.dsp import hermitian
from streamsep.results import Layout, Source


@dataclass(frozen=True)
class Steering:
    """Each talker's direct path to each microphone, as (steps, talkers, M), in even steps over a stretch of sound.

    A talker's `gains` have unit length, and a sign for the polarity. `delays_ms` count from the first microphone.
    `presence` gives, for some seconds into the sound, how far each talker (seconds, talkers) may be speaking then.
    """

    gains: np.ndarray
    delays_ms: np.ndarray
    presence: Callable[[np.ndarray], np.ndarray] | None = None

    @classmethod
    def of(cls, sources: Sequence[Source], channels: int) -> "Steering":
        """Talkers who sit still."""
        paths = np.array([(source.gains, source.delays_ms) for source in sources]).reshape(1, -1, 2, channels)
        return cls(paths[:, :, 0], paths[:, :, 1])

    @classmethod
    def of_present(
        cls, layout: Layout, channels: int, presence: Callable[[np.ndarray], np.ndarray] | None
    ) -> tuple[list[int], "Steering"]:
        """A stream's indices that are in use, and their steering. `presence` has a column for every index."""
        present = [index for index, source in enumerate(layout.sources) if source.confidence]
        return present, replace(cls.of(layout.sources, channels), presence=presence).only(present)

    def only(self, talkers: list[int]) -> "Steering":
        presence = self.presence
        own = (lambda seconds: presence(seconds)[:, talkers]) if presence else None
        return Steering(self.gains[:, talkers], self.delays_ms[:, talkers], own)

    @property
    def talkers(self) -> int:
        return self.gains.shape[1]

    @property
    def channels(self) -> int:
        return self.gains.shape[2]

    def present(self, seconds: np.ndarray) -> np.ndarray:
        """The presence, as (seconds, talkers, 1). If it is not known, all may be speaking."""
        return (self.presence(seconds) if self.presence else np.ones((len(seconds), 1), np.float32))[..., None]

    def median(self) -> "Steering":
        """The usual place, as one step."""
        return Steering(*(np.median(values, axis=0, keepdims=True) for values in (self.gains, self.delays_ms)))

    def at(self, steps: np.ndarray) -> "Steering":
        """Interpolated at these fractional steps. It has one step alone if nobody moves there."""
        below = np.clip(steps, 0, len(self.gains) - 1).astype(int)
        above, share = np.minimum(below + 1, len(self.gains) - 1), np.clip(steps - below, 0, 1)[:, None, None]
        gains, delays = (path[below] + share * (path[above] - path[below]) for path in (self.gains, self.delays_ms))
        count = 1 if (gains == gains[0]).all() and (delays == delays[0]).all() else len(steps)
        return Steering((gains / np.linalg.norm(gains, axis=-1, keepdims=True))[:count], delays[:count])

    def covariances(self, hertz: np.ndarray, loading: float) -> np.ndarray:
        """(steps, talkers, M * M, bins): the steering vectors' outer products, with `loading` on the diagonal."""
        vectors = self.gains[:, :, None] * np.exp(-2e-3j * np.pi * hertz[:, None] * self.delays_ms[:, :, None])
        return hermitian.normalised(hermitian.packed(vectors[..., None] * vectors[..., None, :].conj()), loading)


def unit_columns(pan_degrees: ArrayLike) -> NDArray[np.float64]:
    """The gains (2, ...) of these pans."""
    radians = np.deg2rad(np.asarray(pan_degrees, np.float64))
    return np.array([np.cos(radians), np.sin(radians)])


def on_half_circle(degrees: float) -> float:
    """`degrees` in [0, 180). A hair short of 180 is the left channel alone, and no reversed polarity."""
    return max((degrees + 0.3) % 180 - 0.3, 0.0)
