"""The channel monitor at work on a recording: as it is read, or ahead of that."""

import logging
from collections.abc import Iterator, Sequence

from streamsep.errors import InputError
from streamsep.health.monitor import ChannelMonitor, left_out_note
from streamsep.health.samples import SampleCheck
from streamsep.options import MAX_MICROPHONES
from streamsep.results import Audio, Recording
from streamsep.tuning import health as tuning


class CheckedRecording:
    """A recording whose first pass ends in an error unless it has two working microphones.

    After that pass `seconds` is exact and `warnings` is complete. A recording of unknown length, such as a pipe,
    may never end, so its faults are also logged as they are found.
    """

    def __init__(self, recording: Recording) -> None:
        self.rate, self.channels, self.seconds = recording.rate, recording.channels, recording.seconds
        self.warnings: list[str] = []
        self._recording = recording
        self._is_checked = self._needs_repair = False

    def blocks(self) -> Iterator[Audio]:
        samples, blocks = SampleCheck(self.rate, "The audio"), self._recording.blocks()
        if not self._is_checked:
            return self._first_pass(map(samples.process, blocks), samples)
        return map(samples.process, blocks) if self._needs_repair else blocks

    def _first_pass(self, blocks: Iterator[Audio], samples: SampleCheck) -> Iterator[Audio]:
        monitor, logged, looked = ChannelMonitor(self.rate, self.channels), set[str](), 0.0
        for block in blocks:
            monitor.process(block)
            if self.seconds is None and monitor.seconds > looked and round(monitor.seconds) >= tuning.LASTING_SECONDS:
                looked = monitor.seconds
                for fault in {*monitor.faults, *monitor.outages} - logged:
                    logging.getLogger(__name__).warning("Warning: %s", fault)
                    logged.add(fault)
            yield block
        monitor.flush()
        if not samples.seconds:
            raise InputError("The recording holds no samples.")
        if monitor.faults:
            raise InputError(monitor.faults[0])
        self.warnings, self.seconds = samples.warnings + monitor.warnings, samples.seconds
        self._is_checked, self._needs_repair = True, bool(samples.warnings)


def microphones_among(recording: Recording, name: str, names: Sequence[str] = ()) -> tuple[list[int], list[str]]:
    """The channels that are microphones of their own, and a note that tells of any others, by their `names`."""
    monitor = examined(recording, recording.channels)
    if len(monitor.signals) == 1:
        raise InputError(
            f"{name} has {recording.channels} channels but only one signal, on channel {monitor.signals[0] + 1}: the "
            "others are silent, steady noise or copies of it. Separation needs two microphones."
        )
    reasons = monitor.left_out() if monitor.signals else {}
    used = [channel for channel in range(recording.channels) if channel not in reasons]
    if len(used) > MAX_MICROPHONES and monitor.signals:
        levels = ", ".join(f"{channel + 1} ({monitor.levels_db[channel]:.0f} dB)" for channel in used)
        raise InputError(
            f"{name} has {len(used)} microphones, and the limit is {MAX_MICROPHONES}. Choose among channels {levels}, "
            f"for example with --channels {','.join(str(channel + 1) for channel in used[:4])}."
        )
    return used[:MAX_MICROPHONES], [left_out_note(reasons, names)] if reasons else []


def examined(recording: Recording, enough: int | None = None) -> ChannelMonitor:
    """A monitor that has heard the recording, or only so much as shows that it has `enough` signals."""
    monitor = ChannelMonitor(recording.rate, recording.channels)
    for block in recording.blocks():
        monitor.process(block)
        has_heard_enough = monitor.seconds > tuning.EXAMINED_SECONDS and monitor.has_sound
        if enough and has_heard_enough and len(monitor.signals) >= enough:
            break
    monitor.flush()
    return monitor
