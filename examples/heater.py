"""Tune the controller of a heated rig that must not overheat, with and without `risk`.

The rig is simulated: a heater, a block and a sensor, each lagging behind the last.
"""

import numpy as np
import optuna

from optuna_statfilter import StatFilterSampler, constrain, recommend

TARGET, HOTTEST, TRIALS = 80.0, 84.0, 30
TODAY = {"gain": 0.3, "reset": 200.0, "damping": 2.0}  # sluggish, but known to be safe


def heat(gain, reset, damping):
    """Return the block's temperature in each of 600 seconds, under a PID controller."""
    heater = block = sensor = 20.0
    integral, temperatures = 0.0, []
    for _ in range(600):
        error, rise = TARGET - sensor, (block - sensor) / 8
        integral += error / reset
        power = np.clip(gain * (error + integral - damping * rise), 0, 200)
        heater += (20 + power - heater) / 15
        block += (heater - block) / 60
        sensor += rise
        temperatures.append(block)
    return np.array(temperatures)


def objective(trial):
    temperatures = heat(
        trial.suggest_float("gain", 0.1, 20, log=True),
        trial.suggest_float("reset", 10, 400, log=True),
        trial.suggest_float("damping", 0, 20),
    )
    constrain(trial, "peak", temperatures.max(), at_most=HOTTEST)
    return np.abs(temperatures - TARGET).mean()


optuna.logging.set_verbosity(optuna.logging.WARNING)
for risk in (None, 0.05):
    study = optuna.create_study(sampler=StatFilterSampler(seed=0, prior=TODAY, risk=risk))
    study.optimize(objective, n_trials=TRIALS)
    overheated = sum(trial.constraints["peak"] > 0 for trial in study.trials)
    error, before = recommend(study).trial.value, study.trials[0].value
    print(f"risk={risk}: mean error {error:.1f} from {before:.1f}; overheated {overheated} times")
