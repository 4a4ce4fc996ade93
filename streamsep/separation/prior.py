"""The learnt speech prior: a small network that judges an estimate of each talker, point by point.

It says how much of the estimate to keep, and how likely the remainder is to be each talker's or the noise's. The
Wiener filter then shares that out, so the result still agrees with every microphone. training/ defines the network.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamsep.dsp.stft import Spectra
from streamsep.models.runtime import Network
from streamsep.separation.features import LOW_BINS, Estimate, cell_of_bin, describe
from streamsep.separation.wiener import GaussianModel
from streamsep.tuning import separation as tuning

Prior = Callable[[Estimate], Spectra]
"""Returns better images."""
Judge = Callable[[np.ndarray], Sequence[np.ndarray]]
"""From the features to each talker's kept share, and a factor on each class's variance, for each cell."""
_CONTEXT = round(2 * tuning.PRIOR_CONTEXT_SECONDS / tuning.PRIOR_SECONDS)


def reconsidered(estimate: Estimate, judge: Judge) -> Spectra:
    """The prior, on all the frames at once."""
    features, variances = describe(estimate)
    keep, factors = (verdict.take(cell_of_bin(variances.shape[-1]), axis=-1) for verdict in judge(features))
    kept = estimate.images * keep[:, :, None]
    kept += GaussianModel(estimate.model.covariances, variances * factors).filter(estimate.mixture - kept.sum(axis=1))
    return kept


def reconsidered_in_blocks(estimate: Estimate, judge: Judge, threads: int = 1) -> Spectra:
    """The prior, some seconds at a time with context on each side, so that the network's memory stays small.

    In a conversation most talkers are silent in any one block. The network is not asked about those.
    """
    images, bins = np.zeros_like(estimate.images), estimate.images.shape[-1]

    def judge_block(block: _Block) -> None:
        part, talkers = slice(max(0, block.start - _CONTEXT), block.end + _CONTEXT), sorted(block.talkers)
        model, classes = estimate.model.excerpt(part), [*talkers, -1]
        model = GaussianModel(model.covariances.take(classes, axis=1), model.variances.take(classes, axis=1))
        own, first = estimate.images[part].take(talkers, axis=1), block.start - part.start
        better = reconsidered(Estimate(estimate.mixture[part], own, model, estimate.usual_power), judge)
        images[block.start : block.end, talkers] = better[first : first + block.end - block.start]

    blocks = _blocks(_sounding(estimate.model.variances), tuning.PRIOR_BLOCK_POINTS // bins)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(judge_block, [block for block in blocks if block.talkers]))
    return images


def offline_prior(network: str, threads: int) -> Prior:
    return partial(reconsidered_in_blocks, judge=Network(network).process, threads=threads)


def _sounding(variances: np.ndarray) -> np.ndarray:
    """(frames, talkers): whether each has some share of the points under 2 kHz, or of all the power, around then."""
    low, powers = variances[..., :LOW_BINS], variances.sum(axis=2)
    shares = np.maximum((low / low.sum(axis=1, keepdims=True)).mean(axis=2), powers / powers.sum(axis=1, keepdims=True))
    around = sliding_window_view(np.pad(shares[:, :-1], ((_CONTEXT, _CONTEXT), (0, 0))), 2 * _CONTEXT + 1, axis=0)
    return np.sort(around)[..., -tuning.SOUNDING_FRAMES] > tuning.SOUNDING_SHARE


class _Block(NamedTuple):
    start: int
    end: int
    talkers: frozenset[int]

    @property
    def cost(self) -> int:
        return (self.end - self.start + 3 * _CONTEXT) * len(self.talkers)


def _blocks(sounding: np.ndarray, most: int) -> list[_Block]:
    """Runs of frames with the same talkers are joined where that saves work, and cut to cost about the `most`."""
    blocks: list[_Block] = []
    for start, end in pairwise([0, *(np.flatnonzero(np.diff(sounding, axis=0).any(axis=1)) + 1), len(sounding)]):
        blocks.append(_Block(start, end, frozenset(np.flatnonzero(sounding[start]).tolist())))
        while len(blocks) > 1:
            before, last = blocks[-2:]
            if (both := _Block(before.start, last.end, before.talkers | last.talkers)).cost > before.cost + last.cost:
                break
            blocks[-2:] = [both]
    cuts = (np.linspace(block.start, block.end, block.cost // most + 2).astype(int) for block in blocks)
    return [_Block(*span, block.talkers) for block, own in zip(blocks, cuts, strict=True) for span in pairwise(own)]
