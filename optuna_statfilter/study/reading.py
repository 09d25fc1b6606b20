"""From a study's trials to observations and a domain."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from optuna.trial import FrozenTrial

from optuna_statfilter.problem.conditions import in_use, learn_conditions
from optuna_statfilter.problem.domain import Axis, Domain, Grid
from optuna_statfilter.problem.limits import check_limit
from optuna_statfilter.problem.observations import Array, Observations, Output
from optuna_statfilter.problem.outputs import to_outputs
from optuna_statfilter.study.constants import FARTHEST_OUTSIDE, MOST_TASKS
from optuna_statfilter.study.pruning import estimate_pruned
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.space import Space


class Reading(NamedTuple):
    observations: Observations
    domain: Domain
    tried: Array  # (n', d) the points of all finished trials, modelled or not


def read(results: Results, space: Space, unmodelled: Collection[str] = ()) -> Reading:
    """``unmodelled`` names rules that the caller can evaluate, and so needs no model of."""
    rows = np.flatnonzero([bool(trial.params) for trial in results.finished])
    trials, complete = [results.finished[row] for row in rows.tolist()], results.complete[rows]
    x, domain, current = _points(trials, complete, space)
    outside = np.nan_to_num(np.abs(x - 0.5)).max(axis=1, initial=0) - 0.5
    near = outside <= FARTHEST_OUTSIDE

    signs = results.signs
    f = np.full((len(results.finished), len(signs)), np.nan)
    f[results.complete] = results.f
    f = f[rows]
    guesses = estimate_pruned(trials, signs[0])
    estimated = np.isfinite(guesses)
    f[estimated, 0] = guesses[estimated]
    failed = ~complete & ~estimated

    table = results.table[rows]
    modelled = np.array([name not in table.rules or name not in unmodelled for name in table.names])
    check_limit("constraints", int(modelled.sum()))
    c, constraints = np.empty((len(trials), int(modelled.sum()))), []
    for column, j in zip(c.T, np.flatnonzero(modelled).tolist(), strict=True):
        column[:], lower = table.signed(j)
        constraints.append(Output(table.names[j], lower=lower))
    allowed = ((table.c <= 0) | modelled.astype(bool)).all(axis=1)

    objectives = [Output(f"objective {i}", sign) for i, sign in enumerate(signs)]
    y, outputs = to_outputs(f[near], c[near], failed[near], objectives, constraints)
    observations = Observations(
        x[near],
        y,
        estimated[near],
        (table.feasible & ~failed)[near],
        (complete & current & allowed & (outside <= 1e-9))[near],
        np.array([trial.number for trial in trials], dtype=int)[near],
        outputs,
        len(signs),
    )
    return Reading(observations, domain, x)


def _points(
    trials: Sequence[FrozenTrial], complete: Array, space: Space
) -> tuple[Array, Domain, Array]:
    """Points, their domain, and which of them used the parameters that a trial would use today."""
    grid = space.grid
    x = grid.to_unit(space.values_of(trials, planned=~complete))
    conditions = learn_conditions(x[complete], grid.categories > 0, grid.discrete)
    expected = in_use(x, conditions)
    x = np.where(expected | complete[:, None], x, np.nan)
    seen = ~np.isnan(x[complete]).all(axis=0)
    surprises = (expected == np.isnan(x)) & complete[:, None] & seen
    current = ~surprises.any(axis=1)
    fixed = np.full(len(space.names), np.nan)
    if not current.all():
        # Trials from before a parameter was added or dropped get a task index: one more category,
        # so that the model learns how far they still apply.
        tasks = np.unique(np.vstack([np.zeros_like(seen), surprises]), axis=0, return_inverse=True)
        task = np.minimum(tasks[1].ravel()[1:], MOST_TASKS)
        grid = Grid([*space.axes, Axis(0, MOST_TASKS, 1, categorical=True)])
        x = np.column_stack([x, (task + 0.5) / (MOST_TASKS + 1)])
        fixed = np.append(fixed, 0.5 / (MOST_TASKS + 1))
    return x, Domain(grid, fixed, conditions), current
