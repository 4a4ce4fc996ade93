"""In a room, a candidate's claim is the speech that it explains and nobody else does.

Votes alone mislead there. A strong talker's reflections gather more of them than a weak talker, and so does
clatter. Each frame of onsets is therefore scored against every direction, and a candidate gains only by
the margin over the known talkers and the stronger candidates, as far as it holds in the band of the voice.
"""

import math

import numpy as np
from numpy.typing import NDArray

from streamsep.compiled import kernel
from streamsep.cues.cue import Cues
from streamsep.cues.room import Onsets, steer
from streamsep.cues.spectra import CrossSpectra
from streamsep.learner.competition import CANDIDATE, NOWHERE, Directions, Outcomes
from streamsep.learner.learner import PLACES, Learner, Tuning

# 0 low hz, 1 null, 2 cap, 3 low cap, 4 voiced power, 5 toll, 6 prior, 7 signature fade, 8 level, 9 own signature
K = np.array([3500.0, 1.0, 10.0, 1.0, 0.5, 0.012, 1.5, 0.995, 0.02, 0.0, 0.0])
T = dict(enough=12.0, width=0.04, least=0.005, drift=0.5, pan_near=4.0, pan_far=20.0, seat=5.5)


def room_tuning(aperture_ms: float) -> Tuning:
    width = max(T["width"] * aperture_ms, T["least"])
    return Tuning(
        pan_width=float(np.interp(aperture_ms, [0.04, 0.3], [T["pan_near"], T["pan_far"]])),
        pan_drift=1.0,
        enough=T["enough"],
        seat=T["seat"] if aperture_ms > 0.12 else 3.0,
        toll=None,
        delay_width=width,
        delay_drift=T["drift"] * width**2,
    )


class Explanation:
    """Judges the candidates of a learner that is fed room cues."""

    def __init__(self, learner: Learner, spectra: CrossSpectra) -> None:
        self._learner = learner
        self._bin_hz = spectra.bin_hz
        self._signatures = np.zeros((PLACES, 2, spectra.bins), np.float32)
        self._patterns = np.zeros((PLACES, 2, 2, spectra.bins), np.float32)

    def judge(self, onsets: Onsets, outcomes: Outcomes) -> None:
        learner = self._learner
        best = _explain(
            onsets.cues,
            onsets.phases,
            onsets.voiced,
            outcomes,
            learner.directions,
            self._signatures,
            self._patterns,
            self._bin_hz,
            learner.tuning.pan_width,
            K,
        )
        if learner.directions[best]["claim"] > learner.enough:
            learner.confirm(best)


@kernel
def _explain(
    cues: Cues,
    phases: NDArray[np.float32],
    voiced: NDArray[np.float32],
    outcomes: Outcomes,
    directions: Directions,
    signatures: NDArray[np.float32],
    patterns: NDArray[np.float32],
    bin_hz: float,
    pan_width: float,
    K: NDArray[np.float64],
) -> int:
    """Update every claim, and return the place of the candidate with the greatest.

    A direction has two `patterns` of phase: its pure delay, and its signature, the sum of the frames that it
    won, which also holds its early reflections and the shadow of a head.
    """
    bins, places = phases.shape[2], len(directions)
    split = min(round(K[0] / bin_hz), bins)
    fits = np.zeros((places, 4))
    for n in range(len(cues)):
        real, imaginary = phases[n, 0], phases[n, 1]
        low = whole = np.float32(0)
        for f in range(bins):
            power = real[f] * real[f] + imaginary[f] * imaginary[f]
            whole += power
            low += power if f < split else np.float32(0)
        chance, low_chance = K[1] * math.sqrt(whole), K[1] * math.sqrt(low)
        for k in range(places):
            pan = directions[k]["pan"]
            turn = (min(pan, 180 - pan) - min(cues[n]["pan"], 180 - cues[n]["pan"])) / pan_width
            level = 1 / (1 + K[8] * turn * turn) if directions[k]["wins"] > 0 else 0.0
            for kind in range(2):
                x, y = patterns[k, kind, 0], patterns[k, kind, 1]
                low = whole = np.float32(0)
                for f in range(bins):
                    fit = real[f] * x[f] + imaginary[f] * y[f]
                    whole += fit
                    low += fit if f < split else np.float32(0)
                fits[k, 2 * kind], fits[k, 2 * kind + 1] = level * whole, level * low
            fits[k, 2], fits[k, 3] = max(fits[k, 0], fits[k, 2]), max(fits[k, 1], fits[k, 3])
        for k in range(places):
            direction = directions[k]
            candidate = direction["talker"] == CANDIDATE
            own = fits[k, 0] + K[9] * (fits[k, 2] - fits[k, 0]) if candidate else fits[k, 2]
            own_low = fits[k, 1] + K[9] * (fits[k, 3] - fits[k, 1]) if candidate else fits[k, 3]
            rival, rival_low, gain = chance, low_chance, 0.0
            if own > rival and own_low > rival_low:
                for j in range(places):
                    stronger = candidate and directions[j]["claim"] > direction["claim"]
                    if j != k and (stronger or directions[j]["talker"] != CANDIDATE):
                        rival, rival_low = max(rival, fits[j, 2]), max(rival_low, fits[j, 3])
                margin, low_margin = max(own - rival, 0.0), max(own_low - rival_low, 0.0)
                gain = margin / (1 + margin / K[2]) * low_margin / (1 + low_margin / K[3]) * voiced[n] ** K[4]
            direction["support"] += gain
            direction["claim"] = max(direction["claim"] + gain - K[5], 0.0) if candidate else 0.0

        k = outcomes[n]["place"]
        if k != NOWHERE:
            signature, plain, learnt = signatures[k], patterns[k, 0], patterns[k, 1]
            steer(directions[k]["delay"], bin_hz, plain)
            keep, prior = np.float32(0 if outcomes[n]["born"] else K[7]), np.float32(K[6])
            sign = np.float32(-1 if directions[k]["pan"] > 90 else 1)
            for part in range(2):
                for f in range(bins):
                    plain[part, f] *= sign
                    signature[part, f] = keep * signature[part, f] + phases[n, part, f] + np.float32(1e-20)
                    learnt[part, f] = signature[part, f] + prior * plain[part, f]
            x, y = learnt[0], learnt[1]
            for f in range(bins):
                scale = np.float32(1) / np.sqrt(x[f] * x[f] + y[f] * y[f] + np.float32(1e-12))
                x[f] *= scale
                y[f] *= scale
    best = 0
    for k in range(places):
        if directions[k]["claim"] > directions[best]["claim"]:
            best = k
    return best
