"""Weigh whether something that differs between trials follows their parameters or their time.

Each explanation of the trials' labels has a cost: minus the log of the probability that it gives
them. One rules out another where it costs `DECISIVE` less, which is a Bayes factor of 1,000.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from optuna_statfilter.problem.constants import DECISIVE, LEAST_MARGIN, MOST_COMBINED, MOST_PARENTS
from optuna_statfilter.problem.observations import Array


class Parameters(NamedTuple):
    """The parameters of some trials."""

    names: list[str]
    x: Array  # (n, d) with categories as their indices; NaN where a trial has no value
    categorical: Array  # (d,)

    def of(self, rows: Array) -> Parameters:
        """Return those that all of ``rows`` have. Any other may have come with an edit."""
        shared = np.flatnonzero(~np.isnan(self.x[rows]).any(axis=0))
        names = [self.names[i] for i in shared]
        return Parameters(names, self.x[rows][:, shared], self.categorical[shared])


class Explanation(NamedTuple):
    """The label is a function of the ``parents``, and that function may have been edited."""

    cost: float
    parents: list[str]
    cells: Array  # (n,) equal for trials that agree on the parents
    last_edit: int  # the row that shows the newest edit; 0 if none is needed


class Evidence:
    """The explanations of ``labels (n,)``, oldest first: the ranks of at least two values.

    Args:
        since: ``(n,)`` when each trial's worker began. Two versions of a script may search in
            different places, which is no evidence that the place decides the label.

    Attributes:
        by_time: The cost if the label is edited now and then, whatever the parameters.
        by_chance: The cost if the labels come in random order.
    """

    def __init__(self, parameters: Parameters, labels: Array, since: Array | None = None) -> None:
        self._parameters, self._labels = parameters, labels
        self._count = int(labels.max()) + 1
        self.by_time, self.by_chance = self._in_sequence(labels), _in_any_order(labels)
        if since is not None:
            by_worker = self._in_sequence(labels[np.argsort(since, kind="stable")])
            self.by_time = min(self.by_time, by_worker)

    @cached_property
    def explanations(self) -> list[Explanation]:
        """Those by parameters, the cheapest first."""
        return sorted([*self._by_order(), *self._by_table()], key=lambda found: found.cost)

    def strength(self, edits: bool = True) -> float:
        """Return the log Bayes factor for the parameters, against both time and chance."""
        costs = [found.cost for found in self.explanations if edits or not found.last_edit]
        return min(self.by_time, self.by_chance) - min(costs, default=math.inf)

    def rules_out_parameters(self) -> bool:
        """Return whether only edits can explain the labels."""
        fixed = [found.cost for found in self.explanations if not found.last_edit]
        if self.strength() > 0 or min([self.by_chance, *fixed]) - self.by_time < DECISIVE:
            return False
        # A search that drifts across a border also puts the labels in order of time.
        _, x, categorical = self._parameters
        indicators = [column[:, None] == np.unique(column) for column in x.T[categorical]]
        x = np.hstack([x[:, ~categorical], *indicators])
        groups = (x[self._labels == label] for label in range(self._count))
        return not all(_separable(*pair) for pair in pairwise(groups))

    def _in_sequence(self, labels: Array) -> float:
        """The cost of saying where the label changes, and to what."""
        steps = np.diff(labels)[np.diff(labels) != 0] % self._count
        cost = math.log(self._count) + _choice(len(steps), len(labels) - 1)
        if self._count == 2:
            return cost
        onward = max((steps == 1).sum(), (steps == self._count - 1).sum())
        jumps = (len(steps) - onward) * math.log(self._count - 1)
        return cost + _choice(onward, len(steps)) + jumps

    def _by_order(self) -> Iterator[Explanation]:
        """Each label holds on an interval of one number."""
        names, x, categorical = self._parameters
        for i in np.flatnonzero(~categorical):
            order = np.argsort(x[:, i], kind="stable")
            changes = np.diff(self._labels[order]) != 0
            gaps = np.diff(x[order, i])[changes]
            if len(gaps) <= self._count and gaps.all():
                cost = self._in_sequence(self._labels[order]) + math.log((~categorical).sum())
                if 2 * self._count <= len(x):  # steps, whose borders had to fall into those gaps
                    cost += np.log(np.maximum(LEAST_MARGIN * x[:, i].std() / gaps, 1)).sum()
                yield Explanation(cost, [names[i]], np.unique(x[:, i], return_inverse=True)[1], 0)

    def _by_table(self) -> Iterator[Explanation]:
        """Each combination of a few parameters' values has a label."""
        names, x, _ = self._parameters
        codes = {i: np.unique(x[:, i], return_inverse=True)[1] for i in range(len(names))}
        repeating = [i for i, code in codes.items() if 0 < code.max() < 0.75 * len(code)]

        def table(parents: tuple[int, ...]) -> Explanation:
            cells = codes[parents[0]]
            for i in parents[1:]:
                cells = cells * (codes[i].max() + 1) + codes[i]
            cost, last_edit = self._in_cells(cells)
            cost += math.log(len(parents) * math.comb(len(repeating), len(parents)))
            return Explanation(cost, [names[i] for i in parents], cells, last_edit)

        singles = {i: table((i,)) for i in repeating}
        yield from singles.values()
        likeliest = sorted(repeating, key=lambda i: singles[i].cost)[:MOST_COMBINED]
        for size in range(2, MOST_PARENTS + 1):
            yield from map(table, combinations(likeliest, size))

    def _in_cells(self, cells: Array) -> tuple[float, int]:
        """The cost where a trial repeats its cell's label, or else shows an edit of all cells."""
        labels, order = self._labels, np.argsort(cells, kind="stable")
        previous = np.full(len(cells), -1)
        previous[order[1:]] = np.where(np.diff(cells[order]) == 0, order[:-1], -1)
        edits = [0]
        for row in np.flatnonzero((previous >= 0) & (labels != labels[previous])).tolist():
            if previous[row] >= edits[-1]:
                edits.append(row)
        starts = np.array(edits)[np.searchsorted(edits[1:], np.arange(len(cells)))]
        new, count = previous < starts, len(edits) - 1
        # Half of the prior is on no edit at all.
        cost = math.log(2) + _in_any_order(labels[new])
        if count:
            cost += _choice(count, int((~new).sum())) + count * math.log(self._count - 1)
        return cost, edits[-1]


def _choice(k: int, n: int) -> float:
    """The cost of naming ``k`` of ``n`` items, with every ``k`` equally likely."""
    return math.lgamma(n + 2) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _in_any_order(labels: Array) -> float:
    """The cost of naming how often each label occurs, and then one order of them."""
    counts = np.bincount(labels)
    counts, n = counts[counts > 0].tolist(), len(labels)
    shares = _choice(len(counts) - 1, n - 1) - math.log(n)
    return shares + math.lgamma(n + 1) - sum(math.lgamma(count + 1) for count in counts)


def _separable(first: Array, second: Array) -> bool:
    """Whether a plane parts two sets of points, by a margin that is no accident."""
    from scipy.optimize import linprog  # takes 0.3 s to import, and few studies need it

    x = np.vstack([first, second])
    x = np.column_stack([(x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300), np.ones(len(x))])
    x[len(first) :] *= -1
    margins, slopes = np.full(len(x), -LEAST_MARGIN), [(-1, 1)] * (x.shape[1] - 1)
    return linprog(np.zeros(x.shape[1]), x, margins, bounds=[*slopes, (None, None)]).status != 2
