"""A cue's direction in plain terms: the delay of its onsets, and the pans of its purest points.

A signature blurs these, since it is fitted to whole tiles. They give the judge sharp peaks when all talk at once.
"""

import numpy as np

from streamsep.dsp.gcc_phat import correlate
from streamsep.dsp.hermitian import size
from streamsep.tuning import learner as tuning

_LAGS = 2048  # 16 microseconds apart


class DelayMeter:
    """The GCC-PHAT of the onsets, which are a cue's first bins, at these `hertz`."""

    def __init__(self, hertz: np.ndarray) -> None:
        self._bins, bin_hz = len(hertz), float(hertz[1] - hertz[0])
        self._lowest, self._lags_ms = round(hertz[0] / bin_hz), np.fft.fftfreq(_LAGS, bin_hz / 1000)

    def measure(self, matrices: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each later channel's delay in ms, and the peak there from -1 to 1, both (rows, M - 1).

        `matrices` (rows, M * M, BINS) are packed, and `weights` (rows, 1, BINS) count the points behind them.
        """
        channels, matrices, weights = size(matrices), matrices[..., : self._bins], weights[..., : self._bins]
        trust, cross = weights / (weights + 1), matrices[:, channels : 3 * channels - 2]
        trust /= 2 * trust.sum(axis=-1, keepdims=True) + 1e-9
        phases = np.zeros((len(cross), channels - 1, self._lowest + self._bins), np.complex64)
        phases[..., self._lowest :] = cross[:, ::2] - 1j * cross[:, 1::2]
        phases[..., self._lowest :] *= trust / (np.sqrt(matrices[:, :1] * matrices[:, 1:channels]) + 1e-12)
        correlations = correlate(phases, _LAGS).reshape(-1, _LAGS)
        lags = abs(correlations).argmax(axis=1)
        before, peaks, after = correlations[np.arange(len(lags)), (lags + np.arange(-1, 2)[:, None]) % _LAGS]
        between = (after - before) / (4 * peaks - 2 * (before + after) + 1e-20)  # the top of a parabola
        delays_ms = self._lags_ms[lags] + between * self._lags_ms[1]
        return delays_ms.reshape(-1, channels - 1).astype(np.float32), peaks.reshape(-1, channels - 1)


def pure_points(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The bins, pans and variances (cues, PURE_POINTS) of the points nearest a real line in the first two channels."""
    left, right, cross = points[:, 0], points[:, 1], points[:, round((points.shape[1] - 1) ** 0.5)]
    impurity = np.where(points[:, -1] > 0.5, abs(left * right - cross * cross) / ((left + right) ** 2 + 1e-20), 1)
    bins = np.argpartition(impurity, tuning.PURE_POINTS, axis=1)[:, : tuning.PURE_POINTS]
    best = np.arange(len(points))[:, None], bins
    pans = np.degrees(np.arctan2(2 * cross[best], left[best] - right[best])) / 2
    return bins, pans, tuning.PAN_VARIANCE * impurity[best]
