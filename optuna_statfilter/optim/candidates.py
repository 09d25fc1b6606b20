"""The candidates for one suggestion."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from optuna_statfilter.optim.constants import ENUMERATED, SAME_POINT
from optuna_statfilter.optim.repair import allowed_points, repaired
from optuna_statfilter.problem.design import latin_hypercube
from optuna_statfilter.problem.domain import Domain
from optuna_statfilter.problem.observations import Array


class Candidates:
    """Scored candidates that are on the grid, meet the rules, and have not been tried."""

    def __init__(
        self,
        score: Callable[[Array], Array],
        domain: Domain,
        tried: Array,
        rng: np.random.Generator,
    ) -> None:
        self.score, self.domain, self.tried, self.rng = score, domain, tried, rng
        self._points, self._scores = np.empty((0, domain.d)), np.empty(0)
        self._tried = {key.tobytes() for key in _keys(tried)}

    @cached_property
    def _anchors(self) -> Array:
        known = self.domain.snap(np.nan_to_num(self.tried[-64:], nan=0.5))
        known = known[self.domain.allows(known)]
        return known if len(known) >= 8 else allowed_points(self.domain, self.rng, 8)

    def is_new(self, x: Array) -> Array:
        return np.array(
            [key.tobytes() not in self._tried for key in _keys(self.domain.used(x))], bool
        )

    def add(self, x: Array, home: Array | None = None) -> None:
        """Points that break a rule are drawn back towards ``home``, or towards earlier trials."""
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
            self.add(latin_hypercube(count, self.domain.d, self.rng))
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
            points = allowed_points(self.domain, self.rng, 20 * ENUMERATED)
            fresh = points[self.is_new(points)]
            self.keep((fresh if len(fresh) else points)[:ENUMERATED])
        return self.top(1)[0], float(self._scores.max())

    def keep(self, x: Array) -> None:
        if len(x):
            self._points = np.concatenate([self._points, x])
            self._scores = np.concatenate([self._scores, self.score(x)])


def _keys(x: Array) -> Array:
    return np.rint(np.nan_to_num(np.clip(x, -8, 8), nan=-9) / SAME_POINT).astype(np.int64)
