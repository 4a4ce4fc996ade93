"""Which of a file's sound tracks, and which of their channels, are the microphones."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from streamsep.dsp.recordings import stacked
from streamsep.errors import InputError
from streamsep.io.reader import FileReader, PipeReader, Reader
from streamsep.options import MIN_MICROPHONES, Options, has_spare_channels, most_microphones
from streamsep.results import Recording

if TYPE_CHECKING:
    from streamsep.health.monitor import ChannelMonitor


@dataclass(frozen=True)
class Sound:
    """One sound track, or a camera's mono tracks side by side. `note` tells the user of a choice made for them."""

    readers: Sequence[Reader]
    note: str | None = None

    @property
    def name(self) -> str:
        return self.readers[0].name

    @property
    def recording(self) -> Recording:
        return stacked(self.readers) if len(self.readers) > 1 else self.readers[0]

    @property
    def numbers(self) -> list[int]:
        """The tracks, counted from 1."""
        return [reader.track + 1 for reader in self.readers]


def choose_track(first: FileReader, is_chosen: bool) -> Sound:
    """The sound of the track `first` if it `is_chosen`. Otherwise that of the first track with two microphones, or
    failing that with any sound, beginning with `first`."""
    readers = [first]
    for track in range(first.tracks):
        with suppress(InputError):  # a phone may add a track in a codec of its maker's own
            if track != first.track:
                readers.append(FileReader(first.path, name=first.name, track=track))
    groups: dict[object, list[FileReader]] = {}
    for reader in readers:
        # Many cameras store each microphone as a track of its own.
        groups.setdefault(reader.rate if reader.channels == 1 else reader, []).append(reader)
    sounds = [Sound(sorted(group, key=lambda reader: reader.track)) for group in groups.values()]
    if is_chosen or len(sounds) == 1:
        return sounds[0]

    heard = []
    for sound in sounds:
        with suppress(InputError):  # an empty track
            if (monitor := examine(sound.recording, 2)).has_sound:
                heard.append((sound, len(monitor.signals) > 1))
    best = max(heard, key=lambda item: item[1])[0] if heard else sounds[0]
    if len(heard) < 2:
        return best
    others = ", ".join(str(number) for sound, _ in heard if sound is not best for number in sound.numbers)
    used = " and ".join(map(str, best.numbers))
    note = f"Sound track {used} of {first.name} was used. There is also sound on track {others}: choose with --track."
    return Sound(best.readers, note)


def choose_microphones(
    recording: Recording, name: str, chosen: Sequence[int] | None, options: Options, names: Sequence[str] = ()
) -> tuple[Sequence[int], list[str]]:
    """The channels to separate, counted from 0, and a note on any that were left out for the user, by their `names`."""
    count, most = recording.channels, most_microphones(options.method)
    if count == 1:
        raise InputError(
            f"{name} has one channel, and separation needs two microphones. "
            "If the others are in files of their own, give them all with --together (or --pair)."
        )
    used, notes = chosen or range(count), list[str]()
    if chosen:
        _check_choice(chosen, count, name)
    elif has_spare_channels(count, options.method) and not isinstance(recording, PipeReader):
        from streamsep.health.recording import microphones_among

        used, notes = microphones_among(recording, name, names)
    if len(used) > most:
        some = ",".join(str(channel + 1) for channel in used[: min(most, 4)])
        raise InputError(
            f"The method {options.method} takes up to {most} microphones, not the {len(used)} of {name}. "
            f"Choose some, for example with --channels {some}."
        )
    return used, notes


def _check_choice(chosen: Sequence[int], count: int, name: str) -> None:
    if len(chosen) < MIN_MICROPHONES:
        raise InputError("--channels takes two channels or more, such as 1,2.")
    if len(set(chosen)) < len(chosen):
        raise InputError("--channels names one channel twice. Each must be a microphone of its own.")
    if max(chosen) >= count:
        raise InputError(f"--channels asks for channel {max(chosen) + 1}, and {name} has {count} channels.")


def examine(recording: Recording, enough: int | None = None) -> "ChannelMonitor":
    from streamsep.health.recording import examined  # it loads numba, which a skipped run can do without

    return examined(recording, enough)
