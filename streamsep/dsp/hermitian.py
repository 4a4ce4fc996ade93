"""Algebra on an M x M Hermitian matrix in every frequency bin at once.

A matrix is packed as (..., M * M, bins): its diagonal, then the real and imaginary part of each entry above it, row
by row. A vector is (2 * M, bins), one frame of spectra. Two channels take closed forms, which are several times
faster. The kernels write into their last argument.
"""

import math

import numpy as np

from streamsep.dsp.compiled import kernel, subroutine

Size = tuple[int, ...]
"""M, as the length of a tuple. That is part of its type, so a kernel is compiled with only the form that it needs."""


@subroutine
def outer(vector: np.ndarray, out: np.ndarray) -> None:
    channels = row = len(vector) // 2
    for i in range(channels):
        for f in range(vector.shape[1]):
            out[i, f] = vector[2 * i, f] ** 2 + vector[2 * i + 1, f] ** 2
        for j in range(i + 1, channels):
            a, b, c, d = vector[2 * i], vector[2 * i + 1], vector[2 * j], vector[2 * j + 1]
            real, imaginary = out[row], out[row + 1]
            for f in range(len(a)):
                real[f], imaginary[f] = a[f] * c[f] + b[f] * d[f], b[f] * c[f] - a[f] * d[f]
            row += 2


