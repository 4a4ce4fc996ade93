"""What the speech prior is shown of an estimate.

Every feature is a ratio of powers, heard at the microphones where that talker is loud. So neither the level nor the
number of microphones shows in it. The order and the scales belong to the weights.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from streamsep.dsp import hermitian
from streamsep.dsp.compiled import kernel, subroutine
from streamsep.dsp.hermitian import Size, apply, outer, trace_of_product
from streamsep.dsp.stft import Spectra
from streamsep.models.runtime import PATCH_CELLS
from streamsep.separation.wiener import TINY, GaussianModel, invert_mixture

# The network hears up to 8 kHz. Above 2 kHz, where harmonics matter little, a cell pools two bins and then four.
CELL_BINS = np.repeat([1, 2, 4], [128, 64, 64])
_EDGES = np.r_[0, CELL_BINS.cumsum()]
MOST_BINS, LOW_BINS = int(_EDGES[-1]), 128
FEATURES, _LOGS = 16, 12

# What is summed over a cell's bins. A miss is the power that a class's covariance fails to explain.
_OWN, _TOTAL, _REST, _FLOOR, _REAL, _IMAGINARY, _EARLY, _LATE = range(8)
_USUAL, _MISS, _NOISE_MISS, _RIVAL_MISS, _OBSERVED, _EXPECTED, _WIDTH, _CROWDING, _SUMS = range(8, 17)


@dataclass(frozen=True)
class Estimate:
    """All that the prior is shown, in whole patches of cells."""

    mixture: Spectra  # (frames, 2 * M, bins)
    images: Spectra  # (frames, talkers, 2 * M, bins)
    model: GaussianModel  # of those images, and of the steady noise
    usual_power: np.ndarray  # (bins,), of the mixture


def heard_bins(bins: int) -> int:
    return int(_EDGES[::PATCH_CELLS][_EDGES[::PATCH_CELLS] <= bins][-1])


@cache
def cell_of_bin(bins: int) -> np.ndarray:
    return np.repeat(np.arange(len(CELL_BINS)), CELL_BINS)[:bins]


def describe(estimate: Estimate) -> tuple[np.ndarray, np.ndarray]:
    """The network's input (frames, talkers, FEATURES, cells), and the variances that its output scales."""
    (frames, talkers, _, bins), model = estimate.images.shape, estimate.model
    features = np.empty((frames, talkers, FEATURES, cell_of_bin(bins)[-1] + 1), np.float32)
    variances, usual = np.empty_like(model.variances), estimate.usual_power + TINY
    _describe(
        hermitian.typed_size(model.covariances),
        estimate.mixture,
        estimate.images,
        model.covariances,
        hermitian.unit_inverse(model.covariances),
        model.variances,
        usual,
        features,
        variances,
    )
    logs = features[:, :, :_LOGS]
    np.log(logs, out=logs)
    logs *= np.float32(0.3)
    return features, variances


@kernel
def _describe(
    m: Size,
    mixture: Spectra,
    images: Spectra,
    steps: np.ndarray,
    inverses: np.ndarray,
    variances: np.ndarray,
    usual: np.ndarray,
    features: np.ndarray,
    starts: np.ndarray,
) -> None:
    frames, classes, bins = variances.shape
    matrices, vectors = np.empty((2, steps.shape[2], bins), np.float32), np.empty((2, 2 * len(m), bins), np.float32)
    misses, sums = np.empty((classes, bins), np.float32), np.empty((_SUMS, bins), np.float32)
    places = np.empty((classes, 2, bins), np.float32)
    inverse, product, whitened, rest, level = matrices[0], matrices[1], vectors[0], vectors[1], np.float32(0)
    for f in range(min(bins, LOW_BINS)):
        level += usual[f] / np.float32(LOW_BINS)
    for frame in range(frames):
        step, now, start, x = frame * len(steps) // frames, variances[frame], starts[frame], mixture[frame]
        if not frame or step != (frame - 1) * len(steps) // frames:
            _compare_places(m, steps[step], inverses[step], sums[0], places)
        outer(x, product)
        for k in range(classes):
            trace_of_product(m, inverses[step, k], product, misses[k])
        _start_from(x, images[frame], now, usual, rest, start)
        invert_mixture(m, steps[step], now, inverse)
        apply(m, inverse, x, whitened)
        outer(whitened, product)
        for k in range(classes - 1):
            _hear(x, images[frame, k], rest, steps[step, k], steps[step, -1], sums)
            trace_of_product(m, steps[step, k], product, sums[_OBSERVED])
            trace_of_product(m, steps[step, k], inverse, sums[_EXPECTED])
            for f in range(bins):
                sums[_FLOOR, f] *= now[-1, f]
            for row in range(_OBSERVED, _EXPECTED + 1):
                for f in range(bins):
                    sums[row, f] *= now[k, f]
            for row, values in enumerate((usual, misses[k], misses[-1], misses[-1])):
                for f in range(bins):
                    sums[_USUAL + row, f] = values[f]
            for other in range(classes - 1):
                for f in range(bins * (other != k)):
                    sums[_RIVAL_MISS, f] = min(sums[_RIVAL_MISS, f], misses[other, f])
            for row in range(2):
                for f in range(bins):
                    sums[_WIDTH + row, f] = places[k, row, f]
            _pool(sums)
            _ratios(sums, np.float32(len(m)), level, features[frame, k])


