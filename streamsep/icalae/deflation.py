"""Deflation with loose orthogonality: take out the sources that the endpoint descent finds, a batch at a time.

Each batch first descends in the complement of what is found, where it can only meet new sources. It then goes on
in the whole space, because sources are never exactly uncorrelated in a sample, and so errors do not add up.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from streamsep.icalae.bound import hard_bound
from streamsep.icalae.endpoint import SAME_SOURCE, Single, descend, face_nearer_end, unit_rows
from streamsep.icalae.whitening import Matrix

# Enough directions to keep a matrix product busy, and few enough that they seldom meet.
FEWEST_STARTS, MOST_STARTS = 16, 48
# The search only has to tell a source from chance; the finish has to tell which samples lie on its bound.
SEARCH_STEP, FINISH_STEP = 0.03, 1e-3
# Fitting n weights to N Gaussian samples lowers the contrast by up to this multiple of sqrt(n / N).
CHANCE = 0.9
# With few samples a source is no deeper than chance, but its hard bound still tells; so the best few are always tried.
ALWAYS_TRIED = 6
# Without a hard bound to vouch for it, a direction must lie mostly outside the span of those already found.
SOFT_NOVELTY = 0.7


@dataclass(frozen=True)
class Deflation:
    """Unit rows in the white space: those exactly on a bound, those near a source, and a basis of the rest."""

    exact: Matrix
    rough: Matrix
    complement: Matrix
    batches: int


def deflate(white: Matrix, tail_share: float, max_steps: int, rng: np.random.Generator) -> Deflation:
    """Find the sources of `white` (rank, samples) whose values crowd towards one end, or towards their middle."""
    rank, count = white.shape
    tail = max(1, round(tail_share * count))
    single, by_sample = white.astype(np.float32), np.ascontiguousarray(white.T)
    exact: list[Matrix] = []
    rough: list[Matrix] = []
    complement, batches = np.eye(rank), 0
    while left := len(complement):
        batches += 1
        basis = complement.astype(np.float32)
        remaining = basis @ single
        starts = unit_rows(rng.standard_normal((np.clip(left, FEWEST_STARTS, MOST_STARTS), left), np.float32))
        starts = face_nearer_end(starts, remaining, tail)
        ends, depth = descend(starts, remaining, tail, first_step=np.pi / 4, last_step=SEARCH_STEP, max_steps=max_steps)
        chance = _gaussian_depth(tail / count) - CHANCE * np.sqrt(left / count)
        best = np.argsort(depth)[: max(np.count_nonzero(depth < chance), ALWAYS_TRIED)]
        best = best[_first_of_each(ends[best])]
        ends, _ = descend(ends[best] @ basis, single, tail, first_step=0.1, last_step=FINISH_STEP, max_steps=max_steps)
        near = []
        for end, beats_chance in zip(ends.astype(np.float64), depth[best] < chance, strict=True):
            bound = hard_bound(end, by_sample, tail)
            if bound is not None and np.linalg.norm(complement @ bound) > np.sin(SAME_SOURCE):
                exact.append(bound)
                complement = _without(complement, bound)
            elif bound is None and beats_chance:
                near.append(end)
        # While hard bounds still turn up, a later batch may settle these on one too.
        for end in near if len(complement) == left else []:
            if np.linalg.norm(complement @ end) > SOFT_NOVELTY:
                rough.append(end)
                complement = _without(complement, end)
        if len(complement) == left:
            break
    return Deflation(np.reshape(exact, (-1, rank)), np.reshape(rough, (-1, rank)), complement, batches)


def _gaussian_depth(share: float) -> float:
    normal = NormalDist()
    return normal.pdf(normal.inv_cdf(share)) / share


def _first_of_each(directions: Single) -> NDArray[np.bool_]:
    repeats = np.tril(np.abs(directions @ directions.T) >= np.cos(SAME_SOURCE), -1)
    return np.count_nonzero(repeats, axis=1) == 0


def _without(basis: Matrix, direction: Matrix) -> Matrix:
    """An orthonormal basis of what is orthogonal to `direction` within `basis`, by one reflection."""
    mirror = unit_rows(basis @ direction)
    mirror[0] += np.copysign(1.0, mirror[0])
    mirror = unit_rows(mirror)
    return (basis - 2 * np.outer(mirror, mirror @ basis))[1:]
