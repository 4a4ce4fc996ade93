"""What a point's neighbours in frequency say about it: a voice starts and stops in many bins at once."""

import numpy as np

from streamsep.dsp.compiled import kernel, subroutine
from streamsep.dsp.lanes import LANES, filled, load, store

BAND_BINS = LANES  # bins are pooled into bands before they are spread


def carry(reach_hz: float, bin_hz: float) -> np.float32:
    """How much of one band `spread` must carry to the next, to reach this far."""
    return np.float32(np.exp(-BAND_BINS * bin_hz / reach_hz))


@subroutine
def spread(sums: np.ndarray, carried: np.float32) -> None:
    """From the sums over each whole band to a mean of the bins around it. One more value is for the last few bins."""
    bands, fresh, mean = len(sums) - 1, np.float32(1) - carried, sums[0] / np.float32(BAND_BINS)
    for band in range(bands):
        sums[band] = mean = fresh / np.float32(BAND_BINS) * sums[band] + carried * mean
    sums[bands] = mean
    for band in range(bands - 1, -1, -1):
        sums[band] = mean = fresh * sums[band] + carried * mean


def smoothed(values: np.ndarray, width: int) -> np.ndarray:
    """The running mean over an odd number of neighbouring bins."""
    means = np.array(values, np.float32, order="C")
    _smooth(means.reshape(-1, values.shape[-1]), width, np.empty(values.shape[-1] + width - 1, np.float32))
    return means


@kernel
def _smooth(rows: np.ndarray, width: int, padded: np.ndarray) -> None:
    bins, reach = rows.shape[1], width // 2
    for row in range(len(rows)):
        for f in range(0, bins, LANES):
            store(load(rows, row, f), padded, reach + f)
        for f in range(reach):
            padded[f], padded[reach + bins + f] = rows[row, 0], rows[row, bins - 1]
        for f in range(0, bins, LANES):
            summed = filled(0)
            for shift in range(width):
                summed += load(padded, f + shift)
            store(summed / width, rows, row, f)


def regridded(values: np.ndarray, ratio: float, bins: int) -> np.ndarray:
    """Smooth values (..., bins) at the first `bins` of an STFT whose bins are `ratio` times as wide."""
    return values.take(np.rint(np.arange(bins) * ratio).astype(np.intp), axis=-1, mode="clip")
