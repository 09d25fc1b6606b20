"""Spaces that branch or change, and ranges that depend on other parameters."""

import hashlib

import numpy as np
import optuna
import pytest

from benchmarks.problems.random_spaces import RandomSpace
from tests.support.studies import (
    assert_reaches,
    best_value,
    bowl,
    distinct,
    finished,
    objective,
    regret,
    run,
    seeds,
    wall,
)


@pytest.mark.outcome
def test_model_families_with_their_own_settings():
    def function(trial):
        family = trial.suggest_categorical("family", ["a", "b", "c"])
        if family == "b":
            return objective(trial)
        trial.set_constraint("c", -0.2)
        return 0.15 + (trial.suggest_float(f"{family}_rate", 0, 1) - 0.6) ** 2

    assert_reaches(0.025, function, measure=best_value)


@pytest.mark.outcome
def test_a_variable_number_of_layers():
    def function(trial):
        layers = trial.suggest_int("layers", 1, 4)
        widths = np.array([trial.suggest_float(f"width{i}", 0, 1) for i in range(layers)])
        trial.set_constraint("size", widths.sum() - 1.5)
        return np.square(widths - 0.6).sum() + 0.2 * abs(layers - 3)

    assert_reaches(0.03 + 0.005, function, 50, measure=best_value)


@pytest.mark.parametrize("before", [(0.55, 1.0), (-1.0, 2.0)])
@pytest.mark.outcome
def test_history_counts_after_a_range_changes(before):
    def function(trial):
        x = trial.suggest_float("x", *(before if trial.number < 20 else (0.0, 1.0)))
        y = trial.suggest_float("y", 0, 1)
        trial.set_constraint("c", wall(x, y))
        return bowl(x, y)

    def later(study):
        return min((t.value for t in study.trials[20:] if t.constraints["c"] <= 0), default=np.inf)

    assert_reaches(0.025, function, 26, later)


@pytest.mark.outcome
def test_history_counts_after_a_parameter_is_added():
    def function(trial):
        z = trial.suggest_float("z", 0, 1) if trial.number >= 20 else 0.1
        return objective(trial) + (z - 0.7) ** 2

    assert_reaches(0.025, function, 32, measure=best_value)


@pytest.mark.outcome
def test_a_parameter_is_dropped():
    def function(trial):
        z = trial.suggest_float("z", 0, 1) if trial.number < 8 else 0.7
        return objective(trial) + (z - 0.7) ** 2

    assert_reaches(0.025, function, 30, best_value, after=10)


@pytest.mark.outcome
def test_a_range_that_depends_on_another_parameter():
    def function(trial):
        x = trial.suggest_float("x", 0, 1)
        return bowl(x, trial.suggest_float("y", max(0, 0.8 - x), 1))

    assert_reaches(0.005, function)


@pytest.mark.outcome
def test_optimises_the_rest_given_enqueued_values():
    study = finished(n_trials=15)
    for x in (0.2, 0.05, 0.7):
        study.enqueue_trial({"x": x})
        study.enqueue_trial({"x": x})
        study.optimize(objective, n_trials=2)
        best = min(t.value for t in study.trials[-2:] if t.constraints["c"] <= 0)
        assert best == pytest.approx(bowl(x, max(0.3, 0.8 - x)), abs=0.002)


@pytest.mark.filterwarnings("ignore:Fixed parameter")
@pytest.mark.parametrize("x", [1.5, -40.0, 1e6])
@pytest.mark.outcome
def test_enqueued_values_out_of_range(x):
    study = run(n_trials=0)
    study.enqueue_trial({"x": x, "y": 0.5})
    study.optimize(objective, n_trials=8)
    study.enqueue_trial({"x": x})
    study.optimize(objective, n_trials=6)
    assert regret(study) < 0.001


@pytest.mark.outcome
def test_added_trials_replace_the_start_up():
    past = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    past.optimize(objective, n_trials=20)
    study = run(n_trials=0)
    study.add_trials(past.trials)
    study.optimize(objective, n_trials=3)
    assert regret(study) < 0.001 < regret(past)


def straight_edge(trial):
    a = trial.suggest_float("a", 0, 1)
    b = trial.suggest_float("b", 0, 1 - a)
    return 19 / 12 - a - 2 * b + 3 * (b - 0.5) ** 2


def curved_edge(trial):
    a = trial.suggest_float("a", 0, 1)
    return 2**0.5 - a - trial.suggest_float("b", 0, (1 - a**2) ** 0.5)


def lower_edge(trial):
    a = trial.suggest_float("a", 0.1, 1)
    return a + trial.suggest_float("b", 0.25 / a, 3) - 1


@pytest.mark.parametrize("function", [straight_edge, curved_edge, lower_edge])
@pytest.mark.outcome
def test_an_optimum_on_the_edge_of_a_dependent_range(function):
    assert_reaches(1e-3, function, 20, best_value, worst=1e-3)


@pytest.mark.outcome
def test_no_repeat_under_a_dependent_range():
    def function(trial):
        a = trial.suggest_int("a", 1, 10)
        return (a - 3) ** 2 - trial.suggest_int("b", 0, a)

    assert distinct(run(function, 65).trials) == 65


@pytest.mark.parametrize(
    "condition",
    [
        lambda model, opt, size: model == "c" or opt == "adam",
        lambda *params: hashlib.sha256(repr(params).encode()).digest()[0] % 2,
    ],
    ids=["either-or", "unlearnable"],
)
@pytest.mark.outcome
def test_no_repeat_under_any_condition(condition):
    def function(trial):
        model = trial.suggest_categorical("model", ["a", "b", "c"])
        opt, size = (
            trial.suggest_categorical("opt", ["sgd", "adam"]),
            trial.suggest_int("size", 1, 6),
        )
        extra = trial.suggest_int("extra", 1, 5) if condition(model, opt, size) else 0
        return (size - 2) ** 2 + extra + (model == "b")

    assert distinct(run(function, 60).trials) == 60


@pytest.mark.parametrize("seed", seeds(4, 12))
def test_random_spaces_break_no_rule_and_repeat_no_point(seed, logged):
    space = RandomSpace(seed, grid=seed % 3 > 0)
    trials = space.run(space.ours, 22).trials
    assert distinct(trials) == 22 and not logged
    assert "rule" not in space.features or all(space.rule(t.params) <= 0 for t in trials)
