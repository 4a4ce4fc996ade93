"""One place or two? A small network reads the evidence. `python -m training.judge` makes its weights."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamsep.localise.signatures.cues import Cues
from streamsep.localise.signatures.evidence import Contest, describe
from streamsep.models.arrays import Model, load


class Verdict(NamedTuple):
    """Probabilities, about a place and its rival."""

    source: float  # it is a source of sound, and not noise from all around
    distinct: float  # no other place is the same source
    missing: float  # some source has no place at all

    @property
    def confidence(self) -> float:
        return self.source * self.distinct


Judge = Callable[[Contest, Cues, int, int], Verdict]


def trained_judge(contest: Contest, cues: Cues, place: int, rival: int) -> Verdict:
    return verdict(load("judge"), describe(contest, cues, place, rival))


def verdict(model: Model, evidence: np.ndarray) -> Verdict:
    return Verdict(*((1 + np.tanh(network(model, evidence[None]).mean(axis=(0, 1)) / 2)) / 2).tolist())


def network(model: Model, evidence: np.ndarray) -> np.ndarray:
    """The log odds (members, cases, 3) of an ensemble. Training runs this on PyTorch's tensors."""
    state = ((evidence - model["mean"]) / model["deviation"]).clip(-5, 5)
    for layer in range(2):
        state = (state @ model[f"layer{layer}"] + model[f"bias{layer}"]).clip(min=0)
    return state @ model["layer2"] + model["bias2"]
