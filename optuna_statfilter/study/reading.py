"""From a study's trials to observations and a domain."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from optuna_statfilter.problem.conditions import learn_conditions
from optuna_statfilter.problem.constants import DOUBTS, RETIRED_AFTER, SAME_POINT
from optuna_statfilter.problem.domain import Axis, Domain, Grid
from optuna_statfilter.problem.limits import check_limit
from optuna_statfilter.problem.observations import Array, Observations, Output
from optuna_statfilter.problem.outputs import to_outputs
from optuna_statfilter.problem.ranges import learn_ranges
from optuna_statfilter.problem.tried import Tried
from optuna_statfilter.study.constants import (
    FARTHEST_OUTSIDE,
    LARGEST_SD,
    MOST_TASKS,
    PRUNED_LEADERS,
)
from optuna_statfilter.study.pruning import Curves
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.space import Space, dependent_names


class Reading(NamedTuple):
    observations: Observations
    domain: Domain
    tried: Tried  # all finished trials, modelled or not


def read(
    results: Results, space: Space, unmodelled: Collection[str] = (), settled: Collection[str] = ()
) -> Reading:
    """
    Args:
        unmodelled: Rules that the caller can evaluate, and so needs no model of.
        settled: Parameters whose range in ``space`` is known to be this trial's.
    """
    rows = np.flatnonzero([bool(trial.params) for trial in results.finished])
    trials, complete = [results.finished[row] for row in rows.tolist()], results.complete[rows]
    x, domain, current = _points(trials, complete, space)
    dependent = dependent_names(results.all_trials) - {*settled}
    bounds = {i: space.bounds_of(trials, n) for i, n in enumerate(space.names) if n in dependent}
    ranges = learn_ranges(x, bounds, space.order(trials)) if bounds else []
    outside = np.nan_to_num(np.abs(x - 0.5)).max(axis=1, initial=0) - 0.5
    near = outside <= FARTHEST_OUTSIDE

    signs = results.signs
    f, f_sd = np.full((2, len(results.finished), len(signs)), np.nan)
    f[results.complete], f_sd[results.complete] = results.f, results.f_sd
    f = f[rows]
    curves, table = Curves(trials, space, signs), results.table[rows]
    guesses, doubts = np.stack([curves.estimates(i) for i in range(len(signs))], axis=2)
    f = np.where(doubts > 0, signs * guesses, f)
    forecasts = {name: curves.estimates(name) for name in table.names if name in curves.unfinished}
    ended = np.array([trial.state.is_finished() for trial in trials], dtype=bool)
    explained = sum((doubt for _, doubt in forecasts.values()), doubts.sum(axis=1)) > 0
    failed = ~complete & ~explained
    if len(signs) == 1:
        # If trials that promise to be the best keep being pruned, something else stops them there.
        best = (signs[0] * f[complete & table.feasible, 0]).min(initial=np.inf)
        leaders = (guesses[:, 0] < best) & ~(table.c > 0).any(axis=1) & (best < np.inf) & ended
        failed |= leaders & (leaders.sum() >= PRUNED_LEADERS) & (doubts[:, 0] < 1)

    modelled = np.array([name not in table.rules or name not in unmodelled for name in table.names])
    check_limit("constraints", int(modelled.sum()))
    c, constraints = np.empty((len(trials), int(modelled.sum()))), []
    for column, j in zip(c.T, np.flatnonzero(modelled).tolist(), strict=True):
        column[:], lower = table.signed(j)
        if table.names[j] in forecasts:
            # A band is modelled by its value, and a forecast of the excess does not say the side.
            guess, doubt = forecasts[table.names[j]]
            column[doubt > 0] = np.where(lower > -np.inf, np.nan, guess[doubt > 0])
        constraints.append(Output(table.names[j], lower=lower))
    allowed = ((table.c <= 0) | modelled.astype(bool)).all(axis=1)

    objectives = [Output(f"objective {i}", sign) for i, sign in enumerate(signs)]
    y, outputs = to_outputs(x[near], f[near], c[near], failed[near], objectives, constraints)
    c_sd, undeclared = dict(zip(table.names, table.sd.T, strict=True)), np.full(len(rows), np.nan)
    sd = np.column_stack(
        [f_sd[rows], *(c_sd.get(o.name, undeclared) for o in outputs[len(signs) :])]
    )
    certain = None, np.zeros(len(rows))
    doubt = np.column_stack(
        [doubts, *(forecasts.get(o.name, certain)[1] for o in outputs[len(signs) :])]
    )
    observations = Observations(
        x[near],
        y,
        np.minimum(sd[near] / [abs(output.scale) for output in outputs], LARGEST_SD),
        np.where(np.isnan(y) | (doubt[near] == 0), 0.0, doubt[near].clip(*DOUBTS)),
        (table.feasible & ~failed)[near],
        (complete & current & allowed & (outside <= 1e-9))[near],
        np.array([trial.number for trial in trials], dtype=int)[near],
        outputs,
        len(signs),
    )
    tried = footprints(x, trials, results.trials, space, bounds)
    # Trials from before a proven edit had another objective, and may be run again.
    if (~current).sum() >= RETIRED_AFTER and current[complete][-RETIRED_AFTER:].all():
        tried.low[~current] = np.inf
    return Reading(observations, replace(domain, ranges=ranges), tried[ended])


def footprints(
    x: Array,
    trials: Sequence[FrozenTrial],
    completed: Sequence[FrozenTrial],
    space: Space,
    bounds: Mapping[int, Array],
    reach: Array | float = SAME_POINT,
) -> Tried:
    """Of ``trials`` at ``x``, given the ``bounds (n, 2)`` that they had on dependent axes."""
    asked = np.full(x.shape, np.nan)
    asked[:, : len(space.names)] = x[:, : len(space.names)]
    # A trial that has not completed may yet have asked for all that it ever will.
    unsure = [i for i, trial in enumerate(trials) if trial.state != TrialState.COMPLETE]
    whole = {frozenset(trial.params) for trial in completed} if unsure else set()
    for i in unsure:
        if frozenset(trials[i].params) in whole:
            asked[i, : len(space.names)] = space.grid.to_unit(space.internal(trials[i].params))
    tried = replace(Tried.of(asked, reach), x=x)
    for axis, (low, high) in ((axis, ends.T) for axis, ends in bounds.items()):
        tried.low[tried.low[:, axis] <= low, axis] = -np.inf
        tried.high[tried.high[:, axis] >= high, axis] = np.inf
    return tried


def _points(
    trials: Sequence[FrozenTrial], complete: Array, space: Space
) -> tuple[Array, Domain, Array]:
    """Points, their domain, and which of them used the parameters that a trial would use today."""
    grid = space.grid
    x = grid.to_unit(space.values_of(trials, planned=~complete))
    order = space.order(trials) if np.isnan(x).any() else []
    conditions = learn_conditions(x[complete], grid.categories > 0, grid.discrete, order)
    expected = np.ones(x.shape, dtype=bool)
    for condition in conditions:
        expected[:, condition.child] &= condition.holds(np.where(expected, x, np.nan))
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
