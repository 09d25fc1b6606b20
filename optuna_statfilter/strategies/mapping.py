"""A step that maps the trade-off between the objective and a constraint with slack."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
import torch

from optuna_statfilter.acquisition.acceptance import AcceptanceProbability
from optuna_statfilter.acquisition.area import AreaMargin
from optuna_statfilter.acquisition.filter import Filter, violation
from optuna_statfilter.optim.search import Search
from optuna_statfilter.optim.surrogate import evaluate
from optuna_statfilter.problem.dominance import nondominated
from optuna_statfilter.strategies import constants
from optuna_statfilter.strategies.state import State, Suggestion


def map_tradeoff(state: State) -> Suggestion | None:
    """On every other turn, and more once the optimum is solved; None if it promises nothing."""
    data, turn = state.observations, len(state.tried)
    bounds = {
        j: state.slack[name] / (output.scale * ratio)
        for j, output in enumerate(data.outputs)
        for name, ratio in ((output.name, 1), (output.lower_name, output.lower_ratio))
        if j and name is not None and name in state.slack and np.isfinite(data.y[:, j]).any()
    }
    every = 2 if state.progress.solved is None else constants.SOLVED_TURNS
    if not (bounds and state.entries.feasible and turn % every):
        return None
    j, h_max = list(bounds.items())[state.rng.integers(len(bounds))]

    # Only that constraint may be violated.
    fitted = state.global_model.relaxing(j)
    surrogate, entries = state.fantasise(fitted, state.entries, state.whole_space.box)
    x, y = np.vstack([data.x, entries.x]), np.vstack([data.y, entries.y])
    usable = np.append(data.eligible & ~data.estimated, np.ones(len(entries.x), dtype=bool))
    each = violation(
        torch.from_numpy(y[:, 1:, None]), torch.from_numpy(data.lower[1:, None])
    ).numpy()
    h, others = each[:, j - 1], np.delete(each, j - 1, axis=1).sum(axis=1)
    rows = np.flatnonzero(usable & (others == 0) & (h <= h_max) & np.isfinite(y[:, 0]))
    rows = rows[nondominated(np.column_stack([h, y[:, 0]])[rows])]
    filter = Filter(torch.from_numpy(h[rows]), torch.from_numpy(y[rows, :1]), h_max=h_max)

    with torch.inference_mode():
        acquisition = AreaMargin(surrogate, filter, data.y, j)
        candidates = state.candidates(partial(evaluate, acquisition))
        slack = torch.from_numpy(h_max * np.eye(len(data.outputs))[j])
        Search(candidates, surrogate, acquisition, state.whole_space.box, slack).run(x[rows], x[:0])
        point = candidates.best()[0]
        if acquisition.probability(surrogate.at(point[None])) < constants.MAPPING_CHANCE:
            return None
        acceptance = evaluate(AcceptanceProbability(fitted, filter), point[None])[0]
    return Suggestion(point, math.exp(min(acceptance, 0)))
