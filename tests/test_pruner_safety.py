"""The pruner on curves that cross, differ in length, or belong to limits and several objectives."""

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

from benchmarks.problems.curves import CURVES
from optuna_statfilter import (
    StatFilterPruner,
    StatFilterSampler,
    constrain,
    recommend,
    report_values,
    should_prune,
)
from optuna_statfilter.problem.regression import Regression, similarity
from optuna_statfilter.study.reading import read
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.space import Space
from optuna_statfilter.study.storage import audited_steps, reported_constraints, reported_values
from tests.support.studies import ask, bowl, reloaded
from tests.test_pruner import STEPS, falling, observed, pruned_study, train


def follow(trial, curve):
    trial.set_user_attr("final", curve[-1])
    for step, value in enumerate(curve):
        trial.report(value, step)
        if trial.should_prune():
            raise optuna.TrialPruned
    return value


def test_a_regression_is_sure_only_near_its_data():
    x = np.linspace(0, 0.3, 12)[:, None]
    y, none = np.sin(4 * x[:, 0]), np.empty((12, 0))
    fitted = Regression(similarity(x, x), none, y, np.empty(0), 1.0)
    mean, variance = fitted.predict(similarity(np.array([[0.15], [1.0]]), x), none[:2])
    assert mean[0] == pytest.approx(np.sin(0.6), abs=0.01) and variance[1] > 100 * variance[0]


def test_a_setting_that_looks_worst_until_the_rate_decays_is_found():
    study = pruned_study(lambda trial: follow(trial, CURVES["step-decay"](trial)), 30)
    finals = [trial.user_attrs["final"] for trial in study.trials]
    assert study.best_value < min(finals) + 0.05 * np.ptp(finals)
    assert len(study.get_trials(states=[TrialState.PRUNED])) >= 10


def test_audits_find_a_late_drop_that_no_completed_trial_has_shown():
    def function(trial):
        x, t = trial.suggest_float("x", 0, 1), np.linspace(0, 1, STEPS)
        return follow(trial, falling(x, t) - 2 * (x > 0.6) * (t > 0.8))

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0), pruner=StatFilterPruner())
    for x in 0.0, 0.1, 0.2, 0.3:
        study.enqueue_trial({"x": x})
    study.optimize(function, 100)
    assert study.best_value < -1 and any(
        audited_steps(t) for t in study.trials if t.params["x"] > 0.6
    )


def test_audits_take_a_small_share_of_the_steps():
    study = pruned_study(lambda trial: train(trial, bowl(*ask(trial))), 150)
    total = sum(len(trial.intermediate_values) for trial in study.trials)
    assert 0 < sum(map(audited_steps, study.trials)) < 0.25 * total


def test_a_long_trial_is_not_judged_by_the_ends_of_short_ones():
    def function(trial):
        rounds = trial.suggest_int("rounds", 20, 400, log=True)
        rate = trial.suggest_float("rate", 0.005, 0.5, log=True)
        return follow(trial, 0.2 + 0.3 * rate + np.exp(-rate * np.arange(1, rounds + 1)))

    study = optuna.create_study(pruner=StatFilterPruner())
    for rounds, rate in (20, 0.3), (30, 0.2), (25, 0.4), (20, 0.01), (300, 0.02):
        study.enqueue_trial({"rounds": rounds, "rate": rate})
    study.optimize(function, 5)
    assert study.best_trial.number == 4 and not audited_steps(study.best_trial)


def test_a_trial_that_has_made_its_last_report_is_not_pruned():
    study = pruned_study(lambda trial: follow(trial, [bowl(*ask(trial))]), 20)
    assert all(trial.state == TrialState.COMPLETE for trial in study.trials)


def test_a_clear_loser_is_pruned_at_its_first_fold():
    study = pruned_study(lambda trial: follow(trial, CURVES["folds"](trial)), 40)
    assert np.median([len(trial.intermediate_values) for trial in study.trials]) == 1
    assert study.best_value < min(trial.user_attrs["final"] for trial in study.trials) + 0.02


def accurate_enough(trial):
    """The smallest model that reaches an accuracy of 0.9, which takes a size over 0.5."""
    size = trial.suggest_float("size", 0, 1)
    for step in range(STEPS):
        accuracy = (0.8 + 0.2 * size) * (1 - np.exp(-(step + 1) / 3))
        constrain(trial, "accuracy", accuracy, at_least=0.9, step=step)
        if trial.should_prune():
            raise optuna.TrialPruned
    return size


def test_a_limit_with_steps_prunes_only_the_trials_that_will_miss_it():
    study = pruned_study(accurate_enough, 40)
    pruned = [t.params["size"] for t in study.get_trials(states=[TrialState.PRUNED])]
    assert len(pruned) > 8 and max(pruned) < 0.52
    assert 0.5 < recommend(study).trial.value < 0.56
    data = observed(study)
    forecasts = 0.9 - data.y[data.estimated, 1] * data.outputs[1].scale
    np.testing.assert_allclose(forecasts, 0.8 + 0.2 * np.array(pruned), atol=0.02)
    assert len(data.outputs) == 2  # none counts as a crash


