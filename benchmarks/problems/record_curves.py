"""Train every setting of three small grids once, and write their curves to curves.npz.

python -m benchmarks.problems.record_curves
"""

from __future__ import annotations

from functools import partial
from itertools import product

import lightgbm
import numpy as np
import torch
from sklearn.datasets import load_digits, make_friedman1
from sklearn.model_selection import train_test_split

from benchmarks.problems.curves import GRIDS, RECORDED

EPOCHS, MOST_ROUNDS = 30, 300
schedulers = torch.optim.lr_scheduler


def network(schedule, rate: float, width: int, decay: float) -> list[float]:
    """Return the validation loss after each epoch of SGD on scikit-learn's digits."""
    images, labels = load_digits(return_X_y=True)
    x, x_test, y, y_test = train_test_split(
        torch.tensor(images / 16).float(), torch.tensor(labels), test_size=0.6, random_state=0
    )
    torch.manual_seed(0)
    layers = torch.nn.Linear(64, width), torch.nn.ReLU(), torch.nn.Linear(width, 10)
    model, loss, losses = torch.nn.Sequential(*layers), torch.nn.functional.cross_entropy, []
    optimiser = torch.optim.SGD(model.parameters(), rate, momentum=0.9, weight_decay=decay)
    scheduler = schedule(optimiser)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(x)).split(64):
            optimiser.zero_grad()
            loss(model(x[batch]), y[batch]).backward()
            optimiser.step()
        scheduler.step()
        losses.append(loss(model(x_test), y_test).item())
    return losses


def boosting(rate: float, leaves: int, leaf: int) -> list[float]:
    """Return the validation error after each round of LightGBM, until ten bring no gain."""
    x, x_test, y, y_test = train_test_split(*make_friedman1(1000, noise=1, random_state=0))
    settings = {"learning_rate": rate, "num_leaves": leaves, "min_data_in_leaf": leaf}
    settings |= {"objective": "l2", "verbose": -1, "num_threads": 1, "max_bin": 63}
    callbacks = [lightgbm.early_stopping(10, verbose=False), lightgbm.record_evaluation(log := {})]
    held_out = [lightgbm.Dataset(x_test, y_test)]
    lightgbm.train(settings, lightgbm.Dataset(x, y), MOST_ROUNDS, held_out, callbacks=callbacks)
    return log["valid_0"]["l2"]


def table(train, grid: dict[str, list]) -> np.ndarray:
    """Return a curve for each setting, padded with NaN."""
    curves = [torch.tensor(train(*setting)) for setting in product(*grid.values())]
    padded = torch.nn.utils.rnn.pad_sequence(curves, batch_first=True, padding_value=np.nan)
    return padded.numpy().reshape(*map(len, grid.values()), -1)


if __name__ == "__main__":
    np.random.seed(0)
    torch.set_num_threads(1)
    trainers = {
        "network-steps": partial(network, partial(schedulers.MultiStepLR, milestones=[18, 25])),
        "network-cosine": partial(network, partial(schedulers.CosineAnnealingLR, T_max=EPOCHS)),
        "lightgbm-early-stop": boosting,
    }
    np.savez_compressed(RECORDED, **{name: table(trainers[name], GRIDS[name]) for name in GRIDS})
