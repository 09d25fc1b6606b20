"""What a study measured, in the user's units and with no model."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial, TrialState

from optuna_statfilter.acquisition.filter import nondominated
from optuna_statfilter.problem.outputs import typical_size
from optuna_statfilter.study.constraints import constraint_table
from optuna_statfilter.study.reading import signs_of
from optuna_statfilter.study.storage import all_trials


class Results:
    """A study's completed trials, one row each.

    Attributes:
        f: ``(n, k)`` objective values.
        c: ``(n, m)`` values of the constraints that still bind; NaN where one was not measured.
        feasible: ``(n,)`` whether every one of them was measured and met.
    """

    def __init__(self, study: Study, trials: Sequence[FrozenTrial] | None = None) -> None:
        self.study_name, self.directions = study.study_name, study.directions
        self.signs = signs_of(self.directions)
        k = len(self.signs)
        numbered = ["objective"] if k == 1 else [f"objective {i}" for i in range(k)]
        self.objective_names = study.metric_names or numbered
        self.all_trials = all_trials(study) if trials is None else trials
        finished = [trial for trial in self.all_trials if trial.state.is_finished()]
        self.constraint_names, c = constraint_table(finished)
        rows = [i for i, trial in enumerate(finished) if trial.state == TrialState.COMPLETE]
        self.trials = [finished[i] for i in rows]
        self.numbers = np.array([trial.number for trial in self.trials], dtype=int)
        self.f = np.array([trial.values for trial in self.trials], dtype=float).reshape(-1, k)
        self.c = c[rows]
        self.feasible = (self.c <= 0).all(axis=1)
        # As the sampler does, measure each constraint by its typical size before adding them up.
        self.excess = np.maximum(self.c, 0) / [typical_size(column) for column in c.T]
        self.h = self.excess.sum(axis=1)

    @cached_property
    def front(self) -> list[FrozenTrial]:
        """The feasible trials that no other beats: with one objective, the best alone."""
        rows = np.flatnonzero(self.feasible)
        return [self.trials[i] for i in rows[nondominated((self.f * self.signs)[rows])]]

    def nearest_miss(self) -> tuple[FrozenTrial, str] | None:
        """With nothing feasible: the least violated trial, and the constraint most to blame."""
        if self.feasible.any() or not self.trials:
            return None
        unmeasured = np.isnan(self.c)
        row = np.lexsort((np.nansum(self.excess, axis=1), unmeasured.sum(axis=1)))[0]
        blame = np.nan_to_num(self.excess[row], nan=5e-324)
        return self.trials[row], self.constraint_names[blame.argmax()]
