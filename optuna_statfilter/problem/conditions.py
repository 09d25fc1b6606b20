"""Learn from the history when a conditional parameter is in use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from optuna_statfilter.problem.constants import MOST_PARENTS, RETIRED_AFTER, TABLE_ROWS
from optuna_statfilter.problem.observations import Array


class Interval(NamedTuple):
    """``child`` is used only where ``parent`` lies in one of ``intervals (i, 2)``."""

    child: int
    parent: int
    intervals: Array

    def holds(self, x: Array) -> Array:
        values = x[:, self.parent, None]
        return np.any((values >= self.intervals[:, 0]) & (values <= self.intervals[:, 1]), axis=1)


class Table(NamedTuple):
    """Any other condition: ``child`` is used as in the trial whose ``parents`` are nearest."""

    child: int
    parents: list[int]
    trials: KDTree
    used: Array

    def holds(self, x: Array) -> Array:
        return self.used[self.trials.query(np.nan_to_num(x[:, self.parents], nan=-1.0))[1]]


Condition = Interval | Table


def without_unused(x: Array, conditions: Sequence[Condition]) -> Array:
    """``x (N, d)`` with NaN for unused parameters. Parents come before their children."""
    x = x.copy()
    for condition in conditions:
        x[~condition.holds(x), condition.child] = np.nan
    return x


def learn_conditions(
    x: Array, categorical: Array, discrete: Array, order: Sequence[int]
) -> list[Condition]:
    """Conditions that explain the NaNs in completed trials ``x (n, d)``, oldest first.

    A wrong guess does little harm: the parameter still gets a value, and the trial refutes it.

    Args:
        order: The parameters, as the objective asks for them.
    """
    present = ~np.isnan(x)
    counts = present.sum(axis=0)
    conditions: list[Condition] = []
    for position, child in enumerate(order):
        used = present[:, child]
        if used.all() or not used.any():
            continue
        parents = np.flatnonzero(present[used].all(axis=0) & (counts > counts[child])).tolist()
        parents.sort(key=lambda i: (not categorical[i], not discrete[i]))
        options = [_tightest(x, used, child, parent, categorical[parent]) for parent in parents]
        # Any coincidence separates the trials before an edit of the objective from those after.
        edited = np.count_nonzero(np.diff(used)) == 1
        if edited:
            options = [option for option in options if discrete[option.parent]]
        found = _explain(x, ~used, options, most=1 if edited else MOST_PARENTS)
        if not found and edited and not used[-RETIRED_AFTER:].any():
            found = [Interval(child, child, np.empty((0, 2)))]
        conditions += found if found or edited else _table(x, used, child, list(order[:position]))
    return conditions


def _tightest(x: Array, used: Array, child: int, parent: int, categorical: bool) -> Interval:
    seen, others = np.unique(x[used, parent]), x[~used, parent]
    if categorical:
        return Interval(child, parent, seen[:, None] + [-1e-9, 1e-9])
    low = (seen[0] + others[others < seen[0]].max(initial=-np.inf)) / 2
    high = (seen[-1] + others[others > seen[-1]].min(initial=np.inf)) / 2
    return Interval(child, parent, np.array([[low, high]]))


def _explain(x: Array, unused: Array, options: list[Interval], most: int) -> list[Interval]:
    """Up to ``most`` options that together rule out every unused row; none if that fails."""
    chosen: list[Interval] = []
    rows = x[unused]
    while options and len(rows) and len(chosen) < most:
        chosen.append(min(options, key=lambda option: option.holds(rows).sum()))
        rows = rows[chosen[-1].holds(rows)]
    return [] if len(rows) else chosen


def _table(x: Array, used: Array, child: int, earlier: list[int]) -> list[Table]:
    """On the few of ``earlier`` that predict best, or else on all; none if even those fail."""
    x = np.nan_to_num(x, nan=-1.0)
    recent, labels = x[-TABLE_ROWS:], used[-TABLE_ROWS:]
    differ = labels[:, None] != labels

    def mistakes(squared: Array) -> float:
        nearest = squared <= squared.min(axis=1, keepdims=True)
        return float(((nearest & differ).sum(axis=1) / nearest.sum(axis=1)).sum())

    def gaps(parent: int) -> Array:
        return np.square(recent[:, parent, None] - recent[:, parent])

    parents: list[int] = []
    squared = np.diag(np.full(len(recent), np.inf))  # each trial is predicted from the others
    while len(parents) < min(MOST_PARENTS, len(earlier)) and mistakes(squared) > 0:
        others = [parent for parent in earlier if parent not in parents]
        parents.append(min(others, key=lambda parent: mistakes(squared + gaps(parent))))
        squared += gaps(parents[-1])
    for chosen in filter(None, (parents, earlier)):
        table = Table(child, chosen, KDTree(x[:, chosen]), used)
        if (table.holds(x) == used).all():
            return [table]
    return []
