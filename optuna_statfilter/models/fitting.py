"""Maximum a posteriori estimates of the hyperparameters."""

from __future__ import annotations

import numpy as np
import torch

from optuna_statfilter.models import constants
from optuna_statfilter.models.hyperparameters import Hyperparameters
from optuna_statfilter.models.lbfgs import descend
from optuna_statfilter.models.likelihood import MarginalLikelihood
from optuna_statfilter.models.priors import beliefs, prior, starting_point
from optuna_statfilter.models.signs import Sites
from optuna_statfilter.models.targets import TrainingData
from optuna_statfilter.problem.observations import Array

_BATCH_ELEMENTS = 400_000  # covariances at a time, which bounds memory


def fit(data: TrainingData, chains: Array | None = None, restart: int | None = None) -> Array:
    """Climb the posterior from ``chains (2, M, p)``, or from scratch; the best comes first.

    A warm start alone stays in whichever mode the first few trials favoured, so each output has a
    second chain, which ``restart`` sends to that starting point.
    """
    (M, n), shape = data.targets.unit.shape, data.layout.shape
    if chains is None and n > constants.COLD_ROWS:
        # A sample of the trials finds the modes, and only the best climbs on all of them.
        chains = fit(_thinned(data))
        chains[:1] = fit(data, chains[:1])
        return chains
    if chains is None:
        starts = [
            starting_point(shape, variant) for variant in (None, *range(constants.COLD_STARTS))
        ]
        chains, steps = np.repeat(np.array(starts)[:, None], M, axis=1), constants.COLD_STEPS
    else:
        chains, steps = chains.copy(), constants.WARM_STEPS
        if restart is not None:
            chains[1] = starting_point(shape, restart)
            if restart % constants.STIFF_RESTARTS == 0:
                chains[1, ~prior(shape, n).is_stiff(chains[0])] = starting_point(shape, None)
    theta, owners = chains.reshape(len(chains) * M, -1), np.tile(np.arange(M), len(chains))
    theta, losses = _climb_in_batches(theta, data.take(owners), steps)
    losses = losses.reshape(-1, M)
    if not np.isfinite(losses).any(axis=0).all():
        raise torch.linalg.LinAlgError("the likelihood is not finite")
    best_two = losses.argsort(axis=0, kind="stable")[:2]
    return theta.reshape(chains.shape)[best_two, np.arange(M)]


def perturbed_fits(data: TrainingData, theta: Array, rng: np.random.Generator) -> Array:
    """Return ``(P, M, p)`` rough draws from the posterior whose mode is ``theta (M, p)``.

    The first is the mode. Each other is a fit under a prior whose centre was moved by a random
    draw, as in randomised maximum likelihood. Where the trials decide a hyperparameter the fits
    agree, and where they do not, the fits scatter as the prior does.
    """
    _, low, high, belief, _ = beliefs(data.layout.shape)
    owners = np.tile(np.arange(len(theta)), constants.ENSEMBLE_SIZE - 1)
    draws = rng.standard_t(belief.freedom, (len(owners), len(low)))
    shift = belief.scale * draws.clip(-constants.FARTHEST_DRAW, constants.FARTHEST_DRAW)
    few, modes = _thinned(data).take(owners), theta[owners]
    targets = few.targets._replace(prior_shift=few.targets.prior_shift + torch.from_numpy(shift))
    starts = np.clip(modes + shift, low, high)
    fits = _climb_in_batches(starts, few._replace(targets=targets), constants.COLD_STEPS)[0]

    # A draw from the posterior is about p / 2 below the mode in log likelihood. A fit that is
    # twice as far below, on all trials, is drawn towards the mode until it is not.
    least, far = (log_likelihoods(theta, data) - len(low))[owners], np.arange(len(owners))
    for _ in range(constants.HALVINGS):
        if len(far):
            far = far[~(log_likelihoods(fits[far], data.take(owners[far])) >= least[far])]
            fits[far] = (fits[far] + modes[far]) / 2
    fits[far] = modes[far]
    return np.vstack([theta, fits]).reshape(-1, *theta.shape)


@torch.no_grad()
def log_likelihoods(theta: Array, data: TrainingData) -> Array:
    def of(rows: Array) -> Array:
        likelihood = MarginalLikelihood(Hyperparameters(data.layout, theta[rows]), data.take(rows))
        return likelihood.log_likelihood(likelihood.sites()).numpy()

    return np.concatenate([of(rows) for rows in _batches(data)])


def _batches(data: TrainingData) -> list[Array]:
    count, n = data.targets.unit.shape
    return np.array_split(np.arange(count), -(-count * n * n // _BATCH_ELEMENTS))


def fit_at_noise(data: TrainingData, output: int, log_noise: float) -> Array:
    """``(p,)`` for one output, given its noise; kept smooth, as wiggles could hide noise."""
    shape = data.layout.shape
    place, low, high, belief, _ = beliefs(shape)
    low, high = low.copy(), high.copy()
    low[place["log_noise"].start] = high[place["log_noise"].start] = log_noise
    low[place["log_lengthscale"]] = belief.centre[place["log_lengthscale"]]
    low[place["ard_offset"]] = -belief.scale[place["ard_offset"]]
    high[place["input_warp"]] = 2 * belief.scale[place["input_warp"]]
    low[place["input_warp"]] = -high[place["input_warp"]]
    starts = np.clip([starting_point(shape, variant) for variant in (0, 2)], low, high)
    own = data.take(np.full(len(starts), output))
    theta, losses = _climb(starts, own, constants.WARM_STEPS, (low, high))
    return theta[losses.argmin()]


def _thinned(data: TrainingData) -> TrainingData:
    """Return at most `COLD_ROWS` of the trials, spread evenly over the study."""
    n = data.targets.unit.shape[1]
    return data.sample(np.linspace(0, n - 1, min(n, constants.COLD_ROWS)).round().astype(int))


def _climb_in_batches(theta: Array, data: TrainingData, steps: int) -> tuple[Array, Array]:
    bounds = beliefs(data.layout.shape).low, beliefs(data.layout.shape).high
    found = [_climb(theta[rows], data.take(rows), steps, bounds) for rows in _batches(data)]
    fits, losses = zip(*found, strict=True)
    return np.concatenate(fits), np.concatenate(losses)


def _climb(
    theta: Array, data: TrainingData, steps: int, bounds: tuple[Array, Array]
) -> tuple[Array, Array]:
    hyperparameters = Hyperparameters(data.layout, theta, data.targets.unit.shape[1])
    with torch.no_grad():
        sites = MarginalLikelihood(hyperparameters, data).sites()

    def loss(points: Array, rows: Array) -> tuple[Array, Array]:
        everyone = len(rows) == len(theta)
        own_sites = sites if everyone else Sites(*(field[rows] for field in sites))
        parameters = hyperparameters.assign(points)
        with torch.enable_grad():
            likelihood = MarginalLikelihood(hyperparameters, data if everyone else data.take(rows))
            log_prior = hyperparameters.log_prior(likelihood.targets.prior_shift)
            log_posterior = likelihood.log_likelihood(own_sites) + log_prior
            gradients = torch.autograd.grad(log_posterior.sum(), parameters)
        return -log_posterior.detach().numpy(), -torch.cat(gradients, dim=1).numpy()

    # Steps in proportion to the priors' scales would overshoot where those are widest.
    return descend(
        loss, theta, bounds, 0.7 * beliefs(data.layout.shape).flexible.scale ** 0.7, steps
    )