@subroutine
def apply(m: Size, matrix: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    channels = row = len(m)
    if len(m) == 2:
        for f in range(vector.shape[1]):
            left, right, real, imaginary = matrix[0, f], matrix[1, f], matrix[2, f], matrix[3, f]
            a, b, c, d = vector[0, f], vector[1, f], vector[2, f], vector[3, f]
            out[0, f] = left * a + real * c - imaginary * d
            out[1, f] = left * b + real * d + imaginary * c
            out[2, f] = right * c + real * a + imaginary * b
            out[3, f] = right * d + real * b - imaginary * a
        return
    for part in range(2 * channels):
        for f in range(vector.shape[1]):
            out[part, f] = matrix[part // 2, f] * vector[part, f]
    for i in range(0, 2 * channels, 2):
        for j in range(i + 2, 2 * channels, 2):
            for f in range(vector.shape[1]):
                real, imaginary = matrix[row, f], matrix[row + 1, f]
                out[i, f] += real * vector[j, f] - imaginary * vector[j + 1, f]
                out[i + 1, f] += real * vector[j + 1, f] + imaginary * vector[j, f]
                out[j, f] += real * vector[i, f] + imaginary * vector[i + 1, f]
                out[j + 1, f] += real * vector[i + 1, f] - imaginary * vector[i, f]
            row += 2


@subroutine
def trace_of_product(m: Size, first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    if len(m) == 2:
        for f in range(len(out)):
            corner = first[2, f] * second[2, f] + first[3, f] * second[3, f]
            out[f] = first[0, f] * second[0, f] + first[1, f] * second[1, f] + corner + corner
        return
    for part in range(len(first)):
        times = np.float32(1 if part < len(m) else 2)
        for f in range(len(out)):
            out[f] = times * first[part, f] * second[part, f] + (out[f] if part else np.float32(0))


@subroutine
def add_weighted(matrix: np.ndarray, weights: np.ndarray, total: np.ndarray) -> None:
    for part in range(len(matrix)):
        for f in range(len(weights)):
            total[part, f] += weights[f] * matrix[part, f]


@subroutine
def _entry(m: Size, i: int, j: int) -> tuple[int, np.float32]:
    """The row of the real part of an entry off the diagonal, and the sign of its imaginary part in the next."""
    low, high = min(i, j), max(i, j)
    return len(m) + low * (2 * len(m) - low - 1) + 2 * (high - low - 1), np.float32(1 if i < j else -1)


@subroutine
def column(m: Size, matrix: np.ndarray, j: int, out: np.ndarray) -> None:
    for i in range(len(m)):
        row, sign = (j, np.float32(0)) if i == j else _entry(m, i, j)
        for f in range(out.shape[1]):
            out[2 * i, f], out[2 * i + 1, f] = matrix[row, f], sign * matrix[row + 1, f]


@subroutine
def _sweep(m: Size, matrix: np.ndarray, pivot: int) -> None:
    """Beaton's sweep operator, which keeps a matrix Hermitian. Done for every pivot, it leaves minus the inverse."""
    scale = matrix[pivot]
    for f in range(len(scale)):
        scale[f] = np.float32(-1) / scale[f]
    for i in range(len(m)):
        if i == pivot:
            continue
        row, first = _entry(m, i, pivot)
        a, b, diagonal = matrix[row], matrix[row + 1], matrix[i]
        for j in range(i + 1, len(m)):
            if j != pivot:
                (row, second), target = _entry(m, pivot, j), _entry(m, i, j)[0]
                c, d, real, imaginary = matrix[row], matrix[row + 1], matrix[target], matrix[target + 1]
                for f in range(len(scale)):
                    real[f] += scale[f] * (a[f] * c[f] - first * second * b[f] * d[f])
                for f in range(len(scale)):
                    imaginary[f] += scale[f] * (second * a[f] * d[f] + first * b[f] * c[f])
        for f in range(len(scale)):
            diagonal[f] += scale[f] * (a[f] * a[f] + b[f] * b[f])
        for f in range(len(scale)):
            a[f] *= -scale[f]
        for f in range(len(scale)):
            b[f] *= -scale[f]


@kernel
def invert(m: Size, matrix: np.ndarray) -> None:
    """In place, for a positive definite matrix."""
    if len(m) == 2:
        for f in range(matrix.shape[1]):
            left, right, real, imaginary = matrix[0, f], matrix[1, f], matrix[2, f], matrix[3, f]
            scale = np.float32(1) / (left * right - real * real - imaginary * imaginary)
            matrix[0, f], matrix[1, f] = right * scale, left * scale
            matrix[2, f], matrix[3, f] = -real * scale, -imaginary * scale
        return
    for pivot in range(len(m)):
        _sweep(m, matrix, pivot)
    for part in range(len(matrix)):
        for f in range(matrix.shape[1]):
            matrix[part, f] = -matrix[part, f]


@kernel
def _determinants(m: Size, matrices: np.ndarray, out: np.ndarray) -> None:
    """The product of the pivots. The matrices are used up."""
    for k in range(len(matrices)):
        for pivot in range(len(m)):
            for f in range(out.shape[1]):
                out[k, f] *= abs(matrices[k, pivot, f])
            _sweep(m, matrices[k], pivot)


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


def unpacked(matrix: np.ndarray) -> np.ndarray:
    """The inverse of `packed`."""
    channels, parts = size(matrix), matrix.swapaxes(-1, -2)
    above = np.zeros((*parts.shape[:-1], channels, channels), complex)
    above[..., *np.triu_indices(channels, 1)] = parts[..., channels::2] + 1j * parts[..., channels + 1 :: 2]
    return above + above.conj().swapaxes(-1, -2) + parts[..., :channels, None] * np.eye(channels)


def trace(matrix: np.ndarray) -> np.ndarray:
    """(..., 1, bins)."""
    return matrix[..., : size(matrix), :].sum(axis=-2, keepdims=True)


def mean_eigenvalue(matrix: np.ndarray) -> np.ndarray:
    """The geometric mean (..., 1, bins), which is the determinant's M-th root."""
    if size(matrix) == 2:
        return np.sqrt(matrix[..., :1, :] * matrix[..., 1:2, :] - matrix[..., 2:3, :] ** 2 - matrix[..., 3:, :] ** 2)
    matrices = np.array(matrix, np.float32, order="C").reshape(-1, *matrix.shape[-2:])
    determinants = np.ones(matrices[:, 0].shape)
    _determinants(typed_size(matrix), matrices, determinants)
    return (determinants ** (1 / size(matrix))).astype(np.float32).reshape(matrix[..., :1, :].shape)


def inverse(matrix: np.ndarray) -> np.ndarray:
    inverses = np.array(matrix, np.float32, order="C")
    for each in inverses.reshape(-1, *matrix.shape[-2:]):
        invert(typed_size(matrix), each)
    return inverses


def unit_inverse(matrix: np.ndarray) -> np.ndarray:
    """The inverse, scaled to a determinant of 1."""
    return inverse(matrix) * mean_eigenvalue(matrix)


def normalised(matrix: np.ndarray, loading: float) -> np.ndarray:
    """Scaled to unit trace, with `loading` added to the diagonal so that it can be inverted."""
    scaled = (matrix / (trace(matrix) + 1e-30)).astype(np.float32, order="C", copy=False)
    scaled[..., : size(matrix), :] += loading
    return scaled


def rows_with(channels: int, chosen: tuple[int, ...]) -> np.ndarray:
    """The packed rows that any of the `chosen` channels has a part in."""
    is_chosen = np.isin(range(channels), chosen)
    return np.flatnonzero(np.r_[is_chosen, (is_chosen[:, None] | is_chosen)[np.triu_indices(channels, 1)].repeat(2)])


def power(spectra: np.ndarray) -> np.ndarray:
    """The squared length of vectors (..., 2 * M, bins), as (..., bins)."""
    return np.einsum("...pf,...pf->...f", spectra, spectra)


@kernel
def weighted_sums(spectra: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sum the outer products of spectra (frames, classes or 1, 2 * M, bins), with weights (frames, classes, bins)."""
    frames, classes, bins = weights.shape
    sums = np.zeros((classes, (spectra.shape[2] // 2) ** 2, bins), np.float32)
    product = np.empty(sums.shape[1:], np.float32)
    for frame in range(frames):
        for k in range(classes):
            outer(spectra[frame, k % spectra.shape[1]], product)
            add_weighted(product, weights[frame, k], sums[k])
    return sums
