"""Medians and intervals, from the model's units to the user's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optuna_statfilter.problem.feasibility import PLAIN
from optuna_statfilter.problem.observations import Array, Output
from optuna_statfilter.problem.outputs import tells_only_the_sign
from optuna_statfilter.study.results import Results

LEVELS = 0.05, 0.5, 0.95
GRID = (np.arange(201) + 0.5) / 201  # levels of quantiles that stand for a whole distribution


@dataclass(frozen=True)
class Estimate:
    """A median, and an interval that holds the value with a probability of 90%."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Array) -> Estimate:
        """Return the estimate from equally likely ``values``, such as the quantiles at `GRID`."""
        low, median, high = np.quantile(values, LEVELS, method="nearest").tolist()
        return cls(median, low, high)


def by_constraint(outputs: Sequence[Output], values: Array) -> dict[str, Array]:
    """Return each constraint's signed values, from those ``(m, ...)`` of the modelled outputs."""
    signed = {}
    for output, y in zip(outputs, values, strict=True):
        signed[output.name] = y
        if output.lower_name:
            signed[output.lower_name] = output.lower_ratio * (output.lower * output.scale - y)
    return signed


def as_reported(results: Results, j: int, y: Array | None) -> Array:
    """Return values of constraint ``j`` as the user gives them, from their signed form ``y``."""
    table = results.constraints
    seen, lower = table.signed(j)
    seen = seen[table.applies[:, j] & ~np.isnan(seen)]
    if y is None:  # it has never varied, or never had a finite value
        y = np.full(1, seen[-1] if len(seen) else np.nan)
    elif lower == -np.inf:
        # Where a side of the limit always reads the same, the model knows only the side.
        for side, rows in ((seen[seen <= 0], y <= 0), (seen[seen > 0], y > 0)):
            y = np.where(rows, side[0], y) if tells_only_the_sign(side) else y
    aims = table.aims[table.declared[:, j] & ~np.isnan(table.aims[:, j, 0]), j]
    at_most, at_least = aims[-1] if len(aims) else PLAIN
    return at_most + y if at_most < np.inf else at_least - y
