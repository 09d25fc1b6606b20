"""What a study measured, in the user's units and with no model."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from optuna import Study
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from optuna_statfilter.problem.dominance import nondominated
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.study.constraints import constraint_table
from optuna_statfilter.study.known import Known
from optuna_statfilter.study.storage import all_trials, rule_values, study_records


class Results:
    """A study as the sampler and every report see it.

    Attributes:
        known: The cheap functions that the study's sampler holds, if any.
        finished: The trials that ended in any state, with a row each in ``table``.
        trials: The completed ones, with a row each in ``constraints`` and the arrays below.
        f: ``(n, k)`` objective values.
        signs: ``(k,)`` -1 where an objective is maximised.
    """

    def __init__(
        self, study: Study, trials: Sequence[FrozenTrial] | None = None, known: Known | None = None
    ) -> None:
        self._study, self.study_name = study, study.study_name
        self.signs = np.where(np.array(study.directions) == StudyDirection.MAXIMIZE, -1.0, 1.0)
        self.known = known or Known.of(study.sampler)
        self.all_trials = all_trials(study) if trials is None else trials
        self.finished = [trial for trial in self.all_trials if trial.state.is_finished()]
        self.revisions, amendments = study_records(study)
        rules = rule_values(self.finished, amendments) | self.known.evaluate(self.finished)
        self.table = constraint_table(self.finished, rules, self.revisions)
        self.complete = np.array([t.state == TrialState.COMPLETE for t in self.finished], bool)

        self.trials = [self.finished[row] for row in np.flatnonzero(self.complete).tolist()]
        self.numbers = np.array([trial.number for trial in self.trials], dtype=int)
        self.f = np.array([t.values for t in self.trials], dtype=float).reshape(-1, len(self.signs))
        self.constraints = self.table[self.complete]
        self.constraint_names = self.table.names
        self.feasible = self.constraints.feasible

    @cached_property
    def objective_names(self) -> list[str]:
        k = len(self.signs)
        numbered = ["objective"] if k == 1 else [f"objective {i}" for i in range(k)]
        return self._study.metric_names or numbered

    @cached_property
    def h(self) -> Array:
        """``(n,)`` total violations; NaN where a constraint was not measured."""
        return self.table.violations[self.complete].sum(axis=1)

    def front(self, among: Array) -> Array:
        """The rows in the mask ``among`` that no other beats: with one objective, the best."""
        rows = np.flatnonzero(among)
        return rows[nondominated((self.f * self.signs)[rows])]

    def nearest_miss(self) -> tuple[int, int]:
        """The row of the least violated trial, and the column most to blame for it."""
        violations = self.table.violations[self.complete]
        row = np.lexsort((np.nansum(violations, axis=1), np.isnan(violations).sum(axis=1)))[0]
        return int(row), int(np.nan_to_num(violations[row], nan=5e-324).argmax())
