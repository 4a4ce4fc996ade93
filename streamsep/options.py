"""What a user can ask of a separation, and the limits on it."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

from streamsep.errors import InputError
from streamsep.tuning.separation import HOP_SECONDS

Method = Literal["auto", "geometric", "icalae"]

MIN_MICROPHONES, MAX_MICROPHONES = 2, 8
MAX_TALKERS = 8
MAX_CHANNELS = 64
MIN_RATE, MAX_RATE = 8_000, 384_000
MIN_LATENCY_MS, DEFAULT_LATENCY_MS, MAX_LATENCY_MS = 16.0, 64.0, 256.0


@dataclass(frozen=True)
class Options:
    """Every setting that changes a result, with the meanings that `separate` gives them.

    >>> Options(sources=2, streaming=True, latency_ms=128).method
    'auto'
    """

    sources: int | None = None
    method: Method = "auto"
    streaming: bool = False
    latency_ms: float = DEFAULT_LATENCY_MS
    fast: bool = False
    stereo: bool = False
    reduce_db: float | None = None

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise InputError(f"Unknown method {self.method!r}. Choose auto, geometric or icalae.")
        most = MAX_CHANNELS if self.method == "icalae" else MAX_TALKERS
        if self.sources is not None and not (isinstance(self.sources, Real) and self.sources in range(1, most + 1)):
            raise InputError(f"The number of sources must be a whole number from 1 to {most}, not {self.sources!r}.")
        if not (isinstance(self.latency_ms, Real) and MIN_LATENCY_MS <= self.latency_ms <= MAX_LATENCY_MS):
            raise InputError(
                f"The latency must be from {MIN_LATENCY_MS:g} to {MAX_LATENCY_MS:g} ms, not {self.latency_ms!r}."
            )
        if self.reduce_db is not None and not (isinstance(self.reduce_db, Real) and 0 <= self.reduce_db < math.inf):
            raise InputError(f"The noise is reduced by a number of decibels from 0 up, not {self.reduce_db!r}.")
        if self.streaming and self.method == "icalae":
            raise InputError("ICALAE needs the whole recording. Stream with the method auto or geometric.")
        # 2.0 and numpy's numbers mean the same as Python's, and a report can hold only those.
        plain = {"sources": self.sources and int(self.sources), "latency_ms": float(self.latency_ms)}
        plain["reduce_db"] = None if self.reduce_db is None else float(self.reduce_db)
        plain |= {name: bool(getattr(self, name)) for name in ("streaming", "fast", "stereo")}
        for name, value in plain.items():
            object.__setattr__(self, name, value)

    def latency(self, rate: int) -> int:
        """A stream's, in samples."""
        return 0 if self.method == "geometric" else hop_and_latency(rate, self.latency_ms)[1]

    def true_latency_ms(self, rate: int) -> float:
        """The one that was asked for, rounded down to whole hops."""
        return round(1000 * self.latency(rate) / rate, 3)


def hop_and_latency(rate: int, latency_ms: float) -> tuple[int, int]:
    """In samples. The latency is two or more whole hops."""
    most = int(rate * latency_ms / 1000)
    hop = min(most // 2, int(rate * HOP_SECONDS))
    return hop, most - most % hop


def check_rate(rate: float) -> None:
    if not isinstance(rate, Real) or not MIN_RATE <= rate <= MAX_RATE or rate != int(rate):
        raise InputError(f"The sample rate is {rate} Hz. Resample to a whole number from {MIN_RATE} to {MAX_RATE} Hz.")


def most_microphones(method: Method) -> int:
    return {"geometric": 2, "icalae": MAX_CHANNELS}.get(method, MAX_MICROPHONES)


def has_spare_channels(channels: int, method: Method) -> bool:
    """Whether some may be left out as no microphones of their own. ICALAE finds that out as it whitens them."""
    return channels > MIN_MICROPHONES and method != "icalae"


def check_microphones(channels: int, method: Method) -> None:
    most = most_microphones(method)
    if not MIN_MICROPHONES <= channels <= most:
        takes = "two microphones" if most == 2 else f"{MIN_MICROPHONES} to {most} microphones"
        raise InputError(
            f"The audio has {channels} channel{'s' * (channels != 1)}, and the method {method} takes {takes}. "
            "Pass those, with the shape (samples, microphones)."
        )
