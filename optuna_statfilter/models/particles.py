"""Particle learning of the hyperparameters: a new observation is an update, not a refit.

Given their correlation the outputs' kernels are learned apart, so each output has its own weights.
See Gramacy and Polson (2011) and, for the mixed outputs, Pourmohamad and Lee (2016).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from optuna_statfilter.models.hyperparameters import prior
from optuna_statfilter.models.kernel import Inputs, Layout
from optuna_statfilter.models.likelihood import MarginalLikelihood
from optuna_statfilter.models.targets import Targets
from optuna_statfilter.problem.observations import Array

_MOVES = 6
_COORDINATES_PER_MOVE = 3


class Data(NamedTuple):
    layout: Layout
    inputs: Inputs
    targets: Targets


class Particles(NamedTuple):
    theta: Array  # (P, M, p)
    log_weight: Array  # (P, M)
    log_likelihood: Array  # (P, M)
    factor: Tensor  # (P, M, n, n)
    diagonal: Tensor  # (P, M, n) the noise that went into the factor

    def effective_size(self) -> Array:
        return 1 / np.square(softmax(self.log_weight, axis=0)).sum(axis=0)


def scatter(modes: Array, count: int, data: Data, rng: np.random.Generator) -> Particles:
    """``count`` particles, spread over the posterior by MCMC from its ``modes (2, M, p)``."""
    theta = np.repeat(modes[:1], count, axis=0)
    return rejuvenate(evaluate(theta, data), data, rng, 5 * _MOVES)


def update(particles: Particles, data: Data, appended: bool, rng: np.random.Generator) -> Particles:
    """Move on to ``data``, whose first rows are the old ones if ``appended``."""
    moved = evaluate(particles.theta, data, particles if appended else None)
    # The ratio of marginal likelihoods is the predictive density of what is new.
    gain = moved.log_likelihood - particles.log_likelihood
    moved = moved._replace(log_weight=particles.log_weight + gain)
    if moved.effective_size().min() < len(moved.theta) / 2:
        return rejuvenate(resample(moved, len(moved.theta), rng), data, rng, _MOVES)
    return moved


def evaluate(theta: Array, data: Data, earlier: Particles | None = None) -> Particles:
    """Equally weighted particles at ``theta``, growing the factors of ``earlier`` where valid."""
    P, M, _ = theta.shape
    targets = data.targets.take(np.tile(np.arange(M), P))
    evidence = MarginalLikelihood(
        torch.from_numpy(theta.reshape(P * M, -1)), data.layout, data.inputs, targets
    )
    sites = evidence.sites()
    diagonal = (evidence.noise + sites.variance).unflatten(0, (P, M))
    leading = None
    # New signs revise the old ones' pseudo-observations, and with them the whole matrix.
    if earlier and torch.equal(earlier.diagonal, diagonal[..., : earlier.diagonal.shape[-1]]):
        leading = earlier.factor.flatten(0, 1)
    factor = evidence.factor(sites, leading)
    likelihood = evidence.log_likelihood(sites, factor).nan_to_num(-1e30).reshape(P, M).numpy()
    return Particles(theta, np.zeros((P, M)), likelihood, factor.unflatten(0, (P, M)), diagonal)


def resample(particles: Particles, count: int, rng: np.random.Generator) -> Particles:
    """Systematic resampling, shuffled so that the outputs' draws are paired at random."""
    cumulative = softmax(particles.log_weight, axis=0).cumsum(axis=0)
    M = cumulative.shape[1]
    positions = (np.arange(count)[:, None] + rng.random(M)) / count
    chosen = (positions[:, None] > cumulative[:-1]).sum(axis=1)
    index = rng.permuted(chosen, axis=0), np.arange(M)
    drawn = Particles._make(field[index] for field in particles)
    return drawn._replace(log_weight=np.zeros((count, M)))


def rejuvenate(particles: Particles, data: Data, rng: np.random.Generator, moves: int) -> Particles:
    """Random-walk Metropolis moves, each on a few coordinates and with a step of random size."""
    belief = prior(data.layout.d)
    shape = particles.theta.shape
    for _ in range(moves):
        chosen = rng.random(shape) < _COORDINATES_PER_MOVE / shape[-1]
        size = belief.scale * np.exp(rng.uniform(-2.5, 0.7, (*shape[:2], 1)))
        theta = particles.theta + chosen * size * rng.standard_t(2, shape)
        # Reflection at the bounds keeps the proposal symmetric.
        width = belief.high - belief.low
        theta = belief.high - np.abs((theta - belief.low) % (2 * width) - width)
        proposed = evaluate(theta, data)
        old, new = (
            p.log_likelihood + belief.log_density(p.theta)[0] for p in (particles, proposed)
        )
        rejected = np.nonzero(np.log(rng.random(shape[:2])) >= new - old)
        for name in Particles._fields:
            getattr(proposed, name)[rejected] = getattr(particles, name)[rejected]
        particles = proposed
    return particles
