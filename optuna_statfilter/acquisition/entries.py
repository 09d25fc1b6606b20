"""Which trials make up the filter."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from optuna_statfilter.acquisition.constants import BETA, GAMMA, RESTORING_BETA
from optuna_statfilter.acquisition.filter import Filter, violation
from optuna_statfilter.problem.dominance import nondominated
from optuna_statfilter.problem.observations import Array, Observations


class Entries(NamedTuple):
    """The filter's entries and their points, the least violated first."""

    x: Array  # (r, d)
    y: Array  # (r, M)
    h: Array  # (r,)
    rows: Array  # (r,) where each came from

    @classmethod
    def of(cls, observations: Observations, y: Array | None = None) -> Entries:
        """Of the observed values, or of ``y (n, M)`` in their place."""
        h, k = violations(observations, y), observations.n_objectives
        y = observations.y if y is None else y
        pairs = np.column_stack([h, y[:, :k]])
        measured = np.isfinite(pairs).all(axis=1) & ~observations.estimated
        reachable = measured & observations.eligible
        rows = np.flatnonzero(reachable if reachable.any() else measured)
        rows = rows[nondominated(pairs[rows])]
        if reachable.any() or not measured.any():
            return cls(observations.x[rows], y[rows], h[rows], rows)
        # No trial could be suggested now. The best one is a place to start, not a value to beat.
        start = y[rows[:1]]
        start[:, :k] = y[measured, :k].max(axis=0)
        return cls(observations.x[rows[:1]], start, np.zeros(1), rows[:1])

    def joined(self, observations: Observations, x: Array, y: Array) -> Entries:
        """With further points ``x (q, d)`` and their values ``y (q, M)``, taken as the newest."""
        x, y = np.vstack([self.x, x]), np.vstack([self.y, y])
        rows = np.append(self.rows, np.full(len(x) - len(self.x), len(observations)))
        h = violations(observations, y)
        kept = nondominated(np.column_stack([h, y[:, : observations.n_objectives]]))
        kept = kept[np.isfinite(h[kept])]
        return Entries(x[kept], y[kept], h[kept], rows[kept])

    def with_margin(self, gain: Array) -> Entries:
        """As if the feasible entries were better by ``gain (k,)``, so that less does not count."""
        y = self.y.copy()
        y[self.h == 0, : len(gain)] -= gain
        return self._replace(y=y)

    @property
    def feasible(self) -> bool:
        return bool((self.h == 0).any())

    def filter(self, k: int, h_max: float = 0.0) -> Filter:
        """The study's filter. Unless it is opened to ``h_max``, ``U`` is the least violation."""
        least = float(self.h[0]) if len(self.h) else 0.0
        h, f = torch.from_numpy(self.h), torch.from_numpy(self.y[:, :k])
        return Filter(h, f, RESTORING_BETA if least else BETA, GAMMA, max(h_max, least))


def violations(observations: Observations, y: Array | None = None) -> Array:
    """``(n,)`` of the observed values, or of predictions ``y (n, M)``.

    It is NaN where a constraint was not measured, and inf where a pass/fail one failed.
    """
    k = observations.n_objectives
    c = (observations.y if y is None else y)[:, k:]
    h = violation(torch.from_numpy(c), torch.from_numpy(observations.lower[k:])).numpy()
    if y is not None:
        return h
    # The model's view of the values gives the size. Whether it is 0 has one definition.
    return np.where(observations.feasible, 0.0, np.where(h > 0, h, np.nan))
