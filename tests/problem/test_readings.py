"""The answer is feasible under every reading of a limit that the trials leave open."""

import re

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.trial import FixedTrial

from optuna_statfilter import (
    StatFilterSampler,
    constrain,
    predict,
    recommend,
    revise_constraint,
    summarize,
    tradeoff,
)
from optuna_statfilter.study.results import Results
from optuna_statfilter.visualization.page import View
from tests.support import limit_scripts
from tests.support.studies import (
    SEEDS,
    by_chance,
    reloaded,
    seeds,
)

UNIT = {"x": FloatDistribution(0, 1)}
pytestmark = pytest.mark.filterwarnings(
    "ignore::optuna.exceptions.ExperimentalWarning", "ignore:The constraint value is ignored"
)


def measure(study, x, limit, **options):
    """One trial that wants a large x. A limit in a list is built into a plain value."""
    study.enqueue_trial({"x": x})
    trial = study.ask(UNIT)
    if isinstance(limit, list):
        trial.set_constraint("x", x - limit[0])
    else:
        constrain(trial, "x", x, at_most=limit, **options)
    study.tell(trial, -x)


def scripted(*trials, **options):
    study = optuna.create_study()
    for x, limit in trials:
        measure(study, x, limit, **options)
    return study


def best_x(study, **options):
    return recommend(study, noisy=False, **options).trial.params["x"]


def advice(study):
    return summarize(study, noisy=False).advice


def on_cards(trial, **options):
    room = trial.suggest_categorical("card", [16, 40, 80]) * trial.suggest_int("cards", 1, 4)
    constrain(trial, "memory", m := trial.suggest_float("memory", 4, 200), at_most=room, **options)
    return 40 / m**0.5 + room / 12


# 20, 28, 577 and 797 mix limits that follow parameters with edits, or with outdated workers.
@pytest.mark.parametrize("seed", [*seeds(3, 20), 20, 28, 577, 797])
def test_nothing_names_a_trial_that_breaks_a_true_limit(seed, tmp_path):
    limit_scripts.check(seed, tmp_path)


def test_an_open_reading_is_named_once_with_the_trial_that_each_would_give(logged):
    study = scripted((0.8, 0.9), (0.55, 0.5), (0.3, 0.9), (0.1, 0.6))
    assert best_x(study) == 0.3
    assert logged == advice(study) and len(logged) == 1
    assert "per_trial=True would give trial 0, and per_trial=False would give trial 1" in logged[0]
    assert logged[0] in str(summarize(study)) and "give trial 0" in summarize(study).to_html()


@pytest.mark.parametrize("per_trial, x", [(True, 0.8), (False, 0.55)])
def test_one_trial_that_declares_the_reading_settles_it(per_trial, x, logged):
    study = scripted((0.8, 0.9), (0.55, 0.5), (0.3, 0.9))
    measure(study, 0.1, 0.6, per_trial=per_trial)
    assert best_x(study) == x and not advice(study) and not logged


def test_a_reading_that_costs_nothing_is_not_mentioned(logged):
    assert best_x(scripted((0.4, 0.5), (0.45, 0.9), (0.2, 0.6))) == 0.45 and not logged


@pytest.mark.parametrize("spell, x", [(0.9, 0.45), (0.2, 0.45)])
def test_a_limit_that_is_changed_for_a_spell_and_restored(spell, x):
    study = scripted((0.45, 0.5), (0.1, 0.5), (0.8, spell), (0.15, spell), (0.3, 0.5))
    assert best_x(study) == x


@pytest.mark.parametrize("per_trial", [None, False])
@pytest.mark.parametrize("old, new", [(0.9, 0.5), (0.5, 0.9)])
def test_while_an_outdated_worker_runs_both_limits_hold(old, new, per_trial):
    first = scripted((0.8, old), (0.4, old), per_trial=per_trial)
    second = reloaded(first)
    measure(second, 0.7, new, per_trial=per_trial)
    measure(first, 0.6, old, per_trial=per_trial)
    assert best_x(first) == 0.4 and len(advice(first)) == 1
    measure(second, 0.1, new, per_trial=False)
    assert best_x(first) == (0.8 if new > old else 0.4)


