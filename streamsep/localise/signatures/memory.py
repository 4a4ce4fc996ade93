"""The cues that the learner keeps. They are shared evenly, so a place that is silent for an hour is still known."""

import numpy as np

from streamsep.localise.signatures.cues import BINS, TILES, Cues
from streamsep.tuning.learner import REMEMBERED_CUES, TILE_BINS


class Memory:
    """Has the fields of `Cues`, in no order, with `weights` (cues, TILES) and what each place won of each, `labels`."""

    def __init__(self, channels: int) -> None:
        self._points = np.zeros((REMEMBERED_CUES, channels**2 + 1, BINS), np.float32)
        self._weights = np.zeros((REMEMBERED_CUES, TILES), np.float32)
        self._numbers, self._powers = np.zeros(REMEMBERED_CUES, np.intp), np.zeros(REMEMBERED_CUES)
        self.labels = np.zeros((0, 1), np.float32)
        self._resize(0)

    def __len__(self) -> int:
        return len(self.numbers)

    def spare(self, count: int) -> np.ndarray:
        """The rows to give up so that `count` more cues fit: the oldest of whoever has most."""
        if (needed := len(self) + count - REMEMBERED_CUES) <= 0:
            return self.numbers[:0]
        owners = self.labels.argmax(axis=1)
        order = np.lexsort((-self.numbers, owners))
        newer = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
        return order[np.argsort(newer, kind="stable")[-needed:]]

    def add(self, cues: Cues, labels: np.ndarray, spare: np.ndarray) -> None:
        rows = np.concatenate([spare, np.arange(len(self), len(self) + len(cues) - len(spare))])
        self._resize(len(self) + len(cues) - len(spare))
        self.labels = np.concatenate([self.labels, labels[len(spare) :]])
        self.points[rows], self.numbers[rows], self.powers[rows] = cues.points, cues.numbers, cues.powers
        self.weights[rows], self.labels[rows] = tile_weights(cues.points), labels

    def _resize(self, count: int) -> None:
        self.points, self.weights, self.powers = self._points[:count], self._weights[:count], self._powers[:count]
        self.numbers = self._numbers[:count]


def tile_weights(points: np.ndarray) -> np.ndarray:
    return points[:, -1].reshape(-1, TILE_BINS, TILES).sum(axis=1)
