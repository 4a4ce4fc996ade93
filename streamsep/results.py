"""The plain values that pass between the stages, and out to the user."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

Audio = NDArray[np.float32]
Mixing = Literal["panned", "room"]
In = TypeVar("In", contravariant=True)
Out = TypeVar("Out", covariant=True)


class Stage(Protocol[In, Out]):
    """The one interface of everything that follows sound as it comes: blocks of any size go in, in order."""

    def process(self, block: In) -> Out: ...

    def flush(self) -> Out:
        """What is still on its way when the input ends. A stage that holds nothing back may leave this out."""


class Recording(Protocol):
    """Sound that is read in blocks, so that it need not fit in memory."""

    @property
    def rate(self) -> int: ...

    @property
    def channels(self) -> int: ...

    @property
    def seconds(self) -> float | None:
        """The expected length, for progress alone; None when unknown."""

    def blocks(self) -> Iterator[Audio]:
        """Finite float32 blocks (samples, channels) of any size, from the start at each call."""


@dataclass(frozen=True)
class Source:
    """One talker.

    `pan_degrees` is 0 for the left channel alone and 90 for the right, in [0, 180); past 90 the channels
    have opposite polarity. `delay_ms` is positive when the right channel hears the talker later.
    `level_db` is the track's RMS level while the talker speaks, in dB of full scale (overall, if they never
    do), and `active` holds those (start, end) times in seconds.

    `gains` and `delays_ms` give the same place for any number of channels: the gains have unit length, and the delays
    count from the first channel. Left out, they follow from the pan and the delay. `channel` is the track's, from 0.
    """

    pan_degrees: float
    delay_ms: float
    confidence: float
    level_db: float = -200.0
    active: tuple[tuple[float, float], ...] = ()
    gains: tuple[float, ...] = ()
    delays_ms: tuple[float, ...] = ()
    channel: int = -1

    def __post_init__(self) -> None:
        if not self.gains:
            radians = math.radians(self.pan_degrees)
            vars(self).update(gains=(math.cos(radians), math.sin(radians)), delays_ms=(0.0, self.delay_ms))
        if self.channel < 0:
            vars(self).update(channel=self.gains.index(max(self.gains, key=abs)))


def talker_name(names: Sequence[str], talker: int, number: int | None = None) -> str:
    """The name that the user gave the talker of this index, or else their number."""
    return names[talker] if talker < len(names) and names[talker] else f"source-{number or talker + 1}"


@dataclass(frozen=True)
class Layout:
    """Who is where. In a stream, `sources` only grows, and an index stays with its talker.

    A stream's talker speaks before they have a track. `arrivals` has the second at which each such one began.
    `heirs` pairs each track that proved to be nobody of its own with the one that it belongs to, or None for the rest.
    """

    mixing: Mixing
    sources: tuple[Source, ...] = ()
    warnings: tuple[str, ...] = ()
    arrivals: tuple[float, ...] = ()
    heirs: tuple[tuple[int, int | None], ...] = ()


@dataclass(frozen=True)
class Images:
    """What a method makes of a stretch of the `mixture` (samples, M): each talker as every microphone heard them.

    `signals` are those images, (samples, talkers, M). Where gains are all that tell the microphones apart, they are
    the sources (samples, talkers) instead, and `mixing` (M, talkers) holds the gains. `other_sounds` (samples,) is what
    the places that are nobody's give, such as music.
    """

    layout: Layout
    mixture: Audio
    signals: Audio
    mixing: np.ndarray | None = None
    other_sounds: Audio | None = None

    def whole(self) -> Audio:
        """(samples, talkers, M)."""
        images = self.signals if self.mixing is None else self.signals[..., None] * self.mixing.T
        return np.ascontiguousarray(images, np.float32)

    def at(self, channels: list[int]) -> Audio:
        """(samples, talkers): each talker at one channel."""
        if self.mixing is not None:
            return self.signals * self.mixing[channels, range(len(channels))].astype(np.float32)
        tracks = np.empty(self.signals.shape[:2], np.float32)
        for talker, channel in enumerate(channels):
            tracks[:, talker] = self.signals[:, talker, channel]
        return tracks

    def rest(self) -> Audio:
        """(samples, M): the mixture less every talker."""
        if self.mixing is not None:
            return self.mixture - self.signals @ self.mixing.T.astype(np.float32)
        rest = self.mixture.T.copy()  # channel by channel is quicker
        for image in self.signals.transpose(1, 2, 0):
            rest -= image
        return rest.T


@dataclass(frozen=True)
class Piece:
    """A stretch of the result.

    `tracks` is (samples, talkers), or (samples, talkers, channels) in stereo; a later piece may have more
    talkers. `rest` is (samples, channels): the input less every talker as each microphone heard them.

    `channels` has each track's microphone. `tone` (samples, channels) is the room tone that each track holds, if any.
    `arrivals` has, for each track that is new to its talker, the sample of this piece at which they began to speak.
    That is mostly before the first, and so negative.
    """

    tracks: Audio
    rest: Audio
    channels: tuple[int, ...] = ()
    tone: Audio | None = None
    arrivals: dict[int, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Summary:
    """What a separation found: all of report.json but the file names."""

    sample_rate: int
    method: str
    mixing: Mixing
    latency_ms: float | None
    sources: list[Source] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    heirs: tuple[tuple[int, int | None], ...] = ()
