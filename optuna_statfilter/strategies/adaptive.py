"""The default strategy: whose turn it is, among global steps, local steps and exploring."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from optuna_statfilter.acquisition.entries import Entries, violations
from optuna_statfilter.optim.region import neighbourhood
from optuna_statfilter.strategies import constants
from optuna_statfilter.strategies.exploring import explore, has_no_slope
from optuna_statfilter.strategies.mapping import map_tradeoff
from optuna_statfilter.strategies.replicating import replicate
from optuna_statfilter.strategies.state import Progress, State, Suggestion
from optuna_statfilter.strategies.step import Step, take_step


def suggest(state: State) -> Suggestion:
    if has_no_slope(state):
        return explore(state)
    single = state.observations.n_objectives == 1 and len(state.entries.h)
    if single:
        state = replace(state, progress=_count_failures(state))
    if suggestion := replicate(state):
        return suggestion
    if state.slack and (suggestion := map_tradeoff(state)):
        return suggestion
    step, solved = _take_turn(state) if single else (take_step(state, state.whole_space), None)
    progress = replace(
        state.progress, seen=len(state.observations), h_max=step.h_max, solved=solved
    )
    if step.probability < constants.NO_CHANCE and state.entries.feasible:
        return explore(state)._replace(progress=progress)
    return Suggestion(step.point, step.acceptance, progress)


def _count_failures(state: State) -> Progress:
    """Count the trials since the filter last accepted one; every third starts the local model."""
    progress, observations = state.progress, state.observations
    rows = np.arange(len(observations))
    old, new = observations[rows[: progress.seen]], observations[rows[progress.seen :]]
    h, f = torch.from_numpy(violations(new)), torch.from_numpy(new.y[:, :1])
    accepted = Entries.of(old).filter(1, progress.h_max).accepts(h, f).numpy()
    if (accepted & new.eligible).any():
        return replace(progress, failures=0)
    failures = progress.failures + 1
    local = failures % constants.FAILURES_BEFORE_LOCAL == 0
    return replace(progress, failures=failures, local=local)


def _take_turn(state: State) -> tuple[Step, int | None]:
    """The step, and the number of the trial at the bottom of the best basin if that is solved."""
    data, entries, solved = state.observations, state.entries, state.progress.solved
    if entries.feasible and state.global_model.rough:
        return take_step(state, state.whole_space, np.array([_rough_gain(state)])), solved

    # The spread can dwarf the optimum, so a gain has to be small next to both.
    size = abs(data.outputs[0].offset / data.outputs[0].scale + entries.y[0, 0])
    size = np.clip(size, constants.LEAST_SIZE, 1)
    negligible, clear = constants.NEGLIGIBLE_GAIN * size, constants.CLEAR_GAIN * size

    bottom = data.y[(data.numbers == solved) & data.feasible, 0]
    if not (np.abs(bottom - entries.y[0, 0]) <= constants.SLACK * negligible).any():
        # A model can be sure of a false optimum, so long polishing has to share its turns.
        if len(state.tried) % 2 and _recent_gain(state) < clear:
            return take_step(state, state.whole_space, np.array([constants.SLACK * clear])), None
        step = _improve(state, negligible)
        if step.promise > negligible or not entries.feasible or len(state.pending):
            return step, None
        solved = int(data.numbers[entries.rows[0]])

    # After a local minimum has converged, only large improvements count.
    return take_step(state, state.whole_space, np.array([constants.CLEAR_GAIN])), solved


def _improve(state: State, negligible: float) -> Step:
    near = neighbourhood(state.observations.x, state.entries.x[0], state.domain.grid)
    sides = (near.box.high - near.box.low)[~state.categorical]
    clustered = sides.sum() < constants.SMALL_REGION * len(sides)
    if not (clustered and state.progress.local):
        step = take_step(state, state.whole_space)
        if step.promise > negligible or not clustered:
            return step
    return take_step(state, near)


def _rough_gain(state: State) -> float:
    """Draw the least improvement to demand of a rough objective, from a log-uniform density.

    Without it, the search makes tiny steps that fit noise.
    """
    if state.sources and len(state.observations) < constants.GUIDED_POLISH:
        return 0.0
    # The objective is 0 at the median of the early trials.
    typical = max(0.0, np.nanquantile(state.observations.y[:, 0], 0.75))
    share = np.exp(state.rng.uniform(*np.log(constants.ROUGH_GAINS)))
    return share * max(float(typical - state.entries.y[0, 0]), 0.0)


def _recent_gain(state: State) -> float:
    """How far the best feasible value has fallen in the last few trials."""
    count = len(state.observations) - constants.RECENT_TRIALS - state.domain.d
    earlier = Entries.of(state.observations[np.arange(count)])
    return float(earlier.y[0, 0] - state.entries.y[0, 0]) if earlier.feasible else np.inf
