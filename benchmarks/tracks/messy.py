"""Trials that crash, and constraints that are reported badly."""

from __future__ import annotations

import numpy as np
import optuna
import score
from problems import SUITE

from benchmarks.rivals.samplers import OURS, make_sampler
from benchmarks.tracks.sequential import padded
from benchmarks.tracks.track import Track, by_problem

KINDS = "crash-if-infeasible", "crash-at-random", "penalty", "pass-fail", "zero-if-met", "gaps"
PROBLEMS = [f"{kind}/{base}" for kind in KINDS for base in ("g24", "g4")]
BUDGET = 40


class Recorder:
    """Passes suggestions through to a trial, and holds its constraints back."""

    def __init__(self, trial: optuna.Trial) -> None:
        self.suggest_float, self.constraints = trial.suggest_float, {}
        self.set_constraint = self.constraints.__setitem__


def _curve(name: str, contender: str, seed: int) -> np.ndarray:
    """The regret of the best trial that completed, and is known to be feasible."""
    kind, base = name.split("/")
    problem, rng, regrets = SUITE[base](), np.random.default_rng(seed), []

    def objective(trial: optuna.Trial) -> float:
        f = problem.objective(recorder := Recorder(trial))
        c = np.array(list(recorder.constraints.values()))
        reported = rng.random(len(c)) > 0.3 * (kind == "gaps")
        crashes = kind == "crash-at-random" and rng.random() < 0.1
        usable = c.max() <= 0 and reported.all() and not crashes
        regrets.append((f - problem.optimum) / problem.scale if usable else np.inf)
        if regrets[-1] <= score.REGRET_FLOOR:
            trial.study.stop()
        if kind in ("crash-if-infeasible", "penalty"):
            return f if usable else 1e9 if kind == "penalty" else np.nan
        c = {"pass-fail": c > 0, "zero-if-met": c.clip(min=0)}.get(kind, c)
        for j in np.flatnonzero(reported & (not crashes)):
            trial.set_constraint(f"c{j}", c[j])
        return np.nan if crashes else f

    try:
        optuna.create_study(sampler=make_sampler(contender, seed)).optimize(objective, BUDGET)
    except ValueError:
        if contender.startswith(OURS):  # GPSampler raises on a gap, and keeps what it had by then
            raise
    return padded(np.maximum(np.minimum.accumulate(regrets), score.REGRET_FLOOR), BUDGET)


TRACKS = {
    "messy": Track(
        "Crashes, penalties, pass/fail and gaps",
        _curve,
        PROBLEMS,
        range(5),
        by_problem,
        ("gp", "tpe"),
        panel=PROBLEMS,
    )
}
