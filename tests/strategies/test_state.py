"""The study is the whole state, and the filter is what decides."""

import copy

import numpy as np
import optuna
import pytest

from optuna_statfilter import StatFilterSampler, constrain
from optuna_statfilter.acquisition import entries
from optuna_statfilter.study.storage import published
from paper_problems import toy
from tests.support.studies import (
    SEEDS,
    ask,
    bowl,
    finished,
    objective,
    points,
    run,
)


def along_a_wire(trial):
    x, y = ask(trial)
    constrain(trial, "offset", y - 0.5 - 0.3 * np.sin(9 * x), at_least=-1e-5, at_most=1e-5)
    return 1 + bowl(x, y)


def progress(study, field):
    return [(published(trial).get("progress") or {}).get(field) for trial in study.trials]


@pytest.mark.parametrize("function, field", [(toy, "solved"), (along_a_wire, "h_max")])
@pytest.mark.outcome
def test_a_new_sampler_at_every_trial_makes_the_same_trials(function, field):
    whole = run(function, 40, until=lambda study: any(progress(study, field)[:-4]))
    restarted = run(n_trials=0)
    for _ in whole.trials:
        hyperparameters = copy.deepcopy(restarted.sampler.planner.caches)
        restarted.sampler = StatFilterSampler(seed=0)
        restarted.sampler.planner.caches = hyperparameters
        restarted.optimize(function, n_trials=1)
    assert any(progress(whole, field))
    assert (points(whole.trials) == points(restarted.trials)).all()


@pytest.mark.outcome
def test_a_solved_basin_stays_solved_after_a_restart():
    studies = (run(seed=seed, until=lambda s: any(progress(s, "solved"))) for seed in (1, 2, 3, 0))
    study = next(study for study in studies if any(progress(study, "solved")))
    solved = progress(study, "solved")[-1]
    study.sampler = StatFilterSampler(seed=0)
    study.optimize(objective, n_trials=4)
    assert solved and progress(study, "solved")[-4:] == [solved] * 4
    assert np.abs(points(study.trials[-4:]) - 0.4).max(axis=1).min() > 1e-3


def test_two_studies_of_one_name_share_nothing():
    sampler = StatFilterSampler(seed=0)
    first, second = (optuna.create_study(study_name="s", sampler=sampler) for _ in range(2))
    for _ in range(12):
        first.optimize(along_a_wire, n_trials=1)
        second.optimize(objective, n_trials=1)
    assert (points(second.trials) == points(finished(n_trials=12).trials)).all()


@pytest.mark.parametrize("name, value", [("BETA", 0.01), ("GAMMA", 0.99), ("RESTORING_BETA", 0.01)])
@pytest.mark.outcome
def test_the_envelope_steers_the_default(name, value, monkeypatch):
    def changes(seed):
        usual = points(finished(along_a_wire, 22, seed).trials)

        def differs(study):
            return (points(study.trials) != usual[: len(study.trials)]).any()

        with monkeypatch.context() as patch:
            patch.setattr(entries, name, value)
            return differs(run(along_a_wire, 22, seed, until=differs))

    assert any(map(changes, range(6)))


@pytest.mark.outcome
def test_the_bound_opens_on_a_thin_band_but_seldom_elsewhere():
    thin = [finished(along_a_wire, 30, seed) for seed in SEEDS]
    wide = [finished(objective, 20, seed) for seed in SEEDS]
    assert all(any(progress(study, "h_max")) for study in thin)
    assert np.mean([bool(h_max) for study in wide for h_max in progress(study, "h_max")]) < 0.1
    grid = np.linspace(0, 1, 100_001)
    optimum = 1 + bowl(grid, 0.5 + 0.3 * np.sin(9 * grid)).min()
    assert np.median([study.best_value for study in thin]) < optimum + 1e-4


@pytest.mark.outcome
def test_the_stored_acceptance_is_that_of_the_studys_filter():
    claims, outcomes = [], []
    for study in (finished(toy, 35, seed) for seed in range(3)):
        for trial in study.trials[8:]:
            record = published(trial)
            met = [
                t.value for t in study.trials[: trial.number] if max(t.constraints.values()) <= 0
            ]
            if met and record["acceptance"] is not None and not record["progress"]["h_max"]:
                claims.append(record["acceptance"])
                outcomes.append(max(trial.constraints.values()) <= 0 and trial.value < min(met))
    claims, outcomes = np.array(claims), np.array(outcomes)
    assert outcomes[claims > 0.5].mean() > 0.5 and outcomes[claims < 0.1].mean() < 0.2
