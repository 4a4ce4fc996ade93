"""Random rooms, made in milliseconds so that no two training scenes share one.

A response is a direct sound, some discrete reflections and a diffuse tail, as a pair of microphones hears them.
"""

from dataclasses import dataclass

import numpy as np
import scipy.fft

RATE = 16_000
TAPS = 16_384
HERTZ = scipy.fft.rfftfreq(TAPS, 1 / RATE)
SPEED_OF_SOUND = 343.0
LEAD_SECONDS = 0.008


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def ripple(rng: np.random.Generator, hertz: np.ndarray, depth_db: float) -> np.ndarray:
    """A random, smooth frequency response."""
    knots = np.log([60, 150, 300, 600, 1200, 2400, 4800, 8000])
    return 10 ** (np.interp(np.log(hertz + 1), knots, rng.normal(0, depth_db, len(knots))) / 20)


@dataclass(frozen=True)
class Room:
    spacing: float
    rt60: float
    shadow_db: float  # the most that a head, or a microphone's pattern, favours one side
    microphones: np.ndarray  # (2, bins)

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Room":
        spacing = log_uniform(rng, 0.03, 0.25) if rng.random() < 0.8 else log_uniform(rng, 0.25, 1.8)
        rt60 = rng.uniform(0.12, 0.45) if rng.random() < 0.85 else rng.uniform(0.45, 1.0)
        shadow_db = rng.uniform(4, 18) if rng.random() < 0.3 else 0.0
        mismatch = np.stack([ripple(rng, HERTZ, 0.5) * 10 ** rng.uniform(-0.1, 0.1) for _ in range(2)])
        return cls(max(spacing, 0.18) if shadow_db else spacing, rt60, shadow_db, mismatch)

    def diffuse(self, rng: np.random.Generator, envelope: np.ndarray) -> np.ndarray:
        """The spectra (2, bins) of noise with this envelope that comes from all around."""
        spectra = scipy.fft.rfft(rng.standard_normal((2, len(envelope)), np.float32) * envelope.astype(np.float32))
        coherence = np.sinc(2 * scipy.fft.rfftfreq(len(envelope), 1 / RATE) * self.spacing / SPEED_OF_SOUND)
        spectra[1] = coherence * spectra[0] + np.sqrt(1 - coherence**2) * spectra[1]
        return spectra

    def response(self, rng: np.random.Generator, side: float, direct_db: float, near_db: float) -> np.ndarray:
        """Taps (2, TAPS) from a talker at `side` (-1 to 1), who is `near_db` louder at the nearer microphone."""
        direct = self._arrival(side, 0.0) * 10 ** (np.array([[-1], [1]]) * np.sign(side) * near_db / 40)
        times = np.arange(TAPS) / RATE - LEAD_SECONDS
        tail = sum(
            self.diffuse(rng, np.clip(times / 0.025, 0, 1) * 10 ** (-3 * times / rt60)) * band
            for rt60, band in ((self.rt60, 1 / (1 + HERTZ / 3000)), (self.rt60 * rng.uniform(0.5, 1), HERTZ / 9000))
        )
        delays = rng.uniform(0.002, 0.025, 6)
        early = sum(self._arrival(rng.uniform(-1, 1), delay) * 10 ** (-3 * delay / self.rt60) for delay in delays)
        share = rng.uniform(0.2, 0.7)
        echo = sum(part * np.sqrt(s / np.mean(np.abs(part) ** 2)) for part, s in ((early, share), (tail, 1 - share)))
        return scipy.fft.irfft((direct + echo * 10 ** (-direct_db / 20)) * self.microphones)

    def delay_ms(self, side: float) -> float:
        return -1000 * side * self.spacing / SPEED_OF_SOUND

    def _arrival(self, side: float, seconds: float) -> np.ndarray:
        sign = np.array([[-0.5], [0.5]])
        delays = LEAD_SECONDS + seconds + sign * self.delay_ms(side) / 1000
        shadow = sign * side * self.shadow_db * (0.15 + HERTZ / (HERTZ + 2000)) * np.log(10) / 20
        return np.exp((shadow - 2j * np.pi * HERTZ * delays).astype(np.complex64))
