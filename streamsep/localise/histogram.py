"""Where the sound of a recording comes from, along one axis, for a picture."""

from dataclasses import dataclass

import numpy as np

from streamsep.localise.order import Axis, axis_of
from streamsep.localise.survey import Survey


@dataclass(frozen=True)
class Histogram:
    """The weight of the cues over the field of `Source` that tells the talkers apart; the highest is 1."""

    axis: Axis
    centres: np.ndarray
    weights: np.ndarray


def histogram_of(found: Survey) -> Histogram:
    """Of the cues that the learner remembers, among which every place has its share."""
    cues, sources = found.listener.learner.memory.cues, found.layout.sources
    if (axis := axis_of(sources)) == "delay_ms":
        reach = 1.3 * max(abs(source.delay_ms) for source in sources) + 0.2
        weights, edges = np.histogram(cues.delays_ms, 200, (-reach, reach), weights=cues.sharpness)
    else:
        weights, edges = np.histogram(cues.pans % 180, 360, (0, 180), weights=1 / (1 + cues.pan_variances))
    return Histogram(axis, (edges[1:] + edges[:-1]) / 2, weights / (weights.max() or 1.0))
