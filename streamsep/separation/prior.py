"""The learnt speech prior: a small network that judges an estimate of each talker, point by point.

It says how much of the estimate to keep, and how likely the remainder is to be each talker's or the noise's. The
Wiener filter then shares that out, so the result still agrees with every microphone. training/ defines the network.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from streamsep.dsp.stft import Spectra
from streamsep.separation.features import Estimate, cell_of_bin, describe
from streamsep.separation.wiener import GaussianModel
from streamsep.tuning import separation as tuning

Prior = Callable[[Estimate], Spectra]
"""Returns better images."""
Judge = Callable[[np.ndarray], Sequence[np.ndarray]]
"""From the features to each talker's kept share, and a factor on each class's variance, for each cell."""


def reconsidered(estimate: Estimate, judge: Judge) -> Spectra:
    """The prior, on all the frames at once."""
    features, variances = describe(estimate)
    keep, factors = (verdict.take(cell_of_bin(variances.shape[-1]), axis=-1) for verdict in judge(features))
    kept = estimate.images * keep[:, :, None]
    kept += GaussianModel(estimate.model.covariances, variances * factors).filter(estimate.mixture - kept.sum(axis=1))
    return kept


def reconsidered_in_blocks(estimate: Estimate, judge: Judge, threads: int = 1) -> Spectra:
    """The prior, some seconds at a time with context on each side, so that the network's memory stays small."""
    frames, talkers, _, bins = estimate.images.shape
    images, context = np.empty_like(estimate.images), round(2 * tuning.PRIOR_CONTEXT_SECONDS / tuning.PRIOR_SECONDS)

    def judge_block(start: int, end: int) -> None:
        part = slice(max(0, start - context), end + context)
        block = replace(
            estimate, mixture=estimate.mixture[part], images=estimate.images[part], model=estimate.model.excerpt(part)
        )
        images[start:end] = reconsidered(block, judge)[start - part.start : end - part.start]

    bounds = np.linspace(0, frames, -(-frames * talkers * bins // tuning.PRIOR_BLOCK_POINTS) + 1).astype(int)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(judge_block, bounds[:-1], bounds[1:]))
    return images
