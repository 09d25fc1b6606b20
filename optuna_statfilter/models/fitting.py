"""Point estimates of the hyperparameters, carried from one trial to the next."""

from __future__ import annotations

import numpy as np
import torch

from optuna_statfilter.models.hyperparameters import prior, starting_point
from optuna_statfilter.models.kernel import Inputs, Layout
from optuna_statfilter.models.lbfgs import descend
from optuna_statfilter.models.likelihood import MarginalLikelihood
from optuna_statfilter.models.signs import Sites
from optuna_statfilter.models.targets import Targets
from optuna_statfilter.problem.observations import Array

_WARM_STEPS = 12
_COLD_STEPS = 30
_COLD_STARTS = 3
_RESTART_EVERY = 2
_BATCH_ELEMENTS = 400_000  # covariances at a time, which bounds memory


def fit(
    layout: Layout, inputs: Inputs, targets: Targets, chains: Array | None = None, turn: int = 0
) -> Array:
    """Climb the posterior from ``chains (2, M, p)``, or from scratch; the best comes first.

    A warm start alone stays in whichever mode the first few trials favoured, so each output also
    has a second chain, which is restarted elsewhere every few turns.
    """
    M, n = targets.unit.shape
    if chains is None:
        starts = [starting_point(layout.d, variant) for variant in range(_COLD_STARTS)]
        chains, steps = np.repeat(np.array(starts)[:, None], M, axis=1), _COLD_STEPS
    else:
        chains, steps = chains.copy(), _WARM_STEPS
        if turn % _RESTART_EVERY == 0:
            chains[1] = starting_point(layout.d, turn // _RESTART_EVERY)
    theta, owners = chains.reshape(len(chains) * M, -1), np.tile(np.arange(M), len(chains))
    batches = np.array_split(np.arange(len(theta)), -(-len(theta) * n * n // _BATCH_ELEMENTS))
    found = [_climb(theta[b], layout, inputs, targets.take(owners[b]), steps) for b in batches]
    theta, losses = (np.concatenate(parts) for parts in zip(*found, strict=True))
    losses = losses.reshape(-1, M)
    if not np.isfinite(losses).any(axis=0).all():
        raise torch.linalg.LinAlgError("the likelihood is not finite")
    best_two = losses.argsort(axis=0, kind="stable")[:2]
    return theta.reshape(chains.shape)[best_two, np.arange(M)]


def _climb(
    theta: Array, layout: Layout, inputs: Inputs, targets: Targets, steps: int
) -> tuple[Array, Array]:
    belief = prior(layout.d)
    with torch.no_grad():
        sites = MarginalLikelihood(torch.from_numpy(theta), layout, inputs, targets).sites()

    def loss(points: Array, rows: Array) -> tuple[Array, Array]:
        everyone = len(rows) == len(theta)
        own_sites = sites if everyone else Sites(*(field[rows] for field in sites))
        leaf = torch.from_numpy(points).requires_grad_()
        with torch.enable_grad():
            evidence = MarginalLikelihood(
                leaf, layout, inputs, targets if everyone else targets.take(rows)
            )
            likelihood = evidence.log_likelihood(own_sites)
            (gradient,) = torch.autograd.grad(likelihood.sum(), leaf)
        log_prior, prior_gradient = belief.log_density(points)
        return -likelihood.detach().numpy() - log_prior, -gradient.numpy() - prior_gradient

    unit = 0.7 * belief.scale**0.7
    return descend(loss, theta, (belief.low, belief.high), unit, steps)
