"""Where a suggestion may lie: the unit cube, its grids, fixed values and known rules."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from optuna_statfilter.problem.conditions import Condition, in_use
from optuna_statfilter.problem.observations import Array


class Axis(NamedTuple):
    """One parameter. A categorical one takes the whole numbers from 0 to ``high``."""

    low: float
    high: float
    step: float = 0.0
    log: bool = False
    categorical: bool = False


class Box(NamedTuple):
    """A part of the unit cube."""

    low: Array  # (d,)
    high: Array  # (d,)

    @classmethod
    def unit(cls, d: int) -> Box:
        return cls(np.zeros(d), np.ones(d))

    def holds(self, x: Array) -> Array:
        return ~np.any((x < self.low - 1e-9) | (x > self.high + 1e-9), axis=1)


class Grid:
    """Maps parameter values to the unit cube and back. Every step gets a whole cell."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.low, self.high, self.step, log, categorical = np.array(axes, dtype=float).T
        self._log, self.discrete = log > 0, self.step > 0
        self._divisor = np.where(self.discrete, self.step, 1.0)
        self.levels = np.where(
            self.discrete, np.rint((self.high - self.low) / self._divisor) + 1, np.inf
        )
        self.categories = np.where(categorical > 0, self.levels, 0).astype(int)
        self._start = self._straightened(self.low - self.step / 2)
        self._length = self._straightened(self.high + self.step / 2) - self._start

    def to_unit(self, values: Array) -> Array:
        return (self._straightened(values) - self._start) / self._length

    def to_values(self, x: Array) -> Array:
        values = self._start + x * self._length
        values[..., self._log] = np.exp(values[..., self._log])
        rounded = self.low + np.rint((values - self.low) / self._divisor) * self.step
        return np.clip(np.where(self.discrete, rounded, values), self.low, self.high)

    def _straightened(self, values: Array) -> Array:
        values = np.array(values, dtype=float)
        values[..., self._log] = np.log(np.maximum(values[..., self._log], 5e-324))
        return values


@dataclass(frozen=True)
class Domain:
    """The points on offer for one trial.

    Attributes:
        fixed: ``(d,)`` coordinates that are already decided; NaN where free.
        conditions: When each conditional parameter is in use.
        rules: Known constraints, from points ``(N, d)`` to values ``(N, len(rule_names))``.
        objective: The known objectives, from points to values ``(N, k)`` as the user gives them.
    """

    grid: Grid
    fixed: Array
    conditions: Sequence[Condition] = ()
    rules: Callable[[Array], Array] | None = None
    rule_names: Sequence[str] = field(default=())
    objective: Callable[[Array], Array] | None = None

    @property
    def d(self) -> int:
        return len(self.fixed)

    @cached_property
    def free(self) -> Array:
        return np.isnan(self.fixed)

    @cached_property
    def size(self) -> float:
        """The number of points; infinite if a free parameter is continuous."""
        return math.prod(self.grid.levels[self.free].tolist())

    def snap(self, x: Array) -> Array:
        """The nearest points that are on the grid and keep the fixed values."""
        x = np.clip(x, 0, 1)
        if self.grid.discrete.any():
            x = np.where(self.grid.discrete, self.grid.to_unit(self.grid.to_values(x)), x)
        return np.where(self.free, x, self.fixed)

    def used(self, x: Array) -> Array:
        """``x`` with NaN for the parameters that the objective would not ask for."""
        return np.where(in_use(x, self.conditions), x, np.nan) if self.conditions else x

    def movable(self, point: Array, among: Array) -> Array:
        """Indices of the parameters in the mask ``among`` that are free, and used at ``point``."""
        return np.flatnonzero(among & self.free & ~np.isnan(self.used(point[None])[0]))

    def keeps_fixed(self, x: Array) -> Array:
        return ~np.any(np.abs(x - self.fixed) > 1e-9, axis=1)

    def allows(self, x: Array) -> Array:
        return np.all(self.rules(x) <= 0, axis=1) if self.rules else np.ones(len(x), dtype=bool)

    def every_point(self) -> Array:
        levels = np.where(self.free, self.grid.levels, 1).astype(int)
        strides = np.cumprod(levels) // levels
        steps = np.arange(int(self.size))[:, None] // strides % levels
        return self.snap(self.grid.to_unit(self.grid.low + steps * self.grid.step))

    def neighbours(self, point: Array, rng: np.random.Generator, most: int) -> Array:
        """Points that differ from ``point`` by one category or one step."""
        values, moves = self.grid.to_values(point), []
        for i in np.flatnonzero(self.grid.discrete & self.free):
            steps = values[i] + self.grid.step[i] * np.array([-1, 1])
            moves += [(i, value) for value in (range(self.grid.categories[i]) or steps)]
        points = np.tile(point, (min(most, len(moves)), 1))
        for row, move in zip(points, rng.permutation(len(moves)), strict=False):
            i, value = moves[move]
            row[i] = self.grid.to_unit(np.where(np.arange(self.d) == i, value, values))[i]
        return points
