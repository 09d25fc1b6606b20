"""Random define-by-run spaces."""

from __future__ import annotations

from functools import partial

import numpy as np
import optuna

import runs
from contenders import OURS
from random_spaces import RandomSpace

STUDIES, TRIALS = range(100, 200), 30
RIVALS = {"tpe": optuna.samplers.TPESampler, "random": optuna.samplers.RandomSampler}


def space_of(seed: int) -> RandomSpace:
    return RandomSpace(seed, grid=seed % 3 == 0)


def outcome(problem: str, sampler: str, seed: int) -> list[float]:
    """The best value that keeps to the rule, the trials that break it, and the repeats."""
    space = space_of(seed)
    make = space.ours if sampler == OURS else partial(RIVALS[sampler], seed=seed)
    trials = space.run(make, TRIALS).trials
    met = [t.value for t in trials if max(t.constraints.values(), default=0) <= 0]
    distinct = {tuple(sorted(trial.params.items())) for trial in trials}
    return [min(met, default=np.inf), TRIALS - len(met), TRIALS - len(distinct)]


def section() -> str:
    samplers = {OURS: "StatFilterSampler", "tpe": "TPESampler", "random": "RandomSampler"}
    results = runs.run("spaces", outcome, ["random space"], samplers, STUDIES)
    found = {name: runs.by_seed(results, "random space", name) for name in samplers}
    ours, best = found[OURS][:, 0], np.min([rows[:, 0] for rows in found.values()], axis=0)
    rows = [
        [
            label,
            float(np.median(found[name][:, 0] - best)),
            "" if name == OURS else f"{(ours < found[name][:, 0]).sum()}",
            "" if name == OURS else f"{(ours > found[name][:, 0]).sum()}",
            *(int(total) for total in found[name][:, 1:].sum(axis=0)),
        ]
        for name, label in samplers.items()
    ]
    header = ["Sampler", "Median gap to the best", "We win", "We lose", "Broken rules", "Repeats"]
    losses = "; ".join(
        f"{seed} ({', '.join(space_of(seed).features) or 'plain'}) by {gap:.2g}"
        for seed, gap in zip(STUDIES, ours - found["random"][:, 0], strict=True)
        if gap > 0
    )
    return f"""## Random spaces

{len(STUDIES)} studies of {TRIALS} trials from `benchmarks/random_spaces.py`: a bowl with nested and
either-or conditions, dependent ranges, a rule, pins and retries, each present half of the time. A
third are grids. Optuna's samplers get the rule as a constraint.

{runs.table(header, rows)}

The seeds on which we lose to random search: {losses or "none"}.
In 145, the search settles in a branch that is nearly as good as the best."""
