"""Minimise (x - 0.3)^2 + (y - 0.3)^2 on the unit square with 0.8 - x - y <= 0."""

import numpy as np
import optuna

from optuna_statfilter import StatFilterSampler

OPTIMUM = 0.02
SEEDS = range(3)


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


def run(function=objective, n_trials=40, seed=0, study=None, **options):
    study = optuna.create_study(sampler=StatFilterSampler(seed=seed, **options), **(study or {}))
    study.optimize(function, n_trials=n_trials, catch=(RuntimeError,))
    return study


def points(trials):
    return np.array([[trial.params["x"], trial.params["y"]] for trial in trials])


def regret(study):
    """Of the best completed trial that is truly feasible."""
    x, y = points(study.get_trials(states=[optuna.trial.TrialState.COMPLETE])).T
    return np.where(wall(x, y) <= 1e-12, bowl(x, y), np.inf).min() - OPTIMUM


def runs(function, n_trials=40, **options):
    return [run(function, n_trials, seed, **options) for seed in SEEDS]


def median_regret(studies):
    return np.median([regret(study) for study in studies])


def by_chance(function, n_trials, seed=0, **options):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed), **options)
    study.optimize(function, n_trials=n_trials)
    return study


def reloaded(study, **options):
    return optuna.load_study(study_name=study.study_name, storage=study._storage, **options)
