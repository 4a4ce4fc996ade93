"""The recipe: from a mixture and a spatial model to each talker's image. Files and streams both run it.

It is a series of steps. Each has the window that suits it and starts from the waveforms that the step before
left: long windows hold a room's reverberation, and short ones show where speech is sparse. A schedule decides
what a step may look at, which is a whole segment or only the past.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Protocol

import numpy as np

from streamsep.dsp import hermitian
from streamsep.dsp.levels import ratio
from streamsep.dsp.stft import STFT, Spectra
from streamsep.results import Audio
from streamsep.separation.features import MOST_BINS, Estimate, heard_bins
from streamsep.separation.fitting import fit_covariances, fit_variances
from streamsep.separation.prior import Prior
from streamsep.separation.wiener import TINY, GaussianModel
from streamsep.spatial.model import Frames, SpatialModel
from streamsep.tuning.separation import CROWDED_DB, SETTLED_DB, SYLLABLE_SAMPLES, Step

_BATCH_FRAMES = 16  # filtered at a time, so that the images' spectra are never all in memory


class StepFrames(Frames, Protocol):
    """Frames, with the way to them from waveforms (talkers, M, samples) and back."""

    def analyse(self, images: Audio) -> list[Spectra]:
        """(frames, talkers, 2 * M, bins): the bins that the mixture has, and then any others."""

    def synthesise(self, batches: Iterable[Spectra]) -> Audio:
        """From consecutive batches of frames."""

    def context(self, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What variances (frames, classes, bins) are smoothed towards: each usual spectrum, and the frame before."""


class Excerpt(Protocol):
    """The sound that a schedule lets the recipe see."""

    def frames(self, step: Step) -> StepFrames: ...

    def project(self, projections: np.ndarray) -> Audio:
        """The images that these matrices (steps, talkers, M, M) make of the samples."""


def run_recipe(excerpt: Excerpt, model: SpatialModel, steps: Sequence[Step], prior: Prior | None) -> Audio:
    """The talkers' images (talkers, M, samples). Without a `prior`, it ends before the first step that needs one."""
    if model.projections is not None:
        return excerpt.project(model.projections)
    images, judged, is_crowded, is_settled = None, False, True, False
    for step in steps_for(steps, prior):
        if step.again and is_settled:
            break
        if step.seconds_in_turns and images is not None and not (is_crowded := _is_crowded(images)):
            step = replace(step, seconds=step.seconds_in_turns)
        before, images = images, _run_step(excerpt.frames(step), model, step, images, prior, judged)
        judged |= step.prior
        if step.prior and not (step.again or is_crowded or before is None):
            before -= images
            is_settled = np.vdot(before, before) < ratio(SETTLED_DB) * np.vdot(images, images)
    assert images is not None
    return images


def _is_crowded(images: Audio) -> bool:
    """Whether much of the sound lies under a louder talker's syllables."""
    count = images.shape[2] // SYLLABLE_SAMPLES
    syllables = images[..., : count * SYLLABLE_SAMPLES].reshape(*images.shape[:2], count, SYLLABLE_SAMPLES)
    powers = np.einsum("kmns,kmns->kn", syllables, syllables)
    return bool(powers.max(axis=0).sum() < (1 - ratio(CROWDED_DB)) * powers.sum())


def steps_for(steps: Sequence[Step], prior: Prior | None) -> Sequence[Step]:
    return steps if prior else list(takewhile(lambda step: not step.prior, steps))


def step_bins(step: Step, stft: STFT) -> int:
    """How many of the bins a step works on."""
    bins = int(min(stft.bins, step.top_hz / stft.bin_hz + 0.5))
    return heard_bins(bins) if step.prior else bins


def _run_step(
    frames: StepFrames, model: SpatialModel, step: Step, images: Audio | None, prior: Prior | None, judged: bool
) -> Audio:
    """Once the prior has `judged` the images, what they leave of the mixture shows the noise as it comes and goes."""
    mixture, bins = frames.mixture, frames.mixture.shape[-1]
    if not len(mixture):
        return frames.synthesise([])
    batches = [slice(first, first + _BATCH_FRAMES) for first in range(0, len(mixture), _BATCH_FRAMES)]
    if images is None:
        gaussians, high = GaussianModel.of(*model.first_estimate(frames), model.noise(frames)), mixture[:, None, :, :0]
    else:
        low, high = frames.analyse(images)
        noise, powers = model.noise(frames), hermitian.power(low)
        if judged and model.learns:
            changing = noise.with_residual(mixture - low.sum(axis=1), frames.usual_power)
            noise = changing._replace(power=noise.power) if step.prior else changing
        gaussians = GaussianModel.of(model.covariances(frames, low, powers), powers, noise)
        del powers
        if step.prior and prior:
            better = prior(Estimate(mixture, low, gaussians, frames.usual_power))
            if bins == MOST_BINS and high.shape[-1] > 1:  # turned down as the octave below was
                before, after = (np.square(each[..., bins // 2 :]).sum(axis=(2, 3)) + TINY for each in (low, better))
                high *= np.sqrt(np.minimum(after / before, 1))[..., None, None]
            del low
            return frames.synthesise(_joined(better[batch], high, batch) for batch in batches)

    if step.rounds:
        context = frames.context(gaussians.variances)
    for left in reversed(range(step.rounds)):
        sums = fit_variances(gaussians, mixture, context, model.smoothing, frames.stft, left < step.refits)
        if len(sums):
            fit_covariances(gaussians, frames.pooled(left, sums))

    return frames.synthesise(_joined(gaussians.excerpt(each).filter(mixture[each]), high, each) for each in batches)


def _joined(low: Spectra, high: Spectra, batch: slice) -> Spectra:
    return np.concatenate([low, high[batch]], axis=-1) if high.size else low
