"""Where the search looks first, before the trials have much to say."""

from __future__ import annotations

import numpy as np

from optuna_statfilter.optim.region import distances
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.strategies import constants
from optuna_statfilter.strategies.state import State


def log_preference(state: State, x: Array, rough: bool) -> Array:
    """Return ``(N,)`` what the score gains away from the edges, and near the user's prior."""
    fading = _fading(state, constants.EDGE_TRIALS)
    # A fraction or a rate that was given a linear range often has its best value at an end.
    exempt = state.categorical | state.domain.grid.plain & rough
    edges = (2 * x.clip(0, 1) - 1) ** 4 @ (constants.EDGE_PENALTY * fading * ~exempt)
    # The lean fades, because in a wide space a fair default beats most trials for a long time.
    weight = constants.PRIOR_WEIGHT * _fading(state, constants.PRIOR_TRIALS)
    if state.prior is None or not weight:
        return -edges
    # As in πBO (Hvarfner et al., 2022): a Student-t about each number, and a cost for a category.
    gaps = np.nan_to_num(state.domain.used(x) - state.prior)
    costs = 2.5 * np.log1p(np.square(gaps / constants.PRIOR_WIDTH) / 4)
    costs = np.where(state.categorical, np.abs(gaps) > 1e-9, costs).sum(axis=1)
    return -edges - weight * trust(state) * costs


def _fading(state: State, trials: int) -> float:
    """Return a weight that falls from 1 to 0 over the first ``trials``."""
    return max(0, 1 - len(state.observations) / trials)


def trust(state: State) -> float:
    """Return the squared share of the other trials that the one nearest to the prior beats."""
    assert state.prior is not None
    data, given = state.observations, ~np.isnan(state.prior)
    nearest = distances(data.x[:, given], state.prior[given], state.categorical[given]).argmin()
    f = np.nan_to_num(data.y[:, : data.n_objectives], nan=np.inf)
    return float((f[nearest] < f).any(axis=1).sum() / max(len(f) - 1, 1)) ** 2
