"""The exact finish: a source that often rests at its bound puts many samples in one plane, whose normal unmixes it."""

import numpy as np

from streamsep.icalae.endpoint import unit_rows
from streamsep.icalae.whitening import Matrix

# Any n samples lie in a plane. This many more do not, unless the plane is a bound.
EXTRA_WITNESSES = 16
# A plane is no thicker than this share of its distance from the mean: 80 dB.
FLAT = 1e-4
# The least spread, in standard deviations, of a plane's samples along any direction within it.
LEAST_SPREAD = 0.03
# A plane that has not thinned by this factor in this many fits is blurred by noise.
THINNING, PATIENCE = 0.8, 4


def hard_bound(direction: Matrix, by_sample: Matrix, tail: int) -> Matrix | None:
    """The unit normal of a plane near the lower end of `direction` that holds many samples and has none beyond it.

    `by_sample` is white, (samples, rank). Least squares is reweighted to forget the samples that lie well inside.
    """
    count, rank = by_sample.shape
    witnesses = max(rank + EXTRA_WITNESSES, tail // 4)
    if witnesses > count // 2:
        return None
    outputs = by_sample @ direction
    height = 1 - outputs / np.partition(outputs, tail - 1)[:tail].mean()
    thicknesses: list[float] = []
    while len(thicknesses) <= PATIENCE or thicknesses[-1] < THINNING * thicknesses[-1 - PATIENCE]:
        thickness = max(np.partition(np.abs(height), witnesses - 1)[witnesses - 1], FLAT**3)
        thicknesses.append(thickness)
        lowest = np.argpartition(height, 2 * witnesses - 1)[: 2 * witnesses]
        root_weight = 1 / np.hypot(1, np.maximum(height[lowest], 0) / thickness)
        points = by_sample[lowest] * root_weight[:, None]
        try:
            normal = np.linalg.solve(points.T @ points, -root_weight @ points)
        except np.linalg.LinAlgError:
            return None
        height = by_sample @ normal + 1
        on_plane = np.flatnonzero(np.abs(height) < FLAT)
        if len(on_plane) >= witnesses and height.min() > -FLAT:
            enough = on_plane[:: max(1, len(on_plane) // (2 * witnesses))]
            return unit_rows(normal) if _fill_a_plane(by_sample[enough]) else None
    return None


def _fill_a_plane(points: Matrix) -> bool:
    """Whether the points fix one plane. Where two sources rest together they fix many; repeats of a wave fix none."""
    rank = points.shape[1]
    if len(np.unique(np.round(points @ np.cos(np.arange(rank)) / FLAT))) < rank + EXTRA_WITNESSES // 2:
        return False
    try:
        np.linalg.cholesky(points.T @ points / len(points) - LEAST_SPREAD**2 * np.eye(rank))
    except np.linalg.LinAlgError:
        return False
    return True
