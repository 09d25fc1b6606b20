"""Time per suggestion, at the size limits, and for each reader of a study."""

from __future__ import annotations

from statistics import geometric_mean

import numpy as np
import score

from benchmarks.page.tables import present, table_if_any
from benchmarks.results import Store
from benchmarks.rivals.samplers import OURS
from benchmarks.tracks import timing

_LIMIT_GOALS = "4", "8, then 1", "30, within 2,000 MB"
# What is measured, by which problem and which of its values; the format, and the goal.
_OTHERS = [
    ("Peak memory at 5,000 trials, size 10, 3", "in_turn alone 10 3 5000", 2, "{:.0f} MB", ""),
    ("A suggestion there", "in_turn alone 10 3 5000", 0, "{:.2f} s", ""),
    ("The same at 500 trials", "in_turn alone 10 3 500", 0, "{:.2f} s", ""),
    ("What `FilterStopper` adds while it checks", "stopper_share 10 4 300", 0, "{:.0%}", "20%"),
    ("A known rule, at 1,000 trials", "rules_ratio 10 3 1000", 0, "{:.2f} times", "1.3"),
    ("Twenty earlier studies of 500 trials: each suggestion", "reuse", 0, "{:.2f} times", "2"),
    ("The same: their one fit", "reuse", 1, "{:.0f} s", ""),
    ("`should_prune` at 1,000 trials in memory", "reuse", 2, "{:.2f} ms", "2 ms"),
    ("What `DashboardCallback` adds to 150 trials on SQLite", "readers", 0, "{:.1%}", "10%"),
    ("On 2,000 trials in SQLite: `summarize`", "readers", 1, "{:.1f} s", "3 s"),
    ("The same: the slowest plot", "readers", 2, "{:.1f} s", "3 s"),
    ("The same: the dashboard's study page", "readers", 3, "{:.1f} s", "3 s"),
    ("The same: `optuna-statfilter report`, a median of five", "readers", 4, "{:.1f} s", "3 s"),
    ("`optuna-statfilter --help`", "readers", 5, "{:.2f} s", "0.7 s"),
    ("The command's error on a missing file", "readers", 6, "{:.2f} s", "0.7 s"),
]


def sections(store: Store) -> list[str]:
    def values(*name: object) -> np.ndarray:
        return store.values_of("timing", timing.name_of(*name), OURS, [0])[0]

    def label(size: tuple[int, ...]) -> str:
        return ", ".join(map(str, size))

    def in_turn(setting: str) -> list:
        pairs = [values("in_turn", setting, *size)[:2] for size in score.TIMED_SIZES]
        cells = [f"{ours / theirs:.2f} ({1000 * ours:.0f} ms)" for ours, theirs in pairs]
        return [
            timing.SETTINGS[setting],
            *cells,
            f"**{geometric_mean(a / b for a, b in pairs):.2f}**",
        ]

    def large(size: tuple[int, ...]) -> list:
        ours, theirs, *best, _ = values("in_turn large", *size)
        return [label(size), f"{ours / theirs:.3f} ({ours:.2f} s)", *(f"{v:.4g}" for v in best)]

    def at_limit(size: tuple[int, ...]) -> list:
        first, later, memory = values("at_limit", *size)
        goal = _LIMIT_GOALS[timing.LIMITS.index(size)]
        return [label(size), f"{first:.1f}", f"{later:.1f}", f"{memory:.0f}", goal]

    def other(row: tuple) -> list:
        what, problem, index, form, goal = row
        return [what, form.format(values(problem)[index]), goal]

    return [
        table_if_any(
            "Our wall time for a trial over `GPSampler`'s, taken in turn from the same random "
            "history, with our own in brackets.\nSizes are parameters, constraints and finished "
            "trials. The goals are 0.3 in the mean and 0.8 at every size.",
            ["", *map(label, score.TIMED_SIZES), "Mean"],
            present(in_turn, timing.SETTINGS),
        ),
        table_if_any(
            "Large studies, with the best feasible value after seven suggestions (lower is "
            "better). The goals are 0.1 in the first row and 0.5 in the others.",
            ["Size", "Time ratio", "Our best", "GPSampler's best"],
            present(large, timing.LARGE),
        ),
        table_if_any(
            "At the size limits, in seconds after a restart on a random history:",
            ["Size", "First suggestion", "Each of the next six", "Peak MB", "Goal"],
            present(at_limit, timing.LIMITS),
        ),
        table_if_any("Other costs:", ["", "Measured", "Goal"], present(other, _OTHERS)),
    ]
