"""How right and how quick the monitoring tools are."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from wsgiref.util import setup_testing_defaults

import numpy as np
import optuna

import runs
from contenders import OURS, optimise, regret
from optuna_statfilter import FilterStopper, StatFilterSampler, recommend, summarize, visualization
from optuna_statfilter.dashboard import DashboardCallback
from optuna_statfilter.dashboard.server import create_app
from problems import SUITE, Problem
from timing import make_objective, random_history

ANSWERS = [
    ("On 2,000 trials in SQLite: `summarize`", 3),
    ("The same: the slowest plot", 3),
    ("The same: the dashboard's study page", 3),
    ("The same: `optuna-statfilter report`, from a cold start", 3),
    ("`optuna-statfilter --help`", 0.7),
    ("The command's error on a missing file", 0.7),
]


def noisy_answers(name: str, sampler: str, seed: int) -> list[float]:
    """Whether `recommend` and `best_trial` are truly feasible, and the former's true value."""
    rng = np.random.default_rng(seed)

    def objective(trial: optuna.Trial) -> float:
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        trial.set_constraint("c", 0.8 - x - y + rng.normal(0, 0.1))
        return (x - 0.3) ** 2 + (y - 0.3) ** 2 + rng.normal(0, 0.1) * (seed % 2)

    study = optimise(Problem(objective, 0.02, 40), sampler, seed, budget=40)
    ours, stock = (
        np.array(list(t.params.values())) for t in (recommend(study).trial, study.best_trial)
    )
    return [ours.sum() >= 0.8, stock.sum() >= 0.8, np.square(ours - 0.3).sum()]


def stopped(name: str, sampler: str, seed: int) -> list[float]:
    """The share of trials saved, and the regret then and at the end of the full run."""
    problem = SUITE[name]()
    problem = replace(problem, budget=3 * problem.budget)
    study = optuna.create_study(sampler=StatFilterSampler(seed=seed))
    study.optimize(problem.objective, n_trials=problem.budget, callbacks=[FilterStopper()])
    used = len(study.trials)
    # A solved problem has nothing left to find.
    if regret(study.trials, problem)[-1] > 1e-4:
        study.optimize(problem.objective, n_trials=problem.budget - used)
    found = regret(study.trials, problem)
    return [1 - used / problem.budget, found[used - 1], found[-1]]


def seconds(function, *arguments) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def run_quietly(command: list) -> None:
    failed = subprocess.run(command, capture_output=True).returncode != 0
    assert failed == (command[-1] == "none.db")


def study_page(storage: str) -> None:
    request = {"PATH_INFO": "/api/studies/1"}
    setup_testing_defaults(request)
    body = create_app(optuna.storages.get_storage(storage))(request, lambda *_: None)
    assert json.loads(b"".join(body))["best_trials"]


def speeds(name: str, sampler: str, seed: int) -> list[float]:
    """The callback's share of the time, then the seconds for each of `ANSWERS`."""
    objective, callback, spent = make_objective(6, 2), DashboardCallback(), []
    with tempfile.TemporaryDirectory() as folder:
        live = optuna.create_study(
            storage=f"sqlite:///{folder}/live.db", sampler=StatFilterSampler(seed=0)
        )
        timed = [lambda *arguments: spent.append(seconds(callback, *arguments))]
        total = seconds(lambda: live.optimize(objective, n_trials=150, callbacks=timed))

        storage = f"sqlite:///{folder}/long.db"
        optuna.create_study(storage=storage).add_trials(random_history(objective, 2000))
        plots = [getattr(visualization, plot) for plot in visualization.__all__]

        def on_fresh_study(function) -> float:
            return seconds(lambda: function(optuna.load_study(study_name=None, storage=storage)))

        command = [Path(sys.executable).with_name("optuna-statfilter"), "report"]
        return [
            sum(spent) / (total - sum(spent)),
            on_fresh_study(summarize),
            max(map(on_fresh_study, plots)),
            seconds(study_page, storage),
            *(
                np.median([seconds(run_quietly, [*command, last]) for _ in range(5)])
                for last in (storage, "--help", "none.db")
            ),
        ]


def section() -> str:
    ours, stock, value = np.array(
        [*runs.run("monitoring", noisy_answers, ["noisy"], [OURS], range(50)).values()]
    ).T
    stops = runs.run("monitoring", stopped, SUITE, [OURS], range(2))
    saved, early, final = np.array(list(stops.values())).T
    # Regret is in units of the optimum; where that is zero or unknown, the result sets the scale.
    tuning = np.array([job[0].startswith("tune-") for job in stops])
    close = early - final <= 0.01 * np.where(tuning, final, np.maximum(final, 1))
    missed = sorted({job[0] for job, good in zip(stops, close, strict=True) if not good})
    overhead, *times = runs.run("monitoring", speeds, ["speeds"], [OURS], [0], workers=1)[
        "speeds", OURS, 0
    ]
    rows = [
        [
            "`recommend` at 95% is truly feasible, in 50 runs of 40 noisy trials",
            f"{ours.mean():.0%}",
            "90%",
        ],
        ["`study.best_trial` is, in the same runs", f"{stock.mean():.0%}", ""],
        [
            "The median true value of the recommendation (the optimum is 0.02)",
            f"{np.median(value):.3f}",
            "",
        ],
        [
            f"Mean share of trials that `FilterStopper` saves, in {len(saved)} runs",
            f"{saved.mean():.0%}",
            "50%",
        ],
        ["Stopped runs within 1% of the full run's result", f"{close.mean():.0%}", "90%"],
        ["Time that `DashboardCallback` adds to 150 trials on SQLite", f"{overhead:.1%}", "10%"],
        *(
            [name, f"{t:.1f} s", f"{goal} s"]
            for (name, goal), t in zip(ANSWERS, times, strict=True)
        ),
    ]
    return f"""## Monitoring

The noisy runs have noise of sd 0.1 on the constraint, and every other run has it on the objective
too. The stopper runs on the yardstick with three times its budgets, and a run that it stops within
1e-4 of the optimum is not continued. The 1% is of the optimum's size; for tuning jobs, of the final
error; and where the optimum is zero, of the larger of 1 and the result. It stopped too early on:
{", ".join(missed) or "none"}. The command's times are medians of five, and half goes to imports.

{runs.table(["", "Measured", "Goal"], rows)}"""
