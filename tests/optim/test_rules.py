"""The search under what is known in advance: rules, pinned values and a known objective."""

import numpy as np
import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import PartialFixedSampler

from optuna_statfilter import StatFilterSampler, recommend
from tests.support.studies import (
    SEEDS,
    ask,
    assert_reaches,
    best_value,
    bowl,
    cube,
    objective,
    regret,
    run,
    vector,
    wall,
)

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")


@pytest.mark.parametrize("ruled", [False, True])
@pytest.mark.outcome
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


@pytest.mark.outcome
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


@pytest.mark.outcome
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


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.outcome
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

    options = {"search_space": space, "known_constraints": rules}
    study = run(function, 25, seed, until=lambda study: best_value(study) < 1e-5, **options)
    assert study.best_value < 1e-5 and all(max(t.constraints.values()) <= 0 for t in study.trials)


@pytest.mark.outcome
def test_narrowing_keeps_every_island_that_the_rules_leave():
    rule = {"r": lambda p: min(np.hypot(p["x"] - c, p["y"] - c) for c in (0.1, 0.9)) - 0.02}
    space = dict.fromkeys("xy", FloatDistribution(0, 1))
    for sign in (1, -1):
        study = run(
            lambda t, s=sign: s * sum(ask(t)), 12, search_space=space, known_constraints=rule
        )
        assert study.best_params["x"] == pytest.approx(0.5 - 0.414 * sign, abs=0.01)


@pytest.mark.parametrize("most, count, n_trials, goal", [(3, 6, 35, 0.001), (5, 50, 45, 0.8)])
@pytest.mark.outcome
def test_a_rule_that_counts_what_is_not_zero(most, count, n_trials, goal):
    space, target = cube(count), np.random.default_rng(0).permutation(0.8 ** np.arange(count)) * 0.9
    rule = {"sparse": lambda p: sum(value != 0 for value in p.values()) - most}
    optimum = np.sort(target**2)[:-most].sum()
    study = run(
        lambda trial: np.square(vector(trial, space) - target).sum(),
        n_trials,
        until=lambda study: len(study.trials) > 12 and best_value(study) - optimum < goal,
        search_space=space,
        known_constraints=rule,
    )
    assert all(rule["sparse"](trial.params) <= 0 for trial in study.trials)
    assert study.best_value - optimum < goal


@pytest.mark.parametrize(
    "rules",
    [
        {"sum": lambda p: abs(sum(p.values()) - 1) - 1e-9},
        {"most": lambda p: sum(p.values()) - 1, "least": lambda p: 1 - sum(p.values())},
    ],
    ids=["one rule", "two rules"],
)
@pytest.mark.outcome
def test_weights_that_sum_to_one(rules):
    def function(trial):
        return np.square(vector(trial, cube(4)) - [0.7, 0.4, 0.2, 0.0]).sum() - 0.03

    options = {"search_space": cube(4), "known_constraints": rules}
    for study in assert_reaches(1e-4, function, 20, best_value, worst=1e-4, **options):
        assert all(max(trial.constraints.values()) <= 0 for trial in study.trials)


@pytest.mark.outcome
def test_a_curved_equality():
    rule = {"sphere": lambda p: abs(sum(value**2 for value in p.values()) - 1) - 1e-9}
    study = run(
        lambda t: 3 - vector(t, cube(3)) @ [1, 2, 2],
        20,
        search_space=cube(3),
        known_constraints=rule,
    )
    assert study.best_value < 1e-4 and all(t.constraints["sphere"] <= 0 for t in study.trials)


SQUARE = {"x": FloatDistribution(0, 1), "y": FloatDistribution(0, 1)}


def mixed(trial):
    x, y = ask(trial)
    count, kind = trial.suggest_int("count", 1, 20), trial.suggest_categorical("kind", ["a", "b"])
    return bowl(x, y) - 0.01 * count + 0.1 * (kind == "b")


MIXED = SQUARE | {"count": IntDistribution(1, 20), "kind": CategoricalDistribution(["a", "b"])}


