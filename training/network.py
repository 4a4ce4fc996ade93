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


def _company(values: Tensor, means: Tensor) -> Tensor:
    """For each talker of `values` (talkers, ...), the mean over all. As a product it runs several times faster."""
    return (means @ values.flatten(1)).view_as(values)


class Across(nn.Module):
    """Looks at patches (talkers, frames, patches, WIDTH) on either side, and at the other talkers."""

    def __init__(self, reach: int) -> None:
        super().__init__()
        self.reach = reach
        self.norm = nn.LayerNorm(WIDTH)
        self.neighbours = nn.Linear(3 * WIDTH, WIDTH)
        self.talkers = nn.Linear(WIDTH, WIDTH, bias=False)
        self.out = nn.Linear(WIDTH, WIDTH)

    def forward(self, hidden: Tensor, means: Tensor) -> Tensor:
        own, reach = self.norm(hidden), self.reach
        padded = nn.functional.pad(own, (0, 0, reach, reach))
        around = torch.cat([padded[:, :, : -2 * reach], own, padded[:, :, 2 * reach :], _company(own, means)], dim=3)
        weights = torch.cat([self.neighbours.weight, self.talkers.weight], dim=1)
        heard = nn.functional.linear(around.flatten(0, 2), weights, self.neighbours.bias)
        return hidden + self.out(heard.relu()).view_as(hidden)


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

    def forward(self, points: Tensor, means: Tensor, memory: tuple[Tensor, ...]) -> tuple[Tensor, tuple[Tensor, ...]]:
        """Layers are given matrices, since only then does the runtime fuse their biases."""
        points = points.permute(0, 2, 3, 1)
        hidden = self.down(points.reshape(-1, CHANNELS * PATCH_CELLS)).view(*points.shape[:2], -1, WIDTH)
        patches = hidden.shape[2]
        hidden = self.near(hidden + self.position.view(-1, WIDTH)[:patches], means)
        by_frame = self.norm(hidden).transpose(0, 1)
        followed, later = self.along(by_frame.reshape(by_frame.shape[0], -1, WIDTH), memory or None)
        hidden = hidden + followed.reshape_as(by_frame).transpose(0, 1)
        advice = self.advice(self.voice(self.norm(hidden[:, :, :LOW_PATCHES]).reshape(-1, LOW_PATCHES * WIDTH)).relu())
        hidden = hidden + advice.view(*points.shape[:2], PATCHES, WIDTH)[:, :, :patches]
        return self.up(self.far(hidden, means).flatten(0, 2)).view_as(points).permute(0, 3, 1, 2), later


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

    def forward(self, features: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        """From features (frames, talkers, FEATURES, cells), the kept shares and the variances' log factors.

        Given a `state`, a stream also gets the next: each convolution's last input, and the branch's memory.
        """
        hidden = self.first(features.permute(1, 2, 0, 3).contiguous(memory_format=torch.channels_last))
        talkers, latest = features.shape[1], []
        means = hidden.new_ones(talkers, talkers) / talkers
        for layer, convolution in enumerate(self.convolutions):
            if layer == BRANCH_BEFORE:
                coarse, memory = self.branch(hidden.relu(), means, state[len(DILATIONS) :])
                hidden = hidden + coarse
            seen = hidden.relu()
            if layer in MEANS_BEFORE:
                hidden = hidden + self.means[str(layer)](_company(seen, means))
            if state:
                latest.append(seen[:, :, -1:])
                seen = torch.cat([state[layer], seen], dim=2)
            elif self.causal:
                seen = nn.functional.pad(seen, (0, 0, 1, 0))
            hidden = hidden + convolution(seen)
        keep, own, noise = self.last(hidden.relu()).permute(1, 2, 0, 3).float().contiguous().unbind()
        steps = torch.cat([own, noise.mean(1, keepdim=True)], dim=1)
        verdict = (1.1 * keep.sigmoid(), LARGEST_STEP * (steps / LARGEST_STEP).tanh())
        return (*verdict, *latest, *memory) if state else verdict
