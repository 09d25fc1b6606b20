"""The method as its authors describe it: particles, a fixed envelope, plain LHD candidates."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from optuna_statfilter.acquisition.acceptance import AcceptanceProbability
from optuna_statfilter.acquisition.filter import Filter
from optuna_statfilter.models.learner import Learner
from optuna_statfilter.problem.observations import Suggestion
from optuna_statfilter.strategies.state import State

_CANDIDATES = 512


class PublishedStrategy:
    def __init__(self) -> None:
        self.whole = Learner()

    def suggest(self, state: State) -> Suggestion:
        region = state.whole_space
        surrogate = state.surrogate(region, self.whole, particles=True)
        surrogate, entries = state.fantasise(surrogate, region)
        filter = entries.filter(state.observations.n_objectives)
        accepted = Filter(filter.h[:0], filter.f[:0])
        for i in np.argsort(entries.rows, kind="stable"):
            accepted = accepted.add(filter.h[i], filter.f[i])
        if filter.f.shape[1] > 1 and (accepted.h == 0).any():
            # With several objectives the infeasible branch is a surface that takes every trial.
            accepted = replace(accepted, h_max=0.0)
        acquisition = AcceptanceProbability(surrogate.model, accepted, draws=4)
        candidates = state.candidates(partial(surrogate.score, acquisition))
        with torch.inference_mode():
            candidates.add_everywhere(_CANDIDATES)
            point, log_probability = candidates.best()
        return Suggestion(point, float(np.exp(min(log_probability, 0))))
