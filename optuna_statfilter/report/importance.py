"""Which parameters matter near the good trials, for each objective and each constraint."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch

from optuna_statfilter.problem.dominance import nondominated
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.constants import GOOD_TRIALS, INFEASIBLE_WEIGHT, SWEEP_POINTS
from optuna_statfilter.runtime import isolated


def sweep(analysis: Analysis, centre: Array, i: int, count: int) -> Array:
    """Return about ``count`` points that differ from ``centre`` in parameter ``i``, in order."""
    count = analysis.domain.grid.categories[i] or count
    points = np.tile(np.nan_to_num(centre, nan=0.5), (count, 1))
    points[:, i] = (
        (np.arange(count) + 0.5) / count
        if analysis.state.categorical[i]
        else np.linspace(0, 1, count)
    )
    points = replace(analysis.domain, ranges=()).snap(points)
    return points[np.unique(points[:, i], return_index=True)[1]]


def good_points(analysis: Analysis) -> Array:
    """Return the points of the best few trials: the front, then the next; feasible ones first."""
    data, chosen = analysis.observations, list[int]()
    f = np.nan_to_num(data.y[:, : data.n_objectives], nan=np.inf)
    left = np.flatnonzero(data.feasible & data.eligible)
    while len(left) and len(chosen) < GOOD_TRIALS:
        chosen += left[nondominated(f[left])].tolist()
        left = np.setdiff1d(left, chosen)
    spaced = np.linspace(0, len(chosen) - 1, min(len(chosen), GOOD_TRIALS)).astype(int)
    return data.x[chosen][spaced] if chosen else analysis.centre[None]


def importances(analysis: Analysis, centres: Array) -> Array:
    """Return ``(M, d)`` each parameter's share in how much each modelled output varies.

    One parameter at a time runs through its range from each of ``centres``. Its effect is the
    variance of the predictions, weighted by the chance that each point is feasible.
    """
    data, model, d = analysis.observations, analysis.model, len(analysis.space.names)
    lines = [sweep(analysis, x, i, SWEEP_POINTS) for x in centres for i in range(d)]
    with isolated():
        prediction = model.predict(torch.from_numpy(analysis.domain.used(np.vstack(lines))))
        seen = model.predict(torch.from_numpy(data.x[analysis.state.whole_space.rows])).mean[0]
        within = analysis.probability_within(prediction, analysis.error)[:, data.n_objectives :]
    # A trend that runs on beyond all the trials is no evidence.
    means = prediction.mean[0].clamp(seen.amin(dim=0), seen.amax(dim=0)).numpy()
    weights, effects = INFEASIBLE_WEIGHT + within.prod(axis=1), []
    for rows in np.split(np.arange(len(means)), np.cumsum(list(map(len, lines)))[:-1]):
        deviations = means[rows] - np.average(means[rows], 0, weights[rows])
        effects.append(np.average(np.square(deviations), 0, weights[rows]))
    totals = np.reshape(effects, (len(centres), d, -1)).sum(axis=0).T
    return totals / totals.sum(axis=1, keepdims=True).clip(min=1e-300)


def by_name(analysis: Analysis, shares: Array) -> dict[str, float]:
    """Return ``shares (d,)`` by the parameters' names, the largest first."""
    order = np.argsort(-shares, kind="stable")
    return {analysis.space.names[i]: float(shares[i]) for i in order}


@lru_cache(maxsize=1)  # a page asks for the summary and for each figure
def named_importances(
    analysis: Analysis,
) -> tuple[list[dict[str, float]], dict[str, dict[str, float]]]:
    """Return those of each objective, and those of each modelled constraint by its name."""
    data, k = analysis.observations, analysis.observations.n_objectives
    shares = [by_name(analysis, row) for row in importances(analysis, good_points(analysis))]
    pairs = zip(data.outputs[k:], shares[k:], strict=True)
    return shares[:k], {n: own for o, own in pairs for n in (o.name, o.lower_name) if n is not None}
