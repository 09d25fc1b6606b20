"""Write docs/benchmarks.md, running whatever `results/` lacks."""

from __future__ import annotations

import argparse
import importlib
import os

os.environ["OMP_NUM_THREADS"] = "1"

import runs  # noqa: E402

SECTIONS = [
    "tuning_yardstick",
    "tuners",
    "reuse",
    "search",
    "savings",
    "parts",
    "timing",
    "scale",
    "rivals",
    "literature",
    "modelling",
    "messy",
    "spaces",
    "parallel",
    "fronts",
    "slack",
    "monitoring",
    "calibration",
]
INTRODUCTION = """# Benchmarks

`./run benchmarks` writes this page from `benchmarks/results/`, and runs whatever is missing there.
`--refresh` also measures again whatever an earlier release measured, `--rerun statfilter` all of
this package's results, and `--rerun all` the rivals' too; each takes some hours. Pump-and-treat
needs `mf6` on the PATH. The results are from two cores of an AMD EPYC, with Python 3.11, Optuna
5.1.0, BoTorch 0.18.1, Ax 1.3.1, FLAML 2.8.0 and torch 2.13.0 for the CPU.
The machine is shared, and its speed varies about threefold, so compare ratios, not times.
A line under a section names any results that an earlier version of the sampler made."""


def section(name: str) -> str:
    runs.outdated.clear()
    notes = [importlib.import_module(name).section()]
    for version, problems in runs.outdated.items():
        notes.append(
            f"*Last measured with {version}: {'; '.join(sorted(problems))}.*".replace("|", ", ")
        )
    return "\n\n".join(notes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rerun", choices=["statfilter", "all"], help="results to discard first")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, help="print these instead")
    parser.add_argument("--refresh", action="store_true", help="replace older releases' results")
    options = parser.parse_args()
    runs.refresh = options.refresh
    if options.rerun and options.only:
        parser.error("--rerun discards every section's results, so it cannot go with --only")
    for file in runs.RESULTS.glob("*.jsonl") if options.rerun else []:
        runs.forget(file.stem, "" if options.rerun == "all" else options.rerun)
    sections = [section(name) for name in options.only or SECTIONS]
    for file in runs.RESULTS.glob("*.jsonl"):
        runs.forget(file.stem)
    if options.only:
        print(*sections, sep="\n\n")
    else:
        (runs.ROOT / "docs" / "benchmarks.md").write_text(
            "\n\n".join([INTRODUCTION, *sections]) + "\n"
        )
