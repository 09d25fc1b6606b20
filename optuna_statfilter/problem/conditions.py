"""Learn from the history when a conditional parameter is in use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from optuna_statfilter.problem.constants import MOST_PARENTS, RETIRED_AFTER
from optuna_statfilter.problem.observations import Array


class Condition(NamedTuple):
    """``child`` is used only where ``parent`` lies in one of ``intervals (i, 2)``."""

    child: int
    parent: int
    intervals: Array

    def holds(self, x: Array) -> Array:
        values = x[:, self.parent, None]
        return np.any((values >= self.intervals[:, 0]) & (values <= self.intervals[:, 1]), axis=1)


def in_use(x: Array, conditions: Sequence[Condition]) -> Array:
    """``(N, d)``. Parents come before their children in ``conditions``."""
    used = np.ones(x.shape, dtype=bool)
    for condition in conditions:
        used[:, condition.child] &= used[:, condition.parent] & condition.holds(x)
    return used


def learn_conditions(x: Array, categorical: Array, discrete: Array) -> list[Condition]:
    """Conditions that explain the NaNs in completed trials ``x (n, d)``, oldest first.

    A wrong guess does little harm: the parameter still gets a value, and the trial refutes it.
    """
    present = ~np.isnan(x)
    counts = present.sum(axis=0)
    conditions = []
    for child in np.argsort(-counts, kind="stable"):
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
            found = [Condition(child, child, np.empty((0, 2)))]
        conditions += found
    return conditions


def _tightest(x: Array, used: Array, child: int, parent: int, categorical: bool) -> Condition:
    seen, others = np.unique(x[used, parent]), x[~used, parent]
    if categorical:
        return Condition(child, parent, seen[:, None] + [-1e-9, 1e-9])
    low = (seen[0] + others[others < seen[0]].max(initial=-np.inf)) / 2
    high = (seen[-1] + others[others > seen[-1]].min(initial=np.inf)) / 2
    return Condition(child, parent, np.array([[low, high]]))


def _explain(x: Array, unused: Array, options: list[Condition], most: int) -> list[Condition]:
    """Up to ``most`` options that together rule out every unused row; none if that fails."""
    chosen: list[Condition] = []
    rows = x[unused]
    while options and len(rows) and len(chosen) < most:
        chosen.append(min(options, key=lambda option: option.holds(rows).sum()))
        rows = rows[chosen[-1].holds(rows)]
    return [] if len(rows) else chosen
