"""Finite differences in one batch.

That is cheaper than autograd at these sizes, and it reaches through the user's known functions too.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from optuna_statfilter.problem.domain import Box
from optuna_statfilter.problem.observations import Array


def slopes(
    function: Callable[[Array], Array], x: Array, box: Box, moving: Array, step: Array
) -> tuple[Array, Array]:
    """Values ``(N, o)`` and derivatives ``(N, moving, o)`` at ``x (N, d)``."""
    count = len(moving)
    steps = np.where(x[:, moving] + step > box.high[moving], -step, step)
    points = np.repeat(x[:, None], count + 1, axis=1)
    points[:, np.arange(1, count + 1), moving] += steps
    values = function(points.reshape(-1, x.shape[1])).reshape(len(x), count + 1, -1)
    return values[:, 0], (values[:, 1:] - values[:, :1]) / steps[..., None]
