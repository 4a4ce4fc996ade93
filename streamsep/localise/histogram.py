"""Where the sound of a recording comes from, along one axis, for a picture."""

from dataclasses import dataclass

import numpy as np

from streamsep.localise.pans import pure_points
from streamsep.localise.steering import Axis, axis_of
from streamsep.localise.survey import Survey


@dataclass(frozen=True)
class Histogram:
    """The weight of the cues over the field of `Source` that tells the talkers apart; the highest is 1."""

    axis: Axis
    centres: np.ndarray
    weights: np.ndarray


def histogram_of(found: Survey) -> Histogram:
    """Of the cues that the learner remembers, among which every place has its share."""
    learner, sources = found.listener.learner, found.layout.sources
    points, axis = learner.memory.points, axis_of(sources)
    if axis == "delay_ms":
        correlations = abs(learner.fitter.correlations(points[:, :-1] * points[:, -1:], points[:, -1:])[:, 0])
        lags_ms = np.fft.fftshift(learner.fitter.lags_ms)
        shown = abs(lags_ms) < 1.3 * max(abs(source.delay_ms) for source in sources) + 0.2
        centres, weights = lags_ms[shown], np.fft.fftshift(points[:, -1].sum(axis=1) @ correlations**8)[shown]
    else:
        _, pans, variances, _ = pure_points(points, learner.shares(points), learner.memory.numbers)
        weights, edges = np.histogram(pans % 180, 360, (0, 180), weights=1 / (1 + variances))
        centres = (edges[1:] + edges[:-1]) / 2
    return Histogram(axis, centres, weights / (weights.max() or 1.0))
