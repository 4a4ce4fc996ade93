"""Crops of the examples, put through a network a few at a time."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch

from training.loss import Lesson, gain_db
from training.network import Network

# As (frames, cells). Most leave out the high cells, where there is little to gain.
CROPS = ((32, 128), (48, 128), (48, 128), (80, 128), (32, 160), (32, 192), (48, 192))
BATCH_CELLS = 36_000
# A stream's example begins as one talker is found, and ends with the first words of the next. Both are rare and costly.
FIRST_SHARE, LAST_SHARE = 0.1, 0.2


@cache
def _has_bfloat16(device: torch.device) -> bool:
    return torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()


def learn(rng: np.random.Generator, network: Network, lessons: Sequence[Lesson]) -> None:
    """Add the gradient of one batch. Examples with more talkers come up more often, as they have most to teach."""
    shapes, done = np.reshape([lesson.example.features.shape for lesson in lessons], (-1, 4)), 0
    while done < BATCH_CELLS:
        frames, cells = CROPS[rng.integers(len(CROPS))]
        if not (
            odds := np.sqrt(shapes[:, 0]) * shapes[:, 1] * (shapes[:, 0] >= frames) * (shapes[:, 3] >= cells)
        ).any():
            return
        chosen = rng.choice(len(lessons), p=odds / odds.sum())
        last, edges = shapes[chosen, 0] - frames, np.array([FIRST_SHARE, LAST_SHARE]) * network.causal
        start = rng.choice([0, last, rng.integers(last + 1)], p=[*edges, 1 - edges.sum()])
        verdict, (_, *gradients) = _judged(network, lessons[chosen], slice(start, start + frames), cells)
        torch.autograd.backward(verdict, [torch.from_numpy(each / 8).to(verdict[0].device) for each in gradients])
        done += frames * cells * shapes[chosen, 1]


@torch.no_grad()
def validate(network: Network, lessons: Sequence[Lesson]) -> float:
    """The mean gain in dB over whole examples."""
    return float(np.mean([_judged(network, lesson, slice(None), None)[1][0].mean() for lesson in lessons] or np.nan))


def _judged(network: Network, lesson: Lesson, frames: slice, cells: int | None) -> tuple[tuple, tuple]:
    """The network's verdict, and what `gain_db` makes of it."""
    device = network.first.weight.device
    with torch.autocast(device.type, torch.bfloat16, enabled=(halved := _has_bfloat16(device))):
        features = torch.from_numpy(lesson.example.features[frames, ..., :cells])
        keep, steps = network(features.to(device, torch.bfloat16 if halved else torch.float32))
    return (keep, steps), gain_db(lesson, frames, *(each.detach().cpu().numpy() for each in (keep, steps.exp())))
