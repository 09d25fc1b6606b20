"""Which trials count as feasible, for the sampler and for every reader of the study."""

import json
import warnings

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.trial import FixedTrial, TrialState

from optuna_statfilter import (
    FilterStopper,
    StatFilterSampler,
    constrain,
    recommend,
    revise_constraint,
    summarize,
    visualization,
)
from optuna_statfilter.study.results import Results
from tests.support.studies import (
    OPTIMUM,
    SEEDS,
    ask,
    bowl,
    by_chance,
    finished,
    objective,
    reloaded,
    run,
    seeds,
    wall,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*constraints_func")
SQUARE = {"x": FloatDistribution(0, 1), "y": FloatDistribution(0, 1)}
RULE = {"wall": lambda p: wall(p["x"], p["y"])}


def free(trial):
    return bowl(*ask(trial))


def at_least(limit):
    def function(trial):
        constrain(trial, "sum", sum(ask(trial)), at_least=limit)
        return free(trial)

    return function


def old_style(trial):
    return [wall(**trial.params)]


@pytest.mark.parametrize("seed", seeds(2, 6))
@pytest.mark.outcome
def test_a_constraint_does_not_apply_to_branches_that_never_set_it(seed):
    def function(trial):
        if trial.suggest_categorical("kind", ["net", "lin"]) == "lin":
            return 0.5 + (trial.suggest_float("a", 0, 1) - 0.4) ** 2
        trial.set_constraint("mem", (w := trial.suggest_float("w", 0, 1)) - 0.3)
        return 1 - w

    study = run(n_trials=0, seed=seed)

    def stop_when_answered(study, trial):
        results = Results(study)
        if results.f[results.best].min(initial=1) < 0.5 + 1e-5 and not results.readings.doubts:
            study.stop()

    study.optimize(function, n_trials=60, callbacks=[FilterStopper(), stop_when_answered])
    assert recommend(study).trial.value == pytest.approx(0.5, abs=1e-5)
    assert "does not apply to" in str(summary := summarize(study))
    assert (summary.constraints[0].unmeasured, summary.constraints[0].binding) == (0, False)


@pytest.mark.parametrize("seed", range(10))
def test_a_parameter_and_a_constraint_added_together_are_no_branch(seed):
    def function(trial):
        trial.suggest_categorical("kind", ["a", "b"]), trial.suggest_int("n", 0, 99)
        if trial.number < 12:
            return free(trial)
        trial.suggest_float("z", 0, 1)
        trial.set_constraint("c", 1.0)
        return free(trial)

    for n_trials in (13, 20):
        assert summarize(by_chance(function, n_trials, seed)).feasible == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_a_constraint_set_only_on_record_trials_is_not_measured_on_the_rest(seed):
    def function(trial):
        value = free(trial)
        if all(value < t.value for t in trial.study.get_trials(states=[TrialState.COMPLETE])):
            trial.set_constraint("c", wall(*ask(trial)))
        return value

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.enqueue_trial({"x": 0.7, "y": 0.7})
    study.optimize(function, n_trials=40)
    met = [trial for trial in study.trials if trial.constraints.get("c", 1) <= 0]
    assert recommend(study).trial == min(met, key=lambda trial: trial.value)
    assert summarize(study).feasible == len(met) and "not measured" in str(summarize(study))


@pytest.mark.outcome
def test_silence_never_retires_a_constraint(logged):
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(constraints_func=old_style))
    study.optimize(free, n_trials=20)
    study.sampler = StatFilterSampler(seed=0)
    study.optimize(free, n_trials=20)
    assert np.median([abs(wall(**t.params)) for t in study.trials[20:]]) < 0.01
    assert recommend(study).trial.number < 20 and wall(**recommend(study).trial.params) <= 0
    (line,) = [message for message in logged if "revise_constraint" in message]
    for text in (line, str(summarize(study))):
        assert "not measured" in text and "pass constraints_func" in text


@pytest.mark.outcome
def test_a_renamed_constraint_counts_once_it_is_revised(tmp_path):
    def ported(trial):
        trial.set_constraint("size", wall(*ask(trial)))
        return free(trial)

    study = run(free, 15, constraints_func=old_style, study={"storage": f"sqlite:///{tmp_path}/s"})
    study.sampler = StatFilterSampler(seed=0)
    study.optimize(ported, n_trials=1)
    call = 'revise_constraint(study, "0", rename="size")'
    with pytest.raises(ValueError, match="not measured") as error:
        recommend(study)
    assert call in str(error.value) and call in str(summarize(study))
    for _ in range(2):
        exec(call)
    summary = summarize(optuna.load_study(study_name=None, storage=f"sqlite:///{tmp_path}/s"))
    assert summary.feasible == sum(wall(**trial.params) <= 0 for trial in study.trials)
    assert [constraint.name for constraint in summary.constraints] == ["size"]
    assert summary.best[0].value == pytest.approx(OPTIMUM, abs=1e-4) and not summary.advice


