"""The weights of the models that are small enough to run in NumPy."""

from functools import cache
from importlib.resources import files

import numpy as np

Model = dict[str, np.ndarray]  # the weights, and the configuration that they were trained with


@cache
def load(name: str) -> Model:
    with files("streamsep.models").joinpath("weights", f"{name}.npz").open("rb") as file:
        return {
            key: each.astype(np.float32) if each.dtype == np.float16 else each for key, each in np.load(file).items()
        }
