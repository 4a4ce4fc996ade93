"""Muon (Jordan and others 2024) for the matrices, which learn in fewer steps by it, and Adam for the rest."""

import torch
from torch import nn

MATRIX_RATE, ADAM_RATE, DECAY, LARGEST_GRADIENT = 0.006, 0.003, 0.02, 5.0


def _flat(weight: torch.Tensor) -> torch.Tensor:
    return weight.movedim(1, -1).view(len(weight), -1) if weight.ndim > 2 else weight  # they are channels last


class Optimiser:
    def __init__(self, network: nn.Module) -> None:
        self._weights = list(network.parameters())
        # Muon takes only matrices, so it is given a flat view of each convolution's weights.
        self._matrices = {each: _flat(each.data) for each in self._weights if each.ndim > 1}
        self.parts = (
            torch.optim.Muon(list(self._matrices.values()), weight_decay=DECAY),
            torch.optim.Adam([each for each in self._weights if each.ndim == 1], fused=True),
        )

    def step(self, pace: float) -> None:
        """Apply and clear the gradients, at this share of the full learning rate."""
        is_sound = nn.utils.clip_grad_norm_(self._weights, LARGEST_GRADIENT).isfinite()
        for weight, matrix in self._matrices.items():
            matrix.grad, weight.grad = None if weight.grad is None else _flat(weight.grad), None
        for part, rate in zip(self.parts, (MATRIX_RATE, ADAM_RATE), strict=True):
            part.param_groups[0]["lr"] = pace * rate
            if is_sound:
                part.step()
            part.zero_grad()
