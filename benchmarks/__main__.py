"""The commands behind `./run compare` and `./run benchmarks`."""

from __future__ import annotations

import argparse
import sys
import warnings


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number of at least 1")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="./run")
    commands = parser.add_subparsers(dest="command", required=True)
    compare = commands.add_parser("compare", description="Run the working tree against a revision.")
    add = compare.add_argument
    add("ref", nargs="?", help="a git revision (default: the last release)")
    add("--of", metavar="REV", help="a revision in place of the working tree")
    add("--ablation", help="a change from benchmarks/rivals/ablations.py, such as no-sqp")
    add("--problem", nargs="+", metavar="PREFIX", help="only the problems whose names start so")
    add("--all-problems", action="store_true", help="each track's whole set, not its panel")
    add("--ax", action="store_true", help="the problems on which Ax is recorded, as the rival")
    add("--each", action="store_true", help="add a row for each problem")
    add("--seeds", type=_count, default=1, help="for each problem (default: %(default)s)")
    add("--first-seed", type=int, default=0, help="default: %(default)s")
    add("--fresh", action="store_true", help="draw the first seed at random")
    add("--other-seeds", action="store_true", help="give the two sides different seeds")
    page = commands.add_parser("benchmarks", description="Write docs/benchmarks.md.")
    page.add_argument("--refresh", action="store_true", help="first measure the working tree")
    page.add_argument("--record-ax", action="store_true", help="first run Ax where it is missing")
    for command in (compare, page):
        command.add_argument("--track", nargs="+", metavar="NAME", help="run only these")
        command.add_argument("--workers", type=_count, help="default: one for each core")
    return parser


if __name__ == "__main__":
    options = _parser().parse_args()
    warnings.simplefilter("ignore")
    # The tracks import torch, for which --help need not wait.
    from benchmarks import compare, publish

    try:
        (compare if options.command == "compare" else publish).main(options)
    except KeyboardInterrupt:
        sys.exit("\nInterrupted. The finished runs are kept, so the same command resumes.")
