"""Running a network with ONNX Runtime, from the weights that ship in the package."""

import sys
from functools import cache
from importlib.resources import files
from threading import Lock
from typing import Any

import numpy as np

PATCH_CELLS = 16
_LOADING = Lock()  # or a second thread would find the runtime half imported


@cache
def _shipped(name: str) -> Any:
    return _session(files("streamsep.models").joinpath("weights", f"{name}.onnx").read_bytes())


def _session(weights: bytes) -> Any:
    if "onnxruntime" in sys.modules:  # imported before streamsep was, so too early for the variable that it sets
        sys.modules["onnxruntime"].disable_telemetry_events()
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])


class Network:
    """A stage from features (frames, talkers, features, cells) to the network's outputs.

    A causal network carries its state from one call to the next, for as long as the number of talkers stays.
    Any other has none, and may be called from several threads.
    """

    def __init__(self, weights: str | bytes) -> None:
        """`weights` is the name of those that ship, or an ONNX file's content."""
        with _LOADING:
            self._session = _shipped(weights) if isinstance(weights, str) else _session(weights)
        self._state: dict[str, np.ndarray] = {}
        self._talkers = 0

    def process(self, features: np.ndarray) -> list[np.ndarray]:
        _, talkers, _, cells = features.shape
        if talkers != self._talkers:
            self._talkers = talkers
            sizes = {"talkers": talkers, "cells": cells, "patches": talkers * cells // PATCH_CELLS}
            for needed in self._session.get_inputs()[1:]:
                self._state[needed.name] = np.zeros([sizes.get(size, size) for size in needed.shape], np.float32)
        outputs = self._session.run(None, {"features": features, **self._state})
        count = len(outputs) - len(self._state)
        self._state = dict(zip(self._state, outputs[count:], strict=True))
        return list(outputs[:count])
