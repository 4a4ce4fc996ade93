"""How each talker reaches the microphones: a spatial covariance in every frequency bin.

That is the model of Duong, Vincent and Gribonval (2010). Reverberation gives a covariance full rank, and a panned
talker is its real, rank-one case. Each has an implementation, and `spatial.choice` picks one.
"""

from collections.abc import Hashable
from typing import Protocol

import numpy as np

from streamsep.dsp.stft import STFT, Spectra
from streamsep.localise.steering import Steering
from streamsep.spatial.background import Noise
from streamsep.tuning.separation import Smoothing, Step


class Frames(Protocol):
    """The mixture as one step of the recipe may see it: a whole segment, or a stream's newest frame and its past."""

    stft: STFT
    mixture: Spectra
    """(frames, 2 * M, bins), up to the step's top frequency and at about unit power."""

    @property
    def usual_power(self) -> np.ndarray:
        """The mixture's mean power (bins,), smoothed."""

    def noise(self) -> Noise: ...

    def cluster(self, steering: Steering) -> tuple[np.ndarray, np.ndarray]:
        """A cACGMM's covariances (talkers, M * M, bins), and its masks (frames, talkers, bins) for these frames."""

    def pooled(self, name: Hashable, sums: np.ndarray) -> np.ndarray:
        """Matrices (..., M * M, bins) summed over these frames, with those of that name from the frames before."""


class SpatialModel(Protocol):
    """Covariances are (talkers, M * M, bins), or (steps, talkers, M * M, bins) spread evenly over the frames."""

    steering: Steering
    projections: np.ndarray | None
    """Matrices (steps, talkers, M, M) that turn the samples into each image exactly, if there are such."""
    steps: tuple[Step, ...]
    """The recipe that suits it."""
    treble: Step
    """The one step that is enough above the speech band."""
    smoothing: Smoothing
    network: str
    """The weights of its offline prior."""
    learns: bool
    """Whether its covariances are fitted to the sound. They then take some seconds of each talker at one place."""

    def noise(self, frames: Frames) -> Noise: ...

    def first_estimate(self, frames: Frames) -> tuple[np.ndarray, np.ndarray]:
        """The covariances, and each talker's power (frames, talkers, bins), from the mixture alone."""

    def covariances(self, frames: Frames, images: Spectra, powers: np.ndarray) -> np.ndarray:
        """The covariances, given an estimate of the images (frames, talkers, 2 * M, bins) and their powers."""
