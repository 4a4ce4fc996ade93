"""The learning rule of Sandmair, Zaib and Puente León (2010) as it is printed, with the parameters of their 4.2.

Twenty directions compete for each sample, and after each interval those that won too few are discarded. It needs four
repairs to run:

1. The step of equation 4 falls with the wins. As printed, without the minus sign, it grows without bound.
2. The threshold rises linearly, as the text says. By equation 5 it rises ever faster, and discards every direction.
3. Discarding ends after the twelve intervals of the paper's example. The paper gives no test of convergence.
4. A sample of zero has no direction, and is passed over.
"""

import math

import numpy as np

from streamsep.dsp.compiled import kernel
from streamsep.localise.steering import on_half_circle, unit_columns
from streamsep.results import Audio, Source
from streamsep.tuning import geometric as tuning


class PaperRule:
    """Learns from raw samples. It shows only the `wanted` directions that have won most, if that is given."""

    def __init__(self, wanted: int | None) -> None:
        count = tuning.PAPER_DIRECTIONS
        self._directions, self._wins = unit_columns(180 * np.arange(1, count + 1) / count).T.copy(), np.zeros(count)
        self._wanted, self._seen = wanted, 0

    @property
    def sources(self) -> tuple[Source, ...]:
        most = np.argsort(-self._wins, kind="stable")[: self._wanted]
        left, right = self._directions[np.sort(most[self._wins[most] > 0])].T
        return tuple(Source(on_half_circle(pan), 0.0, 1.0) for pan in np.degrees(np.arctan2(right, left)).tolist())

    def learn(self, samples: Audio) -> None:
        if not self._seen:  # the intervals count from the first sound
            samples = samples[np.logical_or.accumulate(samples.any(axis=1))]
        while len(samples):
            part, samples = np.split(samples, [tuning.PAPER_INTERVAL - self._seen % tuning.PAPER_INTERVAL])
            _compete(part[part.any(axis=1)], self._directions, self._wins)
            self._seen += len(part)
            intervals, within = divmod(self._seen, tuning.PAPER_INTERVAL)
            if not within and intervals <= tuning.PAPER_INTERVALS:
                threshold = tuning.PAPER_THRESHOLD + (intervals - 1) * tuning.PAPER_THRESHOLD_STEP
                kept = (self._wins > threshold * self._wins.sum()) | (self._wins == self._wins.max())
                self._directions, self._wins = self._directions[kept], self._wins[kept]

    def settle(self, count: int) -> None:
        self._wanted = count


@kernel
def _compete(samples: Audio, directions: np.ndarray, wins: np.ndarray) -> None:
    """Equations 3 and 4. Each direction stands for itself and its opposite."""
    for n in range(len(samples)):
        left, right = np.float64(samples[n, 0]), np.float64(samples[n, 1])
        winner, best = 0, 0.0
        for k in range(len(directions)):
            along = left * directions[k, 0] + right * directions[k, 1]
            if abs(along) > abs(best):
                winner, best = k, along
        scale = math.copysign(1 / math.hypot(left, right), best)
        step = max(tuning.PAPER_STEP * math.exp(-wins[winner] / tuning.PAPER_WINS), tuning.PAPER_LEAST_STEP)
        x, y = directions[winner, 0], directions[winner, 1]
        x, y = x + step * np.sign(left * scale - x), y + step * np.sign(right * scale - y)
        directions[winner, 0], directions[winner, 1] = x / math.hypot(x, y), y / math.hypot(x, y)
        wins[winner] += 1
