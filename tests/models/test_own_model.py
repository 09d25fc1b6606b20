"""A user's BoTorch model in place of the built-in one."""

import numpy as np
import pytest
import torch
from botorch.exceptions import ModelFittingError
from botorch.models import GenericDeterministicModel, SingleTaskGP
from scipy.spatial.distance import pdist

from tests.support.studies import (
    ask,
    bowl,
    objective,
    points,
    regret,
    run,
    wall,
)


def stock(x, y):
    assert x.isfinite().all() and y.isfinite().all() and ((x >= 0) & (x <= 1)).all()
    return SingleTaskGP(x, y, torch.full_like(y, 1e-5) * y.var(dim=0).clamp(min=1e-9))


pytestmark = pytest.mark.filterwarnings("ignore::botorch.exceptions.InputDataWarning")


@pytest.mark.parametrize("strategy, precision", [("adaptive", 5e-4), ("published", 5e-3)])
@pytest.mark.outcome
def test_a_stock_model_solves_the_problem(strategy, precision):
    assert regret(run(n_trials=20, model=stock, strategy=strategy)) < precision


@pytest.mark.outcome
def test_the_users_model_is_the_one_that_steers():
    def misleading(x, y):
        def outputs(X):
            return torch.cat(
                [99 * (X - 0.9).square().sum(-1, keepdim=True) - 3, -X[..., :1]], dim=-1
            )

        return GenericDeterministicModel(outputs, num_outputs=2)

    assert np.abs(points(run(n_trials=6, model=misleading).trials[5:]) - 0.9).max() < 0.05


@pytest.mark.outcome
def test_crashes_gaps_and_branches_do_not_stop_it():
    def function(trial):
        x, y = ask(trial)
        if trial.suggest_categorical("extra", [False, True]):
            trial.suggest_int("n", 0, 3)
        if x > 0.7:
            raise RuntimeError
        if trial.number % 4:
            trial.set_constraint("c", wall(x, y))
        trial.set_constraint("passes", y > 0.9)
        return bowl(x, y)

    study = run(function, 24, model=stock, until=lambda s: len(s.trials) > 9 and regret(s) < 0.003)
    assert regret(study) < 0.003 and all(t.params["x"] > 0.7 for t in study.trials if not t.value)


@pytest.mark.outcome
def test_pending_points_are_kept_apart():
    study = run(n_trials=6, model=stock)
    batch = np.array([ask(study.ask()) for _ in range(4)])
    assert pdist(batch).min() > 2e-3 and np.abs(batch - 0.4).max(axis=1).min() < 0.04


def test_a_failed_fit_costs_one_log_line_and_a_wrong_model_is_named(logged):
    def failing(x, y):
        raise ModelFittingError("no fit")

    assert len(run(n_trials=6, model=failing).trials) == 6 and "no fit" in logged[0]
    with pytest.raises(TypeError, match="each of the 2 columns"):
        run(objective, 6, model=lambda x, y: SingleTaskGP(x, y[:, :1]))
