"""Training examples: what the product's own pipeline shows the prior, beside the truth.

The pipeline is told the true places, with the faults that the learner has: some come late, and some are never found.
"""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from streamsep.dsp.blocks import Reblocker
from streamsep.dsp.hermitian import power
from streamsep.dsp.stft import STFT, Spectra
from streamsep.localise.labels import Labels
from streamsep.localise.listener import main_paths
from streamsep.localise.signatures.cues import TILES, CueMaker
from streamsep.localise.signatures.model import Fitter
from streamsep.localise.steering import Steering
from streamsep.pipeline.online import OnlineSchedule
from streamsep.pipeline.segment import separate_segment
from streamsep.results import Layout, Source
from streamsep.separation.features import Estimate, describe
from streamsep.separation.prior import Prior
from streamsep.spatial.choice import spatial_model
from streamsep.tuning.learner import CUE_SECONDS
from streamsep.tuning.separation import PRIOR_SECONDS
from training.conversations import Conversation
from training.rooms import RATE, log_uniform

MISSED_TALKERS, MISSED_OTHERS, FIRST_POINTS = 0.02, 0.4, 60
FRAMES_PER_COVARIANCE = 4  # a stream's are kept only so often
LEAST_FRAMES = 32


@dataclass(frozen=True)
class Example:
    """The arrays have frames first and bins or cells last, but for `covariances` (steps, classes, M * M, bins)."""

    network: str
    features: np.ndarray
    variances: np.ndarray
    covariances: np.ndarray
    mixture: Spectra
    images: Spectra
    truth: Spectra
    microphones: np.ndarray  # (talkers, M): how much the error at each counts

    @property
    def nbytes(self) -> int:
        return sum(np.asarray(values).nbytes for values in vars(self).values())


@dataclass(frozen=True)
class Places:
    """Those that have a class in the filter, in order of their first sound."""

    layout: Layout
    labels: Labels
    sounds: np.ndarray  # (1 + places, M, samples): the mixture, and then their images

    @property
    def first_seconds(self) -> np.ndarray:
        return (self.labels.weights.cumsum(axis=0) < FIRST_POINTS).sum(axis=0) * CUE_SECONDS


def true_places(rng: np.random.Generator, scene: Conversation) -> Places:
    images, sources = scene.parts[1:], []
    weights, powers = np.zeros((2, round(images.shape[2] / RATE / CUE_SECONDS) + 1, len(images)))
    for place, image in enumerate(images):
        maker = CueMaker(RATE, len(image))
        cues, fitter = maker.process(image.T + scene.parts[0].T / 10), Fitter(maker, maker.channels)
        weights[cues.numbers, place], powers[cues.numbers, place] = cues.weights.sum(axis=1), np.sqrt(cues.powers)
        fitter.hear(cues.points)
        fitter.renew_background()
        sources += main_paths(fitter.fit(cues.points, fitter.background, np.ones((len(cues), 1, TILES), np.float32)))
        if scene.panned:
            (left, cross), (_, right) = image @ image.T
            error = rng.normal(0, log_uniform(rng, 0.01, 0.3))
            sources[-1] = Source(np.degrees(np.arctan2(2 * cross, left - right)) / 2 + error, 0, 1)
    weights *= powers / (powers.sum(axis=1, keepdims=True) + 1e-20)
    missed = rng.random(len(images)) < np.where(np.arange(len(images)) < scene.talkers, MISSED_TALKERS, MISSED_OTHERS)
    missed &= not scene.panned
    order = np.argsort((weights.cumsum(axis=0) < FIRST_POINTS).sum(axis=0))
    order = order[(~missed & (weights.sum(axis=0) > 3 * FIRST_POINTS))[order]]
    confused = weights[:, order] * rng.lognormal(0, 0.4, (len(weights), len(order)))
    confused += rng.uniform(0, 0.02) * weights.sum(axis=1, keepdims=True)
    layout = Layout("panned" if scene.panned else "room", tuple(sources[place] for place in order))
    sounds = np.concatenate([scene.sound.T[None], images[order]]) / scene.sound.std()
    return Places(layout, Labels(np.arange(len(weights)), confused, CUE_SECONDS), sounds)


