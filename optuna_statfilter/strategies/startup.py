"""The trials that come before the model."""

from __future__ import annotations

from collections.abc import Callable

from optuna_statfilter.optim.filling import covering, fill
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.strategies.state import State, Suggestion


def start_up(state: State, size: int, design: Callable[[], Array]) -> Suggestion | None:
    """This trial's row of the ``design``, where that is allowed; None once the start-up is over."""
    domain, point = state.domain, None
    if len(state.observations) < max(size, 2):
        point = domain.padded(design())
    elif len(state.tried) < domain.d and domain.rule_kinds.counting:
        # It goes on until every parameter has had a value, unless that proves impossible.
        point = covering(domain, state.tried, state.rng)
    return None if point is None else Suggestion(fill(domain, state.tried, state.rng, point))
