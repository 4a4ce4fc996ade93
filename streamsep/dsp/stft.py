"""The short-time Fourier transform (STFT), and its inverse by weighted overlap-add.

Spectra are float32 (frames, ..., parts, bins), where the parts are each channel's real and imaginary
values in turn. Bins are innermost so that the kernels vectorise over them, for one live frame as for a file.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
import scipy.fft

from streamsep.dsp.compiled import kernel, subroutine
from streamsep.dsp.lanes import LANES, load, store
from streamsep.results import Audio

Spectra = np.ndarray
# Frames are transformed in batches that stay in the processor's cache.
_BATCH_SAMPLES = 1 << 16


@kernel
def _cut(signal: np.ndarray, start: int, hop: int, window: np.ndarray, frames: np.ndarray) -> None:
    for frame in range(frames.shape[0]):
        first = start + frame * hop
        low = min(max(0, -first), len(window))
        high = max(low, min(len(window), signal.shape[1] - first))
        for channel in range(frames.shape[1]):
            out = frames[frame, channel]
            for i in range(low):
                out[i] = 0
            for i in range(high, len(window)):
                out[i] = 0
            source, taper, out = signal[channel, first + low :], window[low:], out[low:]
            for i in range(high - low):
                out[i] = source[i] * taper[i]


@kernel
def _overlap_add(frames: np.ndarray, start: int, hop: int, window: np.ndarray, signal: np.ndarray) -> None:
    for frame in range(frames.shape[0]):
        first = start + frame * hop
        low = max(0, -first)
        for channel in range(frames.shape[1]):
            source, taper, out = frames[frame, channel, low:], window[low:], signal[channel, first + low :]
            for i in range(min(len(taper), len(out))):
                out[i] += source[i] * taper[i]


@kernel
def _split(interleaved: np.ndarray, lowest: int, spectra: np.ndarray) -> None:
    for frame in range(spectra.shape[0]):
        for channel in range(interleaved.shape[1]):
            pairs, real, imaginary = (
                interleaved[frame, channel, 2 * lowest :],
                spectra[frame, 2 * channel],
                spectra[frame, 2 * channel + 1],
            )
            for f in range(len(real)):
                real[f] = pairs[2 * f]
                imaginary[f] = pairs[2 * f + 1]


@kernel
def _join(spectra: np.ndarray, interleaved: np.ndarray) -> None:
    for frame in range(spectra.shape[0]):
        for channel in range(interleaved.shape[1]):
            pairs, real, imaginary = (
                interleaved[frame, channel],
                spectra[frame, 2 * channel],
                spectra[frame, 2 * channel + 1],
            )
            for f in range(len(real)):
                pairs[2 * f] = real[f]
                pairs[2 * f + 1] = imaginary[f]


@dataclass(frozen=True)
class STFT:
    """A window of `size` samples that moves on by `hop`.

    Only the last `tail` samples of a frame are turned back into sound. A stream therefore has the
    frequency resolution of `size` and the latency of `tail` (Mauler and Martin 2007).
    """

    rate: int
    size: int
    hop: int
    tail: int

    @classmethod
    @cache  # so that the windows are made once
    def symmetric(cls, rate: int, seconds: float, overlap: int) -> "STFT":
        hop = scipy.fft.next_fast_len(round(rate * seconds / overlap), real=True)
        return cls(rate, hop * overlap, hop, hop * overlap)

    @classmethod
    @cache
    def causal(cls, rate: int, seconds: float, hop: int, latency: int) -> "STFT":
        size = 2 * scipy.fft.next_fast_len(round(rate * seconds / 2), real=True)
        return cls(rate, size, hop, min(latency, size))

    @cached_property
    def bins(self) -> int:
        return self.size // 2 + 1

    @property
    def bin_hz(self) -> float:
        return self.rate / self.size

    @cached_property
    def hop_seconds(self) -> float:
        return self.hop / self.rate

    @cached_property
    def hertz(self) -> np.ndarray:
        return np.arange(self.bins, dtype=np.float32) * np.float32(self.bin_hz)

    def band(self, low_hz: float, high_hz: float) -> slice:
        return slice(math.ceil(low_hz / self.bin_hz), math.ceil(high_hz / self.bin_hz))

    @cached_property
    def fade(self) -> np.ndarray:
        """The product of the two windows, over the tail. Overlapped, these add up to one."""
        hann = np.sin(np.pi * (np.arange(self.tail) + 0.5) / self.tail) ** 2
        return (hann * 2 * self.hop / self.tail).astype(np.float32)

    @cached_property
    def windows(self) -> tuple[np.ndarray, np.ndarray]:
        """The analysis and synthesis windows."""
        fall = self.tail // 2
        rise = self.size - fall
        analysis = np.sin(np.pi / 2 * np.r_[(np.arange(rise) + 0.5) / rise, 1 + (np.arange(fall) + 0.5) / fall])
        # Unit energy, so that a bin's power does not depend on the window's length.
        analysis /= np.sqrt(np.square(analysis).sum())
        return analysis.astype(np.float32), (np.pad(self.fade, (self.size - self.tail, 0)) / analysis).astype(
            np.float32
        )

    def analyse(self, signal: Audio, start: int | None = None, count: int | None = None) -> Spectra:
        """The spectra (frames, ..., 2 * M, bins) of a signal (..., M, samples), which is silent outside its ends.

        By default the frames cover the whole signal; otherwise `count` frames begin at sample `start`.
        """
        return self.analyse_bands(signal, (0, self.bins), start, count)[0]

    def analyse_bands(
        self, signal: Audio, edges: Sequence[int], start: int | None = None, count: int | None = None
    ) -> list[Spectra]:
        """As `analyse`, with the bins between each two `edges` in an array of their own."""
        rows = np.ascontiguousarray(signal).reshape(math.prod(signal.shape[:-1]), -1)
        start = self.hop - self.size if start is None else start
        count = (rows.shape[1] + self.tail - 1) // self.hop if count is None else count
        bands = [np.empty((count, 2 * len(rows), high - low), np.float32) for low, high in pairwise(edges)]
        step = max(1, _BATCH_SAMPLES // (self.size * len(rows)))
        scratch = np.empty((min(step, count), len(rows), self.size), np.float32)
        for first in range(0, count, step):
            frames = scratch[: count - first]
            _cut(rows, start + first * self.hop, self.hop, self.windows[0], frames)
            interleaved = scipy.fft.rfft(frames).view(np.float32)
            for lowest, band in zip(edges, bands, strict=False):
                _split(interleaved, lowest, band[first : first + step])
        return [band.reshape(count, *signal.shape[:-2], 2 * signal.shape[-2], band.shape[-1]) for band in bands]

    def synthesise(self, batches: Iterable[Spectra], samples: int, start: int | None = None) -> Audio:
        """The inverse of `analyse`, from consecutive batches of frames, of which the first begins at `start`."""
        start, signal = self.hop - self.size if start is None else start, None
        for spectra in batches:
            if signal is None:
                signal = np.zeros((*spectra.shape[1:-2], spectra.shape[-2] // 2, samples), np.float32)
            rows, spectra = signal.reshape(-1, samples), spectra.reshape(len(spectra), -1, self.bins)
            step = max(1, _BATCH_SAMPLES // (self.size * len(rows)))
            scratch = np.empty((min(step, len(spectra)), len(rows), 2 * self.bins), np.float32)
            for first in range(0, len(spectra), step):
                interleaved = scratch[: len(spectra) - first]
                _join(spectra[first : first + step], interleaved)
                frames = scipy.fft.irfft(interleaved.view(np.complex64), self.size)
                _overlap_add(frames, start, self.hop, self.windows[1], rows)
                start += len(frames) * self.hop
        assert signal is not None
        return signal


class OverlapAdd:
    """The last `samples` of some sounds (rows, M, samples), summed from faded stretches as those come.

    The fades are summed too and divided out, so the sound can be read before its last stretch has come, and the
    fades may change their length midway.
    """

    def __init__(self, rows: int, channels: int, samples: int) -> None:
        self.sums = np.zeros((rows, channels, samples), np.float32)
        self._weights = np.zeros(samples, np.float32)

    def add(self, faded: Audio, fade: np.ndarray, lag: int = 0, rows: Sequence[int] | None = None) -> None:
        """Add a stretch (rows, M, len(fade)) that ends `lag` samples before the present."""
        start, chosen = len(self._weights) - lag - len(fade), np.array(rows or range(len(faded)), np.intp)
        _add_stretch(np.ascontiguousarray(faded), fade, start, chosen, self.sums, self._weights)

    def advance(self, hop: int, samples: int | None = None) -> Audio:
        """Return the sound so far, or its oldest `samples`, and move on by `hop`."""
        sound = np.empty((*self.sums.shape[:2], samples or len(self._weights)), np.float32)
        _advance(hop, self.sums, self._weights, sound)
        return sound


@kernel
def _add_stretch(
    faded: Audio, fade: np.ndarray, start: int, rows: np.ndarray, sums: Audio, weights: np.ndarray
) -> None:
    for i in range(len(fade)):
        weights[start:][i] += fade[i]
    for k in range(len(rows)):
        for channel in range(sums.shape[1]):
            target = sums[rows[k], channel, start:]
            for i in range(len(fade)):
                target[i] += faded[k, channel, i]


@kernel
def _advance(hop: int, sums: Audio, weights: np.ndarray, sound: Audio) -> None:
    for row in range(len(sums)):
        for channel in range(sums.shape[1]):
            for i in range(0, sound.shape[2], LANES):
                store(load(sums, row, channel, i) / (load(weights, i) + 1e-12), sound, row, channel, i)
            _shift(sums[row, channel], hop)
    _shift(weights, hop)


@subroutine
def _shift(values: np.ndarray, hop: int) -> None:
    for i in range(0, len(values) - hop, LANES):
        store(load(values, i + hop), values, i)
    for i in range(len(values) - hop, len(values)):
        values[i] = 0
