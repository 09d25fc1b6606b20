"""Declared standard errors: how they are stored, and what reads them."""

import numpy as np
import optuna
import pytest
from optuna.trial import FixedTrial, TrialState, create_trial
from scipy import stats

from optuna_statfilter import constrain, predict, recommend, set_objective_sd, summarize
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.study.results import Results
from tests.support.studies import around_the_optimum, ask, bowl, by_chance, wall


def measuring(noise, declared, seed=0):
    rng = np.random.default_rng(seed)

    def function(trial):
        x, y = ask(trial)
        constrain(trial, "c", wall(x, y) + rng.normal(0, noise), at_most=0, sd=declared)
        set_objective_sd(trial, declared)
        return bowl(x, y) + rng.normal(0, noise)

    return function


def test_standard_errors_reach_the_model_in_its_units_through_a_database(tmp_path):
    def function(trial):
        x, y = ask(trial)
        constrain(trial, "speed", 1e3 * x, at_least=100, sd=20 if trial.number else None)
        set_objective_sd(trial, np.array([3.0, np.nan]))
        return 50 * y, x * y

    storage = f"sqlite:///{tmp_path}/study.db"
    by_chance(function, 6, storage=storage, study_name="s", directions=["maximize", "minimize"])
    data = Analysis.of(Results(optuna.load_study(study_name="s", storage=storage))).observations
    expected = [[3, np.nan, np.nan]] + [[3, np.nan, 20]] * 5
    np.testing.assert_allclose(data.sd * np.abs(data.units[1]), expected)


def test_declared_exact_the_best_feasible_trial_is_the_answer():
    undeclared = (around_the_optimum(measuring(0.05, None), seed) for seed in range(10))
    seed = next(i for i, s in enumerate(undeclared) if recommend(s).trial != s.best_trial)
    exact = around_the_optimum(measuring(0.05, 0), seed)
    for found in (recommend(exact), recommend(exact, noisy=True)):
        assert (found.trial, found.probability_feasible) == (exact.best_trial, 1)
        assert found.expected_value == exact.best_value
    assert summarize(exact).noisy == []


def test_a_declared_error_counts_even_where_the_values_look_exact():
    study = around_the_optimum(measuring(0, 0.05), 0)
    found, summary = recommend(study), summarize(study)
    assert found.trial.constraints["c"] < -0.015 < study.best_trial.constraints["c"]
    assert summary.best == [found.trial] and summary.noisy == ["objective", "c"]
    assert recommend(study, noisy=False).trial == study.best_trial
    forecast = predict(study, {"x": 0.43, "y": 0.43})
    for estimate in (forecast.values[0], forecast.constraints["c"]):
        assert 1 < (estimate.high - estimate.low) / (2 * 1.645 * 0.05) < 1.6


@pytest.mark.parametrize("limits", [{"at_most": 10}, {"at_least": -10, "at_most": 10}])
def test_too_few_trials_for_a_model_are_judged_by_their_own_errors(limits):
    def function(trial):
        trial.suggest_float("x", 0, 1)
        constrain(trial, "latency", size := [9.9, 8.0, 5.0][trial.number], sd=1, **limits)
        return -size

    found = recommend(study := by_chance(function, 3))
    assert found.trial.number == 1
    assert found.probability_feasible == pytest.approx(stats.norm.cdf(2))
    assert recommend(study, 0.99, noisy=True).trial.number == 2


def test_a_value_with_a_large_error_does_not_win_by_luck():
    def function(trial):
        x, y = ask(trial)
        set_objective_sd(trial, 1.0 if (fluke := x > 0.9) else 0.002)
        return -1.0 if fluke else bowl(x, y)

    study = by_chance(function, 30)
    assert study.best_value == -1
    assert recommend(study).trial.value == min(t.value for t in study.trials if t.value > -1)


def test_an_absurd_error_leaves_no_answer_rather_than_a_broken_model():
    with pytest.raises(ValueError, match="No trial is feasible with confidence"):
        recommend(by_chance(measuring(0, 1e200), 10))


def test_errors_are_stored_on_any_trial_that_constrain_takes():
    study, distributions = optuna.create_study(), {"x": optuna.distributions.IntDistribution(0, 9)}
    set_objective_sd(FixedTrial({}), 1)
    set_objective_sd(
        added := create_trial(value=1, params={"x": 1}, distributions=distributions), 2
    )
    study.add_trial(added)
    study.ask()
    set_objective_sd(study.trials[1], 3)
    study.tell(1, 0.0)
    assert Results(study).f_sd.tolist() == [[2], [3]]
    set_objective_sd(study.trials[1], 3)
    with pytest.raises(ValueError, match="before study.tell"):
        set_objective_sd(study.trials[1], 4)


def test_a_retry_does_not_inherit_the_dead_trials_error():
    set_objective_sd(trial := (study := optuna.create_study()).ask(), 0)
    optuna.storages.RetryHeartbeatStaleTrialCallback()(
        study, study.tell(trial, None, TrialState.FAIL)
    )
    study.tell(study.ask(), 1.0)
    assert study.trials[1].system_attrs["retry_history"] and np.isnan(Results(study).f_sd).all()


def test_the_worse_of_two_measurements_keeps_its_own_error():
    trial = (study := optuna.create_study()).ask()
    constrain(trial, "c", 5, at_most=10, sd=2)
    constrain(trial, "c", 1, at_most=10, sd=0)
    study.tell(trial, 0.0)
    assert Results(study).constraints.sd.tolist() == [[2]]


@pytest.mark.parametrize(
    ("sd", "error", "message"),
    [
        (-1, ValueError, "at least 0"),
        (np.inf, ValueError, "finite"),
        ("low", TypeError, "must be a number"),
    ],
)
def test_a_bad_error_is_refused(sd, error, message):
    trial = optuna.create_study().ask()
    with pytest.raises(error, match=message):
        set_objective_sd(trial, sd)
    with pytest.raises(error, match=f"sd of 'c'.*{message}"):
        constrain(trial, "c", 1, at_most=2, sd=sd)


def test_several_objectives_need_an_error_each_unless_all_are_exact():
    trial = (study := optuna.create_study(directions=["minimize"] * 2)).ask()
    for sd in (0.1, [1, 2, 3]):
        with pytest.raises(ValueError, match="each of the 2 objectives"):
            set_objective_sd(trial, sd)
    set_objective_sd(trial, 0)
    study.tell(trial, [1, 2])
    assert Results(study).f_sd.tolist() == [[0, 0]]
