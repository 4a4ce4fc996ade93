"""The error that is left after the Wiener filter, and its gradient, for any number of microphones.

The gradient of a Wiener filter is one more pass of that filter. By hand that is far quicker than automatic
differentiation through a matrix inverse at every point.
"""

from dataclasses import dataclass

import numpy as np

from streamsep.dsp import hermitian
from streamsep.dsp.compiled import kernel
from streamsep.dsp.hermitian import Size, apply
from streamsep.separation.features import cell_of_bin
from streamsep.separation.wiener import GaussianModel, invert_mixture
from training.examples import Example

# Loud points weigh less than their power, or the treble and the ends of words would count for nothing. The weights
# depend on the mixture alone, so the best estimate is still the one of least squared error.
COMPRESSION, KNEE = 0.35, 0.01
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
    frames, classes, bins = variances.shape
    inverse, vectors = np.empty((steps.shape[2], bins), np.float32), np.empty((4, 2 * len(m), bins), np.float32)
    whitened, total, shared, own = vectors[0], vectors[1], vectors[2], vectors[3]
    for frame in range(frames):
        covariances = steps[frame * len(steps) // frames]
        invert_mixture(m, covariances, variances[frame], inverse)
        apply(m, inverse, remainder[frame], whitened)
        total[:] = 0
        for k in range(classes - 1):
            apply(m, covariances[k], errors[frame, k], own)
            for part in range(len(own)):
                for f in range(bins):
                    total[part, f] += variances[frame, k, f] * own[part, f]
        apply(m, inverse, total, shared)
        for k in range(classes):
            apply(m, covariances[k], whitened, own)
            is_talker, talker = np.float32(k < classes - 1), min(k, classes - 2)
            for part in range(len(own)):
                for f in range(bins):
                    error = is_talker * errors[frame, talker, part, f] - shared[part, f]
                    out[frame, 0, k, f] += error * images[frame, talker, part, f]
                    out[frame, 1, k, f] += error * own[part, f] * variances[frame, k, f]
