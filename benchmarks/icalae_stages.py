"""ICALAE's stages, each alone, to show which does what. Each gives an unmixing matrix (outputs, channels)."""

import math

import numpy as np

from streamsep.icalae.cells import draw_sample
from streamsep.icalae.endpoint import SAME_SOURCE, unit_rows
from streamsep.icalae.powers import diagonalise, unmix_powers
from streamsep.icalae.whitening import Whitener, Whitening

LAST_ANGLE, MOST_STEPS = 1e-6, 2000  # the paper names no test of convergence


def whitened(mixtures: np.ndarray) -> Whitening:
    whitener = Whitener(mixtures.shape[1])
    whitener.add(mixtures)
    return whitener.whitening(float(np.finfo(mixtures.dtype).eps))


def contrast(direction: np.ndarray, by_sample: np.ndarray, tail: int) -> tuple[float, np.ndarray]:
    """Equation 6, with the paper's q as `tail`, and its gradient."""
    outputs = by_sample @ direction
    ordered = np.sort(outputs)
    sign = -1 if -ordered[:tail].sum() < ordered[-tail:].sum() else 1
    gradient = sign * by_sample[outputs <= ordered[tail - 1] if sign < 0 else outputs >= ordered[-tail]].mean(axis=0)
    return gradient @ direction, gradient


def one_source(by_sample: np.ndarray, earlier: np.ndarray, tail: int, rng: np.random.Generator) -> np.ndarray:
    """Step 3 of the paper's Table 1, with the test of loose orthogonality as its text has it."""
    direction, angle, value = unit_rows(rng.standard_normal(by_sample.shape[1], np.float32)), np.pi / 4, None
    for _ in range(MOST_STEPS):
        if (abs(earlier @ direction) >= np.cos(SAME_SOURCE)).any():
            direction, value = unit_rows(direction - earlier @ direction @ earlier), None
        if value is None:
            value, gradient = contrast(direction, by_sample, tail)
        uphill = unit_rows(gradient - gradient @ direction * direction)
        trial = unit_rows(math.cos(angle) * direction - math.sin(angle) * uphill)
        if (found := contrast(trial, by_sample, tail))[0] < value:
            direction, (value, gradient), angle = trial, found, angle * 1.01
        elif (angle := angle / 1.2) < LAST_ANGLE:
            break
    return direction


def endpoint_alone(mixtures: np.ndarray, tail: int) -> np.ndarray:
    """The paper's algorithm as it is printed."""
    whitening, rng = whitened(mixtures), np.random.default_rng(0)
    by_sample = np.ascontiguousarray(whitening.apply(mixtures).T, np.float32)
    rows = np.zeros((whitening.rank, whitening.rank), np.float32)
    for source in range(len(rows)):
        rows[source] = one_source(by_sample, rows[:source], tail, rng)
    return rows @ whitening.forward


def on_cells(mixtures: np.ndarray, rate: int, *, start: bool, finish: bool) -> np.ndarray:
    """`--method icalae` with or without its `start`, ICALAE on the cells' powers, and its `finish`, Pham's."""
    whitening, rng = whitened(mixtures), np.random.default_rng(0)
    sample = draw_sample(iter([whitening.apply(mixtures).astype(np.float32)]), whitening.rank, rate, rng)
    rows = unmix_powers(sample, rng) if start else np.eye(whitening.rank)
    return (diagonalise(rows, sample) if finish else rows) @ whitening.forward
