"""Whether two channels really are two working microphones.

A dead channel still has hiss, and the difference between two copies of one signal still has dither. What marks
both is that this faint remainder stays as it is while the sound comes and goes.
"""

import numpy as np
from numpy.typing import NDArray

from streamsep.compiled import kernel
from streamsep.results import Audio

WINDOW_SECONDS = 0.2  # about a syllable, and long enough to measure hiss within a few per cent
SAMPLED_HZ = 8_000  # a power needs only some of the samples

_FAINT = 10 ** (-20 / 10)  # a remainder's mean power, against the sound's
_UNMOVED = 10 ** (-42 / 10)  # how much its power may vary, against the sound's
_EQUAL_GAIN_DB = 0.1  # further apart, it is a talker panned near the middle
_RAIL = 0.02  # how near full scale a converter's limit lies; mu-law stops at 0.98
_FLAT = 1e-3
_CLIPPED_SHARE = 2e-4  # rarer clipping does the separation no harm
_LEAST_CLIPPED = 4  # a peak that only touches full scale is flat for a sample or two

_LEFT, _RIGHT, _SUM, _DIFFERENCE = range(4)
# Rows of the state: the open window's sums, then sums over the finished windows.
_TOTAL, _SQUARES, _POWER, _POWER_SQUARED, _WINDOWS, _CLIPPED, _LAST = range(7)

ONE_SIGNAL = (
    "Both channels carry the same signal, so nothing tells the talkers apart. "
    "Use two microphones, one on each channel, with any mono mixing or voice enhancement switched off."
)
DEAD_CHANNEL = (
    "The {side} channel is dead, so there is only one microphone. "
    "Check its cable, power and gain, or choose two working inputs with --channels."
)
CLIPPING = "The input is clipping on {where}, which blurs the separation. Turn the recording gain down."


class ChannelCheck:
    """Judges all the sound that it has been given, whatever the size of the blocks."""

    def __init__(self, rate: int) -> None:
        self._stride = max(1, rate // SAMPLED_HZ)
        self._window = round(rate * WINDOW_SECONDS / self._stride) * self._stride
        self._position = 0
        self._state = np.zeros((_LAST + 1, 4))

    def update(self, block: Audio) -> None:
        """Take the next (samples, 2)."""
        block = np.ascontiguousarray(block, dtype=np.float32)
        _measure(block, self._position, self._stride, self._window, self._state)
        self._position += len(block)

    @property
    def silent(self) -> bool:
        """Neither channel has moved at all."""
        return not self._finished()[_WINDOWS, 0]

    @property
    def faults(self) -> list[str]:
        """What makes separation impossible. Silence is no fault."""
        state = self._finished()
        windows = state[_WINDOWS, 0]
        if not windows:
            return []
        mean, square = state[_POWER] / windows, state[_POWER_SQUARED] / windows
        swing = np.sqrt(np.maximum(0, square - mean**2))

        def empty(remainder: int, sound: int) -> bool:
            # One window shows no swing, so the remainder must be negligible in itself.
            varies = swing[remainder] if windows > 2 else mean[remainder]
            return bool(mean[remainder] < _FAINT * mean[sound] and varies < _UNMOVED * np.sqrt(square[sound]))

        if empty(_LEFT, _RIGHT):
            return [DEAD_CHANNEL.format(side="left")]
        if empty(_RIGHT, _LEFT):
            return [DEAD_CHANNEL.format(side="right")]
        equal_gain = min(mean[_LEFT], mean[_RIGHT]) > max(mean[_LEFT], mean[_RIGHT]) * 10 ** (-_EQUAL_GAIN_DB / 10)
        # A balanced microphone on a stereo socket gives one signal with opposite polarities.
        if equal_gain and (empty(_DIFFERENCE, _SUM) or empty(_SUM, _DIFFERENCE)):
            return [ONE_SIGNAL]
        return []

    @property
    def warnings(self) -> list[str]:
        """What makes separation worse."""
        least = max(_LEAST_CLIPPED, _CLIPPED_SHARE * self._position / self._stride)
        left, right = self._state[_CLIPPED, :2] >= least
        if not (left or right):
            return []
        where = "both channels" if left and right else "the left channel" if left else "the right channel"
        return [CLIPPING.format(where=where)]

    def _finished(self) -> NDArray[np.float64]:
        """The state, with the open window counted when the sound is too short to do without it."""
        if not 0 < self._position < self._window:
            return self._state
        state = self._state.copy()
        _close_window(state, -(-self._position // self._stride))
        return state


@kernel
def _close_window(state: NDArray[np.float64], samples: int) -> None:
    heard = False
    for signal in range(4):
        mean, square = state[_TOTAL, signal] / samples, state[_SQUARES, signal] / samples
        power = square - mean * mean
        if power > 1e-12 * square:  # what is left of a constant is rounding
            heard = True
            state[_POWER, signal] += power
            state[_POWER_SQUARED, signal] += power * power
        state[_TOTAL, signal] = state[_SQUARES, signal] = 0.0
    # Digital silence is left out, or steady hiss would seem to come and go.
    state[_WINDOWS, 0] += heard


@kernel
def _measure(block: Audio, position: int, stride: int, window: int, state: NDArray[np.float64]) -> None:
    done = 0
    while done < len(block):
        stop = min(len(block), done + window - (position + done) % window)
        for sample in range(done + -(position + done) % stride, stop, stride):
            left, right = np.float64(block[sample, 0]), np.float64(block[sample, 1])
            for signal, value in enumerate((left, right, left + right, left - right)):
                state[_TOTAL, signal] += value
                state[_SQUARES, signal] += value * value
            if max(abs(left), abs(right)) > 1 - _RAIL:
                for channel in range(2):
                    level = block[sample, channel]
                    before = block[sample - 1, channel] if sample else state[_LAST, channel]
                    state[_CLIPPED, channel] += abs(abs(level) - 1) < _RAIL and abs(level - before) < _FLAT
        done = stop
        state[_LAST, 0], state[_LAST, 1] = block[stop - 1, 0], block[stop - 1, 1]
        if (position + done) % window == 0:
            _close_window(state, window // stride)
