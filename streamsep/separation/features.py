"""What the speech prior is shown of an estimate.

Every feature is a ratio of powers, so neither the level nor the number of microphones shows in it. The order and the
scales belong to the weights.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from streamsep.dsp import hermitian
from streamsep.dsp.compiled import kernel, subroutine
from streamsep.dsp.hermitian import Size, outer, trace_of_product
from streamsep.dsp.stft import Spectra
from streamsep.models.runtime import PATCH_CELLS
from streamsep.separation.wiener import TINY, GaussianModel

# The network hears up to 8 kHz. Above 2 kHz, where harmonics matter little, a cell pools two bins and then four.
CELL_BINS = np.repeat([1, 2, 4], [128, 64, 64])
_EDGES = np.r_[0, CELL_BINS.cumsum()]
MOST_BINS, LOW_BINS = int(_EDGES[-1]), 128
FEATURES, _LOGS = 16, 14

# What is summed over a cell's bins. `Near` weighs each microphone by its share of the talker. A `fit` is high where a
# beam that cancels a class lets little of the mixture through.
_OWN, _RIVAL, _RIVAL_FIT, _NEAR_OWN, _NEAR_TOTAL, _NEAR_REST, _NEAR_FLOOR = range(7)
_TOTAL, _NOISE, _USUAL, _WIDTH, _CROWDING, _FIT, _NOISE_FIT, _SUMS = range(7, 15)
_RATIOS = (
    (_OWN, _TOTAL), (_RIVAL, _TOTAL), (_TOTAL, _USUAL), (_NOISE, _TOTAL),
    (_NEAR_OWN, _NEAR_TOTAL), (_NEAR_REST, _NEAR_TOTAL), (_NEAR_FLOOR, _NEAR_TOTAL), (_NEAR_TOTAL, _TOTAL),
)  # fmt: skip
_SCALED = ((_FIT, 1 / 30), (_RIVAL_FIT, 1 / 30), (_WIDTH, 30.0), (_CROWDING, 0.1), (_NOISE_FIT, 0.3))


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
        hermitian.inverse(model.covariances),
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
    product, rest = np.empty((steps.shape[2], bins), np.float32), np.empty((2 * len(m), bins), np.float32)
    fits, sums = np.empty((classes + 1, bins), np.float32), np.empty((_SUMS, bins), np.float32)
    places, level = np.empty((classes, 2, bins), np.float32), np.float32(0)
    for f in range(min(bins, LOW_BINS)):
        level += usual[f] / np.float32(LOW_BINS)
    for frame in range(frames):
        step, now, start, x = frame * len(steps) // frames, variances[frame], starts[frame], mixture[frame]
        if not frame or step != (frame - 1) * len(steps) // frames:
            _compare_places(m, steps[step], inverses[step], sums[0], places)
        total, noise = fits[-1], start[-1]
        _leftover(x, images[frame], now[-1], usual, rest, total, noise)
        outer(x, product)
        for k in range(classes):
            trace_of_product(m, inverses[step, k], product, fits[k])
            for f in range(bins):
                fits[k, f] = total[f] / (abs(fits[k, f]) * places[k, 0, f] + np.float32(1e-4) * total[f])
        for k in range(classes - 1):
            _hear(x, images[frame, k], rest, steps[step, k], steps[step, -1], now[-1], sums)
            for row, values in enumerate((total, noise, usual, places[k, 0], places[k, 1], fits[k], fits[-2])):
                for f in range(bins):
                    sums[_TOTAL + row, f] = values[f]
            for other in range(classes - 1):
                for f in range(bins * (other != k)):
                    sums[_RIVAL_FIT, f] += fits[other, f]
            for f in range(bins):
                start[k, f] = sums[_OWN, f] + np.float32(1e-2) * total[f]
            _pool(sums)
            _ratios(sums, level, features[frame, k])
        for f in range(bins):
            noise[f] += np.float32(1e-4) * total[f]


@subroutine
def _compare_places(m: Size, covariances: np.ndarray, inverses: np.ndarray, gap: np.ndarray, out: np.ndarray) -> None:
    """Each class's width, which is about its weakest eigenvalue, and how near the other talkers are to it."""
    for k in range(len(covariances)):
        width, crowding = out[k, 0], out[k, 1]
        for f in range(len(gap)):
            width[f], crowding[f] = 0, 1
        for channel in range(len(m)):
            for f in range(len(gap)):
                width[f] += inverses[k, channel, f]
        for f in range(len(gap)):
            width[f] = np.float32(1) / width[f]
        for other in range(len(covariances) - 1):
            trace_of_product(m, inverses[k], covariances[other], gap)
            for f in range(len(gap) * (other != k)):
                crowding[f] += np.float32(1) / (abs(gap[f] * width[f]) + np.float32(1e-3))


