"""Small surrogates on made-up data."""

from unittest import mock

import numpy as np
from scipy import stats

from optuna_statfilter.models import constants
from optuna_statfilter.models.hyperparameters import Hyperparameters
from optuna_statfilter.models.layout import Layout
from optuna_statfilter.models.learner import Learner
from optuna_statfilter.models.likelihood import MarginalLikelihood
from optuna_statfilter.models.multitask import MultitaskGP
from optuna_statfilter.models.priors import Shape, beliefs, starting_point
from optuna_statfilter.models.targets import TrainingData
from optuna_statfilter.problem.domain import Axis, Grid
from optuna_statfilter.problem.observations import Observations, Output


def observe(x, *columns, k=1):
    n, outputs = len(x), tuple(Output(str(j)) for j in range(len(columns)))
    y = np.column_stack(columns)
    feasible = (y[:, k:] <= 0).all(axis=1)
    return Observations(
        x,
        y,
        np.full(y.shape, np.nan),
        np.zeros(y.shape),
        feasible,
        np.ones(n, bool),
        np.arange(n),
        outputs,
        k,
    )


def cube(d):
    return Layout(Grid([Axis(0, 1)] * d))


def layout(observations):
    return cube(observations.x.shape[1])


def data(observations):
    return TrainingData.of(observations, layout(observations))


def likelihood_at(theta, observations):
    return MarginalLikelihood(Hyperparameters(layout(observations), theta), data(observations))


def fitted(observations):
    return Learner().point_estimate(observations, layout(observations), len(observations))


def prior_draws(d, count, rng):
    """From the mixture, within the bounds."""
    _, low, high, *components = beliefs(Shape(d))
    densities = [stats.t(c.freedom, c.centre, c.scale) for c in components]
    draws = [t.ppf(rng.uniform(t.cdf(low), t.cdf(high), (count, len(low)))) for t in densities]
    flexible, stiff = (np.prod(t.cdf(high) - t.cdf(low)) for t in densities)
    odds = np.exp(constants.STIFF_LOG_ODDS[0]) * stiff / flexible
    return np.where(rng.random((count, 1)) < 1 / (1 + odds), *draws)


def uncertain(k=1, n=9):
    """Four outputs with different kernels and warps, strong correlations, and much doubt."""
    rng = np.random.default_rng(0)
    x = rng.random((n, 2))
    wave = np.sin(9 * x[:, 0]) * np.cos(5 * x[:, 1])
    observations = observe(
        x, wave, *(s * wave + rng.normal(-0.1, 0.2, n) for s in (-1, 1, -1)), k=k
    )
    theta = starting_point(Shape(2), 0) + np.abs(rng.normal(0, 0.5, (1, 4, 16)))
    theta[..., 0] -= 2
    # Nine trials are too few to prove the correlations.
    with mock.patch.object(constants, "COUPLING_EVIDENCE", -np.inf):
        return observations, theta, MultitaskGP(observations, layout(observations), theta)
