import copy
import pickle
import warnings
from itertools import product

import numpy as np
import optuna
import pytest
import threadpoolctl
import torch

from optuna_statfilter import StatFilterSampler, recommend, summarize
from optuna_statfilter.models import learner
from optuna_statfilter.optim.constants import MOST_ROWS
from optuna_statfilter.problem.limits import LIMITS
from paper_problems import toy
from tests.support.studies import (
    ask,
    assert_reaches,
    best_value,
    bowl,
    finished,
    objective,
    points,
    regret,
    run,
    wall,
)


@pytest.mark.outcome
def test_solves_the_toy_problem():
    assert_reaches(1e-4, toy, 30, lambda study: abs(best_value(study) - 0.599788))


@pytest.mark.outcome
def test_the_published_strategy_improves_on_random_search():
    assert_reaches(0.005, objective, 30, strategy="published")


@pytest.mark.outcome
def test_the_published_strategy_keeps_within_its_bound():
    trials = [t for s in range(3) for t in run(toy, 30, s, strategy="published").trials[5:]]
    assert np.mean([max(trial.constraints.values()) > 0.2 for trial in trials]) < 0.2


@pytest.mark.outcome
def test_maximises_through_ask_and_tell():
    study = optuna.create_study(direction="maximize", sampler=StatFilterSampler(seed=0))
    for _ in range(12):
        trial = study.ask()
        study.tell(trial, -objective(trial))
    assert study.best_value == pytest.approx(-0.02, abs=1e-4)


@pytest.mark.outcome
def test_without_constraints():
    assert run(lambda trial: bowl(*ask(trial)), 14).best_value < 1e-5


@pytest.mark.outcome
def test_every_kind_of_parameter():
    def function(trial):
        rate = trial.suggest_float("rate", 1e-6, 1, log=True)
        share = trial.suggest_float("share", 0, 1, step=0.05)
        width = trial.suggest_int("width", 1, 1024, log=True)
        depth = trial.suggest_int("depth", 2, 20, step=2)
        kind = trial.suggest_categorical("kind", [None, "b", 3.5, True])
        trial.suggest_int("constant", 4, 4)
        trial.set_constraint("size", width * depth - 400)
        fit = (np.log10(rate) + 3) ** 2 + 9 * (share - 0.35) ** 2 + 0.02 * (depth - 8) ** 2
        return fit - np.log(width) + (kind != 3.5)

    assert_reaches(0.1, function, 50, lambda study: abs(best_value(study) - 0.72 + np.log(200)))


@pytest.mark.parametrize("size", [None, 9])
@pytest.mark.parametrize("seed", [0, None])
def test_the_start_up_is_a_latin_hypercube_from_the_first_trial(size, seed):
    count = size or 3
    strata = np.floor(points(run(n_trials=count, seed=seed, n_startup_trials=size).trials) * count)
    assert (np.arange(count) == np.sort(strata, axis=0).T).all()


@pytest.mark.parametrize("strategy", ["adaptive", "published"])
def test_the_same_seed_gives_the_same_trials_across_pickling(strategy):
    whole, halved = run(n_trials=16, strategy=strategy), run(n_trials=8, strategy=strategy)
    halved = pickle.loads(pickle.dumps(copy.deepcopy(halved)))
    halved.optimize(objective, n_trials=8)
    assert (points(whole.trials) == points(halved.trials)).all()
    assert (points(whole.trials[:6]) != points(run(n_trials=6, seed=1).trials)).all()


@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, lambda: torch.device("meta")]
)
def test_works_in_any_gradient_mode_and_with_any_default_device(mode):
    with mode():
        inside = run(n_trials=10)
    assert (points(inside.trials) == points(finished(n_trials=10).trials)).all()


@pytest.mark.parametrize("strategy", ["adaptive", "published"])
def test_leaves_the_process_as_it_was_and_warns_of_nothing(strategy, logged):
    def state():
        pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
        generators = torch.get_rng_state().tolist(), pickle.dumps(np.random.get_state())
        return (
            pools,
            generators,
            torch.get_num_threads(),
            torch.get_default_dtype(),
            torch.is_grad_enabled(),
        )

    torch.set_num_threads(2)
    try:
        with threadpoolctl.threadpool_limits(2), warnings.catch_warnings():
            warnings.simplefilter("error")
            before = state()
            run(toy, 14, strategy=strategy)
            assert state() == before
    finally:
        torch.set_num_threads(1)
    assert not logged


