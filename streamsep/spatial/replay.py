"""Fitting a cACGMM to a stream: a replay buffer of frames, of which a few are gone over at each hop.

Every hop does the same small amount of work, so relearning never stalls the sound. The talker with the
most frames gives up their oldest, so one who is silent for an hour is still remembered.
"""

from functools import cached_property

import numpy as np

from streamsep.dsp.stft import STFT, Spectra
from streamsep.localise.steering import Steering
from streamsep.spatial.background import Background
from streamsep.spatial.cacgmm import CACGMM
from streamsep.tuning import separation as tuning

NOBODY = -1


class ReplayBuffer:
    """The covariances of the talkers in a room, kept up to date from the frames heard so far."""

    def __init__(self, stft: STFT, channels: int, background: Background) -> None:
        self._stft, self._background = stft, background
        self._frames = np.zeros((tuning.REPLAY_FRAMES, 2 * channels, stft.bins), np.float32)
        self._masks = np.zeros((tuning.REPLAY_FRAMES, 0, stft.bins), np.float32)
        self._owners = np.full(tuning.REPLAY_FRAMES, NOBODY)
        self._heard_at, self._levels = np.zeros((2, tuning.REPLAY_FRAMES))
        self._talkers: list[int] = []
        self._steering = Steering.of([], channels)
        self._delays, self._left_at = np.zeros((0, channels)), np.zeros(0)
        self._filled = self._position = self._sweeps = 0
        self._due, self._clear = 0.0, stft.band(*tuning.CLEAR_HZ)
        self._heard: np.ndarray | None = None

    def follow(self, talkers: list[int], steering: Steering, now: float) -> bool:
        """Go back to the direct paths if a talker has come, gone or moved, and tell whether one has."""
        if steering is self._steering:
            return False
        self._steering, delays, same_talkers = steering, steering.delays_ms[0], talkers == self._talkers
        vars(self).pop("_direct", None)
        if same_talkers:
            away = np.abs(delays - self._delays).max(axis=1) > tuning.REPLAY_MOVED_MS
            self._left_at = np.where(away, np.minimum(self._left_at, now), np.inf)
            moved = self._left_at < now - tuning.MOVED_SECONDS
            if not moved.any():
                return False
        start = self._direct.copy()
        if same_talkers:
            start += np.where(moved, tuning.MOVER_TRUST, 1)[:, None, None] * (self._model.covariances - start)
            self._delays[moved], self._left_at[moved] = delays[moved], np.inf
            self._forget(
                np.isin(self._owners, np.array(talkers)[moved]) & (self._heard_at <= now - tuning.RECENT_SECONDS)
            )
        else:
            # Only now that someone speaks does the sound before them prove to be a pause.
            self._forget((self._owners == NOBODY) & (self._levels <= self._background.pause))
            # What was learnt has a newcomer's first words mixed into it, so nothing is kept but the frames.
            self._masks = np.zeros((tuning.REPLAY_FRAMES, len(talkers), self._stft.bins), np.float32)
            self._talkers, self._delays, self._left_at = talkers, delays.copy(), np.full(len(talkers), np.inf)
        self._model: CACGMM = CACGMM(start, self._stft.bin_hz, tuning.LEAST_ONLINE_PRIOR)
        self._position = self._sweeps = 0
        return True

    @cached_property
    def _direct(self) -> np.ndarray:
        return self._steering.covariances(self._stft.hertz, tuning.DIRECT_LOADING)[0]

    def mute(self, heard: np.ndarray | None) -> None:
        """From the next `follow` on, start again with the frames times `heard` (2 * M, 1), if that is given."""
        self._heard, self._talkers, self._steering = heard, [], Steering.of([], self._steering.channels)

    def remember(self, frame: Spectra, masks: np.ndarray | float, owner: int, now: float) -> None:
        """Keep a frame (2 * M, bins) that is mostly `owner`'s, unless it is a pause or too like the last."""
        if now < self._due:
            return
        spacing, full = tuning.REPLAY_SPACING_SECONDS, self._filled == tuning.REPLAY_FRAMES
        self._due = now + spacing / (1 if full else 2) - self._stft.hop_seconds / 2
        if self._background.level <= self._background.pause:
            return
        if full:
            richest = np.bincount(self._owners - NOBODY).argmax() + NOBODY
            slot = int(np.where((self._owners == richest) | (self._owners == NOBODY), self._heard_at, np.inf).argmin())
        else:
            slot, self._filled = self._filled, self._filled + 1
        self._frames[slot], self._masks[slot], self._owners[slot], self._heard_at[slot] = frame, masks, owner, now
        self._levels[slot] = self._background.level

    def replay(self) -> CACGMM:
        """Go over the next few frames, and end the sweep if they were the last. Returns the model as it stands."""
        model = self._model
        pace = tuning.REPLAYED_FRAMES_PER_SECOND * (tuning.HURRY if self._sweeps < tuning.HURRIED_SWEEPS else 1)
        part = slice(self._position, min(self._position + round(pace * self._stft.hop_seconds), self._filled))
        if not self._position:
            middles = self._heard_at[: self._filled] - self._stft.size / self._stft.rate / 2
            self._masks[: self._filled] *= self._steering.present(middles)
        frames = self._frames[part] if self._heard is None else self._frames[part] * self._heard
        model.expect(frames, self._masks[part])
        self._position = part.stop
        if self._position == self._filled:
            self._position, self._sweeps = 0, self._sweeps + 1
            model.maximise()
            model.restart(self._tempered(model.covariances))
        return model

    def _tempered(self, covariances: np.ndarray) -> np.ndarray:
        """Few frames make a covariance too sharp, so that the talker's next words would go to someone else."""
        frames = self._masks[: self._filled, :, self._clear][..., ::8].mean(axis=2).sum(axis=0)[:, None, None] + 1
        broadening = tuning.SHARED_FRAMES * self._steering.channels / frames * covariances.mean(axis=0)
        if (weight := 1 - self._filled / tuning.ENOUGH_FRAMES) > 0:
            covariances = covariances + np.float32(weight) * (self._direct - covariances)
        return covariances + broadening

    def _forget(self, stale: np.ndarray) -> None:
        kept = np.flatnonzero(~stale[: self._filled])
        self._filled = len(kept)
        for values in (self._frames, self._masks, self._owners, self._heard_at, self._levels):
            values[: len(kept)] = values[kept]
