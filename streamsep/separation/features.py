"""What the speech prior is shown of an estimate.

Every feature is a ratio of powers, so neither the level nor the number of microphones shows in it. The order and the
scales belong to the weights.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from streamsep.dsp import hermitian
from streamsep.dsp.compiled import kernel, subroutine
from streamsep.dsp.hermitian import Size, clear, invert, outer, squared_length, trace_of_product
from streamsep.dsp.lanes import (
    LANES,
    Lanes,
    Registers,
    fetch,
    filled,
    floor,
    load,
    put,
    registers,
    rough_log2,
    sqrt,
    store,
    sums_of_pairs,
)
from streamsep.dsp.stft import Spectra
from streamsep.models.runtime import PATCH_CELLS
from streamsep.separation.wiener import TINY, GaussianModel

# The network hears up to 8 kHz. Above 2 kHz, where harmonics matter little, a cell pools four bins and then eight.
CELL_BINS = np.repeat([1, 4, 8], [128, 32, 32])
_EDGES = np.r_[0, CELL_BINS.cumsum()]
MOST_BINS, LOW_BINS = int(_EDGES[-1]), 128
FEATURES = 16

# What is summed over a cell's bins. `Near` weighs each microphone by its share of the talker. A `fit` is high where a
# beam that cancels a class lets little of the mixture through.
_OWN, _RIVAL, _RIVAL_FIT, _NEAR_OWN, _NEAR_TOTAL, _NEAR_REST, _NEAR_FLOOR = range(7)
_TOTAL, _NOISE, _USUAL, _WIDTH, _CROWDING, _FIT, _NOISE_FIT, _SUMS = range(7, 15)
_RATIOS = np.array([
    (_OWN, _TOTAL), (_RIVAL, _TOTAL), (_TOTAL, _USUAL), (_NOISE, _TOTAL),
    (_NEAR_OWN, _NEAR_TOTAL), (_NEAR_REST, _NEAR_TOTAL), (_NEAR_FLOOR, _NEAR_TOTAL), (_NEAR_TOTAL, _TOTAL),
])  # fmt: skip
_SCALED, _SCALES = np.array([_FIT, _RIVAL_FIT, _WIDTH, _CROWDING, _NOISE_FIT]), np.array([1 / 30, 1 / 30, 30, 0.1, 0.3])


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
    sums, places = np.empty((talkers, _SUMS, bins), np.float32), np.empty((talkers + 1, 2, bins), np.float32)
    size, inverses = hermitian.typed_size(model.covariances), np.empty_like(model.covariances[0])
    sound = estimate.mixture, estimate.images, model.covariances, model.variances, usual
    _describe(size, *sound, float(usual[:LOW_BINS].mean()), inverses, places, sums, features, variances)
    return features, variances


@kernel
def _describe(
    m: Size,
    mixture: Spectra,
    images: Spectra,
    steps: np.ndarray,
    variances: np.ndarray,
    usual: np.ndarray,
    level: float,
    inverses: np.ndarray,
    places: np.ndarray,
    sums: np.ndarray,
    features: np.ndarray,
    starts: np.ndarray,
) -> None:
    (frames, classes, bins), parts, talkers = variances.shape, len(m) * len(m), len(sums)
    x, rest, image = registers(2 * len(m)), registers(2 * len(m)), registers(2 * len(m))
    product, matrix, summed, fits = registers(parts), registers(parts), registers(_SUMS), registers(classes)
    for frame in range(frames):
        step = frame * len(steps) // frames
        if not frame or step != (frame - 1) * len(steps) // frames:
            _compare_places(m, steps[step], matrix, product, inverses, places)
        for f in range(0, bins, LANES):
            fetch(x, 2 * len(m), mixture, frame, f)
            fetch(rest, 2 * len(m), mixture, frame, f)
            for k in range(talkers):
                fetch(image, 2 * len(m), images, frame, k, f)
                for part in range(2 * len(m)):
                    rest[part] -= image[part]
            summed[_USUAL], steady = load(usual, f), load(variances, frame, talkers, f)
            total = summed[_TOTAL] = squared_length(m, x) + 1e-6 * summed[_USUAL]
            summed[_NOISE] = squared_length(m, rest) + steady + 1e-6 * summed[_USUAL]
            store(summed[_NOISE] + 1e-4 * total, starts, frame, talkers, f)
            outer(m, x, product)
            for k in range(classes):
                fetch(matrix, parts, inverses, k, f)
                fits[k] = total / (abs(trace_of_product(m, matrix, product)) * load(places, k, 0, f) + 1e-4 * total)
            for k in range(talkers):
                fetch(image, 2 * len(m), images, frame, k, f)
                fetch(matrix, len(m), steps, step, k, f)
                fetch(product, len(m), steps, step, talkers, f)
                _hear(m, x, image, rest, matrix, product, steady, summed)
                fetch(summed + _WIDTH, 2, places, k, f)
                summed[_FIT], summed[_NOISE_FIT], summed[_RIVAL_FIT] = fits[k], fits[talkers], filled(1)
                for other in range(talkers):
                    summed[_RIVAL_FIT] += fits[other] * (0 if other == k else 1)
                store(summed[_OWN] + 1e-2 * total, starts, frame, k, f)
                put(summed, _SUMS, sums, k, f)
        for k in range(talkers):
            _pool(sums[k])
            _ratios(sums[k], level, summed, features[frame, k])


@subroutine
def _compare_places(
    m: Size, covariances: np.ndarray, own: Registers, other: Registers, inverses: np.ndarray, out: np.ndarray
) -> None:
    """Each class's inverse, its width, which is about its weakest eigenvalue, and how near other talkers are to it."""
    classes, parts, bins = covariances.shape
    for k in range(classes):
        for f in range(0, bins, LANES):
            fetch(own, parts, covariances, k, f)
            invert(m, own)
            put(own, parts, inverses, k, f)
            narrowness, crowding = filled(0), filled(1)
            for channel in range(len(m)):
                narrowness += own[channel]
            for talker in range(classes - 1):
                if talker != k:
                    fetch(other, parts, covariances, talker, f)
                    crowding += 1 / (abs(trace_of_product(m, own, other) / narrowness) + 1e-3)
            store(1 / narrowness, out, k, 0, f)
            store(crowding, out, k, 1, f)


