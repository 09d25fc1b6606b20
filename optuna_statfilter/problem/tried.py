"""The points that are not to be suggested again."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from optuna_statfilter.problem.constants import SAME_POINT
from optuna_statfilter.problem.observations import Array


@dataclass(frozen=True)
class Tried:
    """Trials ``x (n, d)``, each with the box of all suggestions that would end up as that trial.

    An objective asks for a parameter, and sets its range, by the values that it already has. So a
    suggestion repeats a trial exactly if it agrees on every parameter that the trial asked for,
    once it is clipped to that trial's ranges. No condition needs to be learned for that.
    """

    x: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, x: Array, reach: Array | float = SAME_POINT) -> Tried:
        """Each box reaches so far from its trial, and all the way where ``x`` is NaN."""
        unused = np.isnan(x)
        return cls(x, np.where(unused, -np.inf, x - reach), np.where(unused, np.inf, x + reach))

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Array) -> Tried:
        return Tried(self.x[rows], self.low[rows], self.high[rows])

    def __add__(self, other: Tried) -> Tried:
        pairs = (self.x, other.x), (self.low, other.low), (self.high, other.high)
        return Tried(*map(np.vstack, pairs))

    def repeats(self, x: Array) -> Array:
        """``(N,)`` whether each of ``x (N, d)`` lies in a trial's box."""
        first = x[:, :1]
        points, trials = np.nonzero((first >= self.low[:, 0]) & (first <= self.high[:, 0]))
        for j in range(1, x.shape[1]):
            if not len(points):
                break
            inside = (x[points, j] >= self.low[trials, j]) & (x[points, j] <= self.high[trials, j])
            points, trials = points[inside], trials[inside]
        return np.bincount(points, minlength=len(x)) > 0
