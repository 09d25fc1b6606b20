"""SciPy's L-BFGS-B on many problems at once, under a fixed budget of evaluations."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from greenlet import getcurrent, greenlet
from scipy.optimize import fmin_l_bfgs_b

from optuna_statfilter.problem.observations import Array

_FLAT = 2e-3  # of the first gradient


def descend(
    loss: Callable[[Array, Array], tuple[Array, Array]],
    starts: Array,
    bounds: tuple[Array, Array],
    unit: Array | float,
    evaluations: int,
) -> tuple[Array, Array]:
    """The lowest points ``(B, p)`` and losses ``(B,)`` met on the way down from ``starts``.

    Each problem has a solver of its own, which pauses when it needs a value. That lets one call of
    ``loss`` serve them all, and at these sizes a batch costs little more than a single problem.

    Args:
        loss: Values and gradients, given the points and rows of the problems still descending.
        unit: The natural length of a step along each coordinate.
    """
    box, ask = (np.column_stack(bounds) / np.reshape(unit, (-1, 1))).tolist(), getcurrent().switch

    def solve(start: Array) -> None:
        fmin_l_bfgs_b(ask, start, bounds=box, pgtol=_FLAT)

    solvers = [greenlet(solve) for _ in starts]
    wanted = {row: solver.switch(starts[row] / unit) for row, solver in enumerate(solvers)}
    best, lowest, size = starts.copy(), np.full(len(starts), np.inf), np.ones(len(starts))
    try:
        for spent in range(1, evaluations + 1):
            rows, x = np.array(list(wanted)), np.array(list(wanted.values())) * unit
            values, gradients = loss(x, rows)
            gradients = gradients * unit
            lower = values < lowest[rows]
            best[rows[lower]], lowest[rows[lower]] = x[lower], values[lower]
            if spent == 1:
                # Within bounds, L-BFGS-B's first step is as long as the gradient.
                size = np.maximum(np.linalg.norm(gradients, axis=1), 1)
            if spent == evaluations or not np.isfinite(gradients).all():
                break
            replies = zip(rows, values / size[rows], gradients / size[rows, None], strict=True)
            wanted = {row: solvers[row].switch((value, slope)) for row, value, slope in replies}
            if not (wanted := {row: z for row, z in wanted.items() if z is not None}):
                break
    finally:
        for solver in solvers:
            solver.throw()
    return best, lowest
