"""From what the study holds to the strategy's suggestion."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from optuna_statfilter.problem.observations import Array
from optuna_statfilter.strategies import adaptive, published
from optuna_statfilter.strategies.exploring import explore
from optuna_statfilter.strategies.safety import guarded, is_too_narrow
from optuna_statfilter.strategies.screening import screened
from optuna_statfilter.strategies.state import State, Suggestion

STRATEGIES = {"adaptive": adaptive.suggest, "published": published.suggest}


def suggest(state: State, strategy: str) -> Suggestion:
    state = prepared(state)
    if state.risk:
        state = guarded(state)
        if is_too_narrow(state):
            return explore(state)
    return STRATEGIES[strategy](state)


def prepared(state: State) -> State:
    return screened(_with_known_objective(_within_reach(state)))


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
    modelled = np.arange(y.shape[1]) >= k
    sd, doubt = np.where(modelled, observations.sd, 0.0), observations.doubt * modelled
    observations = replace(observations, y=y, sd=sd, doubt=doubt)
    return replace(state, observations=observations, domain=replace(state.domain, objective=scaled))
