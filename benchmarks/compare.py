"""Run two versions of the package on the same problems and seeds, and print what changed."""

from __future__ import annotations

import argparse
import hashlib
import secrets
import sys
from collections.abc import Sequence
from importlib.metadata import version
from itertools import product
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
from scipy import stats

from benchmarks import ROOT, runner, versions
from benchmarks.page.tables import table
from benchmarks.results import PUBLISHED, Job, Store
from benchmarks.rivals.samplers import OURS
from benchmarks.tracks import AX_PROBLEMS, TRACKS
from benchmarks.tracks.track import overall

LEVEL = 0.95
_LIBRARIES = "optuna", "botorch", "gpytorch", "torch", "scipy", "numpy"


class Side(NamedTuple):
    """One of the two versions, and its runs."""

    code: versions.Code
    contender: str
    seeds: Sequence[int]
    store: Store

    @classmethod
    def of(cls, revision: str | None, contender: str, seeds: Sequence[int]) -> Side:
        code = versions.checkout(revision)
        return cls(code, contender, seeds, Store(code.folder / _conditions(contender)))

    def jobs(self, track: str, problems: Sequence[str]) -> list[Job]:
        return [Job(track, p, self.contender, seed) for p, seed in product(problems, self.seeds)]

    def curves(self, track: str, problems: Sequence[str]) -> dict[str, np.ndarray]:
        return {p: self.store.values_of(track, p, self.contender, self.seeds) for p in problems}

    def suggesting(self, track: str, problems: Sequence[str]) -> tuple[float, float]:
        """Return the mean time of a suggestion in seconds, and in units of the machine's pace."""
        results = [self.store[job] for job in self.jobs(track, problems)]
        seconds = np.array([result.suggesting for result in results])
        return geometric_mean(seconds), geometric_mean(seconds / [r.pace for r in results])


def _conditions(contender: str) -> str:
    """Name all else that a run depends on, so that a change of it empties the cache."""
    # The ablations are in rivals/, and writing one must not cost the revision its runs.
    folders = ["problems", "tracks", "yardsticks"] + ["rivals"] * (contender != OURS)
    files = [file for name in folders for file in (ROOT / "benchmarks" / name).rglob("*.py")]
    code = versions.fingerprint({*files, ROOT / "benchmarks" / "rivals" / "samplers.py"})
    return hashlib.sha256(repr([code, *map(version, _LIBRARIES)]).encode()).hexdigest()[:8]


def differences(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    """Return each seed's difference in mean log regret, from curves ``(seeds, steps)``.

    Until a run has a feasible trial, its regret is 1, or the worst of any run if that is more.
    """
    both = np.array([new, old])
    logs = np.log(np.minimum(both, both[np.isfinite(both)].max(initial=1))).mean(axis=2)
    return logs[0] - logs[1]


def verdict(pairs: np.ndarray) -> tuple[str, str]:
    """Return the mean of the paired differences with Student's interval, and what it shows."""
    if not pairs.any():
        return "0", "identical"
    half = (
        stats.t.ppf((1 + LEVEL) / 2, len(pairs) - 1) * stats.sem(pairs)
        if len(pairs) > 1
        else np.inf
    )
    mean = pairs.mean()
    word = "no sign" if abs(mean) <= half else "BETTER" if mean < 0 else "WORSE"
    return f"{mean:+.2f} ({mean - half:+.2f} to {mean + half:+.2f})", word


def _row(label: str, name: str, problems: Sequence[str], new: Side, old: Side, ax: bool) -> list:
    track, ours, theirs = TRACKS[name], new.curves(name, problems), old.curves(name, problems)
    pairs = np.concatenate([differences(ours[p], theirs[p]) for p in problems])
    try:
        published = Store(PUBLISHED)
        if ax:
            rivals = {p: [published.values_of(name, p, "ax", [0])] for p in problems}
        else:
            rivals = track.rival_curves(name, published, problems)
        savings = [track.scoring(c, rivals) for c in (theirs, ours)] if track.rivals else []
    except KeyError:  # the rivals have not been recorded
        savings = []
    over_rival = " -> ".join(f"{overall(found):.2f}" for found in savings)
    over_old = track.scoring(ours, {p: [curves] for p, curves in theirs.items()})
    (seconds, paced), (_, paced_before) = (side.suggesting(name, problems) for side in (new, old))
    time = f"{1000 * seconds:.0f} ms ({paced / paced_before:.2f})"
    saving = f"{overall(over_old):.2f}"
    return [label, len(pairs), *verdict(pairs), saving, over_rival, time]


def _panel(options: argparse.Namespace) -> dict[str, Sequence[str]]:
    scored = [name for name, track in TRACKS.items() if track.scoring]
    if unknown := set(options.track or ()) - set(AX_PROBLEMS if options.ax else scored):
        sys.exit(
            f"No track {min(unknown)!r}. Choose from {list(AX_PROBLEMS if options.ax else scored)}."
        )
    panel = {}
    for name in options.track or (
        AX_PROBLEMS if options.ax else [n for n in scored if TRACKS[n].panel]
    ):
        track = TRACKS[name]
        whole = options.all_problems or options.problem or not track.panel
        problems = AX_PROBLEMS[name] if options.ax else track.problems if whole else track.panel
        panel[name] = [p for p in problems if p.startswith(tuple(options.problem or [""]))]
    if not any(panel.values()):
        sys.exit(f"No problem's name starts with {options.problem}.")
    return {name: problems for name, problems in panel.items() if problems}


def main(options: argparse.Namespace) -> None:
    panel, first = _panel(options), options.first_seed
    if options.fresh:
        first = 1000 + secrets.randbelow(100_000)
        print(f"To resume or repeat this, pass --first-seed {first}.", file=sys.stderr)
    seeds = range(first, first + options.seeds)
    others = range(seeds.stop, seeds.stop + len(seeds)) if options.other_seeds else seeds
    old = Side.of(options.ref or versions.last_release(), OURS, seeds)
    new = Side.of(options.of, "-".join(filter(None, [OURS, options.ablation])), others)
    new = new._replace(store=old.store) if new.store.folder == old.store.folder else new
    failed = []
    for side in (old, new):
        jobs = [job for name, problems in panel.items() for job in side.jobs(name, problems)]
        failed += runner.run(jobs, side.store, side.code, options.workers)

    rows = []
    for name, problems in panel.items():
        if any(job.track == name for job in failed):
            rows.append([name, "", "", "FAILED", "", "", ""])
            continue
        parts = {f"  {p}": [p] for p in problems} if options.each else {}
        for label, part in ({name: problems} | parts).items():
            rows.append(_row(label, name, part, new, old, options.ax))
    print(f"{new.code.version} {options.ablation or ''}".strip(), "against", old.code.version)
    header = ["Track", "Pairs", f"Mean log regret ({LEVEL:.0%})", "Verdict", "Saving"]
    header += [f"Over {'Ax' if options.ax else 'the best rival'}", "Suggestion (ratio)"]
    print(table(header, rows, aligned=True))
    sys.exit(bool(failed))
