"""What a trial at given parameters would report."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from optuna import Study
from scipy import stats

from optuna_statfilter.optim.region import distances
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.constants import FEWEST_TRIALS
from optuna_statfilter.report.estimates import GRID, Estimate, as_reported, by_constraint
from optuna_statfilter.runtime import isolated
from optuna_statfilter.study.results import Results


@dataclass(frozen=True)
class Prediction:
    """In the user's units, and with any noise included.

    Attributes:
        values: One for each objective.
        constraints: Those that apply, as they are given to `constrain` or ``set_constraint``.
        probability_feasible: That the trial would finish and meet them all.
    """

    values: list[Estimate]
    constraints: dict[str, Estimate]
    probability_feasible: float


def predict(study: Study, params: Mapping[str, Any]) -> Prediction:
    """What a trial at ``params`` would report, by a model of the study's trials.

    Example:
        >>> predict(study, {"x": 0.4, "y": 0.5}).constraints["size"].high
    """
    results = Results(study)
    if (analysis := Analysis.of(results)) is None:
        raise ValueError(
            f"A prediction needs {FEWEST_TRIALS} completed trials, and a study within the size "
            "limits. Run more trials."
        )
    point, k, table = _point(analysis, params), len(results.signs), results.constraints
    # The most similar trial shows which constraints hold in this part of the space.
    like, measured = _most_similar(analysis, point), analysis.measured
    known, shared = _limits(results, params)
    quantiles, chances = _forecast(measured, point, np.where(np.isnan(known), shared, known))
    if measured is not analysis:
        # Where no trial shows the limit at this point, it is as uncertain as the value.
        for name, chance in _forecast(analysis, point)[1].items():
            if name in table.names and np.isnan(known[table.names.index(name), 0]):
                chances[name] = min(chances.get(name, 1.0), chance)

    signed = by_constraint(measured.observations.outputs[k:], quantiles[k:])
    constraints = {}
    for j, name in enumerate(table.names):
        if not table.applies[like, j]:
            chances.pop(name, None)
        elif name in results.known.rules and name in table.rules:
            value = results.known.value(name, params, results.finished)
            constraints[name], chances[name] = Estimate(value, value, value), value <= 0
        else:
            constraints[name] = Estimate.of(as_reported(measured.results, j, signed.get(name)))
    probability = float(np.prod(list(chances.values())))
    return Prediction(list(map(Estimate.of, quantiles[:k])), constraints, probability)


def _forecast(
    analysis: Analysis, point: Array, limits: Array | None = None
) -> tuple[Array, dict[str, float]]:
    """Return equally likely values of each output, and each constraint's chance of being met."""
    model, data = analysis.ensemble, analysis.observations
    # A Gaussian whose variance was estimated from the same trials.
    error = stats.t(len(data) - 1)
    with isolated():
        prediction = analysis.predict_measurements(point[None], model)
        warped = prediction.mean + prediction.sd * torch.from_numpy(error.ppf(GRID))[:, None]
        quantiles = model.in_user_units(warped).flatten(0, 1).numpy().T
        own = None if limits is None else limits[None]
        within = analysis.probability_within(prediction, error, own)[0]
    pairs = list(zip(data.outputs, within.clip(min=0).tolist(), strict=True))[data.n_objectives :]
    return quantiles, {output.name: chance for output, chance in pairs}


def _limits(results: Results, params: Mapping[str, Any]) -> tuple[Array, Array]:
    """``(m, 2)`` the limits at ``params`` if a trial shows them, and those that always hold."""
    table, readings = results.table, results.readings
    known, shared = np.full((2, len(table.names), 2), np.nan)
    for j, name in enumerate(table.names):
        aims = table.aims[:, j]
        if len(rows := np.flatnonzero(table.declared[:, j] & ~np.isnan(aims[:, 0]))):
            shared[j], parents = readings.shared[name], readings.parents[name]
            if parents:
                alike = (results.finished[row].params for row in rows)
                rows = rows[[all(p[n] == params.get(n) for n in parents) for p in alike]]
            if len(rows) and (aims[rows] == aims[rows[-1]]).all():
                known[j] = aims[rows[-1]]
    return known, shared


def _point(analysis: Analysis, params: Mapping[str, Any]) -> Array:
    space, domain = analysis.space, analysis.domain
    if unknown := sorted(params.keys() - {*space.names, *space.constants}):
        raise ValueError(f"The study has no parameter {unknown[0]!r}. It has {space.names}.")
    values = np.full(len(space.names), np.nan)
    for i, (name, distribution) in enumerate(space.distributions.items()):
        try:
            values[i] = distribution.to_internal_repr(params[name]) if name in params else np.nan
        except ValueError as error:
            raise ValueError(f"Parameter {name!r}: {error}") from None
    point = np.append(space.grid.to_unit(values), domain.fixed[len(values) :])
    used = ~np.isnan(domain.used(np.nan_to_num(point, nan=0.5)[None])[0])
    # Where a condition could not be learned, a trial with the same parameters vouches for these.
    precedent = (np.isnan(analysis.observations.x) == np.isnan(point)).all(axis=1)
    missing = [name for name, gap in zip(space.names, used & np.isnan(point), strict=False) if gap]
    if missing and not (precedent & analysis.observations.eligible).any():
        raise ValueError(f"params needs a value for {missing}.")
    return np.where(used, point, np.nan)


def _most_similar(analysis: Analysis, point: Array) -> int:
    """The row of the nearest completed trial, by its parameters' names first."""
    data, results = analysis.observations, analysis.results
    data = data[np.isin(data.numbers, results.numbers)]
    other_names = (np.isnan(data.x) != np.isnan(point)).sum(axis=1)
    nearest = np.lexsort((distances(data.x, point, analysis.state.categorical), other_names))[0]
    return int(np.searchsorted(results.numbers, data.numbers[nearest]))
