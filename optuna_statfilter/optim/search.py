"""Gather candidates and let the acquisition function choose among them."""

from __future__ import annotations

from functools import partial

import numpy as np

from optuna_statfilter.acquisition.margin import AdaptiveAcceptance
from optuna_statfilter.optim.candidates import Candidates
from optuna_statfilter.optim.refine import Box, climb, solve_surrogate
from optuna_statfilter.optim.region import TrustRegion, distances
from optuna_statfilter.optim.surrogate import Surrogate
from optuna_statfilter.problem.design import latin_hypercube
from optuna_statfilter.problem.observations import Array

_GLOBAL = 256
_LOCAL = 48
_RADII = (0.2, 0.04, 0.005)
_MOVED_AT_ONCE = 8
_BACK_OFF = 0.7  # standard deviations inside each limit
_SHARES = np.array([1, 0.9, 0.7, 0.5, 0.25, 0.1])[:, None]
_GRID_STEPS = 3
_FRONT_STARTS = 3


def search(
    candidates: Candidates,
    surrogate: Surrogate,
    acquisition: AdaptiveAcceptance,
    centres: Array,
    region: TrustRegion,
) -> None:
    """Fill ``candidates`` from ``region``, most densely around ``centres (r, d)``."""
    domain, rng = candidates.domain, candidates.rng
    discrete, categorical = domain.grid.discrete, domain.grid.categories > 0
    centres = domain.snap(np.where(np.isnan(centres), rng.random(centres.shape), centres))
    centre, width = centres[0], region.high - region.low
    confined = bool(width.min() < 1)

    def add_neighbours(point: Array) -> None:
        points = domain.neighbours(point, rng)
        same_categories = (points == point)[:, categorical].all(axis=1)
        candidates.add(points[same_categories] if confined else points, point)

    def box_at(point: Array, movable: Array) -> Box:
        return Box(region.low, region.high, domain.movable(point, movable))

    def solve(point: Array, lcb_beta: float, back_off: float) -> Array:
        # Whole numbers are relaxed first; after rounding, the others make up the difference.
        cost = partial(acquisition.cost, lcb_beta=lcb_beta)
        for movable in (~categorical, ~discrete)[: 1 + (discrete & ~categorical).any()]:
            if len((box := box_at(point, movable)).moving):
                point = domain.snap(solve_surrogate(surrogate, cost, point, box, back_off))
        return point

    # Latin hypercubes, everywhere and at three scales around the centres.
    if confined:
        spread = region.low + width * latin_hypercube(_GLOBAL // 2, domain.d, rng)
        candidates.add(np.where(categorical, centre, spread))
    elif candidates.add_everywhere(_GLOBAL):
        return
    radii = np.repeat(_RADII, _LOCAL)[:, None] * width
    steps = (2 * latin_hypercube(len(radii), domain.d, rng) - 1) * radii
    steps *= (rng.random(steps.shape) < _MOVED_AT_ONCE / domain.d) & ~categorical
    around = centres[rng.integers(len(centres), size=len(steps))]
    candidates.add(np.clip(around + steps, region.low, region.high), centre)
    add_neighbours(centre)

    # A cautious and an optimistic solution of the surrogate, and the ways to them.
    leader = candidates.best()[0]
    starts = (centre, leader) if len(centres) == 1 else (leader, candidates.top(8)[-1])
    cautious = solve(starts[0], 0.0, 0.0 if acquisition.bold else _BACK_OFF)
    optimistic = solve(starts[1], 1.0, 0.0)
    ways = [
        cautious + (1 - _SHARES) * (starts[0] - cautious),
        cautious + _SHARES * (optimistic - cautious),
    ]
    candidates.add(np.vstack(ways), centre)

    # A front has several gaps and ends, each with its own local optimum.
    for point in rng.permutation(centres)[: _FRONT_STARTS * (len(centres) > 1)]:
        nearby = domain.snap(point + 0.02 * rng.standard_normal(domain.d) * ~categorical)
        candidates.add(solve(nearby, 0.0, _BACK_OFF)[None], point)

    # Uphill on the acquisition itself: over the grid, then over the floats.
    for _ in range(_GRID_STEPS if discrete.any() else 0):
        add_neighbours(leader := candidates.best()[0])
        if (candidates.best()[0] == leader).all():
            break
    best = candidates.best()[0]
    if len((box := box_at(best, ~discrete)).moving):
        nearest = distances(candidates.tried, domain.used(best[None])[0], categorical).min()
        footholds = np.unique([best, optimistic, leader], axis=0)
        candidates.add(climb(candidates.score, footholds, box, max(0.3 * nearest, 1e-6)), best)