def _examples(network: str, shown: list[Estimate], sounds: Spectra) -> list[Example]:
    """`sounds` (frames, 1 + talkers, 2 * M, bins) are the mixture and the images in the frames that were `shown`."""
    features, variances = map(np.concatenate, zip(*map(describe, shown), strict=True))
    seen, images = (np.concatenate([getattr(each, name) for each in shown]) for name in ("mixture", "images"))
    mixture, truth = map(np.ascontiguousarray, np.split(sounds[:, : 1 + images.shape[1], :, : seen.shape[-1]], [1], 1))
    # A schedule scales each frame by a gain of its own, which is taken out again.
    scale = np.sqrt(power(mixture[:, 0]).sum(axis=1) / (power(seen).sum(axis=1) + 1e-30))[:, None, None]
    images *= scale[..., None]
    heard, wrong = (np.einsum("tkpf,tkpf->kp", each, each) for each in (truth, truth - images))
    heard, wrong = heard[:, ::2] + heard[:, 1::2] + 1e-9, wrong[:, ::2] + wrong[:, 1::2]
    microphones = (heard / heard.max(axis=1, keepdims=True)) ** 2 + np.float32(2e-3)
    noise = power(mixture[:, 0] - truth.sum(axis=1)).sum()
    if len(images) < LEAST_FRAMES or wrong.sum() > heard.sum() / 2 + noise:  # the talkers are confused altogether
        return []
    covariances = np.concatenate([each.model.covariances for each in shown[::FRAMES_PER_COVARIANCE]])
    return [
        Example(
            network, features.astype("f2"), variances * scale**2, covariances, mixture[:, 0], images, truth, microphones
        )
    ]


def offline_examples(places: Places, prior: Prior | None) -> list[Example]:
    """One for each pass of the prior over a file. Without a `prior`, only the first, but with all its bins."""
    steering = replace(Steering.of(places.layout.sources, places.sounds.shape[1]), presence=places.labels.presence)
    model, examples = spatial_model(places.layout.mixing, steering), list[Example]()
    passes = [step for step in model.steps if step.prior]
    if not prior:
        model.steps, passes = (*model.steps[: model.steps.index(passes[0])], passes[-1]), passes[-1:]

    def watch(estimate: Estimate) -> Spectra:
        step = passes.pop(0)
        sounds = STFT.symmetric(RATE, step.seconds, step.overlap).analyse(places.sounds)
        examples.extend(_examples(model.network, [estimate], sounds))
        return prior(estimate) if prior and passes else estimate.images

    separate_segment(places.sounds[0], RATE, model, watch)
    return examples


def causal_examples(rng: np.random.Generator, places: Places, latency_ms: float) -> list[Example]:
    """What a stream shows the prior, for as long as each number of places lasts."""
    shown: list[tuple[int, Estimate]] = []

    def watch(estimate: Estimate) -> Spectra:
        shown.append((number, estimate))
        return estimate.images

    channels, sources, known = places.sounds.shape[1], places.layout.sources, 0
    stream = OnlineSchedule(RATE, channels, latency_ms, watch)
    found = np.sort(places.first_seconds + rng.lognormal(-1, 0.8, len(sources))) * RATE / stream.hop
    for number, hop in enumerate(Reblocker(channels).process(places.sounds[0].T, stream.hop)):
        if known != (known := int((found < number).sum())):
            stream.arrange(replace(places.layout, sources=sources[:known]), places.labels.presence)
        stream.process(hop)
    stft, examples = STFT.causal(RATE, PRIOR_SECONDS, stream.hop, stream.latency), []
    for _, run in groupby(shown, lambda each: each[1].images.shape):
        numbers, estimates = zip(*run, strict=True)
        start = (numbers[0] + 1) * stream.hop - stft.size - (stream.latency - stft.tail)
        examples += _examples("causal", list(estimates), stft.analyse(places.sounds, start, len(numbers)))
    return examples