def test_a_running_trial_that_brings_a_tighter_limit_counts():
    study = scripted((0.8, 0.9), (0.4, 0.9))
    constrain(study.ask(UNIT), "x", 1.0, at_most=0.5)
    assert best_x(study) == 0.4


def test_a_study_in_which_nothing_has_finished_can_be_read():
    study = optuna.create_study()
    constrain(study.ask(UNIT), "x", 1.0, at_most=0.5)
    assert "1 running, 0 feasible" in str(summarize(study)) and tradeoff(study, "x") == []
    assert "running" in View(study, Results(study)).to_dict()["html"]
    with pytest.raises(ValueError, match="No trial has completed"):
        recommend(study, limits={"x": 2})


def test_a_limit_that_tightens_at_every_trial_is_not_taken_for_each_trials_own():
    rng = np.random.default_rng(0)
    study = scripted(*((x, 1 - n / 50) for n, x in enumerate(rng.random(30))))
    assert best_x(study) == max(t.params["x"] for t in study.trials if t.params["x"] <= 0.42)


def test_a_search_that_drifts_over_a_border_is_not_taken_for_an_edit():
    study = optuna.create_study()
    for a in np.linspace(0, 1, 30):
        study.enqueue_trial({"a": a, "b": (7 * a) % 1})

    def function(trial):
        a, b = (trial.suggest_float(name, 0, 1) for name in "ab")
        constrain(trial, "b", b, at_most=0.3 if a + b / 100 < 0.5 else 1)
        return a - b

    study.optimize(function, n_trials=30)
    assert recommend(study, noisy=False).trial == study.best_trial


@pytest.mark.parametrize("per_trial", [None, True])
def test_a_limit_that_follows_two_parameters(per_trial):
    study = by_chance(lambda trial: on_cards(trial, per_trial=per_trial), 40)
    summary = summarize(study)
    assert summary.best == [study.best_trial] and not summary.advice
    for card, cards, chance in ((16, 1, 0), (16, 4, 1), (80, 3, 1)):
        found = predict(study, {"card": card, "cards": cards, "memory": 50})
        assert found.probability_feasible == pytest.approx(chance, abs=0.02)
        assert found.constraints["memory"].median == pytest.approx(50, abs=1)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.outcome
def test_one_limit_for_each_card_keeps_its_answer_under_our_sampler(seed, logged):
    def function(trial):
        card, size = trial.suggest_categorical("card", [16, 80]), trial.suggest_float("m", 4, 200)
        constrain(trial, "memory", size, at_most=card)
        return 40 / size**0.5 + card / 120

    study = optuna.create_study(sampler=StatFilterSampler(seed=seed))
    study.optimize(function, n_trials=18)
    assert recommend(study).trial.params == {"card": 80, "m": pytest.approx(80, abs=0.01)}
    assert not logged


@pytest.mark.outcome
def test_the_search_soon_finds_a_trial_that_is_safe_under_every_reading():
    def function(trial):
        constrain(trial, "x", x := trial.suggest_float("x", 0, 1), at_most=0.8)
        return -x

    study = scripted((0.1, 0.5), (0.7, 0.5), (0.3, 0.5), (0.9, 0.5))
    study.sampler = StatFilterSampler(seed=0)
    study.optimize(function, n_trials=5)
    assert best_x(study) == pytest.approx(0.8, abs=1e-3)


@pytest.mark.parametrize("per_trial", [None, True, False])
def test_changes_of_limit_are_no_noise(per_trial):
    xs = np.random.default_rng(0).random(20)
    study = scripted(*zip(xs, [0.5, 0.9, 0.7, 0.5] * 5, strict=True), per_trial=per_trial)
    summary = summarize(study)
    assert not summary.noisy and summary.best == summarize(study, noisy=False).best
    assert predict(study, {"x": 0.6}).constraints["x"].median == pytest.approx(0.6, abs=1e-3)


@pytest.mark.parametrize(
    "trials, x",
    [
        ([(0.45, [0.5]), (0.2, 0.3)], 0.2),
        ([(0.45, 0.5), (0.2, [0.3])], 0.2),
        ([(0.45, [0.5]), (0.2, 0.3), (0.4, [0.5]), (0.1, 0.3), (0.48, [0.5])], 0.2),
    ],
    ids=["to constrain", "to plain values", "two workers"],
)
def test_plain_and_declared_values_do_not_vouch_for_each_other(trials, x):
    study = scripted(*trials)
    assert best_x(study) == x
    (message,) = advice(study)
    exec(re.search(r"revise_constraint\(.*?\)", message)[0])
    assert f"would give trial {recommend(study, noisy=False).trial.number}." in message
    assert best_x(study) > 0.4 and not advice(study)


