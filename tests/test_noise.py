"""The answer, and the price of a limit, when measurements mislead."""

import numpy as np
import pytest

from base_problem import ask, bowl, noisy_objective, run, wall
from optuna_statfilter import recommend, summarize


def noisy_constraint(report, seed):
    rng = np.random.default_rng(seed)

    def function(trial):
        x, y = ask(trial)
        trial.set_constraint("c", report(wall(x, y) + rng.normal(0, 0.05)))
        return bowl(x, y)

    return run(function, 40, seed)


@pytest.mark.parametrize(
    "report",
    [lambda c: round(c, 3), lambda c: round(100 * c), lambda c: c > 0],
    ids=["three decimals", "whole numbers", "pass/fail"],
)
def test_a_noisy_constraint_is_truly_met_however_it_is_reported(report):
    found = [recommend(noisy_constraint(report, seed)).trial for seed in range(10)]
    assert sum(wall(**trial.params) <= 0 for trial in found) >= 9
    assert np.median([trial.value for trial in found]) < 0.06


def test_the_report_names_what_recommend_does_and_says_that_noise_was_assumed():
    studies = (run(noisy_objective(seed), 40, seed) for seed in range(10))
    study = next(study for study in studies if recommend(study).trial != study.best_trial)
    summary = summarize(study)
    assert summary.best == [recommend(study).trial]
    assert "Noise was assumed in 'objective', 'c'" in str(summary)
    assert summary.probability_feasible == recommend(study).probability_feasible < 1
    exact = summarize(study, noisy=False)
    assert exact.best == [study.best_trial] and "No noise was assumed" in str(exact)


def test_too_few_trials_to_judge_noise_claim_nothing():
    with pytest.raises(ValueError, match="needs 5 completed trials"):
        recommend(run(n_trials=4), noisy=True)


@pytest.mark.parametrize("penalty", [lambda f, c: 1e3, lambda f, c: f + 50 * c])
def test_a_penalty_does_not_distort_the_price(penalty):
    def function(trial):
        x, y = ask(trial)
        trial.set_constraint("c", c := wall(x, y))
        return penalty(bowl(x, y), c) if c > 0 else bowl(x, y)

    found = [summarize(run(function, 20, seed)).constraints[0] for seed in range(10)]
    priced = [c for c in found if c.gain_per_unit is not None]
    assert sum(abs(c.gain_per_unit - 0.2) < 2 * c.gain_sd for c in priced) >= 9
    assert all(c.gain_per_unit > 2 * c.gain_sd for c in priced)
