"""The search space of a study, and points in it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress, pairwise
from numbers import Real
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial

from optuna_statfilter.problem.domain import Axis, Grid
from optuna_statfilter.problem.limits import check_limit
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.study.constants import FEW_RANGES, RANGE_HISTORY, RECENT_RANGES
from optuna_statfilter.study.storage import enqueued_params, published

Distributions = Mapping[str, BaseDistribution]


def infer_distributions(trials: Sequence[FrozenTrial]) -> dict[str, BaseDistribution]:
    """Every parameter that any trial used, with its present range."""
    history = _history(trials)
    return {name: _present(history[name]) for name in sorted(history)}


def dependent_names(trials: Sequence[FrozenTrial]) -> set[str]:
    """The parameters whose ranges keep changing, as those set by another parameter do."""
    return {name for name, seen in _history(trials).items() if _keeps_changing(seen)}


def _history(trials: Sequence[FrozenTrial]) -> dict[str, list[BaseDistribution]]:
    """Each parameter's distributions, the newest first."""
    history: dict[str, list[BaseDistribution]] = {}
    for trial in reversed(trials):
        for name, distribution in trial.distributions.items():
            if len(seen := history.setdefault(name, [])) < RANGE_HISTORY:
                seen.append(distribution)
    return history


def _keeps_changing(newest_first: list[Any]) -> bool:
    kind = type(newest_first[0])
    if kind is CategoricalDistribution:
        return False
    ranges = [(other.low, other.high) for other in newest_first if type(other) is kind]
    changes = [i for i, (a, b) in enumerate(pairwise(ranges)) if a != b]
    return bool(changes) and (
        len(ranges) <= FEW_RANGES or any(b - a < RECENT_RANGES for a, b in pairwise(changes))
    )


def _present(newest_first: list[Any]) -> BaseDistribution:
    """The newest range, or the hull of ranges that keep changing."""
    newest = newest_first[0]
    if not _keeps_changing(newest_first):
        return newest
    alike = [other for other in newest_first if type(other) is type(newest)]
    alike = [other for other in alike if (other.log, other.step) == (newest.log, newest.step)]
    low, high = min(other.low for other in alike), max(other.high for other in alike)
    if newest.step:
        low = newest.low - int((newest.low - low) / newest.step + 1e-9) * newest.step
        high = newest.high + int((high - newest.high) / newest.step + 1e-9) * newest.step
    step: Any = newest.step
    return type(newest)(low, high, log=newest.log, step=step)


def value_at(distribution: BaseDistribution, share: float) -> Any:
    """The value ``share`` of the way through the range."""
    if distribution.single():
        return _external(distribution, _axis(distribution).low)
    return _external(distribution, Grid([_axis(distribution)]).to_values(np.array([share]))[0])


def nearest_value(distribution: BaseDistribution, internal: float) -> Any:
    if contains(distribution, internal):
        return _external(distribution, internal)
    return value_at(
        distribution, Grid([_axis(distribution)]).to_unit(np.array([internal]))[0].clip(0, 1)
    )


def planned_params(trial: FrozenTrial, distributions: Distributions) -> dict[str, Any]:
    """What the sampler suggested, including the parameters that the trial did not ask for."""
    return {
        name: _external(distributions[name], value)
        for name, value in published(trial).get("values", {}).items()
        if name in distributions and _axis(distributions[name]).high >= value
    }


