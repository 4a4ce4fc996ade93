"""Every kind of scene, by name. A scene is fixed by its kind, its number and the seed."""

import zlib
from pathlib import Path

import numpy as np

from benchmarks.scorecard import field, rigs, scenes

SUITES = {"lab": scenes.KINDS, "field": field.KINDS, "rigs": rigs.KINDS}


def make(kind: str, number: int, seed: int, data: Path) -> scenes.Scene:
    rng = np.random.default_rng([seed, zlib.crc32(kind.encode()), number])
    return (scenes.KINDS | field.KINDS | rigs.KINDS)[kind](scenes.Material(data, number, rng))
