"""The user's prior, and the search under a stated risk."""

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution

from optuna_statfilter import StatFilterSampler, constrain
from optuna_statfilter.planning import Planner
from optuna_statfilter.strategies.leaning import trust
from optuna_statfilter.study.known import Known
from optuna_statfilter.study.results import Results
from tests.support.studies import ask, bowl, cube, objective, points, regret, run, vector, wall

SAFE = {"x": 0.85, "y": 0.7}


def mixed(trial):
    rate = trial.suggest_float("learning_rate", 1e-5, 1, log=True)
    if trial.suggest_categorical("kind", ["tree", None]) == "tree":
        return trial.suggest_int("depth", 2, 30, step=2) * rate
    return trial.suggest_float("alpha", 0, 1) + rate


@pytest.mark.parametrize("space", [None, {"learning_rate": FloatDistribution(1e-5, 1, log=True)}])
def test_the_prior_is_the_first_trial_exactly(space):
    prior = {"learning_rate": 0.003, "kind": "tree", "depth": np.int64(6), "alpha": 0.1}
    trials = run(mixed, 6, prior=prior, search_space=space).trials
    assert trials[0].params == {"learning_rate": 0.003, "kind": "tree", "depth": 6}
    assert all(trial.state.name == "COMPLETE" for trial in trials)


def test_the_start_up_of_many_workers_is_near_it_and_runs_it_once():
    study = run(n_trials=0, prior={"x": 0.9})
    trials = [study.ask() for _ in range(8)]
    x, y = np.array([ask(trial) for trial in reversed(trials)]).T
    assert (x == 0.9).sum() == 1 and x.min() >= 0.45 and np.ptp(y) > 0.5


def test_a_resumed_study_runs_a_new_prior_once_and_enqueued_trials_keep_their_place():
    study = run(n_trials=4)
    study.enqueue_trial({"x": 0.1, "y": 0.2})
    for _ in range(2):
        study.sampler = StatFilterSampler(seed=0, prior=SAFE)
        study.optimize(objective, 2)
    assert [trial.number for trial in study.trials if trial.params == SAFE] == [5]


def test_rules_hold_for_the_values_that_the_prior_leaves_open():
    options = {"search_space": {n: FloatDistribution(0, 1) for n in "xy"}}
    options["known_constraints"] = {"sum": lambda p: p["x"] + p["y"] - 1}
    found = points(run(n_trials=6, prior={"x": 0.97}, **options).trials)
    assert found[0, 0] == 0.97 and (found.sum(axis=1) <= 1).all()
    with pytest.raises(ValueError, match="prior breaks known_constraints"):
        StatFilterSampler(prior=SAFE, **options)


@pytest.mark.parametrize(
    "function, prior, message",
    [
        (mixed, {"learning_rte": 0.1}, "Did you mean 'learning_rate'"),
        (objective, {"nonsense": 0.1}, "names 'nonsense'"),
        (mixed, {"learning_rate": 2}, "gives 'learning_rate' the value 2"),
        (mixed, {"kind": "forest"}, "gives 'kind'"),
        (mixed, {"kind": "tree", "depth": 7}, "gives 'depth'"),
        (mixed, {"kind": ["tree"]}, "prior must be"),
    ],
)
def test_a_wrong_prior_is_named(function, prior, message):
    with pytest.raises(ValueError, match=message):
        run(function, 3, prior=prior)


def test_a_caught_error_comes_again():
    study = run(n_trials=0, prior={"x": 5})
    study.optimize(objective, 3, catch=ValueError)
    assert all(trial.state.name == "FAIL" for trial in study.trials)


@pytest.mark.parametrize("prior, expected", [([0.3, 0.3], 1), ([1.0, 1.0], 0)])
def test_the_prior_is_trusted_as_far_as_the_trials_agree(prior, expected):
    study = run(lambda trial: bowl(*ask(trial)), 3, prior=dict(zip("xy", prior, strict=True)))
    state = Planner(Known()).state(Results(study), study.trials[0].distributions, {})[1]
    assert trust(type(state)(**vars(state) | {"prior": np.array(prior)})) == expected


@pytest.mark.outcome
def test_a_good_prior_keeps_a_wide_search_near_it():
    space = cube(12)
    study = run(
        lambda trial: np.abs(vector(trial, space) - 0.85).sum(), 10, prior=dict.fromkeys(space, 0.8)
    )
    assert np.median([trial.value for trial in study.trials[3:]]) < 2.5


@pytest.mark.outcome
@pytest.mark.parametrize("batch", [1, 8])
def test_under_risk_few_trials_break_the_limit_and_the_optimum_is_found(batch):
    study = run(n_trials=0, prior=SAFE, risk=0.05)
    for _ in range(32 // batch + 1):
        for trial, value in [(t := study.ask(), objective(t)) for _ in range(batch)]:
            study.tell(trial, value)
    assert (wall(*points(study.trials).T) > 0).mean() <= 0.1 and regret(study) < 0.01


@pytest.mark.outcome
def test_under_risk_few_trials_crash():
    def function(trial):
        return np.nan if wall(*ask(trial)) > 0 else bowl(**trial.params)

    study = run(function, 30, prior=SAFE, risk=0.05)
    assert sum(trial.value is None for trial in study.trials) <= 3 and regret(study) < 0.1


@pytest.mark.outcome
def test_under_risk_a_coarse_grid_is_walked_from_an_enqueued_trial():
    def function(trial):
        a, b = (trial.suggest_int(name, 0, 12) for name in "ab")
        constrain(trial, "sum", a + b, at_most=14)
        return -a - 2 * b + (trial.suggest_categorical("mode", ["p", "q"]) == "p")

    study = run(n_trials=0, risk=0.05)
    study.enqueue_trial({"a": 1, "b": 1, "mode": "p"})
    study.optimize(function, 20)
    assert sum(t.constraints["sum"] > 0 for t in study.trials) <= 1 and study.best_value <= -22


@pytest.mark.parametrize(
    "prior, message",
    [
        (None, "known to be feasible. Pass one as prior"),
        ({"x": 0.9}, r"\['y'\] has no value"),
        ({"x": 0.1, "y": 0.1}, "no trial so far is feasible"),
    ],
)
def test_risk_without_a_safe_point_says_what_to_pass(prior, message):
    with pytest.raises(ValueError, match=message):
        run(n_trials=2, prior=prior, risk=0.05)


@pytest.mark.parametrize("options", [{"risk": 5}, {"risk": 0}, {"risk": 0.1, "slack": {"c": 1}}])
def test_a_wrong_risk_is_refused(options):
    with pytest.raises(ValueError, match="risk"):
        StatFilterSampler(**options)


def test_an_earlier_feasible_trial_is_a_safe_point():
    study = optuna.create_study(sampler=StatFilterSampler(seed=0, risk=0.05))
    space = {name: FloatDistribution(0, 1) for name in SAFE}
    study.add_trial(optuna.create_trial(params=SAFE, distributions=space, value=1))
    assert np.abs(np.subtract(ask(study.ask()), [0.85, 0.7])).max() <= 0.03
