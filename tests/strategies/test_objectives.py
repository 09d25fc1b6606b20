import numpy as np
import pytest
from pymoo.indicators.hv import HV

from optuna_statfilter import recommend, summarize
from tests.support.studies import (
    ask,
    by_chance,
    run,
)


def quarter_circle(trial):
    x, y = ask(trial)
    trial.set_constraint("outside", 0.64 - x**2 - y**2)
    return x, -y


@pytest.mark.parametrize("strategy, share", [("adaptive", 0.96), ("published", 0.82)])
@pytest.mark.outcome
def test_covers_a_constrained_front(strategy, share):
    def covered(study):
        front = np.reshape([trial.values for trial in study.best_trials], (-1, 2)) * [1, -1]
        return HV(np.ones(2))(front) / (1 - np.pi * 0.64 / 4)

    options = {"study": {"directions": ["minimize", "maximize"]}, "strategy": strategy}
    study = run(quarter_circle, 40, until=lambda study: covered(study) > share, **options)
    # The best of 60 random searches reaches a share of 0.81.
    assert covered(study) > share
    assert {t.number for t in summarize(study).best} == {t.number for t in study.best_trials}
    with pytest.raises(ValueError, match="several objectives"):
        recommend(study)


@pytest.mark.parametrize("k", [3, 5])
@pytest.mark.outcome
def test_more_objectives_beat_random_search(k):
    def function(trial):
        x = np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(k)])
        trial.set_constraint("outside", 0.5 - x @ x)
        return x.tolist()

    def volume(study):
        return HV(np.ones(k))(np.reshape([t.values for t in study.best_trials], (-1, k)))

    options = {"directions": ["minimize"] * k}
    bar = volume(by_chance(function, 400, **options))
    assert volume(run(function, 40, study=options, until=lambda study: volume(study) > bar)) > bar


def test_the_published_strategy_refuses_more_than_two():
    with pytest.raises(ValueError, match="up to 2 objectives"):
        run(quarter_circle, 1, study={"directions": ["minimize"] * 3}, strategy="published")
