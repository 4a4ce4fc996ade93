"""The SIMD extension against numpy, above all at the end of a row, where only some lanes are in the array."""

import numba
import numpy as np
import pytest

from streamsep.dsp import lanes
from streamsep.dsp.bands import smoothed
from streamsep.dsp.lanes import LANES, fetch, load, put, registers, store
from streamsep.dsp.stft import OverlapAdd


@numba.njit
def arithmetic(values, out):
    for f in range(0, values.shape[1], LANES):
        a, b = load(values, 0, f), load(values, 1, f)
        a *= 2
        store(
            (1 - a) * b / (abs(b) + 0.5) - lanes.sqrt(lanes.maximum(-a, 1)) + lanes.floor(lanes.minimum(a, b)), out, f
        )


@numba.njit
def copy_rows(values, first, rows, out):
    held = registers(rows + 1)
    for f in range(0, values.shape[2], LANES):
        fetch(held + 1, rows, values, first, f)
        put(held + 1, rows, out, f)


@numba.njit
def across_bins(values, out):
    low, high = load(values, 0), load(values, LANES)
    store(lanes.sums_of_pairs(low, high), out, 0, 0)
    store(lanes.rough_log2(low), out, 1, 0)
    store(lanes.rough_exp2(low), out, 2, 0)
    return lanes.total(high)


@pytest.mark.parametrize("bins", [1, 15, 16, 17, 47, 64])
def test_rows_of_any_length_are_worked_to_their_end_and_no_further(bins):
    values = np.random.default_rng(bins).standard_normal((3, 2, bins), np.float32)
    out, (a, b) = np.full(3 * bins + LANES, 7, np.float32), values[0] * [[2], [1]]
    arithmetic(values[0], out[:bins])
    expected = (1 - a) * b / (abs(b) + 0.5) - np.sqrt(np.maximum(-a, 1)) + np.floor(np.minimum(a, b))
    np.testing.assert_allclose(out[:bins], expected, atol=1e-5)
    assert (out[bins:] == 7).all()
    copy_rows(values, 1, 3, out[: 3 * bins].reshape(3, bins))
    np.testing.assert_array_equal(out, np.r_[values[1:].ravel()[: 3 * bins], [7] * LANES])


def test_sums_and_rough_functions():
    values, out = np.random.default_rng(0).uniform(0.01, 20, 27).astype(np.float32), np.empty((3, LANES), np.float32)
    assert across_bins(values, out) == pytest.approx(values[LANES:].sum())
    np.testing.assert_allclose(out[0], np.pad(values, (0, 5)).reshape(-1, 2).sum(axis=1), 1e-6)
    np.testing.assert_allclose(out[1:, :], [np.log2(values[:LANES]), 2 ** values[:LANES]], 0.07, 0.09)


def test_an_array_with_gaps_is_refused():
    with pytest.raises(AssertionError, match="Lanes cannot be in"):
        arithmetic(np.zeros((2, 64), np.float32)[:, ::2], np.zeros(32, np.float32))


@pytest.mark.parametrize(("bins", "width"), [(5, 9), (40, 3), (129, 31)])
def test_the_running_mean(bins, width):
    values = np.random.default_rng(0).random((2, 3, bins))
    padded = np.pad(values, ((0, 0), (0, 0), (width // 2,) * 2), "edge")
    expected = np.lib.stride_tricks.sliding_window_view(padded, width, axis=-1).mean(axis=-1)
    np.testing.assert_allclose(smoothed(values, width), expected, 1e-5)


@pytest.mark.parametrize("hop", [5, 21])
def test_overlapped_stretches_give_the_sound_back(hop):
    rng = np.random.default_rng(0)
    sound, adder = rng.standard_normal((1, 2, 12 * hop), np.float32), OverlapAdd(2, 2, 3 * hop)
    for end in range(3 * hop, 12 * hop, hop):
        fade = rng.uniform(0.1, 1, 3 * hop).astype(np.float32)
        adder.add(sound[..., end - 3 * hop : end] * fade, fade, rows=np.array([1]))
        empty, heard = adder.advance(hop)
        np.testing.assert_allclose(heard, sound[0, :, end - 3 * hop : end], atol=1e-5)
        assert not empty.any()
