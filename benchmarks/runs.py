"""Run benchmark jobs on every core, and keep their results in `results/`."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import numpy as np

RESULTS = Path(__file__).with_name("results")

# (problem, sampler, seed)
Job = tuple[str, str, int]


def load(table: str) -> dict[Job, np.ndarray]:
    file = RESULTS / f"{table}.jsonl"
    rows = map(json.loads, file.read_text().splitlines()) if file.exists() else []
    return {tuple(job): np.repeat(np.array(levels, float), spans) for job, levels, spans in rows}


def as_line(job: Job, curve: np.ndarray) -> str:
    """Curves are staircases, so they are stored as levels and how long each lasted."""
    starts = np.flatnonzero(np.r_[True, curve[1:] != curve[:-1]])
    levels = [f"{value:.6g}" for value in curve[starts]]
    return json.dumps([job, levels, np.diff([*starts, len(curve)]).tolist()]) + "\n"


def run(
    table: str, function: Callable[..., np.ndarray], jobs: Iterable[Job]
) -> dict[Job, np.ndarray]:
    """`function(*job)` for each job that the table lacks; returns the whole table."""
    done = load(table)
    with ProcessPoolExecutor() as pool:
        futures = {pool.submit(function, *job): job for job in jobs if job not in done}
        for future in as_completed(futures):
            with (RESULTS / f"{table}.jsonl").open("a") as file:
                file.write(as_line(futures[future], np.asarray(future.result())))
    return load(table)


def by_seed(results: dict[Job, np.ndarray], problem: str, sampler: str) -> np.ndarray:
    return np.array([curve for job, curve in results.items() if job[:2] == (problem, sampler)])
