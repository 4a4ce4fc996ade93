"""The error that is left after the Wiener filter, and its gradient, for any number of microphones.

The gradient of a Wiener filter is one more pass of that filter. By hand that is far quicker than automatic
differentiation through a matrix inverse at every point.
"""

from dataclasses import dataclass

import numpy as np

from streamsep.dsp import hermitian
from streamsep.dsp.compiled import kernel
from streamsep.dsp.hermitian import TILE_FRAMES, Size, apply, clear
from streamsep.dsp.lanes import LANES, fetch, filled, registers, store
from streamsep.separation.features import cell_of_bin
from streamsep.separation.wiener import GaussianModel, invert_mixture
from training.examples import Example

# Loud points weigh less than their power, or the treble and the ends of words would count for nothing. The weights
# depend on the mixture alone, so the best estimate is still the one of least squared error.
COMPRESSION, KNEE = 0.55, 0.02
# A crop's error is taken in dB, but earns little once it is this far under its recording's, or under the sound.
USUAL_SHARE, LEAST_ERROR = 0.2, 5e-6


@dataclass(frozen=True)
class Lesson:
    """An example, with the `weights` (frames, bins) of its points and each talker's `usual` error in a frame."""

    example: Example
    weights: np.ndarray
    usual: np.ndarray

    @classmethod
    def of(cls, example: Example) -> "Lesson":
        loudness = hermitian.power(example.mixture)
        weights = (loudness / loudness.mean() + np.float32(KNEE)) ** -COMPRESSION
        errors, sound = (
            np.einsum("tkpf,kp->k", np.square(each) * weights[:, None, None], example.microphones.repeat(2, axis=1))
            for each in (example.images - example.truth, example.mixture[:, None])
        )
        return cls(example, weights, (errors + LEAST_ERROR / USUAL_SHARE * sound) / len(weights))


def gain_db(lesson: Lesson, frames: slice, keep: np.ndarray, factors: np.ndarray) -> tuple[np.ndarray, ...]:
    """By how much a verdict on some `frames` lowers each talker's error, and the gradients of the loss.

    The loss is the sum of the errors in dB. Its gradients are by `keep`, and by the logarithms of `factors`.
    """
    example, cells = lesson.example, cell_of_bin(lesson.weights.shape[1])
    cells = cells[cells < keep.shape[-1]]
    mixture, images, truth, variances, weights = (
        np.ascontiguousarray(values[frames, ..., : len(cells)])
        for values in (example.mixture, example.images, example.truth, example.variances, lesson.weights)
    )
    steps = GaussianModel(example.covariances[..., : len(cells)], example.variances).excerpt(frames).covariances
    model = GaussianModel(np.ascontiguousarray(steps), variances * factors.take(cells, axis=-1))
    errors = images * keep.take(cells, axis=-1)[:, :, None]
    remainder = mixture - errors.sum(axis=1)
    errors += model.filter(remainder)
    errors -= truth
    weighted = errors * weights[:, None, None]
    weighted *= example.microphones.repeat(2, axis=1)[..., None]
    usual = lesson.usual * len(mixture)
    error = np.einsum("tkpf,tkpf->k", weighted, errors)
    weighted *= (20 / np.log(10) / (error + USUAL_SHARE * usual)).astype(np.float32)[:, None, None]
    gradients = np.zeros((len(mixture), 2, *variances.shape[1:]), np.float32)
    size = hermitian.typed_size(steps)
    _gradients(size, model.covariances, model.variances, remainder, images, weighted, gradients)
    if len(cells) > keep.shape[-1]:
        gradients = np.add.reduceat(gradients, np.searchsorted(cells, range(keep.shape[-1])), axis=-1)
    return 10 * np.log10(usual / (error + 1e-20)), gradients[:, 0, :-1], gradients[:, 1]


@kernel
def _gradients(
    m: Size,
    steps: np.ndarray,
    variances: np.ndarray,
    remainder: np.ndarray,
    images: np.ndarray,
    errors: np.ndarray,
    out: np.ndarray,
) -> None:
    """A class's error counts less the part that all share, since what one gains the others lose."""
    (frames, classes, bins), parts, rows = variances.shape, len(m) * len(m), 2 * len(m)
    inverse, whitened, total, shared = registers(parts), registers(rows), registers(rows), registers(rows)
    own, error, image = registers(rows), registers(rows), registers(rows)
    covariances, now = registers(classes * parts), registers(classes)
    for first in range(0, frames, TILE_FRAMES):
        for f in range(0, bins, LANES):
            for frame in range(first, min(first + TILE_FRAMES, frames)):
                fetch(own, rows, remainder, frame, f)
                invert_mixture(m, steps, variances, frame, f, covariances, now, inverse)
                apply(m, inverse, own, whitened)
                clear(rows, total)
                for k in range(classes - 1):
                    fetch(error, rows, errors, frame, k, f)
                    apply(m, covariances + k * parts, error, own)
                    for part in range(rows):
                        total[part] += now[k] * own[part]
                apply(m, inverse, total, shared)
                for k in range(classes):
                    apply(m, covariances + k * parts, whitened, own)
                    clear(rows, error)
                    if k < classes - 1:
                        fetch(error, rows, errors, frame, k, f)
                        fetch(image, rows, images, frame, k, f)
                    by_keep = by_factor = filled(0)
                    for part in range(rows):
                        by_keep += (error[part] - shared[part]) * image[part]
                        by_factor += (error[part] - shared[part]) * own[part] * now[k]
                    store(by_keep, out, frame, 0, k, f)
                    store(by_factor, out, frame, 1, k, f)
