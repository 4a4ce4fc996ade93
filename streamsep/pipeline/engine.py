"""The default method on a stream: places are learnt, the recipe separates them, and people get the columns."""

from functools import partial

import numpy as np

from streamsep.dsp.blocks import Aligner
from streamsep.localise.locator import Locator
from streamsep.models.runtime import Network
from streamsep.options import MICROPHONES, Options
from streamsep.pipeline.lags import later
from streamsep.pipeline.online import OnlineSchedule, hop_and_latency
from streamsep.results import Audio, Images, Layout
from streamsep.separation.prior import Prior, reconsidered
from streamsep.talkers.people import People
from streamsep.talkers.roster import Roster
from streamsep.tuning import separation as tuning


def causal_prior(options: Options) -> Prior | None:
    return None if options.fast else partial(reconsidered, judge=Network("causal").process)


class RecipeEngine:
    """An `Engine`. If a channel proves to be late, each channel gets its images from a `_Branch` of its own."""

    def __init__(self, rate: int, options: Options) -> None:
        self._rate, self._locator = rate, Locator(rate, MICROPHONES, sources=options.sources)
        self._roster, self._new_branch = (
            Roster(rate, self._locator, options.sources),
            partial(_Branch, rate, options, self._locator),
        )
        self.hop, self.latency = hop_and_latency(rate, options.latency_ms)
        self._branches, self._coming = [self._new_branch(0, 0)], list[_Branch]()
        self._people, self._lags, self._heard = People(self._locator.layout, []), self._locator.listener.lags, 0
        self.layout, self._ready = self._people.layout, np.zeros((self.hop, 0, MICROPHONES), np.float32)
        self._others: Audio | None = None

    def learn(self, hop: Audio) -> None:
        self._locator.process(hop)
        if self._locator.listener.lags != self._lags:
            self._lags = self._locator.listener.lags
            self._coming = [self._new_branch(channel, self._heard) for channel in range(MICROPHONES)]
        self._heard += len(hop)
        if self._coming and self._heard > self._coming[0].start + tuning.SETTLING_SECONDS * self._rate:
            self._branches, self._coming = self._coming, []
        places, *others = (branch.process(hop) for branch in self._branches + self._coming)
        for channel in range(1, len(self._branches)):
            places[:, channel] = others[channel - 1][:, channel]
        if (people := self._roster.process(places)) is not self._people:
            self._people, self.layout = people, later(people.layout, self._lags, self._rate)
        self._ready, self._others = people.images(places).transpose(2, 0, 1), people.other_sounds(places)

    def images(self, mixture: Audio, offset: int) -> Images:
        due = slice(offset, offset + len(mixture))
        return Images(self.layout, mixture, self._ready[due], None, None if self._others is None else self._others[due])


class _Branch:
    """A schedule for the images at one `channel`, from the sample `start` on.

    It hears the earlier channels delayed to match that one, and waits for the later ones as far as the latency allows.
    """

    def __init__(self, rate: int, options: Options, locator: Locator, channel: int, start: int) -> None:
        self._rate, self._locator, self.start, lags = rate, locator, start, np.array(locator.listener.lags)
        self._schedule = OnlineSchedule(
            rate, len(lags), options.latency_ms, causal_prior(options), max(lags) - lags[channel]
        )
        removed = np.minimum(lags, lags[channel] + self._schedule.early)
        self._aligner, self._left = Aligner(removed.tolist()), (lags - removed).tolist()
        self._found: Layout | None = None

    def process(self, hop: Audio) -> Audio:
        if self._locator.layout is not self._found:
            self._found = self._locator.layout
            self._schedule.arrange(later(self._found, self._left, self._rate), self._presence)
        return self._schedule.process(self._aligner.process(hop))

    def _presence(self, seconds: np.ndarray) -> np.ndarray:
        return self._locator.labels.presence(seconds + self.start / self._rate)
