"""The speech prior's network, written once: the product runs its ONNX export.

Every talker goes through the same weights, and they meet only in means over talkers, so any count works. A patch of
cells becomes a token, which looks at its neighbours, at the whole voice under 2 kHz, and back in time. In a file it
also looks ahead. Each cell's verdict comes from its token and its own features.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from streamsep.models.runtime import PATCH_CELLS
from streamsep.separation.features import CELL_BINS, FEATURES, LOW_BINS

PATCHES, LOW_PATCHES = len(CELL_BINS) // PATCH_CELLS, LOW_BINS // PATCH_CELLS
LARGEST_STEP = 9.0  # the most that a variance may be scaled, in nepers


@dataclass(frozen=True)
class Sizes:
    token: int = 64
    cell: int = 24
    voice: int = 96
    summary: int = 16  # of each token, for the voice


class Across(nn.Module):
    """Looks at tokens (frames, scenes, talkers, patches, width) on either side, and at the other talkers."""

    def __init__(self, width: int, reach: int) -> None:
        super().__init__()
        self.reach, self.norm = reach, nn.LayerNorm(width)
        self.neighbours, self.talkers = nn.Linear(3 * width, width), nn.Linear(width, width, bias=False)
        self.out = nn.Linear(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        own, reach = self.norm(tokens), self.reach
        padded = nn.functional.pad(own, (0, 0, reach, reach))
        around = torch.cat([padded[..., : -2 * reach, :], own, padded[..., 2 * reach :, :]], dim=-1)
        return tokens + self.out((self.neighbours(around) + self.talkers(own.mean(2, keepdim=True))).relu())


class Along(nn.Module):
    """Follows each of (frames, ..., width) through time."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.past, self.future = nn.LayerNorm(width), nn.LSTM(width, width), nn.LSTM(width, width // 2)
        self.ahead = nn.Linear(width // 2, width)

    def forward(self, hidden: Tensor, causal: bool, memory: tuple[Tensor, ...]) -> tuple[Tensor, tuple[Tensor, ...]]:
        rows = self.norm(hidden).flatten(1, -2)
        followed, memory = self.past(rows, memory or None)
        if not causal:
            followed = followed + self.ahead(self.future(rows.flip(0))[0].flip(0))
        return hidden + followed.reshape(hidden.shape), memory


class Network(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes, token = sizes, sizes.token
        self.embed, self.position = nn.Linear(FEATURES * PATCH_CELLS, token), nn.Parameter(torch.zeros(PATCHES * token))
        self.across = nn.ModuleList(Across(token, reach) for reach in (1, 2, 1))
        self.summary, self.voice = nn.Linear(token, sizes.summary), nn.Linear(LOW_PATCHES * sizes.summary, sizes.voice)
        self.rivals, self.voice_along = nn.Linear(sizes.voice, sizes.voice), Along(sizes.voice)
        self.spread, self.advice = nn.Linear(sizes.voice, PATCHES * sizes.summary), nn.Linear(sizes.summary, token)
        self.along, self.norm = Along(token), nn.LayerNorm(token)
        self.down, self.own = nn.Linear(token, PATCH_CELLS * sizes.cell), nn.Linear(FEATURES, sizes.cell, bias=False)
        self.last = nn.Linear(sizes.cell, 3)
        nn.init.zeros_(self.last.weight)

    def forward(self, features: Tensor, causal: bool, *memory: Tensor) -> tuple[Tensor, ...]:
        """From features (frames, scenes, talkers, FEATURES, cells), the kept shares and the variances' log factors.

        Then comes the memory, which a stream passes back with its next frame.
        """
        cells, shape = features.transpose(-1, -2).contiguous(), features.shape[:3]
        tokens = self.embed(cells.reshape(*shape, -1, PATCH_CELLS * FEATURES))
        patches = tokens.shape[3]
        tokens = self.across[0](tokens + self.position.view(PATCHES, -1)[:patches].to(tokens.dtype))
        voice = self.voice(self.summary(tokens[..., :LOW_PATCHES, :]).relu().flatten(3)).relu()
        voice, voices = self.voice_along(voice + self.rivals(voice.mean(2, keepdim=True)), causal, memory[:2])
        tokens = tokens + self.advice(self.spread(voice).reshape(*shape, PATCHES, -1)[..., :patches, :].relu())
        tokens, bands = self.along(self.across[1](tokens), causal, memory[2:])
        hidden = self.down(self.norm(self.across[2](tokens))).reshape(*shape, -1, self.sizes.cell)
        keep, own, noise = self.last((hidden + self.own(cells)).relu()).float().unbind(-1)
        steps = torch.cat([own, noise.mean(2, keepdim=True)], dim=2)
        return 1.1 * keep.sigmoid(), LARGEST_STEP * (steps * (2 / LARGEST_STEP)).tanh(), *voices, *bands
