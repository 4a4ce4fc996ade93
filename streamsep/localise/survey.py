"""Which places sound in a whole recording, and when. A cue is labelled only as it is forgotten, with hindsight."""

import math
from dataclasses import dataclass, replace

import numpy as np

from streamsep.dsp.bands import smoothed
from streamsep.dsp.recordings import chunks
from streamsep.dsp.threads import read_ahead
from streamsep.localise.labels import Labels
from streamsep.localise.listener import Listener
from streamsep.localise.order import left_to_right
from streamsep.localise.pans import by_place, pan_path, pure_points
from streamsep.localise.signatures.cues import CueMaker
from streamsep.localise.signatures.learner import Learner, Place
from streamsep.localise.signatures.model import won
from streamsep.localise.steering import Steering, on_half_circle, unit_columns
from streamsep.progress import Progress, unreported
from streamsep.results import Layout, Recording, Source
from streamsep.tuning import learner as tuning


@dataclass(frozen=True)
class Survey:
    """The places from left to right, each as it usually is.

    `labels` (cues, places) is the weight that each won of every cue, and `evidence` (steps, places) of every step.
    The `steering` has those steps too. It is constant but for a pan that drifts.
    """

    layout: Layout
    labels: np.ndarray
    evidence: np.ndarray
    steering: Steering
    listener: Listener
    step_seconds: float = tuning.STEP_SECONDS

    @property
    def times(self) -> np.ndarray:
        """The middles of the steps."""
        return (np.arange(len(self.evidence)) + 0.5) * self.step_seconds

    def over(self, spans: list[tuple[int, int]]) -> Steering:
        """The steering of these spans of samples, joined end to end."""
        cues = self._cues(spans)
        steps, cue_seconds = -(-len(cues) // tuning.FOLLOWING_CUES), self.listener.cue_seconds
        middles = cues[((np.arange(steps) + 0.5) * len(cues) / steps).astype(int)] * cue_seconds
        labels = Labels(np.arange(len(cues)), self.labels_over(spans), cue_seconds)
        return replace(self.steering.at(middles / self.step_seconds - 0.5), presence=labels.presence)

    def labels_over(self, spans: list[tuple[int, int]]) -> np.ndarray:
        """Likewise the labels."""
        return self.labels.take(np.rint(self._cues(spans)).astype(int), 0, mode="clip")

    def heard(self, span: tuple[int, int]) -> list[int]:
        """The places that win a syllable in a span. If those are fewer than two, the next best are added."""
        most = smoothed(self.labels_over([span]).T, tuning.POOLED_CUES).max(axis=1) * tuning.POOLED_CUES
        return sorted(np.argsort(-most)[: max(2, np.count_nonzero(most > tuning.HEARD_POINTS))].tolist())

    def _cues(self, spans: list[tuple[int, int]]) -> np.ndarray:
        hop, (starts, ends) = self.listener.maker.hop, np.transpose(spans)
        joints = np.cumsum(ends - starts)
        ticks = np.arange(0, joints[-1], hop)
        return (ticks + (ends - joints)[np.searchsorted(joints, ticks, "right")]) / hop


class _History:
    """What is kept of the cues that the learner forgets."""

    def __init__(self, recording: Recording) -> None:
        self.listener = Listener(recording.rate, recording.channels, tuning.FILE_PACE, self._keep)
        self._kept: list[tuple[list[Place], np.ndarray, np.ndarray, np.ndarray]] = []

    def _keep(self, rows: np.ndarray) -> None:
        learner, cues = self.listener.learner, self.listener.learner.memory.cues[rows]
        shares, pure = learner.shares(cues), np.zeros((4, 0), np.float32)
        if self.listener.by_gains and learner.places:
            pure = pure_points(cues, shares[:, :-1], self.listener.cue_seconds).astype(np.float32)
        self._kept.append((list(learner.places), cues.numbers, won(shares, cues.weights)[:, :-1], pure))

    def gathered(self) -> tuple[np.ndarray, np.ndarray]:
        """The labels (cues, places) and the pure points of the places that the learner has now."""
        places = self.listener.learner.places
        labels, points = np.zeros((self.listener.maker.made, len(places) + 1), np.float32), [np.zeros((4, 0))]
        for earlier, numbers, weights, pure in self._kept:
            heirs = np.array(
                [places.index(heir) if (heir := each.successor) in places else -1 for each in earlier], int
            )
            np.add.at(labels, (numbers[:, None], heirs), weights)
            points.append(np.vstack([pure[:3], heirs[pure[3].astype(int)]]))
        return labels[:, :-1], np.hstack(points)


def _share_out(labels: np.ndarray, recording: Recording, learner: Learner) -> None:
    """Go over the sound again from before a place was split, and divide its `labels` between the two."""
    pairs = {
        (learner.places.index(parent), child): place.since
        for child, place in enumerate(learner.places)
        if place.parent and (parent := place.parent.successor) in learner.places and parent is not place
    }
    maker = CueMaker(recording.rate, recording.channels)
    for sound in chunks(recording, tuning.REMEMBERED_CUES // 4 * maker.hop) if pairs else ():
        cues = maker.without(maker.process(sound), learner.muted)
        weights = won(learner.shares(cues), cues.weights) + np.float32(1e-6)
        for pair, since in pairs.items():
            early = cues.numbers < since
            cells, own = (cues.numbers[early, None], pair), weights[early][:, pair]
            labels[cells] = own * (labels[cells].sum(axis=1) / own.sum(axis=1))[:, None]
        if maker.made >= max(pairs.values()):
            break


def survey(
    recording: Recording, *, sources: int | None = None, progress: Progress = unreported, threads: int = 1
) -> Survey:
    """Find the places that sound in `recording`. Up to `sources` of them are believed on little evidence.

    With more `threads` than one, reading, making cues and learning go on side by side.
    """
    history, samples = _History(recording), 0
    listener, expected = history.listener, (recording.seconds or math.inf) * recording.rate
    ahead = read_ahead if threads > 1 and recording.seconds else iter  # a thread that waits on a pipe cannot be stopped
    steps = ahead(chunks(recording, listener.step))
    for sound, cues in ahead((sound, listener.maker.process(sound)) for sound in steps):
        listener.learn(sound, cues)
        progress(min((samples := samples + len(sound)) / expected, 1.0))
    listener.learner.wanted = sources or 0
    listener.learner.conclude()

    (labels, points), found, mixing = history.gathered(), listener.sources(), listener.mixing
    _share_out(labels, recording, listener.learner)
    evidence = np.zeros((max(1, math.ceil(samples / recording.rate / tuning.STEP_SECONDS)), len(found)))
    np.add.at(evidence, (np.arange(len(labels)) * listener.cue_seconds / tuning.STEP_SECONDS).astype(int), labels)
    times, steering = (np.arange(len(evidence)) + 0.5) * tuning.STEP_SECONDS, Steering.of(found, recording.channels)
    if mixing == "panned":
        own = zip(by_place(points, len(found)), found, strict=True)
        pans = np.array([pan_path(pure, times, source.pan_degrees) for pure, source in own])
        found = [
            Source(on_half_circle(np.median(pan)), 0, each.confidence) for pan, each in zip(pans, found, strict=True)
        ]
        gains = unit_columns(pans).T
        steering = Steering(gains, np.zeros_like(gains))
    order = [place for place in left_to_right(found) if found[place].confidence]
    steering = Steering(steering.gains[:, order], steering.delays_ms[:, order])
    return Survey(
        Layout(mixing, tuple(found[k] for k in order)), labels[:, order], evidence[:, order], steering, listener
    )
