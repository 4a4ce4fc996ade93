"""Talkers in a room: full-rank covariances, found by clustering and then fitted to the images."""

import numpy as np

from streamsep.dsp import hermitian
from streamsep.dsp.compiled import kernel
from streamsep.dsp.lanes import LANES, filled, load, sqrt, store
from streamsep.dsp.stft import Spectra
from streamsep.localise.steering import Steering
from streamsep.spatial.background import Noise
from streamsep.spatial.cacgmm import sharpened
from streamsep.spatial.model import Frames
from streamsep.tuning import separation as tuning


class RoomModel:
    """A `SpatialModel`. The steering gives only the direct path, and the rest is learnt from the sound."""

    treble, smoothing, network, learns = tuning.ROOM_TREBLE, tuning.ROOM_SMOOTHING, "room", True

    def __init__(self, steering: Steering) -> None:
        self.steering = steering
        determined = steering.talkers <= steering.channels
        self.steps = tuning.room_steps(tuning.DETERMINED_SECONDS if determined else tuning.UNDERDETERMINED_SECONDS)
        self.projections: np.ndarray | None = None
        if not steering.talkers:
            self.projections = np.zeros((1, 0, steering.channels, steering.channels), np.float32)

    def noise(self, frames: Frames) -> Noise:
        return frames.noise()

    def first_estimate(self, frames: Frames) -> tuple[np.ndarray, np.ndarray]:
        covariances, masks = frames.cluster(self.steering)
        powers = sharpened(masks)
        powers *= hermitian.power(frames.mixture)[:, None]
        return covariances, powers

    def covariances(self, frames: Frames, images: Spectra, powers: np.ndarray) -> np.ndarray:
        """From the points where each talker stands out. Loud points count by amplitude, so that no few decide."""
        weights = powers.copy()
        _standing_out(weights, frames.usual_power)
        sums = frames.pooled("images", hermitian.weighted_sums(images, weights))
        return hermitian.normalised(sums, tuning.IMAGE_LOADING)


@kernel
def _standing_out(powers: np.ndarray, usual: np.ndarray) -> None:
    """From powers (frames, talkers, bins) to weights, in place."""
    frames, talkers, bins = powers.shape
    for frame in range(frames):
        for f in range(0, bins, LANES):
            everyone = filled(1e-12)
            for k in range(talkers):
                everyone += load(powers, frame, k, f)
            for k in range(talkers):
                own = load(powers, frame, k, f)
                share = own / everyone
                store(share * share / sqrt(own + 0.01 * load(usual, f) + 1e-30), powers, frame, k, f)
