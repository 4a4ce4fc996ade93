"""What a block of a few seconds shows about its channels, whatever their gains.

A dead channel still has hiss or hum, but that stays as it is, while sound comes and goes.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from streamsep.dsp.levels import ratio
from streamsep.dsp.stft import STFT
from streamsep.results import Audio
from streamsep.tuning import health as tuning

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
TINY = 1e-100
_ROUNDING = 1e-12  # far under one step of 32-bit integers: what arithmetic in floats leaves of silence


class Measures:
    """Of a block of `samples` (channels, samples), in frames that lie end to end."""

    def __init__(self, samples: Audio, stft: STFT) -> None:
        channels, size = len(samples), min(stft.size, samples.shape[1])
        framed = samples[:, : samples.shape[1] // size * size].reshape(channels, -1, size)
        self.frames = framed.shape[1]
        highest, lowest = framed.max(axis=2).T, framed.min(axis=2).T
        self.peaks = np.maximum(highest, -lowest)
        changes = (framed[..., 1::4] != framed[..., :-1:4]).sum(axis=2).T
        self.moving: Flags = (4 * changes > tuning.LEAST_MOVING_SHARE * size) & (highest - lowest > _ROUNDING)
        """(frames, channels): which are not digital silence."""
        centred = framed - framed @ np.full((size, 1), 1 / size, np.float32)
        centred *= _taper(size)
        self._parts = stft.analyse(centred.reshape(channels, -1), 0, self.frames).reshape(self.frames, channels, 2, -1)
        flat = self._parts.reshape(self.frames, channels, -1).astype(np.float64)
        self.covariances: Floats = np.vecdot(flat[:, :, None], flat[:, None]) / stft.bins
        """(frames, channels, channels)"""
        self.powers: Floats = self.covariances.diagonal(axis1=1, axis2=2)

    def spectra(self, channel: np.intp) -> NDArray[np.complex64]:
        """(frames, bins)"""
        return self._parts[:, channel, 0] + 1j * self._parts[:, channel, 1]

    def activity(self) -> tuple[Flags, Flags]:
        """For each channel, whether it carries sound, and whether it is dead while another does."""
        ranges = self._level_ranges()
        active, is_clear = ranges > tuning.STEADY_DB, ranges > tuning.ACTIVE_DB
        if is_clear.any():
            active |= self.sharing(~active & self.moving.any(axis=0), is_clear, by_phase=False)
        return active, ~active & is_clear.any()

    def sharing(self, asked: Flags, others: Flags, *, by_phase: bool) -> Flags:
        """Which of the `asked` channels hear what one of the `others` does.

        Two voices that are loud in the same frames cohere by chance, unless only the phases count.
        """
        shares = asked.copy()
        for channel in np.flatnonzero(asked):
            shares[channel] = any(
                self._cohere(channel, each, by_phase) for each in np.flatnonzero(others) if each != channel
            )
        return shares

    def whitened_covariance(self) -> Floats:
        """(channels, channels), with each frequency at about one level, so that the treble counts too."""
        level = np.sqrt(np.square(self._parts).sum(axis=(0, 1, 2))) + np.float32(1e-20)
        flat = (self._parts / np.sqrt(level)).swapaxes(0, 1).reshape(self._parts.shape[1], -1).astype(np.float64)
        return flat @ flat.T

    def _level_ranges(self) -> Floats:
        """How far each channel's level ranges in its liveliest band, in dB."""
        power = np.square(self._parts[:, :, 0, 1:]) + np.square(self._parts[:, :, 1, 1:])
        power += (ratio(-tuning.BAND_RANGE_DB) * self.powers[..., None] + 1e-37).astype(np.float32)
        # A mean of logarithms, so that neither the colour of the noise nor a tone in it matters.
        logs = np.log(power).reshape(*power.shape[:2], tuning.BANDS, -1)
        bands = logs @ np.full(logs.shape[3], 1 / logs.shape[3], np.float32)
        ranges = np.zeros(bands.shape[1])
        for channel, moving in enumerate(self.moving.T):
            # The two loudest frames may hold a click, and the quietest the edge of a silence.
            if len(levels := np.sort(bands[moving, channel], axis=0)) > 4:
                ranges[channel] = 10 / np.log(10) * (levels[-3] - levels[1]).max()
        return ranges

    def _cohere(self, first: np.intp, second: np.intp, by_phase: bool) -> bool:
        """By their magnitude-squared coherence, which chance puts at one over the number of frames."""
        one, other = (self.spectra(channel)[self.moving[:, first]].astype(complex) for channel in (first, second))
        if by_phase:
            one, other = one / (np.abs(one) + TINY), other / (np.abs(other) + TINY)
        powers = (np.abs(one) ** 2).sum(axis=0) * (np.abs(other) ** 2).sum(axis=0)
        coherence = np.abs((one * other.conj()).sum(axis=0)) ** 2 / (powers + TINY)
        return bool(coherence.mean() > 1 / max(1, int(other.any(axis=1).sum())) + tuning.SHARED_COHERENCE)


@lru_cache(4)
def _taper(size: int) -> Audio:
    """With the STFT's sine window it makes a Hann window, under which a tone leaks less. It keeps the power."""
    return (np.sin(np.pi * (np.arange(size) + 0.5) / size) / np.sqrt(0.75)).astype(np.float32)


def rail_counts(samples: Audio) -> NDArray[np.intp]:
    """(2, channels): how many `samples` (channels, samples) lie at full scale, and how many just under it."""
    size = np.abs(samples)
    return np.array([((size > low) & (size <= high)).sum(axis=1) for low, high in (tuning.RAIL, tuning.BELOW_RAIL)])
