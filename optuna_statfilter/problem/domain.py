"""Where a suggestion may lie: the unit cube, its grids, fixed values and known rules."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from optuna_statfilter.problem.conditions import Condition, without_unused
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.problem.ranges import Range


class Axis(NamedTuple):
    """One parameter. A categorical one takes the whole numbers from 0 to ``high``."""

    low: float
    high: float
    step: float = 0.0
    log: bool = False
    categorical: bool = False
    places: tuple[float, ...] = ()  # of categories that are numbers, on a line from 0 to 1
    choices: str = ""  # equal for parameters that offer the same categories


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
        self.low, self.high, self.step, log, categorical = np.array(
            [axis[:5] for axis in axes], dtype=float
        ).T
        self._log, self.discrete = log > 0, self.step > 0
        # For each axis, the first one with the same choices.
        first: dict[object, int] = {}
        self.kinds = np.array([first.setdefault(a.choices or i, i) for i, a in enumerate(axes)])
        self.levels = np.full(len(axes), np.inf)
        widths = self.high[self.discrete] - self.low[self.discrete]
        self.levels[self.discrete] = np.rint(widths / self.step[self.discrete]) + 1
        self.categories = np.where(categorical > 0, self.levels, 0).astype(int)
        pairs = zip(axes, self.categories, strict=True)
        self.places = np.concatenate([axis.places or np.full(n, np.nan) for axis, n in pairs])
        # In halves, so that a range as wide as the floats cannot overflow.
        self._start = self._straightened(self.low - self.step / 2) / 2
        self._length = self._straightened(self.high + self.step / 2) / 2 - self._start

    @cached_property
    def plain(self) -> Array:
        """``(d,)`` the floats on a linear scale."""
        return ~self._log & ~self.discrete

    @cached_property
    def zero(self) -> Array:
        """``(d,)`` the coordinates of the values nearest to 0."""
        return self.to_unit(np.clip(0, self.low, self.high))

    def to_unit(self, values: Array) -> Array:
        return (self._straightened(values) / 2 - self._start) / self._length

    def to_values(self, x: Array) -> Array:
        values = self._start + x * self._length
        # Rules count what is not zero, so rounding must not move a value off it.
        values = 2 * np.where(np.abs(values) < 1e-15 * self._length, 0.0, values)
        values[..., self._log] = np.exp(values[..., self._log])
        if self.discrete.any():
            low, step = self.low[self.discrete], self.step[self.discrete]
            values[..., self.discrete] = (
                low + np.rint((values[..., self.discrete] - low) / step) * step
            )
        return np.clip(values, self.low, self.high)

    def _straightened(self, values: Array) -> Array:
        values = np.array(values, dtype=float)
        values[..., self._log] = np.log(np.maximum(values[..., self._log], 5e-324))
        return values


class RuleKinds(NamedTuple):
    """The rules that no random point meets, and no small step repairs."""

    equalities: Sequence[int] = ()
    counting: Sequence[int] = ()  # rules that limit how many parameters are not zero
    counted: Sequence[int] = ()  # those parameters


@dataclass(frozen=True)
class Domain:
    """The points on offer for one trial.

    Attributes:
        fixed: ``(d,)`` coordinates that are already decided; NaN where free.
        conditions: When each conditional parameter is in use.
        ranges: Of the parameters whose bounds depend on others, parents first.
        rules: Known constraints, from points ``(N, d)`` to values ``(N, len(rule_names))``.
        objective: The known objectives, from points to values ``(N, k)`` as the user gives them.
        anchors: ``(a, d)`` points that meet the rules, where those leave too little to search for.
    """

    grid: Grid
    fixed: Array
    conditions: Sequence[Condition] = ()
    ranges: Sequence[Range] = ()
    rules: Callable[[Array], Array] | None = None
    rule_names: Sequence[str] = field(default=())
    rule_kinds: RuleKinds = RuleKinds()
    objective: Callable[[Array], Array] | None = None
    anchors: Array | None = None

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

    def padded(self, x: Array) -> Array:
        """``x (..., d')`` of the user's parameters, with today's task index if there is one."""
        rest = self.fixed[x.shape[-1] :]
        return np.concatenate([x, np.broadcast_to(rest, (*x.shape[:-1], len(rest)))], axis=-1)

    def snap(self, x: Array) -> Array:
        """The nearest points that are on the grid, in range, and keep the fixed values."""
        rows = self._on_grid(np.atleast_2d(x))
        for bounds in self.ranges:
            rows[:, bounds.child] = rows[:, bounds.child].clip(*bounds.at(self.used(rows)))
            rows = self._on_grid(rows)
        return rows.reshape(x.shape)

    def beyond_ranges(self, x: Array) -> Array:
        """``(N, 2 ranges)``, at most 0 within the dependent ranges."""
        used = self.used(x)
        gaps = [(x[:, r.child] - r.at(used)).T * [-1, 1] for r in self.ranges]
        return np.hstack([x[:, :0], *gaps])

    def _on_grid(self, x: Array) -> Array:
        x = np.clip(x, 0, 1)
        if self.grid.discrete.any():
            x = np.where(self.grid.discrete, self.grid.to_unit(self.grid.to_values(x)), x)
        return np.where(self.free, x, self.fixed)

    def used(self, x: Array) -> Array:
        """``x`` with NaN for the parameters that the objective would not ask for."""
        return without_unused(x, self.conditions) if self.conditions else x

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
