"""Algebra on an M x M Hermitian matrix in every frequency bin at once.

A matrix is packed as (..., M * M, bins): its diagonal, then the real and imaginary part of each entry above it, row
by row. A vector is (2 * M, bins), one frame of spectra. The subroutines work on `Registers`, sixteen bins at a
time, and write into their last argument.
"""

import math

import numpy as np

from streamsep.dsp.compiled import kernel, subroutine
from streamsep.dsp.lanes import LANES, Lanes, Registers, fetch, filled, load, put, registers, store

Size = tuple[int, ...]
"""M, as the length of a tuple. That is part of its type, so the compiler unrolls every loop over it."""
# A kernel goes through so many with the same bins' matrices at hand, and their sound stays in the cache.
TILE_FRAMES = 32


@subroutine
def clear(count: int, values: Registers) -> None:
    for row in range(count):
        values[row] = filled(0)


@subroutine
def squared_length(m: Size, vector: Registers) -> Lanes:
    length = filled(0)
    for part in range(2 * len(m)):
        length += vector[part] * vector[part]
    return length


@subroutine
def outer(m: Size, vector: Registers, out: Registers) -> None:
    row = len(m)
    for i in range(len(m)):
        a, b = vector[2 * i], vector[2 * i + 1]
        out[i] = a * a + b * b
        for j in range(i + 1, len(m)):
            c, d = vector[2 * j], vector[2 * j + 1]
            out[row], out[row + 1] = a * c + b * d, b * c - a * d
            row += 2


