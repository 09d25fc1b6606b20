"""Claims about average performance, which need more seeds than a test can afford.

Each gives some figures for one seed, and has a bound on a statistic of each over all seeds.
"""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import optuna

import optuna_statfilter as statfilter
from benchmarks import ROOT
from benchmarks.problems.bowl import OPTIMUM, ask, bowl, noisy_objective, pointed, wall
from benchmarks.tracks.answers import optimised
from benchmarks.tracks.track import Track

SEEDS = range(20)


class Bound(NamedTuple):
    figure: str
    statistic: Callable
    low: float = -np.inf
    high: float = np.inf


def _noisy_limit(report, contender: str, seed: int) -> list[float]:
    rng = np.random.default_rng(seed)

    def objective(trial: optuna.Trial) -> float:
        x, y = ask(trial)
        trial.set_constraint("c", report(wall(x, y) + rng.normal(0, 0.05)))
        return bowl(x, y)

    found = statfilter.recommend(optimised(objective, contender, seed, 40)).trial
    return [wall(**found.params) <= 0, found.value]


def _noise_in_both(contender: str, seed: int) -> list[float]:
    found = statfilter.recommend(optimised(noisy_objective(seed), contender, seed, 40))
    value = bowl(**found.trial.params)
    return [wall(**found.trial.params) <= 0, value, abs(found.expected_value - value)]


def _filter_under_noise(contender: str, seed: int) -> list[float]:
    from optuna_statfilter.report.analysis import Analysis
    from optuna_statfilter.study.results import Results

    sampler = statfilter.StatFilterSampler(seed=seed)
    (study := optuna.create_study(sampler=sampler)).optimize(noisy_objective(seed), 60)
    found = Analysis.of(Results(study))
    (x, y), output = found.entries.x[0], found.observations.outputs[0]
    error = abs(output.offset + output.scale * found.entries.y[0, 0] - bowl(x, y))
    best = min(bowl(**t.params) for t in study.trials if wall(**t.params) <= 0)
    return [error, abs(bowl(x, y) - OPTIMUM) + max(0, wall(x, y)), best - OPTIMUM < 0.02]


def _price(penalty, contender: str, seed: int) -> list[float]:
    def objective(trial: optuna.Trial) -> float:
        x, y = ask(trial)
        trial.set_constraint("c", c := wall(x, y))
        return penalty(bowl(x, y), c) if c > 0 else bowl(x, y)

    (found,) = statfilter.summarize(optimised(objective, contender, seed, 20)).constraints
    return [found.gain_per_unit is not None and abs(found.gain_per_unit - 0.2) < 2 * found.gain_sd]


def _intervals(noise: float, contender: str, seed: int) -> list[float]:
    rng = np.random.default_rng(seed)

    def outputs(x: float, y: float) -> np.ndarray:
        exact = [bowl(x, y) + 0.1 * np.sin(9 * x * y), wall(x, y**2) + 0.1 * np.cos(8 * x)]
        return exact + noise * rng.standard_normal(2)

    def objective(trial: optuna.Trial) -> float:
        f, c = outputs(*ask(trial))
        trial.set_constraint("c", c)
        return f

    study, held = optimised(objective, contender, seed, 20), []
    for x, y in rng.random((25, 2)):
        found = statfilter.predict(study, {"x": x, "y": y})
        pairs = zip((found.values[0], found.constraints["c"]), outputs(x, y), strict=True)
        held += [estimate.low <= value <= estimate.high for estimate, value in pairs]
    return [np.mean(held)]


def _crashes(contender: str, seed: int) -> list[float]:
    def objective(trial: optuna.Trial) -> float:
        return np.nan if wall(*ask(trial)) > 0 else bowl(**trial.params)

    return [
        np.mean([t.value is None for t in optimised(objective, contender, seed, 50).trials[5:]])
    ]


