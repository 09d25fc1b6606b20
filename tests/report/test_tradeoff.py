"""What a limit costs, other limits, and whether to stop."""

import numpy as np
import optuna
import pytest

from optuna_statfilter import (
    StatFilterPruner,
    StatFilterSampler,
    constrain,
    recommend,
    should_stop,
    summarize,
    tradeoff,
    visualization,
)
from tests.support.studies import (
    ask,
    bowl,
    objective,
    regret,
    run,
)


def sized(trial):
    """The best value within a size of ``s`` is ``(1.4 - s / 1e6)^2 / 2`` until ``y`` binds."""
    x, y = ask(trial)
    constrain(trial, "size", 1e6 * (x + y), at_most=6e5)
    constrain(trial, "y", y, at_most=0.55)
    return (x - 0.7) ** 2 + (y - 0.7) ** 2


def size(trial):
    return 1e6 * sum(trial.params.values())


@pytest.fixture(scope="module")
def mapped():
    return run(sized, 35, slack={"size": 4e5})


@pytest.fixture(scope="module")
def scattered():
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(sized, n_trials=80)
    return study


@pytest.mark.outcome
def test_slack_maps_the_curve_as_well_as_the_optimum(mapped):
    assert mapped.best_value == pytest.approx(0.32, abs=1e-4)
    for limit in (7e5, 8e5, 9e5, 1e6):
        found = recommend(mapped, limits={"size": limit}).trial
        assert size(found) <= limit and found.value < (1.4 - (limit - 5e4) / 1e6) ** 2 / 2
    assert np.mean([size(trial) > 1.01e6 for trial in mapped.trials[8:]]) < 0.15


def test_the_curve_of_any_study_is_its_undominated_trials(scattered):
    others_met = [t for t in scattered.trials if t.params["y"] <= 0.55]
    expected = [
        t
        for t in others_met
        if not any(size(o) < size(t) and o.value <= t.value for o in others_met)
    ]
    assert tradeoff(scattered, "size") == sorted(expected, key=size)
    assert min(map(size, expected)) < 6e5 < max(map(size, expected))
    with pytest.raises(ValueError, match=r"no constraint 'sise'.*'size'"):
        tradeoff(scattered, "sise")


@pytest.mark.parametrize("limit", [3e5, 6e5, 1.1e6])
def test_what_if_the_limit_were_another(scattered, limit):
    allowed = [t for t in scattered.trials if size(t) <= limit and t.params["y"] <= 0.55]
    assert recommend(scattered, limits={"size": limit}).trial == min(allowed, key=lambda t: t.value)
    assert recommend(scattered).trial == scattered.best_trial


def test_what_if_for_lower_limits_bands_and_plain_constraints():
    def function(trial):
        x = trial.suggest_float("x", 0, 1)
        constrain(trial, "low", x, at_least=0.5)
        constrain(trial, "band", x, at_least=0.4, at_most=0.9)
        trial.set_constraint("plain", 0.3 - x)
        return x

    study = optuna.create_study(sampler=optuna.samplers.GridSampler({"x": np.arange(11) / 10}))
    study.optimize(function)
    assert recommend(study, limits={"low": 0.0}).trial.value == 0.4
    assert recommend(study, limits={"low": 0, "band": (0, 1), "plain": 0.15}).trial.value == 0.2
    with pytest.raises(ValueError, match="a pair"):
        recommend(study, limits={"band": 0.2})


def test_the_plot_is_in_the_users_units_and_its_band_holds_the_curve(mapped):
    low, high, *_, curve = visualization.plot_tradeoff(mapped, "size").data
    assert curve.x == pytest.approx([size(trial) for trial in tradeoff(mapped, "size")])
    sizes = np.array(low.x)
    inside = (sizes > 6e5) & (sizes < 1e6)
    truth = (1.4 - sizes / 1e6) ** 2 / 2
    assert inside.sum() > 10 and np.abs((np.array(low.y) + high.y) / 2 - truth)[inside].max() < 0.01


def test_a_rough_objective_is_priced_by_its_curve():
    def function(trial):
        width = trial.suggest_categorical("width", [1, 2, 3, 4, 5, 6])
        constrain(trial, "size", 100 * width, at_most=300)
        return 1 - 0.1 * width + 0.01 * trial.suggest_int("other", 0, 2)

    (limit,) = summarize(run(function, 18)).constraints
    assert limit.binding and limit.gain_per_unit == pytest.approx(0.001)
    assert "at 400, trial" in limit.price()


def test_the_pruner_spares_a_trial_within_the_slack():
    def function(trial):
        constrain(trial, "size", 1e6 * (x := trial.suggest_float("x", 0, 1)), at_most=3e5)
        trial.report(1 - x, 0)
        if trial.should_prune():
            raise optuna.TrialPruned
        return 1 - x

    study = run(n_trials=0, slack={"size": 2e5}, study={"pruner": StatFilterPruner()})
    for x in (0.2, 0.45, 0.55):
        study.enqueue_trial({"x": x})
    study.optimize(function, n_trials=3)
    assert [trial.state.name for trial in study.trials] == ["COMPLETE", "COMPLETE", "PRUNED"]


@pytest.mark.outcome
def test_mistakes_in_slack_are_named(logged):
    with pytest.raises(ValueError, match="slack must be"):
        StatFilterSampler(slack={"size": -1})
    with pytest.raises(ValueError, match="is a rule"):
        StatFilterSampler(slack={"size": 1}, known_constraints={"size": lambda p: 0})
    assert regret(run(n_trials=14, slack={"C": 1})) < 1e-3
    assert logged == ["slack names 'C', but the constraints so far are ['c']."]


@pytest.mark.outcome
def test_should_stop_ends_an_ask_and_tell_loop_and_says_why():
    study, reasons = run(n_trials=0, seed=1), []
    while len(reasons) < 30 and not (verdict := should_stop(study, patience=8)):
        reasons.append(verdict.reason)
        trial = study.ask()
        study.tell(trial, objective(trial))
    assert len(reasons) < 30 and regret(study) < 1e-4
    assert "No trial is feasible" in reasons[0] and "Wait for 1 more" in reasons[-1]
    assert "chance of gaining" in verdict.reason


def test_a_summary_is_short_at_the_prompt_and_text_in_a_notebook():
    def function(trial):
        constrain(trial, "<script>", trial.suggest_float("<b>", 0, 1), at_least=0.5)
        return trial.params["<b>"]

    summary = summarize(run(function, 10, study={"study_name": "s"}))
    assert len(repr(summary)) < 60 and f"best trial {summary.best[0].number}" in repr(summary)
    assert "&lt;script&gt;" in summary._repr_html_() and "<script>" not in summary._repr_html_()


def test_where_every_trial_is_pruned_the_nearest_miss_is_named():
    def function(trial):
        constrain(trial, "size", 2 + bowl(*ask(trial)), at_most=1)
        raise optuna.TrialPruned

    study = run(function, 8)
    summary, nearest = summarize(study), min(study.trials, key=lambda t: bowl(**t.params))
    assert summary.nearest_miss == nearest and summary.constraints[0].violated == 8
    with pytest.raises(ValueError, match=f"Trial {nearest.number} comes nearest"):
        recommend(study)
