"""The cues that the learner keeps. They are shared evenly, so a place that is silent for an hour is still known."""

import numpy as np

from streamsep.localise.signatures.cues import Cues
from streamsep.tuning.learner import REMEMBERED_CUES


class Memory:
    """Holds `cues` in no order, and in `labels` (cues, places + 1) the weight that each place has won of each."""

    def __init__(self, none: Cues) -> None:
        self._rows = Cues(*(np.zeros((REMEMBERED_CUES, *each.shape[1:]), each.dtype) for each in vars(none).values()))
        self.cues, self.labels = none, np.zeros((0, 1), np.float32)

    def spare(self, count: int) -> np.ndarray:
        """The rows to give up so that `count` more cues fit: the oldest of whoever has most.

        A cue that a place hardly won ages sooner, or stray sounds would in time replace a silent talker's words.
        """
        if (needed := len(self.cues) + count - REMEMBERED_CUES) <= 0:
            return np.zeros(0, np.intp)
        owners, won = self.labels.argmax(axis=1), self.labels.max(axis=1)
        order = np.lexsort((-self.cues.numbers, owners))
        owners, won = owners[order], won[order]
        newer = np.arange(len(order)) - np.searchsorted(owners, owners)
        usual = (np.bincount(owners, won * won) / (np.bincount(owners, won) + 1e-9))[owners]
        return order[np.argsort(newer * np.maximum(1, usual / (4 * won)), kind="stable")[-needed:]]

    def add(self, cues: Cues, labels: np.ndarray, spare: np.ndarray) -> None:
        count = len(self.cues) + len(cues) - len(spare)
        rows = np.concatenate([spare, np.arange(len(self.cues), count)])
        if count > len(self.cues):
            self.cues, self.labels = self._rows[:count], np.concatenate([self.labels, labels[len(spare) :]])
        for kept, new in zip(vars(self.cues).values(), vars(cues).values(), strict=True):
            kept[rows] = new
        self.labels[rows] = labels
