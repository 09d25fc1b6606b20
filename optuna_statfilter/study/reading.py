"""From a study's trials to observations and a domain."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from optuna_statfilter.problem.conditions import in_use, learn_conditions
from optuna_statfilter.problem.domain import Axis, Domain, Grid
from optuna_statfilter.problem.limits import check_limit
from optuna_statfilter.problem.observations import Array, Observations, Output
from optuna_statfilter.problem.outputs import to_outputs
from optuna_statfilter.study.constraints import constraint_table
from optuna_statfilter.study.pruning import estimate_pruned
from optuna_statfilter.study.space import Space

_FARTHEST_OUTSIDE = 1.0  # in ranges; a trial further out says little and bends the trends
_MOST_TASKS = 8


class Reading(NamedTuple):
    observations: Observations
    domain: Domain
    tried: Array  # (n', d) the points of all finished trials, modelled or not
    unmeasured: list[str]  # constraints that some completed trial lacks


def signs_of(directions: Sequence[StudyDirection]) -> Array:
    return np.array([-1.0 if d == StudyDirection.MAXIMIZE else 1.0 for d in directions])


def read(
    trials: Sequence[FrozenTrial], directions: Sequence[StudyDirection], space: Space
) -> Reading:
    trials = [trial for trial in trials if trial.state.is_finished() and trial.params]
    complete = np.array([trial.state == TrialState.COMPLETE for trial in trials], dtype=bool)
    x, domain, current = _points(trials, complete, space)

    signs = signs_of(directions)
    f = np.full((len(trials), len(signs)), np.nan)
    if complete.any():
        f[complete] = [trial.values for trial in trials if trial.state == TrialState.COMPLETE]
    guesses = estimate_pruned(trials, signs[0])
    estimated = np.isfinite(guesses)
    f[estimated, 0] = guesses[estimated]
    names, c = constraint_table(trials)
    check_limit("constraints", len(names))

    outside = np.nan_to_num(np.abs(x - 0.5)).max(axis=1, initial=0) - 0.5
    near = outside <= _FARTHEST_OUTSIDE
    objectives = [Output(f"objective {i}", sign) for i, sign in enumerate(signs)]
    failed = ~complete & ~estimated
    y, outputs = to_outputs(f[near], c[near], failed[near], objectives, names)
    observations = Observations(
        x[near],
        y,
        estimated[near],
        (complete & current & (outside <= 1e-9))[near],
        np.array([trial.number for trial in trials], dtype=int)[near],
        outputs,
        len(signs),
    )
    gaps = np.isnan(c[complete]).any(axis=0)
    return Reading(observations, domain, x, [n for n, gap in zip(names, gaps, strict=True) if gap])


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
        # Trials from before a parameter was added or dropped form an task: one more category, so
        # that the model learns how far they still apply.
        tasks = np.unique(np.vstack([np.zeros_like(seen), surprises]), axis=0, return_inverse=True)
        task = np.minimum(tasks[1].ravel()[1:], _MOST_TASKS)
        grid = Grid([*space.axes, Axis(0, _MOST_TASKS, 1, categorical=True)])
        x = np.column_stack([x, (task + 0.5) / (_MOST_TASKS + 1)])
        fixed = np.append(fixed, 0.5 / (_MOST_TASKS + 1))
    return x, Domain(grid, fixed, conditions), current
