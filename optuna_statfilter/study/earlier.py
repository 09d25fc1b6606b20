"""What is kept of an earlier study. It is read once, and never written to."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from optuna import Study

from optuna_statfilter.problem.observations import Array, Observations, Output
from optuna_statfilter.problem.outputs import to_outputs
from optuna_statfilter.study.constants import FARTHEST_OUTSIDE
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.space import Space


@dataclass(frozen=True)
class EarlierStudy:
    """Plain values with no storage behind them, so that the sampler can still be pickled."""

    name: str
    params: list[dict[str, Any]]
    f: Array  # (n, k) to minimise; NaN unless the trial completed
    constraints: dict[str, Array]
    best: dict[str, Any]  # the best feasible trial's parameters, or else the nearest miss's

    @classmethod
    def of(cls, study: Study) -> EarlierStudy:
        results, best = Results(study), {}
        f = np.full((len(results.finished), len(results.signs)), np.nan)
        f[results.complete] = results.f * results.signs
        if len(front := results.best):
            best = results.trials[front[len(front) // 2]].params
        elif results.trials:
            best = results.trials[results.nearest_miss()[0]].params
        constraints = {n: results.table.signed(j)[0] for j, n in enumerate(results.table.names)}
        params = [dict(trial.params) for trial in results.finished]
        return cls(study.study_name, params, f, constraints, dict(best))

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset().union(*self.params)

    def why_useless(self, names: Collection[str]) -> str | None:
        """For a study with parameters of these ``names``."""
        if not self.best:
            return "has no result"
        return f"shares no parameter with {names}" if self._names.isdisjoint(names) else None

    def observations(self, space: Space, k: int, constraints: Collection[str]) -> Observations:
        """In ``space``: its first ``k`` objectives, and those ``constraints`` that it has."""
        values = np.reshape([space.internal(row) for row in self.params], (-1, len(space.names)))
        x = space.grid.to_unit(values)
        near = ~(np.abs(x - 0.5) > 0.5 + FARTHEST_OUTSIDE).any(axis=1) & ~np.isnan(x).all(axis=1)
        names = [name for name in constraints if name in self.constraints]
        x, f = x[near], self.f[near, :k]
        c = np.reshape([self.constraints[name] for name in names], (len(names), len(values))).T[
            near
        ]
        no = np.zeros(len(x), dtype=bool)
        objectives = [Output(f"objective {i}") for i in range(f.shape[1])]
        y, outputs = to_outputs(x, f, c, no, objectives, [Output(name) for name in names])
        sd, numbers = np.full(y.shape, np.nan), np.arange(len(x))
        return Observations(x, y, sd, np.zeros(y.shape), no, no, numbers, outputs, f.shape[1])
