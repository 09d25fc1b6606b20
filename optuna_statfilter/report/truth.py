"""A trial's true values, free of luck, and the answer's gain over a baseline."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from optuna.trial import FrozenTrial
from scipy.special import ndtri

from optuna_statfilter.models.hedging import Hedge
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.answer import Answer
from optuna_statfilter.report.estimates import GRID, Estimate, as_reported, by_constraint
from optuna_statfilter.runtime import isolated
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.storage import enqueued_params, prior_of


@dataclass(frozen=True)
class Gain:
    """By how much the answer's true objective is better than that of the trial ``baseline``.

    Attributes:
        clear: Whether the whole 90% interval lies above 0.
        baseline_feasible: If not, a negative gain is what meeting the limits costs.
    """

    baseline: int
    median: float
    low: float
    high: float
    clear: bool
    baseline_feasible: bool


def true_values(answer: Answer, row: int) -> tuple[list[Estimate], dict[str, Estimate]]:
    """Return the objectives and constraints of the completed trial in ``row``."""
    objectives, constraints = _quantiles(answer, row)
    return list(map(Estimate.of, objectives)), {n: Estimate.of(y) for n, y in constraints.items()}


def gain_over(answer: Answer, baseline: int | FrozenTrial | None) -> Gain | None:
    """Return None without one best trial, or without a baseline that completed."""
    results = answer.results
    row = _baseline(results, baseline)
    if row is None or len(results.signs) > 1 or not answer.best:
        return None
    before, after = (_quantiles(answer, each)[0][0] for each in (row, answer.rows[0]))
    if row == answer.rows[0]:
        found = Estimate(0.0, 0.0, 0.0)
    elif np.isfinite([*before, *after]).all():
        # Errors that the two trials share would only narrow this.
        found = Estimate.of(results.signs[0] * (before[:, None] - after))
    else:
        measured = float(results.f[row, 0]) - float(results.f[answer.rows[0], 0])
        found = Estimate(float(results.signs[0]) * measured, -np.inf, np.inf)
    number, feasible = int(results.numbers[row]), bool(results.feasible[row])
    return Gain(number, found.median, found.low, found.high, found.low > 0, feasible)


def _baseline(results: Results, named: int | FrozenTrial | None) -> int | None:
    """Return the row of the ``named`` trial, else of the prior's, else of the first enqueued."""
    if named is None:
        trials = list(enumerate(results.trials))
        found = (row for given in (prior_of, enqueued_params) for row, t in trials if given(t))
        return next(found, None)
    number: Any = named.number if isinstance(named, FrozenTrial) else named
    if number not in results.numbers.tolist():
        raise ValueError(f"baseline must be a completed trial or its number, not {number!r}.")
    return results.numbers.tolist().index(number)


def _quantiles(answer: Answer, row: int) -> tuple[list[Array], dict[str, Array]]:
    """Return the true values' quantiles at `GRID`; a single one for an exact value."""
    results, k = answer.results, len(answer.results.signs)
    table, assume = results.constraints, answer.assumed_exact

    def alone(value: float, sd: float) -> Array:
        if assume or sd == 0 or not np.isfinite(value) or (np.isnan(sd) and answer.judged):
            return np.array([value])
        # Too few trials for a model cannot show how noisy a value is.
        return np.array([-np.inf, value, np.inf]) if np.isnan(sd) else value + sd * ndtri(GRID)

    objectives = list(map(alone, results.f[row], results.f_sd[row]))
    constraints = {
        name: alone(table.values[row, j], 0 if name in table.rules else table.sd[row, j])
        for j, name in enumerate(table.names)
        if table.applies[row, j]
    }
    if not answer.judged:
        return objectives, constraints
    analysis, noise = answer.judged
    data, errors = analysis.observations, analysis.error.ppf(GRID)
    for i in np.flatnonzero(data.numbers == results.numbers[row]):
        runs = data[(data.points == data.points[i]) & np.isfinite(data.y[:, 0]) & ~data.estimated]
        with isolated():
            if len(runs) and data.sd[i, 0] != 0:
                found = _hedge(analysis, bool(noise.faintest == 0)).quantiles(runs, errors)
                objectives[0] = found if len(found) > 1 else objectives[0]
            truth = noise.at_trials
            warped = truth.mean[0, i] + truth.sd[0, i] * torch.from_numpy(errors)[:, None]
            values = analysis.model.in_user_units(warped).numpy().T
        noisy = k + np.flatnonzero(noise.in_trials[i, k:])
        for name, y in by_constraint([data.outputs[j] for j in noisy], values[noisy]).items():
            if name in constraints and name not in table.rules:
                constraints[name] = as_reported(analysis.results, results.column(name), y)
    return objectives, constraints


@lru_cache(maxsize=1)
def _hedge(analysis: Analysis, surely_noisy: bool) -> Hedge:
    held = analysis.observations[analysis.state.whole_space.rows]
    return Hedge(held, analysis.model, surely_noisy)
