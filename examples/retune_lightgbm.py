"""Retune LightGBM on new data, from last week's study and from nothing.

python examples/retune_lightgbm.py [SEED [TRIALS]]
"""

import sys

import lightgbm
import numpy as np
import optuna
from sklearn.datasets import make_friedman1

from optuna_statfilter import StatFilterSampler, constrain


def job(week):
    features, target = make_friedman1(1500 + 100 * week, noise=0.5, random_state=week)

    def objective(trial):
        settings = {
            "learning_rate": trial.suggest_float("rate", 0.01, 1, log=True),
            "num_leaves": trial.suggest_int("leaves", 2, 64, log=True),
            "min_data_in_leaf": trial.suggest_int("leaf", 2, 60, log=True),
            "feature_fraction": trial.suggest_float("features", 0.2, 1),
            "extra_trees": trial.suggest_categorical("extra", [False, True]),
        }
        model = lightgbm.train(
            settings | {"verbose": -1, "num_threads": 1, "seed": 0},
            lightgbm.Dataset(features[600:], target[600:]),
            trial.suggest_int("rounds", 5, 200, log=True),
        )
        constrain(trial, "splits", model.feature_importance("split").sum(), at_most=400)
        return np.mean((model.predict(features[:600]) - target[:600]) ** 2)

    return objective


def tuned(week, n_trials, **options):
    seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0
    study = optuna.create_study(sampler=StatFilterSampler(seed=seed + week, **options))
    study.optimize(job(week), n_trials=n_trials)
    return study


optuna.logging.set_verbosity(optuna.logging.WARNING)
trials = int(sys.argv[2]) if len(sys.argv) > 2 else 40
last_week = tuned(1, trials + trials // 4)
warm = tuned(2, trials // 4, earlier_studies=[last_week])
print(f"from nothing, {trials} trials: error {tuned(2, trials).best_value:.3f}")
print(f"from last week, {trials // 4} trials: error {warm.best_value:.3f}")
