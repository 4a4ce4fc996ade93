"""Whether the channels are working microphones: now, as a stream needs to know, and over the whole recording."""

from collections.abc import Sequence

import numpy as np

from streamsep.dsp.blocks import Reblocker
from streamsep.dsp.levels import ratio
from streamsep.dsp.stft import STFT
from streamsep.health.likeness import Likeness
from streamsep.health.measures import Flags, Floats, Measures, rail_counts
from streamsep.health.mixes import Mixes
from streamsep.health.outages import Outages
from streamsep.results import Audio
from streamsep.tuning import health as tuning

ONE_SIGNAL = (
    "Both channels carry the same signal, so nothing tells the talkers apart. "
    "Use two microphones, one on each channel, with any mono mixing, safety track or voice enhancement switched off."
)
SILENT = (
    "The input is completely silent. Unmute it, allow this terminal to use the microphone, or choose another --device."
)
_DEAD = (
    "{channel} is dead, so there is only one microphone. "
    "Check its cable, power and gain, or choose two working inputs with --channels."
)
_OUTAGE = "{channel} is dead {when}, so the talkers cannot be told apart there. Check its cable, power and battery."
_ABSENCE = "{channel} is dead {when}, so only the other microphones serve there. Check its cable, power and battery."
TOO_QUIET = "The input is too quiet. Turn the recording gain up, or move the microphones closer to the talkers."
_CLIPPING = "The input is clipping on {where}, which blurs the separation. Turn the recording gain down."


