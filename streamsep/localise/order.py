"""The talkers from left to right, as far as that can be told with no geometry given."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from streamsep.results import Source
from streamsep.tuning.learner import ORDERING_MS
from streamsep.tuning.talkers import OWN_MICROPHONE_DB

Axis = Literal["pan_degrees", "delay_ms"]


def axis_of(sources: Sequence[Source]) -> Axis:
    """What lays them out best. Gains may be unequal, so it is the delay if that differs at all."""
    return "delay_ms" if np.ptp([source.delay_ms for source in sources] or [0]) > ORDERING_MS else "pan_degrees"


def is_compact(sources: Sequence[Source]) -> bool:
    """Whether the microphones are an array, in which all the talkers have much the same balance."""
    levels_db = 10 * np.log10(np.square([source.gains for source in sources]) + 1e-12)
    return bool(np.ptp(levels_db, axis=0).max() < OWN_MICROPHONE_DB)


def left_to_right(sources: Sequence[Source]) -> list[int]:
    """Their order, from the first microphone's side to the last one's. Polarity is no part of it."""
    if sources and len(sources[0].gains) > 2:
        sides = [-source.delays_ms[-1] if is_compact(sources) else source.channel for source in sources]
    elif axis_of(sources) == "delay_ms":
        sides = [-source.delay_ms for source in sources]
    else:
        sides = [-abs(source.pan_degrees - 90) for source in sources]
    return np.argsort(sides, kind="stable").tolist()
