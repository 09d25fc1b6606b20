"""Trials that crash, are pruned, or report odd values."""

import numpy as np
import optuna
import pytest
import torch
from optuna.trial import TrialState
from pymoo.problems import get_problem
from scipy.spatial.distance import pdist

from base_problem import (
    SEEDS,
    ask,
    bowl,
    median_regret,
    noisy_objective,
    objective,
    points,
    regret,
    run,
    runs,
    wall,
)
from optuna_statfilter import recommend
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.study.results import Results

pytestmark = pytest.mark.filterwarnings("ignore:.*nan is not acceptable")


def crash():
    raise RuntimeError


def prune():
    raise optuna.TrialPruned


def reporting(transform):
    def function(trial):
        x, y = ask(trial)
        trial.set_constraint("c", transform(wall(x, y)))
        return bowl(x, y)

    return function


def analysis(study):
    return Analysis.of(Results(study))


def hidden(ending):
    def function(trial):
        x, y = ask(trial)
        return ending() if wall(x, y) > 0 else bowl(x, y)

    return function


@pytest.mark.parametrize("ending", [prune, lambda: np.nan, lambda: np.inf])
def test_every_kind_of_failure_steers_alike(ending):
    trials, crashing = (run(hidden(way), 12).trials for way in (ending, crash))
    assert (points(trials) == points(crashing)).all() and (wall(*points(trials).T) > 0).any()


def test_learns_a_hidden_constraint():
    studies = runs(hidden(crash), 50)
    assert max(map(regret, studies)) < 0.02 and median_regret(studies) < 0.003
    assert np.median([(wall(*points(s.trials[5:]).T) > 0).mean() for s in studies]) <= 0.5


def test_random_failures_do_not_scare_it_off():
    rng = np.random.default_rng(0)

    def function(trial):
        ask(trial)
        return crash() if rng.random() < 0.1 else objective(trial)

    assert median_regret(runs(function)) < 0.005


@pytest.mark.parametrize("ending", [crash, prune])
def test_uses_a_constraint_set_before_the_trial_ends_early(ending):
    def function(trial):
        value = objective(trial)
        return ending() if trial.constraints["c"] > 0 else value

    # A pass/fail model alone gets nowhere near this precision.
    assert median_regret(runs(function, 30)) < 1e-4


@pytest.mark.parametrize(
    "pruner", [optuna.pruners.MedianPruner(), optuna.pruners.HyperbandPruner(1, 9)], ids=type
)
def test_learns_from_pruned_trials(pruner):
    def function(trial):
        x, y = ask(trial)
        trial.set_constraint("c", wall(x, y))
        for step in range(9):
            trial.report(bowl(x, y) + 1 / (step + 1), step)
            if trial.should_prune():
                prune()
        return bowl(x, y)

    studies = runs(function, study={"pruner": pruner, "study_name": "pruned"})
    assert median_regret(studies) < 0.005
    for study in studies:
        assert study.get_trials(states=[TrialState.PRUNED])
        assert pdist(points(study.trials)).min() > 0


def test_a_trial_pruned_by_the_user_is_modelled_as_weak():
    study = run(n_trials=0)
    for x, ending in [(0.1, 1.0), (0.3, 2.0), (0.5, 3.0), (0.6, 4.0), (0.7, 5.0), (0.9, None)]:
        study.enqueue_trial({"x": x})
        trial = study.ask()
        trial.suggest_float("x", 0, 1)
        trial.report(100 * x, 0)
        study.tell(trial, ending, TrialState.COMPLETE if ending else TrialState.PRUNED)
    observations = analysis(study).observations
    assert observations.estimated.tolist() == [False] * 5 + [True]
    assert observations.y[-1, 0] > observations.y[:-1, 0].max()


@pytest.mark.parametrize("met, broken", [(False, True), (-1, 1)])
def test_every_way_of_reporting_a_pass_steers_alike(met, broken):
    ways = lambda c: broken if c > 0 else met, lambda c: int(c > 0)
    assert np.array_equal(*(points(run(reporting(way), 12).trials) for way in ways))


def test_pass_fail_constraint():
    studies = runs(reporting(lambda c: int(c > 0)), 50)
    assert max(map(regret, studies)) < 0.02 and median_regret(studies) < 0.003
    assert analysis(studies[0]).model.binary.tolist() == [False, True]


def test_censored_constraint():
    studies = runs(reporting(lambda c: max(0, c)))
    assert median_regret(studies) < 0.005
    deep_inside = analysis(studies[0]).surrogate.at(np.array([[0.8, 0.8]]))
    assert deep_inside.median()[0, 1] < -0.1


def test_constraint_infinite_wherever_violated():
    assert median_regret(runs(reporting(lambda c: np.inf if c > 0 else c))) < 0.005


@pytest.mark.parametrize("odd", [np.inf, -np.inf, 1e12])
@pytest.mark.parametrize("where", ["objective", "constraint"])
def test_one_odd_value_does_not_distort_the_fit(odd, where):
    def function(trial):
        x, y = ask(trial)
        glitch = where if trial.number == 3 else None
        trial.set_constraint("c", odd if glitch == "constraint" else wall(x, y))
        return odd if glitch == "objective" else bowl(x, y)

    assert median_regret(runs(function, 25)) < 0.001


