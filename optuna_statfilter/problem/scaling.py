"""Scales that settle early and ignore the clusters that a search makes later."""

from __future__ import annotations

import numpy as np

from optuna_statfilter.problem.observations import Array

EARLY = 11  # values: about the start-up and as many trials again, which still span the space


def typical_size(values: Array) -> float:
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    # A search can be on a limit within a few trials, which says nothing of the constraint's size.
    return max(early_median(sizes), 0.1 * early_median(sizes[: EARLY // 2])) or 1.0


def early_median(values: Array) -> float:
    early = np.sort(values[np.isfinite(values)][:EARLY])
    return float(early[len(early) // 2]) if len(early) else 0.0
