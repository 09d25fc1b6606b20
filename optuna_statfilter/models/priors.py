"""One output's hyperparameters: their order in a flat vector, their priors and their bounds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import gpytorch
import numpy as np
import torch
from gpytorch.priors import Prior
from torch import Tensor
from torch.distributions import Categorical, Distribution, Independent, MixtureSameFamily, StudentT
from torch.distributions.constraints import real

from optuna_statfilter.models import constants
from optuna_statfilter.problem.observations import Array

LOG_NOISE = math.log(constants.NOISE_FLOOR), 2.0  # its bounds


class Shape(NamedTuple):
    """What the prior needs to know of the kernel's inputs."""

    d: int
    ordered: tuple[bool, ...] = ()  # for each category, whether it also has a place on a line
    guides: int = 0  # how many of the last inputs are predictions of earlier studies
    stepped: bool = False  # whether any parameter is discrete
    plain: bool = False  # whether floats on a linear scale are among such parameters
    pooled: bool = False  # whether any two parameters offer the same categories


class Belief(NamedTuple):
    """Independent Student-t densities; each field has one entry for each hyperparameter."""

    centre: Array
    scale: Array
    freedom: Array
    skew: Array | float = 1.0  # how many times as wide the half above the centre is


def _table(shape: Shape) -> dict[str, list[tuple[tuple[float, ...], ...]]]:
    """For each hyperparameter: its bounds, its flexible density and its stiff one.

    A density is a centre, a scale, the degrees of freedom and any skew. The flexible ones have
    heavy tails, so that a few trials of an exact, smooth function can overrule them. On a rough
    function that would fit luck, and the stiff ones predict better.
    """
    d, log = shape.d, math.log
    return {
        # Distances in a cube grow with the root of its dimension.
        "log_lengthscale": [((-4.5, 5), (log(0.5 * d**0.5), 1.5, 4), (log(0.3 * d**0.5), 0.4, 10))],
        # Parameters matter about equally, or not at all. The stiff prior expects many idle ones.
        "ard_offset": [((-4, 8), (0, 0.45, 2), (0, 0.6, 4, 2.5))] * (d - shape.guides)
        + [((-4, 8), *[(-0.4, 0.7, 4)] * 2)] * shape.guides,
        # Warps start at the identity, because with few trials they can explain anything.
        "input_warp": [((-7, 7), (0, 0.5, 2), (0, 0.4, 10))] * d,
        # An exact polynomial needs weights that differ by many orders of magnitude. A rough
        # function is mostly a sum of one effect for each parameter.
        "trend": [((-25, 20), (0, 5, 4), (centre, 0.7, 10)) for centre in (0, -1, -1, 2)]
        + [((-25, 20), *[(0, 3, 4)] * 2)] * shape.pooled,
        # Numbers listed as categories keep to their order, unless the trials say otherwise.
        "log_category_size": [
            ((-6, 3), *[(-1.2, 0.7, 4) if ordered else (0, 0.3, 4)] * 2)
            for ordered in shape.ordered
        ],
        # A setting such as a momentum or a weight decay has most of its effect near an end.
        "end_warp": [((0, 1), (0, 0.1, 2), (0.45, 0.1, 10))] * shape.plain,
        # Towards a logarithm at the low end, and at the high end.
        "output_warp": [((0, 16), (0, 0.6, 2), (0, 1.2, 2))] * 2,
        # Most simulators are exact. The second is the scale of a pruned trial's doubt.
        "log_noise": [
            (LOG_NOISE, (-23, 6, 4), (-5, 1.5, 10)),
            ((-10, 3), (-1, 1, 4), (-1, 1, 4)),
        ],
        # The noise is about the same everywhere, but may grow steeply along any one parameter.
        "noise_slope": [((-12, 12), *[(0, 0.7, 2)] * 2)] * d,
        # Used only by outputs with signs or standard errors, whose scale cannot be profiled out.
        "log_amplitude": [((-4, 12), (0, 2, 4), (0, 2, 4))],
    }


class Beliefs(NamedTuple):
    """Over the flat vector ``theta (..., p)``, in which ``slices`` places each hyperparameter."""

    slices: dict[str, slice]
    low: Array
    high: Array
    flexible: Belief
    stiff: Belief


@lru_cache
def beliefs(shape: Shape) -> Beliefs:
    table = _table(shape)
    ends = np.cumsum([0, *map(len, table.values())]).tolist()
    rows = [row for rows in table.values() for row in rows]
    bounds, *densities = zip(*rows, strict=True)
    flexible, stiff = (Belief(*np.array([Belief(*row) for row in part]).T) for part in densities)
    low, high = np.array(bounds, dtype=float).T
    slices = {name: slice(*ends[i : i + 2]) for i, name in enumerate(table)}
    return Beliefs(slices, low, high, flexible, stiff)


