"""What the three studies from Pourmohamad and Lee (2020) share, and their analytic problems."""

import argparse
from pathlib import Path

import numpy as np
import optuna

from optuna_statfilter import StatFilterSampler

STRATEGIES = ("adaptive", "published")


def one_dimensional_outputs(x):
    angle = np.pi * x / 5
    return np.cos(angle) + 0.2 * np.sin(4 * angle), np.sin(angle) + 0.2 * np.cos(4 * angle)


def one_dimensional(trial):
    f, c = one_dimensional_outputs(trial.suggest_float("x", 0, 10))
    trial.set_constraint("c", c)
    return f


def toy(trial):
    """Its optimum is 0.599788."""
    x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
    trial.set_constraint("wave", 1.5 - x - 2 * y - 0.5 * np.sin(2 * np.pi * (x**2 - 2 * y)))
    trial.set_constraint("disc", x**2 + y**2 - 1.5)
    return x + y


def run(objective, strategy, n_trials, seed=0):
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=StatFilterSampler(seed=seed, strategy=strategy))
    study.optimize(objective, n_trials=n_trials)
    return study


def best_feasible(study):
    values = [t.value if max(t.constraints.values()) <= 0 else np.inf for t in study.trials]
    return np.minimum.accumulate(values)


def options(description, figure, **counts):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--figure", type=Path, default=figure, help="default: %(default)s")
    for name, default in counts.items():
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    return parser.parse_args()
