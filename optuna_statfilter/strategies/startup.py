"""The trials that come before the model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from optuna_statfilter.optim.filling import covering, fill
from optuna_statfilter.problem.design import startup_coordinate
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.strategies import constants
from optuna_statfilter.strategies.state import State, Suggestion


class Design(NamedTuple):
    """The best points of any earlier studies, and then a Latin hypercube.

    Attributes:
        key: Seeds the hypercube; all of a study's workers have the same.
        names: Of the parameters.
        starts: ``(S, d)`` the earlier studies' best points; NaN where one lacks a parameter.
        size: The trials that the user asked for, or None for the default.
        centred: Whether the hypercube's first row is in the middle stratum.
    """

    key: object
    names: Sequence[str]
    starts: Array
    size: int | None
    centred: bool

    @property
    def trials(self) -> int:
        default = constants.GUIDED_TRIALS if len(self.starts) else constants.STARTUP_TRIALS
        return default if self.size is None else self.size

    def point(self, number: int) -> Array:
        """Return ``(d,)`` the point of trial ``number``, which may lie beyond the start-up."""
        size = self.trials or constants.STARTUP_TRIALS
        row = (number - len(self.starts)) % max(size, number + 1)
        point = np.array(
            [startup_coordinate(self.key, name, row, size, self.centred) for name in self.names]
        )
        if number >= len(self.starts):
            return point
        return np.where(np.isnan(self.starts[number]), point, self.starts[number].clip(0, 1))


def start_up(state: State, design: Design, number: int) -> Suggestion | None:
    """Return trial ``number``'s point of the design, moved onto the rules; None once it is over."""
    domain, point = state.domain, None
    if len(state.observations) < max(design.trials, 2):
        point = domain.padded(design.point(number))
    elif len(state.tried) < domain.d and domain.rule_kinds.counting:
        # It goes on until every parameter has had a value, unless that proves impossible.
        point = covering(domain, state.tried, state.rng)
    return None if point is None else Suggestion(fill(domain, state.tried, state.rng, point))
