import numpy as np
import optuna
import pytest
from pymoo.indicators.hv import HV

from base_problem import ask, run
from optuna_statfilter import recommend, summarize


def quarter_circle(trial):
    x, y = ask(trial)
    trial.set_constraint("outside", 0.64 - x**2 - y**2)
    return x, -y


@pytest.mark.parametrize("strategy, share", [("adaptive", 0.96), ("published", 0.82)])
def test_covers_a_constrained_front(strategy, share):
    study = run(
        quarter_circle, 40, study={"directions": ["minimize", "maximize"]}, strategy=strategy
    )
    front = np.array([trial.values for trial in study.best_trials]) * [1, -1]
    # The best of 60 random searches reaches a share of 0.81.
    assert HV(np.ones(2))(front) > share * (1 - np.pi * 0.64 / 4)
    assert {t.number for t in summarize(study).best} == {t.number for t in study.best_trials}
    with pytest.raises(ValueError, match="several objectives"):
        recommend(study)


@pytest.mark.parametrize("k", [3, 5])
def test_more_objectives_beat_random_search(k):
    def function(trial):
        x = np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(k)])
        trial.set_constraint("outside", 0.5 - x @ x)
        return x.tolist()

    ours = run(function, 40, study={"directions": ["minimize"] * k})
    chance = optuna.create_study(
        directions=["minimize"] * k, sampler=optuna.samplers.RandomSampler(0)
    )
    chance.optimize(function, n_trials=400)
    volumes = [HV(np.ones(k))(np.array([t.values for t in s.best_trials])) for s in (ours, chance)]
    assert volumes[0] > volumes[1]


def test_the_published_strategy_refuses_more_than_two():
    with pytest.raises(ValueError, match="up to 2 objectives"):
        run(quarter_circle, 1, study={"directions": ["minimize"] * 3}, strategy="published")
