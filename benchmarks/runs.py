"""Run benchmark jobs, and keep their results in `results/`."""

from __future__ import annotations

import json
import sys
import tomllib
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from itertools import product
from pathlib import Path

import numpy as np
import optuna

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks" / "results"
FIGURES = ROOT / "docs" / "figures"
sys.path.append(str(ROOT / "examples"))  # some problems are the examples' own
sys.path.append(str(ROOT / "benchmarks" / "hpo"))

# (problem, sampler, seed)
Job = tuple[str, str, int]
Results = dict[Job, np.ndarray]


VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
OURS = "statfilter"
# Results of ours that `run` gave out although an earlier release made them: problems by version.
outdated: dict[str, set[str]] = {}
refresh = False  # whether to measure those again instead


def _rows(table: str) -> dict[Job, tuple[np.ndarray, str]]:
    file = RESULTS / f"{table}.jsonl"
    rows = map(json.loads, file.read_text().splitlines()) if file.exists() else []
    return {
        tuple(job): (np.repeat(np.array(levels, float), spans), version)
        for job, levels, spans, version in rows
    }


def forget(table: str, sampler_prefix: str | None = None) -> None:
    """Without a prefix, only the results that newer ones have replaced."""
    kept = [
        as_line(job, *row)
        for job, row in _rows(table).items()
        if sampler_prefix is None or not job[1].startswith(sampler_prefix)
    ]
    (RESULTS / f"{table}.jsonl").write_text("".join(kept))


def as_line(job: Job, curve: np.ndarray, version: str = VERSION) -> str:
    """Curves are staircases, so they are stored as levels and how long each lasted."""
    starts = np.flatnonzero(np.r_[True, curve[1:] != curve[:-1]])
    levels = [f"{value:.6g}" for value in curve[starts]]
    return json.dumps([job, levels, np.diff([*starts, len(curve)]).tolist(), version]) + "\n"


def quiet() -> None:
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.CRITICAL)


def run(
    table: str,
    function: Callable[..., Sequence[float]],
    problems: Iterable[str],
    samplers: Iterable[str],
    seeds: Iterable[int],
    workers: int | None = None,
) -> Results:
    """`function(problem, sampler, seed)` for every combination that the table lacks."""
    rows, jobs = _rows(table), list(product(problems, samplers, seeds))
    old = {job for job, row in rows.items() if job[1].startswith(OURS) and row[1] != VERSION}
    done = rows.keys() - old if refresh else rows.keys()
    with ProcessPoolExecutor(workers, initializer=quiet) as pool:
        futures = {pool.submit(function, *job): job for job in jobs if job not in done}
        for future in as_completed(futures):
            line = as_line(futures[future], np.asarray(future.result()))
            with (RESULTS / f"{table}.jsonl").open("a") as file:
                file.write(line)
    for job in old & done & set(jobs):
        outdated.setdefault(rows[job][1], set()).add(job[0])
    rows = _rows(table)
    return {job: rows[job][0] for job in jobs}


def by_seed(results: Results, problem: str, sampler: str) -> np.ndarray:
    return np.array([curve for job, curve in results.items() if job[:2] == (problem, sampler)])


def median(results: Results, problem: str, sampler: str) -> np.ndarray:
    return np.median(by_seed(results, problem, sampler), axis=0)


def ratio(first: np.ndarray, second: np.ndarray) -> str:
    """The geometric mean of paired ratios, with its 95% interval."""
    logs = np.log(first / second).ravel()
    low, middle, high = np.exp(logs.mean() + np.array([-2, 0, 2]) * logs.std() / logs.size**0.5)
    return f"**{middle:.2f}** (95% interval {low:.2f} to {high:.2f})"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        return (
            "| " + " | ".join(f"{c:.2g}" if isinstance(c, float) else str(c) for c in cells) + " |"
        )

    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])
