"""From what the user named, a file, a pipe or several files, to one recording of the microphones."""

import hashlib
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from io import BufferedIOBase
from operator import attrgetter
from pathlib import Path
from typing import Any, cast

from streamsep.dsp.recordings import picked, stacked
from streamsep.errors import InputError
from streamsep.io.clock import Clock
from streamsep.io.container import Pipe
from streamsep.io.microphones import Sound, choose_microphones, choose_track, examine
from streamsep.io.reader import FileReader, PipeReader, RawFormat, Reader
from streamsep.io.spool import Spooled
from streamsep.options import MAX_MICROPHONES, Options, check_rate
from streamsep.progress import Progress
from streamsep.results import Recording
from streamsep.tuning.synchronisation import DAY_SECONDS

STDIN = "-"
SCRATCH_PREFIX = ".streamsep-"  # of every temporary folder


@dataclass(frozen=True)
class InputSpec:
    """One file, or those of several recorders.

    `channels` count from 0, through all the files, or else there is one for each. `track` chooses among a video's
    sound tracks, and counts from 1.
    """

    paths: tuple[str, ...]
    channels: tuple[int, ...] | None = None
    raw: RawFormat | None = None
    track: int | None = None

    @property
    def name(self) -> str:
        return " + ".join(map(_name, self.paths))

    @property
    def is_piped(self) -> bool:
        return any(map(_is_pipe, self.paths))

    def checksums(self) -> list[str] | None:
        """Each file's SHA-256; None for a pipe, which cannot be read twice."""
        if self.is_piped:
            return None
        digests = []
        for path in self.paths:
            with _opened(path) as file:
                digests.append(hashlib.file_digest(cast(Any, file), "sha256").hexdigest())
        return digests


@dataclass(frozen=True)
class InputChannel:
    """Channel `index` `among` so many, in input number `file`, and the `microphone` that it serves as. All from 0.

    `path` is None for a pipe. `samples` is None where the file is as long as the recording.
    """

    file: int
    path: Path | None
    index: int
    among: int
    rate: int
    timecode: float | None
    microphone: int | None = None
    clock: Clock = field(default_factory=Clock)
    samples: int | None = None


@dataclass
class OpenInput:
    """`details` go into the report, and `notes` tell of the choices and corrections that were made.

    `channels` are all of the input's, or those that the user chose. `overlap` is the samples that two microphones
    or more cover, if that is not all of them.
    """

    recording: Recording
    details: dict[str, Any]
    notes: list[str]
    channels: Sequence[InputChannel]
    overlap: range | None = None
    readers: Sequence[Reader] = ()

    @property
    def warnings(self) -> list[str]:
        """Complete once the recording has been read."""
        return [*dict.fromkeys([*self.notes, *(warning for reader in self.readers for warning in reader.warnings)])]

    @property
    def timecode(self) -> float | None:
        """The second after midnight at which the recording starts, by the first file to start that has one."""
        stamped = sorted((each.clock.offset, each.timecode) for each in self.channels if each.timecode is not None)
        return (stamped[0][1] - stamped[0][0]) % DAY_SECONDS if stamped else None


@contextmanager
def open_input(source: InputSpec, options: Options, scratch: Path | None, progress: Progress) -> Iterator[OpenInput]:
    """Temporary files go to `scratch`. `progress` follows the lining up of several files."""
    if len(source.paths) > MAX_MICROPHONES:
        raise InputError(f"--together takes up to {MAX_MICROPHONES} files, not {len(source.paths)}. Name those to use.")
    with ExitStack() as cleanup:
        as_it_comes = options.streaming and source.is_piped and len(source.paths) == 1
        sounds = [_sound(path, source, as_it_comes, scratch, cleanup) for path in source.paths]
        opened = (
            _single(source, sounds[0], options)
            if len(sounds) == 1
            else _several(source, sounds, options, scratch, progress)
        )
        opened.notes[:0] = [sound.note for sound in sounds if sound.note]
        opened.readers = readers = [reader for sound in sounds for reader in sound.readers]
        used = sorted((each for each in opened.channels if each.microphone is not None), key=attrgetter("microphone"))
        opened.details = {"inputs": list(source.paths), "channels": [each.index + 1 for each in used], **opened.details}
        if any(reader.tracks > 1 for reader in readers):
            opened.details["sound_tracks"] = [reader.track + 1 for reader in readers]
        if options.streaming:
            # A stream's own verdict comes at its end, after its tracks have gone out.
            if not as_it_comes and (faults := examine(opened.recording, 2).faults):
                raise InputError(faults[0])
        elif len(sounds) > 1 or any(reader.compressed for reader in readers):
            opened.recording = cleanup.enter_context(closing(Spooled(opened.recording, scratch)))
        yield opened


