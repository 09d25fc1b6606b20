"""Learning curves that cross, end early or fall late. Each maps a trial to all of its reports.

The objective is the last report. Three kinds are tables of real training; see `record_curves`.
"""

from __future__ import annotations

from functools import cache, partial
from pathlib import Path

import numpy as np
import optuna

RECORDED = Path(__file__).with_name("curves.npz")
_NETWORK = {
    "rate": np.geomspace(0.003, 1, 9).tolist(),
    "width": [8, 16, 32, 64],
    "decay": np.geomspace(1e-5, 3e-2, 5).tolist(),
}
GRIDS = {
    "network-steps": _NETWORK,
    "network-cosine": _NETWORK,
    "lightgbm-early-stop": {
        "rate": np.geomspace(0.01, 1, 9).tolist(),
        "leaves": [2, 3, 5, 9, 17],
        "leaf": [2, 5, 15, 40],
    },
}
_EPOCHS = np.arange(1, 51)


@cache
def _table(name: str) -> np.ndarray:
    return np.load(RECORDED)[name].astype(float)


def recorded(name: str, trial: optuna.Trial) -> np.ndarray:
    index = tuple(trial.suggest_int(n, 0, len(values) - 1) for n, values in GRIDS[name].items())
    curve = _table(name)[index]
    return curve[~np.isnan(curve)]


def _unit(trial: optuna.Trial) -> tuple[np.ndarray, np.random.Generator]:
    """Return four parameters, and a source of noise that repeats with them."""
    x = np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(4)])
    return x, np.random.default_rng((1e9 * x).astype(int))


def scheduled(schedule: np.ndarray, trial: optuna.Trial) -> np.ndarray:
    """A high rate makes progress sooner and ends lower, but adds to the loss until it decays."""
    x, rng = _unit(trial)
    rate = 10 ** (3 * x[0] - 3) * schedule
    final = 0.2 + 0.3 * (x[0] - 0.75) ** 2 + 0.15 * np.square(x[1:] - [0.3, 0.6, 0.5]).sum()
    progress = np.exp(-np.cumsum(rate**0.25))
    return final + 0.8 * progress + 0.7 * rate**0.6 * rng.normal(1, 0.05, len(rate))


def late_drop(trial: optuna.Trial) -> np.ndarray:
    """With a high ``x0`` the loss stays level for over half of the training, and then falls."""
    x, rng = _unit(trial)
    plateau = 0.5 + 0.2 * x[0] + 0.3 * np.square(x[1:] - [0.7, 0.4, 0.5]).sum()
    drop = 0.45 / (1 + np.exp(-12 * (x[0] - 0.6))) / (1 + np.exp(-(_EPOCHS - 32 - 8 * x[1]) / 2))
    return plateau + np.exp(-_EPOCHS / 2) - drop + rng.normal(0, 0.002, len(_EPOCHS))


def rounds(trial: optuna.Trial) -> np.ndarray:
    """The count of rounds is a parameter, and a low rate ends best if it has enough of them."""
    x, _ = _unit(trial)
    count, rate = int(10 * 20 ** x[0]), 0.01 * 50 ** x[1]
    floor = 0.2 + 0.4 * rate + 0.2 * np.square(x[2:] - [0.3, 0.7]).sum()
    return floor + np.exp(-rate * np.arange(1, count + 1))


def folds(trial: optuna.Trial) -> np.ndarray:
    """The running mean over ten folds, which differ in difficulty."""
    x, rng = _unit(trial)
    errors = 0.3 + np.square(x - [0.2, 0.4, 0.6, 0.7]).sum() + 0.05 * np.sin(np.arange(10))
    return np.cumsum(errors + rng.normal(0, 0.01, 10)) / np.arange(1, 11)


CURVES = {
    "step-decay": partial(scheduled, 0.03 ** np.digitize(_EPOCHS, [30, 42])),
    "cosine": partial(scheduled, np.cos(np.pi / 2 * _EPOCHS / 50.01) ** 2),
    "warm-up": partial(scheduled, np.interp(_EPOCHS, [0, 12, 50], [0, 1, 1e-4])),
    "late-drop": late_drop,
    "rounds": rounds,
    "folds": folds,
    **{name: partial(recorded, name) for name in GRIDS},
}
