"""A surrogate fitted to a study from the outside."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import torch

from optuna_statfilter.acquisition.entries import Entries
from optuna_statfilter.models.learner import Learner
from optuna_statfilter.optim.surrogate import Surrogate
from optuna_statfilter.problem.design import keyed_rng
from optuna_statfilter.problem.limits import LimitError
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.runtime import isolated
from optuna_statfilter.strategies.state import State
from optuna_statfilter.study.known import Known
from optuna_statfilter.study.reading import read
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.space import Space, infer_distributions

FEWEST_TRIALS = 5


class Analysis:
    def __init__(self, results: Results, space: Space, state: State) -> None:
        self.results, self.space, self.state = results, space, state
        self.observations, self.domain = state.observations, state.domain

    @classmethod
    def of(cls, results: Results, with_rules: bool = False) -> Analysis | None:
        """None where the study is too young, or too large, to model.

        Rules are modelled from their recorded values, so that every reader sees the same. With
        ``with_rules``, those that the study's sampler holds are called instead.
        """
        if np.isfinite(results.f).all(axis=1).sum() < FEWEST_TRIALS:
            return None
        known = Known(results.known.rules if with_rules else {})
        try:
            space = Space(infer_distributions(results.all_trials))
            if not space.names:
                return None
            observations, domain, tried = read(results, space, known.rules)
        except LimitError:
            return None
        state = State(
            observations, known.applied(domain, space, {}), tried, tried[:0], keyed_rng(0)
        )
        return cls(results, space, state) if len(observations) >= FEWEST_TRIALS else None

    @cached_property
    def surrogate(self) -> Surrogate:
        with isolated():
            return self.state.surrogate(self.state.whole_space, Learner())

    @cached_property
    def entries(self) -> Entries:
        with isolated():
            return self.state.fantasise(self.surrogate, self.state.whole_space)[1]

    @cached_property
    def centre(self) -> Array:
        """The best trial's point, with a value for every parameter."""
        x = self.entries.x if len(self.entries.x) else self.observations.x
        return self.domain.snap(np.nan_to_num(x[0], nan=0.5))

    def in_user_units(self, warped: torch.Tensor) -> Array:
        """``(N, M)`` from ``(1, N, M)``."""
        offset, scale = self.observations.units
        return offset + scale * self.surrogate.model.warp.inverse(warped)[0].numpy()
