"""The Optuna samplers under comparison."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import optuna

import ablations
import score
from optuna_statfilter import StatFilterSampler
from problems import Problem
from runs import OURS

LABELS = {
    OURS: "StatFilterSampler",
    "statfilter-uncoupled": "ours, without correlation",
    "gp": "GPSampler",
    "gp-deterministic": "GPSampler, deterministic",
    "tpe": "TPESampler",
}


@contextmanager
def sampler_named(name: str, seed: int) -> Iterator[optuna.samplers.BaseSampler]:
    strategy = "published" if name == "statfilter-published" else "adaptive"
    with ablations.changed(name.removeprefix(f"{OURS}-")):
        if name.startswith(OURS):
            yield StatFilterSampler(seed=seed, strategy=strategy)
        else:
            yield score.make_sampler(name, seed)


def regret(trials: list[optuna.trial.FrozenTrial], problem: Problem) -> np.ndarray:
    """The yardstick's regret curve."""
    values = [t.value if max(t.constraints.values()) <= 0 else np.inf for t in trials]
    relative = (np.minimum.accumulate(values) - problem.optimum) / problem.scale
    return np.maximum(relative, score.REGRET_FLOOR)


def optimise(
    problem: Problem, sampler: str, seed: int, pending: int = 1, budget: int | None = None
) -> optuna.Study:
    """With `pending` trials at a time, of which the oldest finishes first.

    No sampler here reads the constraints of a trial that is still running. Unless a `budget` is
    given, a study ends once it is solved, since its curve can fall no further.
    """
    with sampler_named(sampler, seed) as chosen:
        study, running = optuna.create_study(sampler=chosen), []
        for _ in range(budget or problem.budget):
            trial = study.ask()
            running.append((trial, problem.objective(trial)))
            if len(running) == pending:
                told = study.tell(*running.pop(0))
                if not budget and regret([told], problem)[0] == score.REGRET_FLOOR:
                    break
        for trial, value in running:
            study.tell(trial, value)
    return study


def regret_curve(problem: Problem, sampler: str, seed: int, pending: int = 1) -> np.ndarray:
    found = regret(optimise(problem, sampler, seed, pending).trials, problem)
    return np.pad(found, (0, problem.budget - len(found)), mode="edge")
