"""Tell a difference between branches of the space from an edit of the objective.

Both make some trials report other things than the rest. These tests decide what is feasible, so
in doubt they find no branch.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from optuna_statfilter.problem.constants import BEYOND_CHANCE
from optuna_statfilter.problem.observations import Array


class Branches:
    """The parameters of some trials, oldest first.

    Args:
        params: Each trial's parameters, with categories as their indices.
        choices: The number of choices of each categorical parameter.
    """

    def __init__(self, params: Sequence[Mapping[str, Any]], choices: Mapping[str, int]) -> None:
        self._params, self._choices = params, choices

    def exempt(self, reported: Array) -> Array:
        """``(n,)`` the trials of branches that never set a constraint which others always set."""
        always = [rows for rows in self._branches if reported[rows].all()]
        never = [rows for rows in self._branches if not reported[rows].any()]
        if len(always) + len(never) < len(self._branches):
            always, never = (
                [rows for rows in branches if len(rows) >= BEYOND_CHANCE]
                for branches in (always, never)
            )
        exempt = np.zeros(len(reported), dtype=bool)
        for silent in never:
            pairs = (np.sort(np.append(silent, setting)) for setting in always)
            exempt[silent] = any(self.decide(rows, reported[rows].tolist()) for rows in pairs)
        return exempt

    def decide(self, rows: Array, labels: Sequence[Hashable]) -> bool:
        """Whether the parameters of ``rows``, rather than their time, decide their ``labels``."""
        params = [self._params[row] for row in rows]
        columns = {name: [p[name] for p in params] for name in set.intersection(*map(set, params))}
        categories = {name: values for name, values in columns.items() if name in self._choices}
        if _changes(labels) < len(set(labels)):
            # Labels that never return look like edits, and any coincidence could part those.
            return any(
                len(set(values)) == self._choices[name] and _is_function(values, labels)
                for name, values in categories.items()
            )
        if categories and _is_function(list(zip(*categories.values(), strict=True)), labels):
            return True
        return any(
            _is_function(values, labels)
            and (
                2 * len(set(values)) <= len(values)
                or _changes([labels[i] for i in np.argsort(values)]) <= len(set(labels))
            )
            for name, values in columns.items()
            if name not in categories
        )

    @cached_property
    def _branches(self) -> list[Array]:
        """Rows that use the same parameters, and agree on the categories that choose those."""
        used = [frozenset(params) for params in self._params]
        if len(set(used)) < 2:
            return []
        optional = frozenset.union(*used) - frozenset.intersection(*used)
        parents = [name for name in self._choices if self._chooses(name, optional)]
        branches: dict[Hashable, list[int]] = {}
        for row, params in enumerate(self._params):
            branches.setdefault((used[row], *map(params.get, parents)), []).append(row)
        return [np.array(rows) for rows in branches.values()]

    def _chooses(self, parent: str, children: frozenset[str]) -> bool:
        params = [p for p in self._params if parent in p]
        values = [p[parent] for p in params]
        uses = ([child in p for p in params] for child in children)
        return any(len(set(used)) == 2 and _is_function(values, used) for used in uses)


def _changes(labels: Sequence[Hashable]) -> int:
    return sum(a != b for a, b in pairwise(labels))


def _is_function(values: Sequence[Hashable], labels: Sequence[Hashable]) -> bool:
    return len(set(zip(values, labels, strict=True))) == len(set(values))
