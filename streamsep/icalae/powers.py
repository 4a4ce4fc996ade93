"""ICALAE for sound: a voice has no bound, but its power has one, at zero, and is there most of the time.

The channels' covariance in a cell is a linear mixture of the sources' powers in it. ICALAE unmixes those, and the
covariance that each power brings gives its source's direction. That is only a start: a joint diagonalisation of the
cells (Pham and Cardoso 2001) gives the accuracy. Steady sources that fill the same cells, such as two noises or two
tones a few hertz apart, show nothing in their powers. Their waveforms' bounds tell them apart.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import polar
from scipy.sparse.csgraph import connected_components

from streamsep.dsp.levels import ratio
from streamsep.icalae.cells import Sample
from streamsep.icalae.endpoint import Single, face_nearer_end, lower_endpoint, unit_rows
from streamsep.icalae.joint import Slope, minimise
from streamsep.icalae.unmixing import Unmixing, unmix
from streamsep.icalae.whitening import Matrix, Whitener, Whitening
from streamsep.tuning import icalae as tuning


@dataclass(frozen=True)
class SoundUnmixing:
    """Unit `rows` for the white channels.

    `by_waveform` marks outputs that converged on a bounded waveform, and `alike` those that nothing tells apart.
    """

    rows: Matrix
    by_waveform: NDArray[np.bool_]
    alike: NDArray[np.bool_]


def unmix_sound(sample: Sample, rng: np.random.Generator) -> SoundUnmixing:
    """Unmix by the powers, and then each group of bounded outputs that share their cells by its waveforms."""
    rank = len(sample.cells)
    by_waveform, alike = np.zeros(rank, bool), np.zeros(rank, bool)
    if rank == 1:
        return SoundUnmixing(np.eye(1), by_waveform, alike)
    rows = diagonalise(unmix_powers(sample, rng), sample)
    overlap = _cell_overlap(rows, sample)
    bounded = _bounded(rows, sample.waveform)
    labels = connected_components((overlap > tuning.SHARED_CELLS) & np.outer(bounded, bounded))[1]
    for label in np.flatnonzero(np.bincount(labels) > 1):
        group = np.flatnonzero(labels == label)
        whitening, found = _whiten_and_unmix((rows[group] @ sample.waveform).T, len(group), rng)
        if whitening.rank == len(group) and found.converged.any():
            rows[group] = unit_rows(found.rows @ whitening.forward @ rows[group])
            by_waveform[group] = found.converged
        doubtful = group[~by_waveform[group]]
        alike[doubtful] = np.any(_cell_overlap(rows[doubtful], sample) > tuning.SAME_CELLS, axis=1)
    return SoundUnmixing(rows, by_waveform, alike)


def _whiten_and_unmix(samples: NDArray, most: int, rng: np.random.Generator) -> tuple[Whitening, Unmixing]:
    whitener = Whitener(samples.shape[1])
    whitener.add(samples)
    whitening = whitener.whitening(float(np.finfo(np.float32).eps)).strongest(most)
    return whitening, unmix(whitening.apply(samples), rng)


def unmix_powers(sample: Sample, rng: np.random.Generator) -> Matrix:
    """A rotation whose rows are near the sources' directions."""
    rank, count = sample.cells.shape[:2]
    values = sample.cells.reshape(rank, count, -1).swapaxes(0, 1)
    upper, lower = np.triu_indices(rank)
    # Dividing by the root of the energy keeps the bound at zero, and tames the loudest cells.
    covariances = (values @ values.swapaxes(1, 2))[:, upper, lower] / np.sqrt(sample.energy)[:, None]
    whitening, found = _whiten_and_unmix(covariances, rank, rng)
    matrices = np.zeros((whitening.rank, rank, rank))
    matrices[:, lower, upper] = (whitening.backward @ np.linalg.inv(found.rows)).T
    gains, axes = np.linalg.eigh(matrices)
    directions = np.zeros((rank, rank))
    directions[: len(axes)] = axes[np.arange(len(axes)), :, np.abs(gains).argmax(axis=1)]
    return polar(directions)[0]


def diagonalise(rows: Matrix, sample: Sample) -> Matrix:
    """Pham's criterion: the likelihood of sources that are Gaussian within a cell, each with a power of its own."""
    sizes = np.sqrt(sample.energy)[:, None, None, None]
    levelled = np.divide(sample.cells, sizes, dtype=np.float32).reshape(len(rows), -1)
    weights = sample.energy / (sample.energy + ratio(tuning.QUIET_CELL_DB))
    for floor in map(ratio, tuning.SILENCE_FLOORS_DB):
        contrast = partial(_log_power, weights=weights / weights.mean(), floor=floor)
        rows = minimise(contrast, rows, levelled, tolerance=np.sqrt(floor) / 30, max_steps=tuning.MAX_STEPS).rows
    return rows


def _log_power(outputs: Single, weights: Single, floor: float) -> Slope:
    cells = outputs.reshape(len(outputs), len(weights), -1)
    power = np.einsum("ikv,ikv->ik", cells, cells) / cells.shape[2] + floor
    precision = weights / power
    value = np.log(power, dtype=np.float64).sum(axis=0) @ weights / (2 * len(weights))
    return Slope(value, (cells * precision[..., None]).reshape(outputs.shape), precision @ power.T / len(weights))


def _cell_overlap(rows: Matrix, sample: Sample) -> Single:
    """For each pair of different outputs: 0 if they never share a cell, 1 if their powers are proportional."""
    outputs = np.tensordot(rows.astype(np.float32), sample.cells, 1)
    sizes = unit_rows(np.sqrt(np.square(outputs).sum(axis=(2, 3, 4))))
    return sizes @ sizes.T * ~np.eye(len(rows), dtype=bool)


def _bounded(rows: Matrix, waveform: Single) -> NDArray[np.bool_]:
    tail = max(1, round(tuning.BOUNDED_TAIL * waveform.shape[1]))
    facing = face_nearer_end(rows.astype(np.float32), waveform, tail)
    return lower_endpoint(facing, waveform, tail)[0] < tuning.BOUNDED_END
