"""One iteration of the statistical filter."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from optuna_statfilter.acquisition.acceptance import AcceptanceProbability
from optuna_statfilter.acquisition.entries import violations
from optuna_statfilter.acquisition.filter import Filter
from optuna_statfilter.optim.filling import log_emptiness
from optuna_statfilter.problem.observations import Array, Suggestion
from optuna_statfilter.strategies.adaptive import AdaptiveStrategy
from optuna_statfilter.strategies.published import PublishedStrategy
from optuna_statfilter.strategies.state import State

Strategy = AdaptiveStrategy | PublishedStrategy
STRATEGIES: dict[str, type[Strategy]] = {
    "adaptive": AdaptiveStrategy,
    "published": PublishedStrategy,
}
_FILL_CANDIDATES = 128
_NO_CHANCE = 1e-6


def suggest(state: State, strategy: Strategy) -> Suggestion:
    state = _with_known_objective(_within_reach(state))
    observations = state.observations
    k, y = observations.n_objectives, observations.y
    # A constraint that has only ever failed, and never said by how much, points nowhere.
    blind = ((y == np.inf) | np.isnan(y)).all(axis=0) & (np.arange(y.shape[1]) >= k)
    flat = all(len(np.unique(f[~np.isnan(f)])) < 2 for f in y[:, :k].T)
    restoring = (violations(observations) > 0).all() and np.isfinite(y[:, k:]).any()
    if blind.any() or (flat and not restoring):
        outputs = tuple(o for o, drop in zip(observations.outputs, blind, strict=True) if not drop)
        seeing = replace(observations, y=y[:, ~blind], outputs=outputs)
        return _fill_feasible(replace(state, observations=seeing), strategy)
    suggestion = strategy.suggest(state)
    # Far in the tails a GP's ranking means nothing, and would repeat itself.
    if (suggestion.acceptance or 0) < _NO_CHANCE and (state.entries.h == 0).any():
        return _fill_feasible(state, strategy)
    return suggestion


def _within_reach(state: State) -> State:
    """Only trials that keep to this one's fixed values set the standard to beat."""
    observations, domain = state.observations, state.domain
    eligible = observations.eligible & domain.keeps_fixed(observations.x)
    return replace(state, observations=replace(observations, eligible=eligible))


def _with_known_objective(state: State) -> State:
    known, observations = state.domain.objective, state.observations
    if known is None:
        return state
    k = observations.n_objectives
    offset, scale = observations.units[:, :k]

    def scaled(x: Array) -> Array:
        values = known(x)
        if values.shape[1] != k:
            raise ValueError(f"known_objective must return {k} values, not {values.shape[1]}.")
        return (values - offset) / scale

    y = np.hstack([scaled(observations.x), observations.y[:, k:]])
    observations = replace(observations, y=y, estimated=np.zeros(len(y), dtype=bool))
    return replace(state, observations=observations, domain=replace(state.domain, objective=scaled))


def _fill_feasible(state: State, strategy: Strategy) -> Suggestion:
    """With no slope to follow, go to an empty place that is probably feasible."""
    surrogate = state.surrogate(state.whole_space, strategy.whole)
    nothing = torch.from_numpy(np.empty((0, state.observations.n_objectives)))
    feasible = AcceptanceProbability(surrogate.model, Filter(nothing[:, 0], nothing, h_max=0.0))

    def score(x: Array) -> Array:
        emptiness = log_emptiness(state.domain.used(x), state.tried)
        return 2 * surrogate.score(feasible, x) + emptiness

    candidates = state.candidates(score)
    candidates.add_everywhere(_FILL_CANDIDATES)
    return Suggestion(candidates.best()[0])
