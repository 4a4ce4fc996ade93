"""Masks from direction alone: a complex angular central Gaussian mixture model (Ito, Araki and Nakatani 2016).

Each bin has a mixture of its own. The bins start from the talkers' direct paths, and a point's prior comes from
its neighbours in frequency, so a talker keeps one label across the spectrum. Permutation alignment mends the few
bins that still swap labels, by the correlation of their masks over time (Sawada, Araki and Makino 2011).
"""

import numpy as np

from streamsep.dsp import hermitian
from streamsep.dsp.bands import carry, spread
from streamsep.dsp.compiled import kernel
from streamsep.dsp.hermitian import Size, add_weighted, outer, trace_of_product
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
        _expect(self._size, mixture, self._inverses, self._near, np.float32(tuning.LEAST_PRIOR), masks, sums)

    def maximise(self) -> None:
        """The M step, which ends a sweep of `expect`."""
        self.restart(hermitian.normalised(self._sums + np.float32(1e-3) * self.covariances, tuning.CACGMM_LOADING))

    def correlate(self, mixture: Spectra, masks: np.ndarray) -> None:
        """Gather how each bin's masks, taken with no prior, correlate with those of the wide band around it."""
        own = np.zeros_like(masks)
        _expect(self._size, mixture, self._inverses, self._near, np.float32(1), own, self._sums[:0])
        _add_moments(own, masks, self._far, self._moments)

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


@kernel
def _expect(
    m: Size,
    mixture: Spectra,
    inverses: np.ndarray,
    carried: np.float32,
    least: np.float32,
    masks: np.ndarray,
    sums: np.ndarray,
) -> None:
    """With inverses of unit determinant, a point's likelihood is its `fit`, |x|² / (xᴴ R⁻¹ x), to the power M."""
    frames, talkers, bins = masks.shape
    channels = len(m)
    direction = np.empty((channels * channels, bins), np.float32)
    fits = np.empty((talkers, bins), np.float32)
    total, power, scratch = np.empty(bins, np.float32), np.empty(bins, np.float32), np.empty(bins, np.float32)
    for frame in range(frames):
        outer(mixture[frame], direction)
        for f in range(bins):
            power[f], total[f] = direction[0, f] + direction[1, f] + np.float32(1e-30), 0
            for channel in range(2, channels):
                power[f] += direction[channel, f]
        for k in range(talkers):
            fit, mask = fits[k], masks[frame, k]
            trace_of_product(m, inverses[k], direction, fit)
            spread(mask, carried, scratch)
            for f in range(bins):
                fit[f] = power[f] / (fit[f] + np.float32(1e-4) * power[f])
                posterior = mask[f] + least
                for _ in range(channels):
                    posterior *= fit[f]
                mask[f] = posterior
                total[f] += posterior
        for k in range(talkers):
            fit, mask = fits[k], masks[frame, k]
            for f in range(bins):
                mask[f] /= total[f]
                fit[f] *= mask[f] / power[f]
            if len(sums):
                add_weighted(direction, fit, sums[k])


@kernel
def _add_moments(own: np.ndarray, masks: np.ndarray, carried: np.float32, moments: np.ndarray) -> None:
    """Sum the products of `own` (rows) and the spread `masks` (columns), bordered by their sums and squares."""
    frames, talkers, bins = masks.shape
    wide, scratch = np.empty(bins, np.float32), np.empty(bins, np.float32)
    for frame in range(frames):
        for f in range(bins):
            moments[talkers, talkers, f] += 1
        for k in range(talkers):
            for f in range(bins):
                wide[f] = masks[frame, k, f]
            spread(wide, carried, scratch)
            for f in range(bins):
                moments[talkers, k, f] += wide[f]
                moments[talkers + 1, k, f] += wide[f] * wide[f]
                moments[k, talkers, f] += own[frame, k, f]
                moments[k, talkers + 1, f] += own[frame, k, f] * own[frame, k, f]
            for label in range(talkers):
                for f in range(bins):
                    moments[label, k, f] += own[frame, label, f] * wide[f]
