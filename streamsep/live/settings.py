"""What a user can ask of a live run."""

import math
from dataclasses import dataclass
from pathlib import Path

from streamsep.errors import InputError
from streamsep.options import MIN_MICROPHONES, Options, check_rate, most_microphones


@dataclass(frozen=True)
class Settings:
    """`parent` is where the recording's new folder goes, or None to send the talkers to stdout.

    `channels` count from 0, or are None for the usual ones. `listen` is a talker's number from 1, or 0 for everyone.
    """

    options: Options
    parent: Path | None
    device: str | None = None
    channels: tuple[int, ...] | None = None
    rate: int | None = None
    seconds: float | None = None
    listen: int | None = None
    listen_device: str | None = None
    json: bool = False
    names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        sources = self.options.sources
        most = most_microphones(self.options.method)
        if self.channels and not MIN_MICROPHONES <= len({*self.channels}) == len(self.channels) <= most:
            raise InputError(f"--channels takes two different inputs{f' or up to {most}' * (most > 2)}, such as 3,4.")
        if self.rate is not None:
            check_rate(self.rate)
        if self.seconds is not None and not 0 < self.seconds < math.inf:
            raise InputError(f"--seconds must be a number above zero, not {self.seconds:g}.")
        if self.listen is not None and sources is not None and self.listen > sources:
            raise InputError(f"With --sources {sources} there will be no talker {self.listen} to listen to.")
        if self.listen is None and self.listen_device is not None:
            raise InputError("--listen-device needs --listen N, the talker to play there.")
