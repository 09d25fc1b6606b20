"""What earlier studies save or cost, and the time that they and the pruner take."""

from __future__ import annotations

import time
from dataclasses import replace

import numpy as np
import optuna

import runs
from contenders import OURS
from optuna_statfilter import StatFilterPruner, StatFilterSampler
from scale import resumed, seconds
from timing import make_objective, random_history
from tuning_yardstick import JOBS, SEEDS, STEPS, ours, regrets, yardstick

NAMES = [name for name, job in JOBS.items() if job.variant < 4]
KINDS = {"changed": "at least 4", "unrelated": "at least 0.87", "opposite": "at least 0.87"}
TRIALS, EARLIER_TRIALS = STEPS["transfer"], 60


def earlier_study(job, kind: str, seed: int) -> optuna.Study:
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


def with_earlier(problem: str, sampler: str, seed: int) -> np.ndarray:
    kind, job = problem.split()[0], JOBS[problem.split()[1]]
    sampler = StatFilterSampler(
        seed=1000 * seed + job.variant, earlier_studies=[earlier_study(job, kind, seed)]
    )
    study = optuna.create_study(sampler=sampler)
    while len(study.trials) < TRIALS:
        study.optimize(job, n_trials=1)
        if (found := regrets(job, study.trials))[-1] == yardstick.REGRET_FLOOR:
            break
    return np.pad(np.log(found), (0, TRIALS - len(found)), "edge")


def speeds(name: str, sampler: str, seed: int) -> list[float]:
    """The time ratio with twenty studies, the seconds of their fit, and a pruner call's ms."""
    objective, studies = make_objective(8, 2), [optuna.create_study() for _ in range(20)]
    history = random_history(objective, 2000)
    for i, study in enumerate(studies):
        study.add_trials(history[75 * i : 75 * i + 500])
    warm, cold = (resumed(objective, 40, earlier_studies=given) for given in (studies, None))
    first = [seconds(study.optimize, objective, 1) for study in (warm, cold)]
    later = [seconds(study.optimize, objective, 20) for study in (warm, cold)]

    calls = []

    def train(trial: optuna.Trial) -> float:
        final = objective(trial)
        for step in range(50):
            trial.report(final + np.exp(-step / 6), step)
            start, prune = time.perf_counter(), trial.should_prune()
            calls.extend([time.perf_counter() - start] * (trial.number >= 1000))
            if prune:
                raise optuna.TrialPruned
        return final

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0), pruner=StatFilterPruner())
    study.optimize(train, n_trials=1200)
    return [later[0] / later[1], first[0] - first[1], 1000 * np.mean(calls)]


def section() -> str:
    cold, rows = ours("trials", NAMES)[..., :TRIALS].mean(axis=0), []
    for kind, goal in KINDS.items():
        results = runs.run("tuning", with_earlier, [f"{kind} {n}" for n in NAMES], [OURS], SEEDS)
        found = np.array(list(results.values()))
        finals = (float(np.exp(curves[:, -1].mean())) for curves in (found, cold))
        rows.append([kind, f"**{yardstick.saving(found, cold[None]):.2f}**", goal, *finals])
    ratio, fit, call = runs.run("timing", speeds, ["reuse"], [OURS], [0], workers=1)[
        "reuse", OURS, 0
    ]
    return f"""### Earlier studies and the pruner

The saving over our own cold start, from one earlier study of {EARLIER_TRIALS} trials, on
{len(NAMES)} of the jobs with three seeds and {TRIALS} trials.
"Changed" is a study of ours, with limits 5% looser and 10%
noise on the regret. "Unrelated" is TPE's on random values, and "opposite" TPE's on the objective's
negative.

{runs.table(["Earlier study", "Saving", "Goal", "Final regret", "Cold"], rows)}

Twenty studies of 500 trials take {fit:.0f} s to fit once, and then make a suggestion cost
{ratio:.2f} times as much (goal: 2; 8 parameters, 2 constraints, 40 trials). At 1,000 trials in
memory, `should_prune` takes {call:.2f} ms in the mean (goal: 2)."""