@pytest.mark.parametrize(
    "rules, optimum",
    [
        ({"linear": lambda p: wall(p["x"], p["y"])}, 0.02 - 0.2),
        ({"typed": lambda p: p["count"] - (4 if p["kind"] == "a" else 18)}, 0.1 - 0.18),
        ({"0.1%": lambda p: np.hypot(p["x"] - 0.8, p["y"] - 0.3) - 0.0178}, 0.4822**2 - 0.2),
        ({"1e-8": lambda p: np.hypot(p["x"] - 0.8, p["y"] - 0.3) - 6e-5}, 0.25 - 0.2),
    ],
)
@pytest.mark.outcome
def test_known_constraints_hold_from_the_first_trial(rules, optimum):
    def until(study):
        return len(study.trials) >= 12 and study.best_value < optimum + 0.005

    study = run(mixed, 30, until=until, search_space=MIXED, known_constraints=rules)
    assert all(rule(trial.params) <= 0 for trial in study.trials for rule in rules.values())
    assert study.best_value < optimum + 0.005


@pytest.mark.outcome
def test_known_constraints_without_a_search_space_hold_once_it_is_seen():
    rule = {"wall": lambda p: wall(p["x"], p["y"])}
    study = run(lambda trial: bowl(*ask(trial)), 12, known_constraints=rule)
    assert all(rule["wall"](trial.params) <= 0 for trial in study.trials[1:])
    assert regret(study) < 0.001


@pytest.mark.outcome
def test_a_rule_may_read_a_parameter_from_a_branch_not_yet_taken():
    def function(trial):
        deep = trial.suggest_categorical("kind", ["flat", "deep"]) == "deep"
        return -trial.suggest_int("depth", 1, 50) if deep else trial.suggest_float("x", 0, 1)

    study = run(
        n_trials=0, known_constraints={"r": lambda p: p["depth"] - 9 if p["kind"] == "deep" else 0}
    )
    study.enqueue_trial({"kind": "flat"})
    study.optimize(function, n_trials=15)
    depths = [trial.params["depth"] for trial in study.trials if "depth" in trial.params]
    assert max(depths[1:]) == 9


def test_impossible_rules_are_named():
    rules = {
        "low": lambda p: p["x"] - 0.2,
        "fine": lambda p: p["y"] - 2,
        "high": lambda p: 0.8 - p["x"],
    }
    with pytest.raises(ValueError, match="known_constraints 'low' and 'high'"):
        StatFilterSampler(search_space=SQUARE, known_constraints=rules)


def test_a_rule_that_returns_a_truth_value_is_refused_as_ambiguous():
    with pytest.raises(TypeError, match=r"'budget'.*<= 0"):
        StatFilterSampler(search_space=SQUARE, known_constraints={"budget": lambda p: p["x"] <= 1})


def test_a_misspelt_parameter_is_named():
    with pytest.raises(ValueError, match="'ex'"):
        StatFilterSampler(search_space=SQUARE, known_constraints={"rule": lambda p: p["ex"]})


def test_an_enqueued_value_that_breaks_a_rule_loses_no_trial(logged):
    study = run(n_trials=0, search_space=SQUARE, known_constraints={"low": lambda p: p["x"] - 0.5})
    study.enqueue_trial({"x": 0.9})
    study.optimize(objective, n_trials=1)
    assert study.trials[0].state.name == "COMPLETE" and "'low'" in logged[0]


@pytest.mark.outcome
def test_a_known_objective_saves_trials():
    def wavy(p):
        return p["x"] + p["y"] + 0.1 * np.sin(30 * p["x"]) * np.cos(25 * p["y"])

    def best(**options):
        def function(trial):
            return 0 * objective(trial) + wavy(trial.params)

        return np.array([run(function, 10, seed, **options).best_value for seed in SEEDS])

    known = best(known_objective=wavy)
    assert known.max() < 0.72 and known.mean() < best().mean() - 0.005


@pytest.mark.outcome
def test_a_known_objective_is_used_exactly():
    def needle(p):
        return np.cos(40 * p["x"]) * np.cos(40 * p["y"]) - bowl(p["x"], p["y"])

    for seed in SEEDS:
        study = run(
            lambda trial: objective(trial) * 0 + needle(trial.params),
            15,
            seed,
            study={"direction": "maximize"},
            until=lambda study: any(trial.value > 0.9 for trial in study.best_trials),
            known_objective=needle,
        )
        assert recommend(study).trial.value > 0.9
