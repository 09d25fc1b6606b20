"""Time per suggestion, beside GPSampler's in the same run, and memory."""

from __future__ import annotations

import os
import resource
import subprocess
import sys
import tempfile
import time
from statistics import geometric_mean

import numpy as np
import optuna

import runs
import score
from contenders import OURS

SETTINGS = {
    "plain": "In memory",
    "threads": "`OMP_NUM_THREADS` unset",
    "mixed": "A third integer, a third categorical",
    "sqlite": "Through SQLite",
}
LARGE = [(10, 3, 1000), (50, 5, 300), (10, 50, 300)]
LONG = [(10, 3, 500), (10, 3, 5000)]


def make_objective(d: int, m: int, mixed: bool = False):
    """The yardstick's timing problem, optionally with discrete parameters."""
    centres = np.random.default_rng(0).random((m + 1, d))

    def coordinate(trial: optuna.Trial, i: int) -> float:
        if mixed and i % 3 == 1:
            return trial.suggest_int(f"x{i:02}", 0, 30) / 30
        if mixed and i % 3 == 2:
            return trial.suggest_categorical(f"x{i:02}", [0.1, 0.4, 0.6, 0.9])
        return trial.suggest_float(f"x{i:02}", 0, 1)

    def objective(trial: optuna.Trial) -> float:
        x = np.array([coordinate(trial, i) for i in range(d)])
        y = ((x - centres) ** 2 + 0.05 * np.sin(7 * x * centres)).mean(axis=1)
        for j, value in enumerate(y[1:]):
            # Looser where there are many, so that some point meets them all.
            trial.set_constraint(f"c{j:02}", value - (0.12 if m < 20 else 0.2))
        return float(y[0])

    return objective


def random_history(objective, n: int) -> list[optuna.trial.FrozenTrial]:
    past = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    past.optimize(objective, n_trials=n)
    return past.trials


def in_turn(setting: str, d: int, m: int, n: int) -> list[float]:
    """Each sampler's seconds per trial, then each one's best value, then the peak memory in MB."""
    objective = make_objective(d, m, setting == "mixed")
    samplers, repeats = (
        [OURS] if setting == "alone" else [OURS, "gp"],
        6 if setting == "large" else 10,
    )
    history, studies, seconds = random_history(objective, n), [], np.zeros(len(samplers))
    with tempfile.TemporaryDirectory() as folder:
        for name in samplers:
            storage = f"sqlite:///{folder}/{name}.db" if setting == "sqlite" else None
            studies.append(
                optuna.create_study(storage=storage, sampler=score.make_sampler(name, 0))
            )
            studies[-1].add_trials(history)
            studies[-1].optimize(objective, n_trials=1)
        for _ in range(repeats):
            for i, study in enumerate(studies):
                start = time.perf_counter()
                study.optimize(objective, n_trials=1)
                seconds[i] += (time.perf_counter() - start) / repeats
        best = [min((t.value for t in study.best_trials), default=np.inf) for study in studies]
    return [*seconds, *best, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]


def in_new_process(name: str, sampler: str, seed: int, script: str = __file__) -> list[float]:
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    if name.startswith("threads"):
        del environment["OMP_NUM_THREADS"]
    output = subprocess.check_output([sys.executable, script, *name.split()], env=environment)
    return [float(word) for word in output.split()]


def measure(setting: str, sizes: list[tuple[int, int, int]]) -> list[np.ndarray]:
    names = [" ".join(map(str, (setting, *size))) for size in sizes]
    return list(runs.run("timing", in_new_process, names, [OURS], [0], workers=1).values())


def section() -> str:
    rows = []
    for setting, label in SETTINGS.items():
        found = [row[:2] for row in measure(setting, score.TIMED_SIZES)]
        cells = [f"{ours / theirs:.2f} ({1000 * ours:.0f} ms)" for ours, theirs in found]
        rows.append([label, *cells, f"**{geometric_mean(a / b for a, b in found):.2f}**"])
    large = [
        [
            ", ".join(map(str, size)),
            f"{ours / theirs:.3f} ({ours:.2f} s)",
            f"{our_best:.4g}",
            f"{their_best:.4g}",
        ]
        for size, (ours, theirs, our_best, their_best, _) in zip(
            LARGE, measure("large", LARGE), strict=True
        )
    ]
    (short, _, _), (long, _, memory) = measure("alone", LONG)
    return f"""## Time per suggestion

Our wall time for a trial over `GPSampler`'s, taken in turn from the same random history, with our
own time in brackets. Sizes are parameters, constraints and finished trials. The goals are 0.3 in
the mean and 0.8 at every size. Through SQLite, both times include the storage's own.

{runs.table(["", *(", ".join(map(str, size)) for size in score.TIMED_SIZES), "Mean"], rows)}

Large studies, with the best feasible value after seven suggestions (lower is better). The goals
are 0.1 in the first row and 0.5 in the others.

{runs.table(["Size", "Time ratio", "Our best", "GPSampler's best"], large)}

From 500 to 5,000 trials (10 parameters, 3 constraints), our time goes from {1000 * short:.0f} to
{1000 * long:.0f} ms, or {long / short:.1f} times, and the process peaks at {memory:.0f} MB."""


if __name__ == "__main__":
    runs.quiet()
    print(*in_turn(sys.argv[1], *map(int, sys.argv[2:])))
