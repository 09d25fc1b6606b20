"""Spaces that branch, change, or come with rules."""

import numpy as np
import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from base_problem import SEEDS, ask, bowl, median_regret, objective, regret, run, runs, wall
from model_selection import objective as model_selection
from optuna_statfilter import StatFilterSampler, recommend

SQUARE = {"x": FloatDistribution(0, 1), "y": FloatDistribution(0, 1)}


def test_model_families_with_their_own_settings():
    def function(trial):
        family = trial.suggest_categorical("family", ["a", "b", "c"])
        if family == "b":
            return objective(trial)
        trial.set_constraint("c", -0.2)
        return 0.15 + (trial.suggest_float(f"{family}_rate", 0, 1) - 0.6) ** 2

    assert np.median([study.best_value for study in runs(function)]) < 0.025


def test_a_variable_number_of_layers():
    def function(trial):
        layers = trial.suggest_int("layers", 1, 4)
        widths = np.array([trial.suggest_float(f"width{i}", 0, 1) for i in range(layers)])
        trial.set_constraint("size", widths.sum() - 1.5)
        return np.square(widths - 0.6).sum() + 0.2 * abs(layers - 3)

    assert np.median([study.best_value for study in runs(function, 50)]) < 0.03 + 0.005


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_beats_tpe_on_a_real_conditional_space():
    def best(sampler):
        study = optuna.create_study(sampler=sampler)
        study.optimize(model_selection, n_trials=50)
        return study.best_value

    ours = [best(StatFilterSampler(seed=seed)) for seed in range(5)]
    assert np.median(ours) < np.median([best(optuna.samplers.TPESampler(seed=s)) for s in range(5)])


@pytest.mark.parametrize("before", [(0.55, 1.0), (-1.0, 2.0)])
def test_history_counts_after_a_range_changes(before):
    def function(trial):
        x = trial.suggest_float("x", *(before if trial.number < 20 else (0.0, 1.0)))
        y = trial.suggest_float("y", 0, 1)
        trial.set_constraint("c", wall(x, y))
        return bowl(x, y)

    later = [
        min(t.value for t in s.trials[20:] if t.constraints["c"] <= 0) for s in runs(function, 26)
    ]
    assert np.median(later) < 0.025


def test_history_counts_after_a_parameter_is_added():
    def function(trial):
        z = trial.suggest_float("z", 0, 1) if trial.number >= 20 else 0.1
        return objective(trial) + (z - 0.7) ** 2

    assert np.median([study.best_value for study in runs(function, 32)]) < 0.025


def test_a_parameter_is_dropped():
    def function(trial):
        z = trial.suggest_float("z", 0, 1) if trial.number < 8 else 0.7
        return objective(trial) + (z - 0.7) ** 2

    assert np.median([study.best_value for study in runs(function, 30)]) < 0.025


def test_a_range_that_depends_on_another_parameter():
    def function(trial):
        x = trial.suggest_float("x", 0, 1)
        return bowl(x, trial.suggest_float("y", max(0, 0.8 - x), 1))

    assert median_regret(runs(function)) < 0.005


def test_optimises_the_rest_given_enqueued_values():
    study = run(n_trials=15)
    for x in (0.2, 0.05, 0.7):
        study.enqueue_trial({"x": x})
        study.enqueue_trial({"x": x})
        study.optimize(objective, n_trials=2)
        best = min(t.value for t in study.trials[-2:] if t.constraints["c"] <= 0)
        assert best == pytest.approx(bowl(x, max(0.3, 0.8 - x)), abs=0.002)


@pytest.mark.filterwarnings("ignore:Fixed parameter")
@pytest.mark.parametrize("x", [1.5, -40.0, 1e6])
def test_enqueued_values_out_of_range(x):
    study = run(n_trials=0)
    study.enqueue_trial({"x": x, "y": 0.5})
    study.optimize(objective, n_trials=8)
    study.enqueue_trial({"x": x})
    study.optimize(objective, n_trials=17)
    assert regret(study) < 0.001


def test_added_trials_replace_the_start_up():
    past = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    past.optimize(objective, n_trials=20)
    study = run(n_trials=0)
    study.add_trials(past.trials)
    study.optimize(objective, n_trials=3)
    assert regret(study) < 0.001 < regret(past)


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
def test_known_constraints_hold_from_the_first_trial(rules, optimum):
    study = run(mixed, 30, search_space=MIXED, known_constraints=rules)
    assert all(rule(trial.params) <= 0 for trial in study.trials for rule in rules.values())
    assert study.best_value < optimum + 0.005


def test_known_constraints_without_a_search_space_hold_once_it_is_seen():
    rule = {"wall": lambda p: wall(p["x"], p["y"])}
    study = run(lambda trial: bowl(*ask(trial)), 20, known_constraints=rule)
    assert all(rule["wall"](trial.params) <= 0 for trial in study.trials[1:])
    assert regret(study) < 0.001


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


def test_a_known_objective_saves_trials():
    def wavy(p):
        return p["x"] + p["y"] + 0.1 * np.sin(30 * p["x"]) * np.cos(25 * p["y"])

    def best(**options):
        studies = runs(lambda trial: 0 * objective(trial) + wavy(trial.params), 10, **options)
        return np.array([study.best_value for study in studies])

    known = best(known_objective=wavy)
    assert known.max() < 0.72 and known.mean() < best().mean() - 0.005


def test_a_known_objective_is_used_exactly():
    def needle(p):
        return np.cos(40 * p["x"]) * np.cos(40 * p["y"]) - bowl(p["x"], p["y"])

    for seed in SEEDS:
        study = run(
            lambda trial: objective(trial) * 0 + needle(trial.params),
            15,
            seed,
            study={"direction": "maximize"},
            known_objective=needle,
        )
        assert recommend(study).trial.value > 0.9
