"""How sure a pass is, when passing may depend on luck.

Signs alone hardly tell a sharp border from a noisy one, so no single noise level is trusted: the
answer is averaged over several, each weighted by its marginal likelihood.
"""

from __future__ import annotations

import numpy as np
import torch
from scipy import special

from optuna_statfilter.models.constants import PASS_FAIL_NOISE
from optuna_statfilter.models.fitting import fit_at_noise
from optuna_statfilter.models.hyperparameters import Hyperparameters
from optuna_statfilter.models.layout import Layout
from optuna_statfilter.models.likelihood import MarginalLikelihood
from optuna_statfilter.models.targets import TrainingData
from optuna_statfilter.problem.observations import Array, Observations

_LEVELS, _PRIOR = np.array(list(PASS_FAIL_NOISE.items())).T  # the first is no noise
_QUANTILES = (np.arange(64) + 0.5) / 64


def probability_met(
    data: Observations, layout: Layout, j: int, surely_noisy: bool
) -> tuple[Array, float]:
    """``(n,)`` the probability that output ``j`` is truly met at each pass; and that of noise."""
    training = TrainingData.of(data, layout)
    theta = np.array([fit_at_noise(training, j, 2 * np.log(level)) for level in _LEVELS])
    likelihood = MarginalLikelihood(
        Hyperparameters(layout, theta), training.take(np.full(len(theta), j))
    )
    sites = likelihood.sites()
    factor = likelihood.factor(sites)
    log_weights = likelihood.log_likelihood(sites, factor).numpy() + np.log(_PRIOR)
    weights = special.softmax(
        np.where((_LEVELS[0] == _LEVELS) & surely_noisy, -np.inf, log_weights)
    )

    # What the other trials say of each noisy value (Rasmussen and Williams, equation 5.12) ...
    precision, pseudo = torch.cholesky_inverse(factor), likelihood.values + sites.mean
    diagonal = precision.diagonal(dim1=1, dim2=2)
    mean = (pseudo - (precision @ pseudo[..., None])[..., 0] / diagonal).numpy()[..., None]
    noise = (likelihood.noise * likelihood.amplitude).numpy()[..., None]
    variance = np.maximum((1 / diagonal - sites.variance).numpy()[..., None], 1.001 * noise)
    # ... is cut off by the pass, and then split into the true value and the noise.
    log_passing = special.log_ndtr(-mean / variance**0.5)
    passed = mean + variance**0.5 * special.ndtri_exp(log_passing + np.log(_QUANTILES))
    share = 1 - noise / variance
    met = special.ndtr(-(mean + share * (passed - mean)) / (share * noise) ** 0.5).mean(axis=-1)
    met[0] = 1.0
    return weights @ met, float(1 - weights[0])