def _model_selection(contender: str, seed: int) -> list[float]:
    from model_selection import objective

    ours, theirs = (optimised(objective, name, seed, 50) for name in (contender, "tpe"))
    return [ours.best_value - theirs.best_value]


def _misled(contender: str, seed: int) -> list[float]:
    """The best value of 25 trials after two misleading studies, less that of 22 cold ones."""
    objectives = pointed((0.2, 0.8, 0.35, 0.7, 0.25)), pointed(scale=-1)
    earlier = [optimised(objective, "tpe", 0, 70) for objective in objectives]
    sampler = statfilter.StatFilterSampler(seed=seed, earlier_studies=earlier)
    (warm := optuna.create_study(sampler=sampler)).optimize(pointed(), 25)
    return [warm.best_value - optimised(pointed(), contender, seed, 22).best_value]


def _example(name: str, contender: str, seed: int) -> list[float]:
    """The ratio of the two errors that the example prints, ours over the other."""
    command = [sys.executable, ROOT / "examples" / f"{name}.py", str(seed)]
    lines = subprocess.check_output(command, text=True).splitlines()
    lines.sort(key=lambda line: "TPE" in line or "nothing" in line)
    ours, theirs = (float(re.search(r"\d\.\d+", line)[0]) for line in lines)
    return [ours / theirs]


_MET = Bound("answers that truly meet it", np.mean, low=0.9)
_MET_AND_GOOD = _MET, Bound("median value", np.median, high=0.06)
_FILTER = (
    Bound("median error of the filter's best value", np.median, high=0.05),
    Bound("median distance of its point from the optimum", np.median, high=0.05),
    Bound("studies with a trial within 0.02", np.mean, low=1),
)
_PRICED = (Bound("prices within two sds of the truth", np.mean, low=0.9),)
_HELD = (Bound("90% intervals that hold the value", np.mean, 0.8, 0.99),)
CLAIMS: dict[str, tuple[Callable, tuple[Bound, ...]]] = {
    "A noisy limit, to three decimals": (
        partial(_noisy_limit, lambda c: round(c, 3)),
        _MET_AND_GOOD,
    ),
    "A noisy limit, in whole numbers": (
        partial(_noisy_limit, lambda c: round(100 * c)),
        _MET_AND_GOOD,
    ),
    "A noisy limit, as pass/fail": (partial(_noisy_limit, lambda c: c > 0), _MET_AND_GOOD),
    "Noise in the limit and the objective": (
        _noise_in_both,
        (
            _MET,
            Bound("median true value", np.median, high=0.07),
            Bound("median error of `expected_value`", np.median, high=0.04),
        ),
    ),
    "The same for 60 trials": (_filter_under_noise, _FILTER),
    "A constant penalty": (partial(_price, lambda f, c: 1e3), _PRICED),
    "A sloping penalty": (partial(_price, lambda f, c: f + 50 * c), _PRICED),
    "`predict` without noise": (partial(_intervals, 0), _HELD),
    "`predict` with noise": (partial(_intervals, 0.05), _HELD),
    "Crashes beyond the limit": (
        _crashes,
        (Bound("median share of trials lost", np.median, high=0.5),),
    ),
    "`model_selection.py`": (
        _model_selection,
        (Bound("median error less TPE's", np.median, high=0),),
    ),
    "Two misleading studies, 25 trials": (
        _misled,
        (Bound("mean value less that of 22 cold trials", np.mean, high=0.15),),
    ),
    "`prune_network.py`": (
        partial(_example, "prune_network"),
        (Bound("median loss over that of TPE with Hyperband", np.median, high=1),),
    ),
    "`retune_lightgbm.py`": (
        partial(_example, "retune_lightgbm"),
        (Bound("median error of 10 warm trials over 40 cold", np.median, high=1.1),),
    ),
}


def _figures(name: str, contender: str, seed: int) -> list[float]:
    return CLAIMS[name][0](contender, seed)


TRACKS = {"claims": Track("Small claims", _figures, list(CLAIMS), SEEDS)}
