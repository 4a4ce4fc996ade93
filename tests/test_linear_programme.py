import numpy as np
import pytest
from scipy.optimize import linprog

from streamsep import StreamsepError, infer_sources


@pytest.mark.parametrize("seed", range(40))
def test_agrees_with_a_general_solver(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(2, 9)
    mixing = rng.standard_normal((2, count))
    if seed % 2:
        mixing /= np.linalg.norm(mixing, axis=0)
    if seed % 3 == 0:
        mixing = np.c_[mixing, mixing[:, rng.integers(count)] * rng.choice([-2, -1, 0, 0.5, 1])]
    audio = np.r_[rng.standard_normal((4, 2)), mixing.T[:2]].astype(np.float32)
    sources = infer_sources(audio, mixing)
    np.testing.assert_allclose(sources @ mixing.T, audio, atol=1e-4)
    for sample, found in zip(audio, sources, strict=True):
        best = linprog(np.ones(2 * mixing.shape[1]), A_eq=np.c_[mixing, -mixing], b_eq=sample).fun
        assert np.abs(found).sum() == pytest.approx(best, rel=1e-4)


def test_a_source_that_sounds_alone_is_recovered_exactly():
    radians = np.deg2rad([10, 45, 80, 140])
    mixing = np.array([np.cos(radians), np.sin(radians)])
    sources = np.diag([0.5, -1.0, 0.25, -0.1])
    np.testing.assert_allclose(infer_sources(sources @ mixing.T, mixing), sources, atol=1e-6)


def test_one_direction_takes_the_projection_and_none_takes_nothing():
    audio = np.array([[3.0, 4.0], [-4.0, 3.0]])
    np.testing.assert_allclose(infer_sources(audio, [[1.2], [1.6]]), [[2.5], [0]], atol=1e-6)
    assert infer_sources(audio, np.zeros((2, 0))).shape == (2, 0)


@pytest.mark.parametrize(
    ("audio", "mixing", "message"),
    [
        (np.zeros((2, 5)), np.eye(2), r"\(samples, 2\)"),
        (np.zeros((5, 2)), np.ones((3, 2)), r"\(2, sources\)"),
        (np.full((5, 2), np.nan), np.eye(2), "NaN"),
        (np.zeros((5, 2)), np.full((2, 2), np.inf), "infinite"),
    ],
)
def test_bad_input_is_named(audio, mixing, message):
    with pytest.raises(StreamsepError, match=message):
        infer_sources(audio, mixing)
