"""Fitting the Gaussian model to the mixture, by the majorisation steps of Sawada, Kameoka, Araki and Ueda (2013).

In place of their low-rank spectra, each round first smooths the variances and draws them towards the talker's
usual spectrum at the level of the surrounding band.
"""

from functools import cache

import numpy as np

from streamsep.dsp import hermitian
from streamsep.dsp.bands import carry, spread
from streamsep.dsp.compiled import kernel
from streamsep.dsp.hermitian import (
    TILE_FRAMES,
    Size,
    add_weighted,
    apply,
    clear,
    column,
    invert,
    normalise,
    outer,
    trace_of_product,
)
from streamsep.dsp.lanes import LANES, fetch, load, maximum, put, registers, sqrt, store, total
from streamsep.dsp.stft import STFT, Spectra
from streamsep.separation.wiener import TINY, GaussianModel, invert_mixture
from streamsep.tuning import separation as tuning

_RIDGE = 1e-5  # on the diagonal of sums, which one frame alone leaves singular
_OBSERVED, _EXPECTED = 1.5, 2.5  # T = 1 + (A - B) / (1.5 A + 2.5 B) is the Padé approximant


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
    scratch = np.empty((2, mixture.shape[-1] + 2), np.float32)
    _smooth(
        model.variances, *context, _weights(smoothing, stft), scratch[0], scratch[1, : mixture.shape[-1] // LANES + 1]
    )
    _fit_variances(hermitian.typed_size(sums), mixture, model.covariances, model.variances, sums)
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
    parts = len(m) * len(m)
    left, product, moved = registers(parts), registers(parts), registers(parts)
    difference, weighted = registers(parts), registers(parts)
    factor, changed, step = registers(2 * len(m)), registers(2 * len(m)), registers(2 * len(m))
    for k in range(len(covariances)):
        for f in range(0, covariances.shape[2], LANES):
            fetch(left, parts, covariances, k, f)
            fetch(difference, parts, observed, k, f)
            fetch(weighted, parts, expected, k, f)
            per_observed = 1 / (abs(trace_of_product(m, left, difference)) + TINY)
            per_expected = 1 / (abs(trace_of_product(m, left, weighted)) + TINY)
            for part in range(parts):
                a, b = difference[part] * per_observed, weighted[part] * per_expected
                difference[part], weighted[part] = a - b, _OBSERVED * a + _EXPECTED * b
                weighted[part] += (_RIDGE if part < len(m) else 0) * (weighted[part] + 1)
            invert(m, weighted)
            clear(parts, moved)
            for j in range(len(m)):
                column(m, left, j, factor)
                scale = 1 / maximum(left[j], tuning.LEAST_LOADING / 2)
                outer(m, factor, product)
                add_weighted(m, product, -scale, left)
                apply(m, difference, factor, changed)
                apply(m, weighted, changed, step)
                for part in range(2 * len(m)):
                    step[part] += factor[part]
                outer(m, step, product)
                add_weighted(m, product, scale, moved)
            normalise(m, tuning.LEAST_LOADING, moved)
            put(moved, parts, covariances, k, f)


@kernel
def _smooth(
    variances: np.ndarray,
    usual: np.ndarray,
    earlier: np.ndarray,
    weights: np.ndarray,
    row: np.ndarray,
    bands: np.ndarray,
) -> None:
    (frames, classes, bins), in_time, in_frequency, pull = variances.shape, weights[0], weights[1], weights[2]
    for frame in range(frames):
        for k in range(classes - 1):
            for f in range(0, bins, LANES):
                now, after = load(variances, frame, k, f), load(variances, min(frame + 1, frames - 1), k, f)
                before = load(variances, frame - 1, k, f) if frame else load(earlier, k, f)
                store(now + in_time * (before + after - 2 * now), row, f + 1)
            row[0], row[bins + 1] = row[1], row[bins]
            for f in range(0, bins, LANES):
                now = load(row, f + 1)
                now += in_frequency * (load(row, f) + load(row, f + 2) - 2 * now)
                store(now, variances, frame, k, f)
                bands[f // LANES] = total(now / load(usual, k, f))
            spread(bands, weights[3])
            for f in range(0, bins, LANES):
                now = load(variances, frame, k, f)
                pulled = now * sqrt(sqrt(bands[f // LANES] * load(usual, k, f) / now))
                store(now + pull * (pulled - now), variances, frame, k, f)


@kernel
def _fit_variances(m: Size, mixture: Spectra, steps: np.ndarray, variances: np.ndarray, sums: np.ndarray) -> None:
    (frames, classes, bins), parts = variances.shape, len(m) * len(m)
    inverse, product, vector, whitened = (
        registers(parts),
        registers(parts),
        registers(2 * len(m)),
        registers(2 * len(m)),
    )
    covariances, now, summed = registers(classes * parts), registers(classes), registers(2 * classes * parts)
    for first in range(0, frames, TILE_FRAMES):
        for f in range(0, bins, LANES):
            fetch(summed, len(sums) * classes * parts, sums, f)
            for frame in range(first, min(first + TILE_FRAMES, frames)):
                fetch(vector, 2 * len(m), mixture, frame, f)
                invert_mixture(m, steps, variances, frame, f, covariances, now, inverse)
                apply(m, inverse, vector, whitened)
                outer(m, whitened, product)
                for k in range(classes if len(sums) else 0):
                    add_weighted(m, product, now[k], summed + k * parts)
                    add_weighted(m, inverse, now[k], summed + (classes + k) * parts)
                for k in range(classes - 1):
                    observed = abs(trace_of_product(m, covariances + k * parts, product)) * now[k] + tuning.DAMPING
                    expected = abs(trace_of_product(m, covariances + k * parts, inverse)) * now[k] + tuning.DAMPING
                    store(now[k] * (observed / expected) + TINY, variances, frame, k, f)
            put(summed, len(sums) * classes * parts, sums, f)