def _sound(path: str, source: InputSpec, as_it_comes: bool, scratch: Path | None, cleanup: ExitStack) -> Sound:
    name, file, track = _name(path), Path(path), None if source.track is None else source.track - 1
    if _is_pipe(path):
        stream = cleanup.enter_context(_opened(path))
        if stream.isatty():
            raise InputError("The input - is audio from a pipe, and nothing is piped in. Name a file instead.")
        if as_it_comes:
            pipe = PipeReader(Pipe(stream), name=name, raw=source.raw, track=track)
            check_rate(pipe.rate)
            note = f"Sound track {pipe.track + 1} of {pipe.tracks} in {name} was used. Choose another with --track."
            return Sound([pipe], note if pipe.tracks > 1 and track is None else None)
        file = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=scratch))) / "input"
        with file.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
    reader = FileReader(file, name=name, raw=source.raw)
    # Among several files, the choice is for the video, and not for the recorder beside it.
    if track is not None and (reader.tracks > 1 or len(source.paths) == 1):
        reader = FileReader(file, name=name, raw=source.raw, track=track)
    sound = choose_track(reader, is_chosen=track is not None)
    check_rate(sound.readers[0].rate)
    return sound


def _single(source: InputSpec, sound: Sound, options: Options) -> OpenInput:
    used, notes = choose_microphones(sound.recording, sound.name, source.channels, options)
    return OpenInput(picked(sound.recording, used), {}, notes, _serving(_channels(source, [sound]), used, source))


def _several(
    source: InputSpec, sounds: list[Sound], options: Options, scratch: Path | None, progress: Progress
) -> OpenInput:
    from streamsep.io.recorders import Recorder, join, overlap, pair_details

    channels, chosen, recorders = _channels(source, sounds), source.channels, []
    if chosen and len(chosen) == len(sounds):  # one for each file, if each has it
        each_own = [k for k, each in enumerate(channels) if each.index == chosen[each.file]]
        chosen = tuple(each_own) if len(each_own) == len(sounds) else chosen
    for file, sound in enumerate(sounds):
        own = [each.index for k, each in enumerate(channels) if each.file == file and k in (chosen or ())]
        if not own and sound.recording.channels > 1:
            own = examine(sound.recording, 1).signals
        recorders.append(Recorder(sound.name, picked(sound.recording, own[:1] or [0]), sound.readers[0].timecode))
    join(recorders, progress, scratch)

    rate = max(channel.rate for channel in channels)
    whole = stacked([each.clock.placed(sound.recording, rate) for each, sound in zip(recorders, sounds, strict=True)])
    names = [f"channel {each.index + 1} of " * (each.among > 1) + sounds[each.file].name for each in channels]
    used, notes = choose_microphones(whole, source.name, chosen, options, names)
    heard = [recorders[channels[channel].file] for channel in used]
    shared, lone = overlap([(each.clock.offset, each.end) for each in heard], rate)
    if apart := [each.name for each in dict.fromkeys(heard) if not each.shares_sound and len({*heard}) > 1]:
        notes.append(
            f"Nothing that the other files hold is heard in {' or '.join(apart)}, as with a remote guest. "
            "Such a file is kept, but its timing cannot be checked: it starts by its timecode, or else with the first."
        )
    for k, channel in enumerate(channels):
        recorder = recorders[channel.file]
        channels[k] = replace(channel, clock=recorder.clock, samples=round(recorder.seconds * channel.rate))
    details: dict[str, Any] = {"recorders": [each.details for each in recorders]}
    details |= {"pair": pair_details(*recorders)} if len(recorders) == 2 else {}
    details["microphone_inputs"] = [channels[channel].file + 1 for channel in used]
    notes += lone + [note for each in recorders for note in each.notes]
    return OpenInput(picked(whole, used), details, notes, _serving(channels, used, source), shared)


def _channels(source: InputSpec, sounds: list[Sound]) -> list[InputChannel]:
    channels = []
    for file, (path, sound) in enumerate(zip(source.paths, sounds, strict=True)):
        own, count, reader = None if _is_pipe(path) else Path(path), sound.recording.channels, sound.readers[0]
        channels += [InputChannel(file, own, index, count, reader.rate, reader.timecode) for index in range(count)]
    return channels


def _serving(channels: list[InputChannel], used: Sequence[int], source: InputSpec) -> list[InputChannel]:
    kept = used if source.channels else range(len(channels))
    return [replace(channels[k], microphone=used.index(k) if k in used else None) for k in kept]


def _name(path: str) -> str:
    return "stdin" if path == STDIN else path


def _is_pipe(path: str) -> bool:
    try:
        return path == STDIN or Path(path).is_fifo() or Path(path).is_socket()
    except OSError:
        return False  # opening it will name the cause


def _opened(path: str) -> BufferedIOBase:
    if path == STDIN and sys.stdin is None:
        raise InputError("The input - is audio from a pipe, and stdin is closed. Pipe something in, or name a file.")
    try:
        if path != STDIN and Path(path).is_char_device():
            raise InputError(f"{path} is a device, not a recording. For a microphone, use streamsep live.")
        return open(sys.stdin.fileno(), "rb", closefd=False) if path == STDIN else open(path, "rb")
    except OSError as error:
        raise InputError(f"Cannot read {_name(path)}: {error.strerror}.") from error
