"""A segment of a recording, all of which the recipe may look at.

The recipe runs on the band under 8 kHz. The treble then gets one short step, led by that result.
"""

from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property

import numpy as np
import soxr

from streamsep.dsp import hermitian
from streamsep.dsp.bands import smoothed
from streamsep.dsp.levels import knock_gain, ratio, speaking_level, without_knocks
from streamsep.dsp.stft import STFT, Spectra
from streamsep.localise.steering import Steering
from streamsep.results import Audio
from streamsep.separation.prior import Prior
from streamsep.separation.recipe import run_recipe, step_bins
from streamsep.separation.wiener import TINY
from streamsep.spatial.background import Noise, NoiseMeter, masked_covariances
from streamsep.spatial.cacgmm import CACGMM, sharpened
from streamsep.spatial.model import SpatialModel
from streamsep.tuning import separation as tuning
from streamsep.tuning.separation import SPEECH_RATE, Step


def separate_segment(
    sound: Audio, rate: int, model: SpatialModel, prior: Prior | None, wanted: int | None = None, rough: bool = False
) -> Audio:
    """The images (talkers, M, samples) in `sound` (M, samples).

    Any samples after the first `wanted` are only learnt from. `rough` images are the first estimate, with no treble.
    """
    sound = np.subtract(sound, _offset(sound, rate), order="C")
    if model.projections is not None:  # exact at any level and rate
        return run_recipe(Segment(sound, rate), model, model.steps, prior)[..., :wanted]
    peak = np.abs(sound).max()
    level = peak * (sound / peak).std() if peak else np.float32(1)
    sound /= level
    steps = model.steps[:1] if rough else model.steps
    if rate <= SPEECH_RATE:
        images = run_recipe(Segment(sound, rate), model, steps, prior)[..., :wanted]
    else:
        low = _resampled(sound, rate, SPEECH_RATE, -(-sound.shape[1] * SPEECH_RATE // rate))
        low_images = run_recipe(Segment(low, SPEECH_RATE), model, steps, prior)
        sound = np.ascontiguousarray(sound[:, :wanted])
        near = (len(sound[0]) + rate // 10) * SPEECH_RATE // rate  # with enough beyond them for the resampler
        low, low_images = low[:, :near], low_images[..., :near]
        if rough:
            images = np.zeros((len(low_images), *sound.shape), np.float32)
        else:
            sound -= _resampled(low, SPEECH_RATE, rate, sound.shape[1])
            classes = [*low_images, low - low_images.sum(axis=0)]
            images = run_recipe(Segment(sound, rate, classes), model, [model.treble], None)
        for image, low_image in zip(images, low_images, strict=True):
            image += _resampled(low_image, SPEECH_RATE, rate, sound.shape[1])
    images *= level if peak else 0
    return images


def _offset(sound: Audio, rate: int) -> Audio:
    """Each channel's mean (M, 1), kept within the outer deciles of short stretches' means, which no knock moves."""
    starts = np.arange(0, sound.shape[1], rate // 2)
    sums = np.add.reduceat(sound, starts, axis=1)
    deciles = np.quantile(sums / np.diff(starts, append=sound.shape[1]), [0.1, 0.9], axis=1)
    return np.clip(sums.sum(axis=1) / sound.shape[1], *deciles).astype(np.float32)[:, None]


def _resampled(sound: Audio, rate: int, new_rate: int, samples: int) -> Audio:
    padded = np.pad(sound, ((0, 0), (0, rate // new_rate + 2)))
    return np.stack([soxr.resample(channel, rate, new_rate)[:samples] for channel in padded])


class Segment:
    """An `Excerpt` (M, samples). If it is the treble alone, `low_images` are the talkers and the noise below."""

    def __init__(self, sound: Audio, rate: int, low_images: list[Audio] | None = None) -> None:
        self._sound, self._rate, self._low_images = sound, rate, low_images

    def frames(self, step: Step) -> "_SegmentFrames":
        if self._low_images is None:
            return _SegmentFrames(self._sound, self._rate, step)
        return _TrebleFrames(self._sound, self._rate, step, self._low_images)

    def project(self, projections: np.ndarray) -> Audio:
        images = np.empty((projections.shape[1], *self._sound.shape), np.float32)
        bounds = np.linspace(0, self._sound.shape[1], len(projections) + 1).astype(int)
        for matrices, start, end in zip(projections, bounds, bounds[1:], strict=False):
            np.matmul(matrices, self._sound[:, start:end], out=images[..., start:end])
        return images


class _SegmentFrames:
    """`StepFrames` that cover the segment, so there is nothing before them to pool with."""

    def __init__(self, sound: Audio, rate: int, step: Step) -> None:
        self.stft, self._samples = STFT.symmetric(rate, step.seconds, step.overlap), sound.shape[1]
        self.mixture = self.stft.analyse_bands(sound, (0, step_bins(step, self.stft)))[0]
        # A knock is turned down while the frames are worked on, or it would outweigh all the speech.
        self.power = hermitian.power(self.mixture)
        power = self.power.sum(axis=1) + TINY
        gains = knock_gain(power, without_knocks(power, self.stft.hop_seconds)).astype(np.float32)
        self._knocks = np.flatnonzero(gains < 1)
        self._gains = gains[:, None, None, None]
        self.mixture[self._knocks] *= self._gains[self._knocks, 0]
        self.power[self._knocks] *= self._gains[self._knocks, 0, 0] ** 2

    def analyse(self, images: Audio) -> list[Spectra]:
        bands = self.stft.analyse_bands(images, (0, self.mixture.shape[-1], self.stft.bins))
        for band in bands:
            band[self._knocks] *= self._gains[self._knocks]
        return bands

    def synthesise(self, batches: Iterable[Spectra]) -> Audio:
        def restored() -> Iterator[Spectra]:
            first = 0
            for spectra in batches:
                gains = self._gains[first : first + len(spectra)]
                if gains.min() < 1:
                    spectra /= gains
                first += len(spectra)
                yield spectra

        return self.stft.synthesise(restored(), self._samples)

    def noise(self) -> Noise:
        return self._noise

    @cached_property
    def _noise(self) -> Noise:
        covariance, power = NoiseMeter(self.stft.hop_seconds).process(self.mixture, self.power)
        return Noise(covariance, power * self._gains[:, 0, 0] ** 2)

    @cached_property
    def usual_power(self) -> np.ndarray:
        return smoothed(self.power.mean(axis=0), 31)

    def context(self, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return smoothed(variances.mean(axis=0), 15) + TINY, variances[0]

    def pooled(self, name: Hashable, sums: np.ndarray) -> np.ndarray:
        return sums

    def cluster(self, steering: Steering) -> tuple[np.ndarray, np.ndarray]:
        model = CACGMM(steering.median().covariances(self.stft.hertz, tuning.DIRECT_LOADING)[0], self.stft.bin_hz)
        # Pauses are not learnt from: a class would take their noise for its talker.
        power = self.power.sum(axis=1)
        pause = speaking_level(power, self.stft.hop_seconds) * ratio(tuning.PAUSE_DB)
        speech = power > np.maximum(pause, self.noise().power.sum(axis=1) * ratio(tuning.OVER_NOISE_DB))
        heard, masks = self.mixture[speech], np.ones((len(power), steering.talkers, self.stft.bins), np.float32)
        own, present = masks[speech], steering.present(np.flatnonzero(speech) * self.stft.hop_seconds)
        own *= present
        model.expect(heard, own, learn=False)
        own[:] = sharpened(own[..., self.stft.band(*tuning.CLEAR_HZ)].mean(axis=2, keepdims=True))
        for _ in range(tuning.CLUSTER_SWEEPS):
            own *= present
            model.expect(heard, own)
            model.maximise()
        quiet = masks[~speech]
        for _ in range(tuning.MASK_ROUNDS):
            model.expect(self.mixture[~speech], quiet, learn=False)
        masks[speech], masks[~speech] = own, quiet
        return model.covariances, masks


class _TrebleFrames(_SegmentFrames):
    """Up here the steering's delays are too coarse to give the phase, so the masks start from the octave below."""

    def __init__(self, sound: Audio, rate: int, step: Step, low_images: list[Audio]) -> None:
        super().__init__(sound, rate, step)
        self._low_images, self._low = low_images, STFT.symmetric(SPEECH_RATE, step.seconds, step.overlap)

    @cached_property
    def _octave(self) -> np.ndarray:
        """The power (frames, talkers + 1) of each class in the octave below."""
        low = self._low
        each = (hermitian.power(low.analyse(image))[:, low.bins // 2 :].sum(axis=1) for image in self._low_images)
        octave = np.column_stack([*each]) + np.float32(1e-12)
        nearest = (np.arange(len(self.mixture)) * self.stft.hop_seconds / low.hop_seconds).round().astype(int)
        return octave[np.minimum(nearest, len(octave) - 1)]

    def cluster(self, steering: Steering) -> tuple[np.ndarray, np.ndarray]:
        mixture, speech = self.mixture, self._octave[:, :-1].sum(axis=1, keepdims=True)
        lead = (self._octave[:, :-1] / speech)[..., None]
        masks = lead**2 / (self.power[:, None] + np.float32(1e-20))
        model = CACGMM(masked_covariances(hermitian.weighted_sums(mixture[:, None], masks)), self.stft.bin_hz)
        for _ in range(tuning.TREBLE_SWEEPS):
            masks[:] = lead
            model.expect(mixture, masks)
            model.maximise()
        masks *= (speech / (speech + self._octave[:, -1:]))[..., None]
        return model.covariances, masks
