"""Trials that crash, are pruned, or report odd values."""

import numpy as np
import optuna
import pytest
import torch
from optuna.trial import TrialState
from pymoo.problems import get_problem
from scipy.spatial.distance import pdist

from optuna_statfilter import FilterStopper, StatFilterSampler, recommend
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.study.results import Results
from tests.support.studies import (
    OPTIMUM,
    around_the_optimum,
    ask,
    assert_reaches,
    best_value,
    bowl,
    cube,
    finished,
    noisy_objective,
    objective,
    points,
    regret,
    run,
    seeds,
    vector,
    wall,
)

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


CRASHING, PASS_FAIL = hidden(crash), reporting(lambda c: int(c > 0))


@pytest.mark.parametrize("ending", [prune, lambda: np.nan, lambda: np.inf])
@pytest.mark.outcome
def test_every_kind_of_failure_steers_alike(ending):
    trials, crashing = run(hidden(ending), 12).trials, finished(CRASHING, 12).trials
    assert (points(trials) == points(crashing)).all() and (wall(*points(trials).T) > 0).any()
    assert (points(trials) != points(finished(n_trials=12).trials)).any()


@pytest.mark.outcome
def test_learns_a_hidden_constraint():
    assert_reaches(0.003, CRASHING, 50, worst=0.02)


@pytest.mark.outcome
def test_random_failures_do_not_scare_it_off():
    rng = np.random.default_rng(0)

    def function(trial):
        ask(trial)
        return crash() if rng.random() < 0.1 else objective(trial)

    studies = assert_reaches(0.005, function, after=14)
    assert any(study.get_trials(states=[TrialState.FAIL]) for study in studies)


@pytest.mark.parametrize("ending", [crash, prune])
@pytest.mark.outcome
def test_uses_a_constraint_set_before_the_trial_ends_early(ending):
    def function(trial):
        value = objective(trial)
        return ending() if trial.constraints["c"] > 0 else value

    # A pass/fail model alone gets nowhere near this precision.
    assert_reaches(1e-4, function, 30)


@pytest.mark.parametrize(
    "pruner", [optuna.pruners.MedianPruner(), optuna.pruners.HyperbandPruner(1, 9)], ids=type
)
@pytest.mark.outcome
def test_learns_from_pruned_trials(pruner):
    def function(trial):
        x, y = ask(trial)
        trial.set_constraint("c", wall(x, y))
        for step in range(9):
            trial.report(bowl(x, y) + 1 / (step + 1), step)
            if trial.should_prune():
                prune()
        return bowl(x, y)

    options = {"pruner": pruner, "study_name": "pruned"}
    for study in assert_reaches(0.005, function, after=18, study=options):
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
@pytest.mark.outcome
def test_every_way_of_reporting_a_pass_steers_alike(met, broken):
    study = run(reporting(lambda c: broken if c > 0 else met), 12)
    assert np.array_equal(points(study.trials), points(finished(PASS_FAIL, 12).trials))
    assert (points(study.trials) != points(finished(n_trials=12).trials)).any()


@pytest.mark.outcome
def test_pass_fail_constraint():
    studies = assert_reaches(0.003, PASS_FAIL, 50, worst=0.02, after=8)
    assert analysis(studies[0]).model.binary.tolist() == [False, True]


@pytest.mark.outcome
def test_censored_constraint():
    studies = assert_reaches(0.005, reporting(lambda c: max(0, c)), after=12)
    deep_inside = analysis(studies[0]).surrogate.at(np.array([[0.8, 0.8]]))
    assert deep_inside.median()[0, 1] < -0.1


@pytest.mark.outcome
def test_constraint_infinite_wherever_violated():
    assert_reaches(0.005, reporting(lambda c: np.inf if c > 0 else c))


@pytest.mark.parametrize("odd", [np.inf, -np.inf, 1e12])
@pytest.mark.parametrize("where", ["objective", "constraint"])
@pytest.mark.outcome
def test_one_odd_value_does_not_distort_the_fit(odd, where):
    def function(trial):
        x, y = ask(trial)
        glitch = where if trial.number == 3 else None
        trial.set_constraint("c", odd if glitch == "constraint" else wall(x, y))
        return odd if glitch == "objective" else bowl(x, y)

    assert_reaches(0.001, function, 25, after=6)


@pytest.mark.outcome
def test_constraint_missing_from_some_trials(logged):
    rng = np.random.default_rng(0)

    def function(trial):
        return bowl(*ask(trial)) if rng.random() < 0.3 else objective(trial)

    def measured_regret(study):
        return (
            min((t.value for t in study.trials if t.constraints.get("c", 1) <= 0), default=1)
            - OPTIMUM
        )

    studies = assert_reaches(0.005, function, measure=measured_regret, after=12)
    assert np.median([recommend(study).trial.value for study in studies]) < OPTIMUM + 0.005
    assert all(recommend(study).trial.constraints["c"] <= 0 for study in studies)
    assert sum("study.best_trial" in message for message in logged) == len(studies)


