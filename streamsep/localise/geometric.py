"""The competitive learner on raw samples, after Sandmair, Zaib and Puente León (2010)."""

from itertools import combinations
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamsep.dsp.arrays import as_audio
from streamsep.dsp.blocks import BLOCK_SAMPLES
from streamsep.errors import InputError
from streamsep.localise.coupling import Coupling
from streamsep.localise.doubts import ONE_DIRECTION, made_up
from streamsep.localise.order import left_to_right
from streamsep.localise.samples.learner import PanLearner, widths_apart
from streamsep.localise.samples.paper import PaperRule
from streamsep.localise.steering import unit_columns
from streamsep.options import Options, check_rate
from streamsep.progress import Progress, reported
from streamsep.results import Layout, Recording
from streamsep.tuning.coupling import QUICK_FRAME_SECONDS
from streamsep.tuning.geometric import CLOSE_WIDTHS

NOT_PANNED = "This was recorded in a room, and the geometric method separates only panned sound. Use the method auto."


class GeometricLearner:
    """Finds the number and the directions of amplitude-panned sources in two channels, sample by sample.

    `rate` in hertz scales its time constants, and `sources` is the most directions that it may find. The `rule`
    "paper" is the one that the paper prints, and "improved" is ours, which also follows talkers who move or join.

    >>> import soundfile
    >>> GeometricLearner().partial_fit(soundfile.read("audio/demo-panned.flac")[0]).mixing_.shape
    (2, 3)
    """

    def __init__(
        self, *, rate: int = 16_000, sources: int | None = None, rule: Literal["improved", "paper"] = "improved"
    ) -> None:
        check_rate(rate)
        if rule not in ("improved", "paper"):
            raise InputError(f"The rule must be 'improved' or 'paper', not {rule!r}.")
        most = Options(sources=sources).sources
        self._learner = PaperRule(most) if rule == "paper" else PanLearner(rate, most)

    def partial_fit(self, samples: ArrayLike) -> Self:
        """Learn from the next `samples` (samples, 2). How a stream is cut into blocks changes nothing."""
        samples = as_audio(samples, 2, scaled=False)
        for start in range(0, len(samples), BLOCK_SAMPLES):
            self._learner.learn(samples[start : start + BLOCK_SAMPLES])
        return self

    def settle(self, count: int) -> None:
        """With all the samples learnt, keep the `count` likeliest directions, or as many as there were to see."""
        self._learner.settle(count)

    @property
    def layout(self) -> Layout:
        """Every direction found so far, in order of appearance. A retired one stays, with confidence 0."""
        return Layout("panned", self._learner.sources)

    @property
    def mixing_(self) -> NDArray[np.float64]:
        """The present directions as unit columns (2, count), in order of appearance."""
        return unit_columns([source.pan_degrees for source in self._learner.sources if source.confidence])


def survey_samples(recording: Recording, sources: int | None, progress: Progress) -> Layout:
    """The panned talkers of a whole recording from left to right, with a warning if it was made in a room."""
    learner, coupling = GeometricLearner(rate=recording.rate), Coupling(recording.rate, 2, QUICK_FRAME_SECONDS)
    for block in reported(recording, progress):
        learner.partial_fit(block)
        if coupling.by_gains:
            coupling.process(block)
    if sources:
        learner.settle(sources)
    found = [source for source in learner.layout.sources if source.confidence]
    found = [found[talker] for talker in left_to_right(found)]
    gaps = (widths_apart(one.pan_degrees, other.pan_degrees) for one, other in combinations(found, 2))
    warnings = [NOT_PANNED] * (not coupling.by_gains) + [ONE_DIRECTION] * any(gap < CLOSE_WIDTHS for gap in gaps)
    return made_up(Layout("panned", tuple(found), tuple(warnings)), sources, 2)
