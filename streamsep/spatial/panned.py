"""Talkers who differ by gains alone, as from a mixing desk: the model of Sandmair, Zaib and Puente León (2010)."""

from functools import cached_property

import numpy as np

from streamsep.dsp.stft import Spectra
from streamsep.localise.steering import Steering
from streamsep.spatial.background import Noise
from streamsep.spatial.linear_programme import edges, solve
from streamsep.spatial.model import Frames
from streamsep.tuning import separation as tuning


class PannedModel:
    """A `SpatialModel`. The gains are all there is to know, so nothing is learnt from the sound."""

    steps: tuple[tuning.Step, ...] = tuning.PANNED_STEPS
    treble, smoothing, network, learns = tuning.PANNED_TREBLE, tuning.PANNED_SMOOTHING, "panned", False

    def __init__(self, steering: Steering) -> None:
        self.steering, gains = steering, steering.gains
        self.projections: np.ndarray | None = None
        if steering.talkers <= steering.channels:
            unmixing = np.linalg.pinv(gains.mT, np.tan(np.radians(tuning.LEAST_PAN_DEGREES) / 2))
            self.projections = (gains[..., None] * unmixing[..., None, :]).astype(np.float32)

    @cached_property
    def _covariances(self) -> np.ndarray:
        return self.steering.covariances(np.zeros(1), tuning.PANNED_LOADING)

    @cached_property
    def _polygons(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [edges(gains.T) for gains in self.steering.gains]

    def noise(self, frames: Frames) -> Noise:
        return Noise.none(self.steering.channels, frames.mixture.shape[-1])

    def first_estimate(self, frames: Frames) -> tuple[np.ndarray, np.ndarray]:
        """The linear programme, on the real and the imaginary part of every point."""
        (count, _, bins), steps, talkers = frames.mixture.shape, self._polygons, self.steering.talkers
        samples = np.ascontiguousarray(frames.mixture.reshape(count, 2, -1).mT)
        sources = np.empty((count, 2, bins, talkers), np.float32)
        bounds = -(-np.arange(len(steps) + 1) * count // len(steps))
        for polygon, first, last in zip(steps, bounds, bounds[1:], strict=False):
            solve(samples[first:last].reshape(-1, 2), *polygon, sources[first:last].reshape(-1, talkers))
        return self.covariances(frames), (sources[:, 0] ** 2 + sources[:, 1] ** 2).mT

    def covariances(
        self, frames: Frames, images: Spectra | None = None, powers: np.ndarray | None = None
    ) -> np.ndarray:
        return self._covariances.repeat(frames.mixture.shape[-1], axis=-1)
