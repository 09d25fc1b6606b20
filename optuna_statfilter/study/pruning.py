"""Learning curves as trials report them, and the models of how they end."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from optuna_statfilter.problem.curves import Curve, CurveModel
from optuna_statfilter.problem.feasibility import excess
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.study.constants import MOST_CURVES
from optuna_statfilter.study.space import Space
from optuna_statfilter.study.storage import measurements, reported_constraints, reported_values

Key = int | str  # an objective's index, or a constraint's name


class Reports(NamedTuple):
    """What a trial has reported of one output, oriented to minimise. A constraint is met at 0."""

    steps: Array
    values: Array
    final: float

    @property
    def diverged(self) -> bool:
        return not self.values[-1] < np.inf

    def curve(self, x: Array) -> Curve | None:
        finite = np.isfinite(self.values)
        return (
            Curve(self.steps[finite], self.values[finite], self.final, x) if finite.any() else None
        )


def reports_of(trial: FrozenTrial, signs: Array) -> dict[Key, Reports]:
    """Return the outputs for which ``trial`` has reported steps; ``signs`` is -1 to maximise."""

    def in_order(by_step: Mapping[int, object]) -> tuple[Array, Array]:
        steps = sorted(by_step)
        return np.array(steps, dtype=float), np.array([by_step[s] for s in steps], dtype=float)

    def final(value: float) -> float:
        return value if trial.state == TrialState.COMPLETE and np.isfinite(value) else np.nan

    found: dict[Key, Reports] = {}
    if by_step := reported_values(trial) if len(signs) > 1 else trial.intermediate_values:
        steps, values = in_order(by_step)
        columns = (values.reshape(len(steps), -1) * signs).T
        for i, value in enumerate(signs * (trial.values or np.nan)):
            found[i] = Reports(steps, columns[i], final(value))
    if constraints := reported_constraints(trial):
        for name, measurement in measurements(trial).items():
            if name in constraints and measurement.step is not None:
                steps, values = in_order(constraints[name])
                c = excess(values[:, 0], measurement.at_most, measurement.at_least)
                found[name] = Reports(steps, c, final(c[-1]))
    return found


def coordinates(trials: Sequence[FrozenTrial], space: Space) -> Array:
    """Return the trials' points, with a column for each category and the middle for no value."""
    if not space.names:
        return np.empty((len(trials), 0))
    values = space.values_of(trials, planned=False)
    numbers, columns = np.nan_to_num(space.grid.to_unit(values), nan=0.5).clip(-1, 2), []
    for i, count in enumerate(space.grid.categories):
        columns.append((values[:, [i]] == np.arange(count)) / 2 if count else numbers[:, [i]])
    return np.hstack(columns)


class Curves:
    """The learning curves of ``trials``, and a model of each output that has any.

    Attributes:
        reports: Of each trial.
        unfinished: By output and then by the trial's row, those that were pruned or still run.
    """

    def __init__(self, trials: Sequence[FrozenTrial], space: Space, signs: Array) -> None:
        self.reports = found = [reports_of(trial, signs) for trial in trials]
        rows = [
            row for row, own in enumerate(found) if own and trials[row].state != TrialState.FAIL
        ]
        curves: dict[Key, dict[int, Curve]] = {}
        for row, x in zip(rows, coordinates([trials[row] for row in rows], space), strict=True):
            for key, reports in found[row].items():
                if curve := reports.curve(x):
                    curves.setdefault(key, {})[row] = curve
        self.models: dict[Key, CurveModel] = {}
        self.unfinished: dict[Key, dict[int, Curve]] = {}
        for key, by_row in curves.items():
            complete = [curve for curve in by_row.values() if np.isfinite(curve.final)]
            self.unfinished[key] = {
                row: curve
                for row, curve in by_row.items()
                if trials[row].state != TrialState.COMPLETE and not found[row][key].diverged
            }
            others = list(self.unfinished[key].values())
            # The longest of them know the most rungs, and may all be old.
            others.sort(key=lambda curve: curve.steps[-1])
            if model := CurveModel.of(complete[-MOST_CURVES:] + others[-MOST_CURVES:]):
                self.models[key] = model

    def estimates(self, key: Key) -> tuple[Array, Array]:
        """Return ``(n,)`` final values and doubts of the `unfinished` rows; elsewhere NaN and 0.

        A doubt is the forecast's variance over that of all final values; infinite with no value.
        """
        values, doubts = np.full(len(self.reports), np.nan), np.zeros(len(self.reports))
        rows = list(curves := self.unfinished.get(key, {}))
        if rows and (model := self.models.get(key)):
            found = model.forecast(list(curves.values()))
            values[rows] = found.quantile(0.5)
            signal = np.nanvar([*found.mean, *model.finals, 0.0])
            doubts[rows] = np.square(found.sd) / max(signal, 1e-300)
        doubts[rows] = np.where(np.isnan(values[rows]), np.inf, doubts[rows])
        return values, doubts
