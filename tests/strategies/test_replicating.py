"""The one replicate that tells a noisy constraint from a rough one."""

import numpy as np
import optuna
import pytest

from optuna_statfilter import StatFilterSampler, constrain, recommend, summarize
from tests.support.studies import distinct


def on_a_grid(noise=0.0, sd=None, size=60):
    """A study whose best trial is barely within a limit, with the sampler about to take over."""
    table, rng = np.random.default_rng(0).normal(size=(2, size, size)), np.random.default_rng(1)
    centre = size // 2

    def function(trial):
        i, j = (trial.suggest_int(name, 0, size - 1) for name in "ij")
        best = (i, j) == (centre, centre)
        latency = (i + j) / size + 0.1 * table[0, i, j] + rng.normal(0, noise)
        constrain(
            trial,
            "latency",
            0.999 + noise * rng.random() / 99 if best else latency,
            at_most=1,
            sd=sd,
        )
        return -1.6 if best else -(i + j) / size + 0.1 * table[1, i, j]

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.enqueue_trial({"i": centre, "j": centre})
    study.optimize(function, 20)
    study.sampler = StatFilterSampler(seed=0)
    return study, function


def test_a_replicate_shows_that_the_best_trial_is_safe():
    study, function = on_a_grid()
    assert recommend(study).trial.number != 0
    study.optimize(function, 4)
    assert study.trials[20].params == study.trials[0].params and distinct(study.trials) == 23
    assert recommend(study).trial == study.best_trial and summarize(study).noisy == []


def test_a_replicate_that_disagrees_is_not_repeated_by_the_rest_of_a_batch_or_later():
    study, function = on_a_grid(noise=0.05)
    for trial, value in [(trial, function(trial)) for trial in (study.ask() for _ in range(3))]:
        study.tell(trial, value)
    study.optimize(function, 2)
    assert distinct(study.trials) == 24 and "latency" in summarize(study).noisy


@pytest.mark.parametrize("options", [{"sd": 0}, {"sd": 0.05}, {"size": 30}])
def test_there_is_none_if_the_error_is_declared_or_the_grid_is_small(options):
    study, function = on_a_grid(**options)
    study.optimize(function, 2)
    assert distinct(study.trials[19:] + study.trials[:1]) == 4
