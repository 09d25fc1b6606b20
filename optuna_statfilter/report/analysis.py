"""A surrogate fitted to a study from the outside."""

from __future__ import annotations

import pickle
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats

from optuna_statfilter.acquisition.entries import Entries
from optuna_statfilter.acquisition.filter import Filter
from optuna_statfilter.models.multitask import MultitaskGP
from optuna_statfilter.optim.surrogate import DomainSurrogate
from optuna_statfilter.planning import Planner
from optuna_statfilter.problem.limits import LimitError
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.report.constants import FEWEST_TRIALS, INFLATION, TRIALS_PER_FREEDOM
from optuna_statfilter.runtime import isolated
from optuna_statfilter.strategies.state import State
from optuna_statfilter.study.known import Known
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.space import Space, infer_distributions

# Users ask several questions of one study in a row, and each would make the same fit.
_last_fit: dict[bytes, MultitaskGP] = {}


def model_error(trials: int, inflation: float = INFLATION) -> Any:
    """The distribution of the model's error, in units of its own standard deviation."""
    return stats.t(df=max(2.0, trials / TRIALS_PER_FREEDOM), scale=inflation)


class Analysis:
    def __init__(self, results: Results, space: Space, state: State) -> None:
        self.results, self.space, self.state = results, space, state
        self.observations, self.domain = state.observations, state.domain

    @classmethod
    def of(cls, results: Results) -> Analysis | None:
        """None where the study is too young, or too large, to model.

        Rules are modelled from their recorded values, so that every reader sees the same.
        """
        if np.isfinite(results.f).all(axis=1).sum() < FEWEST_TRIALS:
            return None
        distributions = infer_distributions(results.all_trials)
        try:
            if not Space(distributions).names:
                return None
            with isolated():
                space, state, _ = Planner(Known()).state(results, distributions, {})
        except LimitError:
            return None
        return cls(results, space, state) if len(state.observations) >= FEWEST_TRIALS else None

    @cached_property
    def model(self) -> MultitaskGP:
        key = pickle.dumps((self.observations, self.domain.grid.categories))
        with isolated():
            if key not in _last_fit:
                _last_fit.clear()
                assert isinstance(model := self.state.global_model.model, MultitaskGP)
                _last_fit[key] = model
            return _last_fit[key]

    @cached_property
    def surrogate(self) -> DomainSurrogate:
        return DomainSurrogate(self.model, self.domain, self.observations.n_objectives)

    @cached_property
    def entries(self) -> Entries:
        with isolated():
            return self.state.entries_without_luck(self.surrogate, self.state.whole_space)

    @property
    def filter(self) -> Filter:
        """The study's filter, with the bound that its last suggestion had."""
        return self.entries.filter(self.observations.n_objectives, self.state.progress.h_max)

    @cached_property
    def centre(self) -> Array:
        """The best trial's point, with a value for every parameter."""
        x = self.entries.x if len(self.entries.x) else self.observations.x
        return self.domain.snap(np.nan_to_num(x[0], nan=0.5))

    @cached_property
    def error(self) -> Any:
        return model_error(len(self.observations))

    def probability_within(self, mean: Array, sd: Array) -> Array:
        """``(N, M)`` that each output, with these warped moments, lies within its limits."""
        lower, warp = self.model.lower, self.model.warp
        top, bottom = (warp.forward(limit)[0].numpy() for limit in (lower.new_zeros(1), lower))
        return self.error.cdf((top - mean) / sd) - self.error.cdf((bottom - mean) / sd)
