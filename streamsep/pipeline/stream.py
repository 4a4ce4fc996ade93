"""`streamsep.StreamSeparator`: separation of an endless stream, in blocks of any size."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from streamsep.dsp.arrays import as_audio
from streamsep.options import DEFAULT_LATENCY_MS, MIN_MICROPHONES, Method, Options, check_rate
from streamsep.pipeline.causal import AlignedStream
from streamsep.pipeline.engine import causal_prior
from streamsep.pipeline.online import OnlineSchedule
from streamsep.pipeline.turns import TurnCutter, TurnEvent
from streamsep.results import Audio, Layout, Mixing, Piece, Source
from streamsep.talkers.events import Event, Events
from streamsep.talkers.tracks import joined
from streamsep.tuning.live import MOST_UNREAD_EVENTS


class StreamSeparator:
    """Separates 2 to 8 microphones as the sound arrives. The result does not depend on the size of the blocks.

    Args:
        rate: the sample rate in Hz.
        channels: how many microphones there are. By default the first block tells.
        sources: the most talkers that there may be. By default they are counted.
        method: "auto", or "geometric" for panned talkers with no latency.
        latency_ms: how far ahead it may look, from 16 to 256. More separates better.
        fast: leave out the speech prior.
        stereo: keep every microphone of each track.
        reduce_db: the most that noise is turned down. By default there is no limit.

    Attributes:
        latency: how late the output is, in samples.

    >>> separator = StreamSeparator(16_000, latency_ms=32, fast=True)
    >>> separator.process(np.zeros((480, 2))).shape, separator.latency
    ((480, 0), 512)
    """

    def __init__(
        self,
        rate: int,
        *,
        channels: int | None = None,
        sources: int | None = None,
        method: Method = "auto",
        latency_ms: float = DEFAULT_LATENCY_MS,
        fast: bool = False,
        stereo: bool = False,
        reduce_db: float | None = None,
    ) -> None:
        check_rate(rate)
        self._rate, self._options = int(rate), Options(sources, method, True, latency_ms, fast, stereo, reduce_db)
        self.latency, self._events = self._options.latency(self._rate), deque[Event](maxlen=MOST_UNREAD_EVENTS)
        self._stream: AlignedStream | None = None
        if channels is not None:
            self._opened(channels)

    @property
    def sources(self) -> list[Source]:
        """The talkers known so far, one for each column."""
        return self._stream.summary().sources if self._stream else []

    def process(self, block: ArrayLike) -> Audio:
        """As many samples (samples, talkers) as `block` (samples, M) has, `latency` late. Columns are only added."""
        return self.split(block).tracks

    def flush(self) -> Audio:
        """The last `latency` samples, which are still on their way when the input ends."""
        return self.finish().tracks

    def split(self, block: ArrayLike) -> Piece:
        """As `process`, together with the sound that is in no track."""
        sound = self._checked(block)
        return _padded(self._opened(sound.shape[1]).process(sound), len(sound))

    def finish(self) -> Piece:
        """As `flush`, together with the sound that is in no track."""
        return _padded(self._opened(MIN_MICROPHONES).flush(), self.latency)

    def events(self) -> list[Event]:
        """What has happened since the last call, as `streamsep live --json` prints it.

        Each is a dict whose `event` is "appear", "start", "stop", "move" or "leave". Times are seconds of the input.
        """
        return [self._events.popleft() for _ in range(len(self._events))]

    def turns(self, blocks: Iterable[ArrayLike]) -> Iterator[TurnEvent]:
        """Separate a whole stream of `blocks`, and yield each talker's turns as they go, first words included.

        >>> import soundfile
        >>> blocks = soundfile.blocks("audio/demo.flac", 1600)
        >>> sorted({turn.source for turn in StreamSeparator(16_000).turns(blocks) if turn.kind == "stop"})
        [1, 2, 3]
        """
        cutter = None
        for sound in map(self._checked, blocks):
            cutter = cutter or TurnCutter(self._opened(sound.shape[1]), self._rate, sound.shape[1])
            yield from cutter.process(sound)
        yield from cutter.flush() if cutter else ()

    def _checked(self, block: ArrayLike) -> Audio:
        return as_audio(block, self._stream.channels if self._stream else None)

    def _opened(self, channels: int) -> AlignedStream:
        self._stream = self._stream or AlignedStream(self._rate, channels, self._options, Events(self._events.append))
        return self._stream


def _padded(piece: Piece, samples: int) -> Piece:
    """With the silence before it that the latency makes at first."""
    if not (early := samples - len(piece.rest)):
        return piece
    tracks, rest = (np.zeros((early, *part.shape[1:]), np.float32) for part in (piece.tracks, piece.rest))
    return joined([Piece(tracks, rest), piece])


def warm_up(rate: int, options: Options, channels: int = MIN_MICROPHONES) -> None:
    """Compile and load all that a stream at `rate` Hz may need, so that none of it happens while sound is running.

    >>> warm_up(16_000, Options(streaming=True, fast=True))
    """
    rng, times = np.random.default_rng(0), np.arange(rate) / rate
    # Syllables with a pitch, panned and then delayed, take the learner down each of its paths.
    phase = 2 * np.pi * (140 * times + 3 * np.sin(6 * times))
    voice = 0.02 * np.sin(np.outer(phase, range(1, 24)) + np.arange(1, 24) ** 2).sum(axis=1) * (times % 0.25 > 0.12)
    delayed = np.stack([voice, np.roll(voice, rate // 4000)], axis=1)
    for sound in (np.outer(voice, [1, 0.5]), np.concatenate([delayed, delayed[:, ::-1]])):
        sound = sound[:, np.arange(channels) % 2]
        AlignedStream(rate, channels, options).process(
            (sound + 1e-4 * rng.standard_normal(sound.shape)).astype(np.float32)
        )
    if options.method == "auto":
        schedule = OnlineSchedule(rate, channels, options.latency_ms, causal_prior(options))
        places = tuple(Source(0, 0, 1, gains=gains, delays_ms=gains) for gains in map(tuple, rng.random((3, channels))))
        for mixing in get_args(Mixing)[channels > 2 :]:
            schedule.arrange(Layout(mixing, places))
            for _ in range(8):
                schedule.process(rng.standard_normal((schedule.hop, channels), np.float32))
