"""The user's cheap functions of the parameters, applied to points."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import compress
from typing import Any

import numpy as np
from optuna.trial import FrozenTrial

from optuna_statfilter.problem.design import keyed_rng, latin_hypercube
from optuna_statfilter.problem.domain import Domain
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.study.space import (
    Distributions,
    Space,
    infer_distributions,
    planned_params,
    value_at,
)
from optuna_statfilter.study.storage import RuleValues, innermost

Rule = Callable[[dict[str, Any]], float]
Objective = Callable[[dict[str, Any]], float | Sequence[float]]
_PROBES = 32
_AMBIGUOUS = type(None), bool, np.bool_, str


class UnknownParameterError(ValueError):
    """A known function reads a parameter that the search space lacks."""


class _Params(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise UnknownParameterError(
            f"known_constraints or known_objective reads the parameter {name!r}, which is not "
            f"among {sorted(self)}. Correct the name, or add it to search_space."
        )


@dataclass(frozen=True)
class Known:
    """``known_constraints``, ``known_objective``, ``search_space`` and ``slack``.

    Attributes:
        since: When they were given, which tells whose are newer where workers' rules differ.
    """

    rules: Mapping[str, Rule] = field(default_factory=dict)
    objective: Objective | None = None
    search_space: Distributions = field(default_factory=dict)
    slack: Mapping[str, float] = field(default_factory=dict)
    since: float = field(default_factory=time.time)

    @classmethod
    def of(cls, sampler: object) -> Known:
        known = getattr(innermost(sampler)[0], "known", None)
        return known if isinstance(known, cls) else cls()

    def evaluate(self, trials: Sequence[FrozenTrial]) -> RuleValues:
        """Each rule at each trial; NaN where it raises, as it may outside today's ranges."""
        spares = cache(partial(self._spare_values, trials))

        def value(name: str, trial: FrozenTrial) -> float:
            try:
                if (
                    found := _evaluate(name, self.rules[name], _Params(trial.params), -np.inf)
                ) != -np.inf:
                    return found
                distributions, values = spares()
                planned = values[1] | planned_params(trial, distributions)
                return self._least(name, trial.params, [*values, planned])
            except Exception:
                return np.nan

        placed = [trial for trial in trials if trial.params] if self.rules else []
        return {name: {trial.number: value(name, trial) for trial in placed} for name in self.rules}

    def value(self, name: str, params: Mapping[str, Any], trials: Sequence[FrozenTrial]) -> float:
        return self._least(name, params, self._spare_values(trials)[1])

    def _spare_values(
        self, trials: Sequence[FrozenTrial]
    ) -> tuple[Distributions, list[dict[str, Any]]]:
        distributions = {**self.search_space, **infer_distributions(trials)}
        values = [{name: value_at(d, u) for name, d in distributions.items()} for u in (0, 0.5, 1)]
        return distributions, values

    def _least(self, name: str, params: Mapping[str, Any], spares: list[dict[str, Any]]) -> float:
        """An unused parameter cannot break a rule, and one that no trial has shown gives -inf."""
        completions = (_Params({**spare, **params}) for spare in spares)
        return min(_evaluate(name, self.rules[name], p, -np.inf) for p in completions)

    def usable(self, space: Space) -> tuple[Known, list[str]]:
        """These, less an objective that reads more than ``space`` has; and every such reading."""
        if not (self.rules or self.objective):
            return self, []
        probes = space.grid.to_values(latin_hypercube(_PROBES, len(space.names), keyed_rng(0)))

        def problem(function: Objective) -> str | None:
            try:
                for params in _named(space, probes):
                    function(params)
            except UnknownParameterError as error:
                return str(error)
            return None

        of_objective = problem(self.objective) if self.objective else None
        problems = [text for text in [of_objective, *map(problem, self.rules.values())] if text]
        return (replace(self, objective=None) if of_objective else self), problems

    def breaks(self, params: Mapping[str, Any]) -> bool:
        return not all(
            _evaluate(name, rule, _Params(params), -1.0) <= 0 for name, rule in self.rules.items()
        )

    def applied(self, domain: Domain, space: Space, given: Mapping[str, Any]) -> Domain:
        """``domain`` with these functions, which see ``given`` values even out of range."""

        def rows(x: Array) -> list[_Params]:
            found = _named(space, domain.grid.to_values(np.nan_to_num(x, nan=0.5)))
            for params in compress(found, domain.keeps_fixed(x)) if given else ():
                params.update(given)
            return found

        def rules(x: Array) -> Array:
            # A rule may read a parameter of a branch that no trial has taken yet.
            values = [
                [_evaluate(n, rule, p, -1.0) for n, rule in self.rules.items()] for p in rows(x)
            ]
            return np.array(values).reshape(len(x), len(self.rules))

        def objective(x: Array) -> Array:
            assert self.objective is not None
            return np.column_stack([np.array([self.objective(p) for p in rows(x)], dtype=float)])

        return replace(
            domain,
            rules=rules if self.rules else None,
            rule_names=list(self.rules),
            objective=objective if self.objective else None,
        )


def _named(space: Space, values: Array) -> list[_Params]:
    names, constants = [*space.names, *space.constants], tuple(space.constants.values())
    return [_Params(zip(names, row + constants, strict=True)) for row in space.rows(values)]


def _evaluate(name: str, rule: Rule, params: _Params, unknown: float | None = None) -> float:
    """``unknown`` is the value where the rule reads a parameter that ``params`` lacks."""
    try:
        value: Any = rule(params)
    except UnknownParameterError:
        if unknown is None:
            raise
        return unknown
    if isinstance(value, _AMBIGUOUS):
        raise TypeError(
            f"known_constraints[{name!r}] returned {value!r}, which does not say whether the rule "
            "is met or broken. Return a number that is <= 0 where it is met: `a + b - 1` for "
            "`a + b <= 1`, or `0 if allowed else 1`."
        )
    return float(value)
