"""The trials that come before the model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from optuna_statfilter.optim.filling import covering, fill
from optuna_statfilter.optim.repair import repaired
from optuna_statfilter.problem.design import startup_coordinate
from optuna_statfilter.problem.domain import Grid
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
        home: ``(d,)`` the point near which the hypercube is drawn; NaN where there is none.
        cautious: Whether to take only small steps from there.
    """

    key: object
    names: Sequence[str]
    grid: Grid
    starts: Array
    size: int | None
    centred: bool
    home: Array
    cautious: bool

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
        point = self._small_step(point, number) if self.cautious else self._pulled(point)
        if number >= len(self.starts):
            return point
        return np.where(np.isnan(self.starts[number]), point, self.starts[number].clip(0, 1))

    def _pulled(self, u: Array) -> Array:
        """Return numbers part of the way to `home`, and its categories that share of the time."""
        pull, home = constants.PRIOR_PULL, self.home.clip(0, 1)
        kept = np.where(u * self.grid.categories % 1 < pull, home, u)
        return np.where(
            np.isnan(home), u, np.where(self.grid.categories, kept, u + pull * (home - u))
        )

    def _small_step(self, u: Array, number: int) -> Array:
        """Return a point next to `home`. Where all steps are coarse, one parameter takes one."""
        home, least = np.nan_to_num(self.home, nan=0.5).clip(0, 1), 1 / self.grid.levels
        fine = (least <= constants.REACH[0]) & (self.grid.categories == 0)
        step = constants.REACH[0] * (2 * u - 1) * fine
        if not fine.any():
            step = np.where(u < 0.5, -least, least) * (np.arange(len(u)) == number % len(u))
        return home + np.where((home + step < 0) | (home + step > 1), -step, step)


def start_up(state: State, design: Design, number: int) -> Suggestion | None:
    """Return trial ``number``'s point of the design, moved onto the rules; None once it is over."""
    domain, point = state.domain, None
    blind = design.cautious and not state.observations.feasible.any()
    if len(state.observations) < max(design.trials, 2) or blind:
        point = domain.padded(design.point(number))
    elif len(state.tried) < domain.d and domain.rule_kinds.counting and not design.cautious:
        # It goes on until every parameter has had a value, unless that proves impossible.
        point = covering(domain, state.tried, state.rng)
    return None if point is None else without_model(state, design, point)


def without_model(state: State, design: Design, preferred: Array | None = None) -> Suggestion:
    """Return ``preferred`` if it will do; else an empty place, or under caution one near home."""
    domain = state.domain
    if not design.cautious:
        return Suggestion(fill(domain, state.tried, state.rng, preferred))
    home = domain.snap(domain.padded(np.nan_to_num(design.home, nan=0.5)))
    point = domain.padded(design.point(len(state.tried))) if preferred is None else preferred
    return Suggestion(repaired(point[None], home[None], domain)[0])
