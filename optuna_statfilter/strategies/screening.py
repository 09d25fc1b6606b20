"""Model only the constraints that may bind, so that hundreds cost little more than a dozen."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from optuna_statfilter.optim.constants import MOST_ROWS
from optuna_statfilter.problem.observations import Output
from optuna_statfilter.strategies import constants
from optuna_statfilter.strategies.state import State

OTHERS = "(the other constraints)"


def screened(state: State) -> State:
    """An active-set method: those furthest from binding become one output, their maximum.

    Nothing is lost from the definition of feasible. One that a step breaks shows in that maximum,
    and gets its own model once that step is among the filter's least violated entries.
    """
    data, k = state.observations, state.observations.n_objectives
    least, most = constants.MODELLED
    room = min(int(least * (MOST_ROWS / min(len(data), MOST_ROWS)) ** 2), most)
    # Bands, bare signs and unusual gaps each need a model of their own.
    plain = np.flatnonzero(np.isfinite(data.y[:, k:]).any(axis=0) & np.isinf(data.lower[k:])) + k
    plain = plain[~np.isinf(data.y[:, plain]).any(axis=0)]
    gaps = np.isnan(data.y[:, plain])
    usual = 2 * gaps.sum(axis=1, keepdims=True) > len(plain)
    plain = plain[(gaps == usual).all(axis=0)]
    plain = np.array([j for j in plain if data.outputs[j].name not in state.slack], dtype=int)
    if len(plain) <= room + 1:
        return state

    leading = state.entries.y[: constants.SCREENING_ENTRIES] if len(state.entries.h) else data.y
    spread = np.nanstd(data.y[:, plain], axis=0) + 1e-12
    nearness = np.nanmax(leading[:, plain] / spread, axis=0)
    others = plain[np.argsort(-nearness, kind="stable")[room:]]
    kept = np.setdiff1d(np.arange(len(data.outputs)), others)
    largest = np.arange(len(data)), others[data.y[:, others].argmax(axis=1)]
    tables = data.y, data.sd, data.doubt
    y, sd, doubt = (np.column_stack([table[:, kept], table[largest]]) for table in tables)
    outputs = (*(data.outputs[j] for j in kept), Output(OTHERS))
    return replace(state, observations=replace(data, y=y, sd=sd, doubt=doubt, outputs=outputs))
