"""Fitting the Gaussian model to the mixture, by the majorisation steps of Sawada, Kameoka, Araki and Ueda (2013).

In place of their low-rank spectra, each round first smooths the variances and draws them towards the talker's
usual spectrum at the level of the surrounding band.
"""

from functools import cache

import numpy as np

from streamsep.dsp import hermitian
from streamsep.dsp.bands import carry, spread
from streamsep.dsp.compiled import kernel, subroutine
from streamsep.dsp.hermitian import Size, add_weighted, apply, column, invert, outer, trace_of_product
from streamsep.dsp.stft import STFT, Spectra
from streamsep.separation.wiener import TINY, GaussianModel, invert_mixture
from streamsep.tuning import separation as tuning

_RIDGE = 1e-5  # on the diagonal of sums, which one frame alone leaves singular
_OBSERVED, _EXPECTED = np.float32(1.5), np.float32(2.5)  # T = 1 + (A - B) / (1.5 A + 2.5 B) is the Padé approximant


def fit_variances(
    model: GaussianModel,
    mixture: Spectra,
    context: tuple[np.ndarray, np.ndarray],
    smoothing: tuning.Smoothing,
    stft: STFT,
    gather: bool,
) -> np.ndarray:
    """One round on the talkers' variances, in place.

    `context` is each class's usual spectrum, and its variances in the frame before these, both (classes, bins).
    With `gather`, returns the sums (2, classes, M * M, bins) that `fit_covariances` takes.
    """
    sums = np.zeros((2 * gather, *model.covariances.shape[1:]), np.float32)
    _fit_variances(
        hermitian.typed_size(sums),
        mixture,
        model.covariances,
        model.variances,
        *context,
        _weights(smoothing, stft),
        sums,
    )
    return sums


@cache
def _weights(smoothing: tuning.Smoothing, stft: STFT) -> np.ndarray:
    in_time = min(tuning.NEIGHBOUR_SECONDS / stft.hop_seconds, tuning.MOST_NEIGHBOUR_WEIGHT)
    return np.array([in_time, smoothing.bins, smoothing.pull, carry(smoothing.reach_hz, stft.bin_hz)], np.float32)


def fit_covariances(model: GaussianModel, sums: np.ndarray) -> None:
    """One round, in place. It sharpens a covariance far sooner than an EM step does.

    From the observed sums A and the expected sums B, R moves towards the geometric mean of R A R and B⁻¹.
    """
    _towards_geometric_means(hermitian.typed_size(sums), model.covariances[0], sums[0], sums[1])


@kernel
def _towards_geometric_means(m: Size, covariances: np.ndarray, observed: np.ndarray, expected: np.ndarray) -> None:
    """That mean is T R Tᴴ, where T is like the fourth root of A over B. This takes a rational step for T.

    It is applied to each column of R's Cholesky factor, which single precision can bear.
    """
    parts, bins = covariances.shape[1:]
    difference, total = np.empty((parts, bins), np.float32), np.empty((parts, bins), np.float32)
    left, product = np.empty((parts, bins), np.float32), np.empty((parts, bins), np.float32)
    vectors, scales = np.empty((3, 2 * len(m), bins), np.float32), np.empty((2, bins), np.float32)
    for k in range(len(covariances)):
        trace_of_product(m, covariances[k], observed[k], scales[0])
        trace_of_product(m, covariances[k], expected[k], scales[1])
        for f in range(bins):
            scales[0, f], scales[1, f] = 1 / (abs(scales[0, f]) + TINY), 1 / (abs(scales[1, f]) + TINY)
        for part in range(parts):
            ridge = np.float32(_RIDGE if part < len(m) else 0)
            for f in range(bins):
                a, b = observed[k, part, f] * scales[0, f], expected[k, part, f] * scales[1, f]
                difference[part, f], total[part, f] = a - b, _OBSERVED * a + _EXPECTED * b
                total[part, f] += ridge * (total[part, f] + np.float32(1))
            for f in range(bins):
                left[part, f], covariances[k, part, f] = covariances[k, part, f], 0
        invert(m, total)
        for j in range(len(m)):
            column(m, left, j, vectors[0])
            for f in range(bins):
                scales[0, f] = 1 / max(left[j, f], np.float32(tuning.LEAST_LOADING / 2))
                scales[1, f] = -scales[0, f]
            outer(vectors[0], product)
            add_weighted(product, scales[1], left)
            apply(m, difference, vectors[0], vectors[1])
            apply(m, total, vectors[1], vectors[2])
            for part in range(2 * len(m)):
                for f in range(bins):
                    vectors[2, part, f] += vectors[0, part, f]
            outer(vectors[2], product)
            add_weighted(product, scales[0], covariances[k])
        for f in range(bins):
            scales[0, f] = 0
            for part in range(len(m)):
                scales[0, f] += covariances[k, part, f]
        for part in range(parts):
            loading = np.float32(tuning.LEAST_LOADING if part < len(m) else 0)
            for f in range(bins):
                covariances[k, part, f] = covariances[k, part, f] / scales[0, f] + loading


@subroutine
def _smooth(
    before: np.ndarray, now: np.ndarray, after: np.ndarray, usual: np.ndarray, weights: np.ndarray, scratch: np.ndarray
) -> None:
    in_time, in_frequency, pull, carried = weights[0], weights[1], weights[2], weights[3]
    band = scratch[0]
    for f in range(len(now)):
        band[f] = now[f] + in_time * (before[f] + after[f] - now[f] - now[f])
    for f in range(len(now) - 2):
        now[f + 1] = band[f + 1] + in_frequency * (band[f] + band[f + 2] - band[f + 1] - band[f + 1])
    for f in range(len(now)):
        band[f] = now[f] / usual[f]
    spread(band, carried, scratch[1])
    for f in range(len(now)):
        now[f] *= np.float32(1) - pull + pull * np.sqrt(np.sqrt(band[f] * usual[f] / now[f]))


@kernel
def _fit_variances(
    m: Size,
    mixture: Spectra,
    steps: np.ndarray,
    variances: np.ndarray,
    usual: np.ndarray,
    earlier: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    frames, classes, bins = variances.shape
    inverse, product = np.empty((steps.shape[2], bins), np.float32), np.empty((steps.shape[2], bins), np.float32)
    whitened, scratch = np.empty((mixture.shape[1], bins), np.float32), np.empty((2, bins), np.float32)
    observed, expected, damping = scratch[0], scratch[1], np.float32(tuning.DAMPING)
    for frame in range(frames):
        covariances, now = steps[frame * len(steps) // frames], variances[frame]
        before, after = variances[frame - 1] if frame else earlier, variances[min(frame + 1, frames - 1)]
        for k in range(classes - 1):
            _smooth(before[k], now[k], after[k], usual[k], weights, scratch)
        invert_mixture(m, covariances, now, inverse)
        apply(m, inverse, mixture[frame], whitened)
        outer(whitened, product)
        for k in range(classes if len(sums) else 0):
            add_weighted(product, now[k], sums[0, k])
            add_weighted(inverse, now[k], sums[1, k])
        for k in range(classes - 1):
            variance = now[k]
            trace_of_product(m, covariances[k], product, observed)
            trace_of_product(m, covariances[k], inverse, expected)
            for f in range(bins):
                step = (abs(observed[f]) * variance[f] + damping) / (abs(expected[f]) * variance[f] + damping)
                variance[f] = variance[f] * step + TINY
