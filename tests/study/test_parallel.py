import gc
import multiprocessing
import os
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import optuna
import pytest
import threadpoolctl
import torch
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState
from scipy.spatial.distance import pdist

import workers
from optuna_statfilter import StatFilterSampler, summarize
from optuna_statfilter.study.storage import published
from paper_problems import toy
from tests.support.real_parts import grpc_proxy, need, wait_until
from tests.support.studies import (
    ask,
    bowl,
    cube,
    finished,
    objective,
    points,
    regret,
    run,
    vector,
)


def shared(storage, seed=0):
    sampler = StatFilterSampler(seed=seed)
    return optuna.create_study(
        study_name="s", storage=storage, sampler=sampler, load_if_exists=True
    )


def slow(trial):
    value = objective(trial)
    time.sleep(0.05)
    return value


def assert_solved_without_repeats(study):
    assert pdist(points(study.get_trials(states=[TrialState.COMPLETE]))).min() > 0
    assert regret(study) < 1e-3


@pytest.mark.outcome
def test_a_point_is_pending_from_the_moment_its_first_parameter_is_asked_for(tmp_path):
    storage = f"sqlite:///{tmp_path}/s.db"
    shared(storage).optimize(toy, n_trials=6)
    trials = []
    for _ in range(4):
        trials.append(shared(storage).ask())
        trials[-1].suggest_float("x", 0, 1)
    assert pdist([ask(trial) for trial in trials]).min() > 2e-3
    assert all(published(trial)["values"] == trial.params for trial in shared(storage).trials[6:])


@pytest.mark.parametrize("seed", [0, None])
@pytest.mark.outcome
def test_workers_share_one_latin_hypercube(tmp_path, seed):
    storage = f"sqlite:///{tmp_path}/s.db"
    design = np.array([ask(shared(storage, seed).ask()) for _ in range(12)])
    assert (np.arange(12) == np.sort(np.floor(design * 12), axis=0).T).all()


@pytest.mark.outcome
def test_threads_share_a_sampler():
    study = run(n_trials=0)
    study.optimize(slow, n_trials=40, n_jobs=4)
    assert_solved_without_repeats(study)


@pytest.mark.outcome
def test_one_sampler_serves_several_studies_at_once():
    sampler = StatFilterSampler(seed=0)
    studies = [optuna.create_study(sampler=sampler) for _ in range(2)]
    objectives = objective, lambda trial: (trial.suggest_int("n", 0, 500) - 123) ** 2
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda study, f: study.optimize(f, n_trials=20), studies, objectives))
    assert (points(studies[0].trials) == points(finished(n_trials=20).trials)).all()
    assert studies[1].best_value == 0


@pytest.mark.outcome
def test_resuming_with_the_same_seed_repeats_nothing(tmp_path):
    storage = JournalStorage(JournalFileBackend(str(tmp_path / "s.journal")))
    for _ in range(8):
        shared(storage).optimize(objective, n_trials=3)
    assert_solved_without_repeats(shared(storage))


@pytest.mark.outcome
def test_a_dead_workers_trial_does_not_fence_off_the_optimum():
    def function(trial):
        return bowl(*ask(trial))

    study = run(n_trials=0)
    study.enqueue_trial({"x": 0.3, "y": 0.3})
    function(study.ask())
    study.optimize(function, n_trials=25)
    assert study.best_value < 1e-5


PRELOADED = [
    *("optuna_statfilter.sampler", "optuna_statfilter.report.summary", "pytest", "psycopg"),
    *("optuna.storages._rdb.models", "alembic.command", "sqlalchemy.dialects.postgresql"),
]


def work(url, acknowledged):
    def hanging(trial):
        value = slow(trial)
        if trial.number in (3, 12, 17, 25):
            trial.set_user_attr("hanging", os.getpid())
            time.sleep(600)
        return value

    def acknowledge(study, trial):
        (acknowledged / str(trial.number)).write_text(repr(trial.value))

    gc.freeze()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    shared(url).optimize(hanging, callbacks=[acknowledge, optuna.study.MaxTrialsCallback(60)])


@pytest.mark.outcome
def test_eight_processes_on_postgres_survive_being_killed(postgres, tmp_path):
    need("psycopg")
    study, context, killed = shared(postgres), multiprocessing.get_context("forkserver"), set()
    # Twelve processes would spend most of the test on imports.
    context.set_forkserver_preload(PRELOADED)

    def start():
        worker = context.Process(target=work, args=(postgres, tmp_path), daemon=True)
        worker.start()
        return worker

    def supervise():
        for pid in {t.user_attrs.get("hanging") for t in study.trials} - killed - {None}:
            os.kill(pid, signal.SIGKILL)
            killed.add(pid)
            processes.append(start())
        return not any(worker.is_alive() for worker in processes)

    processes = [start() for _ in range(8)]
    wait_until(supervise, 300)
    assert sorted(worker.exitcode for worker in processes) == [-signal.SIGKILL] * 4 + [0] * 8
    finished = {t.number: t.value for t in study.get_trials(states=[TrialState.COMPLETE])}
    assert finished == {int(file.name): float(file.read_text()) for file in tmp_path.iterdir()}
    assert len(finished) >= 60 and pdist(points(study.trials)).min() > 0
    assert regret(study) < 1e-4


@pytest.mark.outcome
def test_workers_through_the_grpc_proxy(tmp_path):
    with grpc_proxy(optuna.storages.RDBStorage(f"sqlite:///{tmp_path}/s.db")) as connect:
        studies = [shared(connect()) for _ in range(3)]
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda study: study.optimize(slow, n_trials=10), studies))
        assert_solved_without_repeats(studies[0])


def test_a_worker_of_the_example_runs_on_postgres(postgres):
    workers.work(postgres)
    assert summarize(workers.open_study(postgres)).states == {"complete": 12}


@pytest.mark.outcome
def test_a_slow_trials_point_is_issued_again_only_when_no_other_remains():
    def function(trial):
        return bowl(*(trial.suggest_float(name, 0, 0.5, step=0.1) for name in "xy"))

    study = run(n_trials=0)
    study.enqueue_trial({"x": 0.3, "y": 0.3})
    function(study.ask())
    study.optimize(function, n_trials=36)
    values = [trial.value for trial in study.trials[1:]]
    assert min(values[:35]) > 1e-3 and values[35] < 1e-9


@pytest.mark.outcome
def test_a_batch_holds_no_near_repeats():
    study = run(n_trials=0)
    for _ in range(6):
        trials = [study.ask() for _ in range(8)]
        x = np.array([vector(trial, cube(3)) for trial in trials])
        assert pdist(x, "chebyshev").min() > 1e-3
        for trial, point in zip(trials, x, strict=True):
            study.tell(trial, np.square(point - 0.37).sum())
    assert study.best_value < 1e-6


def test_the_users_threads_keep_their_pools():
    def pools():
        return torch.get_num_threads(), *(
            p["num_threads"] for p in threadpoolctl.threadpool_info() if p["user_api"] == "blas"
        )

    def function(trial):
        seen.update([pools()])
        value = objective(trial)
        seen.update([pools()])
        return value

    seen = Counter()
    torch.set_num_threads(2)
    try:
        with threadpoolctl.threadpool_limits(2):
            before = pools()
            run(n_trials=0).optimize(function, n_trials=24, n_jobs=4)
            (late := threading.Thread(target=lambda: seen.update([pools()]))).start()
            late.join()
            assert set(seen) == {before, pools()} == {(2,) * len(before)}
    finally:
        torch.set_num_threads(1)
