"""What a bad prior costs, and what a good one saves among idle parameters."""

from __future__ import annotations

from functools import partial

import field_score
import hpo_score
import numpy as np
import optuna

from benchmarks.tracks.recorded import JOBS, first, regrets
from benchmarks.tracks.sequential import padded
from benchmarks.tracks.track import Track
from optuna_statfilter import StatFilterSampler

TRIALS = 40
# By kind: its jobs, and the start that it is compared with.
KINDS = {"bad": (first(12), "cold"), "wide": (first(6), "enqueued")}


def _worst(job, seed: int) -> dict:
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
    study.optimize(job, 100)
    return max(study.trials, key=lambda trial: trial.value).params


def _curve(problem: str, contender: str, seed: int) -> np.ndarray:
    start, name = problem.split()
    job = JOBS[name]
    seed = 1000 * seed + job.variant
    given = _worst(job, seed) if start == "bad" else field_score.default_params(job)
    sampler = StatFilterSampler(seed=seed, prior=given if start in KINDS else None)
    study = optuna.create_study(sampler=sampler)
    if start == "enqueued":
        study.enqueue_trial(given)

    def stop_when_solved(study: optuna.Study, trial: optuna.trial.FrozenTrial) -> None:
        if regrets(job, [trial])[0] == hpo_score.REGRET_FLOOR:
            study.stop()

    objective = job if start in ("bad", "cold") else partial(field_score.wide, job)
    study.optimize(objective, TRIALS, callbacks=[stop_when_solved])
    return padded(regrets(job, study.trials), TRIALS)


PROBLEMS = [
    f"{start} {name}"
    for kind, (names, other) in KINDS.items()
    for start in (kind, other)
    for name in names
]
TRACKS = {"priors": Track("Bad priors, and priors in wide spaces", _curve, PROBLEMS, range(1))}
