"""How well `slack` maps a trade-off, against GPSampler with the constraint as an objective."""

from __future__ import annotations

from statistics import geometric_mean

import numpy as np
import optuna

import runs
from contenders import OURS
from optuna_statfilter import StatFilterSampler
from savings import PROBLEMS, rival
from tuning_yardstick import JOBS, rivals

BUDGET = 40
# The constraint that gets slack, and how much; for a job, a share of its limit.
SMOOTH = {
    "toy": ("c00", 0.5),
    "g24": ("c01", 1.0),
    "spring": ("c00", 0.3),
    "g4": ("c04", 1.0),
    "g9": ("c00", 40.0),
}
TUNING = [name for name, job in JOBS.items() if job.variant == 2] + [next(iter(JOBS))]


def setting(name: str):
    """The objective, the constraint, its slack, and the strict result of Optuna's best sampler."""
    if name in SMOOTH:
        problem = PROBLEMS[name]()
        strict = problem.optimum + problem.scale * rival(name)[:BUDGET][-1]
        return problem.objective, *SMOOTH[name], strict
    job = JOBS[name]
    (constraint, limit), regret = next(iter(job.limits.items())), rivals("trials", [name])[0, 0]
    return (
        job,
        constraint,
        limit,
        job.optimum + np.exp(regret[BUDGET - 1]) * (job.typical - job.optimum),
    )


def staircases(name: str, sampler: str, seed: int) -> np.ndarray:
    """After each trial, the area over the curve; last, the gap at the limit."""
    objective, constraint, slack, _ = setting(name)
    found = []

    class AsObjective:
        """A trial that keeps one constraint back, and is bound by its slack instead."""

        def __init__(self, trial: optuna.Trial) -> None:
            self.trial, self.c = trial, {}

        def __getattr__(self, attribute: str):
            return getattr(self.trial, attribute)

        def set_constraint(self, key: str, value: float) -> None:
            self.c[key] = value
            self.trial.set_constraint(key, value - slack * (key == constraint and sampler != OURS))

    def function(trial: optuna.Trial):
        value = objective(seen := AsObjective(trial))
        c = seen.c.pop(constraint)
        found.append((c, value if max(seen.c.values(), default=0) <= 0 else np.inf))
        return value if sampler == OURS else (value, max(c, 0))

    if sampler == OURS:
        study = optuna.create_study(sampler=StatFilterSampler(seed=seed, slack={constraint: slack}))
    else:
        study = optuna.create_study(
            directions=["minimize"] * 2, sampler=optuna.samplers.GPSampler(seed=seed)
        )
    study.optimize(function, n_trials=BUDGET)
    c, f = np.transpose(found)
    best = np.minimum.accumulate(np.where(c <= np.linspace(0, slack, 201)[:, None], f, np.inf), 1)
    # The area ends at the median value of a random search that meets the limits.
    chance = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    chance.optimize(objective, n_trials=1000)
    top = np.median([t.value for t in chance.trials if max(t.constraints.values()) <= 0])
    return np.append((top - best).clip(min=0).mean(axis=0), best[0, -1] - setting(name)[3])


def section() -> str:
    names, rows, shares = [*SMOOTH, *TUNING], [], []
    results = runs.run("slack", staircases, names, [OURS], range(3))
    results |= runs.run("slack", staircases, names, ["gp"], [0])
    for name in names:
        (*mine, gap), (*theirs, _) = (runs.median(results, name, s) for s in (OURS, "gp"))
        needed = sum(area < theirs[-1] for area in mine) + 1
        share = f"{needed / BUDGET:.2f}" if needed <= BUDGET else "**not reached**"
        if theirs[-1]:
            shares.append(needed / BUDGET)
        else:
            share = "left out: it has no area"
        strict = "no worse" if gap <= 1e-9 else f"**worse by {gap:.2g}**"
        rows.append([name, f"{mine[-1]:.5g}", f"{theirs[-1]:.5g}", share, strict])
    header = ["Problem", "Our area", "GPSampler's", "Share of trials to reach it", "At the limit"]
    return f"""## Mapping a trade-off

{BUDGET} trials; our median of three seeds, and one run of `GPSampler`, which has the violation as a
second objective and the slack as its limit. The area lies over the curve, across the slack, and
below a random search's median. The goal is a share of 0.5; the geometric mean is
**{geometric_mean(shares):.2f}**, counting a miss as {BUDGET + 1} trials. The last column compares
our best feasible value with that of a constrained run at the same budget: `GPSampler`'s on the
jobs, and the best of Optuna's samplers elsewhere.

{runs.table(header, rows)}"""
