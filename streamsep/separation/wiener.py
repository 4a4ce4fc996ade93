"""The local Gaussian model and its multichannel Wiener filter (Duong, Vincent and Gribonval 2010).

Each class of sound is Gaussian in every time-frequency point, with a spatial covariance and a variance.
Given those, the filter yields each talker's image: their sound as every microphone heard it.
"""

from dataclasses import dataclass

import numpy as np

from streamsep.dsp.compiled import kernel, subroutine
from streamsep.dsp.hermitian import TILE_FRAMES, Size, add_weighted, apply, clear, invert, typed_size
from streamsep.dsp.lanes import LANES, Registers, fetch, filled, load, put, registers, store
from streamsep.dsp.stft import Spectra
from streamsep.spatial.background import Noise
from streamsep.tuning import separation as tuning

TINY = np.float32(1e-10)  # sound is scaled to about unit power, so this is far below hearing and far above underflow


@dataclass
class GaussianModel:
    """The classes are the talkers, and then the noise."""

    covariances: np.ndarray
    """(steps, classes, M * M, bins), with the steps spread evenly over the frames."""
    variances: np.ndarray
    """(frames, classes, bins)."""

    @classmethod
    def of(cls, covariances: np.ndarray, talker_power: np.ndarray, noise: Noise) -> "GaussianModel":
        """From a spatial model's covariances, and a guess (frames, talkers, bins) of each talker's power."""
        frames, talkers, bins = talker_power.shape
        steps = covariances.reshape(-1, *covariances.shape[-3:])
        model = cls(
            np.empty((len(steps), talkers + 1, *steps.shape[2:]), np.float32),
            np.empty((frames, talkers + 1, bins), np.float32),
        )
        model.covariances[:, :-1], model.covariances[:, -1] = steps, noise.covariance
        _share(np.ascontiguousarray(talker_power, np.float32), model.variances)
        model.variances[:, -1] = noise.power + TINY
        return model

    def excerpt(self, part: slice) -> "GaussianModel":
        """The model of some of the frames."""
        steps, frames = self.covariances, len(self.variances)
        steps = steps if len(steps) == 1 else steps[np.arange(frames)[part] * len(steps) // frames]
        return GaussianModel(steps, self.variances[part])

    def filter(self, mixture: Spectra) -> Spectra:
        """The talkers' expected images (frames, talkers, 2 * M, bins). What is left of the mixture is the noise."""
        frames, classes, _ = self.variances.shape
        images = np.empty((frames, classes - 1, *mixture.shape[1:]), np.float32)
        _filter(typed_size(self.covariances), mixture, self.covariances, self.variances, images)
        return images


@kernel
def _share(powers: np.ndarray, variances: np.ndarray) -> None:
    frames, talkers, bins = powers.shape
    for frame in range(frames):
        for f in range(0, bins, LANES):
            least = filled(TINY)
            for k in range(talkers):
                least += tuning.LEAST_SHARE * load(powers, frame, k, f)
            for k in range(talkers):
                store(load(powers, frame, k, f) + least, variances, frame, k, f)


@subroutine
def invert_mixture(
    m: Size,
    steps: np.ndarray,
    variances: np.ndarray,
    frame: int,
    f: int,
    covariances: Registers,
    now: Registers,
    inverse: Registers,
) -> None:
    """The inverse of the covariance that a point of the mixture should have.

    Also fetches the classes' variances `now`, and their `covariances` if this frame begins a tile or a step.
    """
    (frames, classes, _), parts = variances.shape, len(m) * len(m)
    step = frame * len(steps) // frames if len(steps) > 1 else 0
    if frame % TILE_FRAMES == 0 or (step and step != (frame - 1) * len(steps) // frames):
        fetch(covariances, classes * parts, steps, step, f)
    fetch(now, classes, variances, frame, f)
    clear(parts, inverse)
    for k in range(classes):
        add_weighted(m, covariances + k * parts, now[k], inverse)
    invert(m, inverse)


@kernel
def _filter(m: Size, mixture: Spectra, steps: np.ndarray, variances: np.ndarray, images: Spectra) -> None:
    (frames, classes, bins), parts = variances.shape, len(m) * len(m)
    inverse, vector, whitened = registers(parts), registers(2 * len(m)), registers(2 * len(m))
    covariances, now = registers(classes * parts), registers(classes)
    for first in range(0, frames, TILE_FRAMES):
        for f in range(0, bins, LANES):
            for frame in range(first, min(first + TILE_FRAMES, frames)):
                fetch(vector, 2 * len(m), mixture, frame, f)
                invert_mixture(m, steps, variances, frame, f, covariances, now, inverse)
                apply(m, inverse, vector, whitened)
                for k in range(classes - 1):
                    apply(m, covariances + k * parts, whitened, vector)
                    for part in range(2 * len(m)):
                        vector[part] *= now[k]
                    put(vector, 2 * len(m), images, frame, k, f)