@pytest.mark.parametrize(
    "calls, counts",
    [
        ([(0.2, 0), (0.95, 1)], 0.95),
        ([(0.95, 0), (0.2, 1)], 0.2),
        ([(0.95, 7), (0.2, 3)], 0.95),
        ([(0.2, 1), (0.95, 1)], 0.2),
        ([(0.2, None), (0.95, 1), (0.96, 2)], 0.2),
        ([(0.2, 0), (0.95, 1), (0.93, None)], 0.93),
        ([(0.95, 0), (np.nan, 1)], np.nan),
    ],
)
def test_the_last_step_counts_and_otherwise_the_worst_value(calls, counts):
    trial = (study := optuna.create_study()).ask()
    for value, step in calls:
        constrain(trial, "accuracy", value, at_least=0.9, step=step)
    study.tell(trial, 0)
    np.testing.assert_equal(Results(study).table.values, [[counts]])


def test_long_curves_are_stored_whole_and_a_retry_starts_afresh(tmp_path):
    study = optuna.create_study(storage=f"sqlite:///{tmp_path}/a.db", directions=["minimize"] * 2)
    trial = study.ask()
    for step in range(40):
        constrain(trial, "a:b", -step / 7, at_most=0, step=step)
        report_values(trial, [step / 7, np.inf], step)
    stored = reloaded(study).trials[0]
    assert reported_constraints(stored) == {"a:b": {step: [-step / 7] for step in range(40)}}
    assert reported_values(stored) == {step: [step / 7, np.inf] for step in range(40)}
    optuna.storages.RetryHeartbeatStaleTrialCallback()(study, study.tell(0, state=TrialState.FAIL))
    assert not reported_values(study.trials[1]) and not reported_constraints(study.trials[1])


@pytest.mark.parametrize(
    "values, step, message",
    [([1.0], 0, "each of the 2"), ([1, "a"], 0, "number"), ([1, 2], -1, "whole number")],
)
def test_a_wrong_report_is_named(values, step, message):
    trial = optuna.create_study(directions=["minimize"] * 2).ask()
    with pytest.raises((ValueError, TypeError), match=message):
        report_values(trial, values, step)


def test_with_several_objectives_only_dominated_trials_are_pruned():
    def function(trial):
        x, y = ask(trial)
        for step, t in enumerate(np.linspace(0, 1, STEPS)):
            report_values(trial, values := [falling(x + y, t), -falling(1 - x + y, t)], step)
            if should_prune(trial):
                raise optuna.TrialPruned
        return values

    study = optuna.create_study(
        directions=["minimize", "maximize"], sampler=optuna.samplers.RandomSampler(0)
    )
    study.optimize(function, 60)
    front = np.array([trial.values for trial in study.best_trials]) * [1, -1]
    pruned = [t.params for t in study.get_trials(states=[TrialState.PRUNED])]
    lost = np.array([[p["x"] + p["y"], 1 - p["x"] + p["y"]] for p in pruned])
    assert len(lost) > 15 and (front <= lost[:, None] + 0.1).all(axis=2).any(axis=1).all()
    data = observed(study)
    assert data.estimated.sum() == len(lost) and len(data.outputs) == 2


def in_lockstep(study, finals, steps):
    """Start a trial for each final value, and return those that run after so many steps."""
    running = {study.ask(): final for final in finals}
    for trial in running:
        ask(trial)
    for step in range(steps):
        for trial, final in list(running.items()):
            trial.report(falling(final, step / STEPS), step)
            if trial.should_prune():
                study.tell(trial, state=TrialState.PRUNED)
                del running[trial]
    return list(running.values())


def test_running_trials_are_compared_before_any_has_finished():
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0), pruner=StatFilterPruner())
    left = in_lockstep(study, [0.5, 0.9, 0.1, 0.7, 0.3, 0.8, 0.6, 0.4], 10)
    assert 0.1 in left and len(left) <= 4


def test_a_dead_workers_lead_does_not_prune_the_rest_for_ever():
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0), pruner=StatFilterPruner())
    in_lockstep(study, [-5], 20)
    study.optimize(lambda trial: train(trial, bowl(*ask(trial))), 40)
    assert study.best_value < min(bowl(**trial.params) for trial in study.trials[10:]) + 0.01


def test_the_sampler_learns_from_running_trials():
    study = optuna.create_study(sampler=StatFilterSampler(seed=0))
    for trial in [study.ask() for _ in range(8)]:
        for step in range(3):
            trial.report(falling(bowl(*ask(trial)), step / STEPS), step)
    data = read(Results(study, with_running=True), Space(study.trials[0].distributions))[0]
    assert data.estimated.all() and not data.eligible.any()
    assert np.array_equal(data.y[:, 0].argsort(), bowl(*data.x.T).argsort())
    assert bowl(*ask(study.ask())) < np.quantile(bowl(*data.x.T), 0.25)
