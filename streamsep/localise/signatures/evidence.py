"""What the judge is told of a place: how it fares against its nearest rival, band by band and from moment to moment.

Two talkers differ in every band at once, and alternate with little between them. Two halves of one talker differ
in some bands, or by the phoneme, or pass through each other. No value depends on the overall level.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamsep.dsp import hermitian
from streamsep.localise.signatures.cues import Cues
from streamsep.localise.signatures.model import Signatures, won
from streamsep.tuning.learner import BORROWED_POINTS, TILE_BINS

# The tiles in six bands: the low, middle and high of each view.
_BANDS = np.eye(6, dtype=np.float32).repeat([2, 4, 6, 4, 6, 6], axis=0)
_BANDS_OF_BINS = _BANDS.repeat(TILE_BINS, axis=0) / (TILE_BINS * _BANDS.sum(axis=0))
_LAGS = np.array([1, 2, 4, 10, 25])  # in cues: from a phoneme to a turn
_LEANINGS = np.linspace(-1.5, 1.5, 9, dtype=np.float32)
_STEPS, _WIDTHS = 360, np.array([1, 3, 9])  # of a histogram over the pan or the delay
_TURNS = ((np.arange(_STEPS) - np.arange(_STEPS)[:, None] + _STEPS // 2) % _STEPS - _STEPS // 2).astype(np.float32)
_ABOVE = np.triu_indices(6 + 1 + len(_LAGS) + 4, 1)


@dataclass(frozen=True)
class Contest:
    """How some places divide the cues. The last of them is the background."""

    signatures: Signatures
    scores: np.ndarray  # (cues, places, TILES)
    shares: np.ndarray  # the same shape

    @cached_property
    def held(self) -> np.ndarray:
        """The score (cues, TILES) of whoever holds each tile."""
        return np.einsum("nkt,nkt->nt", self.shares, self.scores)

    def rival(self, place: int, cues: Cues) -> int:
        """The other place that explains this one's sound best, or the background if there is no other."""
        own = self.shares[:, place] * (cues.weights > 0)
        fits = np.einsum("nkt,nt->k", self.scores[:, :-1], own)
        fits[place] = -np.inf
        return int(fits.argmax()) if len(fits) > 1 else 1


