"""The pruner, and what the sampler learns from pruned trials."""

import pickle

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

from optuna_statfilter import StatFilterPruner, StatFilterSampler, constrain
from optuna_statfilter.study.reading import read
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.space import Space
from tests.support.studies import (
    ask,
    bowl,
    regret,
    wall,
)

STEPS = 30


def falling(final, t):
    return final + np.exp(-8 * t)


def train(trial, final, curve=falling, steps=range(STEPS)):
    for i, step in enumerate(steps):
        trial.report(curve(final, i / (len(steps) - 1)), step)
        if trial.should_prune():
            raise optuna.TrialPruned
    return final


def pruned_study(function, n_trials=50, sampler=None, **options):
    sampler = sampler or optuna.samplers.RandomSampler(0)
    study = optuna.create_study(sampler=sampler, pruner=StatFilterPruner(), **options)
    study.optimize(function, n_trials=n_trials)
    return study


def spent(study):
    return np.mean([len(trial.intermediate_values) for trial in study.trials]) / STEPS


def observed(study):
    return read(Results(study), Space(study.trials[0].distributions)).observations


def noisy(final, t, rng=np.random.default_rng(0)):  # noqa: B008
    return falling(final, t) + rng.normal(0, 0.003)


@pytest.mark.parametrize(
    "sign, curve, steps",
    [
        (1, falling, range(STEPS)),
        (-1, lambda final, t: -falling(-final, t), range(STEPS)),
        (1, falling, np.cumsum(np.arange(STEPS) % 7 + 1) * 1000),
        (1, noisy, range(1, STEPS + 1)),
        (1, lambda final, t: 100 / (1 + falling(final, t)), range(STEPS)),
        (1, lambda final, t: falling(final, t) if t else np.nan, range(STEPS)),
    ],
    ids=["minimise", "maximise", "uneven steps", "noise", "another metric", "NaN at first"],
)
def test_saves_most_steps_and_keeps_the_best(sign, curve, steps):
    study = pruned_study(
        lambda trial: train(trial, sign * bowl(*ask(trial)), curve, list(map(int, steps))),
        direction="minimize" if sign > 0 else "maximize",
    )
    assert spent(study) < 0.6
    assert sign * study.best_value < min(bowl(**trial.params) for trial in study.trials) + 0.003


def test_a_violated_constraint_prunes_at_once_and_infeasible_trials_set_no_bar():
    def function(trial):
        x, y = ask(trial)
        constrain(trial, "sum", x + y, at_least=0.8)
        return bowl(x, y) if wall(x, y) > 0 and trial.number < 15 else train(trial, bowl(x, y))

    study = pruned_study(function)
    broken = [trial for trial in study.trials[15:] if wall(**trial.params) > 0]
    assert broken and all(len(trial.intermediate_values) == 1 for trial in broken)
    assert study.best_value == min(bowl(**t.params) for t in study.trials if wall(**t.params) <= 0)


@pytest.mark.parametrize("seed", range(4))
def test_where_curves_cross_the_slow_starter_survives(seed):
    def function(trial):
        rate = trial.suggest_float("rate", 3, 30, log=True)
        final = 0.1 * np.log(rate) + 0.02 * trial.suggest_float("other", 0, 1)
        trial.set_user_attr("final", final + (1 - final) * np.exp(-rate))
        train(trial, final, lambda f, t: f + (1 - f) * np.exp(-rate * t))
        return trial.user_attrs["final"]

    study = pruned_study(function, 40, optuna.samplers.RandomSampler(seed))
    assert study.best_value == min(trial.user_attrs["final"] for trial in study.trials)
    assert spent(study) < 0.8


@pytest.mark.parametrize(
    "slow", [lambda f, t: f + 3 * (1 - t), lambda f, t: f + 3 * np.exp(-4 * t)]
)
def test_a_slow_starter_unlike_any_other_survives(slow):
    study = pruned_study(lambda trial: train(trial, 1 + bowl(*ask(trial))), 20)
    study.optimize(lambda trial: train(trial, 0.8, slow), n_trials=1)
    assert study.best_value == 0.8


def test_reports_that_say_nothing_of_the_end_are_not_trusted():
    rng = np.random.default_rng(0)

    def function(trial):
        x, y = ask(trial)
        for step in range(5):
            trial.report(rng.normal(), step)
            if trial.number >= 25:
                raise optuna.TrialPruned
        return bowl(x, y)

    data = observed(pruned_study(function, 40))
    # The forecasts rest on the parameters alone, and their doubts cover their errors.
    truth = (bowl(*data.x.T) - data.units[0, 0]) / data.units[1, 0]
    z = (data.y[:, 0] - truth)[25:] / (truth.std() * data.doubt[25:, 0] ** 0.5)
    assert np.abs(z).max() < 2 and len(data.outputs) == 1


def test_a_run_that_diverges_is_pruned():
    study = pruned_study(lambda trial: train(trial, bowl(*ask(trial))), 4)
    study.optimize(lambda trial: train(trial, 0, lambda f, t: np.nan if t else 1), n_trials=1)
    assert len(study.trials[-1].intermediate_values) == 2


def test_a_tightened_limit_lowers_the_bar_at_once():
    def function(trial, limit):
        x = trial.suggest_float("x", 0, 1)
        constrain(trial, "x", x, at_most=limit)
        return train(trial, 1 - x)

    study = pruned_study(lambda trial: function(trial, 1.0), 60)
    study.enqueue_trial({"x": 0.1})
    study.optimize(lambda trial: function(trial, 0.1), n_trials=1)
    assert study.trials[-1].state == TrialState.COMPLETE


def test_the_sampler_gets_each_pruned_trials_final_value():
    study = pruned_study(lambda trial: train(trial, bowl(*ask(trial))), 30)
    data = observed(study)
    forecasts = data.units[0, 0] + data.units[1, 0] * data.y[data.estimated, 0]
    assert len(forecasts) > 15 and len(data.outputs) == 1
    np.testing.assert_allclose(forecasts, bowl(*data.x[data.estimated].T), atol=0.08)


def test_a_pruned_leader_is_no_crash():
    study = pruned_study(lambda trial: train(trial, 1 + bowl(*ask(trial))), 12)
    trial = study.ask()
    ask(trial), trial.report(falling(0.5, 0), 0)
    study.tell(trial, state=TrialState.PRUNED)
    data = observed(study)
    assert len(data.outputs) == 1 and data.y[-1, 0] < np.nanmin(data.y[:-1, 0])


@pytest.mark.outcome
def test_with_our_sampler_threads_and_pickling():
    def function(trial):
        x, y = ask(trial)
        trial.set_constraint("c", wall(x, y))
        return train(trial, bowl(x, y))

    study = pickle.loads(pickle.dumps(pruned_study(function, 12, StatFilterSampler(seed=0))))
    study.optimize(function, n_trials=24, n_jobs=3)
    assert regret(study) < 1e-3 and spent(study) < 0.7
