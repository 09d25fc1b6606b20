"""One output's hyperparameters: their order in a flat vector, their priors and their bounds."""

from __future__ import annotations

import math
from functools import cache, partial
from typing import NamedTuple

import gpytorch
import numpy as np
import torch
from gpytorch.priors import Prior
from torch import Tensor
from torch.distributions import StudentT

from optuna_statfilter.models.constants import NOISE_FLOOR
from optuna_statfilter.problem.observations import Array


class Belief(NamedTuple):
    """Independent Student-t densities, truncated to bounds; each field has one entry for each."""

    centre: Array
    scale: Array
    freedom: Array
    low: Array
    high: Array


@cache
def beliefs(d: int) -> dict[str, Belief]:
    """By name. Tails are heavy, so that a few trials can overrule any of them."""
    rows = {
        # centre, scale, degrees of freedom, low, high
        # Distances in a cube grow with the root of its dimension.
        "log_lengthscale": [(math.log(0.5 * math.sqrt(d)), 1.5, 4, -4.5, 5)],
        # Parameters matter about equally, but any one may not matter at all.
        "ard_offset": [(0, 0.45, 2, -4, 8)] * d,
        # Warps start at the identity, because with few trials they can explain anything.
        "input_warp": [(0, 0.5, 2, -7, 7)] * d,
        # An exact polynomial needs weights that differ by many orders of magnitude.
        "trend": [(0, 5, 4, -25, 20)] * 4,
        # Towards a logarithm at the low end, and at the high end.
        "output_warp": [(0, 0.6, 2, 0, 16)] * 2,
        # Most simulators are exact. A pruned trial's estimated value has more noise.
        "log_noise": [(-23, 6, 4, math.log(NOISE_FLOOR), 2), (-3, 2, 4, -10, 3)],
        # Used only by outputs with signs, whose scale cannot be profiled out.
        "log_amplitude": [(0, 2, 4, -4, 12)],
    }
    return {name: Belief(*np.array(table, dtype=float).T) for name, table in rows.items()}


@cache
def flat_belief(d: int) -> Belief:
    return Belief(*map(np.concatenate, zip(*beliefs(d).values(), strict=True)))


@cache
def slices(d: int) -> dict[str, slice]:
    """Where each hyperparameter lies in the flat vector ``theta (..., p)``."""
    ends = np.cumsum([0, *(len(belief.centre) for belief in beliefs(d).values())]).tolist()
    return {name: slice(*ends[i : i + 2]) for i, name in enumerate(beliefs(d))}


class StudentTPrior(Prior, StudentT):
    def __init__(self, belief: Belief) -> None:
        torch.nn.Module.__init__(self)
        df, loc, scale = map(torch.from_numpy, (belief.freedom, belief.centre, belief.scale))
        StudentT.__init__(self, df, loc, scale, validate_args=False)
        self._transform = None


@cache
def prior(d: int, name: str | None = None) -> StudentTPrior:
    """Of one hyperparameter, or of the flat vector."""
    with torch.inference_mode(False):
        return StudentTPrior(beliefs(d)[name] if name else flat_belief(d))


def register(module: gpytorch.Module, names: tuple[str, ...], d: int, theta: Array) -> None:
    """Give ``module`` these hyperparameters, at their values in ``theta (B, p)``, and priors."""
    assign(module, names, d, theta)
    for name in names:
        module.register_prior(f"{name}_prior", prior(d, name), partial(_parameter, name))


def assign(module: gpytorch.Module, names: tuple[str, ...], d: int, theta: Array) -> None:
    for name in names:
        values = torch.from_numpy(theta[:, slices(d)[name]].copy())
        module.register_parameter(name, torch.nn.Parameter(values))


def _parameter(name: str, module: gpytorch.Module) -> Tensor:
    return getattr(module, name)


# Starts for fitting, in the modes that a gradient does not connect:
# (shift of the lengthscale, polynomial trends, additive trend, noise, warp towards a logarithm)
_STARTS = [
    (0.0, 0.0, 0.0, -9.0, 0.0),  # smooth
    (0.0, 0.0, 0.0, -4.0, 3.0),  # noisy and skewed
    (0.5, 8.0, 0.0, -20.0, 0.0),  # nearly a quadratic
    (-1.2, 3.0, 3.0, -9.0, 0.0),  # ripples on a trend
    (0.0, 0.0, 0.0, -14.0, 3.0),  # smooth and skewed
    (0.0, 3.0, 3.0, -4.0, 0.0),  # noise on a trend
]


def starting_point(d: int, variant: int) -> Array:
    shift, polynomial, additive, noise, warp = _STARTS[variant % len(_STARTS)]
    theta, place = flat_belief(d).centre.copy(), slices(d)
    theta[place["log_lengthscale"]] += shift
    theta[place["trend"]] = polynomial, polynomial, polynomial, additive
    theta[place["log_noise"].start] = noise
    theta[place["output_warp"].start] = warp
    return theta