@subroutine
def _leftover(
    x: Spectra,
    images: Spectra,
    floor: np.ndarray,
    usual: np.ndarray,
    rest: Spectra,
    total: np.ndarray,
    noise: np.ndarray,
) -> None:
    """What the talkers leave of the mixture, the mixture's power, and the noise's."""
    for f in range(len(total)):
        total[f], noise[f] = np.float32(1e-6) * usual[f], floor[f] + np.float32(1e-6) * usual[f]
    for part in range(len(x)):
        for f in range(len(total)):
            rest[part, f] = x[part, f]
        for k in range(len(images)):
            for f in range(len(total)):
                rest[part, f] -= images[k, part, f]
        for f in range(len(total)):
            total[f] += x[part, f] * x[part, f]
            noise[f] += rest[part, f] * rest[part, f]


@subroutine
def _hear(
    x: Spectra, image: Spectra, rest: Spectra, own: np.ndarray, noise: np.ndarray, floor: np.ndarray, sums: np.ndarray
) -> None:
    """The sums over the microphones."""
    bins = x.shape[1]
    for row in range(_TOTAL):
        for f in range(bins):
            sums[row, f] = row == _RIVAL_FIT
    for part in range(len(x)):
        weight, heard = own[part // 2], image[part]
        for f in range(bins):
            sums[_OWN, f] += heard[f] * heard[f]
        for f in range(bins):
            sums[_RIVAL, f] += (x[part, f] - heard[f]) ** 2
        for row, sound in enumerate((heard, x[part], rest[part])):
            for f in range(bins):
                sums[_NEAR_OWN + row, f] += weight[f] * sound[f] * sound[f]
        for f in range(bins * (part % 2)):
            sums[_NEAR_FLOOR, f] += weight[f] * noise[part // 2, f] * floor[f]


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
def _ratios(sums: np.ndarray, level: np.float32, out: np.ndarray) -> None:
    cells, least, own, rival, total = out.shape[1], np.float32(1e-4), sums[_OWN], sums[_RIVAL], sums[_TOTAL]
    for f in range(cells):
        sums[_NEAR_TOTAL, f] += least * total[f]
    for feature, (above, below) in enumerate(_RATIOS):
        for f in range(cells):
            out[feature, f] = sums[above, f] / sums[below, f] + least
    for feature, (row, scale) in enumerate(_SCALED):
        for f in range(cells):
            out[len(_RATIOS) + feature, f] = sums[row, f] * np.float32(scale) + least
    for f in range(cells):
        out[-3, f] = sums[_USUAL, f] / level + least
    for f in range(cells):
        spread = np.float32(2) * np.sqrt(own[f] * rival[f]) + np.float32(1e-3) * total[f]
        out[-2, f] = (total[f] - own[f] - rival[f]) / spread
    for f in range(cells):
        out[-1, f] = np.float32(2) * own[f] / (own[f] + rival[f] + np.float32(1e-6) * sums[_USUAL, f]) - np.float32(1)
