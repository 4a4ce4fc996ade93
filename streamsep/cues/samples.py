"""Cues from raw samples, with no frames and no look-ahead.

A sample shows a talker's direction only while the others are quiet. Two things tell that they are: the
samples just before it lie on the same line, or it stands alone after near silence, as in a sparse signal.
Filtering both channels alike turns no direction, so lines are sought through a few recursive filters, one
of which often holds a single talker when the whole signal does not.
"""

import math

import numpy as np
from numpy.typing import NDArray

from streamsep.compiled import kernel
from streamsep.cues.cue import CUE, Cues
from streamsep.results import Audio

BAND_EDGES_HZ = (90, 180, 300, 480, 800, 1400, 2400, 3800, 7000)
# A few pitch periods: long enough that two voices do not line up by chance.
LINE_SECONDS = 0.008
# The share of the power that may lie off the line.
MOST_IMPURITY = 0.01
# How much stronger than the two samples before it a lone sample is.
LONE_RATIO = 1e4
LONE_WEIGHT = 0.25
# Sound this far below the recent peak is hiss or rounding.
QUIET_RATIO = 1e-5
PEAK_SECONDS = 10.0

_BANDS = len(BAND_EDGES_HZ) - 1


class SampleCues:
    def __init__(self, rate: float) -> None:
        self._rate = float(rate)
        self._line = round(LINE_SECONDS * rate)
        edges = np.tan(np.pi * np.minimum(np.array(BAND_EDGES_HZ) / rate, np.linspace(0.3, 0.49, _BANDS + 1)))
        width, centre = np.diff(edges), edges[:-1] * edges[1:]
        # Second-order band-passes by the bilinear transform: a gain and two feedback terms each.
        self._filters = np.array([width, 2 * (centre - 1), 1 - width + centre]) / (1 + width + centre)
        self._state = np.zeros((10, _BANDS))
        self._recent = np.zeros(5)
        self._seen = 0

    def extract(self, samples: Audio) -> Cues:
        cues = np.empty(len(samples) // 2 + (len(samples) // self._line + 1) * _BANDS + 1, CUE)
        count = _scan(samples, self._seen, self._rate, self._line, self._filters, self._state, self._recent, cues)
        self._seen += len(samples)
        return cues[:count]


@kernel
def _scan(
    samples: Audio,
    seen: int,
    rate: float,
    line: int,
    filters: NDArray[np.float64],
    state: NDArray[np.float64],
    recent: NDArray[np.float64],
    cues: Cues,
) -> int:
    """`state` holds each band's last outputs and running covariance; `recent` the last two samples and the peak."""
    left1, right1, left2, right2, peak = recent[0], recent[1], recent[2], recent[3], recent[4]
    count, wait = 0, line - seen % line
    for n in range(samples.shape[0]):
        left, right = np.float64(samples[n, 0]), np.float64(samples[n, 1])
        power = left * left + right * right
        peak = max(peak, power)
        before = left1 * left1 + right1 * right1 + left2 * left2 + right2 * right2
        if power > LONE_RATIO * before and power > QUIET_RATIO * peak:
            cue = cues[count]
            cue["time"], cue["pan"], cue["delay"] = (seen + n) / rate, math.degrees(math.atan2(right, left)) % 180, 0
            cue["weight"], cue["pan_variance"], cue["delay_variance"] = LONE_WEIGHT, 0.01, 1.0
            count += 1
        # The tiny constant keeps the filters out of slow subnormal numbers in digital silence.
        rise_left, rise_right = left - left2 + 1e-60, right - right2 + 1e-60
        for band in range(_BANDS):
            a = filters[0, band] * rise_left - filters[1, band] * state[0, band] - filters[2, band] * state[1, band]
            b = filters[0, band] * rise_right - filters[1, band] * state[2, band] - filters[2, band] * state[3, band]
            state[1, band], state[3, band] = state[0, band], state[2, band]
            state[0, band], state[2, band] = a, b
            state[4, band] += a * a
            state[5, band] += b * b
            state[6, band] += a * b
        left2, right2, left1, right1 = left1, right1, left, right
        wait -= 1
        if wait:
            continue
        wait = line
        peak *= 1 - LINE_SECONDS / PEAK_SECONDS
        for band in range(_BANDS):
            ll, rr = state[4, band] + state[7, band], state[5, band] + state[8, band]
            lr = state[6, band] + state[9, band]
            for row in range(4, 7):
                state[row + 3, band], state[row, band] = state[row, band], 0.0
            total = ll + rr
            if total <= QUIET_RATIO * peak * line + 1e-80:
                continue
            impurity = max(ll * rr - lr * lr, 0.0) / (total * total)
            if impurity < MOST_IMPURITY:
                cue = cues[count]
                cue["time"], cue["delay"] = (seen + n) / rate, 0
                cue["pan"] = math.degrees(math.atan2(2 * lr, ll - rr)) / 2 % 180
                cue["weight"] = 1 / (1 + impurity / 1e-3)
                cue["pan_variance"], cue["delay_variance"] = 1000 * (impurity + 1e-6), 1.0
                count += 1
    recent[0], recent[1], recent[2], recent[3], recent[4] = left1, right1, left2, right2, peak
    return count
