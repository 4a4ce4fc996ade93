"""What the talkers are heard against: steady noise, which is one more class of sound, and the usual spectrum."""

import math
from typing import NamedTuple

import numpy as np

from streamsep.dsp import hermitian
from streamsep.dsp.bands import smoothed
from streamsep.dsp.levels import OCTAVES, ratio
from streamsep.dsp.stft import STFT, Spectra
from streamsep.dsp.tracking import track_ceiling, track_floor
from streamsep.tuning import separation as tuning
from streamsep.tuning.levels import FLOOR_SPAN_SECONDS

_SMOOTHED_BINS = 9  # one bin's power varies too much to have a floor


class Noise(NamedTuple):
    covariance: np.ndarray  # (M * M, bins), of unit trace
    power: np.ndarray  # (bins,), or (frames, bins)

    @classmethod
    def none(cls, channels: int, bins: int) -> "Noise":
        """No power, from no direction."""
        identity = hermitian.normalised(np.zeros((channels**2, bins), np.float32), 1 / channels)
        return cls(identity, np.zeros(bins, np.float32))

    def with_residual(self, residual: Spectra, usual_power: np.ndarray) -> "Noise":
        """This steady noise together with the sound (frames, 2 * M, bins) that is nobody's."""
        power = hermitian.power(residual)
        weights = 1 / np.sqrt(power + self.power + np.float32(1e-6) * usual_power + np.float32(1e-20))
        sums = hermitian.weighted_sums(residual[:, None], weights[:, None])[0]
        sums += (weights * self.power).sum(axis=0) * self.covariance
        return Noise(masked_covariances(sums), self.power + smoothed(power, 3))


def masked_covariances(sums: np.ndarray) -> np.ndarray:
    """Covariances from a masked mixture's sums (..., M * M, bins). Those hold few points, so neighbours share them."""
    return hermitian.normalised(smoothed(sums, _SMOOTHED_BINS), tuning.MASKED_LOADING)


class NoiseMeter:
    """Measures the noise in frames that are `spacing_seconds` apart: a whole segment, or a stream in batches."""

    def __init__(self, spacing_seconds: float) -> None:
        self._spacing, self._span = spacing_seconds, max(1, round(FLOOR_SPAN_SECONDS / spacing_seconds))
        self._frames = 0

    def process(self, mixture: Spectra, power: np.ndarray) -> Noise:
        """The noise under the next frames (frames, 2 * M, bins), of this `power` (frames, bins)."""
        level = smoothed(power, _SMOOTHED_BINS)
        sampled = np.ascontiguousarray(level[:, :: _SMOOTHED_BINS // 2])
        if not self._frames:
            self._minima, self._sums = np.zeros((2, sampled.shape[1]), np.float32), np.zeros(1, np.float32)
        floors = np.empty_like(sampled)
        for frame, (values, floor) in enumerate(zip(sampled, floors, strict=True), self._frames):
            track_floor(values, frame % self._span == 0, self._minima, floor)
        self._frames += len(mixture)
        floors = floors[sampled.any(axis=1)] if sampled.any() else floors
        floor = np.sort(floors, axis=0)[len(floors) // 2].repeat(_SMOOTHED_BINS // 2)[: level.shape[1]]
        quiet = (level <= floor * ratio(tuning.QUIET_DB)).astype(np.float32)
        kept = max(0, 1 - len(mixture) * self._spacing / tuning.NOISE_MEMORY_SECONDS)
        self._sums = kept * self._sums + hermitian.weighted_sums(mixture[:, None], quiet[:, None])[0]
        covariance = masked_covariances(self._sums)
        # Only what fills every dimension counts: hiss that comes from a talker's own direction is theirs.
        weakest = 1 / hermitian.trace(hermitian.inverse(covariance))[0]
        return Noise(covariance, floor * np.minimum(1, hermitian.size(covariance) ** 2 * weakest))


class Background:
    """What is slow to change in a stream, followed frame by frame.

    Attributes:
        noise: its steady noise.
        usual_power: (bins,), its mean spectrum. `measures` counts the updates of these two.
        ceiling: the most power that a frame of its speech has, as a mean over the bins.
        frame_power: (bins,), of the last frame. Its mean is `level`, and one of `pause` or less is no speech.
    """

    def __init__(self, stft: STFT, channels: int) -> None:
        self.noise, self.usual_power = Noise.none(channels, stft.bins), np.zeros(stft.bins, np.float32)
        self.ceiling, self.measures = 1.0, 0
        self._hop_seconds, self._spacing = stft.hop_seconds, round(tuning.BACKGROUND_SPACING_SECONDS / stft.hop_seconds)
        self._meter, self._counts = NoiseMeter(self._spacing * stft.hop_seconds), np.zeros(OCTAVES)
        self._mean, self._peak, self._over_noise, self._hops = self.usual_power.copy(), 0.0, 0.0, 0
        self._recent: list[Spectra] = []

    def process(self, frame: Spectra) -> None:
        """Take the next frame (1, 2 * M, bins)."""
        self.frame_power = hermitian.power(frame[0])
        self._hops += 1
        level = float(self.frame_power.sum()) / len(self._mean) + 1e-35
        self.ceiling = track_ceiling(level, self._counts, self._hop_seconds) + 1e-30
        self._peak = min(self.ceiling, max(level, self._peak * math.exp(-self._hop_seconds / tuning.PEAK_SECONDS)))
        self.level, self.pause = level, max(ratio(tuning.PAUSE_DB) * self._peak, self._over_noise)
        forgetting = max(1 / self._hops, self._hop_seconds / tuning.USUAL_SECONDS)
        self._mean *= 1 - forgetting
        self._mean += forgetting * min(1.0, self.ceiling / level) * self.frame_power
        if self._hops % self._spacing:
            return
        self._recent.append(frame)
        if len(self._recent) == tuning.NOISE_BATCH_FRAMES:
            frames, self._recent = np.concatenate(self._recent), []
            self.noise = self._meter.process(frames, hermitian.power(frames))
            self._over_noise = float(self.noise.power.mean()) * ratio(tuning.OVER_NOISE_DB)
        if len(self._recent) % (tuning.NOISE_BATCH_FRAMES // 2) == 0 or not self.measures:
            self._mean *= min(1, self.ceiling / (self._mean.mean() + 1e-30))  # a stream may begin with a knock
            self.usual_power, self.measures = smoothed(self._mean, 15), self.measures + 1
