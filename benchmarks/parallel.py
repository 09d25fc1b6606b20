"""Many trials at a time."""

from __future__ import annotations

from dataclasses import replace
from statistics import geometric_mean

import numpy as np

import runs
import score
from contenders import OURS, regret_curve
from problems import SUITE
from savings import curve

PROBLEMS = ["toy", "g24", "g8", "bird", "spring", "g4", "hartmann6", "g9"]
CROWDED = ["toy", "g4", "hartmann6"]
SEEDS = range(5)


def parallel_curve(name: str, sampler: str, seed: int) -> np.ndarray:
    """`name` is "problem/pending". We run longer, to find when we match the sequential run."""
    problem, pending = SUITE[name.split("/")[0]](), int(name.split("/")[1])
    budget = 320 if pending == 64 else problem.budget * 3 // (2 if sampler == OURS else 3)
    problem = replace(problem, budget=budget)
    return regret_curve(problem, sampler, seed, pending)


def trials_to(found: np.ndarray, level: float) -> int:
    return int((found > level).sum()) + 1


def section() -> str:
    alone = runs.run("wide", curve, PROBLEMS, [OURS], SEEDS)
    results = runs.run("parallel", parallel_curve, [f"{p}/8" for p in PROBLEMS], [OURS], SEEDS)
    results |= runs.run("parallel", parallel_curve, [f"{p}/8" for p in PROBLEMS], ["gp"], range(3))
    results |= runs.run("parallel", parallel_curve, [f"{p}/64" for p in CROWDED], [OURS], range(3))
    columns, rows = {8: [], 64: [], "saving": []}, []
    for name in PROBLEMS:
        sequential, cells = runs.median(alone, name, OURS), {8: "", 64: ""}
        needed = trials_to(sequential, sequential[-1])
        for pending in (8, 64)[: 1 + (name in CROWDED)]:
            found = runs.median(results, f"{name}/{pending}", OURS)
            columns[pending].append(trials_to(found, sequential[-1]) / needed)
            cells[pending] = (
                "over " * bool(found[-1] > sequential[-1]) + f"{columns[pending][-1]:.1f}"
            )
        theirs = runs.median(results, f"{name}/8", "gp")
        columns["saving"].append(
            score.saving(runs.median(results, f"{name}/8", OURS)[: len(theirs)], theirs)
        )
        rows.append([name, needed, cells[8], cells[64], f"{columns['saving'][-1]:.2f}"])
    rows.append(["geometric mean", "", *(f"**{geometric_mean(c):.2f}**" for c in columns.values())])
    rows.append(["goal", "", "at most 1.5", "", "at least 2"])
    header = [
        "Problem",
        "Sequential trials",
        "Times that, 8 pending",
        "Times that, 64 pending",
        "Saving over GPSampler, 8 pending",
    ]
    return f"""## Many workers

Simulated by ask and tell, with the oldest trial finishing first; medians of five seeds (three for
64 pending and for `GPSampler`). The first three figures are the trials needed to reach the
sequential run's final result.

{runs.table(header, rows)}"""
