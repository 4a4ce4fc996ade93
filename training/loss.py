"""The error that is left after the Wiener filter, in a form that PyTorch can differentiate."""

import torch
from torch import Tensor


def _apply(matrix: Tensor, vector: Tensor) -> Tensor:
    left, right, real, imaginary = matrix.unbind(2)
    a, b, c, d = vector.unbind(2)
    parts = (
        left * a + real * c - imaginary * d,
        left * b + real * d + imaginary * c,
        right * c + real * a + imaginary * b,
        right * d + real * b - imaginary * a,
    )
    return torch.stack(parts, dim=2)


def reconsidered(mixture: Tensor, kept: Tensor, covariances: Tensor, variances: Tensor) -> Tensor:
    """The twin of the product's filter: what was kept, and each talker's share of the remainder."""
    weights = (variances / variances.sum(1, keepdim=True).detach())[:, :, None]
    left, right, real, imaginary = (weights * covariances).sum(1, keepdim=True).unbind(2)
    determinant = (left * right - real**2 - imaginary**2).clamp(min=1e-6)
    inverse = torch.stack([right, left, -real, -imaginary], dim=2) / determinant[:, :, None]
    whitened = _apply(inverse, (mixture - kept.sum(1))[:, None])
    return kept + weights[:, :-1] * _apply(covariances[:, :-1], whitened)


def error_db(images: Tensor, truth: Tensor, mixture: Tensor) -> Tensor:
    """The mean over talkers of their error against the mixture. Error below -37 dB earns nothing more.

    Loud points weigh less than their power, so that a few do not swamp the gradient. The weights depend on
    the mixture alone, so the best estimate is still the one of least squared error.
    """
    loudness = mixture.square().sum(1, keepdim=True)
    weights = (loudness + 0.02 * loudness.mean() + 1e-9).rsqrt()
    errors = ((images - truth).square().sum(2) * weights).sum((0, 2))
    return 10 * (errors / ((loudness * weights).sum() + 1e-9) + 2e-4).log10().mean()
