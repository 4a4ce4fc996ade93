"""Masks from direction alone: a complex angular central Gaussian mixture model (Ito, Araki and Nakatani 2016).

Each bin has a mixture of its own. The bins start from the talkers' direct paths, and a point's prior comes from
its neighbours in frequency, so a talker keeps one label across the spectrum. Permutation alignment mends the few
bins that still swap labels, by the correlation of their masks over time (Sawada, Araki and Makino 2011).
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

    Mixtures are (frames, 2 * M, bins), and masks (frames, talkers, bins).
    """

    def __init__(self, covariances: np.ndarray, bin_hz: float) -> None:
        self._near, self._far = carry(tuning.NEIGHBOUR_HZ, bin_hz), carry(tuning.ALIGNMENT_HZ, bin_hz)
        self._size = hermitian.typed_size(covariances)
        self.restart(covariances)

    def restart(self, covariances: np.ndarray) -> None:
        """Begin a sweep from these covariances."""
        talkers, _, bins = covariances.shape
        self.covariances = covariances
        self._inverses = hermitian.unit_inverse(covariances)
        self._sums = np.zeros_like(covariances)
        self._moments = np.zeros((talkers + 2, talkers + 2, bins), np.float32)

    def expect(self, mixture: Spectra, masks: np.ndarray, *, learn: bool = True) -> None:
        """The E step: update the masks in place, with the old ones as the prior."""
        sums = self._sums if learn else self._sums[:0]
        _expect(self._size, mixture, self._inverses, _around(masks, self._near), tuning.LEAST_PRIOR, masks, sums)

    def maximise(self) -> None:
        """The M step, which ends a sweep of `expect`."""
        self.restart(hermitian.normalised(self._sums + np.float32(1e-3) * self.covariances, tuning.CACGMM_LOADING))

    def correlate(self, mixture: Spectra, masks: np.ndarray) -> None:
        """Gather how each bin's masks, taken with no prior, correlate with those of the wide band around it."""
        own, wide = np.empty_like(masks), _around(masks, self._far)
        _expect(self._size, mixture, self._inverses, np.zeros_like(wide), 1.0, own, self._sums[:0])
        _add_moments(own, wide, self._moments)

    def align_permutations(self, masks: np.ndarray) -> None:
        """End a sweep of `correlate`: relabel the permuted bins, in the covariances and in `masks`."""
        moments = self._moments / (self._moments[-2, -2] + np.float32(1e-9))
        own_mean, wide_mean = moments[:-2, -2], moments[-2, :-2]
        own_spread = np.sqrt(np.maximum(moments[:-2, -1] - own_mean**2, 1e-6))
        wide_spread = np.sqrt(np.maximum(moments[-1, :-2] - wide_mean**2, 1e-6))
        order = _best_order((moments[:-2, :-2] - own_mean[:, None] * wide_mean) / (own_spread[:, None] * wide_spread))
        permuted = np.flatnonzero((order != np.arange(len(order))[:, None]).any(axis=0))
        masks[:, :, permuted] = masks[:, order[:, permuted], permuted]
        self.restart(np.take_along_axis(self.covariances, order[:, None], axis=0))


def _best_order(correlation: np.ndarray) -> np.ndarray:
    """For each talker and bin, the label to take: pairs swap while that raises `correlation` (label, talker, bin)."""
    talkers, _, bins = correlation.shape
    order, every = np.repeat(np.arange(talkers)[:, None], bins, axis=1), np.arange(bins)
    for _ in range(2):
        for one in range(talkers):
            for other in range(one):
                first, second = correlation[order[one], :, every], correlation[order[other], :, every]
                swap = first[:, other] + second[:, one] > first[:, one] + second[:, other]
                order[one, swap], order[other, swap] = order[other, swap], order[one, swap]
    return order


def _around(masks: np.ndarray, carried: np.float32) -> np.ndarray:
    """The masks' means (frames, talkers, bands) around each band."""
    _spread_masks(masks, carried, means := np.empty((*masks.shape[:2], masks.shape[2] // LANES + 1), np.float32))
    return means


@kernel
def _spread_masks(masks: np.ndarray, carried: np.float32, means: np.ndarray) -> None:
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


@kernel
def _add_moments(own: np.ndarray, wide: np.ndarray, moments: np.ndarray) -> None:
    """Sum the products of `own` (rows) and the `wide` masks (columns), bordered by their sums and squares."""
    (frames, talkers, bins), side = own.shape, len(moments)
    summed = registers(side * side)
    for f in range(0, bins, LANES):
        fetch(summed, side * side, moments, f)
        summed[talkers * side + talkers] += frames
        for frame in range(frames):
            for k in range(talkers):
                mask, around = load(own, frame, k, f), wide[frame, k, f // LANES]
                summed[talkers * side + k] += around
                summed[(talkers + 1) * side + k] += around * around
                summed[k * side + talkers] += mask
                summed[k * side + talkers + 1] += mask * mask
                for other in range(talkers):
                    summed[k * side + other] += mask * wide[frame, other, f // LANES]
        put(summed, side * side, moments, f)
