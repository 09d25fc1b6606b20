"""Trials that end up somewhere other than where they were planned, and rules that leave no room."""

import hashlib
import threading
import warnings
from collections import Counter

import numpy as np
import optuna
import pytest
import threadpoolctl
import torch
from optuna.distributions import FloatDistribution
from optuna.samplers import PartialFixedSampler
from scipy.spatial.distance import pdist

from base_problem import SEEDS, ask, bowl, objective, regret, run, runs
from optuna_statfilter import FilterStopper, recommend, summarize
from optuna_statfilter.models import learner
from random_spaces import RandomSpace

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")


def distinct(trials):
    return len({tuple(sorted(trial.params.items())) for trial in trials})


def cube(count, low=0.0, high=1.0):
    return {f"x{i:02}": FloatDistribution(low, high) for i in range(count)}


def vector(trial, space):
    return np.array([trial.suggest_float(name, d.low, d.high) for name, d in space.items()])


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
def test_an_optimum_on_the_edge_of_a_dependent_range(function):
    assert max(study.best_value for study in runs(function, 20)) < 1e-3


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


@pytest.mark.parametrize("ruled", [False, True])
def test_optimises_the_rest_given_a_pinned_value(ruled):
    def function(trial):
        x, y = ask(trial)
        return (y - x - 0.1) ** 2 + (x - 0.2) ** 2

    study = run(
        function, 12, known_constraints={"sum": lambda p: p["x"] + p["y"] - 1} if ruled else None
    )
    study.sampler = PartialFixedSampler({"x": 0.7}, study.sampler)
    study.optimize(function, n_trials=6)
    assert not ruled or all(0.7 + trial.params["y"] <= 1 for trial in study.trials[12:])
    best = min(study.trials[12:], key=lambda trial: trial.value)
    assert best.params["y"] == pytest.approx(0.3 if ruled else 0.8, abs=0.005)


def test_a_retry_keeps_to_the_rules():
    rule = {"sum": lambda p: p["x00"] + p["x01"] - 1}
    study = run(
        lambda t: -vector(t, cube(2)) @ [1, 2], 8, search_space=cube(2), known_constraints=rule
    )
    for x in np.linspace(0.1, 0.95, 6):
        dead = optuna.create_trial(
            state=optuna.trial.TrialState.FAIL, params={"x00": x}, distributions=cube(1)
        )
        optuna.storages.RetryHeartbeatStaleTrialCallback()(study, dead)
        study.optimize(lambda t: -vector(t, cube(2)) @ [1, 2], n_trials=1)
        assert study.trials[-1].params == {"x00": x, "x01": pytest.approx(1 - x, abs=0.05)}
    assert all(rule["sum"](trial.params) <= 0 for trial in study.trials)


def test_a_value_clipped_to_its_range_does_not_break_a_rule():
    def function(trial):
        a = trial.suggest_float("a", 0, 1)
        b = trial.suggest_float("b", 0.6 * np.sin(40 * a) ** 2, 1)
        return -a - trial.suggest_float("c", 0, 1) + 0.1 * b

    space = dict.fromkeys("abc", FloatDistribution(0, 1))
    study = run(
        function, 25, search_space=space, known_constraints={"r": lambda p: p["b"] + p["c"] - 1}
    )
    assert all(trial.params["b"] + trial.params["c"] <= 1 for trial in study.trials)


def test_a_slow_trials_point_is_issued_again_only_when_no_other_remains():
    def function(trial):
        return bowl(*(trial.suggest_float(name, 0, 0.5, step=0.1) for name in "xy"))

    study = run(n_trials=0)
    study.enqueue_trial({"x": 0.3, "y": 0.3})
    function(study.ask())
    study.optimize(function, n_trials=36)
    values = [trial.value for trial in study.trials[1:]]
    assert min(values[:35]) > 1e-3 and values[35] < 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_a_good_value_is_never_an_outlier(seed):
    def peak(trial):
        x, y = ask(trial)
        return np.exp(-((x - 0.3) ** 2 + (y - 0.7) ** 2) / 0.003)

    study = run(n_trials=0, seed=seed, study={"direction": "maximize"})
    study.optimize(peak, n_trials=50, callbacks=[FilterStopper()])
    assert study.best_value > 0.95


def test_a_constant_penalty_is_as_good_as_nan():
    def best(penalty):
        def function(trial):
            x = vector(trial, cube(3, -2, 2))
            return penalty if x[0] + x[2] < 0.5 else 1e3 + 100 * np.square(x - 0.4).sum()

        return np.median([study.best_value for study in runs(function, 22)]) - 1e3

    with warnings.catch_warnings(action="ignore"):
        as_nan = best(np.nan)
    assert max(as_nan, best(1e9), best(5e3)) < 0.05


@pytest.mark.parametrize("seed", SEEDS)
def test_rules_that_leave_a_tiny_box_are_as_good_as_ranges(seed):
    space, centres, widths = (
        cube(4, -10, 10),
        np.array([3, -7, 1, 0]),
        np.array([0.25, 0.03, 3.2, 20]),
    )
    rules = {
        name: lambda p, name=name, c=c, w=w: abs(p[name] - c) - w / 2
        for name, c, w in zip(space, centres, widths, strict=True)
    }

    def function(trial):
        return np.square((vector(trial, space) - centres) / widths - 0.2).sum()

    study = run(function, 25, seed, search_space=space, known_constraints=rules)
    assert study.best_value < 1e-5 and all(max(t.constraints.values()) <= 0 for t in study.trials)


