"""Learning a room from a stream: a fixed memory of frames, gone over a few at a time.

Every step does the same small amount of work, so relearning never stalls the sound. The talker with the
most frames gives up their oldest, so one who is silent for an hour is still remembered.
"""

import numpy as np

from streamsep.frames import Framing, Spectra
from streamsep.spatial.clustering import Clustering
from streamsep.spatial.hermitian import power

MEMORY_FRAMES = 256
# Frames closer together than this overlap too much to teach anything new.
SPACING_SECONDS = 0.064
# How many remembered frames are gone over for each second of the stream.
FRAMES_PER_SECOND = 375
ALIGN_EVERY = 4
# A frame this far below the loudest of late is a pause.
PAUSE = 10 ** (-35 / 10)
PEAK_SECONDS = 2.0
BLEND = 0.0


class Rehearsal:
    """The covariances of the talkers in a room, kept up to date from the frames heard so far."""

    def __init__(self, framing: Framing) -> None:
        self._framing = framing
        self._frames = np.zeros((MEMORY_FRAMES, 4, framing.bins), np.float32)
        self._shares = np.zeros((MEMORY_FRAMES, 0, framing.bins), np.float32)
        self._owners = np.full(MEMORY_FRAMES, -1)
        self._heard_at = np.zeros(MEMORY_FRAMES)
        self._talkers: list[int] = []
        self._clustering: Clustering | None = None
        self._filled = self._position = self._sweeps = 0
        self._now = self._peak = 0.0
        self._due = 0.0

    @property
    def clustering(self) -> Clustering:
        assert self._clustering is not None
        return self._clustering

    def restart(self, talkers: list[int], covariances: np.ndarray) -> None:
        """Start again from these first guesses, with what was learnt of the talkers who stay."""
        start = covariances.copy()
        for k, talker in enumerate(talkers):
            if talker in self._talkers:
                start[k] += BLEND * (self.clustering.covariances[self._talkers.index(talker)] - start[k])
        self._talkers = talkers
        self._clustering = Clustering(start, self._framing.bin_hz)
        self._shares = np.zeros((MEMORY_FRAMES, len(talkers), self._framing.bins), np.float32)
        self._position = self._sweeps = 0

    def forget(self, talker: int) -> None:
        """Drop all but the last second of a talker who has moved."""
        kept = np.flatnonzero(((self._owners != talker) | (self._heard_at > self._now - 1))[: self._filled])
        self._filled = len(kept)
        for values in (self._frames, self._owners, self._heard_at):
            values[: len(kept)] = values[kept]

    def hear(self, frame: Spectra, shares: np.ndarray | None, owner: int) -> None:
        """Remember a frame (4, bins) that is mostly `owner`'s, unless it is a pause or too like the last."""
        hop = self._framing.hop_seconds
        self._now += hop
        if self._now < self._due:
            return
        level = float(power(frame).sum())
        self._peak = max(level, self._peak * np.exp(-SPACING_SECONDS / PEAK_SECONDS))
        self._due = self._now + SPACING_SECONDS / (1 if self._filled == MEMORY_FRAMES else 2) - hop / 2
        if level <= PAUSE * self._peak:
            return
        if self._filled < MEMORY_FRAMES:
            slot = self._filled
            self._filled += 1
        else:
            richest = np.bincount(self._owners + 1).argmax() - 1
            slot = int(np.where((self._owners == richest) | (self._owners < 0), self._heard_at, np.inf).argmin())
        self._frames[slot], self._owners[slot], self._heard_at[slot] = frame, owner, self._now
        self._shares[slot] = 0 if shares is None else shares

    def step(self) -> None:
        """Go over the next few frames, and update the covariances at the end of a sweep."""
        last = min(self._position + round(FRAMES_PER_SECOND * self._framing.hop_seconds), self._filled)
        frames, shares = self._frames[self._position : last], self._shares[self._position : last]
        aligning = self._sweeps % ALIGN_EVERY == ALIGN_EVERY - 1
        if aligning:
            self.clustering.compare(frames, shares)
        else:
            self.clustering.assign(frames, shares)
        self._position = last
        if last == self._filled:
            if aligning:
                self.clustering.align(self._shares[:last])
            else:
                self.clustering.update()
            self._position, self._sweeps = 0, self._sweeps + 1
