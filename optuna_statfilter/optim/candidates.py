"""The candidates for one suggestion."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from optuna_statfilter.optim.constants import ENUMERATED, MOST_PROJECTED
from optuna_statfilter.optim.projection import eased
from optuna_statfilter.optim.repair import allowed_points, repaired
from optuna_statfilter.problem.design import latin_hypercube
from optuna_statfilter.problem.domain import Domain
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.problem.tried import Tried


class Candidates:
    """Scored candidates that are on the grid, meet the rules, and have not been tried."""

    def __init__(
        self,
        score: Callable[[Array], Array],
        domain: Domain,
        tried: Tried,
        rng: np.random.Generator,
    ) -> None:
        self.score, self.domain, self.tried, self.rng = score, domain, tried, rng
        self._points, self._scores = np.empty((0, domain.d)), np.empty(0)

    @cached_property
    def _anchors(self) -> Array:
        known = self.domain.snap(np.nan_to_num(self.tried.x[-64:], nan=0.5))
        known = known[self.domain.allows(known)]
        return known if len(known) >= 8 else allowed_points(self.domain, self.rng, 8)

    def is_new(self, x: Array) -> Array:
        return ~self.tried.repeats(x)

    def add(self, x: Array, home: Array | None = None) -> None:
        """Points that break a rule are drawn back towards ``home``, or towards earlier trials."""
        if self.domain.rule_kinds.equalities and len(x) > MOST_PROJECTED:
            x = self.rng.choice(x, MOST_PROJECTED, replace=False)
        if self.domain.rules is None:
            x = self.domain.snap(x)
        elif home is not None and self.domain.allows(home[None])[0]:
            x = repaired(x, home[None], self.domain)
        else:
            x = repaired(x, self._anchors, self.domain)
        self.keep(x[self.is_new(x)])

    def add_everywhere(self, count: int) -> bool:
        """Add a Latin hypercube, or a whole small grid; says whether that was every point."""
        if self.domain.size > max(ENUMERATED, 2 * len(self.tried)):
            points = latin_hypercube(count, self.domain.d, self.rng)
            if any(self.domain.rule_kinds):
                points = eased(self.domain, points[:MOST_PROJECTED], self.rng)
            self.add(points)
            return False
        points = self.rng.permutation(self.domain.every_point())
        points = points[self.is_new(points)]
        self.keep(points[self.domain.allows(points)][: 2 * ENUMERATED])
        return True

    def top(self, count: int) -> Array:
        return self._points[np.argsort(-self._scores, kind="stable")[:count]]

    def best(self) -> tuple[Array, float]:
        """The best candidate and its score; a tried one only when no other can be found."""
        if not len(self._points):
            # A learned range may hide the last untried points.
            points = allowed_points(replace(self.domain, ranges=()), self.rng, 20 * ENUMERATED)
            fresh = points[self.is_new(points)]
            self.keep((fresh if len(fresh) else points)[:ENUMERATED])
        return self.top(1)[0], float(self._scores.max())

    def keep(self, x: Array) -> None:
        if len(x):
            self._points = np.concatenate([self._points, x])
            self._scores = np.concatenate([self._scores, self.score(x)])
