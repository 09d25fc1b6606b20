"""Write docs/benchmarks.md, running whatever `results/` lacks."""

from __future__ import annotations

import argparse
import importlib
import os

os.environ["OMP_NUM_THREADS"] = "1"

import runs  # noqa: E402

SECTIONS = [
    "savings",
    "timing",
    "rivals",
    "literature",
    "variants",
    "messy",
    "parallel",
    "fronts",
    "monitoring",
    "calibration",
]
INTRODUCTION = """# Benchmarks

`./run benchmarks` writes this page from `benchmarks/results/`, and runs whatever is missing there.
`./run benchmarks --rerun statfilter` measures this package afresh, in under an hour, and `--rerun
all` the rivals too, in about two. Pump-and-treat needs `mf6` on the PATH. The stored results are
from two cores of an AMD EPYC, with Python 3.11, Optuna 5.1.0, BoTorch 0.18.1, Ax 1.3.1 and torch
2.13.0 for the CPU."""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rerun", choices=["statfilter", "all"], help="results to discard first")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, help="print these instead")
    options = parser.parse_args()
    if options.rerun and options.only:
        parser.error("--rerun discards every section's results, so it cannot go with --only")
    for file in runs.RESULTS.glob("*.jsonl") if options.rerun else []:
        runs.forget(file.stem, "" if options.rerun == "all" else options.rerun)
    sections = [importlib.import_module(name).section() for name in options.only or SECTIONS]
    if options.only:
        print(*sections, sep="\n\n")
    else:
        (runs.ROOT / "docs" / "benchmarks.md").write_text(
            "\n\n".join([INTRODUCTION, *sections]) + "\n"
        )
