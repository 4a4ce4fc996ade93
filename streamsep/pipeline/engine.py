"""The default method on a stream: places are learnt, the recipe separates them, and people get the columns."""

from functools import partial

import numpy as np

from streamsep.dsp.blocks import Aligner
from streamsep.localise.locator import Locator
from streamsep.localise.steering import Steering
from streamsep.models.runtime import Network
from streamsep.options import Options, hop_and_latency
from streamsep.pipeline.lags import later
from streamsep.pipeline.online import OnlineSchedule
from streamsep.pipeline.segment import separate_segment
from streamsep.results import Audio, Images, Layout
from streamsep.separation.prior import Prior, reconsidered
from streamsep.spatial.choice import spatial_model
from streamsep.talkers.people import People
from streamsep.talkers.roster import Roster
from streamsep.tuning import separation as tuning


def causal_prior(options: Options) -> Prior | None:
    return None if options.fast else partial(reconsidered, judge=Network("causal").process)


class RecipeEngine:
    """An `Engine`. If a channel proves to be late, the channels of each lag get a `_Branch` of their own."""

    def __init__(self, rate: int, channels: int, options: Options) -> None:
        self._rate, self._locator = rate, Locator(rate, channels)
        self._roster, self._new_branch = (
            Roster(rate, self._locator, options.sources),
            partial(_Branch, rate, options, self._locator),
        )
        self.hop, self.latency = hop_and_latency(rate, options.latency_ms)
        self._branches, self._coming = [self._new_branch(0, 0)], list[_Branch]()
        self._people, self._lags, self._heard = People(self._locator.layout, []), self._locator.listener.lags, 0
        self.layout, self._ready = self._people.layout, np.zeros((self.hop, 0, channels), np.float32)
        self._others: Audio | None = None

    def learn(self, hop: Audio) -> None:
        self._locator.process(hop)
        if self._locator.listener.lags != self._lags:
            self._lags = self._locator.listener.lags
            self._coming = [self._new_branch(lag, self._heard) for lag in dict.fromkeys(self._lags)]
        self._heard += len(hop)
        if self._coming and self._heard > self._coming[0].start + tuning.SETTLING_SECONDS * self._rate:
            self._branches, self._coming = self._coming, []
        places, *others = (branch.process(hop) for branch in self._branches + self._coming)
        for branch, images in zip(self._branches[1:], others, strict=False):
            places[:, branch.channels] = images[:, branch.channels]
        if (people := self._roster.process(places)) is not self._people:
            self._people, self.layout = people, later(people.layout, self._lags, self._rate)
        self._ready, self._others = people.images(places).transpose(2, 0, 1), people.other_sounds(places)

    def images(self, mixture: Audio, offset: int) -> Images:
        due = slice(offset, offset + len(mixture))
        return Images(self.layout, mixture, self._ready[due], None, None if self._others is None else self._others[due])

    def in_hindsight(self, talker: int, sound: Audio, start: int) -> Audio:
        found, labels = later(self._locator.layout, self._lags, self._rate), self._locator.labels
        present, steering = Steering.of_present(
            found, sound.shape[1], lambda at: labels.presence(at + start / self._rate)
        )
        images = separate_segment(sound.T, self._rate, spatial_model(found.mixing, steering), None)
        own = np.isin(present, self._people.places[talker])
        return images[own, self.layout.sources[talker].channel].sum(axis=0)


class _Branch:
    """A schedule for the images at the `channels` of one `lag`, from the sample `start` on.

    It hears the earlier channels delayed to match those, and waits for the later ones as far as the latency allows.
    """

    def __init__(self, rate: int, options: Options, locator: Locator, lag: int, start: int) -> None:
        self._rate, self._locator, self.start, lags = rate, locator, start, np.array(locator.listener.lags)
        self.channels = np.flatnonzero(lags == lag)
        self._schedule = OnlineSchedule(rate, len(lags), options.latency_ms, causal_prior(options), max(lags) - lag)
        removed = np.minimum(lags, lag + self._schedule.early)
        self._aligner, self._left = Aligner(removed.tolist()), (lags - removed).tolist()
        self._found: Layout | None = None
        self._muted: tuple[int, ...] = ()

    def process(self, hop: Audio) -> Audio:
        if (muted := self._locator.listener.learner.muted) != self._muted:
            self._muted = muted
            self._schedule.mute(muted)
        if self._locator.layout is not self._found:
            self._found = self._locator.layout
            self._schedule.arrange(later(self._found, self._left, self._rate), self._presence)
        return self._schedule.process(self._aligner.process(hop))

    def _presence(self, seconds: np.ndarray) -> np.ndarray:
        return self._locator.labels.presence(seconds + self.start / self._rate)
