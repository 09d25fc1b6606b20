"""Cost at the documented limits, and what the stop rule and known rules add."""

from __future__ import annotations

import resource
import sys
import time
from functools import partial

import optuna

import runs
from contenders import OURS
from optuna_statfilter import FilterStopper, StatFilterSampler
from timing import in_new_process, make_objective, random_history

GOALS = {"60 20 600": "4", "10 200 300": "8, then 1", "200 200 300": "30, within 2,000 MB"}


def seconds(function, *arguments, **options) -> float:
    start = time.process_time()
    function(*arguments, **options)
    return time.process_time() - start


def resumed(objective, n: int, **options) -> optuna.Study:
    study = optuna.create_study(sampler=StatFilterSampler(seed=0, **options))
    study.add_trials(random_history(objective, n))
    return study


def at_limit(d: int, m: int, n: int) -> list[float]:
    study = resumed(objective := make_objective(d, m), n)
    first, later = (seconds(study.optimize, objective, count) / count for count in (1, 6))
    return [first, later, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]


def stopper_share(d: int, m: int, n: int) -> list[float]:
    """At its most costly: past its patience, and with its verdict ignored."""
    study = resumed(objective := make_objective(d, m), n)
    study.optimize(objective, n_trials=1)
    stopper, spent, checking = FilterStopper(tolerance=0.5, patience=1), 0.0, 0.0
    study.stop = lambda: None
    for _ in range(24):
        spent += seconds(study.optimize, objective, 1)
        checking += seconds(stopper, study, study.get_trials(deepcopy=False)[-1])
    return [checking / spent]


def rules_ratio(d: int, m: int, n: int) -> list[float]:
    objective, spent = make_objective(d, m), []
    for rules in ({"sum": lambda p: p["x00"] + p["x01"] - 1.2}, None):
        study = resumed(objective, n, known_constraints=rules)
        study.optimize(objective, n_trials=1)
        spent.append(seconds(study.optimize, objective, 24))
    return [spent[0] / spent[1]]


def measure(name: str):
    in_own_process = partial(in_new_process, script=__file__)
    return runs.run("timing", in_own_process, [name], [OURS], [0], workers=1)[name, OURS, 0]


def section() -> str:
    rows = []
    for size, goal in GOALS.items():
        first, later, memory = measure(f"at_limit {size}")
        rows.append(
            [size.replace(" ", ", "), f"{first:.1f}", f"{later:.1f}", f"{memory:.0f}", goal]
        )
    header = ["Size", "First suggestion", "Each of the next six", "Peak MB", "Goal"]
    (stopper,), (rules,) = measure("stopper_share 10 4 300"), measure("rules_ratio 10 3 1000")
    return f"""### At the limits

CPU seconds after a restart, on a random history.

{runs.table(header, rows)}

While it is checking, `FilterStopper` adds {stopper:.0%} to the sampler's time (goal: 20%; size 10,
4, 300). A known rule makes a study of 1,000 trials cost {rules:.2f} times as much (goal: 1.3)."""


if __name__ == "__main__":
    runs.quiet()
    print(*globals()[sys.argv[1]](*map(int, sys.argv[2:])))
