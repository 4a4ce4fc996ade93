"""Sound from a file or a pipe, in any format that FFmpeg knows, as a `Recording`."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import av
from av.audio.stream import AudioStream
from av.container import InputContainer

from streamsep.dsp.blocks import BLOCK_SAMPLES
from streamsep.errors import InputError
from streamsep.health.samples import SampleCheck
from streamsep.io import headers
from streamsep.io.container import READ_BYTES, ByteStream, Pipe, mended, open_container
from streamsep.io.damage import damage
from streamsep.io.decoder import Decoder, stated_seconds, timecode
from streamsep.options import MAX_CHANNELS
from streamsep.results import Audio

RAW_FORMATS = ("s16le", "s24le", "s32le", "f32le", "f64le", "s16be", "s24be", "s32be", "f32be", "u8", "mulaw", "alaw")
_PIPE_OPTIONS = {"max_size": "1024", "analyzeduration": "1"}  # small packets and no look ahead, for little waiting


@dataclass(frozen=True)
class RawFormat:
    """How to read samples that come without a header."""

    encoding: str
    rate: int
    channels: int = 2

    def __post_init__(self) -> None:
        if self.encoding not in RAW_FORMATS:
            raise InputError(f"Unknown raw format {self.encoding!r}. Choose one of {', '.join(RAW_FORMATS)}.")
        if self.rate < 1 or not 1 <= self.channels <= MAX_CHANNELS:
            raise InputError(f"Raw audio needs a positive rate and 1 to {MAX_CHANNELS} channels.")


class Reader(ABC):
    """One sound track of a file or a pipe. After a whole pass, `warnings` and `seconds` are final.

    `track` is which of the container's `tracks` it is, from 0. If it is not chosen, it is the one that a player takes.
    """

    _if_empty = "Check that the recording or the export finished."

    def __init__(self, name: str, header: headers.Header, raw: RawFormat | None, track: int | None) -> None:
        self.name, self._header, self._raw, self._wanted = name, header, raw, track
        self.warnings: list[str] = []
        self.seconds: float | None = None

    @abstractmethod
    def blocks(self) -> Iterator[Audio]: ...

    @abstractmethod
    def _lacks_end(self, kind: str) -> bool | None:
        """Whether the bytes stop too soon, or None if they do not tell in this `kind` of container."""

    @contextmanager
    def _decoder(self, source: IO[bytes] | ByteStream, options: dict[str, str]) -> Iterator[Decoder]:
        if raw := self._raw:
            options = options | {"sample_rate": str(raw.rate), "ch_layout": f"{raw.channels}C"}
        with open_container(source, self.name, self._header.data, options, raw.encoding if raw else None) as container:
            yield Decoder(container, self._chosen_track(container))

    def _chosen_track(self, container: InputContainer) -> AudioStream:
        tracks = container.streams.audio
        if not tracks:
            raise InputError(f"{self.name} is not audio, and has no sound track.")
        if not 0 <= (self._wanted or 0) < len(tracks):
            raise InputError(f"{self.name} has {len(tracks)} sound track{'s' * (len(tracks) > 1)}. Check --track.")
        stream = container.streams.best("audio") if self._wanted is None else tracks[self._wanted]
        if not isinstance(stream, AudioStream) or not ((codec := stream.codec_context) and codec.rate * codec.channels):
            raise InputError(f"{self.name} is not audio that can be decoded. Export it again as WAV or FLAC.")
        if codec.channels > MAX_CHANNELS:
            raise InputError(
                f"{self.name} has {codec.channels} channels, and the limit is {MAX_CHANNELS}. Export the ones you need."
            )
        self.rate: int = codec.rate
        self.channels: int = codec.channels
        self.timecode = timecode(container, codec.rate)
        self.compressed = not codec.name.startswith("pcm_")
        self.tracks, self.track = len(tracks), [track.index for track in tracks].index(stream.index)
        return stream

    def _decoded(self, decoder: Decoder, block_samples: int) -> Iterator[Audio]:
        check = SampleCheck(self.rate, self.name)
        try:
            yield from map(check.process, decoder.blocks(block_samples))
        except av.FFmpegError as error:
            raise InputError(f"Cannot read {self.name} past {check.seconds:.1f} s: {error.strerror}.") from error
        if not check.seconds:
            raise InputError(f"{self.name} holds no samples. {self._if_empty}")
        lacks_end = None if self._raw else self._lacks_end(decoder.container.format.name)
        self.seconds = check.seconds
        self.warnings = check.warnings + damage(self.name, decoder, check.seconds, lacks_end)


class FileReader(Reader):
    """A sound file, or one sound track of a video. Its content tells the format, whatever its name.

    The track begins with silence if it starts later than the picture or another track.
    """

    def __init__(
        self, path: Path, *, name: str | None = None, raw: RawFormat | None = None, track: int | None = None
    ) -> None:
        self.path, self.name = path, name or str(path)
        with self._file() as file:
            self._bytes = os.fstat(file.fileno()).st_size
            super().__init__(self.name, headers.read_header(file), raw, track)
            self._end = None if raw else headers.sound_end(file, self._header, self._bytes)
        with self._opened() as decoder:
            self.seconds = stated_seconds(decoder.container, decoder.stream)
            if self._end is not None:
                bits = decoder.stream.codec_context.bit_rate
                self.seconds = 8 * (self._end - len(self._header.data)) / bits if bits else None

    def blocks(self) -> Iterator[Audio]:
        with self._opened() as decoder:
            yield from self._decoded(decoder, BLOCK_SAMPLES)

    @contextmanager
    def _file(self) -> Iterator[IO[bytes]]:
        try:
            with self.path.open("rb") as file:
                yield file
        except OSError as error:
            raise InputError(f"Cannot read {self.name}: {error.strerror}.") from error

    @contextmanager
    def _opened(self) -> Iterator[Decoder]:
        options = {"max_size": str(READ_BYTES)}
        if self._header.open_ended:
            # FFmpeg would search 32 of these large packets for a compressed stream that poses as plain samples.
            options["max_probe_packets"] = "1"
        with self._file() as file:
            source = file if self._end is None else mended(file, self._header, self._end)
            with self._decoder(source, options) as decoder:
                yield decoder

    def _lacks_end(self, kind: str) -> bool | None:
        if kind != "ogg":
            return self._header.ends_after(self._bytes)
        with self._file() as file:
            return headers.ogg_lacks_end(file, self._bytes)


class PipeReader(Reader):
    """Sound that is handed on as it arrives, and can be read only once."""

    _if_empty = "Check the program that feeds it. Most MP4 and M4A files cannot be streamed: give those by name."

    def __init__(self, pipe: Pipe, *, name: str, raw: RawFormat | None = None, track: int | None = None) -> None:
        super().__init__(name, pipe.header, raw, track)
        self._pipe, self._closing = pipe, ExitStack()
        self._only_pass = self._closing.enter_context(self._decoder(pipe, _PIPE_OPTIONS))

    def blocks(self) -> Iterator[Audio]:
        with self._closing:
            yield from self._decoded(self._only_pass, 0)

    def _lacks_end(self, kind: str) -> bool | None:
        return self._header.ends_after(self._pipe.length)
