"""Cues for sound in a room: the delay and level ratio of each frame's onsets, which arrive before their echo."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from streamsep.compiled import kernel
from streamsep.cues.cue import CUE, Cues
from streamsep.cues.spectra import FLOOR, IMAGINARY, LEFT, REAL, RIGHT, TOP_HZ, CrossSpectra, Products

LOWEST_HZ = 90.0
VOICE_HZ = 1200.0
MOST_DELAY_MS = 6.5
USUAL_APERTURE_MS = 0.3
# decay, rise, floor, least onsets, polarity bias, score power, size, precision
K = np.array([0.72, 1.6, 1.5, 2.0, 1.3, 4.0, 15.0, 1.0])


@dataclass(frozen=True)
class Onsets:
    """For each cue: its frame's `phases` (cues, 2, bins), and the share of its onsets' power that is `voiced`.

    The phases are the cross-spectrum's real and imaginary parts, scaled to how clearly each bin is an onset.
    """

    cues: Cues
    phases: NDArray[np.float32]
    voiced: NDArray[np.float32]


class RoomCues:
    def __init__(self, spectra: CrossSpectra) -> None:
        self._hop_seconds, self._bin_hz = spectra.hop_seconds, spectra.bin_hz
        self._envelope = np.zeros(spectra.bins, np.float32)
        self._echo = np.zeros((2, spectra.bins), np.float32)
        self._polarity = np.zeros(1)
        self._lags = scipy.fft.next_fast_len(round(4 * TOP_HZ / spectra.bin_hz), real=True)

    def extract(self, time: float, products: Products) -> Onsets:
        frames, _, bins = products.shape
        phases, voiced = np.empty((frames, 2, bins), np.float32), np.empty(frames, np.float32)
        padded, rows = np.zeros((frames, self._lags // 2 + 1), np.complex64), np.empty(frames, np.int64)
        count = _weigh(products, self._bin_hz, self._envelope, self._echo, phases, padded, voiced, rows, K)
        cues = np.empty(count, CUE)
        if count:
            correlations = scipy.fft.irfft(padded[:count], self._lags, norm="forward")
            _vote(correlations, phases, products, rows, time, self._hop_seconds, self._bin_hz, self._polarity, cues, K)
        return Onsets(cues, phases[:count], voiced[:count])

    def aperture_ms(self) -> float:
        """The time that sound takes from one microphone to the other, judged from the echo heard lately.

        Echo comes from all sides, so its coherence is sinc(2 f aperture): it fades at a lower frequency
        the further apart the microphones are.
        """
        agreement, count = (np.convolve(row, [1, 2, 3, 2, 1], "same") for row in self._echo)
        self._echo *= np.float32(0.97)
        heard = np.flatnonzero(count[2:] > 30) + 2
        if len(heard) < 20:
            return USUAL_APERTURE_MS
        coherence = math.copysign(1, self._polarity[0]) * agreement[heard] / count[heard]
        faded = heard[np.cumsum((coherence - 0.35) / (heard + 2) ** 2).argmax()] + 1
        return 330 / (self._bin_hz * max(float(faded), 3))


@kernel
def steer(delay_ms: float, bin_hz: float, out: NDArray[np.float32]) -> None:
    """Fill `out` (2, bins) with the real and imaginary parts of the cross-spectrum of a pure delay."""
    angle = 2e-3 * math.pi * bin_hz * delay_ms
    turn, value = complex(math.cos(angle), math.sin(angle)), 1 + 0j
    for f in range(out.shape[1]):
        out[0, f], out[1, f] = value.real, value.imag
        value *= turn


@kernel
def _weigh(
    products: Products,
    bin_hz: float,
    envelope: NDArray[np.float32],
    echo: NDArray[np.float32],
    phases: NDArray[np.float32],
    padded: NDArray[np.complex64],
    voiced: NDArray[np.float32],
    rows: NDArray[np.int64],
    K: NDArray[np.float64],
) -> int:
    """Keep the frames that have onsets. `echo` sums the phase agreement of dying bins, and counts them."""
    count, lowest, voice = 0, round(LOWEST_HZ / bin_hz), round(VOICE_HZ / bin_hz)
    one, zero, tiny = np.float32(1), np.float32(0), np.float32(1e-30)
    decay, rise, margin = np.float32(K[0]), np.float32(K[1]), np.float32(K[2])
    scales, weights = np.empty(len(envelope), np.float32), np.empty(len(envelope), np.float32)
    for t in range(products.shape[0]):
        left, right, floor = products[t, LEFT], products[t, RIGHT], products[t, FLOOR]
        real, imaginary = products[t, REAL], products[t, IMAGINARY]
        for f in range(len(left)):
            scales[f] = one / (np.sqrt(left[f]) * np.sqrt(right[f]) + tiny)
        for f in range(len(left)):
            power = left[f] + right[f]
            dying = one if (power < np.float32(0.5) * envelope[f]) & (power > np.float32(3) * floor[f]) else zero
            echo[0, f] += dying * real[f] * scales[f]
            echo[1, f] += dying
        total, strength, low = zero, tiny, zero
        for f in range(len(left)):
            power = left[f] + right[f]
            weight = max(one - rise * (envelope[f] + margin * floor[f]) / (power + tiny), zero) if f >= lowest else zero
            envelope[f], weights[f] = max(power, decay * envelope[f]) + tiny, weight
            total += weight
            strength += weight * power
            low += weight * power if f < voice else zero
        if total > K[3]:
            for f in range(len(left)):
                x, y = real[f] * scales[f] * weights[f], imaginary[f] * scales[f] * weights[f]
                phases[count, 0, f], phases[count, 1, f], padded[count, f] = x, y, complex(x, -y)
            voiced[count], rows[count] = low / strength, t
            count += 1
    return count


@kernel
def _vote(
    correlations: NDArray[np.float32],
    phases: NDArray[np.float32],
    products: Products,
    rows: NDArray[np.int64],
    time: float,
    hop_seconds: float,
    bin_hz: float,
    polarity: NDArray[np.float64],
    cues: Cues,
    K: NDArray[np.float64],
) -> None:
    """Give each frame the delay at its correlation's peak. `polarity` sums how much better positive peaks fit."""
    lags = correlations.shape[1]
    lag_ms = 1000 / (lags * bin_hz)
    reach = int(MOST_DELAY_MS / lag_ms)
    steering = np.empty((2, phases.shape[2]), np.float32)
    for n in range(len(cues)):
        correlation = correlations[n]
        top, bottom, top_at, bottom_at, loudest = 0.0, 0.0, 0.0, 0.0, np.float32(0)
        for lag in range(reach):
            loudest = max(loudest, max(abs(correlation[lag]), abs(correlation[lags - 1 - lag])))
        for lag in range(-reach, reach):
            value = correlation[lag]
            if abs(value) > np.float32(0.6) * loudest:
                before, after = correlation[lag - 1], correlation[lag + 1]
                if (value - before) * value > 0 and (value - after) * value >= 0:
                    offset = (after - before) / (2 * (2 * value - before - after))
                    height = value + (after - before) * offset / 4
                    if height > top:
                        top, top_at = height, lag + offset
                    if -height > bottom:
                        bottom, bottom_at = -height, lag + offset
        sign = 1.0 if top * (K[4] if polarity[0] >= 0 else 1 / K[4]) >= bottom else -1.0
        delay = (top_at if sign > 0 else bottom_at) * lag_ms

        steer(delay, bin_hz, steering)
        left, right = products[rows[n], LEFT], products[rows[n], RIGHT]
        total = fit = slope = curve = agreeing = rightward = np.float32(1e-9)
        for f in range(len(left)):
            x, y = phases[n, 0, f] * np.float32(sign), phases[n, 1, f] * np.float32(sign)
            along, across = x * steering[0, f] + y * steering[1, f], y * steering[0, f] - x * steering[1, f]
            weight = np.sqrt(x * x + y * y)
            agreement = max(np.float32(2) * along - weight, np.float32(0))
            total += weight
            fit += along
            slope += across * np.float32(f)
            curve += along * np.float32(f) * np.float32(f)
            agreeing += agreement
            rightward += agreement * right[f] / (left[f] + right[f] + np.float32(1e-30))
        turn = 2e-3 * math.pi * bin_hz
        score = min(max(fit / total, 0.01), 1.0)
        size = total / (total + K[6])
        polarity[0] = 0.995 * polarity[0] + size * ((top / (2 * total)) ** 4 - (bottom / (2 * total)) ** 4)
        cue = cues[n]
        cue["time"] = time + rows[n] * hop_seconds
        cue["delay"] = delay + min(max(slope / (max(curve, 1.0) * turn), -lag_ms / 2), lag_ms / 2)
        cue["pan"] = sign * math.degrees(math.asin(math.sqrt(min(rightward / agreeing, 1.0)))) % 180
        cue["weight"] = score ** K[5] * size
        cue["pan_variance"] = 9 / cue["weight"]
        cue["delay_variance"] = 8 * (1.03 - score) / (K[7] * max(curve, 1.0) * turn * turn * score**4)