class ChannelMonitor:
    """Judges any number of channels, each by what is in it. The size of the blocks makes no difference.

    >>> monitor = ChannelMonitor(8000, 2)
    >>> monitor.process(np.random.default_rng(0).standard_normal((16000, 1), np.float32) * np.float32([1, 0.5]))
    >>> monitor.faults == [ONE_SIGNAL]
    True
    """

    def __init__(self, rate: int, channels: int) -> None:
        self._stride = max(1, rate // tuning.SAMPLED_HZ)
        self._rate, self._channels = rate / self._stride, channels
        size = 64 * round(self._rate * tuning.FRAME_SECONDS / 64)  # a length that the FFT likes
        self._stft = STFT(round(self._rate), size, size, size)
        self._block_samples = size * round(tuning.BLOCK_SECONDS / tuning.FRAME_SECONDS)
        self._queue, self._heard = Reblocker(channels), 0
        self._powers, self._rails = np.zeros(channels), np.zeros((2, channels), int)
        self._likeness, self._mixes, self._peak = Likeness(channels), Mixes(), 0.0
        self._moved = np.zeros(channels, bool)
        self.stretches = Outages(channels, size / self._rate)
        self._doubled_seconds = self._sounding_seconds = 0.0
        self._latest_rails = 0 * self._rails
        self.seconds = 0.0
        """How much has been judged."""
        self.present: list[str] = []
        """What is wrong now."""

    def process(self, block: Audio) -> None:
        """Take the next samples (samples, channels)."""
        sampled = block[-self._heard % self._stride :: self._stride].T.copy().T  # channel by channel is quicker
        self._heard += len(block)
        for whole in self._queue.process(sampled, self._block_samples):
            self._judge(whole)

    def flush(self) -> None:
        """Judge the last samples too."""
        if len(self._queue):
            self._judge(self._queue.take(len(self._queue)))

    @property
    def levels_db(self) -> Floats:
        """Each channel's mean power, in dB of full scale."""
        return 10 * np.log10(self._powers * tuning.FRAME_SECONDS / (self.seconds or 1) + 1e-30)

    @property
    def has_sound(self) -> bool:
        """Whether any channel has had more than silence, steady noise or a tone."""
        return bool(self.stretches.was_active.any())

    @property
    def signals(self) -> list[int]:
        """The channels, from 0, that are neither dead nor a copy of another. Of copies the loudest counts."""
        copies, kept = self._likeness.copies(), list[int]()
        for channel in np.argsort(-self.levels_db.round(), kind="stable"):
            if self._alive[channel] and not copies[channel, kept].any():
                kept.append(int(channel))
        return sorted(kept)

    def left_out(self) -> dict[int, str]:
        """Each channel that is no microphone of its own, and what it is instead."""
        signals, copies = self.signals, self._likeness.copies()
        reasons = {int(channel): "silent or steady noise" for channel in np.flatnonzero(~self._alive)}
        reasons |= {
            int(channel): "a copy of another" for channel in np.flatnonzero(self._alive) if channel not in signals
        }
        for channel in list(signals) if len(signals) > 2 else ():
            others = [other for other in signals if other != channel]
            if len(others) > 1 and self._mixes.is_mix(channel, others):
                signals.remove(channel)
                reasons |= {int(each): "a mix of the others" for each in (channel, *np.flatnonzero(copies[channel]))}
        return dict(sorted(reasons.items()))

    @property
    def faults(self) -> list[str]:
        """What makes separation impossible: all so far has been one signal. Silence is no fault."""
        if len(signals := self.signals) != 1:
            return []
        others = np.arange(self._channels) != signals[0]
        if (others & self._alive & (self.levels_db > self.levels_db[signals[0]] + tuning.CROSSTALK_DB)).any():
            return [ONE_SIGNAL.replace("Both", "All") if self._channels > 2 else ONE_SIGNAL]
        dead = self._name(1 - signals[0]) if self._channels == 2 else f"Every channel but {signals[0] + 1}"
        return [_DEAD.format(channel=dead.capitalize())]

    @property
    def warnings(self) -> list[str]:
        """What has made separation worse: microphones that were dead for a time, and clipping."""
        return [*self._outage_warnings(only_now=False), *self._clipping(self._rails, self.seconds)]

    @property
    def verdict(self) -> list[str]:
        """All that is worth keeping with a recording that goes on despite its faults."""
        return ((self.faults or self._idle() + self._too_quiet()) if self._moved.any() else [SILENT]) + self.warnings

    @property
    def outages(self) -> list[str]:
        """The microphones that have worked, and are dead now."""
        return self._outage_warnings(only_now=True)

    @property
    def _alive(self) -> Flags:
        return self._moved & (self.stretches.was_active | ~self.stretches.was_dead)

    def _judge(self, samples: Audio) -> None:
        planar, seconds = np.ascontiguousarray(samples.T, np.float32), len(samples) / self._rate
        block = Measures(planar, self._stft)
        rails = rail_counts(planar) if block.peaks.max() > tuning.BELOW_RAIL[0] else 0 * self._rails
        self.stretches.add(block, self.seconds)
        self._likeness.add(block)
        if self._channels > 2:
            self._mixes.add(block)
        self._peak = max(self._peak, float(block.peaks.max()))
        self._rails += rails
        self._powers += block.powers.sum(axis=0)
        self._moved |= block.moving.any(axis=0)
        self.seconds += seconds
        if block.moving.any():
            self._sounding_seconds += seconds
            self._latest_rails = rails
            doubled = self._doubled_seconds + block.frames * self._stft.hop_seconds
            self._doubled_seconds = doubled if _is_doubled(block) else 0.0
        self.present = self._present()

    def _present(self) -> list[str]:
        if not self._moved.any():
            return [SILENT] if round(self.seconds) >= tuning.SILENT_SECONDS else []
        if not (faults := self.faults):
            faults = self.outages + self._too_quiet()
            faults += [ONE_SIGNAL] if round(self._doubled_seconds) >= tuning.LASTING_SECONDS else []
        elif self._alive.all() and not self._doubled_seconds and round(self._sounding_seconds) < tuning.LASTING_SECONDS:
            faults = []  # so far it may be the first of several panned talkers
        return faults + self._clipping(self._latest_rails, tuning.BLOCK_SECONDS)

    def _too_quiet(self) -> list[str]:
        is_quiet = self._peak**2 < ratio(tuning.QUIET_DB) and round(self._sounding_seconds) >= tuning.LASTING_SECONDS
        return [TOO_QUIET] * is_quiet

    def _idle(self) -> list[str]:
        return [left_out_note(self.left_out())] if self._channels > 2 and self.left_out() else []

    def _outage_warnings(self, *, only_now: bool) -> list[str]:
        times = self.stretches.times(only_now=only_now)
        told = _OUTAGE if self._channels == 2 else _ABSENCE
        return [told.format(channel=self._name(channel).capitalize(), when=when) for channel, when in times.items()]

    def _clipping(self, rails: np.ndarray, seconds: float) -> list[str]:
        least = max(tuning.LEAST_CLIPPED_SAMPLES, tuning.CLIPPED_SHARE * seconds * self._rate)
        names = [self._name(c) for c in np.flatnonzero((rails[0] >= least) & (rails[0] > tuning.PILE_UP * rails[1]))]
        where = "both channels" if len(names) == self._channels == 2 else " and ".join(names)
        return [_CLIPPING.format(where=where)] if names else []

    def _name(self, channel: int | np.intp) -> str:
        return f"the {('left', 'right')[channel]} channel" if self._channels == 2 else f"channel {channel + 1}"


def left_out_note(reasons: dict[int, str], names: Sequence[str] = ()) -> str:
    """Names the channels that `left_out` gave, by their numbers unless they have `names`."""
    parts = (f"{names[channel] if names else f'channel {channel + 1}'} is {why}" for channel, why in reasons.items())
    return f"Not used as microphones: {'; '.join(parts)}."


def _is_doubled(block: Measures) -> bool:
    """Whether a mono input feeds every channel: they are copies, at one gain."""
    powers = block.powers.sum(axis=0)
    is_level = powers.max() < powers.min() * ratio(tuning.EQUAL_GAIN_DB)
    return bool(is_level and Likeness(len(powers)).add(block).copies()[0, 1:].all())
