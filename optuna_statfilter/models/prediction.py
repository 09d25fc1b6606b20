"""What the acquisition needs to know about candidates, from any model."""

from __future__ import annotations

from typing import NamedTuple

import torch
from botorch.posteriors import GPyTorchPosterior, Posterior
from torch import Tensor

from optuna_statfilter.models.warp import Warp


class Prediction(NamedTuple):
    """An equal mixture of ``P`` Gaussians over the warped outputs at each of ``N`` points."""

    mean: Tensor  # (P, N, M)
    sd: Tensor  # (P, N, M)
    correlation: Tensor  # (M, M) or (P, N, M, M)
    warp: Warp  # fields (P, 1, M)
    lower: Tensor  # (M,) the lower end of each feasible band, before warping
    binary: Tensor  # (M,) outputs with a sign but no size: no violation of them is small

    @classmethod
    def of(cls, posterior: Posterior, N: int) -> Prediction:
        """From a BoTorch posterior at ``(N, 1, d)``. One that is not Gaussian is matched to one."""
        M = posterior.mean.shape[-1]  # type: ignore[attr-defined]
        mean, variance = (
            getattr(posterior, moment).double().reshape(N, -1, M).transpose(0, 1)
            for moment in ("mean", "variance")
        )
        sd = variance.clamp(min=1e-24).sqrt()
        correlation = torch.eye(M).to(mean)
        if isinstance(posterior, GPyTorchPosterior):
            covariance = posterior.distribution.covariance_matrix.reshape(N, -1, M, M)
            ratios = covariance.transpose(0, 1) / (sd[..., None] * sd[..., None, :])
            correlation = torch.where(correlation > 0, 1.0, ratios * (1 - 1e-6))
        template = mean.new_zeros(M)
        warp = Warp.identity(template[None, None])
        return cls(mean, sd, correlation, warp, template - torch.inf, template.bool())

    def median(self) -> Tensor:
        """``(N, M)`` in the outputs' own units, averaged over particles."""
        return self.warp.inverse(self.mean).mean(dim=0)