@subroutine
def apply(m: Size, matrix: Registers, vector: Registers, out: Registers) -> None:
    row = len(m)
    for part in range(2 * len(m)):
        out[part] = matrix[part // 2] * vector[part]
    for i in range(len(m)):
        for j in range(i + 1, len(m)):
            real, imaginary = matrix[row], matrix[row + 1]
            a, b, c, d = vector[2 * i], vector[2 * i + 1], vector[2 * j], vector[2 * j + 1]
            out[2 * i], out[2 * i + 1] = (
                out[2 * i] + real * c - imaginary * d,
                out[2 * i + 1] + real * d + imaginary * c,
            )
            out[2 * j], out[2 * j + 1] = (
                out[2 * j] + real * a + imaginary * b,
                out[2 * j + 1] + real * b - imaginary * a,
            )
            row += 2


@subroutine
def trace_of_product(m: Size, first: Registers, second: Registers) -> Lanes:
    diagonal = above = filled(0)
    for part in range(len(m)):
        diagonal += first[part] * second[part]
    for part in range(len(m), len(m) * len(m)):
        above += first[part] * second[part]
    return diagonal + 2 * above


@subroutine
def add_weighted(m: Size, matrix: Registers, weight: Lanes, total: Registers) -> None:
    for part in range(len(m) * len(m)):
        total[part] += weight * matrix[part]


@subroutine
def normalise(m: Size, loading: float, matrix: Registers) -> None:
    diagonal = filled(1e-30)
    for part in range(len(m)):
        diagonal += matrix[part]
    for part in range(len(m) * len(m)):
        matrix[part] = matrix[part] * (1 / diagonal) + (loading if part < len(m) else 0)


@subroutine
def _entry(m: Size, i: int, j: int) -> tuple[int, int]:
    """The row of the real part of an entry off the diagonal, and the sign of its imaginary part in the next."""
    low, high = (i, j) if i < j else (j, i)
    return len(m) + low * (2 * len(m) - low - 1) + 2 * (high - low - 1), 1 if i < j else -1


@subroutine
def column(m: Size, matrix: Registers, j: int, out: Registers) -> None:
    for i in range(len(m)):
        row, sign = (j, 0) if i == j else _entry(m, i, j)
        out[2 * i], out[2 * i + 1] = matrix[row], sign * matrix[row + 1]


@subroutine
def _sweep(m: Size, matrix: Registers, pivot: int) -> None:
    """Beaton's sweep operator, which keeps a matrix Hermitian. Done for every pivot, it leaves minus the inverse."""
    scale = matrix[pivot] = -1 / matrix[pivot]
    for i in range(len(m)):
        if i == pivot:
            continue
        row, sign = _entry(m, i, pivot)
        a, b = scale * matrix[row], scale * matrix[row + 1]
        matrix[i] += a * matrix[row] + b * matrix[row + 1]
        matrix[row], matrix[row + 1], b = -a, -b, sign * b
        for j in range(len(m)):
            if j > i and j != pivot:
                (row, sign), target = _entry(m, pivot, j), _entry(m, i, j)[0]
                c, d = matrix[row], sign * matrix[row + 1]
                matrix[target], matrix[target + 1] = matrix[target] + a * c - b * d, matrix[target + 1] + a * d + b * c


@subroutine
def invert(m: Size, matrix: Registers) -> None:
    """In place, for a positive definite matrix."""
    if len(m) == 2:
        left, right, real, imaginary = matrix[0], matrix[1], matrix[2], matrix[3]
        scale = 1 / (left * right - real * real - imaginary * imaginary)
        matrix[0], matrix[1], matrix[2], matrix[3] = right * scale, left * scale, -real * scale, -imaginary * scale
        return
    for pivot in range(len(m)):
        _sweep(m, matrix, pivot)
    for part in range(len(m) * len(m)):
        matrix[part] = -matrix[part]


@kernel
def _inverses(m: Size, matrices: np.ndarray, inverses: np.ndarray, pivots: np.ndarray) -> None:
    matrix = registers(len(m) * len(m))
    for k in range(len(matrices)):
        for f in range(0, matrices.shape[2], LANES):
            fetch(matrix, len(m) * len(m), matrices, k, f)
            for pivot in range(len(m)):
                store(abs(matrix[pivot]), pivots, k, pivot, f)
                _sweep(m, matrix, pivot)
            for part in range(len(m) * len(m)):
                store(-matrix[part], inverses, k, part, f)


@kernel
def _normalise_all(m: Size, loading: float, matrices: np.ndarray) -> None:
    matrix = registers(len(m) * len(m))
    for k in range(len(matrices)):
        for f in range(0, matrices.shape[2], LANES):
            fetch(matrix, len(m) * len(m), matrices, k, f)
            normalise(m, loading, matrix)
            put(matrix, len(m) * len(m), matrices, k, f)


def size(matrix: np.ndarray) -> int:
    """M."""
    return math.isqrt(matrix.shape[-2])


def typed_size(matrix: np.ndarray) -> Size:
    return (0,) * size(matrix)


def packed(matrices: np.ndarray) -> np.ndarray:
    """Complex (..., bins, M, M) in the packed form."""
    above = np.ascontiguousarray(matrices[..., *np.triu_indices(matrices.shape[-1], 1)], np.complex64)
    parts = np.concatenate([matrices.diagonal(0, -2, -1).real, above.view(np.float32)], axis=-1)
    return np.ascontiguousarray(parts.swapaxes(-1, -2), np.float32)


def trace(matrix: np.ndarray) -> np.ndarray:
    """(..., 1, bins)."""
    return matrix[..., : size(matrix), :].sum(axis=-2, keepdims=True)


def _inverted(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse, and the pivots (..., M, bins), whose product is the determinant."""
    stack = np.ascontiguousarray(matrix, np.float32).reshape(-1, *matrix.shape[-2:])
    inverses, pivots = np.empty_like(stack), np.empty_like(stack[:, : size(matrix)])
    _inverses(typed_size(matrix), stack, inverses, pivots)
    return inverses.reshape(matrix.shape), pivots.reshape(*matrix.shape[:-2], *pivots.shape[1:])


def _geometric_mean(pivots: np.ndarray) -> np.ndarray:
    return (pivots ** np.float32(1 / pivots.shape[-2])).prod(axis=-2, keepdims=True)


def mean_eigenvalue(matrix: np.ndarray) -> np.ndarray:
    """The geometric mean (..., 1, bins), which is the determinant's M-th root."""
    return _geometric_mean(_inverted(matrix)[1])


def inverse(matrix: np.ndarray) -> np.ndarray:
    return _inverted(matrix)[0]


def unit_inverse(matrix: np.ndarray) -> np.ndarray:
    """The inverse, scaled to a determinant of 1."""
    inverses, pivots = _inverted(matrix)
    return inverses * _geometric_mean(pivots)


def normalised(matrix: np.ndarray, loading: float) -> np.ndarray:
    """Scaled to unit trace, with `loading` added to the diagonal so that it can be inverted."""
    scaled = np.array(matrix, np.float32, order="C")
    _normalise_all(typed_size(matrix), float(loading), scaled.reshape(-1, *matrix.shape[-2:]))
    return scaled


def rows_with(channels: int, chosen: tuple[int, ...]) -> np.ndarray:
    """The packed rows that any of the `chosen` channels has a part in."""
    is_chosen = np.isin(range(channels), chosen)
    return np.flatnonzero(np.r_[is_chosen, (is_chosen[:, None] | is_chosen)[np.triu_indices(channels, 1)].repeat(2)])


def power(spectra: np.ndarray) -> np.ndarray:
    """The squared length of vectors (..., 2 * M, bins), as (..., bins)."""
    vectors = np.ascontiguousarray(spectra, np.float32).reshape(-1, *spectra.shape[-2:])
    _square(vectors, powers := np.empty((len(vectors), spectra.shape[-1]), np.float32))
    return powers.reshape(*spectra.shape[:-2], spectra.shape[-1])


@kernel
def _square(vectors: np.ndarray, powers: np.ndarray) -> None:
    for row in range(len(vectors)):
        for f in range(0, vectors.shape[2], LANES):
            length = filled(0)
            for part in range(vectors.shape[1]):
                value = load(vectors, row, part, f)
                length += value * value
            store(length, powers, row, f)


def weighted_sums(spectra: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sum the outer products of spectra (frames, classes or 1, 2 * M, bins), with weights (frames, classes, bins)."""
    sums = np.zeros((weights.shape[1], (spectra.shape[2] // 2) ** 2, weights.shape[2]), np.float32)
    _add_outer_products(typed_size(sums), np.ascontiguousarray(spectra), np.ascontiguousarray(weights), sums)
    return sums


@kernel
def _add_outer_products(m: Size, spectra: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    (frames, classes, bins), parts = weights.shape, len(m) * len(m)
    vector, product, summed = registers(2 * len(m)), registers(parts), registers(parts)
    for first in range(0, frames, TILE_FRAMES):
        for k in range(classes):
            for f in range(0, bins, LANES):
                fetch(summed, parts, sums, k, f)
                for frame in range(first, min(first + TILE_FRAMES, frames)):
                    fetch(vector, 2 * len(m), spectra, frame, k * (spectra.shape[1] > 1), f)
                    outer(m, vector, product)
                    add_weighted(m, product, load(weights, frame, k, f), summed)
                put(summed, parts, sums, k, f)
