"""The user's cheap functions of the parameters, applied to points."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optuna_statfilter.domain import Domain
from optuna_statfilter.records import Array
from optuna_statfilter.study.space import Space

Rule = Callable[[dict[str, Any]], float]
Objective = Callable[[dict[str, Any]], float | Sequence[float]]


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

    def readable(self, space: Space) -> tuple[Known, list[str]]:
        """Those that can be evaluated in ``space``, and why the others cannot."""
        middle = space.grid.to_values(np.full(len(space.names), 0.5))
        params, problems = _Params(space.constants | space.params(middle.tolist())), []

        def works(function: Objective | None) -> bool:
            try:
                return function is not None and (function(params), True)[1]
            except UnknownParameterError as error:
                problems.append(str(error))
                return False

        rules = {name: rule for name, rule in self.rules.items() if works(rule)}
        return Known(rules, self.objective if works(self.objective) else None), problems

    def applied(self, domain: Domain, space: Space, enqueued: Mapping[str, Any]) -> Domain:
        """``domain`` with these functions, which see ``enqueued`` values as they were given."""

        def rows(x: Array) -> list[_Params]:
            values = domain.grid.to_values(np.nan_to_num(x, nan=0.5)).tolist()
            return [_Params(space.constants, **{**space.params(v), **enqueued}) for v in values]

        def rules(x: Array) -> Array:
            values = [[_number(n, rule(p)) for n, rule in self.rules.items()] for p in rows(x)]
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


def _number(name: str, value: Any) -> float:
    if value is None or isinstance(value, bool | np.bool_ | str):
        raise TypeError(
            f"known_constraints[{name!r}] returned {value!r}, which does not say whether the rule "
            "is met or broken. Return a number that is <= 0 where it is met: `a + b - 1` for "
            "`a + b <= 1`, or `0 if allowed else 1`."
        )
    return float(value)
