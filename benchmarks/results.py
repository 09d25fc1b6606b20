"""The one format of results: a folder with a file for each track, and a JSON line for each run."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import ROOT

PUBLISHED = ROOT / "benchmarks" / "results"


class Job(NamedTuple):
    track: str
    problem: str
    contender: str
    seed: int


class Result(NamedTuple):
    """What one run gave.

    Attributes:
        values: A curve of regret, or whatever else the track measures.
        version: Of the code that made it, as in `versions`; for a rival, its library's.
        suggesting: Processor seconds for a suggestion, on average.
        pace: Processor seconds for a fixed piece of work, which shows the machine's speed then.
        seconds: Processor seconds for the whole run.
    """

    values: np.ndarray
    version: str
    suggesting: float | None = None
    pace: float | None = None
    seconds: float | None = None


class Store(dict[Job, Result]):
    """The results in a folder. Each is on disk as soon as it is added."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        for file in sorted(folder.glob("*.jsonl")):
            # An interrupt may have left half a line, which `add` ends.
            for row in (json.loads(line) for line in file.read_text().splitlines() if "}" in line):
                job = Job(file.stem, *(row.pop(field) for field in Job._fields[1:]))
                values = np.repeat(np.array(row.pop("levels"), dtype=float), row.pop("spans"))
                self[job] = Result(values, **row)

    def add(self, job: Job, result: Result) -> None:
        file = self.folder / f"{job.track}.jsonl"
        self.folder.mkdir(parents=True, exist_ok=True)
        torn = file.exists() and file.read_bytes()[-1:] not in (b"\n", b"")
        with file.open("a") as stream:
            stream.write("\n" * torn + _line(job, result))
        self[job] = result._replace(values=np.array(_digits(result.values), dtype=float))

    def discard(self, jobs: Iterable[Job]) -> None:
        tracks = {job.track for job in jobs if self.pop(job, None)}
        for track in tracks:
            lines = [_line(job, result) for job, result in self.items() if job.track == track]
            (self.folder / f"{track}.jsonl").write_text("".join(lines))

    def values_of(self, track: str, problem: str, contender: str, seeds: Iterable[int]):
        """Return ``(seeds, values)``. Raises KeyError if a run is missing."""
        return np.array([self[Job(track, problem, contender, seed)].values for seed in seeds])


def _digits(values: np.ndarray) -> list[str]:
    """As text, because JSON has no infinity."""
    return [f"{value:.6g}" for value in values]


def _line(job: Job, result: Result) -> str:
    """Curves are staircases, so they are stored as levels and how long each lasted."""
    values = np.array(_digits(result.values))
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
    row = dict(zip(Job._fields[1:], job[1:], strict=True)) | {"version": result.version}
    row |= {name: float(f"{t:.4g}") for name, t in list(result._asdict().items())[2:] if t}
    row |= {"levels": values[starts].tolist(), "spans": np.diff([*starts, len(values)]).tolist()}
    return json.dumps(row) + "\n"
