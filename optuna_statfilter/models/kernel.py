"""The covariance function: ARD Matérn-5/2 on warped inputs, plus smooth trends."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import gpytorch
import numpy as np
import torch
from torch import Tensor

from optuna_statfilter.models import priors
from optuna_statfilter.models.constants import (
    CATEGORY_SIZE,
    HARMONICS,
    LEVEL_VARIANCE,
    LOGIT_REACH,
    MOST_WAVES,
)
from optuna_statfilter.models.layout import Inputs, Layout
from optuna_statfilter.problem.observations import Array

# Left to itself, the base class would make one for each kernel, on the user's default device.
_POSITIVE = gpytorch.constraints.Positive()


class Embedding(NamedTuple):
    """Points as one batch of GPs sees them; each field is ``(B, N, ...)``."""

    scaled: Tensor
    norm: Tensor
    features: Tensor
    root: Tensor  # its Gram matrix, squared, is the quadratic trend


class MaternTrendKernel(gpytorch.kernels.Kernel):
    """A batch of kernels, each ARD Matérn-5/2 plus smooth trends, on warped inputs.

    ::

        k(x, x') = 1 + w0 matern(|(u - u') / l|)
                     + w1 <u, u'> + w2 16 <u^2 - 1/12, u'^2 - 1/12> + w3 <u, u'>^2
                     + w4 sum_h <cos(pi h (u + 1/2)), cos(pi h (u' + 1/2))> / (9 h^4)
                     + w5 <counts, counts'>

        u = log1p(expm1(input_warp) x) / input_warp - 1/2
            where a plain float x has first moved `end_warp` of the way to its logit;
            and for a category, 0.45 exp(log_category_size) if it is chosen
        counts: how often each category is chosen, among parameters that offer the same ones
        l = exp(log_lengthscale + ard_offset)
        w = softmax(0, trend)
        <a, b> = 9 sum_i softmax(-2 ard_offset)_i a_i b_i

    So the trends share the Matérn term's idea of which parameters matter, and each term has about
    unit variance over the cube.
    """

    NAMES = "log_lengthscale", "ard_offset", "input_warp", "trend", "log_category_size", "end_warp"
    log_lengthscale: Tensor
    ard_offset: Tensor
    input_warp: Tensor
    trend: Tensor
    log_category_size: Tensor
    end_warp: Tensor

    def __init__(self, layout: Layout, theta: Array) -> None:
        super().__init__(batch_shape=torch.Size(theta.shape[:1]), lengthscale_constraint=_POSITIVE)
        self.layout = layout
        priors.assign(self, self.NAMES, layout.shape, theta)

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        features = FeatureMap(self)
        covariance = features(*(features.embed(self.layout.inputs(x)) for x in (x1, x2)))
        return covariance.diagonal(dim1=-2, dim2=-1) if diag else covariance


class FeatureMap:
    """The kernel at its present parameters, split so that the trials are embedded only once.

    The model calls this directly: for 7 points against 60 trials that takes 0.1 ms, and GPyTorch's
    ``__call__`` 1 ms. A suggestion makes about a hundred such calls.
    """

    def __init__(self, kernel: MaternTrendKernel) -> None:
        layout = kernel.layout
        columns = torch.cat([layout.numeric, layout.owners])
        log_length = (kernel.log_lengthscale + kernel.ard_offset)[:, None, columns]
        self._inverse_length = math.sqrt(5) * (-log_length).exp()
        self._relevance = (-2 * kernel.ard_offset).softmax(dim=1)[:, None, columns].sqrt()
        # The offset keeps clear of 0 / 0 at the identity.
        self._warp = kernel.input_warp[:, None, layout.numeric] + 1e-7
        self._category_size = CATEGORY_SIZE * kernel.log_category_size[:, None].exp()
        self._growth = self._warp.expm1()
        weights = torch.nn.functional.pad(kernel.trend, (1, 0)).softmax(dim=1)[:, :, None, None]
        self._matern = weights[:, 0]
        self._linear, square, quadratic, wave, *pooled = weights[:, 1:].sqrt().unbind(1)
        self._pooling = pooled[0] * layout.pooling if pooled else None
        self._end_warp = kernel.end_warp[:, None] * layout.plain if layout.shape.plain else None
        of_numeric = self._relevance[..., : len(layout.numeric)]
        self._square, self._quadratic = 12 * square * of_numeric, quadratic.sqrt()
        harmonics = torch.from_numpy(
            np.arange(1.0, np.clip(MOST_WAVES // layout.d, 2, HARMONICS) + 1)
        )
        self._frequencies = math.pi * harmonics
        self._heights = (wave * of_numeric)[..., None] / harmonics.square()

    def embed(self, inputs: Inputs) -> Embedding:
        inside = inputs.numeric.clamp(0, 1)
        beyond = inputs.numeric - inside
        if self._end_warp is not None:
            logit = (LOGIT_REACH * (2 * inside - 1)).atanh() / (2 * math.atanh(LOGIT_REACH)) + 0.5
            inside = inside + self._end_warp * (logit - inside)
        numeric = (self._growth * inside).log1p() / self._warp + (beyond - 0.5)
        centred = numeric
        if inputs.one_hot.shape[-1]:
            centred = torch.cat([numeric, self._category_size * inputs.one_hot], dim=-1)
        scaled = centred * self._inverse_length
        linear = centred * (3 * self._relevance)
        squares = (numeric.square() - 1 / 12) * self._square
        waves = ((numeric[..., None] + 0.5) * self._frequencies).cos() * self._heights
        counts = [] if self._pooling is None else [inputs.one_hot @ self._pooling]
        features = torch.cat([linear * self._linear, squares, waves.flatten(-2), *counts], dim=-1)
        norm = scaled.square().sum(dim=-1, keepdim=True)
        return Embedding(scaled, norm, features, linear * self._quadratic)

    def __call__(self, a: Embedding, b: Embedding) -> Tensor:
        """``(..., B, N_a, N_b)`` covariances."""
        squared = (a.norm + b.norm.mT).sub_(a.scaled @ b.scaled.mT, alpha=2)
        trend = (
            (a.features @ b.features.mT).add_((a.root @ b.root.mT).square()).add_(LEVEL_VARIANCE)
        )
        matern = _Matern.apply(squared) if squared.requires_grad else _matern(squared)[0]
        return trend.addcmul(self._matern, matern)

    def variance(self, a: Embedding) -> Tensor:
        """``(B, N)`` prior variances."""
        trend = a.features.square().sum(dim=-1) + a.root.square().sum(dim=-1).square()
        return trend + (self._matern[..., 0] + LEVEL_VARIANCE)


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