@subroutine
def _hear(
    m: Size,
    x: Registers,
    image: Registers,
    rest: Registers,
    own: Registers,
    noise: Registers,
    steady: Lanes,
    sums: Registers,
) -> None:
    """The sums over the microphones. `own` and `noise` are the diagonals of those covariances."""
    clear(_TOTAL, sums)
    for part in range(2 * len(m)):
        weight, heard, others = own[part // 2], image[part], x[part] - image[part]
        sums[_OWN] += heard * heard
        sums[_RIVAL] += others * others
        sums[_NEAR_OWN] += weight * heard * heard
        sums[_NEAR_TOTAL] += weight * x[part] * x[part]
        sums[_NEAR_REST] += weight * rest[part] * rest[part]
        sums[_NEAR_FLOOR] += weight * noise[part // 2] * steady * 0.5


@subroutine
def _pool(sums: np.ndarray) -> None:
    """From bins to cells, in place: by pairs, twice above LOW_BINS and once more an octave up."""
    count = sums.shape[1]
    for first in (LOW_BINS, LOW_BINS, LOW_BINS * 5 // 4):
        count = first + (count - first) // 2
        for row in range(_SUMS):
            for f in range(first, count, LANES):
                low = 2 * f - first
                store(0.5 * sums_of_pairs(load(sums, row, low), load(sums, row, low + LANES)), sums, row, f)


@subroutine
def _ratios(sums: np.ndarray, level: float, held: Registers, out: np.ndarray) -> None:
    for f in range(0, out.shape[1], LANES):
        fetch(held, _SUMS, sums, f)
        own, rival, total = held[_OWN], held[_RIVAL], held[_TOTAL]
        held[_NEAR_TOTAL] += 1e-4 * total
        for feature in range(len(_RATIOS)):
            store(_compressed(held[_RATIOS[feature, 0]] / held[_RATIOS[feature, 1]]), out, feature, f)
        for feature in range(len(_SCALED)):
            store(_compressed(held[_SCALED[feature]] * _SCALES[feature]), out, len(_RATIOS) + feature, f)
        store(_compressed(held[_USUAL] / level), out, FEATURES - 3, f)
        store((total - own - rival) / (2 * sqrt(own) * sqrt(rival) + 1e-3 * total), out, FEATURES - 2, f)
        store(2 * own / (own + rival + 1e-6 * held[_USUAL]) - 1, out, FEATURES - 1, f)


@subroutine
def _compressed(ratio: Lanes) -> Lanes:
    """0.3 times the natural logarithm, to within 0.002."""
    octaves = rough_log2(ratio + 1e-4)
    part = octaves - floor(octaves)
    return 0.20794 * (octaves + 0.3466 * part * (1 - part))
