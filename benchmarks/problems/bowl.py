"""Minimise (x - 0.3)^2 + (y - 0.3)^2 on the unit square with 0.8 - x - y <= 0. Tests use it too."""

import numpy as np

OPTIMUM = 0.02


def ask(trial):
    return trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)


def bowl(x, y):
    return (x - 0.3) ** 2 + (y - 0.3) ** 2


def wall(x, y):
    return 0.8 - x - y


def objective(trial):
    x, y = ask(trial)
    trial.set_constraint("c", wall(x, y))
    return bowl(x, y)


def noisy_objective(seed, sd=0.1):
    rng = np.random.default_rng(seed)

    def noisy(trial):
        x, y = ask(trial)
        trial.set_constraint("c", wall(x, y) + rng.normal(0, sd))
        return bowl(x, y) + rng.normal(0, sd)

    return noisy


def pointed(centre=(0.8, 0.2, 0.65, 0.3, 0.75), names="abcde", scale=1.0, limit=3.0, high=1.0):
    """Return an objective with a sharp minimum, which earlier studies can help to find."""
    from optuna_statfilter import constrain  # which the first release, as a rival, lacks

    def function(trial):
        x = np.array([trial.suggest_float(name, 0, high) for name in names])
        constrain(trial, "size", x.sum(), at_most=limit)
        return scale * np.sqrt(np.abs(x - centre[: len(x)]) + 0.01).sum()

    return function
