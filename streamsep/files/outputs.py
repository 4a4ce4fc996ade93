"""What a user can ask of a result's files."""

from collections.abc import Sequence
from dataclasses import dataclass

from streamsep.errors import InputError
from streamsep.io.names import check_names
from streamsep.io.tracks import encoding_of


@dataclass(frozen=True)
class Outputs:
    """With the meanings that `separate_file` gives them."""

    format: str = "wav"
    bits: int | None = None
    per_microphone: bool = False
    aligned: bool = False
    names: Sequence[str] | None = None
    plot: bool = False

    def __post_init__(self) -> None:
        encoding_of(self.format, self.bits)
        check_names(self.names or ())
        if self.aligned and not self.per_microphone:
            raise InputError("--aligned is for --per-microphone. The talkers' tracks are always aligned.")
