"""Run one trial again, to learn whether a constraint is noisy or only rough."""

from __future__ import annotations

import numpy as np

from optuna_statfilter.acquisition.assurance import assured_values
from optuna_statfilter.optim.constants import ENUMERATED
from optuna_statfilter.strategies import constants
from optuna_statfilter.strategies.state import State, Suggestion


def replicate(state: State) -> Suggestion | None:
    """Suggest the best trial again if only doubt about noise keeps it from being the answer.

    On a grid no neighbours come close enough to settle that doubt, which would cost every later
    trial a margin inside the limit. One replicate settles it, so a study gets no second one.
    """
    data, entries, k = state.observations, state.entries, state.observations.n_objectives
    if len(data) < constants.REPLICATE_AFTER or state.domain.size <= ENUMERATED:
        return None
    if not (entries.feasible and state.global_model.rough):
        return None
    noise, tried = state.global_model.noise, np.nan_to_num(state.tried.x, nan=-1)
    if noise is None or len(np.unique(tried.round(9), axis=0)) < len(tried):
        return None
    if not ((noise.chance > 0) & ~noise.certain)[k:].any():
        return None
    assured = assured_values(noise)[:, k:]
    unsure = noise.data.numbers[((assured > 0) | (assured < data.lower[k:])).any(axis=1)]
    rows = entries.rows[(entries.h == 0) & np.isin(data.numbers[entries.rows], unsure)]
    if not len(rows):
        return None
    point = state.domain.snap(np.nan_to_num(data.x[rows[:1]], nan=0.5))
    return Suggestion(point[0]) if state.domain.allows(point)[0] else None
