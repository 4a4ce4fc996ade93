"""Masks from direction alone: a complex angular central Gaussian mixture model (Ito, Araki and Nakatani 2016).

Each bin has a mixture of its own. The bins start from the talkers' direct paths, and a point's prior comes from
its neighbours in frequency, so a talker keeps one label across the spectrum and no permutation is left to solve.
"""

import numpy as np

from streamsep.dsp import hermitian
from streamsep.dsp.bands import carry, spread
from streamsep.dsp.compiled import kernel
from streamsep.dsp.hermitian import TILE_FRAMES, Size, add_weighted, outer, squared_length, trace_of_product
from streamsep.dsp.lanes import LANES, fetch, filled, load, put, registers, total
from streamsep.dsp.stft import Spectra
from streamsep.tuning import separation as tuning


class CACGMM:
    """Covariances (talkers, M * M, bins), fitted by EM. A sweep may take its frames in several parts.

    Mixtures are (frames, 2 * M, bins), and masks (frames, talkers, bins). No talker's prior is under the `least`.
    """

    def __init__(self, covariances: np.ndarray, bin_hz: float, least: float = tuning.LEAST_PRIOR) -> None:
        self._carried, self._least = carry(tuning.NEIGHBOUR_HZ, bin_hz), least
        self._size = hermitian.typed_size(covariances)
        self.restart(covariances)

    def restart(self, covariances: np.ndarray) -> None:
        """Begin a sweep from these covariances."""
        self.covariances = covariances
        self._inverses = hermitian.unit_inverse(covariances)
        self._sums = np.zeros_like(covariances)

    def expect(self, mixture: Spectra, masks: np.ndarray, *, learn: bool = True) -> None:
        """The E step: update the masks in place, with the old ones as the prior."""
        sums = self._sums if learn else self._sums[:0]
        priors = np.empty((*masks.shape[:2], masks.shape[2] // LANES + 1), np.float32)
        _spread_masks(masks, self._carried, priors)
        _expect(self._size, mixture, self._inverses, priors, self._least, masks, sums)

    def maximise(self) -> None:
        """The M step, which ends a sweep of `expect`."""
        self.restart(hermitian.normalised(self._sums + np.float32(1e-3) * self.covariances, tuning.CACGMM_LOADING))


def sharpened(masks: np.ndarray) -> np.ndarray:
    """Squared, and made to add up to one again. Direction alone leaves too much of a point to those who are silent."""
    squares = masks * masks
    squares *= 1 / (squares.sum(axis=1, keepdims=True) + np.float32(1e-20))
    return squares


@kernel
def _spread_masks(masks: np.ndarray, carried: np.float32, means: np.ndarray) -> None:
    """Their means (frames, talkers, bands) around each band."""
    for frame in range(len(masks)):
        for k in range(masks.shape[1]):
            for band in range(means.shape[2] - 1):
                means[frame, k, band] = total(load(masks, frame, k, band * LANES))
            spread(means[frame, k], carried)


@kernel
def _expect(
    m: Size,
    mixture: Spectra,
    inverses: np.ndarray,
    priors: np.ndarray,
    least: float,
    masks: np.ndarray,
    sums: np.ndarray,
) -> None:
    """With inverses of unit determinant, a point's likelihood is its `fit`, |x|² / (xᴴ R⁻¹ x), to the power M."""
    (frames, talkers, bins), parts = masks.shape, len(m) * len(m)
    vector, product = registers(2 * len(m)), registers(parts)
    held, summed = registers(talkers * parts), registers(talkers * parts)
    fits, posteriors = registers(talkers), registers(talkers)
    for first in range(0, frames, TILE_FRAMES):
        for f in range(0, bins, LANES):
            fetch(held, talkers * parts, inverses, f)
            fetch(summed, len(sums) * parts, sums, f)
            for frame in range(first, min(first + TILE_FRAMES, frames)):
                fetch(vector, 2 * len(m), mixture, frame, f)
                outer(m, vector, product)
                power, everyone = squared_length(m, vector) + 1e-30, filled(0)
                for k in range(talkers):
                    fits[k] = 1 / (trace_of_product(m, held + k * parts, product) + 1e-4 * power)
                    posteriors[k], fit = filled(priors[frame, k, f // LANES]) + least, fits[k] * power
                    for _ in range(len(m)):
                        posteriors[k] *= fit
                    everyone += posteriors[k]
                for k in range(talkers):
                    posteriors[k] *= 1 / everyone
                    if len(sums):
                        add_weighted(m, product, fits[k] * posteriors[k], summed + k * parts)
                put(posteriors, talkers, masks, frame, f)
            put(summed, len(sums) * parts, sums, f)