def describe(contest: Contest, cues: Cues, place: int, rival: int) -> np.ndarray:
    """The judge's inputs. Their order and their scales are part of its weights."""
    pair, weights, signatures = [place, rival], cues.weights, contest.signatures[[place, rival, -1]]
    scores, shares = contest.scores[:, pair].swapaxes(0, 1), contest.shares[:, pair].swapaxes(0, 1)
    taken, advantage = shares * weights, scores[0] - scores[1]
    best_other = np.delete(contest.scores, place, axis=1).max(axis=1)

    # Each of the two in each band.
    masses = taken.sum(axis=1) @ _BANDS + 1
    margins = np.stack([[advantage, -advantage], scores - contest.scores[:, -1], scores - best_other])
    gains = np.einsum("mpnt,pnt->mpt", margins, shares) @ _BANDS / masses
    counts, covariances = signatures.counts[:2], signatures.covariances
    fitted = (counts / (counts + BORROWED_POINTS)) @ _BANDS_OF_BINS
    channels = hermitian.size(covariances)
    logs = np.log(covariances[:, :channels])
    coherence = (logs.mean(axis=1) - np.log(hermitian.mean_eigenvalue(covariances)[:, 0])) @ _BANDS_OF_BINS
    balance = (logs - logs.mean(axis=1, keepdims=True)) @ _BANDS_OF_BINS
    # Two voices fill different bins, above all with their lowest harmonics.
    filled = np.sqrt((counts + 0.01) / ((counts + 0.01) @ _BANDS_OF_BINS @ (_BANDS_OF_BINS > 0).T))
    unlike = np.log((filled[0] - filled[1]) ** 2 @ _BANDS_OF_BINS + 1e-3)
    apart = np.abs(balance[0] - balance[1:]).max(axis=1)

    # Each cue's leaning, from -1 at the rival's usual to 1 at this place's.
    both, usual = shares.sum(axis=0), (gains[0] * masses).sum(axis=1) / masses.sum(axis=1)
    middle, reach = (usual[0] - usual[1]) / 2, abs(usual.sum()) / 2 + np.float32(1e-3)
    pulls, sizes = (both * (advantage - middle * weights) / reach) @ _BANDS, (both * weights) @ _BANDS
    leaning = (pulls.sum(axis=1) / (sizes.sum(axis=1) + 4)).clip(-1.5, 1.5)
    by_cue, totals = taken.sum(axis=2), weights @ _BANDS
    total, numbers = totals.sum(axis=1), cues.numbers
    order = np.argsort(numbers)
    earlier = order[np.searchsorted(numbers[order], numbers - _LAGS[:, None])]
    known = numbers[earlier] == numbers - _LAGS[:, None]
    loudness, age = np.log(cues.powers), np.log(numbers[order[-1]] + 2 - numbers)
    traits = np.stack([loudness - loudness.mean(), age, totals[:, :3].sum(axis=1) / total, totals[:, 2] / total])
    table = np.vstack([np.tanh(pulls / (sizes + 2)).T, leaning, leaning[earlier] * known, traits])
    each = by_cue / (by_cue.sum(axis=1, keepdims=True) + 1e-9)
    evenly = each.mean(axis=0)
    table -= (table @ evenly)[:, None]
    moments = (table * evenly) @ table.T
    spreads = np.sqrt(moments.diagonal() + 1e-4)
    histogram = np.maximum(0, 1 - abs(leaning - _LEANINGS[:, None]) / (_LEANINGS[1] - _LEANINGS[0])) @ each.T

    # What the cues that each one wins are like.
    purity = by_cue / total
    values = np.vstack([traits, np.log(total), purity, purity[0][earlier] * known, purity[1][earlier] * known, known])
    means = values @ each.T
    deviations = np.sqrt(abs(values[:7] ** 2 @ each.T - means[:7] ** 2))
    ranked = np.sort(by_cue * purity**2, axis=1)[:, ::-1].cumsum(axis=1)[
        :, np.minimum([0, 3, 15, 1000], len(total) - 1)
    ]
    lag_ms = abs(signatures.delays_ms[0] - signatures.delays_ms[1]).max()
    sizes = [len(cues), len(contest.signatures), 1 + 100 * lag_ms, total.sum(), *(1 / ((each**2).sum(axis=1) + 1e-3))]
    parts = (
        np.log(masses), np.arcsinh(4 * gains), np.arcsinh(gains[0] * masses / 20), fitted, coherence, unlike, apart,
        abs(balance).max(axis=1).mean(axis=1), spreads, (moments / spreads / spreads[:, None])[_ABOVE],
        np.sqrt(histogram), means, deviations, np.log1p(ranked), np.log(sizes), abs(signatures.peaks[:2]).mean(axis=1),
        [(signatures.peaks[0] * signatures.peaks[1]).min(), np.sort(traits[0])[len(cues) * 9 // 10]],
        _peaks(contest, cues, pair), np.log([channels / 2, 1 + (channels > 2)]),
        _pitches(cues.fundamentals[order], (by_cue * purity**2)[:, order]),
    )  # fmt: skip
    return np.concatenate([np.ravel(part) for part in parts], dtype=np.float32)


def _pitches(fundamentals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How unlike in pitch the earlier and the later cues of the two are. `weights` (2, cues) are in order of time."""
    early = weights * (weights.cumsum(axis=1) < weights.sum(axis=1, keepdims=True) / 2)
    means = np.concatenate([early, weights - early, weights]) @ fundamentals + np.float32(1e-6)
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    return np.log(1.001 - (means @ means.T)[[0, 0, 0, 1, 1, 2, 4], [1, 2, 3, 2, 3, 3, 5]])


def _peaks(contest: Contest, cues: Cues, pair: list[int]) -> np.ndarray:
    """Whether each of the two has a peak of its own among the pans and the delays, and whether any place has two."""
    places, sums = contest.shares.shape[1], []
    by_pan = cues.pure_owners(contest.shares), 2 * cues.pans, 1 / (1 + cues.pan_variances)
    by_delay = won(contest.shares, cues.weights).argmax(axis=1), cues.delay_steps, cues.sharpness
    for owners, values, weights in by_pan, by_delay:
        cells = owners * _STEPS + np.rint(values).astype(int) + _STEPS * (values < -0.5)
        sums.append(np.bincount(cells.ravel(), weights.ravel(), places * _STEPS).reshape(places, _STEPS))
    running = np.stack(sums, axis=1).take(np.arange(-16, _STEPS + 16), axis=2, mode="wrap").cumsum(axis=2)
    boxes = [running[..., 16 + width :][..., :_STEPS] - running[..., 15 - width :][..., :_STEPS] for width in _WIDTHS]
    heights = np.stack(boxes, axis=2, dtype=np.float32) + np.float32(0.1)  # (places, axes, widths, steps)
    turns = _TURNS[heights.argmax(axis=3)]
    distances, everyone = abs(turns), heights.sum(axis=0)
    away, detours = distances > 3 * _WIDTHS[:, None], distances[pair].sum(axis=0)
    between = (turns[pair[0]] * turns[pair[1]] <= 0) & (detours <= _STEPS // 2)
    values = [
        *heights[pair].max(axis=3), *(heights * away)[pair].max(axis=3), *(everyone * (turns[pair] == 0)).max(axis=3),
        np.where(between, everyone, 1e4).min(axis=2), detours.min(axis=2),
        (everyone * away[: max(1, places - 1)].all(axis=0)).max(axis=2), everyone.max(axis=2),
        *heights[pair].mean(axis=3) * 10,
    ]  # fmt: skip
    return np.log1p(np.stack(values, axis=1))