class SkewedStudentT(Distribution):
    """Two halves of Student-t densities, of which the upper is ``skew`` times as wide."""

    support = real

    def __init__(self, loc: Tensor, scale: Tensor, df: Tensor, skew: Tensor) -> None:
        super().__init__(loc.shape, validate_args=False)
        self.loc, self._skew = loc, skew
        self._even = StudentT(df, loc, scale, validate_args=False)

    def log_prob(self, value: Tensor) -> Tensor:
        folded = value - (value - self.loc).clamp(min=0) * (1 - 1 / self._skew)
        return self._even.log_prob(folded) - ((1 + self._skew) / 2).log()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        size = (self._even.sample(torch.Size(sample_shape)) - self.loc).abs()
        above = torch.rand_like(size) < self._skew / (1 + self._skew)
        return self.loc + size * torch.where(above, self._skew, -1.0)


class MixturePrior(Prior, MixtureSameFamily):
    """Flexible or stiff as a whole, so that each output's trials choose between the two.

    Args:
        log_odds: The log of the stiff component's height at its mode over the flexible one's. A
            point estimate compares heights, so with equal weights it would favour the narrower.
    """

    def __init__(self, log_odds: float, *components: Belief) -> None:
        torch.nn.Module.__init__(self)
        halves = SkewedStudentT(*torch.from_numpy(np.array(components).swapaxes(0, 1)))
        each = Independent(halves, 1, validate_args=False)
        logits = halves.loc.new_tensor([0.0, log_odds]) - each.log_prob(halves.loc)
        odds = Categorical(logits=logits, validate_args=False)
        MixtureSameFamily.__init__(self, odds, each, validate_args=False)
        self._transform = None

    def is_stiff(self, theta: Array) -> Array:
        """``(...)`` whether that component explains more of the density at ``theta (..., p)``."""
        each = self.component_distribution.log_prob(torch.from_numpy(theta)[..., None, :])
        return (each + self.mixture_distribution.logits).argmax(dim=-1).numpy() == 1


def prior(shape: Shape, n: int = 0) -> MixturePrior:
    """For a model of ``n`` trials."""
    first, last, rate = constants.STIFF_GROWTH
    growth = rate * (min(max(n, first), last) - first) if shape.stepped else 0.0
    base = constants.STIFF_LOG_ODDS[shape.stepped] + constants.STIFF_PER_PARAMETER * shape.d
    return _mixture(shape, base + growth)


@lru_cache
def _mixture(shape: Shape, log_odds: float) -> MixturePrior:
    with torch.inference_mode(False):
        return MixturePrior(log_odds, beliefs(shape).flexible, beliefs(shape).stiff)


def assign(module: gpytorch.Module, names: tuple[str, ...], shape: Shape, theta: Array) -> None:
    """Give ``module`` these hyperparameters, at their values in ``theta (B, p)``."""
    for name in names:
        values = torch.from_numpy(theta[:, beliefs(shape).slices[name]].copy())
        module.register_parameter(name, torch.nn.Parameter(values))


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


def starting_point(shape: Shape, variant: int | None) -> Array:
    """In one of the flexible modes; for None, in the stiff one."""
    if variant is None:
        return beliefs(shape).stiff.centre.copy()
    shift, polynomial, additive, noise, warp = _STARTS[variant % len(_STARTS)]
    theta, place = beliefs(shape).flexible.centre.copy(), beliefs(shape).slices
    theta[place["log_lengthscale"]] += shift
    theta[place["trend"]][:4] = polynomial, polynomial, polynomial, additive
    theta[place["log_noise"].start] = noise
    theta[place["output_warp"].start] = warp
    return theta


def of_a_chance(shape: Shape) -> Array:
    """Return the hyperparameters for an objective that is won or lost.

    A trial tells one bit, which is too little to fit them. A fit calls all of it noise, and a
    search on so flat a model stays where it first won. These let the chance vary as widely as the
    outcomes do, within a fifth of the space's diameter.
    """
    theta, place = beliefs(shape).stiff.centre.copy(), beliefs(shape).slices
    theta[place["log_lengthscale"]] = math.log(0.2 * shape.d**0.5)
    theta[place["trend"]] = -2.0
    theta[place["log_noise"].start] = -0.5
    return theta
