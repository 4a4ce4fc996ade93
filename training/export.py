"""Writing a network in the form that the product runs."""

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
from training.network import CHANNELS, DILATIONS, LOW_PATCHES, WIDTH, Network


class _WithFactors(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).cpu()

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        keep, steps, *state = self.network(*inputs)
        return keep, steps.exp(), *state


def export(network: Network, path: Path, **configuration: object) -> None:
    """An ONNX file that holds its configuration, once it has given the network's answer on input of another size."""
    module = _WithFactors(network)
    model = _halved(_traced(module))
    configuration |= {"causal": network.causal, "features": FEATURES, "cell_bins": CELL_BINS.tolist()}
    configuration |= {"channels": CHANNELS, "width": WIDTH, "dilations": DILATIONS}
    onnx.helper.set_model_props(model, {name: json.dumps(value) for name, value in configuration.items()})

    features = torch.randn(9, 3, FEATURES, len(CELL_BINS)) / 2
    answers = runtime.Network(content := model.SerializeToString()).process(features.numpy())
    with torch.no_grad():
        for answer, expected in zip(answers, module(features), strict=True):
            assert np.median(abs(np.log((answer + 1e-3) / (expected.numpy() + 1e-3)))) < 0.02
    path.parent.mkdir(parents=True, exist_ok=True)
    (partial := path.with_suffix(".partial")).write_bytes(content)
    partial.replace(path)


def restore(network: Network, path: Path) -> None:
    """Take the weights of an exported network. Tracing reorders them, so each is first traced as its own number."""
    numbered, count = _WithFactors(network), 0
    for weight in numbered.parameters():
        weight.data.copy_(torch.arange(count, count := count + weight.numel()).view(weight.shape))
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer}
    values = np.zeros(count, np.float32)
    for each in _traced(numbered).graph.initializer:
        values[onnx.numpy_helper.to_array(each).astype(int)] = stored[f"{each.name}.half"]
    for weight, numbers in zip(network.parameters(), numbered.parameters(), strict=True):
        weight.data.copy_(torch.from_numpy(values)[numbers.long()])


def _traced(module: _WithFactors) -> onnx.ModelProto:
    inputs, axes = [torch.randn(5, 2, FEATURES, LOW_BINS)], {"features": {0: "frames", 1: "talkers", 3: "cells"}}
    if module.network.causal:
        inputs += [torch.zeros(2, CHANNELS, 1, LOW_BINS) for _ in DILATIONS]
        axes |= {f"past{layer}": {0: "talkers", 3: "cells"} for layer in range(len(DILATIONS))}
        inputs += [torch.zeros(1, 2 * LOW_PATCHES, WIDTH) for _ in range(2)]
        axes |= {f"memory{part}": {1: "patches"} for part in range(2)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        written = io.BytesIO()
        torch.onnx.export(module, tuple(inputs), written, input_names=list(axes), dynamic_axes=axes, dynamo=False)
    return onnx.load_from_string(written.getvalue())


def _halved(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model with its weights stored in half precision. The runtime widens them again as it loads."""
    for weight in model.graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT:
            name, stored = weight.name, f"{weight.name}.half"
            weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight).astype("f2"), stored))
            model.graph.node.insert(0, onnx.helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT))
    return model
