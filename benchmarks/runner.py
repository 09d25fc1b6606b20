"""The one runner: it does the jobs that a store lacks, in processes that import the given code."""

from __future__ import annotations

import os
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.results import Job, Result, Store
from benchmarks.versions import Code

_HOOKS = "infer_relative_search_space", "sample_relative", "sample_independent"


def run(jobs: Iterable[Job], store: Store, code: Code, workers: int | None = None) -> list[Job]:
    """Add the missing ``jobs`` to ``store`` as they finish, and return those that failed."""
    missing, failed = [job for job in dict.fromkeys(jobs) if job not in store], []
    if not missing:
        return failed
    os.environ["OMP_NUM_THREADS"] = "1"
    start, count = time.monotonic(), min(workers or os.cpu_count() or 1, len(missing))
    with get_context("spawn").Pool(count, _prepare, [code.folder]) as pool:
        finished = pool.imap_unordered(partial(_attempt, code), missing)
        for done, (job, result) in enumerate(finished, 1):
            if isinstance(result, str):
                failed.append(job)
                print(f"\n{job} failed:\n{result}", file=sys.stderr)
            else:
                store.add(job, result)
            minutes = (time.monotonic() - start) / 60
            line = (
                f"{code.version}: {done} of {len(missing)} runs in {minutes:.1f} min, {job.track}"
            )
            last = done == len(missing) or not sys.stderr.isatty()
            print(f"{line:79}", end="\n" if last else "\r", file=sys.stderr, flush=True)
    return failed


def _prepare(folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the pool
    sys.path.insert(0, str(folder))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), os.getenv("PYTHONPATH")]))
    warnings.simplefilter("ignore")


def _attempt(code: Code, job: Job) -> tuple[Job, Result | str]:
    try:
        return job, _measure(code, job)
    except Exception:
        return job, traceback.format_exc(limit=-3)


def _measure(code: Code, job: Job) -> Result:
    # These import the package, so they wait until `_prepare` has chosen its copy.
    import optuna

    import optuna_statfilter
    from benchmarks.rivals.samplers import OURS
    from benchmarks.tracks import TRACKS

    assert Path(optuna_statfilter.__file__).is_relative_to(code.folder)
    optuna.logging.set_verbosity(optuna.logging.CRITICAL)
    contender, ours = job.contender, job.contender.startswith(OURS)
    with ExitStack() as stack:
        if ours and (change := contender.partition("-")[2]) not in ("", "published"):
            from benchmarks.rivals.ablations import changed

            stack.enter_context(changed(change))
            contender = OURS
        spent = stack.enter_context(_timed(optuna_statfilter.StatFilterSampler))
        before, start = _pace(), time.process_time()
        values = np.asarray(TRACKS[job.track].run(job.problem, contender, job.seed), dtype=float)
        seconds = time.process_time() - start
    library = "ax-platform" if contender == "ax" else "optuna"
    made_by = code.version if ours else f"{library} {version(library)}"
    suggesting = sum(map(sum, spent.values())) / max(len(spent[_HOOKS[0]]), 1)
    return Result(values, made_by, suggesting, (before + _pace()) / 2, seconds)


@contextmanager
def _timed(sampler: type) -> Iterator[dict[str, list[float]]]:
    """Record the processor time of each call that Optuna makes for a suggestion."""
    spent: dict[str, list[float]] = {hook: [] for hook in _HOOKS}

    def timing(hook: str):
        def call(*arguments, real=getattr(sampler, hook), **options):  # noqa: B008
            start = time.process_time()
            found = real(*arguments, **options)
            spent[hook].append(time.process_time() - start)
            return found

        return call

    with mock.patch.multiple(sampler, **{hook: timing(hook) for hook in _HOOKS}):
        yield spent


def _pace() -> float:
    """Time small tensor operations, of which a suggestion mostly consists."""
    import torch

    x, times = torch.linspace(0, 1, 240, dtype=torch.float64).reshape(40, 6), []
    for _ in range(3):
        start = time.process_time()
        for _ in range(60):
            torch.linalg.cholesky((-torch.cdist(x, x)).exp()).diagonal().log().sum()
        times.append(time.process_time() - start)
    return sorted(times)[1]
