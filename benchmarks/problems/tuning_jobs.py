"""More tuning under size, latency and fairness limits, on data that scikit-learn ships.

Latency is counted in operations per prediction, so that every run can be repeated exactly.
"""

from __future__ import annotations

from functools import cache, partial

import lightgbm
import numpy as np
import optuna
import torch
from problems import SUITE, Problem
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR
from tuning import digits


@cache
def friedman() -> list[np.ndarray]:
    features, target = make_friedman1(2000, noise=0.5, random_state=0)
    return train_test_split(features, target, test_size=0.7, random_state=0)


@cache
def diabetes() -> list[np.ndarray]:
    return train_test_split(*load_diabetes(return_X_y=True), test_size=0.5, random_state=0)


def boosted_trees(trial: optuna.Trial, features: np.ndarray, target: np.ndarray):
    settings = {
        "learning_rate": trial.suggest_float("rate", 0.01, 1, log=True),
        "num_leaves": trial.suggest_int("leaves", 2, 64, log=True),
        "min_data_in_leaf": trial.suggest_int("leaf", 2, 60, log=True),
        "feature_fraction": trial.suggest_float("features", 0.2, 1),
        "lambda_l2": trial.suggest_float("l2", 1e-3, 100, log=True),
        "extra_trees": trial.suggest_categorical("extra", [False, True]),
    }
    fixed = {"objective": "l2", "verbose": -1, "num_threads": 1, "seed": 0, "max_bin": 63}
    rounds = trial.suggest_int("rounds", 5, 200, log=True)
    return lightgbm.train(settings | fixed, lightgbm.Dataset(features, target), rounds)


def lightgbm_size(trial: optuna.Trial) -> float:
    """Squared error of LightGBM with at most 400 leaves in all."""
    x_train, x_test, y_train, y_test = friedman()
    model = boosted_trees(trial, x_train, y_train)
    splits = model.feature_importance("split").sum()
    trial.set_constraint("leaves", splits + model.num_trees() - 400)
    return float(np.mean((model.predict(x_test) - y_test) ** 2))


def lightgbm_fairness(trial: optuna.Trial) -> float:
    """Squared error of LightGBM whose mean prediction differs by at most 3 between the sexes."""
    x_train, x_test, y_train, y_test = diabetes()
    predicted = boosted_trees(trial, x_train, y_train).predict(x_test)
    group = x_test[:, 1] > 0
    trial.set_constraint("gap", abs(predicted[group].mean() - predicted[~group].mean()) - 3)
    return float(np.mean((predicted - y_test) ** 2))


def lightgbm_latency(trial: optuna.Trial) -> float:
    """Squared error in reading a digit's value, with about 150 comparisons per prediction."""
    x_train, x_test, y_train, y_test = digits()
    model = boosted_trees(trial, x_train, y_train)
    leaves = model.feature_importance("split").sum() / model.num_trees() + 1
    trial.set_constraint("comparisons", model.num_trees() * np.log2(leaves) - 150)
    return float(np.mean((model.predict(x_test) - y_test) ** 2))


def trained_network(trial: optuna.Trial, data: list[np.ndarray], outputs: int, loss):
    """The test loss and the weight count of a two-layer network after 60 full-batch steps."""
    x_train, x_test, y_train, y_test = (torch.as_tensor(part) for part in data)
    first, second = (trial.suggest_int(name, 4, 96, log=True) for name in ("first", "second"))
    activation = getattr(torch.nn, trial.suggest_categorical("activation", ["ReLU", "Tanh", "ELU"]))
    torch.manual_seed(0)
    network = torch.nn.Sequential(
        torch.nn.Linear(x_train.shape[1], first),
        activation(),
        torch.nn.Linear(first, second),
        activation(),
        torch.nn.Linear(second, outputs),
    )
    optimiser = torch.optim.AdamW(
        network.parameters(),
        lr=trial.suggest_float("rate", 1e-3, 0.5, log=True),
        weight_decay=trial.suggest_float("decay", 1e-4, 3, log=True),
        betas=(trial.suggest_float("momentum", 0.3, 0.98), 0.99),
    )
    for _ in range(60):
        optimiser.zero_grad()
        loss(network(x_train.float()), y_train).backward()
        optimiser.step()
    weights = sum(p.numel() for p in network.parameters())
    return loss(network(x_test.float()), y_test).item(), weights


def network_size(trial: optuna.Trial) -> float:
    """Cross-entropy on digits of a network with at most 1,200 weights."""
    error, weights = trained_network(trial, digits(), 10, torch.nn.functional.cross_entropy)
    trial.set_constraint("weights", weights - 1200)
    return error


def network_latency(trial: optuna.Trial) -> float:
    """Squared error of a regression network with at most 400 multiplications per prediction."""

    def loss(predicted: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        return (predicted[:, 0] - (target - 14) / 5).square().mean()

    error, weights = trained_network(trial, friedman(), 1, loss)
    trial.set_constraint("multiplications", weights - 400)
    return error


def svr_size(trial: optuna.Trial) -> float:
    """Squared error of support vector regression with at most 120 support vectors."""
    x_train, x_test, y_train, y_test = friedman()
    model = SVR(
        C=trial.suggest_float("C", 0.1, 1e3, log=True),
        gamma=trial.suggest_float("gamma", 1e-3, 10, log=True),
        epsilon=trial.suggest_float("epsilon", 0.05, 8, log=True),
        kernel=trial.suggest_categorical("kernel", ["rbf", "poly"]),
        coef0=trial.suggest_float("offset", 0, 3),
        max_iter=20000,
    ).fit(x_train, y_train)
    trial.set_constraint("vectors", len(model.support_) - 120)
    return float(np.mean((model.predict(x_test) - y_test) ** 2))


def nystroem_latency(trial: optuna.Trial) -> float:
    """Squared error of kernel ridge regression with at most 700 multiplications per prediction."""
    x_train, x_test, y_train, y_test = friedman()
    columns = trial.suggest_int("columns", 1, 10)
    landmarks = trial.suggest_int("landmarks", 5, 300, log=True)
    kernel = Nystroem(
        trial.suggest_categorical("kernel", ["rbf", "laplacian"]),
        gamma=trial.suggest_float("gamma", 1e-3, 30, log=True),
        n_components=landmarks,
        random_state=0,
    )
    model = make_pipeline(kernel, Ridge(trial.suggest_float("ridge", 1e-8, 10, log=True)))
    model.fit(x_train[:, :columns], y_train)
    trial.set_constraint("multiplications", columns * landmarks - 700)
    return float(np.mean((model.predict(x_test[:, :columns]) - y_test) ** 2))


# The optimum is unknown, so regret is the test error itself.
_JOBS = lightgbm_size, lightgbm_fairness, lightgbm_latency, network_size, network_latency
LIVE_JOBS = {name: SUITE[name] for name in ("tune-svm", "tune-forest")} | {
    f"tune-{job.__name__.replace('_', '-')}": partial(Problem, job, 0.0, 60)
    for job in (*_JOBS, svr_size, nystroem_latency)
}
