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

    Args:
        sds: ``(p,)`` of the prior on ``w``. The intercept has a flat one.
        size: What ``sigma`` is expected to be a share of.
    """

    def __init__(
        self, correlation: Array, features: Array, y: Array, sds: Array, size: float
    ) -> None:
        self._centre, self._level = features.mean(axis=0), y.mean()
        self._sds = np.append(10 * size, sds)
        # In the eigenvectors of the correlation, every member of the grid has a diagonal noise.
        eigenvalues, self._rotation = np.linalg.eigh(correlation)
        design, y = self._rotation.T @ self._design(features), (y - self._level) @ self._rotation
        self._total = (size * _SIZES)[:, None] ** 2  # (G, 1)
        self._smooth = self._total * _SHARES[:, None]
        self._precision = 1 / (self._smooth * (eigenvalues - 1) + self._total)  # (G, n)
        self._weighted = self._precision[..., None] * design  # (G, n, p + 1)
        information = design.T @ self._weighted + np.eye(design.shape[1])
        self._covariance = np.linalg.inv(information)
        self._weights = (self._covariance @ (y @ self._weighted)[..., None])[..., 0]
        residuals = y - self._weights @ design.T
        self._solved = self._precision * residuals
        misfit = (self._solved * residuals - np.log(self._precision)).sum(axis=1)
        misfit += np.square(self._weights).sum(axis=1) + np.linalg.slogdet(information)[1]
        self._posterior = softmax(_LOG_PRIOR - misfit / 2)

    @property
    def slopes(self) -> Array:
        """``(p,)`` the posterior mean of ``w``."""
        return (self._posterior @ self._weights * self._sds)[1:]

    def predict(self, correlation: Array, features: Array) -> tuple[Array, Array]:
        """Return ``(N,)`` means and variances, given ``(N, n)`` correlations with the data."""
        rotated, design = correlation @ self._rotation, self._design(features)
        means = self._weights @ design.T + self._smooth * (self._solved @ rotated.T)
        left = design - self._smooth[..., None] * (rotated @ self._weighted)
        variances = self._total - self._smooth**2 * (self._precision @ np.square(rotated).T)
        variances += (left @ self._covariance * left).sum(axis=2)
        mean = self._posterior @ means
        return self._level + mean, self._posterior @ (variances + np.square(means - mean))

    def _design(self, features: Array) -> Array:
        """Return the columns of the intercept and of ``w``, scaled to a standard normal prior."""
        return np.column_stack([np.ones(len(features)), features - self._centre]) * self._sds
