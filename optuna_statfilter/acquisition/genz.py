"""The probability that correlated, warped outputs land in pieces of a filter's acceptable set.

Genz's (1992) sequential conditioning: each constraint is drawn truncated to the violation still
allowed, and the objectives are integrated last. Unlike an average of indicators it is smooth, and
it does not tie at zero.
"""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from scipy.stats import qmc
from torch import Tensor
from torch.special import log_ndtr, ndtri

from optuna_statfilter.acquisition.constants import SURELY_MET
from optuna_statfilter.acquisition.filter import violation
from optuna_statfilter.models.interface import Prediction

_FAR = 1e30  # stands for infinity, whose gradients are NaN
_MOST_SDS = 1e5


class Pieces(NamedTuple):
    """Disjoint pieces ``h <= h_max``, ``low < f + gamma h < high``; ``None`` saves work.

    Each field's leading axes broadcast against ``(P, N, b)``.
    """

    h_max: Tensor | None  # None is 0
    low: Tensor | None  # (..., k); None is minus infinity
    high: Tensor  # (..., k)
    gamma: float
    caution: float = 1.0  # a power of the chance of meeting each constraint that has a size


def log_probability(prediction: Prediction, pieces: Pieces, draws: int) -> Tensor:
    """``(P, N)`` log probabilities of landing in ``pieces``."""
    mean, sd, correlation, warp, lower, binary = prediction
    k, count = pieces.high.shape[-1], pieces.high.shape[-2]
    banded, rigid = lower.isfinite().tolist(), binary.tolist()
    zero = warp.forward(torch.zeros_like(lower))
    at_risk = (zero - mean < SURELY_MET * sd).flatten(0, 1).any(dim=0).tolist()
    order = [j for j in range(k, len(lower)) if at_risk[j] or banded[j]] + list(range(k))
    mixing = torch.linalg.cholesky(correlation[..., order, :][..., order])[..., None, :, :]
    uniforms = _uniforms(len(lower), draws).to(mean).repeat(count, 1)  # (b draws, M)

    def per_draw(values: Tensor) -> Tensor:
        return values.clamp(-_FAR, _FAR).repeat_interleave(draws, dim=-1)

    allowed = None if pieces.h_max is None else per_draw(pieces.h_max)
    h, total = mean.new_zeros(()), mean.new_zeros(len(uniforms))
    shift = mean.new_zeros(1, 1, 1, len(order))
    for step, j in enumerate(order):
        column = slice(j, j + 1)
        own = warp.select(column)
        centre = mean[..., column] + sd[..., column] * shift[..., step]
        width = sd[..., column] * mixing[..., step, step]
        if j < k:
            high = own.forward(per_draw(pieces.high[..., j]) - pieces.gamma * h)
            low = pieces.low
            low = None if low is None else own.forward(per_draw(low[..., j]) - pieces.gamma * h)
        elif allowed is None or rigid[j]:
            high, low = zero[..., column], own.forward(lower[j]) if banded[j] else None
        else:
            slack = (allowed - h).clamp(min=0)
            high, low = own.forward(slack), own.forward(lower[j] - slack) if banded[j] else None
        interval = _Interval(
            None if low is None else (low - centre) / width, (high - centre) / width
        )
        total = total.add(interval.log_mass, alpha=1 if j < k or rigid[j] else pieces.caution)
        if step < len(order) - 1:
            z = interval.quantile(uniforms[:, j])
            shift = shift + z[..., None] * mixing[..., step]
            if j >= k and allowed is not None and not rigid[j]:
                h = h + violation(own.inverse(centre + width * z)[..., None], lower[j])
    return total.logsumexp(dim=-1) - math.log(draws)


class _Interval:
    """A standard normal between two bounds, mirrored into the left tail where logs are precise."""

    def __init__(self, low: Tensor | None, high: Tensor) -> None:
        self._high = high.clamp(-_MOST_SDS, _MOST_SDS)
        self._low = None
        if low is None:
            self.log_mass = self._log_top = log_ndtr(self._high)
            return
        low = low.clamp(-_MOST_SDS, _MOST_SDS)
        self._mirrored = low + self._high > 0
        self._low = torch.where(self._mirrored, -self._high, low)
        self._high = torch.where(self._mirrored, -low, self._high)
        self._log_top = log_ndtr(self._high)
        self._share = -(log_ndtr(self._low) - self._log_top).clamp(max=-1e-15).expm1()
        self.log_mass = self._log_top + self._share.log()

    def quantile(self, u: Tensor) -> Tensor:
        if self._low is not None:
            u = 1 - torch.where(self._mirrored, u, 1 - u) * self._share
        z = ndtri((u * self._log_top.exp()).clamp(1e-300, 1 - 1e-16)).minimum(self._high)
        return z if self._low is None else torch.where(self._mirrored, -z, z)


@cache
def _uniforms(dimension: int, draws: int) -> Tensor:
    points = qmc.Sobol(dimension, rng=np.random.default_rng(0)).random(draws)
    with torch.inference_mode(False):
        return torch.from_numpy(points)