def test_constraint_missing_from_some_trials(logged):
    rng = np.random.default_rng(0)

    def function(trial):
        return bowl(*ask(trial)) if rng.random() < 0.3 else objective(trial)

    studies = runs(function)
    assert np.median([recommend(study).trial.value for study in studies]) == pytest.approx(
        0.02, abs=0.005
    )
    assert all(recommend(study).trial.constraints["c"] <= 0 for study in studies)
    assert sum("study.best_trial" in message for message in logged) == len(studies)


def test_constraint_added_later():
    studies = runs(lambda trial: bowl(*ask(trial)) if trial.number < 15 else objective(trial))
    assert median_regret(studies) < 0.005


def as_bands(source, tolerance):
    def function(trial):
        bounds = enumerate(zip(source.xl, source.xu, strict=True))
        x = np.array([trial.suggest_float(f"x{i}", low, high) for i, (low, high) in bounds])
        f, g, h = source.evaluate(x, return_values_of=["F", "G", "H"])
        for j, value in enumerate([*g, *(h - tolerance), *(-h - tolerance)]):
            trial.set_constraint(f"c{j}", value)
        return f[0]

    return function


@pytest.mark.parametrize("name", ["g5", "g15"])
def test_equalities_given_as_two_constraints(name):
    source = get_problem(name)
    optimum, studies = source.pareto_front()[0, 0], runs(None, 0)

    def stop_when_solved(study, trial):
        if max(trial.constraints.values()) <= 0 and trial.value < 1.01 * optimum:
            study.stop()

    for study in studies:
        study.optimize(as_bands(source, 1e-4), n_trials=100, callbacks=[stop_when_solved])
    best = np.median([study.best_value for study in studies])
    assert best == pytest.approx(optimum, rel=0.01)
    assert np.isfinite(analysis(studies[0]).observations.lower).sum() >= source.n_eq_constr


def test_finds_the_least_violation_when_nothing_is_feasible():
    def function(trial):
        x, y = ask(trial)
        trial.set_constraint("c", 0.5 + (x - 0.7) ** 2 + (y - 0.6) ** 2)
        return bowl(x, y)

    least = [min(t.constraints["c"] for t in study.trials) for study in runs(function, 30)]
    assert np.median(least) < 0.501


@pytest.mark.parametrize("constraint", [wall, lambda x, y: 1.0, lambda x, y: 0.0])
def test_a_constant_objective_fills_the_feasible_space(constraint):
    def function(trial):
        trial.set_constraint("c", constraint(*ask(trial)))
        return 7.0

    later = points(run(function).trials[8:])
    assert pdist(later).min() > 0.04
    assert (np.abs(later - 0.5) > 0.4).all(axis=1).mean() < 0.15
    assert constraint is not wall or (wall(*later.T) <= 0).mean() > 0.9


@pytest.mark.parametrize("value", [-3.0, 0.0])
def test_a_constant_constraint_that_is_met_is_harmless(value):
    def function(trial):
        trial.set_constraint("constant", value)
        return objective(trial)

    assert regret(run(function, 25)) < 0.001


def test_under_noise_the_filter_holds_no_lucky_draws():
    errors, regrets = [], []
    for seed in SEEDS:
        study = run(noisy_objective(seed), 60, seed, n_startup_trials=5)
        found = analysis(study)
        (x, y), believed = found.entries.x[0], found.entries.y[0, 0]
        output = found.observations.outputs[0]
        errors.append(abs(output.offset + output.scale * believed - bowl(x, y)))
        regrets.append(abs(bowl(x, y) - 0.02) + max(0, wall(x, y)))
        assert regret(study) < 0.02
        assert study.best_value < -0.05  # the lucky draw, which no point can truly reach
        assert pdist(points(study.trials)).min() > 0
    assert np.median(errors) < 0.05
    assert np.median(regrets) < 0.05


def test_coincident_points_with_different_values():
    study = run(n_trials=0)
    for _ in range(12):
        study.enqueue_trial({"x": 0.5, "y": 0.5})
    study.optimize(lambda trial: objective(trial) + 1e-9 * trial.number, n_trials=40)
    assert regret(study) < 0.005


def test_a_numerical_failure_costs_one_log_line(monkeypatch, logged):
    study = run(n_trials=8)
    with monkeypatch.context() as patch:
        patch.setattr(
            torch.linalg, "cholesky_ex", lambda a, **_: (a, torch.ones(len(a), dtype=torch.int32))
        )
        study.optimize(objective, n_trials=1)
    assert len(logged) == 1 and "not positive definite" in logged[0]
    assert pdist(points(study.trials)).min() > 0
    study.optimize(objective, n_trials=15)
    assert regret(study) < 0.005


def test_programming_errors_are_not_swallowed(monkeypatch):
    study = run(n_trials=8)
    monkeypatch.setattr(torch.linalg, "cholesky_ex", lambda a: a @ torch.ones(999))
    with pytest.raises(RuntimeError):
        study.optimize(objective, n_trials=1)


def test_every_trial_failing_still_spreads_out():
    study = run(lambda trial: ask(trial) and crash(), 20)
    assert pdist(points(study.trials)).min() > 0.05
