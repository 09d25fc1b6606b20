"""The covariance function: ARD Matérn-5/2 on warped inputs, plus smooth trends."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from optuna_statfilter.models.hyperparameters import Hyperparameters
from optuna_statfilter.problem.observations import Array

_LEVEL_VARIANCE = 1.0
_HARMONICS = 6
_CATEGORY_SIZE = 0.7  # puts two categories about as far apart as the ends of a range


class Inputs(NamedTuple):
    """Points in the kernel's columns: one per number, one per category."""

    numeric: Tensor  # (..., N, d_numeric)
    one_hot: Tensor  # (..., N, categories)


class Layout:
    """Which parameters are categorical, and the part of the unit cube that the GP describes."""

    def __init__(self, categories: Array, low: Array | None = None, high: Array | None = None):
        self.d = len(categories)
        numeric = np.flatnonzero(categories == 0)
        owners = np.repeat(np.arange(self.d), categories)
        codes = np.concatenate([np.arange(count) for count in categories])
        low = np.zeros(self.d) if low is None else low
        high = np.ones(self.d) if high is None else high
        self.numeric, self.owners = torch.from_numpy(numeric), torch.from_numpy(owners)
        self._codes = torch.from_numpy(codes)
        self._counts = torch.from_numpy(categories[owners])
        self._low = torch.from_numpy(low[numeric])
        self._width = torch.from_numpy((high - low)[numeric])

    def inputs(self, x: Tensor) -> Inputs:
        """An unused parameter sits in the middle of its range, or in no category."""
        numeric = ((x[..., self.numeric] - self._low) / self._width).nan_to_num(0.5)
        if not len(self.owners):
            return Inputs(numeric, x[..., :0])
        chosen = (x[..., self.owners].clamp(0, 1 - 1e-12) * self._counts).floor() == self._codes
        return Inputs(numeric, chosen.to(x.dtype))


class Embedding(NamedTuple):
    """Points as one batch of GPs sees them; each field is ``(B, N, ...)``."""

    scaled: Tensor
    norm: Tensor
    features: Tensor
    root: Tensor  # its Gram matrix, squared, is the quadratic trend


class Kernel:
    """A batch of kernels, each a constant plus five terms whose weights sum to one.

    The terms are Matérn-5/2, a linear trend, a trend in each parameter's square, a full quadratic,
    and a sum of one-parameter cosine series. The trends share the Matérn term's idea of which
    parameters matter; their factors of 3 and 12 give each about unit variance over the cube.
    """

    def __init__(self, layout: Layout, theta: Hyperparameters) -> None:
        columns = torch.cat([layout.numeric, layout.owners])
        log_length = (theta.lengthscale + theta.ard_offset)[:, None, columns]
        self._inverse_length = math.sqrt(5) * (-log_length).exp()
        self._relevance = (-2 * theta.ard_offset).softmax(dim=1)[:, None, columns].sqrt()
        # The offset keeps clear of 0 / 0 at the identity.
        self._bend = theta.input_warp[:, None, layout.numeric] + 1e-7
        self._growth = self._bend.expm1()
        weights = torch.nn.functional.pad(theta.trend, (1, 0)).softmax(dim=1)[:, :, None, None]
        self._matern = weights[:, 0]
        self._linear, square, quadratic, wave = weights[:, 1:].sqrt().unbind(1)
        of_numeric = self._relevance[..., : len(layout.numeric)]
        self._square, self._quadratic = 12 * square * of_numeric, quadratic.sqrt()
        harmonics = torch.from_numpy(np.arange(1.0, _HARMONICS + 1))
        self._frequencies = math.pi * harmonics
        self._heights = (wave * of_numeric)[..., None] / harmonics.square()

    def embed(self, inputs: Inputs) -> Embedding:
        inside = inputs.numeric.clamp(0, 1)
        numeric = (self._growth * inside).log1p() / self._bend + (inputs.numeric - inside - 0.5)
        centred = numeric
        if inputs.one_hot.shape[-1]:
            one_hot = inputs.one_hot.expand(*numeric.shape[:-1], -1)
            centred = torch.cat([numeric, _CATEGORY_SIZE * one_hot], dim=-1)
        scaled = centred * self._inverse_length
        linear = centred * (3 * self._relevance)
        squares = (numeric.square() - 1 / 12) * self._square
        waves = ((numeric[..., None] + 0.5) * self._frequencies).cos() * self._heights
        features = torch.cat([linear * self._linear, squares, waves.flatten(-2)], dim=-1)
        norm = scaled.square().sum(dim=-1, keepdim=True)
        return Embedding(scaled, norm, features, linear * self._quadratic)

    def __call__(self, a: Embedding, b: Embedding) -> Tensor:
        """``(B, N_a, N_b)`` covariances."""
        squared = torch.baddbmm(a.norm + b.norm.mT, a.scaled, b.scaled.mT, alpha=-2)
        products = a.root @ b.root.mT
        trend = torch.baddbmm(products.square() + _LEVEL_VARIANCE, a.features, b.features.mT)
        matern = _Matern.apply(squared) if squared.requires_grad else _matern(squared)[0]
        return trend.addcmul(self._matern, matern)

    def variance(self, a: Embedding) -> Tensor:
        """``(B, N)`` prior variances."""
        trend = a.features.square().sum(dim=-1) + a.root.square().sum(dim=-1).square()
        return trend + (self._matern[..., 0] + _LEVEL_VARIANCE)


def _matern(squared: Tensor) -> tuple[Tensor, Tensor]:
    """Matérn-5/2 of ``5 r^2``, and -6 times its derivative."""
    distance = squared.clamp(min=0).sqrt_()
    decay = distance.neg().exp_()
    slope = distance.add_(1).mul_(decay)
    return slope.addcmul(squared, decay, value=1 / 3), slope


class _Matern(torch.autograd.Function):
    """Autograd would divide by zero on the diagonal, and store five matrices instead of one."""

    @staticmethod
    def forward(ctx: Any, squared: Tensor) -> Tensor:
        value, ctx.slope = _matern(squared)
        return value

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return (gradients[0] * ctx.slope).mul_(-1 / 6)
