"""Tuners from outside Optuna, on a few jobs of the tuning yardstick."""

from __future__ import annotations

import logging

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, IntDistribution

import runs
from tuning_yardstick import JOBS, ours, regrets, rivals

# Neither takes a define-by-run space, so the conditional family is left out.
NAMES = [name for name, job in JOBS.items() if job.family != "xgboost" and job.variant < 2]
TRIALS = 30


def ax(space: dict, evaluate, limits: list[str]) -> None:
    from ax import ChoiceParameterConfig, Client, RangeParameterConfig

    def config(name: str, d):
        if isinstance(d, CategoricalDistribution):
            kind = type(d.choices[0]).__name__
            return ChoiceParameterConfig(name, list(d.choices), kind, is_ordered=kind != "str")
        kind = "int" if isinstance(d, IntDistribution) else "float"
        return RangeParameterConfig(name, (d.low, d.high), kind, scaling="log" if d.log else None)

    client = Client(random_seed=0)
    client.configure_experiment([config(name, d) for name, d in space.items()])
    client.configure_optimization("-value", [f"{name} <= 0" for name in limits])
    for _ in range(TRIALS):
        for index, params in client.get_next_trials(1).items():
            client.complete_trial(index, evaluate(params))


def flaml(space: dict, evaluate, limits: list[str]) -> None:
    from flaml import tune

    def domain(d):
        if isinstance(d, CategoricalDistribution):
            return tune.choice(list(d.choices))
        if isinstance(d, IntDistribution):
            return (tune.lograndint if d.log else tune.randint)(d.low, d.high + 1)
        return (tune.loguniform if d.log else tune.uniform)(d.low, d.high)

    tune.run(
        evaluate,
        {name: domain(d) for name, d in space.items()},
        metric="value",
        mode="min",
        metric_constraints=[(name, "<=", 0) for name in limits],
        num_samples=TRIALS,
        verbose=0,
    )


TUNERS = {"Ax": ax, "FLAML": flaml}


def log_regrets(name: str, tuner: str, seed: int) -> np.ndarray:
    logging.disable(logging.CRITICAL)
    job, study, probe = JOBS[name], optuna.create_study(), optuna.create_study()
    probe.optimize(job, n_trials=1)

    def evaluate(params: dict) -> dict[str, float]:
        study.enqueue_trial(dict(params))
        study.optimize(job, n_trials=1)
        return {"value": study.trials[-1].value, **study.trials[-1].constraints}

    TUNERS[tuner](probe.trials[0].distributions, evaluate, list(job.limits))
    found = np.log(regrets(job, study.trials[:TRIALS]))
    return np.pad(found, (0, TRIALS - len(found)), "edge")


def section() -> str:
    results = runs.run("tuning", log_regrets, NAMES, TUNERS, [0])
    columns = {"Ours": ours("trials", NAMES)[0]}
    columns |= dict(zip(["GPSampler", "TPESampler"], rivals("trials", NAMES), strict=True))
    columns |= {tuner: np.array([results[n, tuner, 0] for n in NAMES]) for tuner in TUNERS}
    final = np.array([curves[:, TRIALS - 1] for curves in columns.values()]).T
    rows = [[name, *np.exp(row).tolist()] for name, row in zip(NAMES, final, strict=True)]
    rows.append(["geometric mean", *np.exp(final.mean(axis=0)).tolist()])
    return f"""### Other tuners

Regret after {TRIALS} trials, with defaults and one seed, which tells apart only large differences.
FLAML runs its BlendSearch, with the limits as `metric_constraints`.

{runs.table(["Job", *columns], rows)}"""
