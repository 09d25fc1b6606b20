import numpy as np
import pytest
import torch

from optuna_statfilter import constrain, predict
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.study.results import Results
from tests.support.studies import (
    around_the_optimum,
    ask,
    bowl,
    by_chance,
    noisy_objective,
    run,
    wall,
)


def holds(estimate, value):
    return estimate.low <= value <= estimate.high


def test_predictions_are_in_the_users_terms():
    def function(trial):
        x, y = ask(trial)
        constrain(trial, "size", 1e6 * (x + y), at_least=8e5)
        constrain(trial, "ratio", x - y, at_least=-0.5, at_most=0.3)
        trial.set_constraint("below", x - 0.9)
        trial.set_constraint("above", 5 * (0.1 - x))
        trial.set_constraint("passes", y > 0.95)
        trial.set_constraint("constant", -2)
        return 100 - 50 * bowl(x, y)

    rules = {"rule": lambda p: p["y"] - 0.97}
    study = run(function, 15, study={"direction": "maximize"}, known_constraints=rules)
    found = predict(study, {"x": 0.5, "y": 0.45})
    assert found.values[0].median == pytest.approx(100 - 50 * bowl(0.5, 0.45), abs=0.05)
    assert found.values[0].low < found.values[0].median < found.values[0].high
    medians = {name: estimate.median for name, estimate in found.constraints.items()}
    expected = {"size": 9.5e5, "ratio": 0.05, "below": -0.4, "above": -2, "rule": -0.52}
    assert medians == pytest.approx(expected | {"passes": 0, "constant": -2}, rel=0.02)
    assert found.probability_feasible > 0.7
    assert predict(study, {"x": 0.3, "y": 0.3}).probability_feasible < 0.01


@pytest.mark.parametrize("noise", [0, 0.05])
def test_the_intervals_are_as_wide_as_the_noise_and_grow_away_from_the_trials(noise):
    study = around_the_optimum(noisy_objective(0, noise), 0)
    near, far = (predict(study, {"x": x, "y": x}).constraints["c"] for x in (0.43, 1))
    assert holds(near, wall(0.43, 0.43))
    assert near.high - near.low == pytest.approx(2 * 1.645 * noise, rel=0.6, abs=1e-3)
    assert far.high - far.low > near.high - near.low


def test_a_branch_needs_only_its_own_parameters_and_has_only_its_own_constraints():
    def function(trial):
        if trial.suggest_categorical("kind", ["net", "lin"]) == "lin":
            return 0.5 + (trial.suggest_float("a", 0, 1) - 0.4) ** 2
        constrain(trial, "mem", w := trial.suggest_float("w", 0, 1), at_most=0.3)
        return 1 - w

    study = run(function, 20)
    linear, net = (
        predict(study, {"kind": "lin", "a": 0.4}),
        predict(study, {"kind": "net", "w": 0.8}),
    )
    assert (linear.constraints, linear.probability_feasible) == ({}, 1)
    assert net.constraints["mem"].median > 0.5 and net.probability_feasible < 0.1
    for params, message in [
        ({"kind": "net"}, r"needs a value for \['w'\]"),
        ({"kind": "tree"}, "Parameter 'kind'"),
        ({"kind": "lin", "b": 0}, "no parameter 'b'"),
    ]:
        with pytest.raises(ValueError, match=message):
            predict(study, params)
    with pytest.raises(ValueError, match="needs 5 completed trials"):
        predict(run(function, 3), {"kind": "lin", "a": 0.4})


def test_the_fits_behind_a_prediction_disagree_only_where_the_trials_leave_it_open():
    def wavy(trial):
        x, y = ask(trial)
        return np.sin(5 * x) * np.cos(3 * y)

    def disagreement(n_trials):
        mixture = Analysis.of(Results(by_chance(wavy, n_trials))).ensemble
        medians = mixture.in_user_units(mixture.predict(torch.tensor([[0.5, 0.02]])).mean)
        return float(medians.std())

    assert disagreement(6) > 0.03 > 0.003 > disagreement(90)
