"""The online schedule: the recipe on a stream, a hop at a time, from the past alone."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from streamsep.localise.steering import Steering
from streamsep.options import hop_and_latency
from streamsep.pipeline.past import Past
from streamsep.results import Audio, Layout
from streamsep.separation.prior import Prior
from streamsep.separation.recipe import run_recipe, steps_for
from streamsep.spatial.choice import spatial_model
from streamsep.tuning import separation as tuning


class OnlineSchedule:
    """A stage from each hop (hop, M) to the images (talkers, M, hop) of the sound `latency - hop` samples before.

    It separates the talkers that `arrange` last told it of. The images can come up to `early` samples sooner, and
    the attribute of that name says by how many they do.
    """

    def __init__(self, rate: int, channels: int, latency_ms: float, prior: Prior | None, early: int = 0) -> None:
        self.hop, latency = hop_and_latency(rate, latency_ms)
        self.latency = max(latency - early // self.hop * self.hop, 2 * self.hop)
        self._unfinished = min(early - (latency - self.latency), int(tuning.EARLIEST_SHARE * self.hop))
        self.early = latency - self.latency + self._unfinished
        self._longest_seconds = max(tuning.CLUSTER_SECONDS, tuning.WINDOW_LATENCIES * self.latency / rate)
        self._past, self._channels, self._prior = Past(rate, channels, self.hop, self.latency), channels, prior
        self.arrange(Layout("room"))

    def arrange(self, layout: Layout, presence: Callable[[np.ndarray], np.ndarray] | None = None) -> None:
        """Take up the latest view of who is where."""
        present, steering = Steering.of_present(layout, self._channels, presence)
        self._model = spatial_model(layout.mixing, steering)
        self._steps = _online_steps(self._model.steps, self._longest_seconds, self._prior is not None)
        self._past.arrange(len(layout.sources), present, self._steps if self._model.projections is None else [])

    def mute(self, channels: tuple[int, ...]) -> None:
        """Go without these microphones, whose sound is then in no image."""
        self._past.mute(channels)

    def process(self, block: Audio) -> Audio:
        self._past.advance(block)
        run_recipe(self._past, self._model, self._steps, self._prior)
        return self._past.finish(self._unfinished)


@cache
def _online_steps(steps: tuple[tuning.Step, ...], longest_seconds: float, with_prior: bool) -> list[tuning.Step]:
    """The recipe's steps, cut down to what a hop has the time and the latency for."""
    first, *longer = steps_for(steps, None)
    # The first step fits the model too, since at a short latency it is the only one.
    rounds = tuning.ROUNDS_BEFORE_PRIOR if with_prior else tuning.ONLINE_ROUNDS
    kept = [replace(first, rounds=rounds, refits=int(bool(longer) and not with_prior))]
    for step in longer if longest_seconds > first.seconds else ():
        seconds, top_hz = min(step.seconds, longest_seconds), tuning.SPEECH_RATE / 2
        kept.append(tuning.Step(seconds, rounds=tuning.ONLINE_ROUNDS, refits=tuning.LONG_REFITS, top_hz=top_hz))
    return kept + [steps[-1]] * with_prior  # the causal network takes one look
