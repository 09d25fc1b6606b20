"""Time and memory, each measured in a new process while nothing else runs.

A problem's name is a function below and its arguments.
"""

from __future__ import annotations

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from wsgiref.util import setup_testing_defaults

import numpy as np
import optuna
import score

import optuna_statfilter as statfilter
from benchmarks import ROOT
from benchmarks.problems.sized import make_objective, random_history
from benchmarks.rivals.samplers import OURS
from benchmarks.tracks.track import Track

SETTINGS = {
    "plain": "In memory",
    "threads": "`OMP_NUM_THREADS` unset",
    "mixed": "A third integer, a third categorical",
    "sqlite": "Through SQLite",
}
LARGE = [(10, 3, 1000), (50, 5, 300), (10, 50, 300)]
LONG = [(10, 3, 500), (10, 3, 5000)]
LIMITS = [(60, 20, 600), (10, 200, 300), (200, 200, 300)]


def seconds(function, *arguments) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def resumed(objective, n: int, **options) -> optuna.Study:
    study = optuna.create_study(sampler=statfilter.StatFilterSampler(seed=0, **options))
    study.add_trials(random_history(objective, n))
    return study


def in_turn(setting: str, d: int, m: int, n: int) -> list[float]:
    """Each sampler's seconds per trial, then each one's best value, then the peak memory in MB."""
    objective = make_objective(d, m, setting == "mixed")
    samplers, repeats = (
        [OURS] if setting == "alone" else [OURS, "gp"],
        6 if setting == "large" else 10,
    )
    history, studies, spent = random_history(objective, n), [], np.zeros(len(samplers))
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
                spent[i] += seconds(study.optimize, objective, 1) / repeats
        best = [min((t.value for t in study.best_trials), default=np.inf) for study in studies]
    return [*spent, *best, megabytes()]


def at_limit(d: int, m: int, n: int) -> list[float]:
    study = resumed(objective := make_objective(d, m), n)
    first, later = (seconds(study.optimize, objective, count) / count for count in (1, 6))
    return [first, later, megabytes()]


def stopper_share(d: int, m: int, n: int) -> list[float]:
    """At its most costly: past its patience, and with its verdict ignored."""
    study = resumed(objective := make_objective(d, m), n)
    study.optimize(objective, n_trials=1)
    stopper, spent, checking = statfilter.FilterStopper(tolerance=0.5, patience=1), 0.0, 0.0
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


def reuse() -> list[float]:
    """The time ratio with twenty studies, the seconds of their fit, and a pruner call's ms."""
    objective, studies = make_objective(8, 2), [optuna.create_study() for _ in range(20)]
    history = random_history(objective, 2000)
    for i, study in enumerate(studies):
        study.add_trials(history[75 * i : 75 * i + 500])
    warm, cold = (resumed(objective, 40, earlier_studies=given) for given in (studies, None))
    first = [seconds(study.optimize, objective, 1) for study in (warm, cold)]
    later = [seconds(study.optimize, objective, 20) for study in (warm, cold)]

    calls = []

    def train(trial: optuna.Trial) -> float:
        final = objective(trial)
        for step in range(50):
            trial.report(final + np.exp(-step / 6), step)
            start, prune = time.perf_counter(), trial.should_prune()
            calls.extend([time.perf_counter() - start] * (trial.number >= 1000))
            if prune:
                raise optuna.TrialPruned
        return final

    pruner = statfilter.StatFilterPruner()
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0), pruner=pruner)
    study.optimize(train, n_trials=1200)
    return [later[0] / later[1], first[0] - first[1], 1000 * np.mean(calls)]


def run_quietly(command: list) -> None:
    failed = subprocess.run(command, capture_output=True).returncode != 0
    assert failed == (command[-1] == "none.db")


def study_page(storage: str) -> None:
    from optuna_statfilter.dashboard.server import create_app

    request = {"PATH_INFO": "/api/studies/1"}
    setup_testing_defaults(request)
    body = create_app(optuna.storages.get_storage(storage))(request, lambda *_: None)
    assert json.loads(b"".join(body))["best_trials"]


def readers() -> list[float]:
    """The callback's share of the time, then the seconds of each reader of a long study."""
    from optuna_statfilter import visualization
    from optuna_statfilter.dashboard import DashboardCallback

    objective, callback, spent = make_objective(6, 2), DashboardCallback(), []
    with tempfile.TemporaryDirectory() as folder:
        live = optuna.create_study(
            storage=f"sqlite:///{folder}/live.db", sampler=statfilter.StatFilterSampler(seed=0)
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
            on_fresh_study(statfilter.summarize),
            max(map(on_fresh_study, plots)),
            seconds(study_page, storage),
            *(
                np.median([seconds(run_quietly, [*command, last]) for _ in range(5)])
                for last in (storage, "--help", "none.db")
            ),
        ]


def name_of(function: str, *arguments: object) -> str:
    return " ".join(map(str, (function, *arguments)))


def _in_new_process(name: str, contender: str, seed: int) -> list[float]:
    environment = os.environ | {"PYTHONPATH": os.environ["PYTHONPATH"] + os.pathsep + str(ROOT)}
    if "threads" in name:
        del environment["OMP_NUM_THREADS"]
    # With -P, the package comes from PYTHONPATH and not from the current folder.
    command = [sys.executable, "-P", "-W", "ignore", "-m", __name__, *name.split()]
    return [float(word) for word in subprocess.check_output(command, env=environment).split()]


PROBLEMS = [
    name_of("in_turn", setting, *size) for setting in SETTINGS for size in score.TIMED_SIZES
]
PROBLEMS += [name_of("in_turn large", *size) for size in LARGE]
PROBLEMS += [name_of("in_turn alone", *size) for size in LONG]
PROBLEMS += [name_of("at_limit", *size) for size in LIMITS]
PROBLEMS += ["stopper_share 10 4 300", "rules_ratio 10 3 1000", "reuse", "readers"]
TRACKS = {"timing": Track("Time and memory", _in_new_process, PROBLEMS, [0], timed=True)}

if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.CRITICAL)
    print(
        *globals()[sys.argv[1]](*(int(word) if word.isdigit() else word for word in sys.argv[2:]))
    )
