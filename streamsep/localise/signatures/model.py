"""Signatures: how a place reaches the microphones, as a covariance in every bin of a cue.

A point's likelihood is the complex angular central Gaussian's (Tyler 1987), which no linear map of the channels
changes. So gains, polarity, mid-side and spacing need no case of their own.
"""

import math
from dataclasses import dataclass

import numpy as np

from streamsep.dsp import hermitian
from streamsep.dsp.compiled import kernel
from streamsep.dsp.hermitian import Size, add_weighted, trace_of_product
from streamsep.dsp.lanes import (
    LANES,
    fetch,
    filled,
    load,
    maximum,
    put,
    registers,
    rough_exp2,
    rough_log2,
    sqrt,
    store,
    total,
)
from streamsep.localise.signatures.cues import BINS, TILES, VIEW_OF_TILE, CueMaker, Cues
from streamsep.tuning import learner as tuning
from streamsep.tuning.learner import TILE_BINS

_TO_NATS = -2 * math.log(2)
_ONLY_HIGH = (np.arange(TILES - LANES, TILES) >= LANES).astype(np.float32)


@dataclass(frozen=True)
class Signatures:
    """Some places. Each array has a row for each."""

    covariances: np.ndarray  # (M * M, BINS), of about unit trace
    inverses: np.ndarray  # of unit determinant
    counts: np.ndarray  # (BINS,), the weight of the points behind them
    gains: np.ndarray  # (M,), of unit length
    delays_ms: np.ndarray  # (M,), from the first channel
    peaks: np.ndarray  # (M - 1,), the GCC-PHAT at those delays, from -1 to 1

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: slice | list[int]) -> "Signatures":
        return Signatures(*(values[rows] for values in vars(self).values()))

    def __add__(self, others: "Signatures") -> "Signatures":
        return Signatures(*map(np.concatenate, zip(vars(self).values(), vars(others).values(), strict=True)))


class Fitter:
    """Makes signatures of the points that places have won. `background` is that of all the sound, and is broad."""

    def __init__(self, maker: CueMaker, channels: int) -> None:
        hertz, self._meter = maker.hertz, maker.delay_meter
        self._radians_per_ms, self._channels = (2e-3 * np.pi * hertz).astype(np.float32), channels
        centres = hertz.reshape(TILES, -1).mean(axis=1)
        near = np.exp(-abs(centres - centres[:, None]) / tuning.NEIGHBOUR_HZ) + tuning.FAR_SHARE
        self._near = (near * np.where(VIEW_OF_TILE[:, None] == VIEW_OF_TILE, 1, 0.2)).astype(np.float32)
        self._pairs = np.triu_indices(channels, 1)
        self._heard = np.zeros((channels**2, BINS), np.float32)
        self.renew_background()

    def hear(self, points: np.ndarray) -> None:
        self._heard *= np.float32(1 - 1 / tuning.REMEMBERED_CUES) ** len(points)
        self._heard += np.einsum("npf,nf->pf", points[:, :-1], points[:, -1])

    def renew_background(self) -> None:
        channels = self._channels
        mean = hermitian.normalised(self._borrowed(self._heard), 0)
        mean[:channels] = mean[:channels] * (1 + tuning.BACKGROUND_INCOHERENCE) + tuning.BACKGROUND_LOADING
        nowhere = np.zeros((1, channels), np.float32)
        self.background = _signatures(mean[None], np.zeros((1, BINS), np.float32), nowhere, nowhere, nowhere[:, 1:])

    def fit(self, points: np.ndarray, before: Signatures, shares: np.ndarray) -> Signatures:
        """One step of Tyler's estimator, from each place's `shares` (cues, places, TILES) of the points.

        A few points cannot fix every bin, so each borrows from its neighbours, with the place's delays taken out.
        """
        channels, background = self._channels, self.background.covariances
        sums = np.zeros((len(before), *points.shape[1:]), np.float32)
        _gather((0,) * channels, points, before.inverses, np.ascontiguousarray(shares), sums)
        counts = sums[:, -1:]
        sums = hermitian.normalised(sums[:, :-1], 0) * counts
        delays_ms = np.zeros((len(sums), channels), np.float32)
        delays_ms[:, 1:], peaks = self._meter.measure(sums, counts)
        radians = (delays_ms[:, self._pairs[1]] - delays_ms[:, self._pairs[0]])[..., None] * self._radians_per_ms
        cosine, sine = np.cos(radians), np.sin(radians)
        around = _turned(self._borrowed(_turned(sums, cosine, -sine)), cosine, sine)
        around = hermitian.normalised(around + tuning.BACKGROUND_POINTS * background, 0)
        covariances = (sums + tuning.BORROWED_POINTS * around) / (counts + tuning.BORROWED_POINTS)
        logs = np.einsum("kmf,kpf->km", np.log(sums[:, :channels] + 1e-9), counts) / (counts.sum(axis=-1) + 1e-9)
        gains = np.exp(logs / 2) / np.sqrt(np.exp(logs).sum(axis=1, keepdims=True))
        return _signatures(covariances + tuning.BLUR * background, counts[:, 0], gains, delays_ms, peaks)

    def _borrowed(self, sums: np.ndarray) -> np.ndarray:
        tiles = (sums.reshape(-1, TILE_BINS) @ np.ones(TILE_BINS, np.float32)).reshape(-1, TILES)
        return (tiles @ self._near).repeat(TILE_BINS, axis=1).reshape(sums.shape)


