"""Muon (Jordan and others 2024) for the matrices, which learn in fewer steps by it, and Adam for the rest."""

import torch
from torch import nn

MATRIX_RATE, ADAM_RATE, DECAY, LARGEST_GRADIENT = 0.008, 0.004, 0.05, 5.0


class Optimiser:
    def __init__(self, network: nn.Module) -> None:
        self._weights = list(network.parameters())
        self.parts = (
            torch.optim.Muon([each for each in self._weights if each.ndim == 2], weight_decay=DECAY),
            torch.optim.Adam([each for each in self._weights if each.ndim != 2], fused=True),
        )

    def step(self, pace: float) -> None:
        """Apply and clear the gradients, at this share of the full learning rate."""
        is_sound = nn.utils.clip_grad_norm_(self._weights, LARGEST_GRADIENT).isfinite()
        for part, rate in zip(self.parts, (MATRIX_RATE, ADAM_RATE), strict=True):
            part.param_groups[0]["lr"] = pace * rate
            if is_sound:
                part.step()
            part.zero_grad()
