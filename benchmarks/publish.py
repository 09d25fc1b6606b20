"""Bring the published results up to date, and write their page."""

from __future__ import annotations

import argparse
import sys

from benchmarks import ROOT, runner, versions
from benchmarks.page.document import document
from benchmarks.results import PUBLISHED, Job, Store
from benchmarks.rivals.samplers import OURS
from benchmarks.tracks import AX_PROBLEMS, TRACKS


def refresh(store: Store, names: list[str], workers: int | None) -> list[Job]:
    """Drop our results of any other version, and run what the tracks lack. Returns failed jobs."""
    code, failed = versions.checkout(None), []
    ours = [job for job in store if job.contender.startswith(OURS)]
    store.discard([job for job in ours if store[job].version != code.version])
    for timed in (False, True):
        jobs = [job for n in names if TRACKS[n].timed == timed for job in TRACKS[n].jobs(n)]
        failed += runner.run(jobs, store, code, 1 if timed else workers)
    return failed


def main(options: argparse.Namespace) -> None:
    if unknown := set(options.track or ()) - set(TRACKS):
        sys.exit(f"No track {min(unknown)!r}. Choose from {list(TRACKS)}.")
    store, failed = Store(PUBLISHED), []
    if options.record_ax:
        jobs = [Job(track, name, "ax", 0) for track, names in AX_PROBLEMS.items() for name in names]
        failed += runner.run(jobs, store, versions.checkout(None), options.workers)
    if options.refresh:
        failed += refresh(store, options.track or list(TRACKS), options.workers)
    text = document(store, ROOT / "docs" / "figures")
    (ROOT / "docs" / "benchmarks.md").write_text(text, encoding="utf-8")
    broken = [line for line in text.splitlines() if "**broken**" in line]
    sys.exit("\n".join([*broken, *(f"{job} failed" for job in failed)]) or None)
