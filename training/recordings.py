"""Reading the recordings that training draws on."""

from pathlib import Path

import numpy as np
import soundfile
import soxr

from training.rooms import RATE


def listed(paths: list[Path]) -> list[Path]:
    """The audio files among `paths`, and in any folders among them."""
    found = (file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path]))
    return [file.resolve() for file in found if file.suffix.lower() in (".flac", ".ogg", ".opus", ".wav")]


def read(path: Path, rate: int = RATE) -> np.ndarray:
    """The first channel, at that rate."""
    clip, own_rate = soundfile.read(path, dtype="float32", always_2d=True)
    return soxr.resample(clip[:, 0], own_rate, rate)
