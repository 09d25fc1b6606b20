"""Run benchmark jobs, and keep their results in `results/`."""

from __future__ import annotations

import json
import sys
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

# (problem, sampler, seed)
Job = tuple[str, str, int]
Results = dict[Job, np.ndarray]


def load(table: str) -> Results:
    file = RESULTS / f"{table}.jsonl"
    rows = map(json.loads, file.read_text().splitlines()) if file.exists() else []
    return {tuple(job): np.repeat(np.array(levels, float), spans) for job, levels, spans in rows}


def forget(table: str, sampler_prefix: str) -> None:
    kept = [
        as_line(*item) for item in load(table).items() if not item[0][1].startswith(sampler_prefix)
    ]
    (RESULTS / f"{table}.jsonl").write_text("".join(kept))


def as_line(job: Job, curve: np.ndarray) -> str:
    """Curves are staircases, so they are stored as levels and how long each lasted."""
    starts = np.flatnonzero(np.r_[True, curve[1:] != curve[:-1]])
    levels = [f"{value:.6g}" for value in curve[starts]]
    return json.dumps([job, levels, np.diff([*starts, len(curve)]).tolist()]) + "\n"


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
    done, jobs = load(table), list(product(problems, samplers, seeds))
    with ProcessPoolExecutor(workers, initializer=quiet) as pool:
        futures = {pool.submit(function, *job): job for job in jobs if job not in done}
        for future in as_completed(futures):
            line = as_line(futures[future], np.asarray(future.result()))
            with (RESULTS / f"{table}.jsonl").open("a") as file:
                file.write(line)
    done = load(table)
    return {job: done[job] for job in jobs}


def by_seed(results: Results, problem: str, sampler: str) -> np.ndarray:
    return np.array([curve for job, curve in results.items() if job[:2] == (problem, sampler)])


def median(results: Results, problem: str, sampler: str) -> np.ndarray:
    return np.median(by_seed(results, problem, sampler), axis=0)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        return (
            "| " + " | ".join(f"{c:.2g}" if isinstance(c, float) else str(c) for c in cells) + " |"
        )

    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])
