"""One output's hyperparameters as a flat vector: layout, bounds and prior."""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from optuna_statfilter.problem.observations import Array

NOISE_FLOOR = 1e-11


class Hyperparameters(NamedTuple):
    """Views into ``theta (B, p)``; all but the bends are logarithms."""

    lengthscale: Tensor  # (B, 1) shared by the parameters
    ard_offset: Tensor  # (B, d) each parameter's departure from it
    input_warp: Tensor  # (B, d)
    output_warp: Tensor  # (B, 2) towards a log of the low and of the high end
    trend: Tensor  # (B, 4) weights against the Matérn term
    noise: Tensor  # (B, 2) on every value, and more on estimated ones
    amplitude: Tensor  # (B, 1) used only by outputs whose scale cannot be profiled

    @classmethod
    def of(cls, theta: Tensor) -> Hyperparameters:
        d = (theta.shape[-1] - 10) // 2
        return cls(*theta.split([1, d, d, 2, 4, 2, 1], dim=-1))


class Prior(NamedTuple):
    """Independent Student-t densities, truncated to bounds. Each field is ``(p,)``."""

    centre: Array
    scale: Array
    freedom: Array
    low: Array
    high: Array

    def log_density(self, theta: Array) -> tuple[Array, Array]:
        """The unnormalised log density ``(B,)`` and its gradient ``(B, p)``."""
        offset = theta - self.centre
        width = self.freedom * self.scale**2
        value = -0.5 * (self.freedom + 1) * np.log1p(offset**2 / width)
        return value.sum(axis=-1), -(self.freedom + 1) * offset / (width + offset**2)


@cache
def prior(d: int) -> Prior:
    rows = [
        # centre, scale, degrees of freedom, low, high
        (math.log(0.5 * math.sqrt(d)), 1.5, 4, -4.5, 5),
        *[(0, 0.45, 2, -4, 8)] * d,
        *[(0, 0.5, 2, -7, 7)] * d,
        *[(0, 0.6, 2, 0, 16)] * 2,
        *[(0, 5, 4, -25, 20)] * 4,
        (-23, 6, 4, math.log(NOISE_FLOOR), 2),
        (-3, 2, 4, -10, 3),
        (0, 2, 4, -4, 12),
    ]
    return Prior(*np.array(rows, dtype=float).T)


# Starts for fitting, in the modes that a gradient does not connect:
# (shift of the lengthscale, polynomial trends, additive trend, noise, bend towards a log)
_STARTS = [
    (0.0, 0.0, 0.0, -9.0, 0.0),  # smooth
    (0.0, 0.0, 0.0, -4.0, 3.0),  # noisy and skewed
    (0.5, 8.0, 0.0, -20.0, 0.0),  # nearly a quadratic
    (-1.2, 3.0, 3.0, -9.0, 0.0),  # ripples on a trend
    (0.0, 0.0, 0.0, -14.0, 3.0),  # smooth and skewed
    (0.0, 3.0, 3.0, -4.0, 0.0),  # noise on a trend
]


def starting_point(d: int, variant: int) -> Array:
    lengthscale, polynomial, additive, noise, bend = _STARTS[variant % len(_STARTS)]
    theta = torch.from_numpy(prior(d).centre.copy())
    views = Hyperparameters.of(theta)
    views.lengthscale.add_(lengthscale)
    views.trend[:3], views.trend[3], views.noise[0], views.output_warp[0] = (
        polynomial,
        additive,
        noise,
        bend,
    )
    return theta.numpy()
