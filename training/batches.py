"""Crops of the examples, put through the network a few at a time."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch

from training.loss import Lesson, gain_db
from training.network import Network

# As (frames, cells). Many leave out the high cells, where there is little to gain.
CROPS = ((32, 128), (48, 128), (48, 128), (96, 128), (32, 192), (32, 256), (48, 256))
BATCH_CELLS = 40_000


@cache
def _has_bfloat16(device: torch.device) -> bool:
    return torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()


def learn(rng: np.random.Generator, network: Network, lessons: Sequence[Lesson], causal: bool) -> float:
    """Add the gradient of one batch, whose crops have one count of talkers. Returns its mean gain in dB."""
    frames, cells = CROPS[rng.integers(len(CROPS))]
    shapes = np.array([lesson.example.features.shape for lesson in lessons])
    fits = (shapes[:, 0] >= frames) & (shapes[:, 3] >= cells) & [lesson.example.causal == causal for lesson in lessons]
    if not (odds := fits * shapes[:, 0] * np.sqrt(shapes[:, 1])).any():
        return 0.0
    talkers = rng.choice(shapes[:, 1], p=odds / odds.sum())
    odds *= shapes[:, 1] == talkers
    chosen = rng.choice(len(lessons), max(1, round(BATCH_CELLS / frames / cells / talkers)), p=odds / odds.sum())
    # A fifth begin with their example, as a stream does whenever a talker is new.
    starts = rng.integers(shapes[chosen, 0] - frames + 1) * (rng.random(len(chosen)) > 0.2 * causal)
    crops = [(lessons[k], slice(start, start + frames)) for k, start in zip(chosen, starts, strict=True)]
    verdict = _verdict(network, crops, cells)
    gains, *gradients = _judged(crops, verdict)
    torch.autograd.backward(verdict, [torch.from_numpy(each / gains.size).to(verdict[0].device) for each in gradients])
    return float(gains.mean())


@torch.no_grad()
def validate(network: Network, lessons: Sequence[Lesson]) -> float:
    """The mean gain in dB over whole examples."""
    whole = [[(lesson, slice(None))] for lesson in lessons]
    return float(np.mean([_judged(crops, _verdict(network, crops, None))[0].mean() for crops in whole] or np.nan))


def _verdict(network: Network, crops: list[tuple[Lesson, slice]], cells: int | None) -> tuple[torch.Tensor, ...]:
    device = network.position.device
    features = np.stack([lesson.example.features[frames, ..., :cells] for lesson, frames in crops], axis=1)
    with torch.autocast(device.type, torch.bfloat16, enabled=(halved := _has_bfloat16(device))):
        inputs = torch.from_numpy(features).to(device, torch.bfloat16 if halved else torch.float32)
        return network(inputs, crops[0][0].example.causal)[:2]


def _judged(crops: list[tuple[Lesson, slice]], verdict: tuple[torch.Tensor, ...]) -> list[np.ndarray]:
    keep, factors = (each.detach().cpu().numpy().swapaxes(0, 1) for each in (verdict[0], verdict[1].exp()))
    results = [gain_db(*crop, *each) for crop, *each in zip(crops, keep, factors, strict=True)]
    return [np.stack(each, axis=1) for each in zip(*results, strict=True)]
