"""A small Gaussian process for the forecasts of learning curves.

    y = features · w + g(x) + e,    var g = rho sigma^2,    var e = (1 - rho) sigma^2

A study has one for each rung of steps, often on two or three curves, which are too few to fit
hyperparameters to. So it averages over a grid of ``sigma`` and ``rho``, in closed form.
"""

from __future__ import annotations

from itertools import product

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from optuna_statfilter.problem.constants import RESIDUAL_SIZES, SHARES_BY_PARAMETERS
from optuna_statfilter.problem.observations import Array

_SIZES, _SHARES = np.array(list(product(RESIDUAL_SIZES, SHARES_BY_PARAMETERS))).T
_LOG_PRIOR = np.log([RESIDUAL_SIZES[size] for size in _SIZES])
_HARMONICS = np.arange(1, 4)


def similarity(a: Array, b: Array) -> Array:
    """Return ``(N, n)`` the correlation of ``g`` between points in the unit cube.

    Half is a sum of one effect for each parameter, which few trials can show in many dimensions.
    """
    if not (d := a.shape[1]):
        return np.ones((len(a), len(b)))
    weights = 1 / _HARMONICS / np.sqrt(d * (_HARMONICS**-2.0).sum())
    angles = (np.pi / 2 * x[..., None] * _HARMONICS for x in (a, b))
    first, second = (
        np.hstack([weights * np.cos(angle), weights * np.sin(angle)]).reshape(len(angle), -1)
        for angle in angles
    )
    return (first @ second.T + np.exp(-8 / d * cdist(a, b, "sqeuclidean"))) / 2


class Regression:
    """The posterior, given the ``correlation (n, n)`` of ``g``, ``features (n, p)`` and ``y (n,)``.

    Rasmussen and Williams (2006), section 2.7. A prediction's mean is linear, and its variance is
    quadratic, in the vector of its correlations and features; so the grid is averaged over once.

    Args:
        sds: ``(p,)`` of the prior on ``w``. The intercept has a vague one.
        size: What ``sigma`` is expected to be a share of.

    Attributes:
        slopes: ``(p,)`` the posterior mean of ``w``.
    """

    def __init__(
        self, correlation: Array, features: Array, y: Array, sds: Array, size: float
    ) -> None:
        self._centre, self._level, n = features.mean(axis=0), y.mean(), len(y)
        sds, total = np.append(10 * size, sds), (size * _SIZES)[:, None] ** 2
        # In the eigenvectors of the correlation, every member of the grid has a diagonal noise.
        eigenvalues, rotation = np.linalg.eigh(correlation)
        design = rotation.T @ self._vector(np.empty((n, 0)), features) * sds
        y, smooth = (y - self._level) @ rotation, total * _SHARES[:, None]
        precision = 1 / (smooth * (eigenvalues - 1) + total)  # (G, n)
        weighted = precision[..., None] * design  # (G, n, p + 1)
        information = design.T @ weighted + np.eye(len(sds))
        weights = np.linalg.solve(information, (y @ weighted)[..., None])[..., 0]
        residuals = y - weights @ design.T
        misfit = (precision * residuals**2 - np.log(precision)).sum(axis=1)
        misfit += np.square(weights).sum(axis=1) + np.linalg.slogdet(information)[1]
        posterior = softmax(_LOG_PRIOR - misfit / 2)

        means = np.hstack([smooth * (precision * residuals) @ rotation.T, weights * sds])
        self._mean, self._prior_variance = posterior @ means, posterior @ total[:, 0]
        self.slopes = self._mean[n + 1 :]
        own = np.broadcast_to(np.diag(sds), information.shape)
        left = np.concatenate([-smooth[..., None] * (rotation @ weighted), own], axis=1).mT
        # The doubt about w, and the members' disagreement, less what the data explain of g.
        roots = np.linalg.solve(np.linalg.cholesky(information), left)
        roots = np.hstack([roots, (means - self._mean)[:, None]]) * posterior[:, None, None] ** 0.5
        self._form = np.vstack(roots).T @ np.vstack(roots)
        self._form[:n, :n] -= rotation * (posterior @ (smooth**2 * precision)) @ rotation.T

    def predict(self, correlation: Array, features: Array) -> tuple[Array, Array]:
        """Return ``(N,)`` means and variances, given ``(N, n)`` correlations with the data."""
        v = self._vector(correlation, features)
        return self._level + v @ self._mean, self._prior_variance + np.vecdot(v @ self._form, v)

    def _vector(self, correlation: Array, features: Array) -> Array:
        ones = np.ones((len(features), 1))
        return np.concatenate([correlation, ones, features - self._centre], axis=1)
