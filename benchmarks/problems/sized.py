"""A problem of any size, for timing."""

from __future__ import annotations

import numpy as np
import optuna


def make_objective(d: int, m: int, mixed: bool = False):
    """The yardstick's timing problem, optionally with discrete parameters."""
    centres = np.random.default_rng(0).random((m + 1, d))

    def coordinate(trial: optuna.Trial, i: int) -> float:
        if mixed and i % 3 == 1:
            return trial.suggest_int(f"x{i:02}", 0, 30) / 30
        if mixed and i % 3 == 2:
            return trial.suggest_categorical(f"x{i:02}", [0.1, 0.4, 0.6, 0.9])
        return trial.suggest_float(f"x{i:02}", 0, 1)

    def objective(trial: optuna.Trial) -> float:
        x = np.array([coordinate(trial, i) for i in range(d)])
        y = ((x - centres) ** 2 + 0.05 * np.sin(7 * x * centres)).mean(axis=1)
        for j, value in enumerate(y[1:]):
            # Looser where there are many, so that some point meets them all.
            trial.set_constraint(f"c{j:02}", value - (0.12 if m < 20 else 0.2))
        return float(y[0])

    return objective


def random_history(objective, n: int) -> list[optuna.trial.FrozenTrial]:
    past = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    past.optimize(objective, n_trials=n)
    return past.trials
