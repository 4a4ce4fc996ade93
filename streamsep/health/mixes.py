"""Which channels are a recorder's own mix of the others, as in a poly WAV.

A mix is a sum of other channels with gains alone, none of them negative. No microphone is: it hears every talker
with a delay of its own. The gains are fitted to each block anew, since faders move.
"""

import numpy as np

from streamsep.dsp.levels import ratio
from streamsep.health.measures import Floats, Measures
from streamsep.tuning import health as tuning


class Mixes:
    """Keeps the covariances of some blocks, evenly spread over all that it has been given."""

    def __init__(self) -> None:
        self._kept: list[Floats] = []
        self._blocks, self._spacing = 0, 1

    def add(self, block: Measures) -> None:
        if self._blocks % self._spacing == 0:
            self._kept.append(block.whitened_covariance())
        self._blocks += 1
        if len(self._kept) > 2 * tuning.MIX_BLOCKS:
            self._kept, self._spacing = self._kept[::2], 2 * self._spacing

    def is_mix(self, channel: int, others: list[int]) -> bool:
        from scipy.optimize import nnls

        powers, left = np.array([covariance[channel, channel] for covariance in self._kept]), []
        # In the louder half of the blocks, the mix's own dither is far down.
        for block in np.flatnonzero((powers >= np.median(powers)) & (powers > 0)):
            values, vectors = np.linalg.eigh(self._kept[block])
            root = (vectors * np.sqrt(values.clip(0) / powers[block])).T
            left.append(nnls(root[:, others], root[:, channel], maxiter=100 * len(root))[1] ** 2)
        return bool(left and np.quantile(left, tuning.MIX_SHARE) < ratio(tuning.MIX_RESIDUAL_DB))
