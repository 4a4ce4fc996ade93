"""Audio files that grow as the sound arrives, and are playable at every moment."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import soundfile

from streamsep.dsp.blocks import BLOCK_SAMPLES
from streamsep.dsp.recordings import silence
from streamsep.errors import InputError, StreamsepError
from streamsep.io.metadata import Chunks, append_chunks
from streamsep.io.names import REST_STEM
from streamsep.results import Audio, Piece, talker_name

WRITE_REMEDY = "Choose a place that is writable and has room."

# libsndfile commands that soundfile does not wrap.
_UPDATE_HEADER_AUTO = 0x1061  # after each write, so that a killed process leaves a true header
_RF64_AUTO_DOWNGRADE = 0x1210  # an ordinary WAV until it passes 4 GiB

_CONTAINERS = {"wav": ("RF64", (32, 24, 16)), "flac": ("FLAC", (24, 16))}  # the first depth is the default
_MOST_FLAC_CHANNELS = 8


class Encoding(NamedTuple):
    """In libsndfile's words."""

    container: str
    subtype: str


def encoding_of(format: str, bits: int | None = None, channels: int = 1) -> Encoding:
    if format not in _CONTAINERS:
        raise InputError(f"Unknown format {format!r}. Tracks are written as wav or flac.")
    container, depths = _CONTAINERS[format]
    if (bits := depths[0] if bits is None else bits) not in depths:
        raise InputError(f"A {format} file is written with {' or '.join(map(str, depths))} bits, not {bits}.")
    if format == "flac" and channels > _MOST_FLAC_CHANNELS:
        raise InputError(
            f"FLAC holds up to {_MOST_FLAC_CHANNELS} channels, and the rest would have {channels}. Use --format wav."
        )
    return Encoding(container, "FLOAT" if bits == 32 else f"PCM_{bits}")


def clipping_warnings(names: Sequence[str]) -> list[str]:
    told = (
        "Peaks are clipped in {}: whole numbers cannot hold what passes full scale. --format wav --bits 32 keeps them."
    )
    return [told.format(", ".join(names))] if names else []


def readable_seconds(path: Path) -> float | None:
    """The length of a WAV or FLAC file, or None unless it can be read at its very end."""
    try:
        with path.open("rb") as stream, soundfile.SoundFile(stream) as file:
            file.seek(max(0, file.frames - 1))
            return float(file.frames / file.samplerate) if len(file.read()) else None
    except (OSError, soundfile.LibsndfileError):
        return None


class AudioFile:
    """A new file, by default in the encoding of its suffix. It never replaces a file that exists.

    `comment` goes in its tags, and `chunks` after its samples if it is a WAV file.
    """

    def __init__(
        self,
        path: Path,
        rate: int,
        channels: int,
        encoding: Encoding | None = None,
        *,
        comment: str = "",
        chunks: Chunks | None = None,
    ) -> None:
        self.path, self.clipped = path, False
        container, subtype = encoding or encoding_of(path.suffix[1:])
        self._chunks = chunks if container in ("WAV", "WAVEX", "RF64") else None
        try:
            descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_RDWR | getattr(os, "O_BINARY", 0), 0o666)
        except OSError as error:
            raise self._failure(error.strerror) from error
        try:
            self._file = soundfile.SoundFile(descriptor, "w", rate, channels, subtype, format=container)
        except soundfile.LibsndfileError as error:
            path.unlink()
            raise self._failure(_last_error(soundfile._ffi.NULL)) from error
        if container == "RF64":
            for command in (_RF64_AUTO_DOWNGRADE, _UPDATE_HEADER_AUTO):
                soundfile._snd.sf_command(self._file._file, command, soundfile._ffi.NULL, 1)
        if comment:
            self._file.comment = comment

    def write(self, samples: Audio) -> None:
        if self._file.subtype.startswith("PCM") and not self.clipped:
            self.clipped = bool(np.abs(samples).max(initial=0) > 1)
        with self._explained():
            self._file.write(samples)

    def write_silence(self, samples: int) -> None:
        if samples > BLOCK_SAMPLES and self._file.format != "FLAC":
            # Lengthening the file takes no time, where writing hours of zeros would stall a live stream.
            end = self._file.frames + samples
            self.write_silence(1)  # the first write settles the header's size
            with self._explained():
                self._file.truncate(end - 1)
            samples = 1
        for block in silence(samples, self._file.channels):
            self.write(block)

    def close(self) -> None:
        try:
            self._file.close()
        except soundfile.LibsndfileError as error:
            raise self._failure(error.error_string) from error
        if chunks := self._chunks:
            self._chunks = None
            append_chunks(self.path, chunks)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (soundfile.LibsndfileError, AssertionError) as error:  # soundfile asserts on a short write
            raise self._failure(_last_error(self._file._file)) from error

    def _failure(self, cause: str | None) -> StreamsepError:
        return StreamsepError(f"Cannot write {self.path}: {cause}. {WRITE_REMEDY}")


def _last_error(handle: object) -> str:
    """The system's own words, such as "No space left on device", which soundfile's exception leaves out."""
    text: str = soundfile._ffi.string(soundfile._snd.sf_strerror(handle)).decode(errors="replace")
    return text.removeprefix("System error : ").rstrip(".")


class TrackWriter:
    """Writes source-1, source-2, ... and rest into a folder that exists. All the files keep one length.

    Tracks that `are_drafts` of other files are 32-bit float WAV, whatever the rest is.
    """

    def __init__(
        self,
        folder: Path,
        rate: int,
        *,
        format: str = "wav",
        bits: int | None = None,
        chunks: Chunks | None = None,
        are_drafts: bool = False,
    ) -> None:
        self._folder, self._rate, self._chunks, self._form = Path(folder), rate, chunks, (format, bits)
        self._track_form = ("wav", None) if are_drafts else self._form
        self._tracks: list[AudioFile] = []
        self._rest: AudioFile | None = None
        self._length = 0
        self._open_files = ExitStack()

    @property
    def files(self) -> list[Path]:
        """The talkers' tracks, in order."""
        return [track.path for track in self._tracks]

    @property
    def clipped(self) -> list[str]:
        """The names of the files that could not hold their peaks."""
        return [file.path.name for file in (*self._tracks, self._rest) if file and file.clipped]

    def write(self, piece: Piece) -> None:
        if self._rest is None:
            self._rest = self._create(REST_STEM, piece.rest.shape[1], *self._form)
        while len(self._tracks) < piece.tracks.shape[1]:
            name, channels = talker_name((), len(self._tracks)), int(np.prod(piece.tracks.shape[2:]))
            track = self._create(name, channels, *self._track_form)
            self._tracks.append(track)
            track.write_silence(self._length)
        if not len(piece.rest):
            return
        self._rest.write(piece.rest)
        for talker, track in enumerate(self._tracks):
            if talker < piece.tracks.shape[1]:
                track.write(piece.tracks[:, talker])
            else:
                track.write_silence(len(piece.rest))
        self._length += len(piece.rest)

    def close(self) -> None:
        self._open_files.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _create(self, name: str, channels: int, format: str, bits: int | None) -> AudioFile:
        path, encoding = self._folder / f"{name}.{format}", encoding_of(format, bits)
        file = AudioFile(path, self._rate, channels, encoding, chunks=self._chunks)
        self._open_files.callback(file.close)
        return file
