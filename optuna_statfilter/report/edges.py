"""Ranges that hold the answer back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from optuna_statfilter.optim.refine import solve_surrogate
from optuna_statfilter.problem.domain import Box
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.report import constants
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.prices import difference
from optuna_statfilter.runtime import isolated


@dataclass(frozen=True)
class Edge:
    """The answer sits on this ``side`` of a range, at ``bound``, and more is expected beyond it."""

    parameter: str
    side: Literal["low", "high"]
    bound: float


def binding_edges(analysis: Analysis, point: Array) -> list[Edge]:
    """Solve the surrogate near ``point`` with its edges moved out, and see which ones were used."""
    domain, grid, surrogate = analysis.domain, analysis.domain.grid, analysis.surrogate
    point = np.nan_to_num(point, nan=0.5)
    moving = domain.movable(point, ~analysis.state.categorical)
    ends = grid.to_unit(np.array([grid.low, grid.high]))
    at_edge = np.abs(point - ends) < np.minimum(
        constants.AT_EDGE, 0.5 / grid.levels + ~grid.discrete
    )
    if not (at_edge := at_edge & np.isin(np.arange(domain.d), moving)).any():
        return []
    near = point + np.array([[-1], [1]]) * constants.PRICE_REACH
    inside = near.clip(*ends)

    def solve(start: Array, box: Array) -> Array:
        return solve_surrogate(surrogate, lambda p: p.mean[..., 0], start, Box(*box), moving, 0.0)

    def gains(before: Array, after: Array) -> bool:
        gain, sd, _ = difference(analysis, np.array([before, after]))
        return gain > max(constants.LIKELY * sd, constants.LEAST_EDGE_GAIN)

    edges = []
    with isolated():
        best = solve(point, inside)
        # Half as far as elsewhere, since no trial has been there.
        beyond = solve(best, np.where(at_edge, (near + inside) / 2, inside))
        used = np.abs(beyond - beyond.clip(*ends)) > constants.AT_EDGE
        for side, i in np.argwhere(at_edge & used).tolist():
            back = np.where(np.arange(domain.d) == i, ends[side], beyond)
            # An edge may also hold the answer back by keeping it near a limit.
            c = surrogate.at(back[None]).median()[0, 1:].numpy()
            breaks = np.maximum(c, analysis.observations.lower[1:] - c) > constants.AT_LIMIT
            if gains(best if breaks.any() else back, beyond):
                bound = float((grid.low, grid.high)[side][i])
                edges.append(Edge(analysis.space.names[i], "high" if side else "low", bound))
    return edges
