"""One trial at a time, with exact results: test functions, designs and live tuning jobs."""

from __future__ import annotations

import json
from functools import cache, partial

import numpy as np
import optuna
import score
from problems import SUITE, Problem

from benchmarks import YARDSTICKS
from benchmarks.problems.designs import DESIGNS
from benchmarks.problems.functions import FUNCTIONS
from benchmarks.problems.thin import THIN
from benchmarks.problems.tuning_jobs import LIVE_JOBS
from benchmarks.rivals.samplers import OPTUNAS, OURS, make_sampler
from benchmarks.tracks.track import Track, by_problem

FRESH_SEEDS = range(100, 110)  # on which no design was chosen


def _pump_and_treat() -> Problem:
    import aquifer

    return Problem(aquifer.objective, 0.0, 60)


PROBLEMS = SUITE | DESIGNS | FUNCTIONS | THIN | LIVE_JOBS | {"pump-and-treat": _pump_and_treat}


def regrets(trials: list[optuna.trial.FrozenTrial], problem: Problem) -> np.ndarray:
    """Return the yardstick's relative regret of the best feasible trial so far."""
    values = [t.value if max(t.constraints.values()) <= 0 else np.inf for t in trials]
    relative = (np.minimum.accumulate(values) - problem.optimum) / problem.scale
    return np.maximum(relative, score.REGRET_FLOOR)


def padded(curve: np.ndarray, steps: int) -> np.ndarray:
    """A solved study ends early, since its curve can fall no further."""
    return np.pad(curve, (0, steps - len(curve)), mode="edge")


def curve(name: str, contender: str, seed: int) -> np.ndarray:
    problem = PROBLEMS[name]()

    def stop_when_solved(study: optuna.Study, trial: optuna.trial.FrozenTrial) -> None:
        if regrets([trial], problem)[0] == score.REGRET_FLOOR:
            study.stop()

    study = optuna.create_study(sampler=make_sampler(contender, seed, problem.objective))
    study.optimize(problem.objective, problem.budget, callbacks=[stop_when_solved])
    return padded(regrets(study.trials, problem), problem.budget)


@cache
def _peers() -> dict:
    return json.loads((YARDSTICKS / "smooth" / "peers.json").read_text())


def _recorded(problem: str, rival: str) -> np.ndarray | None:
    return np.array([_peers()[rival][problem]], dtype=float) if problem in SUITE else None


_track = partial(Track, run=curve, scoring=by_problem, rivals=OPTUNAS, recorded=_recorded)
_SMOOTH = "toy g24 g6 g8 bird hartmann6 g4 spring coco-powers coco-rastrigin coco-discus g9"
_DESIGNS = (
    "two-bar-truss three-bar-truss tubular-column i-beam bulkhead hollow-cantilever gas-pipeline "
    "reactor-network transformer concrete-beam rolled-vessel coil-spring clutch-brake flow-sheet"
)
_LIVE = "tune-svm tune-forest tune-lightgbm-size tune-lightgbm-fairness tune-nystroem-latency"
TRACKS = {
    "smooth": _track(
        "Mostly smooth problems", problems=list(SUITE), seeds=FRESH_SEEDS, panel=_SMOOTH.split()
    ),
    "designs": _track(
        "Engineering designs", problems=list(DESIGNS), seeds=range(3), panel=_DESIGNS.split()
    ),
    "live": _track(
        "Live tuning jobs",
        problems=list(LIVE_JOBS),
        seeds=FRESH_SEEDS,
        panel=[*_LIVE.split(), "tune-svr-size", "tune-network-latency"],
    ),
    "functions": _track("More test functions", problems=list(FUNCTIONS), seeds=range(3)),
    "simulator": _track("Pump-and-treat", problems=["pump-and-treat"], seeds=range(5)),
    "thin": _track(
        "Thin or disconnected feasible sets",
        problems=list(THIN),
        seeds=range(5),
        rivals=(),
        contenders=(OURS, f"{OURS}-cei"),
    ),
    "published": _track(
        "The method as published",
        problems=["toy", "g24", "g8", "bird", "spring"],
        seeds=range(5),
        contenders=(f"{OURS}-published",),
    ),
}
