"""A seeded generator of define-by-run studies, for the tests and for the benchmark."""

from __future__ import annotations

import warnings
from collections.abc import Callable

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from optuna_statfilter import StatFilterSampler

FEATURES = ["nested", "either-or", "dependent", "rule", "pin", "retry"]
KINDS = ["p", "q", "r"]


class RandomSpace:
    """A bowl over five to eight parameters, with each of `FEATURES` present half of the time."""

    def __init__(self, seed: int, grid: bool) -> None:
        rng = np.random.default_rng(seed)
        self.seed, self.grid = seed, grid
        self.features = [feature for feature in FEATURES if rng.random() < 0.5]
        self.centres = dict(zip("abcuvw", rng.random(6), strict=True))
        self.offsets = rng.uniform(0, 0.2, (3, 2))
        self.limit, self.bend = rng.uniform(0.7, 1.2), rng.choice([1, 2])
        self.pins = {"a": self.value(0.5)} if "pin" in self.features else {}

    def value(self, share: float) -> float:
        return round(4 * share) if self.grid else share

    def distribution(self, high: float = 1.0) -> IntDistribution | FloatDistribution:
        return (IntDistribution if self.grid else FloatDistribution)(0, self.value(high))

    def rule(self, params: dict) -> float:
        return (params["a"] + params["b"]) / self.value(1) - self.limit

    def __call__(self, trial: optuna.Trial) -> float:
        def miss(name: str, high: float = 1.0) -> float:
            suggest = trial.suggest_int if self.grid else trial.suggest_float
            return (suggest(name, 0, self.value(high)) / self.value(1) - self.centres[name]) ** 2

        kind, flag = trial.suggest_categorical("kind", KINDS), trial.suggest_int("flag", 0, 1)
        value = self.offsets[KINDS.index(kind), flag] + miss("a")
        a = trial.params["a"] / self.value(1)
        value += miss("b", 1 - 0.9 * a**self.bend if "dependent" in self.features else 1)
        value += miss("c")
        if "nested" in self.features and kind == "p":
            value += miss("u") - 0.1
            value += miss("v") - 0.1 if trial.params["u"] > self.value(0.5) else 0
        if "either-or" in self.features and (kind == "q" or flag):
            value += miss("w") - 0.1
        if "rule" in self.features:
            trial.set_constraint("rule", self.rule(trial.params))
        return value

    def ours(self) -> StatFilterSampler:
        if "rule" not in self.features:
            return StatFilterSampler(seed=self.seed)
        space = {"a": self.distribution(), "b": self.distribution()}
        space["kind"] = CategoricalDistribution(KINDS)
        return StatFilterSampler(
            seed=self.seed, search_space=space, known_constraints={"rule": self.rule}
        )

    def run(self, make_sampler: Callable[[], optuna.samplers.BaseSampler], n: int) -> optuna.Study:
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            sampler = make_sampler()
            if self.pins:
                sampler = optuna.samplers.PartialFixedSampler(self.pins, sampler)
        study = optuna.create_study(sampler=sampler)
        for number in range(n):
            if "retry" in self.features and number % 7 == 6:
                # As a heartbeat's retry arrives: with what the dead worker had asked for.
                share = 0.5 if self.pins else 0.25 * (number % 3)
                study.add_trial(
                    optuna.create_trial(
                        state=TrialState.WAITING,
                        params={"a": self.value(share)},
                        distributions={"a": self.distribution()},
                    )
                )
            study.optimize(self, n_trials=1)
        return study
