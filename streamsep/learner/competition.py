"""The competitive core (Sandmair, Zaib and Puente León 2010), with directions of pan and delay.

Directions compete for each cue. The nearest steps towards it, by less the more it has already won; a cue
that is near none starts a new direction in place of the weakest; two that meet become one.
"""

import math

import numpy as np
from numpy.typing import NDArray

from streamsep.compiled import kernel
from streamsep.cues.cue import Cues

DIRECTION = np.dtype(
    [
        ("pan", np.float64),  # degrees in [0, 180)
        ("delay", np.float64),  # milliseconds
        ("variance", np.float64),  # of the position, in widths squared
        ("wins", np.float64),  # fades as other cues arrive; 0 marks a free place
        ("fresh", np.float64),  # wins since the last review
        ("evidence", np.float64),  # all wins
        ("heard", np.float64),  # time of the last win
        ("talker", np.int64),  # CANDIDATE until confirmed
    ]
)
Directions = NDArray[np.void]
CANDIDATE = -1

# Distances are in widths: the spread of one talker's cues.
REACH = 3.0
MERGE = 1.5
# Wins fade by the number of cues, not by the clock, so that silence teaches nothing.
FADE_CUES, FADE = 64, 0.97


@kernel
def compete(
    cues: Cues,
    seen: int,
    directions: Directions,
    pan_width: float,
    delay_width: float,
    drift: float,
    review: float,
    winners: NDArray[np.int8],
) -> tuple[int, int]:
    """Learn from `cues` until a direction is due for review. Returns how many were used and that direction, or -1.

    `seen` cues came before. `drift` is the variance that a position gains each second, and `review` the wins
    that make a candidate due. `winners` gets the talker who won each cue.
    """
    for n in range(len(cues)):
        cue = cues[n]
        if (seen + n) % FADE_CUES == 0:
            for k in range(len(directions)):
                if directions[k]["wins"] > 1e-6:
                    directions[k]["wins"] *= FADE
        first, second, nearest, next_nearest = 0, 0, 1e30, 1e30
        for k in range(len(directions)):
            turn = abs(cue["pan"] - directions[k]["pan"])
            turn, lag = min(turn, 180 - turn) / pan_width, (cue["delay"] - directions[k]["delay"]) / delay_width
            distance = turn * turn + lag * lag
            if distance < next_nearest and directions[k]["wins"] > 0:
                if distance < nearest:
                    second, next_nearest, first, nearest = first, nearest, k, distance
                else:
                    second, next_nearest = k, distance
        winners[n] = CANDIDATE
        if nearest > REACH * REACH:
            least = 1e30
            for k in range(len(directions)):
                if directions[k]["talker"] == CANDIDATE and directions[k]["wins"] < least:
                    first, least = k, directions[k]["wins"]
            born = directions[first]
            born["pan"], born["delay"], born["heard"] = cue["pan"], cue["delay"], cue["time"]
            born["wins"] = born["fresh"] = born["evidence"] = cue["weight"]
            born["variance"] = min(1 / cue["precision"], 1.0)
            continue

        winner = directions[first]
        winners[n] = winner["talker"]
        closeness = math.exp(-nearest / 2)
        variance = min(winner["variance"] + drift * (cue["time"] - winner["heard"]), 1.0)
        step = variance * cue["precision"] * closeness
        step /= 1 + step
        turn = cue["pan"] - winner["pan"]
        winner["pan"] = (winner["pan"] + step * (turn - 180 * math.floor(turn / 180 + 0.5))) % 180
        winner["delay"] += step * (cue["delay"] - winner["delay"])
        winner["variance"], winner["heard"] = variance * (1 - step), cue["time"]
        won = cue["weight"] * closeness
        winner["wins"] += won
        winner["fresh"] += won
        winner["evidence"] += won

        if next_nearest < MERGE * MERGE:
            rival = directions[second]
            if winner["talker"] != CANDIDATE and rival["talker"] != CANDIDATE:
                return n + 1, first
            if rival["talker"] != CANDIDATE or (winner["talker"] == CANDIDATE and rival["wins"] > winner["wins"]):
                winner, rival = rival, winner
            winner["wins"] += rival["wins"]
            rival["wins"] = rival["fresh"] = 0.0
        elif winner["talker"] == CANDIDATE and winner["fresh"] > max(review, winner["wins"] / 4):
            winner["fresh"] = 0.0
            return n + 1, first
    return len(cues), -1
