"""Separation of an endless stream, in blocks of any size."""

from collections.abc import Iterator
from typing import Protocol, get_args

import numpy as np
from numpy.typing import ArrayLike

from streamsep.dsp.arrays import as_audio
from streamsep.dsp.blocks import Reblocker
from streamsep.options import DEFAULT_LATENCY_MS, MICROPHONES, Method, Options, check_rate
from streamsep.pipeline.engine import RecipeEngine, causal_prior
from streamsep.pipeline.geometric import GeometricEngine
from streamsep.pipeline.online import OnlineSchedule
from streamsep.progress import Progress, reported
from streamsep.results import Audio, Images, Layout, Mixing, Piece, Recording, Source, Summary
from streamsep.talkers.tracks import Tracks, joined


class Engine(Protocol):
    """A causal method. It learns a whole `hop` at a time, and gives images `latency` samples late."""

    hop: int
    latency: int
    layout: Layout

    def learn(self, hop: Audio) -> None: ...

    def images(self, mixture: Audio, offset: int) -> Images:
        """Of `mixture`, the sound that is due `offset` samples into the hop that has not yet been learnt."""


class CausalImages:
    """A stage from blocks of any size to images. Joined, they line up with the input, but come out `latency` late."""

    def __init__(self, rate: int, options: Options) -> None:
        self.engine: Engine = (GeometricEngine if options.method == "geometric" else RecipeEngine)(rate, options)
        self._unlearnt, self._delayed = Reblocker(MICROPHONES), Reblocker(MICROPHONES)

    def process(self, block: Audio) -> Iterator[Images]:
        engine, block = self.engine, block.copy()
        while True:
            offset = len(self._unlearnt)
            part, block = block[: engine.hop - offset], block[engine.hop - offset :]
            self._delayed.push(part)
            due = self._delayed.take(max(0, len(self._delayed) - engine.latency))
            yield engine.images(due, offset + len(part) - len(due))
            for hop in self._unlearnt.process(part, engine.hop):
                engine.learn(hop)
            if not len(block):
                return

    def separate(self, recording: Recording, options: Options, progress: Progress, threads: int) -> Iterator[Images]:
        """The images of a whole recording, which is read once."""
        for block in reported(recording, progress):
            yield from self.process(block)
        yield from self.flush()

    def flush(self) -> Iterator[Images]:
        """What is still on its way when the input ends."""
        return self.process(np.zeros((self.engine.latency, MICROPHONES), np.float32))


class AlignedStream:
    """A stage from blocks to pieces. Joined, they line up with the input, but come out `latency` samples late."""

    def __init__(self, rate: int, options: Options) -> None:
        self._images, self._tracks = CausalImages(rate, options), Tracks(rate, options)
        self.latency = self._images.engine.latency

    @property
    def directions(self) -> list[Source]:
        """Where each talker is now. Cheaper than the summary, as it leaves out `level_db` and `active`."""
        return list(self._tracks.layout.sources)

    def process(self, block: Audio) -> Piece:
        return joined([*map(self._tracks.process, self._images.process(block))])

    def flush(self) -> Piece:
        return joined([*map(self._tracks.process, self._images.flush())])

    def summary(self) -> Summary:
        return self._tracks.summary(self.latency)


class StreamSeparator:
    """Separates two microphones as the sound arrives. The result does not depend on the size of the blocks.

    Args:
        rate: the sample rate in Hz.
        sources: the most talkers that there may be. By default they are counted.
        method: "auto", or "geometric" for panned talkers with no latency.
        latency_ms: how far ahead it may look, from 16 to 256. More separates better.
        fast: leave out the speech prior.
        stereo: keep every microphone of each track.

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
        sources: int | None = None,
        method: Method = "auto",
        latency_ms: float = DEFAULT_LATENCY_MS,
        fast: bool = False,
        stereo: bool = False,
    ) -> None:
        check_rate(rate)
        self._stream = AlignedStream(int(rate), Options(sources, method, True, latency_ms, fast, stereo))
        self.latency = self._stream.latency

    @property
    def sources(self) -> list[Source]:
        """The talkers known so far, one for each column."""
        return self._stream.summary().sources

    def process(self, block: ArrayLike) -> Audio:
        """As many samples (samples, talkers) as `block` (samples, 2) has, `latency` late. Columns are only added."""
        return self.split(block).tracks

    def flush(self) -> Audio:
        """The last `latency` samples, which are still on their way when the input ends."""
        return self.finish().tracks

    def split(self, block: ArrayLike) -> Piece:
        """As `process`, together with the sound that is in no track."""
        sound = as_audio(block, MICROPHONES)
        piece = self._stream.process(sound)
        if early := len(sound) - len(piece.rest):
            silence = (np.zeros((early, *part.shape[1:]), np.float32) for part in (piece.tracks, piece.rest))
            return joined([Piece(*silence), piece])
        return piece

    def finish(self) -> Piece:
        """As `flush`, together with the sound that is in no track."""
        return self.split(np.zeros((self.latency, MICROPHONES), np.float32))


def warm_up(rate: int, options: Options) -> None:
    """Compile and load all that a stream at `rate` Hz may need, so that none of it happens while sound is running.

    >>> warm_up(16_000, Options(streaming=True, fast=True))
    """
    rng, times = np.random.default_rng(0), np.arange(rate) / rate
    # Syllables with a pitch, panned and then delayed, take the learner down each of its paths.
    phase = 2 * np.pi * (140 * times + 3 * np.sin(6 * times))
    voice = 0.02 * np.sin(np.outer(phase, range(1, 24)) + np.arange(1, 24) ** 2).sum(axis=1) * (times % 0.25 > 0.12)
    delayed = np.stack([voice, np.roll(voice, rate // 4000)], axis=1)
    for sound in (np.outer(voice, [1, 0.5]), np.concatenate([delayed, delayed[:, ::-1]])):
        AlignedStream(rate, options).process((sound + 1e-4 * rng.standard_normal(sound.shape)).astype(np.float32))
    if options.method == "auto":
        schedule = OnlineSchedule(rate, MICROPHONES, options.latency_ms, causal_prior(options))
        for mixing in get_args(Mixing):
            schedule.arrange(Layout(mixing, (Source(20, 0.2, 1), Source(45, 0, 1), Source(70, -0.2, 1))))
            for _ in range(8):
                schedule.process(rng.standard_normal((schedule.hop, MICROPHONES), np.float32))