@pytest.mark.outcome
def test_a_dropped_constraint_stops_binding():
    study = finished(n_trials=12)
    revise_constraint(study, "c", drop=True)
    study.optimize(free, n_trials=6)
    assert recommend(study).trial.value < 1e-4


@pytest.mark.outcome
def test_a_shift_applies_to_the_trials_so_far():
    def stricter(trial):
        trial.set_constraint("c", wall(*ask(trial)) + 0.2)
        return free(trial)

    study = finished(n_trials=15)
    study.enqueue_trial({"x": 0.55, "y": 0.55})
    revise_constraint(study, "c", shift=0.2)
    study.optimize(stricter, n_trials=6)
    assert summarize(study).feasible == sum(wall(**t.params) + 0.2 <= 0 for t in study.trials)
    assert recommend(study).trial.value == pytest.approx(0.08, abs=1e-4)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"name": "typo", "drop": True}, r"no constraint 'typo'. It has \['c'\]"),
        ({"name": "c"}, "either drop"),
        ({"name": "c", "drop": True, "rename": "d"}, "either drop"),
        ({"name": "c", "shift": np.nan}, "finite"),
    ],
)
def test_a_wrong_revision_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        revise_constraint(run(n_trials=1), **arguments)


@pytest.mark.parametrize("other", [optuna.samplers.TPESampler, optuna.samplers.GPSampler])
@pytest.mark.outcome
def test_a_constraints_func_study_stays_usable_by_optunas_samplers(other):
    study = run(free, 15, constraints_func=old_style)
    assert study.best_value == pytest.approx(OPTIMUM, abs=1e-4)
    study.sampler = other(seed=0, constraints_func=old_style)
    study.optimize(free, n_trials=2)
    assert [list(trial.constraints) for trial in study.trials] == [["0"]] * 17


def test_a_wrong_constraints_func_loses_no_trial():
    study = run(n_trials=0, constraints_func=lambda trial: 0.5)
    with pytest.raises(TypeError, match="sequence of numbers"):
        study.optimize(free, n_trials=1)
    assert study.trials[0].state == TrialState.COMPLETE


@pytest.mark.parametrize("space", [None, SQUARE])
@pytest.mark.outcome
def test_a_trial_that_breaks_a_known_rule_is_never_the_answer(space):
    study = run(n_trials=0, known_constraints=RULE, search_space=space)
    study.enqueue_trial({"x": 0.3, "y": 0.3})
    study.optimize(free, n_trials=20)
    reader = reloaded(study)
    assert recommend(reader).trial == reader.best_trial == summarize(reader).best[0]
    assert reader.best_value == pytest.approx(OPTIMUM, abs=1e-5)
    (rule,) = summarize(reader).constraints
    assert (rule.name, rule.rule, rule.violated, rule.binding) == ("wall", True, 1, True)
    assert rule.gain_per_unit == pytest.approx(0.2, rel=0.05)


def test_a_new_or_edited_rule_judges_the_earlier_trials(tmp_path):
    study = optuna.create_study(storage=f"sqlite:///{tmp_path}/s.db")
    study.add_trials(by_chance(free, 60).trials)
    for limit in (0.8, 1.2, 0.7):
        rules = {"sum": lambda p, limit=limit: limit - p["x"] - p["y"]}
        study.sampler = StatFilterSampler(seed=0, known_constraints=rules)
        study.optimize(free, n_trials=1)
        met = [trial for trial in study.trials if rules["sum"](trial.params) <= 0]
        summary = summarize(reloaded(study))
        assert summary.feasible == len(met) and summary.best == [min(met, key=lambda t: t.value)]


@pytest.mark.outcome
def test_a_rule_and_a_measurement_of_one_name_both_hold():
    study = run(n_trials=0, known_constraints={"c": lambda p: 0.5 - p["x"]}, search_space=SQUARE)
    study.enqueue_trial({"x": 0.4, "y": 0.41})
    study.optimize(objective, n_trials=20)
    assert recommend(reloaded(study)).trial == study.best_trial
    assert study.best_value == pytest.approx(0.04, abs=1e-4)


