"""Cues for panned sound: time-frequency points where the two channels are one signal at two gains."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamsep.compiled import kernel
from streamsep.cues.cue import CUE, Cues
from streamsep.cues.spectra import FLOOR, IMAGINARY, LEFT, REAL, RIGHT, CrossSpectra, Products

# Each band gives a frame's purest point, so that a talker who leads in one band alone is heard.
BAND_EDGES_HZ = (90, 400, 900, 1800, 3200, 5000, 8000)
K = np.array([0.01, 0.002, 4.0, 1e-4, 700.0, 0.02, 0.003, 0.0])


class Agreement(NamedTuple):
    """How many points were loud, how many of those had coherent channels, and how many of those were in phase."""

    loud: float
    coherent: float
    in_phase: float


class PannedCues:
    def __init__(self, spectra: CrossSpectra) -> None:
        self._hop_seconds = spectra.hop_seconds
        self._edges = np.minimum(np.rint(np.array(BAND_EDGES_HZ) / spectra.bin_hz), spectra.bins - 1).astype(np.int64)
        self._history = np.zeros((2, 4, spectra.bins), np.float32)
        self._scratch = np.zeros((10, spectra.bins), np.float32)

    def extract(self, time: float, products: Products) -> tuple[Cues, Agreement]:
        cues = np.empty(len(products) * (len(self._edges) - 1), CUE)
        count, *counts = _scan(products, time, self._hop_seconds, self._edges, self._history, self._scratch, cues, K)
        return cues[:count], Agreement(*counts)


@kernel
def _scan(
    products: Products,
    time: float,
    hop_seconds: float,
    edges: NDArray[np.int64],
    history: NDArray[np.float32],
    scratch: NDArray[np.float32],
    cues: Cues,
    K: NDArray[np.float64],
) -> tuple[int, float, float, float]:
    """Covariances are summed over three frames and three bins; `history` holds the two frames before."""
    count, in_phase, coherent, loud = 0, 0.0, 0.0, 0.0
    one, zero = np.float32(1), np.float32(0)
    for t in range(products.shape[0]):
        for row in range(4):
            now, last, before, summed = products[t, row], history[0, row], history[1, row], scratch[4]
            for f in range(len(now)):
                summed[f] = now[f] + last[f] + before[f]
                before[f], last[f] = last[f], now[f]
            out, middle, above = scratch[row, 1:], summed[1:], summed[2:]
            for f in range(len(above)):
                out[f] = summed[f] + middle[f] + above[f]
        left, right, real, imaginary = scratch[LEFT], scratch[RIGHT], scratch[REAL], scratch[IMAGINARY]
        floor, impurity, phase, balance = products[t, FLOOR], scratch[5], scratch[6], scratch[7]
        total = zero
        for f in range(len(left)):
            total += left[f] + right[f] if f >= edges[0] else zero
        audible, masked = np.float32(9 * K[2]), np.float32(K[3] * total)
        for f in range(len(left)):
            power = left[f] + right[f]
            scale = one / (power + np.float32(1e-30))
            balance[f] = (left[f] * scale) * (right[f] * scale)
            phase[f] = (imaginary[f] * scale) ** 2
            impurity[f] = balance[f] - (real[f] * scale) ** 2 if power > audible * floor[f] + masked else one
        for f in range(edges[2], edges[-2]):
            if impurity[f] < one:
                # A talker on one channel alone is in phase with the noise on the other, as far as anyone can tell.
                noise = min(9 * floor[f] / (left[f] + right[f]), K[6]) if balance[f] < K[6] else 0.0
                limit = K[5] * balance[f] + noise + 5e-5
                loud += 1
                coherent += impurity[f] - phase[f] < limit
                in_phase += impurity[f] < limit
        for band in range(len(edges) - 1):
            best, least = 0, np.float32(K[0])
            for f in range(edges[band], edges[band + 1]):
                if impurity[f] < least:
                    best, least = f, impurity[f]
            if best:
                cue = cues[count]
                cue["time"], cue["delay"] = time + (t - 1) * hop_seconds, 0
                cue["pan"] = math.degrees(math.atan2(2 * real[best], left[best] - right[best])) / 2 % 180
                cue["weight"] = 1 / (1 + max(least, 0) / K[1]) / (1 + K[7] * total / (left[best] + right[best]))
                cue["pan_variance"], cue["delay_variance"] = K[4] * (max(least, 0) + 1e-6), 1.0
                count += 1
    return count, loud, coherent, in_phase
