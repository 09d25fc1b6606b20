"""Bring a GPyTorch kernel of your own: here, for an angle, whose two ends are the same point."""

import math

import gpytorch
import optuna
import torch
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP

from optuna_statfilter import StatFilterSampler, constrain, summarize


class CylinderKernel(gpytorch.kernels.RBFKernel):
    """Wraps the first parameter around a circle."""

    def forward(self, x1, x2, **params):
        def wrapped(x):
            turn = 2 * math.pi * x[..., :1]
            return torch.cat([turn.cos() / 2, turn.sin() / 2, x[..., 1:]], dim=-1)

        return super().forward(wrapped(x1), wrapped(x2), **params)


def model(x, y):
    """The columns of x are the parameters in alphabetical order, so the angle comes first."""
    prior = gpytorch.priors.LogNormalPrior(0.0, 1.0)
    kernel = CylinderKernel(batch_shape=y.shape[1:], lengthscale_prior=prior)
    gp = SingleTaskGP(x, y, covar_module=kernel)
    fit_gpytorch_mll(gpytorch.ExactMarginalLogLikelihood(gp.likelihood, gp))
    return gp


def objective(trial):
    angle = math.radians(trial.suggest_float("angle", 0, 360))
    reach = trial.suggest_float("reach", 0, 2)
    constrain(trial, "load", reach * (1.5 + math.sin(angle)), at_most=2)
    return reach * math.cos(angle - 0.3)


optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(direction="maximize", sampler=StatFilterSampler(seed=0, model=model))
study.optimize(objective, n_trials=20)
print(summarize(study))
