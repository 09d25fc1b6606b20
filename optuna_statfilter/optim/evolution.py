"""Search a rough model, which has many maxima, often on a face of the cube, and no fine detail."""

from __future__ import annotations

import numpy as np

from optuna_statfilter.optim import constants
from optuna_statfilter.optim.candidates import Candidates
from optuna_statfilter.problem.domain import Box
from optuna_statfilter.problem.observations import Array


def evolve(candidates: Candidates, centres: Array, box: Box) -> None:
    """Add mutants of ``centres (r, d)``, and then of the best candidates so far."""
    parents = centres[: constants.PARENTS]
    for _ in range(constants.GENERATIONS):
        parents = np.vstack([parents, candidates.top(constants.PARENTS)])
        candidates.add(_mutants(candidates, parents, box), centres[0])
        parents = candidates.best()[0][None]


def _mutants(candidates: Candidates, parents: Array, box: Box) -> Array:
    """A few parameters of each take a step, go to an end of their range, or are drawn anew."""
    (low, high), rng, grid = box, candidates.rng, candidates.domain.grid
    x = parents[rng.integers(len(parents), size=constants.MUTANTS)]
    anew = low + (high - low) * rng.random(x.shape)
    ends = np.where(rng.random(x.shape) < 0.5, low, high)
    sds = [np.maximum(sd * (high - low), 1 / grid.levels) for sd in constants.MUTATION]
    options = [anew, ends, *(x + sd * rng.standard_normal(x.shape) for sd in sds)]
    moves = np.choose(rng.integers(len(options), size=x.shape) * (grid.categories == 0), options)
    count = 1 + rng.poisson(max(constants.MUTATED * x.shape[1] - 1, 1), size=(len(x), 1))
    return np.where(rng.random(x.shape).argsort(axis=1) < count, moves.clip(low, high), x)
