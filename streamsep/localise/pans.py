"""The exact pan of a talker who is placed by gains alone, and how it drifts.

A signature tells such talkers apart, but to cancel one takes their pan to a twentieth of a degree. The points that
one talker has to themselves give that: they lie on a real line through the two channels' values.
"""

import numpy as np

from streamsep.localise.signatures.cues import Cues
from streamsep.tuning import learner as tuning

_STEPS = round(180 / tuning.PAN_WIDTHS[1])


def pure_points(cues: Cues, shares: np.ndarray, cue_seconds: float) -> np.ndarray:
    """As rows (4, points): the time, the pan, its variance and the place that won it."""
    seconds = cues.numbers[:, None] * cue_seconds
    return np.reshape(np.broadcast_arrays(seconds, cues.pans, cues.pan_variances, cues.pure_owners(shares)), (4, -1))


def by_place(points: np.ndarray, places: int) -> list[np.ndarray]:
    """Each place's `pure_points`, but for those at a pan where another place has more."""
    points = points[:, points[3] >= 0]
    owners, steps = points[3].astype(int), (points[1] // tuning.PAN_WIDTHS[1]).astype(int) % _STEPS
    votes = np.bincount(owners * _STEPS + steps, 1 / (1 + points[2]), places * _STEPS).reshape(places, _STEPS)
    first = (votes + np.roll(votes, 1, axis=1) + np.roll(votes, -1, axis=1)).argmax(axis=0)[steps] == owners
    return [points[:, first & (owners == place)] for place in range(places)]


def pan_at(own: np.ndarray, time: float | None) -> tuple[float, float]:
    """The pan at a `time`, or else if it is still, and its precision. `own` are a place's `pure_points`.

    This is a robust straight line through the points around that time, which narrows in on the densest of them.
    """
    ages = np.zeros(own.shape[1]) if time is None else own[0] - time
    pans, variances = own[1], own[2] + tuning.LEAST_PAN_VARIANCE
    if not len(pans):
        return 0.0, 0.0
    nearness = 1 / (1 + (ages / tuning.PAN_SECONDS) ** 4)
    votes = nearness / (1 + variances)
    pan, speed = np.angle(votes @ np.exp(2j * np.radians(pans)), deg=True) / 2, 0.0
    order = (turns := turned(pans - pan)).argsort()
    pan += turns[order[np.searchsorted(votes[order].cumsum(), votes.sum() / 2)]]
    for width in tuning.PAN_WIDTHS:
        misses, spreads = turned(pans - pan - speed * ages), width**2 + variances
        weights = nearness / (variances + width**2 / 25) / (1 + misses * misses / spreads) ** 2
        total, aged = weights.sum(), weights * ages
        lever, inertia = aged.sum() / total, aged @ ages + 1 / tuning.SPEED_VARIANCE
        shift, spin = weights @ misses / total, aged @ misses - speed / tuning.SPEED_VARIANCE
        change = (spin - lever * total * shift) / (inertia - lever * lever * total)
        pan, speed = pan + shift - lever * change, speed + change
    return float(pan), float(total * (1 - lever * lever * total / inertia))


def pan_path(own: np.ndarray, times: np.ndarray, rough: float) -> np.ndarray:
    """The pan at each of `times`, which is constant unless the talker clearly moved. Without points it is `rough`."""
    own = own[:, own[0].argsort()]
    bounds = np.searchsorted(own[0], times[:, None] + np.array([-2, 2]) * tuning.PAN_SECONDS)
    pans, precisions = np.array([pan_at(own[:, a:b], time) for time, (a, b) in zip(times, bounds, strict=True)]).T
    usual, precision = pan_at(own, None)
    usual, sure = usual if precision else rough, precisions > max(tuning.SURE_PAN, 0.05 * np.quantile(precisions, 0.9))
    strays = abs(turned(pans - usual))[sure] > tuning.MOVED_DEGREES + 3 / np.sqrt(precisions[sure])
    if strays.sum() < tuning.MOVED_STEPS:
        return np.full(len(times), usual)
    return np.interp(times, times[sure], usual + turned(pans[sure] - usual))


def turned(degrees: np.ndarray) -> np.ndarray:
    """The shortest way round, since 0 and 180 degrees are one direction."""
    return degrees - 180 * np.rint(degrees / 180)
