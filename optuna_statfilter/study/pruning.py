"""Guess how a pruned trial would have ended."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from optuna_statfilter.problem.observations import Array


def estimate_pruned(trials: Sequence[FrozenTrial], sign: float) -> Array:
    """``(n,)`` final values for pruned trials, by their rank among those that completed.

    Ranks need no common scale between the reported values and the objective. The guess is NaN
    where there is nothing to compare with, or where the trial led the field: then weakness is not
    why it was pruned.
    """
    estimates = np.full(len(trials), np.nan)
    by_step: dict[int, list[int]] = {}
    for i, trial in enumerate(trials):
        if trial.state == TrialState.PRUNED and trial.last_step is not None:
            by_step.setdefault(trial.last_step, []).append(i)
    complete = [t for t in trials if t.state == TrialState.COMPLETE] if by_step else []
    for step, rows in by_step.items():
        pairs = [(t.intermediate_values.get(step, np.nan), t.values[0]) for t in complete]
        table = sign * np.array(pairs, dtype=float).reshape(-1, 2)
        then, final = np.sort(table[np.isfinite(table).all(axis=1)], axis=0).T
        if len(then):
            reached = sign * np.array([trials[i].intermediate_values[step] for i in rows])
            slope = np.ptp(final) / np.ptp(then) if np.ptp(then) > 0 else 1.0
            guess = np.interp(reached, then, final) + slope * np.maximum(reached - then[-1], 0)
            estimates[rows] = np.where(reached >= then[0], sign * guess, np.nan)
    return estimates
