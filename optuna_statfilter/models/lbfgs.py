"""Batched L-BFGS-B under a fixed budget of evaluations."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from botorch.optim.batched_lbfgs_b import fmin_l_bfgs_b_batched

from optuna_statfilter.problem.observations import Array


class _BudgetSpent(Exception):
    pass


def descend(
    loss: Callable[[Array, Array], tuple[Array, Array]],
    starts: Array,
    bounds: tuple[Array, Array],
    unit: Array | float,
    evaluations: int,
) -> tuple[Array, Array]:
    """The lowest points ``(B, p)`` and losses ``(B,)`` met on the way down from ``starts``.

    Args:
        loss: Values and gradients, given the points and rows of the problems still descending.
        unit: The natural length of a step along each coordinate.
    """
    best, lowest, spent = starts.copy(), np.full(len(starts), np.inf), 0
    size = np.ones(len(starts))

    def scaled_loss(z: Array, batch_indices: list[int]) -> tuple[Array, Array]:
        nonlocal spent
        rows, x = np.array(batch_indices), z * unit
        values, gradients = loss(x, rows)
        gradients = gradients * unit
        lower = values < lowest[rows]
        best[rows[lower]], lowest[rows[lower]] = x[lower], values[lower]
        if not spent:
            # Within bounds, L-BFGS-B's first step is as long as the gradient.
            size[:] = np.maximum(np.linalg.norm(gradients, axis=1), 1)
        spent += 1
        if spent == evaluations or not np.isfinite(gradients).all():
            raise _BudgetSpent
        return values / size[rows], gradients / size[rows, None]

    box = list(zip(bounds[0] / unit, bounds[1] / unit, strict=True))
    with suppress(_BudgetSpent):
        fmin_l_bfgs_b_batched(scaled_loss, starts / unit, box, pgtol=2e-3, pass_batch_indices=True)
    return best, lowest
