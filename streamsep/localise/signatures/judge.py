"""One place or two? A small network reads the evidence. `python -m training.judge` makes its weights."""

from collections.abc import Callable

import numpy as np

from streamsep.localise.signatures.evidence import Contest, describe
from streamsep.localise.signatures.memory import Memory
from streamsep.models.arrays import Model, load

Judge = Callable[[Contest, Memory, int, int], tuple[float, float]]


def trained_judge(contest: Contest, memory: Memory, place: int, rival: int) -> tuple[float, float]:
    """The probabilities that `place` is a source of sound, and that no other place is the same source."""
    return probabilities(load("judge"), describe(contest, memory, place, rival))


def probabilities(model: Model, evidence: np.ndarray) -> tuple[float, float]:
    source, distinct = (1 + np.tanh(network(model, evidence[None]).mean(axis=(0, 1)) / 2)) / 2
    return float(source), float(distinct)


def network(model: Model, evidence: np.ndarray) -> np.ndarray:
    """The log odds (members, cases, 2) of an ensemble. Training runs this on PyTorch's tensors."""
    state = ((evidence - model["mean"]) / model["deviation"]).clip(-5, 5)
    for layer in range(2):
        state = (state @ model[f"layer{layer}"] + model[f"bias{layer}"]).clip(min=0)
    return state @ model["layer2"] + model["bias2"]
