"""Ax with its defaults, as an Optuna sampler, so that it runs through the same tracks as we do."""

from __future__ import annotations

import logging

import optuna
import torch
from ax import ChoiceParameterConfig, Client, RangeParameterConfig
from optuna.distributions import CategoricalDistribution, IntDistribution

_PROBES = 30


class AxSampler(optuna.samplers.BaseSampler):
    """Ax needs the space in advance, so it is read from random trials, which are not counted."""

    def __init__(self, objective, seed: int) -> None:
        logging.getLogger("ax").setLevel(logging.CRITICAL)
        torch.manual_seed(seed)
        probe = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
        probe.optimize(objective, n_trials=_PROBES)
        space = {name: d for trial in probe.trials for name, d in trial.distributions.items()}
        self._client = Client(random_seed=seed)
        self._client.configure_experiment([_config(n, d, probe.trials) for n, d in space.items()])
        limits = [f"{name} <= 0" for name in probe.trials[0].constraints]
        self._client.configure_optimization("-value", limits)

    def before_trial(self, study, trial) -> None:
        ((self._index, self._params),) = self._client.get_next_trials(1).items()

    def infer_relative_search_space(self, study, trial) -> dict:
        return {}

    def sample_relative(self, study, trial, search_space) -> dict:
        return {}

    def sample_independent(self, study, trial, param_name, param_distribution):
        return self._params[param_name]

    def after_trial(self, study, trial, state, values) -> None:
        self._client.complete_trial(self._index, {"value": values[0], **trial.constraints})


def _config(name: str, d, trials: list):
    if not isinstance(d, CategoricalDistribution):
        kind = "int" if isinstance(d, IntDistribution) else "float"
        step, scaling = d.step if d.step != 1 else None, "log" if d.log else None
        return RangeParameterConfig(name, (d.low, d.high), kind, step, scaling)
    kind = "float" if float in map(type, d.choices) else type(d.choices[0]).__name__
    children = {choice: _children(name, choice, trials) for choice in d.choices}
    return ChoiceParameterConfig(
        name,
        list(d.choices),
        kind,
        is_ordered=kind != "str",
        dependent_parameters=children if any(children.values()) else None,
    )


def _children(parent: str, choice, trials: list) -> list[str]:
    """Return the parameters that trials use exactly when ``parent`` is ``choice``."""
    names = dict.fromkeys(name for trial in trials for name in trial.params)
    chosen = [trial.params[parent] == choice for trial in trials]
    return [name for name in names if [name in trial.params for trial in trials] == chosen]