@pytest.mark.parametrize("rule", [RULE["wall"], lambda p: float(RULE["wall"](p) > 0)])
@pytest.mark.outcome
def test_the_stopper_knows_the_rules(rule):
    study = run(n_trials=0, known_constraints={"wall": rule}, search_space=SQUARE)
    study.optimize(free, n_trials=60, callbacks=[FilterStopper(patience=5)])
    assert len(study.trials) < 30 and study.best_value < 1.02 * OPTIMUM


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("limit", [1.0, 0.7])
@pytest.mark.outcome
def test_earlier_trials_are_judged_by_the_newest_limit(limit, seed):
    study = run(at_least(0.8), 20, seed)
    study.optimize(at_least(limit), n_trials=8)
    found = recommend(study).trial
    assert sum(found.params.values()) >= limit
    assert found.value == pytest.approx((limit - 0.6) ** 2 / 2, abs=1e-5)
    assert summarize(study).feasible == sum(sum(t.params.values()) >= limit for t in study.trials)


@pytest.mark.parametrize("seed", seeds(2, 5))
@pytest.mark.parametrize("limit", [lambda kind, y: [0.2, 0.9][kind], lambda kind, y: y])
def test_a_limit_that_depends_on_the_parameters_is_each_trials_own(limit, seed):
    def function(trial):
        x, y = ask(trial)
        constrain(trial, "memory", x, at_most=limit(trial.suggest_categorical("card", [0, 1]), y))
        return -x

    study = by_chance(function, 20, seed)
    assert summarize(study).feasible == sum(t.constraints["memory"] <= 0 for t in study.trials)


def test_a_plain_value_does_not_vouch_for_a_tighter_limit():
    def plain(trial):
        trial.set_constraint("sum", 100 * wall(*ask(trial)))
        return free(trial)

    study = by_chance(plain, 20)
    study.optimize(at_least(0.8), n_trials=5)
    assert summarize(study).feasible == sum(wall(**t.params) <= 0 for t in study.trials[20:])
    revise_constraint(study, "sum", shift=0)
    assert summarize(study).feasible == sum(wall(**t.params) <= 0 for t in study.trials)
    study.optimize(at_least(1.0), n_trials=5)
    assert summarize(study).feasible == sum(sum(t.params.values()) >= 1 for t in study.trials[20:])


@pytest.mark.outcome
def test_a_declared_band_is_followed_and_reported_in_the_users_terms():
    def function(trial):
        x, y = ask(trial)
        constrain(trial, "size", 1e6 * (x * x + y), at_least=1.4e6, at_most=1.4001e6)
        return free(trial)

    study = run(function, 30)
    (size,) = summarize(study).constraints
    assert (size.at_least, size.at_most) == (1.4e6, 1.4001e6) and size.binding
    assert 1.4e6 <= size.value <= 1.4001e6 and study.best_value < 0.4425
    assert "limits 1400000 to 1400100" in str(summarize(study))
    limits = {shape.y0 for shape in visualization.plot_constraints(study).layout.shapes}
    assert {1.4e6, 1.4001e6} <= limits


def test_nan_is_not_measured_and_never_the_best():
    def function(trial):
        constrain(trial, "sum", np.nan if trial.number == 0 else sum(ask(trial)), at_least=0.8)
        return free(trial)

    study = run(n_trials=0)
    study.enqueue_trial({"x": 0.3, "y": 0.3})
    study.optimize(function, n_trials=15)
    assert summarize(study).constraints[0].unmeasured == 1
    assert recommend(study).trial == study.best_trial != study.trials[0]


@pytest.mark.parametrize("values, c", [((1, 5), 3), ((5, 1), 3), ((1, -3), 3), ((np.nan, 1), -1)])
def test_one_name_given_twice_keeps_both_limits_and_the_worse_value(values, c):
    def function(trial):
        constrain(trial, "a", values[0], at_most=2)
        constrain(trial, "a", values[1], at_least=0)
        return 0.0

    with warnings.catch_warnings(action="error"):
        study = by_chance(function, 1)
        function(fixed := FixedTrial({}))
    assert study.trials[0].constraints == fixed.constraints == {"a": c}
    assert summarize(study).feasible == (c <= 0)


@pytest.mark.parametrize(
    "value, limits, message",
    [
        (1, {}, "Give 'a' a limit"),
        (1, {"at_most": 1, "at_least": 2}, "No value of 'a'"),
        (1, {"at_most": np.nan}, "No value of 'a'"),
        (None, {"at_most": 1}, "value of 'a' must be a number"),
        (1, {"at_most": "2 MB"}, "at_most of 'a' must be a number"),
    ],
)
def test_a_wrong_limit_is_named(value, limits, message):
    with pytest.raises((ValueError, TypeError), match=message):
        constrain(FixedTrial({}), "a", value, **limits)


def test_limits_from_a_later_release_are_refused():
    trial = run(at_least(0.8), 1).trials[0]
    trial.system_attrs = json.loads(json.dumps(trial.system_attrs).replace('n": 3', 'n": 99'))
    (study := optuna.create_study()).add_trial(trial)
    with pytest.raises(ValueError, match="Upgrade optuna-statfilter"):
        recommend(study)
