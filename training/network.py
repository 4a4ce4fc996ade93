"""The speech prior's network, written once: the product runs its ONNX export.

Every talker goes through the same weights, and they meet only in means over talkers, so any count works.
Small convolutions see each point's surroundings. Between them, a coarse branch follows patches of cells
across the spectrum and through time: both ways for files, and only forwards for streams.
"""

import torch
from torch import Tensor, nn

from streamsep.models.runtime import PATCH_CELLS
from streamsep.separation.features import CELL_BINS, FEATURES, LOW_BINS

CHANNELS, WIDTH = 16, 48
PATCHES, LOW_PATCHES = len(CELL_BINS) // PATCH_CELLS, LOW_BINS // PATCH_CELLS
# In frames and cells. A causal convolution sees only the frame before.
DILATIONS = ((1, 1), (2, 2), (1, 4), (3, 8), (1, 1))
BRANCH_BEFORE, MEANS_BEFORE = 2, (1, 3)
# The most that a variance may be scaled, in nepers.
LARGEST_STEP = 8.0


class Across(nn.Module):
    """Looks at patches (frames, talkers, patches, WIDTH) on either side, and at the other talkers."""

    def __init__(self, reach: int) -> None:
        super().__init__()
        self.reach = reach
        self.norm = nn.LayerNorm(WIDTH)
        self.neighbours = nn.Linear(3 * WIDTH, WIDTH)
        self.talkers = nn.Linear(WIDTH, WIDTH, bias=False)
        self.out = nn.Linear(WIDTH, WIDTH)

    def forward(self, hidden: Tensor) -> Tensor:
        own, reach = self.norm(hidden), self.reach
        padded = nn.functional.pad(own, (0, 0, reach, reach))
        around = torch.cat([padded[:, :, : -2 * reach], own, padded[:, :, 2 * reach :]], dim=3)
        return hidden + self.out((self.neighbours(around) + self.talkers(own.mean(1, keepdim=True))).relu())


class Branch(nn.Module):
    def __init__(self, causal: bool) -> None:
        super().__init__()
        self.down = nn.Linear(CHANNELS * PATCH_CELLS, WIDTH)
        self.position = nn.Parameter(torch.zeros(PATCHES * WIDTH))
        self.near, self.far = Across(1), Across(3)
        self.norm = nn.LayerNorm(WIDTH)
        self.along = nn.LSTM(WIDTH, WIDTH if causal else WIDTH // 2, bidirectional=not causal)
        self.up = nn.Linear(WIDTH, CHANNELS * PATCH_CELLS)
        # The whole voice under 2 kHz, whose harmonics tell it from noise.
        self.voice, self.advice = nn.Linear(LOW_PATCHES * WIDTH, 2 * WIDTH), nn.Linear(2 * WIDTH, PATCHES * WIDTH)
        for layer in (self.up, self.advice):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(self, points: Tensor, memory: Tensor | None) -> tuple[Tensor, Tensor]:
        talkers, _, frames, cells = points.shape
        hidden = self.down(points.permute(0, 2, 3, 1).reshape(talkers, frames, -1, CHANNELS * PATCH_CELLS))
        hidden = self.near(hidden.transpose(0, 1) + self.position.view(-1, WIDTH)[: hidden.shape[2]])
        start = None if memory is None else memory.reshape(2, 1, -1, WIDTH).unbind()
        followed, end = self.along(self.norm(hidden).reshape(frames, -1, WIDTH), start)
        hidden = hidden + followed.reshape(hidden.shape)
        advice = self.advice(self.voice(self.norm(hidden[:, :, :LOW_PATCHES]).flatten(2)).relu())
        hidden = hidden + advice.reshape(frames, talkers, PATCHES, WIDTH)[:, :, : hidden.shape[2]]
        hidden = self.up(self.far(hidden).transpose(0, 1))
        remembered = torch.stack(end).reshape(2, talkers, -1, WIDTH)
        return hidden.reshape(talkers, frames, cells, CHANNELS).permute(0, 3, 1, 2), remembered


class Network(nn.Module):
    def __init__(self, causal: bool) -> None:
        super().__init__()
        self.causal = causal
        self.first = nn.Conv2d(FEATURES, CHANNELS, 1)
        self.convolutions = nn.ModuleList(
            nn.Conv2d(CHANNELS, CHANNELS, (2, 3), padding=(0, cells), dilation=(1, cells))
            if causal
            else nn.Conv2d(CHANNELS, CHANNELS, 3, padding=(frames, cells), dilation=(frames, cells))
            for frames, cells in DILATIONS
        )
        self.means = nn.ModuleDict({str(layer): nn.Conv2d(CHANNELS, CHANNELS, 1) for layer in MEANS_BEFORE})
        self.branch = Branch(causal)
        self.last = nn.Conv2d(CHANNELS, 3, 1)
        nn.init.zeros_(self.last.weight)
        self.to(memory_format=torch.channels_last)

    def forward(self, features: Tensor, past: Tensor | None = None, memory: Tensor | None = None) -> tuple[Tensor, ...]:
        """From features (frames, talkers, FEATURES, cells), the kept shares and the variances' log factors.

        A stream also gets what to pass back with its next frame: each convolution's input, and the memory.
        """
        hidden = self.first(features.permute(1, 2, 0, 3).contiguous(memory_format=torch.channels_last))
        latest = []
        for layer, convolution in enumerate(self.convolutions):
            if layer == BRANCH_BEFORE:
                coarse, remembered = self.branch(hidden.relu(), memory)
                hidden = hidden + coarse
            seen = hidden.relu()
            if layer in MEANS_BEFORE:
                hidden = hidden + self.means[str(layer)](seen.mean(0, keepdim=True))
            if past is not None:
                latest.append(seen[:, :, -1:])
                seen = torch.cat([past[layer], seen], dim=2)
            elif self.causal:
                seen = nn.functional.pad(seen, (0, 0, 1, 0))
            hidden = hidden + convolution(seen)
        keep, own, noise = self.last(hidden.relu()).permute(1, 2, 0, 3).float().contiguous().unbind()
        steps = torch.cat([own, noise.mean(1, keepdim=True)], dim=1)
        verdict = (1.1 * keep.sigmoid(), LARGEST_STEP * (steps / LARGEST_STEP).tanh())
        return verdict if past is None else (*verdict, torch.stack(latest), remembered)
