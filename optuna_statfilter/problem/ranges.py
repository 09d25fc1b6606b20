"""Learn the range of a parameter whose bounds depend on other parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from optuna_statfilter.problem.constants import MOST_PARENTS, MOST_REORDERED, RANGE_ROWS
from optuna_statfilter.problem.observations import Array

_EXACT = 1e-6
_FAR_BETTER = 3.0  # a ratio of errors that luck among a few trials seldom gives
_SMOOTHING = 1e-9  # lets trials share their parents' values


class Range(NamedTuple):
    """Cubic radial basis functions and a plane through the bounds that trials recorded.

    It is exact for a straight edge, and at every value of the parents that it has seen.
    """

    child: int
    parents: list[int]
    centres: Array  # (n, parents)
    weights: Array  # (n + 1 + parents, 2)
    error: float  # by leave-one-out, which SciPy's interpolator does not give

    def at(self, x: Array) -> Array:
        """``(2, N)`` the low and the high bound."""
        low, high = (_basis(_columns(x, self.parents), self.centres) @ self.weights).T
        return np.array([np.minimum(low, high), high])


def learn_ranges(x: Array, bounds: Mapping[int, Array], order: Sequence[int]) -> list[Range]:
    """Return the ranges of the axes in ``bounds``, parents first.

    Args:
        x: ``(n, d)`` the trials' points.
        bounds: ``(n, 2)`` the range that each trial had, by axis.
        order: Of the axes. A later range goes first only if the parameters so far explain it
            exactly, or far better, since the order is not always the objective's.
    """
    known = [axis for axis in order if axis not in bounds or np.isnan(bounds[axis]).all()]
    waiting = {axis: _sample(x, bounds[axis]) for axis in order if axis not in known}
    ranges = []
    while waiting:
        best = None
        for axis, sample in waiting.items():
            option = _learn_range(*sample, axis, list(known))
            best = option if best is None or option.error < best.error / _FAR_BETTER else best
            if not _EXACT < best.error < np.inf or len(waiting) > MOST_REORDERED:
                break
        assert best is not None
        ranges.append(best)
        known.append(best.child)
        del waiting[best.child]
    return ranges


def _sample(x: Array, bounds: Array) -> tuple[Array, Array]:
    """The newest trials, and the newest with each distinct range."""
    newest_first = np.flatnonzero(~np.isnan(bounds[:, 0]))[::-1]
    novel = np.sort(np.unique(bounds[newest_first], axis=0, return_index=True)[1])
    rows = np.union1d(newest_first[:RANGE_ROWS], newest_first[novel[:RANGE_ROWS]])
    return x[rows], bounds[rows]


def _learn_range(x: Array, bounds: Array, child: int, earlier: list[int]) -> Range:
    with_all, best = _fitted(x, bounds, child, earlier), _fitted(x, bounds, child, [])
    while with_all.error > _EXACT < best.error and len(best.parents) < MOST_PARENTS:
        others = [parent for parent in earlier if parent not in best.parents]
        options = [_fitted(x, bounds, child, [*best.parents, parent]) for parent in others]
        better = min([best, *options], key=lambda option: option.error)
        if better is best:
            break
        best = better
    return min(with_all, best, key=lambda option: option.error)


def _fitted(x: Array, bounds: Array, child: int, parents: list[int]) -> Range:
    centres, n = _columns(x, parents), len(x)
    basis = _basis(centres, centres)
    system = np.vstack([basis, np.pad(basis[:, n:].T, ((0, 0), (0, len(parents) + 1)))])
    system[np.arange(n), np.arange(n)] += _SMOOTHING
    inverse = np.linalg.pinv(system, hermitian=True)
    weights = inverse[:, :n] @ bounds
    # Rippa (1999), doi:10.1023/A:1018975909870
    errors = np.abs(weights[:n]) / np.maximum(inverse.diagonal()[:n, None], 1e-12)
    return Range(
        child, parents, centres, weights, errors.mean() if n > len(parents) + 1 else np.inf
    )


def _columns(x: Array, parents: list[int]) -> Array:
    return np.nan_to_num(x[:, parents], nan=-1.0)


def _basis(points: Array, centres: Array) -> Array:
    return np.column_stack([cdist(points, centres) ** 3, np.ones(len(points)), points])
