"""The Optuna samplers under comparison, and ablations of ours, which are not options for users."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partialmethod
from unittest import mock

import numpy as np
import optuna
import torch

import score
from optuna_statfilter import StatFilterSampler
from optuna_statfilter.strategies.state import State
from problems import Problem

OURS = "statfilter"
LABELS = {
    OURS: "StatFilterSampler",
    "statfilter-published": "ours, published",
    "statfilter-particles": "ours, with particles",
    "statfilter-uncoupled": "ours, without correlation",
    "gp": "GPSampler",
    "gp-deterministic": "GPSampler, deterministic",
    "tpe": "TPESampler",
}


@contextmanager
def sampler_named(name: str, seed: int) -> Iterator[optuna.samplers.BaseSampler]:
    change = nullcontext()
    if name == "statfilter-particles":
        change = mock.patch.object(
            State, "surrogate", partialmethod(State.surrogate, particles=True)
        )
    elif name == "statfilter-uncoupled":
        change = mock.patch(
            "optuna_statfilter.models.multitask.estimate_correlation",
            lambda _, observed: torch.eye(len(observed), dtype=torch.float64),
        )
    strategy = "published" if name == "statfilter-published" else "adaptive"
    with change:
        if name.startswith(OURS):
            yield StatFilterSampler(seed=seed, strategy=strategy)
        else:
            yield score.make_sampler(name, seed)


def regret(trials: list[optuna.trial.FrozenTrial], problem: Problem) -> np.ndarray:
    """The yardstick's regret curve."""
    values = [t.value if max(t.constraints.values()) <= 0 else np.inf for t in trials]
    relative = (np.minimum.accumulate(values) - problem.optimum) / problem.scale
    return np.maximum(relative, score.REGRET_FLOOR)


def optimise(problem: Problem, sampler: str, seed: int, pending: int = 1) -> optuna.Study:
    """With `pending` trials at a time, of which the oldest finishes first.

    No sampler here reads the constraints of a trial that is still running.
    """
    with sampler_named(sampler, seed) as chosen:
        study, running = optuna.create_study(sampler=chosen), []
        for _ in range(problem.budget):
            trial = study.ask()
            running.append((trial, problem.objective(trial)))
            if len(running) == pending:
                study.tell(*running.pop(0))
        for trial, value in running:
            study.tell(trial, value)
    return study
