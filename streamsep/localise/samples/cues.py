"""Cues from raw samples, with no frames and no look-ahead.

A sample shows a talker's direction only while the others are quiet. Two things tell that they are: it stands
alone after near silence, as in a sparse signal, or the samples just before it lie on the same line. Filtering
both channels alike turns no direction, so lines are sought through a bank of recursive resonators, one of which
often holds a single talker when the whole signal does not.
"""

import math

import numpy as np
from numpy.typing import NDArray

from streamsep.dsp.compiled import kernel
from streamsep.results import Audio
from streamsep.tuning.learner import PAN_VARIANCE

# The time is in seconds, the pan in degrees on the half circle, and the weight is how sure it is that one made it.
CUE = np.dtype(
    [("time", np.float64), ("pan", np.float32), ("weight", np.float32), ("variance", np.float32)], align=True
)
Cues = NDArray[np.void]

# Spaced as in the ear: evenly below the knee, which resolves harmonics, and by ratio above. Neighbours just touch.
BANDS = 24
LOWEST_HZ, KNEE_HZ, HIGHEST_HZ = 110.0, 300.0, 6500.0
# The resonators are read this often, and a line must hold for this many readings: a few pitch periods.
READING_SECONDS, LINE_READINGS = 0.004, 4
# A cue has half its weight at the second impurity.
MOST_IMPURITY, HALF_IMPURITY = 0.02, 0.002
# A lone sample is this much stronger than the two before it. One a millisecond is plenty.
LONE_RATIO, LONE_SECONDS, LONE_WEIGHT, LONE_MEMORY = 1e4, 0.001, 0.25, 8
# Sound this far below the recent peak is hiss or rounding. The peak fades in this time.
QUIET_RATIO, PEAK_SECONDS = 1e-6, 10.0


class SampleCues:
    def __init__(self, rate: int) -> None:
        self._rate = float(rate)
        centres = np.geomspace(LOWEST_HZ + KNEE_HZ, min(HIGHEST_HZ, 0.45 * rate) + KNEE_HZ, BANDS) - KNEE_HZ
        poles = np.exp(2 * np.pi * (1j * centres - np.gradient(centres) / 2) / rate)
        self._poles = np.array([poles.real, poles.imag], np.float32)
        # What the differences and the two poles do to a power at each centre, undone.
        self._gains = ((1 - abs(poles)) ** 2 / (2 * np.sin(np.pi * centres / rate))) ** 2
        self._resonators = np.zeros(8 * BANDS, np.float32)
        self._lines = np.zeros((6, BANDS))
        self._recent = np.zeros(5 + LONE_MEMORY)
        self._seen = 0

    def extract(self, samples: Audio) -> Cues:
        seconds = len(samples) / self._rate
        cues = np.empty(int(1.2 * seconds / LONE_SECONDS + 2 + (1.2 * seconds / READING_SECONDS + 1) * BANDS), CUE)
        state = self._resonators, self._lines, self._recent
        count = _scan(samples, self._seen, self._rate, self._poles, self._gains, *state, cues)
        self._seen += len(samples)
        return cues[:count]


@kernel
def _scan(
    samples: Audio,
    seen: int,
    rate: float,
    poles: NDArray[np.float32],
    gains: NDArray[np.float64],
    resonators: NDArray[np.float32],
    lines: NDArray[np.float64],
    recent: NDArray[np.float64],
    cues: Cues,
) -> int:
    """`resonators` holds eight rows: for each channel, two complex poles in a row. `lines` holds each band's
    covariance over this line and the last, and `recent` five values of the samples before these,
    then the pans of the last lone ones.
    """
    last_left, last_right, earlier, peak, lone_after = recent[0], recent[1], recent[2], recent[3], recent[4]
    period, count = int(READING_SECONDS * rate + 0.5), 0
    wait = period - seen % period
    state = np.empty(10 * BANDS, np.float32)
    for i in range(8 * BANDS):
        state[i] = resonators[i]
    for band in range(BANDS):
        state[8 * BANDS + band], state[9 * BANDS + band] = poles[0, band], poles[1, band]
    for n in range(samples.shape[0]):
        left, right = np.float64(samples[n, 0]), np.float64(samples[n, 1])
        power, last = left * left + right * right, last_left * last_left + last_right * last_right
        peak = max(peak, power)
        if seen + n >= lone_after and power > max(LONE_RATIO * (last + earlier), QUIET_RATIO * peak):
            cue, pan = cues[count], math.degrees(math.atan2(right, left))
            cue["time"], cue["pan"] = (seen + n) / rate, pan + 180 * (pan < 0)
            cue["weight"], cue["variance"] = LONE_WEIGHT, 1
            # Only a sample of one source alone repeats an earlier direction exactly.
            for i in range(len(recent) - 1, 4, -1):
                if abs(recent[i] - cue["pan"]) < 0.01:
                    cue["variance"] = 1e-4
                recent[i] = recent[i - 1] if i > 5 else cue["pan"]
            count, lone_after = count + 1, seen + n + LONE_SECONDS * rate
        # Differences keep out DC, and the tiny constant keeps out slow subnormal numbers in digital silence.
        for channel, rise in enumerate((np.float32(left - last_left + 1e-25), np.float32(right - last_right + 1e-25))):
            for band in range(BANDS):
                at, cosine, sine = 4 * BANDS * channel + band, state[8 * BANDS + band], state[9 * BANDS + band]
                x, y, u, v = state[at], state[at + BANDS], state[at + 2 * BANDS], state[at + 3 * BANDS]
                state[at], state[at + BANDS] = cosine * x - sine * y + rise, sine * x + cosine * y
                state[at + 2 * BANDS], state[at + 3 * BANDS] = cosine * u - sine * v + x, sine * u + cosine * v + y
        last_left, last_right, earlier = left, right, last
        wait -= 1
        if wait:
            continue
        wait, peak = period, peak * (1 - READING_SECONDS / PEAK_SECONDS)
        for band in range(BANDS):
            x, y = np.float64(state[2 * BANDS + band]), np.float64(state[3 * BANDS + band])
            u, v = np.float64(state[6 * BANDS + band]), np.float64(state[7 * BANDS + band])
            lines[0, band] += x * x + y * y
            lines[1, band] += u * u + v * v
            lines[2, band] += x * u + y * v
        if (seen + n + 1) // period % LINE_READINGS:
            continue
        for band in range(BANDS):
            on_left, on_right = lines[0, band] + lines[3, band], lines[1, band] + lines[4, band]
            cross, total = lines[2, band] + lines[5, band], on_left + on_right
            for row in range(3):
                lines[row + 3, band], lines[row, band] = lines[row, band], 0.0
            impurity = max(on_left * on_right - cross * cross, 0.0) / (total * total + 1e-200)
            if impurity < MOST_IMPURITY and total * gains[band] > QUIET_RATIO * peak + 1e-36:
                cue, pan = cues[count], math.degrees(math.atan2(2 * cross, on_left - on_right)) / 2
                cue["time"], cue["pan"] = (seen + n) / rate, pan + 180 * (pan < 0)
                cue["weight"] = 1 / (1 + impurity / HALF_IMPURITY)
                cue["variance"] = PAN_VARIANCE * (impurity + 1e-6)
                count += 1
    for i in range(8 * BANDS):
        resonators[i] = state[i]
    recent[0], recent[1], recent[2], recent[3], recent[4] = last_left, last_right, earlier, peak, lone_after
    return count
