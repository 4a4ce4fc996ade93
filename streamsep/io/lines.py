"""The straight lines on which two recorders' lags lie over time.

Each talker has a line. The lines differ in height, by the talkers' paths through the air, but share one slope: the
clocks' drift. So the drift is the slope along which the votes pile up most sharply, and a change of talker cannot
pass for it. Where a recorder lost samples, all the lines jump together, and the Viterbi algorithm follows them.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from streamsep.io.lags import VOTE, Votes, heights
from streamsep.tuning import synchronisation as tuning

Floats = NDArray[np.float64]


def sharpness(votes: Votes, drift: float) -> float:
    return float(np.square(_density(heights(votes, drift), votes["weight"], tuning.LINE_WIDTH_SECONDS)[1]).sum())


def sharpest_drift(votes: Votes, rough: float) -> float:
    span = np.ptp(votes["time"]) + tuning.VOTE_SECONDS
    reach, step = 2 * tuning.VOTE_REACH_SECONDS / span, tuning.LINE_WIDTH_SECONDS / 2 / span
    low, high = np.clip([rough - reach, rough + reach], -tuning.MAX_DRIFT, tuning.MAX_DRIFT)
    # Swaying blurs the lines, so their peak is found in steps of that size first.
    coarse = max(np.r_[0.0, np.arange(low, high, 5 * step)], key=lambda drift: sharpness(votes, drift))
    return float(max(np.r_[0.0, coarse + step * np.arange(-10, 11)], key=lambda drift: sharpness(votes, drift)))


def refined_drift(votes: Votes, drift: float) -> float:
    """The least-squares slope that the lines share, each at its own height."""
    lines = talker_lines(votes, drift, tuning.LINE_WIDTH_SECONDS)["lag"]
    misses = heights(votes, drift)[:, None] - lines
    line, times = np.abs(misses).argmin(axis=1), votes["time"]
    miss = misses[range(len(line)), line]
    weights = votes["weight"] * (np.abs(miss) < tuning.LINE_WIDTH_SECONDS)
    centred = times - (np.bincount(line, weights * times) / np.maximum(np.bincount(line, weights), 1e-9))[line]
    return drift + float((weights * centred * miss).sum() / max((weights * centred**2).sum(), 1e-9))


def all_lines(votes: Votes, drift: float, width: float = tuning.SWAY_SECONDS) -> Votes:
    """Where votes pile up, strongest first. Each line has their median time and balance, and `lag` is its height."""
    lags = heights(votes, drift)
    places, density = _density(lags, votes["weight"], width)
    is_peak = (density >= np.roll(density, 1)) & (density > np.roll(density, -1))
    lines = []
    for place, weight in zip(places[is_peak], density[is_peak], strict=True):
        if len(own := votes[np.abs(lags - place) < tuning.SWAY_SECONDS]) >= tuning.LEAST_VOTES:
            lines.append((np.median(own["time"]), place, weight, np.median(own["balance"])))
    return np.sort(np.array(lines, VOTE), order="weight")[::-1]


def talker_lines(votes: Votes, drift: float, width: float = tuning.SWAY_SECONDS) -> Votes:
    """The strong lines, but for later reflections of a talker who already has one."""
    lines = all_lines(votes, drift, width)
    kept = lines[:1]
    for line in lines[1:][lines[1:]["weight"] >= tuning.TALKER_SHARE * lines[:1]["weight"]]:
        apart, nearer = line["lag"] - kept["lag"], line["balance"] - kept["balance"]
        # Back-to-back cardioids hear each other's talker only off the walls. The louder one always hears first.
        is_opposite = (np.sign(apart) * nearer > tuning.OWN_MICROPHONE_DB).all()
        if abs(apart[0]) < (2 * tuning.VOTE_REACH_SECONDS if is_opposite else tuning.LONGEST_FLIGHT_SECONDS):
            kept = np.append(kept, line)
    return kept


def on_lines(votes: Votes, drift: float, lines: Floats) -> NDArray[np.bool_]:
    return np.abs(heights(votes, drift)[:, None] - lines).min(axis=1, initial=np.inf) < tuning.SWAY_SECONDS


def follow_jumps(votes: Votes, drift: float, small: float) -> Floats:
    """How far the lines have jumped at each vote, in seconds, or NaN for a vote on none.

    The votes are in order. A step under `small` seconds may be only another path through the room.
    """
    lags, lines = heights(votes, drift), all_lines(votes, drift)
    if not len(lines):
        return np.full(len(votes), np.nan)
    # The talkers are learnt from the stretch in which the strongest line holds.
    start, end = np.quantile(votes["time"][on_lines(votes, drift, lines["lag"][:1])], [0.02, 0.98], method="nearest")
    talkers = talker_lines(votes[(votes["time"] >= start) & (votes["time"] <= end)], drift)
    if not len(talkers):
        return np.zeros(len(votes))
    # (lines, talkers): the jump that would have moved a talker to a line, and how alike their balances are.
    steps = lines["lag"][:, None] - talkers["lag"]
    alike = np.exp(-0.5 * ((lines["balance"][:, None] - talkers["balance"]) / tuning.SAME_TALKER_DB) ** 2)
    alike = np.where(np.abs(steps) > tuning.VOTE_REACH_SECONDS, (1 + alike) / 2, alike)
    jumps = np.zeros(1)
    for step in steps[alike > 0.5][np.argsort(-(alike * lines["weight"][:, None])[alike > 0.5])]:
        if np.abs(jumps - step).min() > tuning.LEAST_JUMP_SECONDS:
            jumps = np.append(jumps, step)

    line = np.abs(lags[:, None] - lines["lag"]).argmin(axis=1)
    weights = np.sqrt(votes["weight"] / np.median(votes["weight"])).clip(max=1) * on_lines(votes, drift, lines["lag"])
    while True:
        fits = np.array([(alike * (np.abs(steps - jump) < tuning.SWAY_SECONDS)).max(axis=1) for jump in jumps]).T
        path = _best_path(weights[:, None] * fits[line], tuning.VOTES_FOR_A_JUMP)
        jumped = np.where(weights * fits[line, path] > 0, jumps[path], np.nan)
        if not (doubted := _doubted(lags[~np.isnan(jumped)], jumped[~np.isnan(jumped)], small)):
            return jumped
        jumps = jumps[~np.isin(jumps, doubted)]


def stray_ends(votes: Votes, is_explained: NDArray[np.bool_], drift: float) -> list[tuple[float, float]]:
    """The (start, end) times near either end between which a talker's lag jumps, too briefly to be followed.

    `votes` are in order, with the known jumps taken out.
    """
    first, last = np.flatnonzero(is_explained)[[0, -1]]
    known = all_lines(votes[first : last + 1], drift)  # a wall's reflection has a line too
    talkers = all_lines(votes[is_explained], drift)
    # (votes, talkers). A vote of another balance may be a talker who says nothing else.
    steps = np.abs(heights(votes, drift)[:, None] - talkers["lag"])
    is_alike = np.abs(votes["balance"][:, None] - talkers["balance"]) < tuning.SAME_TALKER_DB
    has_jumped = (steps > np.where(is_alike, tuning.LONGEST_FLIGHT_SECONDS, tuning.VOTE_REACH_SECONDS)).any(axis=1)
    weights, times = votes["weight"] * (has_jumped & ~on_lines(votes, drift, known["lag"])), votes["time"]
    spans = []
    if weights[:first].sum() > tuning.LEAST_STRAY_WEIGHT:
        spans.append((float(times[np.flatnonzero(weights[:first])[-1]]), float(times[first])))
    if weights[last + 1 :].sum() > tuning.LEAST_STRAY_WEIGHT:
        spans.append((float(times[last]), float(times[last + 1 + np.flatnonzero(weights[last + 1 :])[0]])))
    return spans


def _doubted(lags: Floats, jumped: Floats, small: float) -> list[float]:
    """A small step is a talker who changed seats, or another talker, unless two talkers both took it."""
    edges = np.flatnonzero(np.diff(jumped)) + 1
    runs = list(zip(np.split(jumped, edges), np.split(lags - jumped, edges), strict=True))
    doubted = []
    for (before, early), (after, late) in pairwise(runs):
        if abs(after[0] - before[0]) < small:
            # The lines that have votes both shortly before and shortly after.
            early, late = early[-tuning.VOTES_AROUND_A_JUMP :], late[: tuning.VOTES_AROUND_A_JUMP]
            same = np.abs(early[:, None] - late) < tuning.SWAY_SECONDS
            shared = early[same.sum(axis=1) >= tuning.LEAST_VOTES]
            if not len(shared) or np.ptp(shared) < tuning.LEAST_JUMP_SECONDS:
                doubted.append(min(before, after, key=lambda run: (not run[0], len(run)))[0])
    return doubted


def _best_path(scores: Floats, cost: float) -> NDArray[np.intp]:
    """Viterbi: the state at each step of `scores` (steps, states) that gathers the most, less `cost` for a change."""
    totals, origins = np.zeros(scores.shape[1]), np.empty(scores.shape, np.intp)
    states = np.arange(scores.shape[1])
    for step, score in enumerate(scores):
        origins[step] = np.where(totals >= totals.max() - cost, states, totals.argmax())
        totals = np.maximum(totals, totals.max() - cost) + score
    path = [totals.argmax()]
    for origin in origins[:0:-1]:
        path.append(origin[path[-1]])
    return np.array(path[::-1])


def _density(lags: Floats, weights: Floats, width: float) -> tuple[Floats, Floats]:
    """Votes against lag, blurred by `width`. Where the lags lie far apart, the empty stretches between are left out."""
    step, blur = width / 4, np.hanning(11)
    cells = np.rint(lags / step).astype(int)
    if np.ptp(lags) < 4 * tuning.VOTE_REACH_SECONDS:
        density = np.convolve(np.bincount(cells - cells.min(), weights), blur)
        return (cells.min() + np.arange(len(density)) - len(blur) // 2) * step, density
    places, index = np.unique(cells[:, None] + np.arange(len(blur)) - len(blur) // 2, return_inverse=True)
    return places * step, np.bincount(index.ravel(), np.outer(weights, blur).ravel()).astype(float)
