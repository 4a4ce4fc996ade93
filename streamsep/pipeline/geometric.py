"""`--method geometric`: after Sandmair, Zaib and Puente León (2010), on raw samples and with no latency."""

from collections.abc import Iterator

import numpy as np

from streamsep.localise.geometric import GeometricLearner, survey_samples
from streamsep.localise.steering import Steering
from streamsep.options import Options
from streamsep.progress import Progress, divided, reported
from streamsep.results import Audio, Images, Layout, Recording
from streamsep.spatial.linear_programme import infer_sources
from streamsep.talkers.microphones import held
from streamsep.tuning.separation import REFRESH_SECONDS


class GeometricEngine:
    """An `Engine` that separates each sample by the directions learnt before it."""

    latency = 0

    def __init__(self, rate: int, channels: int, options: Options) -> None:
        self._learner = GeometricLearner(rate=rate, sources=options.sources)
        self.hop = round(REFRESH_SECONDS * rate)
        self.layout = self._learner.layout
        self._mixing = _mixing(self.layout)

    def learn(self, hop: Audio) -> None:
        self.layout = held(self._learner.partial_fit(hop).layout, self.layout)
        self._mixing = _mixing(self.layout)

    def images(self, mixture: Audio, offset: int) -> Images:
        return Images(self.layout, mixture, infer_sources(mixture, self._mixing), self._mixing)

    def in_hindsight(self, talker: int, sound: Audio, start: int) -> Audio:
        return self.images(sound, 0).at([source.channel for source in self.layout.sources])[:, talker]


def separate_geometric(recording: Recording, options: Options, progress: Progress, threads: int) -> Iterator[Images]:
    """Learn the directions from the whole recording, then solve the linear programme for each sample."""
    learning, solving = divided(progress, 1, 1)
    layout = survey_samples(recording, options.sources, learning)
    mixing = _mixing(layout)
    for block in reported(recording, solving):
        yield Images(layout, block, infer_sources(block, mixing), mixing)


def _mixing(layout: Layout) -> np.ndarray:
    """(M, talkers). A retired direction gets a zero column, which the programme never uses."""
    return Steering.of(layout.sources, 2).gains[0].T * [source.confidence > 0 for source in layout.sources]
