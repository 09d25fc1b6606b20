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

from optuna_statfilter.models.constants import COORDINATES_PER_MOVE, MOVES
from optuna_statfilter.models.hyperparameters import Hyperparameters
from optuna_statfilter.models.likelihood import MarginalLikelihood
from optuna_statfilter.models.priors import beliefs, prior
from optuna_statfilter.models.targets import TrainingData
from optuna_statfilter.problem.observations import Array


class Particles(NamedTuple):
    theta: Array  # (P, M, p)
    log_weight: Array  # (P, M)
    log_likelihood: Array  # (P, M)
    factor: Tensor  # (P, M, n, n)
    diagonal: Tensor  # (P, M, n) the noise that went into the factor

    def effective_size(self) -> Array:
        return 1 / np.square(softmax(self.log_weight, axis=0)).sum(axis=0)


def scatter(modes: Array, count: int, data: TrainingData, rng: np.random.Generator) -> Particles:
    """``count`` particles, spread over the posterior by MCMC from its ``modes (2, M, p)``."""
    theta = np.repeat(modes[:1], count, axis=0)
    return rejuvenate(evaluate(theta, data), data, rng, 5 * MOVES)


def update(
    particles: Particles, data: TrainingData, appended: bool, rng: np.random.Generator
) -> Particles:
    """Move on to ``data``, whose first rows are the old ones if ``appended``."""
    moved = evaluate(particles.theta, data, particles if appended else None)
    # The ratio of marginal likelihoods is the predictive density of what is new.
    gain = moved.log_likelihood - particles.log_likelihood
    moved = moved._replace(log_weight=particles.log_weight + gain)
    if moved.effective_size().min() < len(moved.theta) / 2:
        return rejuvenate(resample(moved, len(moved.theta), rng), data, rng, MOVES)
    return moved


@torch.no_grad()
def evaluate(theta: Array, data: TrainingData, earlier: Particles | None = None) -> Particles:
    """Equally weighted particles at ``theta``, growing the factors of ``earlier`` where valid."""
    P, M, _ = theta.shape
    hyperparameters = Hyperparameters(data.layout, theta.reshape(P * M, -1))
    likelihood = MarginalLikelihood(hyperparameters, data.take(np.tile(np.arange(M), P)))
    sites = likelihood.sites()
    diagonal = (likelihood.noise + sites.variance).unflatten(0, (P, M))
    leading = None
    # New signs revise the old ones' pseudo-observations, and with them the whole matrix.
    if earlier and torch.equal(earlier.diagonal, diagonal[..., : earlier.diagonal.shape[-1]]):
        leading = earlier.factor.flatten(0, 1)
    factor = likelihood.factor(sites, leading)
    scores = likelihood.log_likelihood(sites, factor).nan_to_num(-1e30).reshape(P, M).numpy()
    return Particles(theta, np.zeros((P, M)), scores, factor.unflatten(0, (P, M)), diagonal)


def resample(particles: Particles, count: int, rng: np.random.Generator) -> Particles:
    """Systematic resampling, shuffled so that the outputs' draws are paired at random."""
    cumulative = softmax(particles.log_weight, axis=0).cumsum(axis=0)
    M = cumulative.shape[1]
    positions = (np.arange(count)[:, None] + rng.random(M)) / count
    chosen = (positions[:, None] > cumulative[:-1]).sum(axis=1)
    index = rng.permuted(chosen, axis=0), np.arange(M)
    drawn = Particles._make(field[index] for field in particles)
    return drawn._replace(log_weight=np.zeros((count, M)))


def rejuvenate(
    particles: Particles, data: TrainingData, rng: np.random.Generator, moves: int
) -> Particles:
    """Random-walk Metropolis moves, each on a few coordinates and with a step of random size."""
    belief, density = beliefs(data.layout.shape), prior(data.layout.shape)
    shape = particles.theta.shape
    for _ in range(moves):
        chosen = rng.random(shape) < COORDINATES_PER_MOVE / shape[-1]
        size = belief.flexible.scale * np.exp(rng.uniform(-2.5, 0.7, (*shape[:2], 1)))
        theta = particles.theta + chosen * size * rng.standard_t(2, shape)
        # Reflection at the bounds keeps the proposal symmetric.
        width = belief.high - belief.low
        theta = belief.high - np.abs((theta - belief.low) % (2 * width) - width)
        proposed = evaluate(theta, data)
        old, new = (
            p.log_likelihood + density.log_prob(torch.from_numpy(p.theta)).numpy()
            for p in (particles, proposed)
        )
        rejected = np.nonzero(np.log(rng.random(shape[:2])) >= new - old)
        for name in Particles._fields:
            getattr(proposed, name)[rejected] = getattr(particles, name)[rejected]
        particles = proposed
    return particles
