"""The method as its authors describe it: particles, a fixed envelope, plain LHD candidates."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
import torch

from optuna_statfilter.acquisition.acceptance import AcceptanceProbability
from optuna_statfilter.acquisition.filter import Filter
from optuna_statfilter.optim.surrogate import evaluate
from optuna_statfilter.strategies import constants
from optuna_statfilter.strategies.state import Progress, State, Suggestion


def suggest(state: State) -> Suggestion:
    # Fit one multivariate GP to the objective and the constraints.
    surrogate, entries = state.fantasise(
        state.particle_model(), state.entries, state.whole_space.box
    )

    # Update the filter. With several objectives its infeasible part would take every trial.
    k = state.observations.n_objectives
    h_max = 0.0 if k > 1 and entries.feasible else constants.PUBLISHED_BOUND
    h, f = torch.from_numpy(entries.h), torch.from_numpy(entries.y[:, :k])
    filter = Filter(h[:0], f[:0], h_max=h_max)
    for i in np.argsort(entries.rows, kind="stable"):
        filter = filter.add(h[i], f[i])

    # Draw fresh candidates, and take the one most likely to be acceptable.
    acquisition = AcceptanceProbability(surrogate, filter, constants.PUBLISHED_DRAWS)
    candidates = state.candidates(partial(evaluate, acquisition))
    with torch.inference_mode():
        candidates.add_everywhere(constants.PUBLISHED_CANDIDATES)
        point, log_probability = candidates.best()
    progress = Progress(seen=len(state.observations), h_max=h_max)
    return Suggestion(point, math.exp(min(log_probability, 0)), progress)
