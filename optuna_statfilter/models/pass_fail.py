"""How sure a pass is, when passing may depend on luck.

Signs alone hardly tell a sharp border from a noisy one, so no single noise level is trusted: the
answer is averaged over several, each weighted by its marginal likelihood.
"""

from __future__ import annotations

import numpy as np
import torch
from scipy import special

from optuna_statfilter.models.fitting import fit_at_noise
from optuna_statfilter.models.kernel import Layout
from optuna_statfilter.models.learner import prepared
from optuna_statfilter.models.likelihood import MarginalLikelihood
from optuna_statfilter.problem.observations import Array, Observations

# Noise sds as shares of the latent process's, with their prior weights. The first is no noise.
_LEVELS = np.array([1e-4, 0.01, 0.03, 0.1, 0.3])
_PRIOR = np.array([0.4, 0.15, 0.15, 0.15, 0.15])
_QUANTILES = (np.arange(64) + 0.5) / 64


def probability_met(
    data: Observations, layout: Layout, j: int, surely_noisy: bool
) -> tuple[Array, float]:
    """``(n,)`` the probability that output ``j`` is truly met at each pass; and that of noise."""
    _, inputs, targets = prepared(data, layout)
    targets = targets.take(np.full(len(_LEVELS), j))
    theta = fit_at_noise(layout, inputs, targets, 2 * np.log(_LEVELS))
    likelihood = MarginalLikelihood(torch.from_numpy(theta), layout, inputs, targets)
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