class Space:
    """Named distributions as the axes of a `Grid`."""

    def __init__(self, distributions: Distributions) -> None:
        self.distributions = {name: d for name, d in distributions.items() if not d.single()}
        self.constants = {
            name: _external(d, _axis(d).low) for name, d in distributions.items() if d.single()
        }
        self.names = list(self.distributions)
        self.axes = [_axis(distribution) for distribution in self.distributions.values()]
        check_limit("parameters", len(self.axes))
        check_limit("categories", sum(int(axis.high) + 1 for axis in self.axes if axis.categorical))

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.axes)

    def values_of(self, trials: Sequence[FrozenTrial], planned: Array | bool) -> Array:
        """``(n, d)`` internal values, NaN where unused.

        Where ``planned``, parameters that a trial has not asked for take their intended values.
        """
        params = [trial.params for trial in trials]
        values = np.empty((len(trials), len(self.names)))
        for i, (name, distribution) in enumerate(self.distributions.items()):
            column = [row.get(name, _UNUSED) for row in params]
            values[:, i] = [_internal(distribution, value) for value in column]
        for row in np.flatnonzero(planned & np.isnan(values).any(axis=1)).tolist():
            suggestion = published(trials[row]).get("values", {})
            intended = np.array([suggestion.get(name, np.nan) for name in self.names])
            enqueued = self.internal(enqueued_params(trials[row]))
            for source in (enqueued, intended):
                values[row] = np.where(np.isnan(values[row]), source, values[row])
        return values

    def bounds_of(self, trials: Sequence[FrozenTrial], name: str) -> Array:
        """``(n, 2)`` the coordinates of the range that each trial gave a numeric parameter."""
        given = [trial.distributions.get(name) for trial in trials]
        ends = [[getattr(d, "low", np.nan), getattr(d, "high", np.nan)] for d in given]
        axis = Grid([self.axes[self.names.index(name)]])
        return axis.to_unit(np.reshape(ends, (-1, 2, 1)))[..., 0]

    def order(self, trials: Sequence[FrozenTrial]) -> list[int]:
        """Return the axes, each after all that are used wherever it is and elsewhere too.

        Those may decide whether it is used. Beyond that it is the order of ``trial.params``, which
        is the objective's on most storages, but arbitrary through gRPC.
        """
        merged: list[str] = []
        patterns = list(dict.fromkeys(tuple(trial.params) for trial in trials))
        for names in [*patterns, tuple(self.names)]:
            place = 0
            for name in names:
                if name not in merged:
                    merged.insert(place, name)
                place = max(place, merged.index(name) + 1)
        waiting = [self.names.index(name) for name in merged if name in self.distributions]
        sets = set(map(frozenset, patterns))
        used = np.reshape([[name in s for name in self.names] for s in sets], (-1, len(waiting)))
        within = used.T.astype(float) @ (1 - used) == 0
        follows, order = within & ~within.T, []
        while waiting:
            order.append(waiting.pop(int(follows[np.ix_(waiting, waiting)].any(axis=1).argmin())))
        return order

    def internal(self, params: Mapping[str, Any]) -> Array:
        """``(d,)`` internal values; NaN for those that ``params`` lacks."""
        return np.array(
            [_internal(d, params.get(n, _UNUSED)) for n, d in self.distributions.items()]
        )

    def rows(self, values: Array) -> Iterator[tuple[Any, ...]]:
        """Native Python values from internal ones ``(N, d)``."""
        columns = []
        for d, column in zip(self.distributions.values(), values.T.tolist(), strict=False):
            plain = isinstance(d, FloatDistribution)
            columns.append(column if plain else list(map(d.to_external_repr, column)))
        return zip(*columns, strict=True)

    def params(self, values: Array) -> dict[str, Any]:
        return dict(zip(self.names, next(self.rows(values[None])), strict=True))


_UNUSED = object()


def _axis(distribution: BaseDistribution) -> Axis:
    if isinstance(distribution, CategoricalDistribution):
        choices = distribution.choices
        return Axis(
            0, len(choices) - 1, 1, categorical=True, places=_places(choices), choices=repr(choices)
        )
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    return Axis(distribution.low, distribution.high, distribution.step or 0, distribution.log)


def _places(choices: Sequence[Any]) -> tuple[float, ...]:
    """Evenly spaced by rank. A choice such as None or "auto" among numbers sits in the middle."""
    is_number = [
        isinstance(c, Real) and not isinstance(c, bool) and not math.isnan(c) for c in choices
    ]
    numbers = sorted(set(compress(choices, is_number)))
    if len(numbers) < 3:
        return ()
    ranks = {number: (rank + 0.5) / len(numbers) for rank, number in enumerate(numbers)}
    return tuple(ranks[c] if number else 0.5 for c, number in zip(choices, is_number, strict=True))


def contains(distribution: BaseDistribution, value: float) -> bool:
    low, high, step, *_ = _axis(distribution)
    return low <= value <= high and not (
        step and abs(math.remainder(value - low, step)) > 1e-9 * step
    )


def _internal(distribution: BaseDistribution, value: Any) -> float:
    if value is _UNUSED:
        return np.nan
    try:
        return distribution.to_internal_repr(value)
    except ValueError:  # a value from before the parameter changed its kind or its choices
        return np.nan


def _external(distribution: BaseDistribution, value: float) -> Any:
    return distribution.to_external_repr(float(value))
