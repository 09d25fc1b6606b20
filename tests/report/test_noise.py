"""The answer, and the price of a limit, when measurements mislead."""

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.trial import create_trial

from optuna_statfilter import predict, recommend, summarize
from tests.support.studies import (
    around_the_optimum,
    ask,
    bowl,
    by_chance,
    noisy_objective,
    run,
    wall,
)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "report",
    [lambda c: round(c, 3), lambda c: round(100 * c), lambda c: c > 0],
    ids=["three decimals", "whole numbers", "pass/fail"],
)
def test_a_noisy_constraint_is_truly_met_however_it_is_reported(report, seed):
    rng = np.random.default_rng(seed)

    def function(trial):
        x, y = ask(trial)
        trial.set_constraint("c", report(wall(x, y) + rng.normal(0, 0.05)))
        return bowl(x, y)

    study = around_the_optimum(function, seed)
    found = recommend(study).trial
    assert wall(**found.params) <= 0 < wall(**study.best_params) and found.value < 0.06


def test_the_report_names_what_recommend_does_and_says_that_noise_was_assumed():
    studies = (around_the_optimum(noisy_objective(seed), seed) for seed in range(10))
    study = next(study for study in studies if recommend(study).trial != study.best_trial)
    summary, found = summarize(study), recommend(study)
    assert summary.best == [found.trial] != [study.best_trial]
    assert "Noise was assumed in 'objective', 'c'" in str(summary)
    assert 0.95 <= summary.probability_feasible == found.probability_feasible < 1
    assert wall(**found.trial.params) <= 0
    truth = bowl(**found.trial.params)
    assert abs(found.expected_value - truth) < abs(found.trial.value - truth) / 2
    exact = summarize(study, noisy=False)
    assert exact.best == [study.best_trial] == [recommend(study, noisy=False).trial]
    assert "No noise was assumed" in str(exact)


def test_too_few_trials_to_judge_noise_claim_nothing():
    with pytest.raises(ValueError, match="needs 5 completed trials"):
        recommend(run(n_trials=4), noisy=True)


@pytest.mark.parametrize("penalty", [lambda f, c: 1e3, lambda f, c: f + 50 * c])
@pytest.mark.outcome
def test_a_penalty_does_not_distort_the_price(penalty):
    def function(trial):
        x, y = ask(trial)
        trial.set_constraint("c", c := wall(x, y))
        return penalty(bowl(x, y), c) if c > 0 else bowl(x, y)

    (found,) = summarize(run(function, 20)).constraints
    assert abs(found.gain_per_unit - 0.2) < 2 * found.gain_sd < found.gain_per_unit


def recorded(xs, values, direction="minimize"):
    study, space = optuna.create_study(direction=direction), {"x": FloatDistribution(0, 1)}
    for x, value in zip(xs, values, strict=True):
        study.add_trial(create_trial(params={"x": x}, distributions=space, value=float(value)))
    return study


@pytest.mark.parametrize("digits", [0, 1, 9])
def test_one_fluke_does_not_beat_replicates_that_agree(digits):
    rng, xs = np.random.default_rng(digits), np.repeat(np.linspace(0, 1, 9), 3)
    values = rng.normal(10 + 60 * (xs - 0.75) ** 2, 2).round(digits)
    values[1] = 2
    assert recommend(recorded(xs, values)).trial.params["x"] > 0.6


@pytest.mark.parametrize("seed", range(3))
def test_noise_in_one_corner_does_not_win_the_study(seed):
    rng, xs = np.random.default_rng(seed), np.linspace(0, 1, 50)
    study = recorded(xs, rng.normal((xs - 0.7) ** 2, 0.005 + 0.9 * (1 - xs) ** 4))
    assert study.best_params["x"] < 0.4 < 0.55 < recommend(study).trial.params["x"] < 0.85


def test_an_exact_count_with_three_values_is_no_game():
    def layers(trial):
        trial.suggest_float("rate", 0, 1)
        return trial.suggest_int("layers", 1, 3)

    study = by_chance(layers, 20)
    estimate = predict(study, {"rate": 0.5, "layers": 1}).values[0]
    assert [estimate.low, estimate.high] == pytest.approx([1, 1], abs=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_game_whose_outcome_is_certain_is_answered_with_a_win(seed):
    xs = np.random.default_rng(seed).random(40)
    won = np.where(xs < 0.5, xs == xs.min(), np.abs(xs - 0.8) > 0.02)
    assert recommend(recorded(xs, won, "maximize")).trial.value == 1


@pytest.mark.parametrize("seed", range(3))
def test_of_the_trials_that_won_the_answer_is_one_that_was_likely_to(seed):
    rng, xs = np.random.default_rng(seed), np.linspace(0, 1, 80)
    study = recorded(xs, rng.random(80) < 0.25 + 0.65 * xs, "maximize")
    found = recommend(study)
    assert study.best_params["x"] < 0.3 < 0.7 < found.trial.params["x"] and found.trial.value == 1
