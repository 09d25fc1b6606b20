"""The answer, and the price of a limit, when measurements mislead."""

import numpy as np
import pytest

from optuna_statfilter import recommend, summarize
from tests.support.studies import (
    around_the_optimum,
    ask,
    bowl,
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
