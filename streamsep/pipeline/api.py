"""`streamsep.separate`: an array in, tracks out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from streamsep.errors import InputError
from streamsep.options import DEFAULT_LATENCY_MS, MAX_CHANNELS, Method, Options, check_rate
from streamsep.pipeline.pieces import joined
from streamsep.pipeline.recording import separate_recording
from streamsep.results import Audio, Mixing, Piece, Source

_BLOCK_SAMPLES = 1 << 16


@dataclass(frozen=True)
class Separation:
    """`tracks` is (samples, talkers), or (samples, talkers, channels) in stereo, with a `Source` for each talker.

    `rest` (samples, channels) is the sound that belongs to no talker.
    """

    tracks: Audio
    rest: Audio
    sources: list[Source]
    mixing: Mixing
    warnings: list[str]


class ArrayRecording:
    """A recording that is already in memory."""

    def __init__(self, audio: ArrayLike, rate: int) -> None:
        check_rate(rate)
        samples = np.asarray(audio)
        if samples.ndim != 2 or samples.shape[1] > MAX_CHANNELS:
            raise InputError(f"The audio must have the shape (samples, channels), not {samples.shape}.")
        if samples.dtype.kind not in "fi":
            raise InputError(f"The audio must hold floats or signed integers, not {samples.dtype}.")
        self._samples = np.require(samples, np.float32, ("C", "W"))
        if not np.isfinite(self._samples).all():
            raise InputError("The audio holds NaN or infinite values.")
        self.rate, self.channels, self.seconds = int(rate), samples.shape[1], len(samples) / rate

    def blocks(self) -> Iterator[Audio]:
        for start in range(0, len(self._samples), _BLOCK_SAMPLES):
            yield self._samples[start : start + _BLOCK_SAMPLES]


def separate(
    audio: ArrayLike,
    rate: int,
    *,
    sources: int | None = None,
    method: Method = "auto",
    streaming: bool = False,
    latency_ms: float = DEFAULT_LATENCY_MS,
    fast: bool = False,
    stereo: bool = False,
    threads: int = 1,
) -> Separation:
    """Separate the talkers in `audio` (samples, 2), sampled at `rate` Hz.

    A track is one talker as heard at the microphone where they are loudest, with the input's length, timing
    and level. `sources` overrides the count, `fast` leaves out the speech prior, and `stereo` keeps both
    microphones. With `streaming`, no output depends on input more than `latency_ms` later. `threads=2` uses
    two cores. The method "icalae" takes any number of channels.
    """
    options = Options(sources, method, streaming, latency_ms, fast, stereo)
    recording = ArrayRecording(audio, rate)
    pieces: list[Piece] = []
    summary = separate_recording(recording, options, pieces.append, threads=threads)
    whole = joined(pieces, len(summary.sources), recording.channels, stereo)
    return Separation(whole.tracks, whole.rest, summary.sources, summary.mixing, summary.warnings)
