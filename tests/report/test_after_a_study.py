"""How good the answer is, what it gained, what mattered, and which ranges and limits bind."""

import json

import numpy as np
import optuna
import pytest
from optuna.importance import get_param_importances

from optuna_statfilter import (
    StatFilterImportanceEvaluator,
    constrain,
    recommend,
    set_objective_sd,
    summarize,
)
from optuna_statfilter.visualization import plot_effects, plot_tradeoff
from tests.support.studies import (
    around_the_optimum,
    ask,
    bowl,
    by_chance,
    finished,
    noisy_objective,
    run,
    wall,
)


def test_exact_values_have_no_interval():
    found = recommend(finished())
    assert found.values[0].low == found.values[0].high == found.trial.value
    (name, value), = found.trial.constraints.items()  # fmt: skip
    assert found.constraints[name].low == found.constraints[name].high == value


def test_the_intervals_hold_the_truth_and_not_the_winners_luck():
    held, luck = [], []
    for seed in range(6):
        found = recommend(around_the_optimum(noisy_objective(seed), seed))
        pairs = zip([*found.values, *found.constraints.values()], (bowl, wall), strict=True)
        held += [e.low <= truth(**found.trial.params) <= e.high < e.low + 0.2 for e, truth in pairs]
        luck.append(found.expected_value - found.trial.value)
    assert np.mean(held) >= 0.75 and np.mean(luck) > 0


def test_a_few_trials_claim_only_what_was_declared():
    def function(trial):
        set_objective_sd(trial, 0.1)
        constrain(trial, "size", 1e6 * trial.suggest_float("x", 0, 1), at_least=-1)
        return 3.0

    found = recommend(by_chance(function, 2))
    assert found.values[0].high == pytest.approx(3 + 0.1645, abs=0.005)
    assert found.constraints["size"].high == np.inf


def test_pure_noise_is_no_gain():
    def claims(seed):
        rng, study = np.random.default_rng(seed), by_chance(bowl, 0, seed)
        study.optimize(lambda trial: (ask(trial), rng.normal())[1], 20)
        return summarize(study, baseline=0)

    found = list(map(claims, range(8)))
    assert sum(summary.gain.clear for summary in found) <= 1
    assert any("cannot be told from noise" in str(summary) for summary in found)


def test_the_baseline_is_the_named_trial_or_the_prior_or_the_first_enqueued():
    study = run(n_trials=0, prior={"x": 0.9, "y": 0.9}, study={"direction": "maximize"})
    study.enqueue_trial({"x": 0.0, "y": 0.1})
    study.optimize(lambda trial: -bowl(*ask(trial)), 14)
    gain = summarize(study).gain
    assert (gain.baseline, gain.clear) == (1, True)
    assert gain.median == pytest.approx(study.best_value + bowl(0.9, 0.9), abs=1e-3)
    assert summarize(study, baseline=study.trials[3]).gain.baseline == 3
    assert "gains nothing" in str(summarize(study, baseline=study.best_trial.number))
    (other := optuna.create_study()).add_trials(study.trials[2:] + study.trials[:1])
    assert summarize(other).gain.baseline == 12 and summarize(finished()).gain is None
    with pytest.raises(ValueError, match="baseline must be a completed trial"):
        summarize(study, baseline=99)


def network(trial):
    width, rate = trial.suggest_int("width", 8, 512, log=True), trial.suggest_float("<b>", 0, 1)
    mode, _ = trial.suggest_categorical("mode", ["a", "b"]), trial.suggest_float("idle", 0, 1)
    constrain(trial, "size", width * 4, at_most=400)
    return 1 / np.sqrt(width) + 3 * (rate - 0.4) ** 2 + 0.1 * (mode == "b")


@pytest.fixture(scope="module")
def tuned():
    return run(network, 30)


def test_each_output_has_its_own_importances(tuned):
    found = summarize(tuned)
    shares = found.importances["objective"]
    assert list(shares)[0] == "<b>" and shares["idle"] < 0.01 < shares["mode"]
    assert found.constraints[0].importances["width"] > 0.95
    assert "What mattered for 'size': width" in str(found) and "<b> " not in found.to_html()
    assert json.loads(json.dumps(found.to_dict()))["importances"]["objective"] == shares


def test_optuna_takes_the_evaluator(tuned):
    def importances(constraint=None, **options):
        evaluator = StatFilterImportanceEvaluator(constraint=constraint)
        return get_param_importances(tuned, evaluator=evaluator, **options)

    assert importances() == pytest.approx(summarize(tuned).importances["objective"])
    assert importances("size")["width"] > 0.95
    assert importances(target=lambda trial: trial.params["idle"])["idle"] > 0.95
    assert list(importances(params=["idle", "mode"])) == ["mode", "idle"]
    figure = optuna.visualization.plot_param_importances(tuned, StatFilterImportanceEvaluator())
    assert figure.data[0].y[-1] == "<b>"
    with pytest.raises(ValueError, match="no constraint 'weight'"):
        importances("weight")


def test_an_effect_has_its_band_and_the_limits_border(tuned):
    traces = {trace.name: trace for trace in plot_effects(tuned, ["width"]).data}
    assert traces["a limit's border"].x[0] == pytest.approx(100, rel=0.06) and "90% band" in traces
    assert traces["the answer"].x[0] == recommend(tuned).trial.params["width"]
    with pytest.raises(ValueError, match="params must be"):
        plot_effects(tuned, ["depth"])


@pytest.mark.parametrize(
    "function, edges",
    [
        (lambda x, y: (x - 1.3) ** 2 + (y - 0.5) ** 2, [("x", "high", 1)]),
        (lambda x, y: (x - 0.5) ** 2 + y, [("y", "low", 0)]),
        (lambda x, y: (x - 1) ** 2 + (y - 0.5) ** 2, []),
        (lambda x, y: (x - 0.5) ** 2, []),
    ],
)
def test_an_edge_is_named_only_if_more_is_expected_beyond_it(function, edges):
    found = summarize(run(lambda trial: function(*ask(trial)), 16))
    assert [(edge.parameter, edge.side, edge.bound) for edge in found.edges] == edges
    assert ("Widen the range" in str(found)) == bool(edges)


def test_a_price_covers_both_sides_at_a_tenth_of_the_limit():
    def function(trial):
        x, y = ask(trial)
        constrain(trial, "size", 500 * (x + y), at_most=400)
        constrain(trial, "loose", x, at_most=0.9)
        return (x - 0.7) ** 2 + (y - 0.7) ** 2

    loose, size = summarize(study := run(function, 20)).constraints
    assert size.step == 40 and size.tighter_cost == pytest.approx(0.68**2 / 2 - 0.18, rel=0.03)
    assert "by 40 improves the objective by 0.04" in size.price()
    assert "tightening it by 40 costs 0.051" in size.price()
    assert loose.tighter_cost == 0 and not loose.price()
    assert plot_tradeoff(study, "size").layout.xaxis.autorangeoptions.minallowed <= 300
