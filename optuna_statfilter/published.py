"""The method as its authors describe it: particles, a fixed envelope, plain LHD candidates."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from optuna_statfilter.acquisition import AcceptanceProbability
from optuna_statfilter.filter import Filter
from optuna_statfilter.records import Suggestion
from optuna_statfilter.situation import Situation
from optuna_statfilter.surrogate.learner import Learner

_CANDIDATES = 512


class PublishedStrategy:
    def __init__(self) -> None:
        self.whole = Learner()

    def suggest(self, situation: Situation) -> Suggestion:
        scope = situation.whole_space
        surrogate = situation.surrogate(scope, self.whole, particles=True)
        surrogate, standings = situation.outlook(surrogate, scope)
        entries = standings.filter(situation.observations.n_objectives)
        accepted = Filter(entries.h[:0], entries.f[:0])
        for i in np.argsort(standings.rows, kind="stable"):
            accepted = accepted.add(entries.h[i], entries.f[i])
        if entries.f.shape[1] > 1 and (accepted.h == 0).any():
            # With several objectives the infeasible branch is a surface that takes every trial.
            accepted = replace(accepted, h_max=0.0)
        acquisition = AcceptanceProbability(surrogate.model, accepted, draws=4)
        pool = situation.pool(partial(surrogate.score, acquisition))
        with torch.inference_mode():
            pool.add_everywhere(_CANDIDATES)
            point, log_probability = pool.best()
        return Suggestion(point, float(np.exp(min(log_probability, 0))))
