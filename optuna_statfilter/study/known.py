"""The user's cheap functions of the parameters, applied to points."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optuna_statfilter.problem.design import keyed_rng, latin_hypercube
from optuna_statfilter.problem.domain import Domain
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.study.space import Space

Rule = Callable[[dict[str, Any]], float]
Objective = Callable[[dict[str, Any]], float | Sequence[float]]
_PROBES = 32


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
    """``known_constraints`` and ``known_objective``."""

    rules: Mapping[str, Rule]
    objective: Objective | None

    def usable(self, space: Space) -> tuple[Known, list[str]]:
        """These, less an objective that reads more than ``space`` has; and every such reading."""
        if not (self.rules or self.objective):
            return self, []
        probes = space.grid.to_values(latin_hypercube(_PROBES, len(space.names), keyed_rng(0)))

        def problem(function: Objective) -> str | None:
            try:
                for values in probes.tolist():
                    function(_Params(space.constants | space.params(values)))
            except UnknownParameterError as error:
                return str(error)
            return None

        of_objective = problem(self.objective) if self.objective else None
        problems = [text for text in [of_objective, *map(problem, self.rules.values())] if text]
        return (replace(self, objective=None) if of_objective else self), problems

    def applied(self, domain: Domain, space: Space, enqueued: Mapping[str, Any]) -> Domain:
        """``domain`` with these functions, which see ``enqueued`` values as they were given."""

        def rows(x: Array) -> list[_Params]:
            values = domain.grid.to_values(np.nan_to_num(x, nan=0.5)).tolist()
            given = [enqueued if own else {} for own in domain.keeps_fixed(x)]
            pairs = zip(values, given, strict=True)
            return [_Params({**space.constants, **space.params(v), **g}) for v, g in pairs]

        def rules(x: Array) -> Array:
            values = [[_evaluate(n, rule, p) for n, rule in self.rules.items()] for p in rows(x)]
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


def _evaluate(name: str, rule: Rule, params: _Params) -> float:
    try:
        value: Any = rule(params)
    except UnknownParameterError:  # in a branch that no trial has taken yet
        return -1.0
    if value is None or isinstance(value, bool | np.bool_ | str):
        raise TypeError(
            f"known_constraints[{name!r}] returned {value!r}, which does not say whether the rule "
            "is met or broken. Return a number that is <= 0 where it is met: `a + b - 1` for "
            "`a + b <= 1`, or `0 if allowed else 1`."
        )
    return float(value)
