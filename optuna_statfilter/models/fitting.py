"""Point estimates of the hyperparameters, carried from one trial to the next."""

from __future__ import annotations

import numpy as np
import torch

from optuna_statfilter.models.hyperparameters import Hyperparameters, Prior, prior, starting_point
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


def fit_at_noise(layout: Layout, inputs: Inputs, targets: Targets, log_noise: Array) -> Array:
    """``(B, p)`` the best hyperparameters for each row of ``targets``, given its noise."""
    found = []
    for row, level in enumerate(log_noise):
        belief = Prior(*(field.copy() for field in prior(layout.d)))
        starts = np.array([starting_point(layout.d, variant) for variant in (0, 2)])
        for values in (starts, belief.low, belief.high):
            Hyperparameters.of(torch.from_numpy(values)).noise[..., 0] = level
        # A wiggly function could explain any noise away.
        low, high = (Hyperparameters.of(torch.from_numpy(b)) for b in (belief.low, belief.high))
        low.lengthscale[:], low.ard_offset[:] = belief.centre[0], -0.5
        low.input_warp[:], high.input_warp[:] = -1.0, 1.0
        own = targets.take(np.full(len(starts), row))
        theta, losses = _climb(starts, layout, inputs, own, _WARM_STEPS, belief)
        found.append(theta[losses.argmin()])
    return np.array(found)


def _climb(
    theta: Array,
    layout: Layout,
    inputs: Inputs,
    targets: Targets,
    steps: int,
    belief: Prior | None = None,
) -> tuple[Array, Array]:
    belief = belief or prior(layout.d)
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
