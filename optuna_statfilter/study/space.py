"""The search space of a study, and points in it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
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
from optuna_statfilter.study.constants import RECENT_RANGES
from optuna_statfilter.study.storage import published

Distributions = Mapping[str, BaseDistribution]


def infer_distributions(trials: Sequence[FrozenTrial]) -> dict[str, BaseDistribution]:
    """Every parameter that any trial used, with its present range."""
    recent: dict[str, list[BaseDistribution]] = {}
    for trial in reversed(trials):
        for name, distribution in trial.distributions.items():
            if len(seen := recent.setdefault(name, [])) < RECENT_RANGES:
                seen.append(distribution)
    return {name: _present(recent[name]) for name in sorted(recent)}


def _present(newest_first: list[BaseDistribution]) -> BaseDistribution:
    """The newest range; the hull of ranges that keep changing, as those set by a parameter do."""
    newest = newest_first[0]
    if not isinstance(newest, FloatDistribution | IntDistribution):
        return newest
    alike: list[Any] = [other for other in newest_first if type(other) is type(newest)]
    if sum((a.low, a.high) != (b.low, b.high) for a, b in pairwise(alike)) < 2:
        return newest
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
            for source in (self.enqueued(trials[row]), intended):
                values[row] = np.where(np.isnan(values[row]), source, values[row])
        return values

    def enqueued(self, trial: FrozenTrial) -> Array:
        fixed = trial.system_attrs.get("fixed_params", {})
        return np.array(
            [_internal(d, fixed.get(n, _UNUSED)) for n, d in self.distributions.items()]
        )

    def params(self, values: Sequence[float]) -> dict[str, Any]:
        """Native Python values from one row of internal ones."""
        pairs = zip(self.distributions.items(), values, strict=False)
        return {name: _external(distribution, value) for (name, distribution), value in pairs}


_UNUSED = object()


def _axis(distribution: BaseDistribution) -> Axis:
    if isinstance(distribution, CategoricalDistribution):
        return Axis(0, len(distribution.choices) - 1, 1, categorical=True)
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    return Axis(distribution.low, distribution.high, distribution.step or 0, distribution.log)


def _internal(distribution: BaseDistribution, value: Any) -> float:
    if value is _UNUSED:
        return np.nan
    try:
        return distribution.to_internal_repr(value)
    except ValueError:  # a value from before the parameter changed its kind or its choices
        return np.nan


def _external(distribution: BaseDistribution, value: float) -> Any:
    return distribution.to_external_repr(float(value))
