"""The competitive core of Sandmair, Zaib and Puente León (2010).

Directions compete for each cue. The nearest steps towards it, by less the surer it already is; a cue that
is near none starts a new direction in place of the weakest; two that meet become one.
"""

import math

import numpy as np
from numpy.typing import NDArray

from streamsep.dsp.compiled import kernel
from streamsep.localise.samples.cues import Cues
from streamsep.tuning import geometric as tuning
from streamsep.tuning.geometric import LATELY_SECONDS, MERGE, REACH, SPEED_SECONDS, WIDTH_DEGREES

DIRECTION = np.dtype(
    [
        ("pan", np.float64),  # degrees in [0, 180)
        ("speed", np.float64),  # in degrees a second
        ("variance", np.float64),
        ("wins", np.float64),  # fades as other cues arrive; 0 marks a free place
        ("lately", np.float64),  # wins of about the second before `heard`
        ("heard", np.float64),  # time of the last win
        ("claim", np.float64),  # a candidate's running case for being a talker
        ("support", np.float64),  # the same, summed over a whole life with no toll taken
        ("talker", np.int64),  # the index, or CANDIDATE
    ]
)
Directions = NDArray[np.void]
CANDIDATE = NOWHERE = -1


@kernel
def compete(cues: Cues, seen: int, directions: Directions, enough: float) -> tuple[int, int]:
    """Learn from `cues` until a direction needs a decision. Returns the cues used and its place, or NOWHERE.

    `seen` cues came before. A cue adds to the claim of a direction that it hits and takes from one that it narrowly
    misses, so that only a peak gains, and no slope or plateau. Every cue also takes its toll from every claim.
    """
    for n in range(len(cues)):
        cue = cues[n]
        pan, weight = np.float64(cue["pan"]), np.float64(cue["weight"])
        if (seen + n) % tuning.FADE_CUES == 0:
            for k in range(len(directions)):
                if directions[k]["wins"] > 1e-9:
                    directions[k]["wins"] *= tuning.FADE
        first, second, nearest, next_nearest = 0, 0, 1e30, 1e30
        for k in range(len(directions)):
            direction = directions[k]
            turn = abs(pan - direction["pan"])
            distance = (min(turn, 180 - turn) / WIDTH_DEGREES) ** 2
            direction["claim"] = max(direction["claim"] - tuning.TOLL * weight, 0.0)
            if distance > 4 * REACH * REACH or direction["wins"] == 0:
                continue
            near = math.exp(-distance / 18)
            gain = weight * (1.5 * near**9 - 0.5 * near)
            direction["claim"] += gain
            direction["support"] += gain
            if distance < nearest:
                second, next_nearest, first, nearest = first, nearest, k, distance
            elif distance < next_nearest:
                second, next_nearest = k, distance

        if nearest > REACH * REACH:
            least, weakest = weight, NOWHERE
            for k in range(len(directions)):
                if directions[k]["talker"] == CANDIDATE and directions[k]["wins"] + directions[k]["claim"] / 4 < least:
                    weakest, least = k, directions[k]["wins"] + directions[k]["claim"] / 4
            if weakest != NOWHERE:
                born = directions[weakest]
                born["pan"], born["variance"] = pan, min(cue["variance"], WIDTH_DEGREES**2)
                born["wins"], born["lately"], born["heard"] = weight, weight, cue["time"]
                born["claim"] = born["support"] = born["speed"] = 0.0
            continue

        winner, closeness = directions[first], math.exp(-nearest / 2)
        pause = abs(cue["time"] - winner["heard"])
        variance = min(winner["variance"] + tuning.DRIFT * pause, WIDTH_DEGREES**2)
        step = variance * closeness / (variance * closeness + cue["variance"])
        moved = winner["pan"] + winner["speed"] * min(pause, SPEED_SECONDS)
        turn = step * (pan - moved - 180 * math.floor((pan - moved) / 180 + 0.5))
        moved += turn
        winner["speed"] = winner["speed"] / (1 + pause / (10 * SPEED_SECONDS)) + turn * weight / SPEED_SECONDS
        winner["pan"], winner["variance"] = moved - 180 * math.floor(moved / 180), variance * (1 - step)
        winner["wins"] += weight * closeness
        winner["lately"] = winner["lately"] * math.exp(-pause / LATELY_SECONDS) + weight * closeness
        winner["heard"] = cue["time"]

        if next_nearest < MERGE * MERGE:
            rival = directions[second]
            if winner["talker"] != CANDIDATE and rival["talker"] != CANDIDATE:
                return n + 1, first
            if rival["talker"] != CANDIDATE or (winner["talker"] == CANDIDATE and rival["wins"] > winner["wins"]):
                winner, rival = rival, winner
            winner["wins"] += rival["wins"]
            winner["claim"] = max(winner["claim"], rival["claim"])
            rival["wins"] = rival["claim"] = rival["support"] = 0.0
        elif winner["talker"] == CANDIDATE and winner["claim"] > enough:
            return n + 1, first
    return len(cues), NOWHERE
