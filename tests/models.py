"""Small surrogates on made-up data."""

import numpy as np
from scipy import stats

from optuna_statfilter.models.hyperparameters import prior, starting_point
from optuna_statfilter.models.kernel import Layout
from optuna_statfilter.models.learner import Learner, prepared
from optuna_statfilter.models.multitask import MultitaskGP
from optuna_statfilter.problem.observations import Observations, Output


def observe(x, *columns, k=1):
    n, outputs = len(x), tuple(Output(str(j)) for j in range(len(columns)))
    y = np.column_stack(columns)
    feasible = (y[:, k:] <= 0).all(axis=1)
    return Observations(
        x, y, np.zeros(n, bool), feasible, np.ones(n, bool), np.arange(n), outputs, k
    )


def layout(observations):
    return Layout(np.zeros(observations.x.shape[1], dtype=int))


def data(observations):
    return prepared(observations, layout(observations))


def fitted(observations):
    return Learner().point_estimate(observations, layout(observations))


def prior_draws(d, count, rng):
    belief = prior(d)
    shape = stats.t(belief.freedom, belief.centre, belief.scale)
    return shape.ppf(
        rng.uniform(shape.cdf(belief.low), shape.cdf(belief.high), (count, len(belief.low)))
    )


def uncertain(k=1, n=9):
    """Four outputs with different kernels and warps, strong correlations, and much doubt."""
    rng = np.random.default_rng(0)
    x = rng.random((n, 2))
    wave = np.sin(9 * x[:, 0]) * np.cos(5 * x[:, 1])
    observations = observe(
        x, wave, *(s * wave + rng.normal(-0.1, 0.2, n) for s in (-1, 1, -1)), k=k
    )
    theta = starting_point(2, 0) + np.abs(rng.normal(0, 0.5, (1, 4, 14)))
    theta[..., 0] -= 2
    return observations, theta, MultitaskGP(observations, layout(observations), theta)
