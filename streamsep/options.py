"""What a user can ask of a separation, and the limits on it."""

from dataclasses import dataclass
from typing import Literal, get_args

from streamsep.errors import InputError

Method = Literal["auto", "geometric", "icalae"]

MAX_TALKERS = 8
MAX_CHANNELS = 64
MIN_RATE, MAX_RATE = 8_000, 384_000
MIN_LATENCY_MS, DEFAULT_LATENCY_MS, MAX_LATENCY_MS = 16.0, 64.0, 256.0


@dataclass(frozen=True)
class Options:
    """Every setting that changes a result."""

    sources: int | None = None
    method: Method = "auto"
    streaming: bool = False
    latency_ms: float = DEFAULT_LATENCY_MS
    fast: bool = False
    stereo: bool = False

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise InputError(f"Unknown method {self.method!r}. Choose auto, geometric or icalae.")
        most = MAX_CHANNELS if self.method == "icalae" else MAX_TALKERS
        if self.sources is not None and self.sources not in range(1, most + 1):
            raise InputError(f"The number of sources must be a whole number from 1 to {most}, not {self.sources}.")
        if not MIN_LATENCY_MS <= self.latency_ms <= MAX_LATENCY_MS:
            raise InputError(
                f"The latency must be from {MIN_LATENCY_MS:g} to {MAX_LATENCY_MS:g} ms, not {self.latency_ms:g}."
            )
        if self.streaming and self.method == "icalae":
            raise InputError("ICALAE needs the whole recording. Stream with the method auto or geometric.")


def check_rate(rate: float) -> None:
    if not MIN_RATE <= rate <= MAX_RATE or rate != int(rate):
        raise InputError(
            f"The sample rate is {rate:g} Hz. Resample to a whole number from {MIN_RATE} to {MAX_RATE} Hz."
        )
