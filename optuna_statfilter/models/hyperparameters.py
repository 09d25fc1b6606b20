"""The hyperparameters of a batch of single-output GPs, as a GPyTorch module."""

from __future__ import annotations

import gpytorch
from torch import Tensor

from optuna_statfilter.models import priors
from optuna_statfilter.models.kernel import Layout, MaternTrendKernel
from optuna_statfilter.problem.observations import Array


class Hyperparameters(gpytorch.Module):
    """The kernel, and what lies between it and the observed values, at ``theta (B, p)``."""

    NAMES = "output_warp", "log_noise", "log_amplitude"
    output_warp: Tensor
    log_noise: Tensor
    log_amplitude: Tensor

    def __init__(self, layout: Layout, theta: Array) -> None:
        super().__init__()
        self.kernel = MaternTrendKernel(layout, theta)
        priors.register(self, self.NAMES, layout.d, theta)

    def assign(self, theta: Array) -> list[Tensor]:
        """Move to ``theta``; gives the parameters in its order, to differentiate by."""
        self.kernel.batch_shape = theta.shape[:1]
        parameters = []
        for module in (self.kernel, self):
            priors.assign(module, module.NAMES, self.kernel.layout.d, theta)
            parameters += [getattr(module, name) for name in module.NAMES]
        return parameters
