"""The hyperparameters of a batch of single-output GPs, as a GPyTorch module."""

from __future__ import annotations

import gpytorch
import torch
from torch import Tensor

from optuna_statfilter.models import priors
from optuna_statfilter.models.kernel import MaternTrendKernel
from optuna_statfilter.models.layout import Inputs, Layout
from optuna_statfilter.problem.observations import Array


class Hyperparameters(gpytorch.Module):
    """The kernel, and what lies between it and the observed values, at ``theta (B, p)``.

    The prior is that for ``n`` trials.
    """

    NAMES = "output_warp", "log_noise", "noise_slope", "log_amplitude"
    output_warp: Tensor
    log_noise: Tensor
    noise_slope: Tensor
    log_amplitude: Tensor
    prior: priors.MixturePrior

    def __init__(self, layout: Layout, theta: Array, n: int = 0) -> None:
        super().__init__()
        self.kernel = MaternTrendKernel(layout, theta)
        priors.assign(self, self.NAMES, layout.shape, theta)
        self.register_prior("prior", priors.prior(layout.shape, n), Hyperparameters.theta)

    def assign(self, theta: Array) -> list[Tensor]:
        """Move to ``theta``; gives the parameters in its order, to differentiate by."""
        self.kernel.batch_shape = theta.shape[:1]
        for module in (self.kernel, self):
            priors.assign(module, module.NAMES, self.kernel.layout.shape, theta)
        return self.in_order()

    def nugget(self, inputs: Inputs) -> Tensor:
        """Return ``(B, N)`` the variance of the scatter about the GP, as a share of the signal's.

        ``exp(log_noise + noise_slope · (x - 1/2))``, within the bounds of ``log_noise``.
        """
        trend = (
            self.noise_slope[:, self.kernel.layout.numeric] @ (inputs.numeric.clamp(0, 1) - 0.5).T
        )
        return (self.log_noise[:, :1] + trend).clamp(*priors.LOG_NOISE).exp()

    def in_order(self) -> list[Tensor]:
        return [getattr(module, name) for module in (self.kernel, self) for name in module.NAMES]

    def theta(self) -> Tensor:
        return torch.cat(self.in_order(), dim=1)

    def log_prior(self, shift: Tensor) -> Tensor:
        return self.prior.log_prob(self.theta() - shift)
