"""With no slope to follow, go to an empty place that is probably feasible."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from optuna_statfilter.acquisition.acceptance import AcceptanceProbability
from optuna_statfilter.acquisition.entries import violations
from optuna_statfilter.acquisition.filter import Filter
from optuna_statfilter.optim.filling import log_emptiness
from optuna_statfilter.optim.surrogate import evaluate
from optuna_statfilter.problem.observations import Array, Observations
from optuna_statfilter.strategies import constants
from optuna_statfilter.strategies.state import State, Suggestion


def has_no_slope(state: State) -> bool:
    data = state.observations
    k = data.n_objectives
    flat = all(len(np.unique(f[~np.isnan(f)])) < 2 for f in data.y[:, :k].T)
    restoring = (violations(data) > 0).all() and np.isfinite(data.y[:, k:]).any()
    return bool(_blind(data).any() or (flat and not restoring))


def explore(state: State) -> Suggestion:
    data = state.observations
    if (blind := _blind(data)).any():
        state = replace(state, observations=data.select(np.flatnonzero(~blind)))
    nothing = torch.from_numpy(np.empty((0, data.n_objectives)))
    feasible = AcceptanceProbability(state.global_model, Filter(nothing[:, 0], nothing, h_max=0.0))

    def score(x: Array) -> Array:
        emptiness = log_emptiness(state.domain.used(x), state.tried.x)
        return constants.FILL_FEASIBILITY * evaluate(feasible, x) + emptiness

    candidates = state.candidates(score)
    candidates.add_everywhere(constants.FILL_CANDIDATES)
    return Suggestion(candidates.best()[0])


def _blind(data: Observations) -> Array:
    """``(M,)`` constraints that have only ever failed, and never said by how much."""
    constraints = np.arange(data.y.shape[1]) >= data.n_objectives
    return ((data.y == np.inf) | np.isnan(data.y)).all(axis=0) & constraints