def test_narrowing_keeps_every_island_that_the_rules_leave():
    rule = {"r": lambda p: min(np.hypot(p["x"] - c, p["y"] - c) for c in (0.1, 0.9)) - 0.02}
    space = dict.fromkeys("xy", FloatDistribution(0, 1))
    for sign in (1, -1):
        study = run(
            lambda t, s=sign: s * sum(ask(t)), 12, search_space=space, known_constraints=rule
        )
        assert study.best_params["x"] == pytest.approx(0.5 - 0.414 * sign, abs=0.01)


@pytest.mark.parametrize("most, count, n_trials, goal", [(3, 6, 35, 0.001), (5, 50, 45, 0.8)])
def test_a_rule_that_counts_what_is_not_zero(most, count, n_trials, goal):
    space, target = cube(count), np.random.default_rng(0).permutation(0.8 ** np.arange(count)) * 0.9
    rule = {"sparse": lambda p: sum(value != 0 for value in p.values()) - most}
    study = run(
        lambda trial: np.square(vector(trial, space) - target).sum(),
        n_trials,
        search_space=space,
        known_constraints=rule,
    )
    assert all(rule["sparse"](trial.params) <= 0 for trial in study.trials)
    assert study.best_value - np.sort(target**2)[:-most].sum() < goal


@pytest.mark.parametrize(
    "rules",
    [
        {"sum": lambda p: abs(sum(p.values()) - 1) - 1e-9},
        {"most": lambda p: sum(p.values()) - 1, "least": lambda p: 1 - sum(p.values())},
    ],
    ids=["one rule", "two rules"],
)
def test_weights_that_sum_to_one(rules):
    def function(trial):
        return np.square(vector(trial, cube(4)) - [0.7, 0.4, 0.2, 0.0]).sum() - 0.03

    for study in runs(function, 20, search_space=cube(4), known_constraints=rules):
        assert all(max(trial.constraints.values()) <= 0 for trial in study.trials)
        assert study.best_value < 1e-4


def test_a_curved_equality():
    rule = {"sphere": lambda p: abs(sum(value**2 for value in p.values()) - 1) - 1e-9}
    study = run(
        lambda t: 3 - vector(t, cube(3)) @ [1, 2, 2],
        20,
        search_space=cube(3),
        known_constraints=rule,
    )
    assert study.best_value < 1e-4 and all(t.constraints["sphere"] <= 0 for t in study.trials)


def test_a_batch_holds_no_near_repeats():
    study = run(n_trials=0)
    for _ in range(6):
        trials = [study.ask() for _ in range(8)]
        x = np.array([vector(trial, cube(3)) for trial in trials])
        assert pdist(x, "chebyshev").min() > 1e-3
        for trial, point in zip(trials, x, strict=True):
            study.tell(trial, np.square(point - 0.37).sum())
    assert study.best_value < 1e-6


def test_the_users_threads_keep_their_pools():
    def pools():
        return torch.get_num_threads(), *(
            p["num_threads"] for p in threadpoolctl.threadpool_info() if p["user_api"] == "blas"
        )

    def function(trial):
        seen.update([pools()])
        value = objective(trial)
        seen.update([pools()])
        return value

    seen = Counter()
    torch.set_num_threads(2)
    try:
        with threadpoolctl.threadpool_limits(2):
            before = pools()
            run(n_trials=0).optimize(function, n_trials=24, n_jobs=4)
            (late := threading.Thread(target=lambda: seen.update([pools()]))).start()
            late.join()
            assert set(seen) == {before, pools()} == {(2,) * len(before)}
    finally:
        torch.set_num_threads(1)


@pytest.mark.parametrize(
    "low, high, log, size",
    [(-1.7e308, 1.7e308, False, 1), (1e-300, 1e300, True, 1.7e308), (0, 1e-305, False, 1e-310)],
)
def test_extreme_ranges_and_values_warn_of_nothing(low, high, log, size):
    def function(trial):
        x = trial.suggest_float("x", low, high, log=log)
        share = float(np.log10(x)) / 300 if log else x / high
        trial.set_constraint("c", size * (share - 0.9) / 2)
        return size * (abs(share - 0.5) - 0.75)

    with warnings.catch_warnings(action="error"):
        study = run(function, 20)
        assert recommend(study).trial.value / size < -0.74 and summarize(study).feasible


def test_hundreds_of_constraints_need_only_some_models(monkeypatch):
    angles, fitted = np.linspace(0, np.pi / 2, 150), []

    def function(trial):
        x, y = ask(trial)
        for j, angle in enumerate(angles):
            trial.set_constraint(f"c{j}", x * np.cos(angle) + y * np.sin(angle) - 0.5)
        return 0.5 * 5**0.5 - x - 2 * y

    def fit(data, *arguments, real=learner.fit):
        fitted.append(len(data.targets.unit))
        return real(data, *arguments)

    monkeypatch.setattr(learner, "fit", fit)
    assert run(function, 16).best_value < 1e-3 and max(fitted) <= 50


def test_the_stopper_fits_nothing_beside_our_sampler(monkeypatch):
    study = run(n_trials=12)
    monkeypatch.setattr(learner, "fit", None)
    stopped = []
    monkeypatch.setattr(study, "stop", lambda: stopped.append(regret(study)))
    for patience in range(1, 7):
        FilterStopper(tolerance=0.1, patience=patience)(study, study.trials[-1])
    assert stopped and stopped[0] < 0.002


@pytest.mark.parametrize("seed", range(12))
def test_random_spaces_break_no_rule_and_repeat_no_point(seed, logged):
    space = RandomSpace(seed, grid=seed % 3 > 0)
    trials = space.run(space.ours, 22).trials
    assert distinct(trials) == 22 and not logged
    assert "rule" not in space.features or all(space.rule(t.params) <= 0 for t in trials)