@pytest.mark.outcome
def test_constraint_added_later():
    assert_reaches(0.005, lambda t: bowl(*ask(t)) if t.number < 15 else objective(t), after=17)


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
@pytest.mark.outcome
def test_equalities_given_as_two_constraints(name):
    source = get_problem(name)
    optimum = source.pareto_front()[0, 0]
    studies = assert_reaches(
        0.01, as_bands(source, 1e-4), 45, lambda s: abs(best_value(s) / optimum - 1)
    )
    assert np.isfinite(analysis(studies[0]).observations.lower).sum() >= source.n_eq_constr


@pytest.mark.outcome
def test_finds_the_least_violation_when_nothing_is_feasible():
    def function(trial):
        x, y = ask(trial)
        trial.set_constraint("c", 0.5 + (x - 0.7) ** 2 + (y - 0.6) ** 2)
        return bowl(x, y)

    assert_reaches(0.501, function, 30, lambda s: min(t.constraints["c"] for t in s.trials))


@pytest.mark.parametrize("constraint", [wall, lambda x, y: 1.0, lambda x, y: 0.0])
@pytest.mark.outcome
def test_a_constant_objective_fills_the_feasible_space(constraint):
    def function(trial):
        trial.set_constraint("c", constraint(*ask(trial)))
        return 7.0

    later = points(run(function).trials[8:])
    assert pdist(later).min() > 0.04
    assert (np.abs(later - 0.5) > 0.4).all(axis=1).mean() < 0.15
    assert constraint is not wall or (wall(*later.T) <= 0).mean() > 0.9


@pytest.mark.parametrize("value", [-3.0, 0.0])
@pytest.mark.outcome
def test_a_constant_constraint_that_is_met_is_harmless(value):
    def function(trial):
        trial.set_constraint("constant", value)
        return objective(trial)

    assert regret(run(function, 25, until=lambda study: regret(study) < 0.001)) < 0.001


def test_under_noise_the_filter_holds_no_lucky_draws():
    study = around_the_optimum(noisy_objective(0), 0)
    found = analysis(study)
    (x, y), output = found.entries.x[0], found.observations.outputs[0]
    assert abs(output.offset + output.scale * found.entries.y[0, 0] - bowl(x, y)) < 0.05
    assert study.best_value < -0.05  # the lucky draw, which no point can truly reach
    study.sampler = StatFilterSampler(seed=0)
    study.optimize(noisy_objective(0), n_trials=3)
    assert pdist(points(study.trials)).min() > 0


@pytest.mark.outcome
def test_coincident_points_with_different_values():
    study = run(n_trials=0)
    for _ in range(12):
        study.enqueue_trial({"x": 0.5, "y": 0.5})
    study.optimize(lambda trial: objective(trial) + 1e-9 * trial.number, n_trials=22)
    assert regret(study) < 0.005


@pytest.mark.outcome
def test_a_numerical_failure_costs_one_log_line(monkeypatch, logged):
    study = finished(n_trials=8)
    with monkeypatch.context() as patch:
        patch.setattr(
            torch.linalg, "cholesky_ex", lambda a, **_: (a, torch.ones(len(a), dtype=torch.int32))
        )
        study.optimize(objective, n_trials=1)
    assert len(logged) == 1 and "not positive definite" in logged[0]
    assert pdist(points(study.trials)).min() > 0
    study.optimize(objective, n_trials=3)
    assert regret(study) < 0.005 and len(logged) == 1


def test_programming_errors_are_not_swallowed(monkeypatch):
    study = finished(n_trials=8)
    monkeypatch.setattr(torch.linalg, "cholesky_ex", lambda a: a @ torch.ones(999))
    with pytest.raises(RuntimeError):
        study.optimize(objective, n_trials=1)


@pytest.mark.outcome
def test_every_trial_failing_still_spreads_out():
    study = run(lambda trial: ask(trial) and crash(), 20)
    assert pdist(points(study.trials)).min() > 0.1


@pytest.mark.parametrize("seed", seeds(2, 4))
@pytest.mark.outcome
def test_a_good_value_is_never_an_outlier(seed):
    def peak(trial):
        x, y = ask(trial)
        return np.exp(-((x - 0.3) ** 2 + (y - 0.7) ** 2) / 0.003)

    study = run(n_trials=0, seed=seed, study={"direction": "maximize"})
    solved = [lambda study, trial: trial.value > 0.95 and study.stop()]
    study.optimize(peak, n_trials=50, callbacks=[FilterStopper(), *solved])
    assert study.best_value > 0.95


@pytest.mark.filterwarnings("ignore:.*nan is not acceptable")
@pytest.mark.parametrize("penalty", [np.nan, 1e9, 5e3])
@pytest.mark.outcome
def test_a_constant_penalty_is_as_good_as_nan(penalty):
    def penalised(trial):
        x = vector(trial, cube(3, -2, 2))
        return penalty if x[0] + x[2] < 0.5 else 1e3 + 100 * np.square(x - 0.4).sum()

    assert_reaches(1e3 + 0.05, penalised, 22, best_value)
