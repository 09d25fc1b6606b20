"""From what trials recorded, and the user has revised, to the table of constraints."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from optuna.distributions import CategoricalDistribution
from optuna.trial import FrozenTrial, TrialState

from optuna_statfilter.problem.branches import Branches
from optuna_statfilter.problem.feasibility import ConstraintTable, excess
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.study.storage import Measurement, Revision, RuleValues, measurements

Column = dict[int, Measurement]  # by the trial's number
_ABSENT = Measurement(math.nan)


def constraint_table(
    trials: Sequence[FrozenTrial], rules: RuleValues, revisions: Sequence[Revision]
) -> ConstraintTable:
    """One row for each of the finished ``trials``."""
    columns: dict[str, Column] = {}
    for trial in trials:
        for name, measurement in measurements(trial).items():
            columns.setdefault(name, {})[trial.number] = measurement
    ruled = {name: {n: Measurement(c) for n, c in row.items()} for name, row in rules.items()}
    for revision in revisions:
        _revise(columns, revision)
        _revise(ruled, revision)

    names = sorted(columns | ruled)
    cells = np.empty((len(trials), len(names), len(_ABSENT)))
    applies = np.ones(cells.shape[:2], dtype=bool)
    history = _History(trials)
    for j, name in enumerate(names):
        column = columns.get(name) or ruled[name]
        cells[:, j] = _as_rows(column, trials)
        if name not in columns:
            applies[:, j] = cells[:, j, 0] != -np.inf
            continue
        _judge_by_newest_limit(cells[:, j], history)
        applies[:, j] = ~history.exempt(np.array([trial.number in column for trial in trials]))
        if name in ruled:
            # A rule that shares its name with a measurement counts where only it is broken.
            rule = _as_rows(ruled[name], trials)
            broken = (rule[:, 0] > 0) & ~(excess(*cells[:, j, :3].T) > 0)
            cells[broken, j], applies[broken, j] = rule[broken], True
    values, at_most, at_least, declared = cells.transpose(2, 0, 1)
    only_rules = frozenset(ruled.keys() - columns.keys())
    return ConstraintTable(names, only_rules, values, at_most, at_least, declared > 0, applies)


def worse(a: Measurement, b: Measurement) -> Measurement:
    """The one nearer to breaking its limit, or further beyond it; any value rather than NaN."""
    return a if math.isnan(b.value) or excess(*a[:3]) >= excess(*b[:3]) else b


def _as_rows(column: Column, trials: Sequence[FrozenTrial]) -> Array:
    rows = [field for trial in trials for field in column.get(trial.number, _ABSENT)]
    return np.array(rows, dtype=float).reshape(len(trials), len(_ABSENT))


def _revise(columns: dict[str, Column], revision: Revision) -> None:
    old = columns.pop(revision.name, {})
    if later := {number: cell for number, cell in old.items() if not revision.covers(number)}:
        columns[revision.name] = later
    if revision.drop:
        return
    for number in old.keys() - later.keys():
        cell = old[number]._replace(value=old[number].value + revision.shift)
        new = columns.setdefault(revision.name if revision.rename is None else revision.rename, {})
        new[number] = worse(new[number], cell) if number in new else cell


def _judge_by_newest_limit(cells: Array, history: _History) -> None:
    """Replace the limits in ``cells (n, 4)``, unless they vary with the parameters."""
    values, limits, declared = cells[:, 0], cells[:, 1:3], cells[:, 3] > 0
    rows = np.flatnonzero(declared)
    labels = [tuple(pair) for pair in limits[rows].tolist()]
    distinct = len(set(labels))
    if distinct < 2 or distinct > max(2, len(rows) / 2) or history.decide(rows, labels):
        return
    (first_most, first_least), (most, least) = labels[0], labels[-1]
    if most < first_most or least > first_least:
        # A plain value has unknown units, so nothing shows that it meets the tighter limit.
        values[~declared & (values <= 0)] = np.nan
    limits[rows] = most, least


class _History:
    """The trials' branches, which are worked out only if a constraint needs them."""

    def __init__(self, trials: Sequence[FrozenTrial]) -> None:
        self._trials = trials
        self._complete = np.array([t.state == TrialState.COMPLETE for t in trials], dtype=bool)

    def exempt(self, reported: Array) -> Array:
        # Only a completed trial shows its whole branch, and that it left a constraint out.
        exempt = np.zeros(len(reported), dtype=bool)
        if not reported[self._complete].all():
            exempt[self._complete] = self._of_complete.exempt(reported[self._complete])
        return exempt

    def decide(self, rows: Array, labels: Sequence[tuple[float, ...]]) -> bool:
        return _branches([self._trials[row] for row in rows]).decide(np.arange(len(rows)), labels)

    @cached_property
    def _of_complete(self) -> Branches:
        return _branches([t for t in self._trials if t.state == TrialState.COMPLETE])


def _branches(trials: Sequence[FrozenTrial]) -> Branches:
    params = [
        {name: d.to_internal_repr(trial.params[name]) for name, d in trial.distributions.items()}
        for trial in trials
    ]
    distributions = {name: d for trial in trials for name, d in trial.distributions.items()}
    choices = {
        name: len(d.choices)
        for name, d in distributions.items()
        if isinstance(d, CategoricalDistribution)
    }
    return Branches(params, choices)
