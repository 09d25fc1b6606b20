"""The one definition of a feasible trial, which the sampler and every report read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from optuna_statfilter.problem.observations import Array
from optuna_statfilter.problem.scaling import typical_size

PLAIN = 0.0, -np.inf  # the limits of a plain `set_constraint`: at most, and at least


def excess(value: Array | float, at_most: Array | float, at_least: Array | float) -> Array:
    """How far ``value`` lies beyond its limits: at most 0 within them, and NaN for NaN."""
    with np.errstate(invalid="ignore", over="ignore"):
        return np.fmax(np.subtract(value, at_most), np.subtract(at_least, value))


def describe(value: float | None, at_most: float | None, at_least: float | None) -> list[str]:
    """Phrases in the user's terms, such as "value 1.4e+06" and "limit 2e+06"."""
    limits = [limit for limit in (at_least, at_most) if limit is not None and np.isfinite(limit)]
    digits = 4
    while value is not None and any(
        b != value and f"{b:.{digits}g}" == f"{value:.{digits}g}" for b in limits
    ):
        digits += 1
    phrases = [] if value is None else [f"value {value:.{digits}g}"]
    if limits:
        word = "limits" if len(limits) == 2 else "limit" if limits[0] == at_most else "lower limit"
        phrases.append(f"{word} {' to '.join(f'{limit:.{max(digits, 6)}g}' for limit in limits)}")
    return phrases


class Column(NamedTuple):
    """One constraint under one reading. The fields are as in `ConstraintTable`, with ``n`` rows."""

    values: Array
    sd: Array
    limits: Array
    aims: Array
    declared: Array
    applies: Array
    counts: Array


@dataclass(frozen=True)
class ConstraintTable:
    """What ``n`` trials recorded for ``m`` constraints. The arrays are ``(n, m)`` unless noted.

    Attributes:
        rules: The names that only a known rule supplies.
        values: In the user's terms; NaN where not measured.
        sd: The standard errors that were declared with them; NaN where none was.
        limits: ``(n, m, 2)`` at most and at least, by which each value is judged; 0 and -inf
            unless ``declared``.
        aims: ``(n, m, 2)`` the limits that a trial at that point would have to meet today, against
            which values are modelled; NaN where the value cannot be compared with today's.
        applies: False where the trial's branch of the space has no such constraint.
        counts: False where meeting ``limits`` does not show that today's limit is met.
    """

    names: list[str]
    rules: frozenset[str]
    values: Array
    sd: Array
    limits: Array
    aims: Array
    declared: Array
    applies: Array
    counts: Array

    @classmethod
    def of(cls, columns: Mapping[str, Column], rules: frozenset[str], n: int) -> ConstraintTable:
        if not columns:
            values, pairs, flags = np.empty((n, 0)), np.empty((n, 0, 2)), np.empty((n, 0), bool)
            return cls([], rules, values, values, pairs, pairs, flags, flags, flags)
        arrays = (np.stack(field, axis=1) for field in zip(*columns.values(), strict=True))
        return cls(list(columns), rules, *arrays)

    def __getitem__(self, rows: Array) -> ConstraintTable:
        return replace(self, **{name: getattr(self, name)[rows] for name in Column._fields})

    @property
    def at_most(self) -> Array:
        return self.limits[..., 0]

    @property
    def at_least(self) -> Array:
        return self.limits[..., 1]

    @cached_property
    def c(self) -> Array:
        """Met where ``c <= 0``; NaN where that is not known, and -inf where it does not apply."""
        c = excess(self.values, self.at_most, self.at_least)
        return np.where(self.applies, np.where(self.counts | (c > 0), c, np.nan), -np.inf)

    @cached_property
    def feasible(self) -> Array:
        """``(n,)`` whether every constraint that applies was measured and met."""
        return np.all(self.c <= 0, axis=1)

    @cached_property
    def violations(self) -> Array:
        """Each constraint's violation over its typical size, so that they can be added."""
        sizes = [typical_size(self.signed(j)[0]) for j in range(len(self.names))]
        with np.errstate(over="ignore"):
            return np.maximum(self.c, 0) / sizes

    def describe(self, row: int, j: int) -> str:
        if not self.applies[row, j]:
            return "does not apply"
        if np.isnan(self.values[row, j]):
            return "not measured"
        limits = self.limits[row, j] if self.declared[row, j] else [None] * 2
        doubt = ["but today's limit may differ"] * bool(np.isnan(self.c[row, j]))
        return ", ".join([*describe(self.values[row, j], *limits), *doubt])

    def signed(self, j: int) -> tuple[Array, float]:
        """Constraint ``j`` as a smooth ``y (n,)`` that is met on ``lower <= y <= 0``; and lower."""
        declared, (most, least) = self.declared[:, j], self.aims[:, j].T
        widths = np.unique((most - least)[declared & ~np.isnan(most)])
        if len(widths) != 1 or np.isinf(widths[0]):
            y = excess(self.values[:, j], most, least)
            return np.where(self.applies[:, j], y, -np.inf), -np.inf
        # The excess over a band has a kink in the middle, and the measured value has none.
        y = np.where(declared | (self.values[:, j] == np.inf), self.values[:, j] - most, np.nan)
        return np.where(self.applies[:, j], y, -widths[0] / 2), -float(widths[0])

    def failing(self, cells: Array) -> ConstraintTable:
        """Return the table with an infinite violation in the mask ``cells (n, m)``."""
        limits, aims = (np.where(cells[..., None], PLAIN, a) for a in (self.limits, self.aims))
        values, declared = np.where(cells, np.inf, self.values), self.declared & ~cells
        return replace(self, values=values, limits=limits, aims=aims, declared=declared)

    def with_fixed_aims(self, row: int) -> ConstraintTable:
        """Return the table with one aim for each constraint, that of ``row`` where it has one.

        Each `signed` value is then the measured one, less a constant.
        """
        aims = self.aims.copy()
        for j in range(len(self.names)):
            rows = np.flatnonzero(self.declared[:, j] & ~np.isnan(aims[:, j, 0]))
            if len(rows):
                aims[self.declared[:, j], j] = aims[row if row in rows else rows[-1], j]
        return self if np.array_equal(aims, self.aims, equal_nan=True) else replace(self, aims=aims)


def signed_limits(limits: Array, aims: Array) -> Array:
    """Return ``limits (..., 2)`` as the high and low ends of values signed against ``aims``."""
    with np.errstate(invalid="ignore"):
        from_below = aims[..., 1:] - limits[..., ::-1]
        return np.where(np.isinf(aims[..., :1]), from_below, limits - aims[..., :1])
