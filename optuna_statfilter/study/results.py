"""What a study measured, in the user's units and with no model."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Real

import numpy as np
from optuna import Study
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from optuna_statfilter.problem.dominance import nondominated
from optuna_statfilter.problem.feasibility import PLAIN, ConstraintTable
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.study.constraints import Readings
from optuna_statfilter.study.known import Known
from optuna_statfilter.study.rules import rule_values
from optuna_statfilter.study.storage import (
    all_trials,
    is_reporting,
    objective_sd,
    published,
    study_records,
)

Limits = Mapping[str, float | tuple[float, float]]


def signs_of(study: Study) -> Array:
    """Return ``(k,)`` -1 where an objective is maximised, and otherwise 1."""
    return np.array([-1.0 if way == StudyDirection.MAXIMIZE else 1.0 for way in study.directions])


class Results:
    """A study as the sampler and every report see it.

    Args:
        with_running: Count a running trial as far as its learning curves go, like a pruned one.

    Attributes:
        known: The cheap functions that the study's sampler holds, if any.
        finished: The trials that ended in any state, with a row each in ``table``.
        table: The constraints, judged so that a feasible trial is so under every open reading.
        trials: The completed ones, with a row each in ``constraints`` and the arrays below.
        f: ``(n, k)`` objective values.
        signs: ``(k,)`` -1 where an objective is maximised.
    """

    def __init__(
        self,
        study: Study,
        trials: Sequence[FrozenTrial] | None = None,
        known: Known | None = None,
        limits: Limits | None = None,
        with_running: bool = False,
    ) -> None:
        self.study, self.study_name = study, study.study_name
        self.signs = signs_of(study)
        self.known = known or Known.of(study.sampler)
        self.all_trials = all_trials(study) if trials is None else trials
        self.finished = [
            trial
            for trial in self.all_trials
            if trial.state.is_finished() or (with_running and is_reporting(trial))
        ]
        records = study_records(study)
        self.revisions, rules = records.revisions, rule_values(self.finished, records, self.known)
        self.readings = Readings(self.all_trials, self.finished, rules, self.revisions, {})
        self.table = self.readings.safe
        if limits:
            pairs = {name: self._as_pair(name, limit) for name, limit in limits.items()}
            self.readings = Readings(self.all_trials, self.finished, rules, self.revisions, pairs)
        self.complete = np.array([t.state == TrialState.COMPLETE for t in self.finished], bool)

        self.trials = [self.finished[row] for row in np.flatnonzero(self.complete).tolist()]
        self.numbers = np.array([trial.number for trial in self.trials], dtype=int)
        self.f = np.array([t.values for t in self.trials], dtype=float).reshape(-1, len(self.signs))
        self._judge_by(self.readings.safe)

    def _judge_by(self, table: ConstraintTable) -> None:
        self.table, self.constraints = table, table[self.complete]
        self.constraint_names, self.feasible = table.names, self.constraints.feasible

    def under(self, table: ConstraintTable) -> Results:
        """Return these results with another table of their constraints."""
        if table is self.table:
            return self
        other = copy.copy(self)
        other._judge_by(table)
        return other

    def for_search(self, number: int) -> Results:
        """Return the results that steer trial ``number``.

        The search follows the likeliest reading. Where that has another best trial than the answer,
        half of the trials aim to be feasible under all readings.
        """
        likeliest = self.under(self.readings.likeliest)
        # The Thue-Morse sequence has no period, so it cannot fall in step with workers' turns.
        takes_turn = number.bit_count() % 2
        if likeliest is self or not takes_turn or np.array_equal(self.best, likeliest.best):
            return likeliest
        # A branch whose trials cannot count has to look infeasible, or the search would stay in it.
        barred = np.isnan(self.table.c) & (likeliest.table.c <= 0)
        return self.under(self.table.failing(barred))

    @property
    def best(self) -> Array:
        """The rows of the best feasible trial or front, as measured."""
        return self.front(self.feasible)

    @cached_property
    def f_sd(self) -> Array:
        """``(n, k)`` the standard errors declared for ``f``; NaN where none was."""
        sd = np.full(self.f.shape, np.nan)
        for row, trial in zip(sd, self.trials, strict=True):
            if len(declared := objective_sd(trial)) in (1, len(row)):
                row[:] = declared
        return sd

    @cached_property
    def objective_names(self) -> list[str]:
        k = len(self.signs)
        numbered = ["objective"] if k == 1 else [f"objective {i}" for i in range(k)]
        return self.study.metric_names or numbered

    @property
    def h(self) -> Array:
        """``(n,)`` total violations; NaN where a constraint was not measured."""
        return self.table.violations[self.complete].sum(axis=1)

    @cached_property
    def slack(self) -> Mapping[str, float]:
        """The sampler's, or for a reader without one, that of the last suggestion."""
        records = (published(trial) for trial in reversed(self.all_trials))
        return self.known.slack or next(filter(None, records), {}).get("slack", {})

    def front(self, among: Array) -> Array:
        """The rows in the mask ``among`` that no other beats: with one objective, the best."""
        rows = np.flatnonzero(among)
        return rows[nondominated((self.f * self.signs)[rows])]

    def column(self, name: str) -> int:
        if name not in self.table.names:
            raise ValueError(f"The study has no constraint {name!r}. It has {self.table.names}.")
        return self.table.names.index(name)

    def curve(self, j: int, objective: int = 0) -> Array:
        """The rows that no other beats in both constraint ``j`` and the objective, by rising c."""
        if objective not in range(len(self.signs)):
            raise ValueError(f"objective must be one of {list(range(len(self.signs)))}.")
        c, f = self.constraints.c, (self.f * self.signs)[:, objective]
        rows = np.flatnonzero((np.delete(c, j, axis=1) <= 0).all(axis=1) & (c[:, j] < np.inf))
        return rows[nondominated(np.column_stack([c[:, j], f])[rows])]

    def nearest_miss(self) -> tuple[int, int]:
        """The row of the least violated trial, and the column most to blame for it."""
        return _least_violated(self.table.violations[self.complete])

    def nearest_unfinished(self) -> tuple[int, int] | None:
        """Likewise in ``table``, among the trials that broke a limit and ended there."""
        rows = np.flatnonzero((self.table.c > 0).any(axis=1) & ~self.complete)
        if not len(rows):
            return None
        row, j = _least_violated(np.nan_to_num(self.table.violations[rows]))
        return int(rows[row]), j

    def _as_pair(self, name: str, limit: object) -> tuple[float, float]:
        """``at_most`` and ``at_least``. A single number replaces the one that ``name`` has."""
        j = self.column(name)
        declared = self.table.limits[self.table.declared[:, j], j]
        has = np.isfinite(declared[-1] if len(declared) else PLAIN).tolist()
        match limit:
            case Real() if has == [True, False] and not np.isnan(float(limit)):
                return float(limit), -np.inf
            case Real() if has == [False, True] and not np.isnan(float(limit)):
                return np.inf, float(limit)
            case (Real() as low, Real() as high) if float(low) <= float(high):
                return float(high), float(low)
        wanted = "a pair (at_least, at_most), as it is a band" if all(has) else "a number"
        raise ValueError(f"The limit of {name!r} must be {wanted}, not {limit!r}.")


def _least_violated(violations: Array) -> tuple[int, int]:
    row = np.lexsort((np.nansum(violations, axis=1), np.isnan(violations).sum(axis=1)))[0]
    return int(row), int(np.nan_to_num(violations[row], nan=5e-324).argmax())
