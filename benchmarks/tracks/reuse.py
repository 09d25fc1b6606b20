"""What one earlier study saves if it is similar, and costs if it misleads."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import optuna

from benchmarks.tracks.recorded import JOBS, finish, first
from benchmarks.tracks.track import Track
from optuna_statfilter import StatFilterSampler

NAMES = first(4)
GOALS = {"changed": 4, "unrelated": 0.87, "opposite": 0.87}
EARLIER_TRIALS = 60


def _earlier_study(job, kind: str, seed: int) -> optuna.Study:
    """The same job with its values changed."""
    rng = np.random.default_rng(seed)
    other = replace(job, limits={name: 1.05 * limit for name, limit in job.limits.items()})

    def objective(trial: optuna.Trial) -> float:
        value = other(trial)
        lead = value - job.optimum + 0.02 * (job.typical - job.optimum)
        changed = job.optimum + lead * np.exp(rng.normal(0, 0.1))
        return {"changed": changed, "unrelated": rng.random(), "opposite": -value}[kind]

    sampler = StatFilterSampler if kind == "changed" else optuna.samplers.TPESampler
    study = optuna.create_study(sampler=sampler(seed=seed + 500))
    study.optimize(objective, n_trials=EARLIER_TRIALS)
    return study


def _curve(problem: str, contender: str, seed: int) -> np.ndarray:
    kind, job = problem.split()[0], JOBS[problem.split()[1]]
    earlier = [_earlier_study(job, kind, seed)]
    sampler = StatFilterSampler(seed=1000 * seed + job.variant, earlier_studies=earlier)
    return finish("transfer", job, optuna.create_study(sampler=sampler))


PROBLEMS = [f"{kind} {name}" for kind in GOALS for name in NAMES]
TRACKS = {"reuse": Track("One earlier study", _curve, PROBLEMS, range(3))}
