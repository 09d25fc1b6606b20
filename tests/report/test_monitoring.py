import numpy as np
import optuna
import pytest
from scipy.optimize import minimize

from optuna_statfilter import FilterStopper, recommend, summarize
from optuna_statfilter.models import learner
from paper_problems import toy
from tests.support.studies import (
    SEEDS,
    ask,
    bowl,
    finished,
    objective,
    regret,
    run,
    wall,
)


def infeasible(trial):
    x, y = ask(trial)
    trial.set_constraint("fine", x - 2)
    trial.set_constraint("impossible", 0.5 + bowl(x, y))
    return x


def test_without_noise_the_recommendation_is_the_best_feasible_trial():
    found = recommend(study := finished(toy, 30))
    assert (found.trial, found.probability_feasible) == (study.best_trial, 1)
    assert found.expected_value == study.best_value


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rough_function_is_not_taken_for_noise(seed):
    def stepped(trial):
        x, y = ask(trial)
        trial.set_constraint("count", round(100 * wall(x, y) + 5 * np.sin(90 * x * y)))
        return round(bowl(x, y) + 0.02 * np.sin(200 * x), 2)

    study = run(stepped, 40, seed)
    assert recommend(study).trial.value == study.best_value


def test_recommend_says_why_there_is_no_answer():
    with pytest.raises(ValueError, match="held back by 'impossible'"):
        recommend(run(infeasible, 8))
    with pytest.raises(ValueError, match="such as 0.95"):
        recommend(run(n_trials=1), 95)


@pytest.mark.outcome
def test_the_price_of_a_constraint_is_its_multiplier():
    def best(slack):
        def margin(p):
            return slack - 1.5 + p[0] + 2 * p[1] + 0.5 * np.sin(2 * np.pi * (p[0] ** 2 - 2 * p[1]))

        return minimize(
            np.sum, [0.2, 0.4], constraints={"type": "ineq", "fun": margin}, tol=1e-12
        ).fun

    disc, wave = summarize(finished(toy, 40)).constraints
    assert (wave.binding, disc.binding, disc.gain_per_unit) == (True, False, None)
    assert wave.gain_per_unit == pytest.approx((best(0) - best(1e-4)) / 1e-4, rel=0.2)
    assert 0 < wave.gain_sd < 0.2 * wave.gain_per_unit


@pytest.mark.outcome
def test_prices_are_in_the_users_units_on_the_right_side_of_a_band():
    def function(trial):
        x, y = ask(trial)
        trial.set_constraint("at most", x + y - 0.9)
        trial.set_constraint("at least", 50 * wall(x, y))
        return -1000 * bowl(x, y)

    least, most = summarize(run(function, 25, study={"direction": "maximize"})).constraints
    assert least.gain_per_unit == pytest.approx(0.2 * 1000 / 50, rel=0.1) and not most.binding


def test_summary_names_the_nearest_miss_and_the_failures():
    study = run(infeasible, 12)
    study.tell(study.ask(), state=optuna.trial.TrialState.FAIL)
    summary = summarize(study)
    assert summary.nearest_miss == min(study.trials[:12], key=lambda t: t.constraints["impossible"])
    assert summary.blocking == "impossible" and summary.states == {"complete": 12, "failed": 1}
    assert "Blocked by 'impossible'" in str(summary)


def test_summary_says_when_failures_hold_the_best_trial_back():
    def function(trial):
        x, y = ask(trial)
        if wall(x, y) > 0:
            raise RuntimeError
        return bowl(x, y)

    assert summarize(run(function, 25)).failures_bind
    assert not summarize(finished(n_trials=15)).failures_bind


@pytest.mark.outcome
def test_the_stopper_ends_a_solved_study_and_says_why(logged):
    study = run(n_trials=0)
    study.optimize(objective, n_trials=120, callbacks=[FilterStopper()])
    assert len(study.trials) < 60 and regret(study) < 0.01 * 0.02
    assert len(logged) == 1 and "Stopping" in logged[0]


def test_the_stopper_waits_for_a_feasible_trial():
    study = run(n_trials=0)
    study.optimize(infeasible, n_trials=25, callbacks=[FilterStopper(patience=1)])
    assert len(study.trials) == 25


def test_the_stopper_waits_while_the_model_sees_a_gain():
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, n_trials=30, callbacks=[FilterStopper(patience=1)])
    assert len(study.trials) == 30


@pytest.mark.parametrize("option", [{"tolerance": 5}, {"patience": 0}])
def test_a_wrong_stopper_option_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        FilterStopper(**option)


def test_the_stopper_fits_nothing_beside_our_sampler(monkeypatch):
    study = finished(n_trials=12)
    monkeypatch.setattr(learner, "fit", None)
    stopped = []
    monkeypatch.setattr(study, "stop", lambda: stopped.append(regret(study)))
    for patience in range(1, 7):
        FilterStopper(tolerance=0.1, patience=patience)(study, study.trials[-1])
    assert stopped and stopped[0] < 0.002
