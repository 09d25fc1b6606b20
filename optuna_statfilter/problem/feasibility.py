"""The one definition of a feasible trial, which the sampler and every report read."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from optuna_statfilter.problem.observations import Array
from optuna_statfilter.problem.scaling import typical_size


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


@dataclass(frozen=True)
class ConstraintTable:
    """What ``n`` trials recorded for ``m`` constraints. The arrays are ``(n, m)``.

    Attributes:
        rules: The names that only a known rule supplies.
        values: In the user's terms; NaN where not measured.
        at_most, at_least: The limits by which each value is judged; 0 and -inf unless ``declared``.
        applies: False where the trial's branch of the space has no such constraint.
    """

    names: list[str]
    rules: frozenset[str]
    values: Array
    at_most: Array
    at_least: Array
    declared: Array
    applies: Array

    def __getitem__(self, rows: Array) -> ConstraintTable:
        return replace(self, **{f.name: getattr(self, f.name)[rows] for f in fields(self)[2:]})

    @cached_property
    def c(self) -> Array:
        """Met where ``c <= 0``; NaN where not measured, and -inf where it does not apply."""
        return np.where(self.applies, excess(self.values, self.at_most, self.at_least), -np.inf)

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

    def with_limits(self, name: str, at_most: float, at_least: float) -> ConstraintTable:
        """As if these had been the limits of ``name``, in the units that `constrain` was given."""
        j, most, least = self.names.index(name), self.at_most.copy(), self.at_least.copy()
        values, rows = self.values.copy(), self.declared[:, j] | ~self.declared[:, j].any()
        if (at_most < most[rows, j]).any() or (at_least > least[rows, j]).any():
            # A plain value has unknown units, so nothing shows that it meets the tighter limit.
            values[~rows & (values[:, j] <= 0), j] = np.nan
        most[rows, j], least[rows, j] = at_most, at_least
        return replace(self, values=values, at_most=most, at_least=least)

    def describe(self, row: int, j: int) -> str:
        if not self.applies[row, j]:
            return "does not apply"
        if np.isnan(self.values[row, j]):
            return "not measured"
        limits = self.at_most[row, j], self.at_least[row, j]
        return ", ".join(
            describe(self.values[row, j], *(limits if self.declared[row, j] else [None] * 2))
        )

    def signed(self, j: int) -> tuple[Array, float]:
        """Constraint ``j`` as a smooth ``y (n,)`` that is met on ``lower <= y <= 0``; and lower."""
        declared = self.declared[:, j]
        widths = np.unique((self.at_most[:, j] - self.at_least[:, j])[declared])
        if len(widths) != 1 or np.isinf(widths[0]):
            return self.c[:, j], -np.inf
        # The excess over a band has a kink in the middle, and the measured value has none.
        y = np.where(declared, self.values[:, j] - self.at_most[:, j], np.nan)
        return np.where(self.applies[:, j], y, -widths[0] / 2), -float(widths[0])
