"""How the channels are coupled, over all talkers and a long time: by gains alone, through a room, or late.

The cross-spectra of long frames are summed. Gains leave every one real, so an imaginary part that keeps its sign
from frame to frame is a path through the air. Their phases give a GCC-PHAT, whose peaks are the paths' delays. If
those all lie to one side of zero, no room explains them: a radio link or a call has made a channel late.
"""

from functools import cached_property

import numpy as np
import scipy.fft

from streamsep.dsp.blocks import Reblocker
from streamsep.dsp.gcc_phat import correlate
from streamsep.dsp.levels import ratio
from streamsep.dsp.stft import STFT
from streamsep.results import Audio
from streamsep.tuning import coupling as tuning
from streamsep.tuning.synchronisation import LONGEST_FLIGHT_SECONDS


class Coupling:
    """A stage that compares each later channel with the first."""

    def __init__(self, rate: int, channels: int, frame_seconds: float, overlap: int = 1) -> None:
        # Aliasing changes neither a gain nor a lag, so samples are simply left out.
        self._stride = max(1, rate // tuning.SAMPLED_HZ)
        size = scipy.fft.next_fast_len(round(frame_seconds * rate / self._stride), real=True)
        self._stft, self._queue, self._heard = (
            STFT(rate // self._stride, size, size // overlap, size),
            Reblocker(channels),
            0,
        )
        self._overlap = overlap
        self._band = self._stft.hertz > tuning.LOWEST_HZ
        self._phases = np.zeros((channels - 1, self._stft.bins), np.complex64)
        self._points = np.zeros((channels - 1, 1))
        # Of the imaginary parts and of their weights: the sums, and the sums of squares.
        self._sums = np.zeros((2, 2, channels - 1, self._stft.bins), np.float32)

    def process(self, block: Audio) -> None:
        sampled = block[-self._heard % self._stride :: self._stride]
        self._heard += len(block)
        for frame in self._queue.process(sampled, self._stft.size, self._stft.hop):
            parts = self._stft.analyse(frame.T / (np.abs(frame).max() or 1), 0, 1)[0] * self._band
            spectra, powers = parts[::2] + 1j * parts[1::2], parts[::2] ** 2 + parts[1::2] ** 2
            cross, amplitude = spectra[1:] * spectra[0].conj(), np.sqrt(powers[1:] + powers[0]) + np.float32(1e-15)
            self._phases += cross * (1 / (np.abs(cross) + np.float32(1e-30)))
            self._points += np.count_nonzero(cross, axis=1, keepdims=True) * self._overlap  # those share their chance
            terms = np.stack([cross.imag / amplitude, amplitude])
            self._sums[0] += terms
            self._sums[1] += terms * terms
            for stale in ("by_gains", "lags", "_correlation"):
                vars(self).pop(stale, None)

    @cached_property
    def by_gains(self) -> bool:
        """Whether gains alone leave nothing unexplained, so far."""
        odd = np.abs(self._correlation - self._correlation[:, ::-1]).max(axis=1) / np.sqrt(2)  # gains make it even
        # With each frame's product with itself taken out, chance comes to zero.
        out_of_phase, whole = (self._sums[0] ** 2 - self._sums[1]).sum(axis=-1)
        return not ((odd > tuning.LEAST_PEAK) & (out_of_phase > whole * ratio(tuning.NEGLIGIBLE_DB))).any()

    @cached_property
    def lags(self) -> list[int]:
        """How many samples later than the first each channel is. Zero, unless its sound is later than any room's."""
        return [0, *(self._stride * self._lag(np.abs(each)) for each in self._correlation)]

    @cached_property
    def _correlation(self) -> np.ndarray:
        """(channels - 1, lags), with zero in the middle, in standard deviations of chance."""
        reach = round(tuning.LONGEST_LAG_SECONDS / tuning.FRAME_SECONDS * self._stft.size)
        correlation = correlate(self._phases, self._stft.size)[:, np.arange(-reach, reach + 1)]
        return correlation / np.sqrt(2 * self._points + 1)

    def _lag(self, heights: np.ndarray) -> int:
        lags = np.arange(len(heights)) - len(heights) // 2
        seconds, energy = lags / self._stft.rate, np.where(heights > tuning.LEAST_PEAK, heights**2, 0)
        later, earlier = energy[seconds > tuning.NEAR_SECONDS].sum(), energy[seconds < -tuning.NEAR_SECONDS].sum()
        if max(later, earlier) <= tuning.ONE_SIDED_SHARE * energy.sum() or heights.max() < 2 * tuning.LEAST_PEAK:
            return 0
        # No sound tells a channel's lag from a talker's delay, so the lag is halfway between the two main paths.
        first = heights.argmax()
        apart = np.abs(seconds - seconds[first])
        others = heights * ((apart > tuning.PEAK_WIDTH_SECONDS) & (apart < LONGEST_FLIGHT_SECONDS))
        second = others.argmax() if others.max() > tuning.SECOND_PATH_SHARE * heights[first] else first
        return int(lags[first] + lags[second]) // 2
