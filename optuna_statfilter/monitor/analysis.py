"""A surrogate fitted to a study from the outside."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import torch

from optuna_statfilter.design import keyed_rng
from optuna_statfilter.landscape import Surrogate
from optuna_statfilter.limits import LimitError
from optuna_statfilter.monitor.ledger import Ledger
from optuna_statfilter.records import Array
from optuna_statfilter.runtime import isolated
from optuna_statfilter.situation import Situation
from optuna_statfilter.standings import Standings
from optuna_statfilter.study.reading import read
from optuna_statfilter.study.space import Space, infer_distributions
from optuna_statfilter.surrogate.learner import Learner

FEWEST_TRIALS = 5


class Analysis:
    def __init__(self, ledger: Ledger, space: Space) -> None:
        self.ledger, self.space = ledger, space
        self.observations, self.domain, tried, _ = read(ledger.all_trials, ledger.directions, space)
        self.situation = Situation(self.observations, self.domain, tried, tried[:0], keyed_rng(0))

    @classmethod
    def of(cls, ledger: Ledger) -> Analysis | None:
        """None where the study is too young, or too large, to model."""
        if np.isfinite(ledger.f).all(axis=1).sum() < FEWEST_TRIALS:
            return None
        try:
            space = Space(infer_distributions(ledger.all_trials))
            analysis = cls(ledger, space) if space.names else None
        except LimitError:
            return None
        return analysis if analysis and len(analysis.observations) >= FEWEST_TRIALS else None

    @cached_property
    def surrogate(self) -> Surrogate:
        with isolated():
            return self.situation.surrogate(self.situation.whole_space, Learner())

    @cached_property
    def standings(self) -> Standings:
        with isolated():
            return self.situation.outlook(self.surrogate, self.situation.whole_space)[1]

    @cached_property
    def centre(self) -> Array:
        """The best trial's point, with a value for every parameter."""
        x = self.standings.x if len(self.standings.x) else self.observations.x
        return self.domain.snap(np.nan_to_num(x[0], nan=0.5))

    def in_user_units(self, warped: torch.Tensor) -> Array:
        """``(N, M)`` from ``(1, N, M)``."""
        offset, scale = self.observations.units
        return offset + scale * self.surrogate.model.warp.inverse(warped)[0].numpy()
