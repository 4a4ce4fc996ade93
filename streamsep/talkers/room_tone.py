"""`--reduce`: the noise that is left under every voice, as a steady room tone.

It is the rest, turned down. While someone speaks the rest has holes, since their image holds the noise that they
mask. Comfort noise, as echo cancellers make it, fills those up to the spectrum of the pauses.
"""

import numpy as np

from streamsep.dsp.bands import smoothed
from streamsep.dsp.blocks import Reblocker
from streamsep.dsp.stft import STFT
from streamsep.results import Audio
from streamsep.tuning import talkers as tuning


class RoomTone:
    """A stage that adds no latency: the comfort noise is made a frame ahead."""

    def __init__(self, rate: int, channels: int, reduce_db: float) -> None:
        self._gain, self._stft = np.float32(10 ** (-reduce_db / 20)), STFT.symmetric(rate, tuning.TONE_SECONDS, 2)
        self._heard, self._fill, self._rng = Reblocker(2 * channels), Reblocker(channels), np.random.default_rng(0)
        self._fill.push(np.zeros((self._stft.size, channels), np.float32))
        self._floor, self._present, self._pauses = np.zeros((3, channels, self._stft.bins), np.float32)
        self._tail = np.zeros((channels, self._stft.hop), np.float32)

    def process(self, mixture: Audio, rest: Audio) -> Audio:
        """The tone (samples, M) at each microphone."""
        for frame in self._heard.process(np.hstack([mixture, rest]), self._stft.size, self._stft.hop):
            self._fill.push(self._comfort_noise(frame).T)
        return self._gain * (rest + self._fill.take(len(rest)))

    def _comfort_noise(self, frame: Audio) -> Audio:
        stft, channels = self._stft, len(self._floor)
        parts = np.square(stft.analyse(frame.T, 0, 1)[0])
        mixture, rest = smoothed(parts[::2] + parts[1::2], tuning.TONE_BINS).reshape(2, channels, -1)
        is_pause = rest > tuning.PAUSE_SHARE * mixture
        self._pauses += is_pause
        pace = is_pause * np.maximum(1 / (self._pauses + 1e-9), stft.hop_seconds / tuning.TONE_MEMORY_SECONDS)
        # A bang is no part of the floor, so it can only double it.
        self._floor += pace * (np.where(self._floor > 0, np.minimum(rest, 2 * self._floor), rest) - self._floor)
        self._present += (np.minimum(rest, 2 * self._floor) - self._present) / 2
        lacking = np.sqrt(np.maximum(self._floor - self._present, 0) * ~is_pause).repeat(2, axis=0)
        # Random frames are not those of any one signal, and so lose half their power in the synthesis.
        sound = stft.synthesise([(self._rng.standard_normal(lacking.shape, np.float32) * lacking)[None]], stft.size, 0)
        ready, self._tail = self._tail + sound[:, : stft.hop], sound[:, stft.hop :]
        return ready
