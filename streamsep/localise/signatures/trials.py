"""Where a new place might be: a signature is grown from a seed of sound, or a place is split in two."""

import numpy as np

from streamsep.dsp import hermitian
from streamsep.localise.signatures.cues import TILES, Cues
from streamsep.localise.signatures.evidence import Contest
from streamsep.localise.signatures.model import Fitter, Signatures, compete, score, won
from streamsep.tuning import learner as tuning


def seeds(contest: Contest, cues: Cues, rng: np.random.Generator, turn: int) -> np.ndarray:
    """The tiles (cues, SEEDS, TILES) of a few seeds, most likely from the sound that is explained worst.

    In turn, a seed is one cue, the cues at one delay, or the pure points at one pan.
    """
    tiles = np.zeros((len(cues), tuning.SEEDS, TILES), np.float32)
    if turn % 4 == 2:
        owners, sure = cues.pure_owners(contest.shares).ravel(), 1 / (1 + cues.pan_variances.ravel().astype(float))
        pans = _drawn(rng, cues.pans.ravel(), sure * _astray(owners, cues.pans.ravel(), sure, tuning.SEED_DEGREES))
        cue, seed, point = np.nonzero(abs(cues.pans[:, None] - pans[:, None]) < tuning.SEED_DEGREES)
        tiles[cue, seed, cues.pure_tiles[cue, point]] = 1
    elif turn % 4 == 1:
        owners, steps = contest.shares.sum(axis=2).argmax(axis=1), cues.delay_steps
        chosen = _drawn(rng, steps, cues.sharpness * _astray(owners, steps, cues.sharpness, tuning.SEED_STEPS))
        tiles[abs(steps[:, None] - chosen) < tuning.SEED_STEPS] = 1
    else:
        totals, gains = cues.weights.sum(axis=1), (contest.held - contest.scores[:, -1]).sum(axis=1)
        odds = totals * np.exp(-tuning.CURIOSITY * (gains / totals).argsort().argsort() / len(cues))
        tiles[cues.numbers[:, None] == _drawn(rng, cues.numbers, odds)] = 1
    return tiles


def _astray(owners: np.ndarray, values: np.ndarray, weights: np.ndarray, width: float) -> np.ndarray:
    """Nearly 0 where a value is the commonest of some place, and 1 where it is some widths from all of those."""
    steps = np.rint((values - values.min()) / width).astype(int)
    size = steps.max() + 1
    commonest = np.bincount(owners * size + steps, weights, (owners.max() + 1) * size).reshape(-1, size).argmax(axis=1)
    return (abs(steps[:, None] - commonest[: max(1, len(commonest) - 1)]).min(axis=1) / 3).clip(0.03, 1) ** 2


def _drawn(rng: np.random.Generator, values: np.ndarray, odds: np.ndarray) -> np.ndarray:
    running = odds.cumsum(dtype=float)
    return values[np.searchsorted(running, rng.random(tuning.SEEDS) * running[-1])]


def split(fitter: Fitter, contest: Contest, cues: Cues, place: int, rng: np.random.Generator) -> Signatures | None:
    """All the signatures, with one `place` divided where its cues differ most. The lesser part comes last.

    Two who face each other across a pair differ too little for any seed to grow. But a turn of one leaves the same
    residue in each bin as their other turns do, and the principal component of the residues shows that.
    """
    shares, labels = contest.shares[:, :-1], won(contest.shares, cues.weights)
    rows = np.flatnonzero(labels.argmax(axis=1) == place)
    if place == shares.shape[1] or len(rows) < tuning.PHRASE_CUES:
        return None
    rows = rows[np.argsort(cues.numbers[rows])[-tuning.SPLIT_CUES :]]
    numbers, component, pooled = cues.numbers[rows], np.zeros((len(cues), 1), np.float32), cues.pooling()
    likeness = _likeness(cues.points[rows], shares[rows, place])
    likeness *= abs(numbers[:, None] - numbers) > tuning.UNRELATED_CUES
    component[rows] = rng.standard_normal((len(rows), 1))
    for _ in range(tuning.POWER_STEPS):
        component[rows] = likeness @ pooled(component / (np.linalg.norm(component) + 1e-20))[rows]
    sides = np.sign(pooled(component)[:, 0])
    sides = -sides if sides @ labels[:, place] > 0 else sides
    shares = np.concatenate([shares, shares[:, [place]] * (sides > 0)[:, None, None]], axis=1)
    shares[:, place] *= (sides < 0)[:, None]
    return fitter.fit(cues.points, contest.signatures[[*range(shares.shape[1] - 1), place]], shares)


def _likeness(points: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The products (cues, cues) of the points' standardised residues, in the powers and against the first channel."""
    weights = points[:, -1:] * shares.repeat(tuning.TILE_BINS, axis=1)[:, None]
    residues, each = points[:, : 3 * hermitian.size(points) - 2].copy(), weights / (weights.sum(axis=0) + 1e-9)
    residues -= np.einsum("npf,nqf->pf", residues, each)
    residues *= 1 / np.sqrt(np.einsum("npf,npf,nqf->pf", residues, residues, each) + 1e-4)
    residues *= weights / np.sqrt(weights.sum(axis=2, keepdims=True) + tuning.SURPRISING_POINTS / 3)
    flat = residues.reshape(len(residues), -1)
    return flat @ flat.T


def grown(fitter: Fitter, contest: Contest, cues: Cues, seeds: np.ndarray) -> Signatures:
    """The signature that gains most beyond its seed, of one for each of `seeds` (cues, seeds, TILES)."""
    shares, signatures, held = seeds, fitter.background[[0] * seeds.shape[1]], contest.held[:, None]
    for sweep in range(tuning.GROWING_SWEEPS):
        signatures = fitter.fit(cues.points, signatures, shares)
        margins = score(cues.points, signatures) - held
        pairs = np.stack([margins, np.zeros_like(margins)], axis=2).reshape(-1, 2, TILES)
        shares = compete(pairs, cues.weights.repeat(len(signatures), axis=0))[:, 0].reshape(margins.shape)
        if sweep == tuning.CHOSEN_AT:
            # By the point, or a broad signature would win that only fits the overlaps better than the background does.
            gains = np.einsum("nkt,nkt,nkt->k", shares, margins, 1 - seeds)
            best = [int((gains / (won(shares, cues.weights).sum(axis=0) + tuning.SURPRISING_POINTS)).argmax())]
            signatures, shares = signatures[best], shares[:, best]
    return fitter.fit(cues.points, signatures, shares)