@subroutine
def _compare_places(m: Size, covariances: np.ndarray, inverses: np.ndarray, gap: np.ndarray, out: np.ndarray) -> None:
    """How broad each talker's covariance is, and how near the others' are to it."""
    for k in range(len(covariances) - 1):
        width, crowding = out[k, 0], out[k, 1]
        trace_of_product(m, inverses[k], covariances[k], width)
        for f in range(len(gap)):
            crowding[f] = 0
        for other in range(len(covariances) - 1):
            trace_of_product(m, inverses[k], covariances[other], gap)
            for f in range(len(gap) * (other != k)):
                crowding[f] += width[f] / gap[f]


@subroutine
def _start_from(
    x: Spectra, images: Spectra, variances: np.ndarray, usual: np.ndarray, rest: Spectra, start: np.ndarray
) -> None:
    """What the talkers leave of the mixture, and variances in which no class is ruled out."""
    total, noise = start[0], start[-1]
    for f in range(len(total)):
        total[f], noise[f] = np.float32(1e-6) * usual[f], variances[-1, f]
    for part in range(len(x)):
        for f in range(len(total)):
            rest[part, f] = x[part, f]
        for k in range(len(images)):
            for f in range(len(total)):
                rest[part, f] -= images[k, part, f]
        for f in range(len(total)):
            total[f] += x[part, f] * x[part, f]
            noise[f] += rest[part, f] * rest[part, f]
    for k in range(len(images), -1, -1):
        share, own = (np.float32(3e-3), noise) if k == len(images) else (np.float32(1e-2), variances[k])
        for f in range(len(total)):
            start[k, f] = own[f] + share * total[f]


@subroutine
def _hear(x: Spectra, image: Spectra, rest: Spectra, own: np.ndarray, noise: np.ndarray, sums: np.ndarray) -> None:
    """Sums over the microphones, each weighted by its share of the talker."""
    bins = x.shape[1]
    for row in range(_USUAL):
        for f in range(bins):
            sums[row, f] = 0
    for channel in range(len(x) // 2):
        weight, a, b = own[channel], image[2 * channel], image[2 * channel + 1]
        for row, sound in enumerate((image, x, rest)):
            c, d = sound[2 * channel], sound[2 * channel + 1]
            for f in range(bins):
                sums[row, f] += weight[f] * (c[f] * c[f] + d[f] * d[f])
        for f in range(bins):
            sums[_FLOOR, f] += weight[f] * noise[channel, f]
        # The phase against the mixture's, and against the next bin's, which tells when in the frame the sound is.
        for row, c, d in ((_REAL, x[2 * channel], x[2 * channel + 1]), (_EARLY, a[1:], b[1:])):
            for f in range(len(c)):
                sums[row, f] += weight[f] * (a[f] * c[f] + b[f] * d[f])
            for f in range(len(c)):
                sums[row + 1, f] += weight[f] * (a[f] * d[f] - b[f] * c[f])


@subroutine
def _pool(sums: np.ndarray) -> None:
    """From bins to cells, in place: the pairs above LOW_BINS, and then the pairs of those an octave up."""
    count = sums.shape[1]
    for first in (LOW_BINS, LOW_BINS * 3 // 2):
        count = first + (count - first) // 2
        for row in range(len(sums)):
            values = sums[row, first:]
            for f in range(count - first):
                values[f] = np.float32(0.5) * (values[2 * f] + values[2 * f + 1])


@subroutine
def _ratios(sums: np.ndarray, channels: np.float32, level: np.float32, out: np.ndarray) -> None:
    cells, one, least = out.shape[1], np.float32(1), np.float32(1e-5)
    own, total, usual, miss = sums[_OWN], sums[_TOTAL], sums[_USUAL], sums[_MISS]
    for f in range(cells):
        total[f] += np.float32(1e-6) * usual[f]
    for f in range(cells):
        out[1, f] = abs(total[f] + own[f] - np.float32(2) * sums[_REAL, f]) / total[f] + least
    for feature, row in ((0, _OWN), (2, _REST), (3, _FLOOR)):
        for f in range(cells):
            out[feature, f] = sums[row, f] / total[f] + least
    for f in range(cells):
        out[4, f], out[5, f] = channels * total[f] / usual[f] + least, usual[f] / level + least
    for row in range(_NOISE_MISS, _RIVAL_MISS + 1):
        for f in range(cells):
            out[row - 4, f] = (abs(sums[row, f]) + least * total[f]) / (abs(miss[f]) + least * total[f])
    for row in range(_OBSERVED, _SUMS):
        scale = np.float32(10 if row >= _WIDTH else 1)
        for f in range(cells):
            out[row - 4, f] = scale * abs(sums[row, f]) + np.float32(1e-3)
    for f in range(cells):
        scale = one / (np.sqrt(own[f] * out[1, f] * total[f]) + np.float32(5e-4) * total[f])
        out[12, f], out[13, f] = (sums[_REAL, f] - own[f]) * scale, sums[_IMAGINARY, f] * scale
    for f in range(cells):
        early, late = sums[_EARLY, f] / total[f], sums[_LATE, f] / total[f]
        scale = one / (np.sqrt(early * early + late * late) + np.float32(0.3) * out[0, f])
        out[14, f], out[15, f] = early * scale, late * scale
