"""`streamsep.separate`: an array in, tracks out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from streamsep.dsp.arrays import as_audio
from streamsep.dsp.blocks import BLOCK_SAMPLES
from streamsep.dsp.recordings import LazyRecording, picked
from streamsep.health.recording import microphones_among
from streamsep.options import DEFAULT_LATENCY_MS, Method, Options, check_rate, has_spare_channels
from streamsep.pipeline.recording import separate_recording
from streamsep.results import Audio, Mixing, Piece, Recording, Source
from streamsep.talkers.tracks import joined


@dataclass(frozen=True)
class Separation:
    """`tracks` is (samples, talkers), or (samples, talkers, channels) in stereo, with a `Source` for each talker.

    `rest` (samples, channels) is the sound that belongs to no talker. `channels` are those of the input, from 0, that
    served as microphones; the others are in no part of the result.
    """

    tracks: Audio
    rest: Audio
    sources: list[Source]
    mixing: Mixing
    warnings: list[str]
    channels: list[int]


def array_recording(audio: ArrayLike, rate: int) -> Recording:
    """A recording that is already in memory."""
    check_rate(rate)
    samples = as_audio(audio)
    starts = range(0, len(samples), BLOCK_SAMPLES)
    return LazyRecording(
        int(rate), samples.shape[1], len(samples) / rate, lambda: (samples[at : at + BLOCK_SAMPLES] for at in starts)
    )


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
    reduce_db: float | None = None,
    threads: int = 1,
) -> Separation:
    """Separate the talkers in a recording.

    A track is one talker as heard at their nearest microphone, with the input's length, timing and level.

    Args:
        audio: (samples, channels), as floats or as PCM integers. It has 2 to 8 microphones; further channels may be
            silent, copies or a mix of them. The method "icalae" takes up to 64 channels.
        rate: the sample rate in Hz.
        sources: how many talk. By default they are counted.
        method: "auto", "geometric" for panned talkers, or "icalae".
        streaming: let no output depend on input more than `latency_ms` later.
        latency_ms: from 16 to 256.
        fast: leave out the speech prior.
        stereo: keep every microphone of each track.
        reduce_db: the most that noise is turned down. By default there is no limit.
        threads: how many cores to use. The result is the same.

    >>> import soundfile
    >>> separate(*soundfile.read("audio/demo.flac"), fast=True).tracks.shape
    (160000, 3)
    """
    options = Options(sources, method, streaming, latency_ms, fast, stereo, reduce_db)
    recording = array_recording(audio, rate)
    pieces: list[Piece] = []
    used, notes = list(range(recording.channels)), list[str]()
    if has_spare_channels(recording.channels, method):
        used, notes = microphones_among(recording, "The audio")
    summary = separate_recording(picked(recording, used), options, pieces.append, threads=threads)
    whole, warnings = joined(pieces), notes + summary.warnings
    return Separation(whole.tracks, np.ascontiguousarray(whole.rest), summary.sources, summary.mixing, warnings, used)