def _signatures(covariances: np.ndarray, *others: np.ndarray) -> Signatures:
    return Signatures(covariances, hermitian.unit_inverse(covariances), *others)


def _turned(matrices: np.ndarray, cosine: np.ndarray, sine: np.ndarray) -> np.ndarray:
    turned, channels = matrices.copy(), hermitian.size(matrices)
    real, imaginary = matrices[:, channels::2], matrices[:, channels + 1 :: 2]
    turned[:, channels::2], turned[:, channels + 1 :: 2] = (
        real * cosine - imaginary * sine,
        real * sine + imaginary * cosine,
    )
    return turned


def score(points: np.ndarray, signatures: Signatures) -> np.ndarray:
    """The log-likelihoods (cues, places, TILES), up to a term that all places share.

    They are tempered to those of two microphones, since further ones add less than independent evidence.
    """
    scores = np.empty((len(points), len(signatures), TILES), np.float32)
    _score(hermitian.typed_size(signatures.inverses), points, signatures.inverses, scores)
    return scores


@kernel
def _score(m: Size, points: np.ndarray, inverses: np.ndarray, scores: np.ndarray) -> None:
    parts = len(m) * len(m)
    point, inverse = registers(parts + 1), registers(parts)
    for n in range(len(points)):
        for tile in range(TILES):
            fetch(point, parts + 1, points, n, tile * LANES)
            for k in range(len(inverses)):
                fetch(inverse, parts, inverses, k, tile * LANES)
                scores[n, k, tile] = total(_TO_NATS * point[parts] * rough_log2(trace_of_product(m, inverse, point)))


def compete(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each place's share (cues, places, TILES) of the tiles, whose `weights` are (cues, TILES).

    Who wins much of a cue is favoured in the rest of it. That ties the bins of a signature to one talker.
    """
    _compete(np.ascontiguousarray(scores), np.ascontiguousarray(weights), shares := np.empty(scores.shape, np.float32))
    return shares


@kernel
def _compete(scores: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> None:
    places, top, sharpness = scores.shape[1], TILES - LANES, tuning.EVIDENCE_PER_POINT / math.log(2)
    lows, highs, priors = registers(places), registers(places), registers(places)  # two sets of lanes hold the tiles
    for n in range(len(scores)):
        low, high = load(scores, n, 0), load(scores, n, top)
        for k in range(places):
            lows[k], highs[k], priors[k] = load(scores, n, k, 0), load(scores, n, k, top), filled(1)
            low, high = maximum(low, lows[k]), maximum(high, highs[k])
        for k in range(places):
            lows[k] = rough_exp2(maximum(sharpness * (lows[k] - low), -43))
            highs[k] = rough_exp2(maximum(sharpness * (highs[k] - high), -43))
        for left in range(3, -1, -1):
            low = high = filled(0)
            for k in range(places):
                low, high = low + priors[k] * lows[k], high + priors[k] * highs[k]
            if left:
                low, high = load(weights, n, 0) / low, load(weights, n, top) * load(_ONLY_HIGH, 0) / high
                everyone = filled(1e-20)
                for k in range(places):
                    priors[k] *= total(lows[k] * low + highs[k] * high)
                    priors[k] *= sqrt(priors[k])
                    everyone += priors[k]
                for k in range(places):
                    priors[k] = priors[k] / everyone + tuning.LEAST_PRIOR
        for k in range(places):
            store(lows[k] * priors[k] / low, shares, n, k, 0)
            store(highs[k] * priors[k] / high, shares, n, k, top)


def in_context(scores: np.ndarray, shares: np.ndarray, cues: Cues, enough: int) -> np.ndarray:
    """The `shares` again, with each place favoured as far as it has won the cues around.

    That counts for less with fewer than `enough` cues, where it would starve a quiet talker.
    """
    around = cues.pooling()(won(shares, cues.weights)) + np.float32(2 * tuning.LEAST_POINTS)
    weight = tuning.CONTEXT_WEIGHT * min(1, len(cues) / enough) ** 2
    favour = weight * np.log(around / around.max(axis=1, keepdims=True) + tuning.LEAST_CONTEXT)
    return compete(scores + favour[..., None], cues.weights)


def won(shares: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weight (cues, places) that each place has of each cue."""
    return np.einsum("nkt,nt->nk", shares, weights)


@kernel
def _gather(m: Size, points: np.ndarray, inverses: np.ndarray, shares: np.ndarray, sums: np.ndarray) -> None:
    parts = len(m) * len(m)
    point, inverse, summed = registers(parts + 1), registers(parts), registers(parts + 1)
    for n in range(len(points)):
        for k in range(len(inverses)):
            share = np.float32(0)
            for tile in range(TILES):
                share += shares[n, k, tile]
            if share < 3 * tuning.LEAST_PRIOR * TILES:  # most cues are nothing to most places
                continue
            for f in range(0, BINS, LANES):
                fetch(point, parts + 1, points, n, f)
                fetch(inverse, parts, inverses, k, f)
                fetch(summed, parts + 1, sums, k, f)
                weight = shares[n, k, f // LANES] * point[parts]
                add_weighted(m, point, weight / (trace_of_product(m, inverse, point) + 1e-9), summed)
                summed[parts] += weight
                put(summed, parts + 1, sums, k, f)