@pytest.mark.parametrize("f_scale, c_scale", [(1e-250, 1e250), (1e250, 1e-250)])
@pytest.mark.outcome
def test_units_do_not_matter(f_scale, c_scale):
    def function(trial):
        x, y = ask(trial)
        trial.set_constraint("c", c_scale * wall(x, y))
        return f_scale * bowl(x, y)

    assert regret(run(function, 20, until=lambda study: regret(study) < 1e-4)) < 1e-4


@pytest.mark.parametrize("strategy", ["adaptive", "published"])
@pytest.mark.outcome
def test_no_point_of_a_grid_is_repeated_while_another_remains(strategy):
    def function(trial):
        a, b = trial.suggest_int("a", 1, 4, log=True), trial.suggest_float("b", 0, 0.2, step=0.1)
        kind = trial.suggest_categorical("kind", ["p", "q"])
        trial.set_constraint("c", 2 - a)
        return a + b + (kind == "q")

    trials = run(function, 26, strategy=strategy).trials
    tried = {(t.params["a"], round(t.params["b"], 9), t.params["kind"]) for t in trials[:24]}
    assert tried == set(product(range(1, 5), [0, 0.1, 0.2], "pq"))
    assert all(trial.state.name == "COMPLETE" for trial in trials)


@pytest.mark.outcome
def test_leaves_a_solved_basin_for_a_better_one():
    def function(trial):
        x, y = ask(trial)
        return -np.exp(-30 * bowl(x, y)) - 1.5 * np.exp(-90 * bowl(x - 0.55, y - 0.5))

    assert_reaches(-1.49, function, 70, best_value)


@pytest.mark.outcome
def test_a_long_study_keeps_its_precision():
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, n_trials=4 * MOST_ROWS)
    study.sampler = StatFilterSampler(seed=0)
    study.optimize(objective, n_trials=8)
    assert regret(study) < 1e-5


@pytest.mark.parametrize(
    "option",
    [
        {"seed": -1},
        {"seed": 0.5},
        {"n_startup_trials": "10"},
        {"n_startup_trials": True},
        {"strategy": "Adaptive"},
        {"search_space": {"x": (0, 1)}},
        {"known_constraints": [lambda p: 0]},
        {"known_objective": 3},
        {"constraints_func": [0]},
        {"model": "gp"},
    ],
)
def test_a_wrong_option_is_named_at_construction(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        StatFilterSampler(**option)


@pytest.mark.parametrize("kind", LIMITS)
def test_past_a_limit_comes_a_clear_error(kind):
    counts = dict.fromkeys(LIMITS, 2) | {kind: LIMITS[kind] + 1}

    def function(trial):
        trial.suggest_categorical("choice", list(range(counts["categories"])))
        for i in range(counts["parameters"] - 1):
            trial.suggest_float(f"x{i}", 0, 1)
        for j in range(counts["constraints"]):
            trial.set_constraint(f"c{j}", j)
        return [0.0] * counts["objectives"]

    with pytest.raises(ValueError, match=f"up to {LIMITS[kind]} {kind}"):
        run(function, 2, study={"directions": ["minimize"] * counts["objectives"]})


@pytest.mark.parametrize(
    "low, high, log, size",
    [(-1.7e308, 1.7e308, False, 1), (1e-300, 1e300, True, 1.7e308), (0, 1e-305, False, 1e-310)],
)
@pytest.mark.outcome
def test_extreme_ranges_and_values_warn_of_nothing(low, high, log, size):
    def function(trial):
        x = trial.suggest_float("x", low, high, log=log)
        share = float(np.log10(x)) / 300 if log else x / high
        trial.set_constraint("c", size * (share - 0.9) / 2)
        return size * (abs(share - 0.5) - 0.75)

    with warnings.catch_warnings(action="error"):
        study = run(function, 20)
        assert recommend(study).trial.value / size < -0.74 and summarize(study).feasible


@pytest.mark.outcome
def test_hundreds_of_constraints_need_only_some_models(monkeypatch):
    angles, fitted = np.linspace(0, np.pi / 2, 150), []

    def function(trial):
        x, y = ask(trial)
        for j, angle in enumerate(angles):
            trial.set_constraint(f"c{j}", x * np.cos(angle) + y * np.sin(angle) - 0.5)
        return 0.5 * 5**0.5 - x - 2 * y

    def fit(data, *arguments, real=learner.fit):
        fitted.append(len(data.targets.unit))
        return real(data, *arguments)

    monkeypatch.setattr(learner, "fit", fit)
    assert run(function, 16).best_value < 1e-3 and max(fitted) <= 50
