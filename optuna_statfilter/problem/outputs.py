"""Turn the values that trials reported into outputs that a GP can model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from optuna_statfilter.problem.constants import ABSURD_GAP, EARLY, MOST_GAIN, PENALTY_GAP
from optuna_statfilter.problem.observations import Array, Output
from optuna_statfilter.problem.scaling import early_median, typical_size

FAILURE = "(trial fails)"


def to_outputs(
    x: Array,
    f: Array,
    c: Array,
    failed: Array,
    objectives: Sequence[Output],
    constraints: Sequence[Output],
) -> tuple[Array, tuple[Output, ...]]:
    """The table ``y`` of `Observations` and its columns.

    Args:
        x: ``(n, d)`` the trials' points.
        f: ``(n, k)`` objective values as reported; NaN where there is none.
        c: ``(n, m)`` constraint values as reported; NaN where there is none.
        failed: ``(n,)`` trials that ended without a result.
        objectives: Their names, with a scale of -1 where they are maximised.
        constraints: Their names, with the lower ends of declared bands.
    """
    columns, outputs = [], []
    for values, output in zip(f.T, objectives, strict=True):
        values = _without_penalties(x, _without_outliers(values * output.scale, {1: PENALTY_GAP}))
        failed = failed | (values == np.inf)
        values = np.where(np.isinf(values), np.nan, values)
        offset = early_median(values)
        halves = values / 2 - offset / 2  # which cannot overflow
        half = max(typical_size(halves), -np.nanmin(halves, initial=0) / MOST_GAIN)
        half = min(half, np.finfo(float).max / 2)
        columns.append(halves / half)
        outputs.append(Output(output.name, 2 * half * output.scale, offset * output.scale))

    violated = np.zeros(len(f), dtype=bool)
    for values, output in zip(c.T, constraints, strict=True):
        values = _without_outliers(values, {1: ABSURD_GAP, -1: ABSURD_GAP})
        banded = output.lower > -np.inf
        # A smooth model cannot climb such a cliff; the failure output maps it instead.
        cliff = np.isinf(values) if banded else values == np.inf
        failed = failed | cliff
        values = np.where(cliff, np.nan, values)
        values = values if banded else _flat_sides_as_signs(values)
        violated |= (values > 0) | (values < output.lower)
        if not ((values == -np.inf).all() or np.isnan(values).all()):
            scale = typical_size(values)
            columns.append(values / scale)
            outputs.append(Output(output.name, scale, lower=min(output.lower / scale, -1e-12)))
    _merge_bands(columns, outputs, len(objectives))

    # A failure where a constraint is violated needs no second explanation.
    if (failed & ~violated).any():
        columns.append(np.where(failed, np.where(violated, np.nan, np.inf), -np.inf))
        outputs.append(Output(FAILURE))
    return np.column_stack(columns), tuple(outputs)


def _without_outliers(values: Array, gaps: dict[int, float]) -> Array:
    """Values such as 1e12 among ordinary ones stand for infinity.

    Args:
        gaps: For the high side (1) or the low one (-1), in spreads of the other values.
    """
    finite = values[np.isfinite(values)] / 2  # halved, so that differences cannot overflow
    distinct, first_seen = np.unique(finite, return_index=True)
    if len(distinct) < 4:
        return values
    # The earliest values are spread over the space; later ones may agree to many digits.
    early = np.sort(distinct[np.argsort(first_seen)[:7]])
    middle = len(early) // 2
    low, high = early[middle - 1], early[middle]
    if len(early) > 4:
        high = early[middle + 1]
    above, below = distinct[distinct >= high], distinct[distinct <= low][::-1]
    values = values.copy()
    for side, gap in gaps.items():
        run, far_end = (above, low) if side > 0 else (below, high)
        jumps = np.flatnonzero(np.abs(np.diff(run)) / gap > np.abs(run[:-1] - far_end))
        if len(jumps):
            values[(side * values / 2 > side * run[jumps[0]]) & (side * values > 0)] = side * np.inf
    return values


def _without_penalties(x: Array, values: Array) -> Array:
    """A bad value that different points share exactly is a penalty, and stands for infinity."""
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(levels) < 4 or counts.max() < 2:
        return values
    worse_half = np.arange(len(levels)) >= len(levels) // 2
    ties = np.flatnonzero((counts > 1) & worse_half)
    top = len(levels) - 1
    # Where other values tie too, the objective moves in steps, and only a cliff tells.
    cliff = levels[top] / 2 - levels[top - 1] / 2 > levels[top - 1] / 2 - levels[0] / 2
    if top in ties and cliff:
        ties = ties[-1:]
    if len(ties) != 1:
        return values
    rows = values == levels[ties[0]]
    points = len(np.unique(np.nan_to_num(x[rows], nan=-1.0), axis=0))
    return np.where(rows & (points >= (2 if ties[0] == top else 3)), np.inf, values)


def tells_only_the_sign(side: Array) -> bool:
    """Whether the values on one side of zero never vary, as those of a pass or a failure."""
    return bool(len(side) and (side == side[0]).all() and (len(side) > 1 or side[0] in (-1, 0, 1)))


def _flat_sides_as_signs(values: Array) -> Array:
    signs = values.copy()
    for side, rows in ((-1, values <= 0), (1, values > 0)):
        if tells_only_the_sign(values[rows]):
            signs[rows] = side * np.inf
    return signs


def _merge_bands(columns: list[Array], outputs: list[Output], first: int) -> None:
    """Merge each constraint that is a falling straight line of another into a band on that one."""
    i = first
    while i < len(columns) - 1:
        rows = np.isfinite(columns[i])
        upper = columns[i][rows]
        if outputs[i].lower == -np.inf and len(np.unique(upper[:EARLY])) >= 4:
            others = np.array(columns[i + 1 :])
            comparable = (np.isfinite(others) == rows).all(axis=1)
            comparable &= [other.lower == -np.inf for other in outputs[i + 1 :]]
            others = np.where(comparable[:, None], others[:, rows], 0.0)
            centred = upper - upper.mean()
            slopes = others @ centred / (centred @ centred)
            residuals = others - slopes[:, None] * upper
            intercepts = np.median(residuals, axis=1)
            straight = np.ptp(residuals, axis=1) < 1e-9 * np.ptp(others, axis=1)
            for j in np.flatnonzero(straight & (slopes < 0) & (intercepts < 1e-12))[:1]:
                lower = min(-intercepts[j] / slopes[j], -1e-12)
                other = outputs[i + 1 + j]
                ratio = -slopes[j] * other.scale / outputs[i].scale
                outputs[i] = replace(
                    outputs[i], lower=lower, lower_name=other.name, lower_ratio=ratio
                )
                del columns[i + 1 + j], outputs[i + 1 + j]
        i += 1
