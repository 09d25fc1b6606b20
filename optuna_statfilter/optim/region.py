"""The part of the space, and the trials, that one suggestion looks at."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from optuna_statfilter.acquisition.entries import Entries
from optuna_statfilter.optim.constants import LEAST_SIDE, LOCAL_ROWS, MOST_ROWS
from optuna_statfilter.problem.domain import Box, Grid
from optuna_statfilter.problem.observations import Array, Observations


class TrustRegion(NamedTuple):
    """A model is built on ``rows``, and trusted within ``box``."""

    rows: Array
    box: Box


def distances(x: Array, point: Array, categorical: Array) -> Array:
    """``(n,)`` from ``point``. Another category, or an unused parameter, is half a range away."""
    gaps = np.nan_to_num(np.abs(x - point), nan=0.5) * ~(np.isnan(x) & np.isnan(point))
    return np.linalg.norm(np.where(categorical & (gaps > 0), 0.5, gaps), axis=-1)


def whole_space(observations: Observations, entries: Entries, categorical: Array) -> TrustRegion:
    """Every trial, or `MOST_ROWS` of them, so that a long study costs no more than a short one.

    Those are the nearest to the best trial, the newest, some of the filter's entries, and a thin
    sample of the rest.
    """
    n, d = observations.x.shape
    rows = np.arange(n)
    if n > MOST_ROWS:
        part = MOST_ROWS // 8
        centre = entries.x[0] if len(entries.x) else observations.x[-1]
        nearest = np.argsort(distances(observations.x, centre, categorical), kind="stable")
        near, front = (3, 1) if observations.n_objectives == 1 else (1, 3)
        chosen = [nearest[: near * part], _spaced(entries.rows, front * part), rows[-part:]]
        taken = np.unique(np.concatenate(chosen))
        rest = _spaced(nearest[~np.isin(nearest, taken)], MOST_ROWS - len(taken))
        rows = np.sort(np.concatenate([taken, rest]))
    return TrustRegion(rows, Box.unit(d))


def neighbourhood(x: Array, centre: Array, grid: Grid) -> TrustRegion:
    """The trials nearest to ``centre``, and the box about it that holds them.

    A stationary GP cannot fit both a whole landscape and the bottom of one valley. A second GP on
    this box has lengthscales, warps and trends for the valley alone.
    """
    categorical = grid.categories > 0
    nearest = np.argsort(distances(x, centre, categorical), kind="stable")
    rows = np.sort(nearest[: min(LOCAL_ROWS[0] + LOCAL_ROWS[1] * len(centre), MOST_ROWS)])
    half = np.nan_to_num(np.abs(x[rows] - centre)).max(axis=0)
    half = np.maximum(np.maximum(half, LEAST_SIDE * half.mean() + 1e-7), 1.5 / grid.levels)
    open_ended = categorical | np.isnan(centre)
    centre = np.nan_to_num(centre).clip(0, 1)
    low = np.where(open_ended, 0, np.maximum(centre - half, 0))
    return TrustRegion(rows, Box(low, np.where(open_ended, 1, np.minimum(centre + half, 1))))


def _spaced(rows: Array, count: int) -> Array:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), count)).astype(int)]
