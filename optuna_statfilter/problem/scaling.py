"""Scales that settle early and ignore the clusters that a search makes later."""

from __future__ import annotations

import numpy as np

from optuna_statfilter.problem.constants import EARLY, LEAST_SCALE
from optuna_statfilter.problem.observations import Array


def typical_size(values: Array) -> float:
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return max(early_median(sizes), LEAST_SCALE * early_median(sizes[: EARLY // 2])) or 1.0


def early_median(values: Array) -> float:
    early = np.sort(values[np.isfinite(values)][:EARLY])
    return float(early[len(early) // 2]) if len(early) else 0.0
