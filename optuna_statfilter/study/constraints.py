"""Which constraints a study has today, and their values."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from optuna_statfilter.problem.observations import Array

_SHORTEST_SILENCE = 3
_CHANCE = 0.002


def constraint_table(trials: Sequence[FrozenTrial]) -> tuple[list[str], Array]:
    """The names of the constraints that still bind, and their values ``(n, m)``; NaN if unset."""
    reported = [trial.constraints for trial in trials]
    names = sorted(set().union(*reported))
    rows = [[row.get(name) for name in names] for row in reported]
    values = np.array(rows, dtype=float).reshape(len(trials), len(names))
    complete = np.array([trial.state == TrialState.COMPLETE for trial in trials], dtype=bool)
    kept = [j for j in range(len(names)) if not _retired(values[:, j], complete)]
    return [names[j] for j in kept], values[:, kept]


def _retired(values: Array, complete: Array) -> bool:
    """Whether the silence since the last report is too long to be chance, given earlier gaps."""
    reported = ~np.isnan(values)
    reports = np.flatnonzero(reported[complete | reported])
    if not len(reports):
        return True
    silence = np.count_nonzero(complete | reported) - 1 - reports[-1]
    gaps = reports[-1] - reports[0] + 1 - len(reports)
    miss_rate = (gaps + 1) / (gaps + len(reports) + 1)
    return bool(silence >= max(_SHORTEST_SILENCE, math.log(_CHANCE) / math.log(miss_rate)))
