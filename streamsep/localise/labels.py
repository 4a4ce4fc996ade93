"""Who was heard when, by the learner's account. The spatial model starts from this."""

from dataclasses import dataclass

import numpy as np

from streamsep.tuning import learner as tuning

_AROUND = np.arange(-tuning.PRESENT_CUES - tuning.POOLED_CUES // 2, tuning.PRESENT_CUES + tuning.POOLED_CUES // 2 + 1)
_POOLS = (
    abs(np.arange(-tuning.PRESENT_CUES, tuning.PRESENT_CUES + 1)[:, None] - _AROUND) < tuning.POOLED_CUES / 2
) * 1.0


@dataclass(frozen=True)
class Labels:
    """The `weights` (cues, places) that each place won of the cues with these rising `numbers`."""

    numbers: np.ndarray
    weights: np.ndarray
    cue_seconds: float

    def presence(self, seconds: np.ndarray) -> np.ndarray:
        """(times, places): 1 if a place has a fair share of some syllable around then, and nearly 0 if it has none.

        It rules out those who are silent, and leaves it to the spatial model to tell apart those who talk at once.
        In a crowd it rules out nobody, since there a quiet talker wins no tile even while they speak.
        """
        wanted = np.rint(seconds / self.cue_seconds).astype(int)[:, None] + _AROUND
        rows = np.searchsorted(self.numbers, wanted).clip(max=len(self.numbers) - 1)
        pooled = _POOLS @ (self.weights[rows] * (self.numbers[rows] == wanted)[..., None]) + tuning.LEAST_POINTS / 4
        shares = (pooled / pooled.sum(axis=2, keepdims=True)).max(axis=1)
        present = np.minimum(shares / tuning.FAIR_SHARE + tuning.ABSENT, 1)
        crowding = tuning.CROWDED * (present.sum(axis=1, keepdims=True) - 1) ** 2
        return np.maximum(present, np.minimum(crowding, 1), dtype=np.float32)
