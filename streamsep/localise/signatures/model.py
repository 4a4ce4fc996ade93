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
from streamsep.localise.signatures.cues import BINS, TILES, VIEW_OF_TILE, CueMaker
from streamsep.tuning import learner as tuning
from streamsep.tuning.learner import TILE_BINS

# A float's bits, read as an integer, are its logarithm to within 0.06, and far quicker. These are 1, and a factor of e.
_ONE, _E = np.int32(127 << 23), 2**23 / math.log(2)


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
        centres = hertz.reshape(-1, TILES).mean(axis=0)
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
        sums = _gather((0,) * channels, points, before.inverses, np.ascontiguousarray(shares))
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
        tiles = np.ones(TILE_BINS, np.float32) @ sums.reshape(-1, TILE_BINS, TILES)
        return (tiles @ self._near).repeat(TILE_BINS, axis=0).reshape(sums.shape)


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
    return _score(hermitian.typed_size(signatures.inverses), points, signatures.inverses)


@kernel
def _score(m: Size, points: np.ndarray, inverses: np.ndarray) -> np.ndarray:
    scores, fit = np.empty((len(points), len(inverses), TILES), np.float32), np.empty(BINS, np.float32)
    for n in range(len(points)):
        for k in range(len(inverses)):
            trace_of_product(m, inverses[k], points[n], fit)
            for f in range(BINS):
                fit[f] = points[n, -1, f] * np.float32(np.int32(np.float32(fit[f]).view(np.int32) - _ONE))
            for tile in range(TILES):
                total = np.float32(0)
                for f in range(TILE_BINS):
                    total += fit[f * TILES + tile]
                scores[n, k, tile] = np.float32(-2 / _E) * total
    return scores


@kernel
def compete(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each place's share (cues, places, TILES) of the tiles, whose `weights` are (cues, TILES).

    Who wins much of a cue is favoured in the rest of it. That ties the bins of a signature to one talker.
    """
    places, shares = scores.shape[1], np.empty(scores.shape, np.float32)
    prior, scale = np.empty(places, np.float32), np.empty(TILES, np.float32)
    for n in range(len(scores)):
        for tile in range(TILES):
            scale[tile] = scores[n, 0, tile]
        for k in range(places):
            prior[k] = 1
            for tile in range(TILES):
                scale[tile] = max(scale[tile], scores[n, k, tile])
        for k in range(places):
            for tile in range(TILES):
                behind = min(np.float32(tuning.EVIDENCE_PER_POINT) * (scale[tile] - scores[n, k, tile]), np.float32(30))
                shares[n, k, tile] = np.int32(_ONE - np.int32(behind * np.float32(_E))).view(np.float32)
        for left in range(3, -1, -1):
            for tile in range(TILES):
                scale[tile] = 0
            for k in range(places):
                for tile in range(TILES):
                    scale[tile] += prior[k] * shares[n, k, tile]
            if not left:
                break
            for tile in range(TILES):
                scale[tile] = weights[n, tile] / scale[tile]
            total = np.float32(1e-20)
            for k in range(places):
                won = np.float32(0)
                for tile in range(TILES):
                    won += shares[n, k, tile] * scale[tile]
                prior[k] = won * prior[k] * np.sqrt(won * prior[k])
                total += prior[k]
            for k in range(places):
                prior[k] = prior[k] / total + np.float32(tuning.LEAST_PRIOR)
        for k in range(places):
            for tile in range(TILES):
                shares[n, k, tile] *= prior[k] / scale[tile]
    return shares


def won(shares: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weight (cues, places) that each place has of each cue."""
    return np.einsum("nkt,nt->nk", shares, weights)


@kernel
def _gather(m: Size, points: np.ndarray, inverses: np.ndarray, shares: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(inverses), points.shape[1], BINS), np.float32)
    fit, weight = np.empty(BINS, np.float32), np.empty(BINS, np.float32)
    for n in range(len(points)):
        for k in range(len(inverses)):
            total = np.float32(0)
            for tile in range(TILES):
                total += shares[n, k, tile]
            if total < 3 * tuning.LEAST_PRIOR * TILES:  # most cues are nothing to most places
                continue
            trace_of_product(m, inverses[k], points[n], fit)
            for f in range(TILE_BINS):
                for tile in range(TILES):
                    weight[f * TILES + tile] = shares[n, k, tile]
            for f in range(BINS):
                weight[f] *= points[n, -1, f]
                sums[k, -1, f] += weight[f]
                weight[f] /= fit[f] + np.float32(1e-9)
            add_weighted(points[n, :-1], weight, sums[k])
    return sums
