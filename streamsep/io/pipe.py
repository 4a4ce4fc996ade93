"""The tracks as one audio stream, a channel for each talker, for another program to read."""

import math
import struct
import sys
from typing import BinaryIO

import numpy as np

from streamsep.dsp.levels import loudest_channel, ratio
from streamsep.errors import StreamsepError
from streamsep.io.descriptors import writing
from streamsep.results import Audio, Piece
from streamsep.tuning import live as tuning

_IEEE_FLOAT = 3
_UNKNOWN_SIZE = 0xFFFFFFFF  # FFmpeg then reads to the end of the stream, and SoX to 4 GiB


class PipeWriter:
    """Writes 32-bit float WAV of unknown length (or bare samples, if `raw`) to stdout, unbuffered.

    There is always room for so many `talkers`, or else for those of the first piece. If it `is_live`, sound that no
    track has is not thrown away: see `_Strays`.
    """

    def __init__(
        self,
        rate: int,
        talkers: int | None,
        *,
        is_live: bool = False,
        raw: bool = False,
        stream: BinaryIO | None = None,
    ) -> None:
        if stream is None and sys.__stdout__ is None:
            raise StreamsepError("-o - writes audio, and stdout is closed. Pipe it to a program or to a file.")
        self._stream = stream or sys.stdout.buffer
        if self._stream.isatty():
            raise StreamsepError("-o - writes audio, and stdout is a terminal. Pipe it to a program or to a file.")
        self._rate, self._talkers, self._strays = rate, talkers, _Strays(rate) if is_live else None
        # It goes with the first piece, so that a run which fails before has written nothing.
        self._needs_header = not raw

    def write(self, piece: Piece) -> None:
        self._talkers = self._talkers or max(1, piece.tracks.shape[1])
        frames = np.zeros((len(piece.tracks), self._talkers, *piece.tracks.shape[2:]), "<f4")
        frames[:, : piece.tracks.shape[1]] = piece.tracks
        if self._strays and len(frames):
            self._strays.add(piece, frames)
        header = _header(self._rate, math.prod(frames.shape[1:])) if self._needs_header else b""
        with writing(self._stream, "the audio to stdout"):
            self._stream.write(header + frames.tobytes())
            self._stream.flush()
        self._needs_header = False


class _Strays:
    """A pipe has no rest, yet that is where a newcomer's first words are, and sound that was skipped to catch up.

    So while the rest is as loud as speech and outweighs the tracks, it goes to the channel that the next talker will
    get. If all are taken, only skipped sound is kept, with whoever spoke last.
    """

    def __init__(self, rate: int) -> None:
        self._rate, self._loudest, self._speaker, self._gain = rate, 0.0, 0, 0.0

    def add(self, piece: Piece, frames: Audio) -> None:
        powers = np.square(piece.tracks).reshape(
            len(frames), piece.tracks.shape[1], piece.tracks[:, :1].size // len(frames)
        )
        powers, channel = powers.mean(axis=0).max(axis=1, initial=0), loudest_channel(piece.rest)
        rest, most = piece.rest if frames.ndim > 2 else piece.rest[:, channel], powers.max(initial=0)
        self._loudest = max(most, self._loudest * math.exp(-len(frames) / self._rate / tuning.STRAY_MEMORY_SECONDS))
        least = self._loudest * ratio(tuning.STRAY_DB)
        self._speaker = int(powers.argmax()) if most > least else self._speaker
        is_vacant, is_skipped = len(powers) < frames.shape[1], len(powers) and not most
        gain = float(is_skipped or (is_vacant and np.square(piece.rest[:, channel]).mean() >= max(least, most)))
        ramp = np.clip(np.arange(len(frames)) / self._rate / tuning.STRAY_FADE_SECONDS, 0, 1)
        gains, self._gain = self._gain + (gain - self._gain) * ramp, gain
        frames[:, len(powers) if is_vacant and not is_skipped else self._speaker] += (rest.T * gains).T


def _header(rate: int, channels: int) -> bytes:
    # Written here because libsndfile refuses to send WAV down a pipe.
    frame_bytes = 4 * channels
    layout = struct.pack("<HHIIHHH", _IEEE_FLOAT, channels, rate, rate * frame_bytes, frame_bytes, 32, 0)
    unknown = struct.pack("<I", _UNKNOWN_SIZE)
    return b"RIFF" + unknown + b"WAVEfmt " + struct.pack("<I", len(layout)) + layout + b"data" + unknown
