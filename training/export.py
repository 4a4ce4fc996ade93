"""Writing the network in the form that the product runs."""

import copy
import io
import json
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from streamsep.models import runtime
from streamsep.separation.features import CELL_BINS, FEATURES, LOW_BINS
from training.network import Network

NAMES = {False: "offline", True: "online"}  # by whether it is causal


class _OneScene(nn.Module):
    def __init__(self, network: Network, causal: bool) -> None:
        super().__init__()
        self.network, self._causal = copy.deepcopy(network).cpu(), causal

    def forward(self, features: Tensor, *memory: Tensor) -> tuple[Tensor, ...]:
        keep, steps, *memory = self.network(features.unsqueeze(1), self._causal, *memory)
        return keep.squeeze(1), steps.squeeze(1).exp(), *(memory if self._causal else ())


def exported(network: Network, causal: bool, **configuration: object) -> bytes:
    """An ONNX file that holds its configuration, once it has given the network's answer on input of another size."""
    scene, sizes, talkers = _OneScene(network, causal), network.sizes, 2
    inputs, axes = {"features": torch.randn(5, talkers, FEATURES, LOW_BINS)}, {}
    memories = [("talkers", talkers, sizes.voice), ("tokens", talkers * LOW_BINS // runtime.PATCH_CELLS, sizes.token)]
    for axis, rows, width in memories * causal:
        for part in ("state", "cell"):
            inputs[f"{axis}_{part}"], axes[f"{axis}_{part}"] = torch.zeros(1, rows, width), {1: axis}
    axes["features"], written = {0: "frames", 1: "talkers", 3: "cells"}, io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            scene, tuple(inputs.values()), written, input_names=list(inputs), dynamic_axes=axes, dynamo=False
        )
    model = _halved(onnx.load_from_string(written.getvalue()))
    configuration |= {"causal": causal, "sizes": vars(sizes), "features": FEATURES, "cell_bins": CELL_BINS.tolist()}
    onnx.helper.set_model_props(model, {name: json.dumps(value) for name, value in configuration.items()})

    features = torch.randn(9, 3, FEATURES, len(CELL_BINS)) / 2
    answers = runtime.Network(content := model.SerializeToString()).process(features.numpy())
    with torch.no_grad():
        for answer, expected in zip(answers, scene(features), strict=False):
            assert np.median(abs(np.log(answer / expected.numpy()))) < 0.02
    return content


def export(network: Network, folder: Path, **configuration: object) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for causal, name in NAMES.items():
        (partial := folder / f"{name}.partial").write_bytes(exported(network, causal, **configuration))
        partial.replace(partial.with_suffix(".onnx"))


def _halved(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model with its weights stored in half precision. The runtime widens them again as it loads."""
    for weight in model.graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT:
            name, stored = weight.name, f"{weight.name}.half"
            weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight).astype("f2"), stored))
            model.graph.node.insert(0, onnx.helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT))
    return model
