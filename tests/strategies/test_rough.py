"""The search on a rough objective."""

import numpy as np
import optuna
import pytest

from optuna_statfilter import StatFilterSampler
from optuna_statfilter.strategies import adaptive


def rough(trial):
    x, layers = trial.suggest_float("x", 0, 1), trial.suggest_int("layers", 1, 9)
    return (x - 0.3) ** 2 + 0.01 * (layers - 6) ** 2 + 0.03 * np.sin(1e4 * x + layers)


def test_every_step_demands_a_gain_of_its_own(monkeypatch):
    demanded, take_step = [], adaptive.take_step

    def recording(state, region, least_gain=None):
        demanded.append(least_gain[0] * state.observations.outputs[0].scale)
        return take_step(state, region, least_gain)

    monkeypatch.setattr(adaptive, "take_step", recording)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(rough, n_trials=40)
    study.sampler = StatFilterSampler(seed=0)
    study.optimize(rough, n_trials=6)
    lead = np.quantile([trial.value for trial in study.trials], 0.75) - study.best_value
    assert len(demanded) == 6 and max(demanded) > 2 * min(demanded)
    assert np.array(demanded) / lead == pytest.approx(0.04, abs=0.038)