def test_a_shift_moves_the_plain_values_and_no_declared_one():
    study = scripted((0.45, [0.5]), (0.25, [0.5]), (0.35, 0.3), (0.2, 0.3))
    revise_constraint(study, "x", shift=0.2)
    assert best_x(study) == 0.25 and summarize(study).feasible == 2
    assert best_x(study, limits={"x": 0.22}) == 0.2


def test_a_plain_value_that_marks_a_branch_as_unlimited_counts():
    def function(trial):
        x = trial.suggest_float("x", 0, 1)
        if trial.suggest_categorical("cloud", [False, True]):
            trial.set_constraint("x", -1)
        else:
            constrain(trial, "x", x, at_most=0.3)
        return -x

    study = by_chance(function, 24)
    assert recommend(study).trial == study.best_trial and study.best_params["cloud"]


@pytest.mark.parametrize("kinds, exempt", [("llllnnnnnn", False), ("nlnnlnllnlnnlnll", True)])
def test_a_branch_is_exempt_only_where_neither_an_edit_nor_chance_explains_it(kinds, exempt):
    def function(trial):
        if trial.suggest_categorical("kind", ["n", "l"]) == "l":
            return trial.suggest_float("a", 0, 1)
        constrain(trial, "w", w := trial.suggest_float("w", 0, 1), at_most=1)
        return 1 + w

    study = by_chance(function, 0)
    for kind in kinds:
        study.enqueue_trial({"kind": kind})
    study.optimize(function, n_trials=len(kinds))
    assert recommend(study, noisy=False).trial.params["kind"] == "nl"[exempt]


@pytest.mark.parametrize("revision, x", [({"drop": True}, 0.4), ({"shift": -0.4}, 0.6)])
def test_a_trial_that_runs_across_a_revision_is_safe_under_both_scripts(revision, x):
    study = scripted((0.6, [0.5]))
    study.enqueue_trial({"x": 0.95})
    running = study.ask(UNIT)
    revise_constraint(study, "x", **revision)
    running.set_constraint("x", 0.95 - 0.9)
    study.tell(running, -0.95)
    measure(study, 0.4, [0.9])
    assert best_x(study) == x


def with_rule(study, limit):
    rules = {"rule": lambda p: p["x"] - limit}
    return reloaded(study, sampler=StatFilterSampler(seed=0, known_constraints=rules))


def enqueued(study, *xs):
    for x in xs:
        study.enqueue_trial({"x": x})
        study.tell(study.ask(UNIT), -x)
    return study


def test_a_rule_that_is_dropped_and_added_again_judges_every_trial():
    study = enqueued(with_rule(optuna.create_study(), 0.9), 0.8, 0.45, 0.95)
    revise_constraint(study, "rule", drop=True)
    assert best_x(reloaded(study)) == 0.95
    assert best_x(again := with_rule(study, 0.5)) == 0.45
    assert best_x(reloaded(enqueued(again, 0.1))) == 0.45


def test_an_outdated_worker_does_not_undo_a_tighter_rule(logged):
    old = enqueued(with_rule(optuna.create_study(), 0.9), 0.8, 0.3)
    new = enqueued(with_rule(old, 0.5), 0.2)
    enqueued(old, 0.7, 0.45)
    assert best_x(reloaded(old)) == best_x(old) == 0.3
    assert sum("Restart this worker" in message for message in logged) == 1
    assert best_x(reloaded(enqueued(new, 0.1))) == 0.45


def test_a_wrong_per_trial_is_named():
    with pytest.raises(TypeError, match="True, False or None"):
        constrain(FixedTrial({}), "a", 1, at_most=2, per_trial="yes")
    constrain(trial := FixedTrial({}), "a", 1, at_most=2, per_trial=True)
    with pytest.raises(ValueError, match="different names"):
        constrain(trial, "a", 1, at_most=3, per_trial=False)
