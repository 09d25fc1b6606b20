"""Move candidates uphill on the surrogate.

Slopes come from one batch of finite differences. That is cheaper than autograd at these sizes, and
it reaches through the user's known functions too.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from optuna_statfilter.models.lbfgs import descend
from optuna_statfilter.models.prediction import Prediction
from optuna_statfilter.optim.surrogate import Surrogate
from optuna_statfilter.problem.observations import Array

_FIRST_STEP = 0.3
_SQP_EVALUATIONS = 25
_CLIMB_EVALUATIONS = 12
_SETTLED = 1e-7


class _Finished(Exception):
    pass


class Box(NamedTuple):
    """Where refinement may go, and which coordinates it may move."""

    low: Array  # (d,)
    high: Array  # (d,)
    moving: Array  # indices


def slopes(
    function: Callable[[Array], Array], x: Array, box: Box, step: Array
) -> tuple[Array, Array]:
    """Values ``(N, o)`` and derivatives ``(N, moving, o)`` at ``x (N, d)``."""
    count = len(box.moving)
    steps = np.where(x[:, box.moving] + step > box.high[box.moving], -step, step)
    points = np.repeat(x[:, None], count + 1, axis=1)
    points[:, np.arange(1, count + 1), box.moving] += steps
    values = function(points.reshape(-1, x.shape[1])).reshape(len(x), count + 1, -1)
    return values[:, 0], (values[:, 1:] - values[:, :1]) / steps[..., None]


def solve_surrogate(
    surrogate: Surrogate,
    cost: Callable[[Prediction], Tensor],
    start: Array,
    box: Box,
    back_off: float,
    slack: Tensor | float = 0.0,
) -> Array:
    """SQP on ``min cost`` subject to ``mean_c + back_off sd_c <= slack``.

    Near an optimum the acceptable points form a sliver between constraints, which neither random
    candidates nor an unconstrained climb can find.
    """
    domain, model, k = surrogate.domain, surrogate.model, surrogate.model.n_objectives
    banded = model.lower.isfinite()
    top = model.warp.forward(torch.zeros_like(model.lower) + slack)
    bottom = model.warp.forward(model.lower - slack)[..., banded]
    # In a narrow band the safest place is the middle.
    widest = torch.full_like(top, np.inf)
    widest[..., banded] = (top[..., banded] - bottom) / 2.001

    def terms(x: Array) -> Array:
        prediction = surrogate.predict(x)
        mean, margin = prediction.mean, (back_off * prediction.sd).minimum(widest)
        parts = [cost(prediction)[..., None], (mean + margin - top)[..., k:]]
        if bottom.numel():
            parts.append(bottom - (mean - margin)[..., banded])
        columns = torch.cat(parts, dim=-1).mean(dim=0).numpy()
        if domain.rules:
            columns = np.hstack(
                [columns, np.nan_to_num(domain.rules(x), nan=1, posinf=1, neginf=-1)]
            )
        return columns

    low, width = box.low[box.moving], (box.high - box.low)[box.moving]
    unit = _FIRST_STEP * width

    def place(z: Array) -> Array:
        point = start.copy()
        point[box.moving] = low + np.clip(z * unit, 0, width)
        return point

    path: list[Array] = []
    evaluations = min(_SQP_EVALUATIONS, 8 + 3 * len(width))

    @lru_cache(maxsize=1)
    def linearise(z: bytes) -> tuple[Array, Array]:
        # SLSQP's own tests go on long after differences have become too noisy to help.
        path.append(np.frombuffer(z))
        if len(path) > evaluations or (
            len(path) > 1 and np.ptp(path[-2:], axis=0).max() < _SETTLED
        ):
            raise _Finished
        values, jacobian = slopes(terms, place(path[-1])[None], box, 3e-6 * width)
        return values[0], jacobian[0].T * unit

    z = np.clip(start[box.moving] - low, 0, width) / unit
    size = np.linalg.norm(linearise(z.tobytes())[1], axis=1)
    scale = 1 / np.maximum(size, 1e-4 * np.abs(linearise(z.tobytes())[0]) + 1e-9)
    limits = {
        "type": "ineq",
        "fun": lambda z: -(linearise(z.tobytes())[0] * scale)[1:] - 1e-9,
        "jac": lambda z: -(linearise(z.tobytes())[1] * scale[:, None])[1:],
    }

    with suppress(_Finished):
        minimize(
            lambda z: linearise(z.tobytes())[0][0] * scale[0],
            z,
            jac=lambda z: linearise(z.tobytes())[1][0] * scale[0],
            method="SLSQP",
            bounds=np.column_stack([np.zeros_like(width), width / unit]),
            constraints=[limits] if len(scale) > 1 else [],
            options={"ftol": 1e-7},
        )
    return place(path[-1]) if np.isfinite(path[-1]).all() else start


def climb(score: Callable[[Array], Array], starts: Array, box: Box, reach: float) -> Array:
    """L-BFGS-B on ``score`` from each of ``starts``, with first steps of about ``reach``."""
    points = starts.copy()

    def loss(moved: Array, rows: Array) -> tuple[Array, Array]:
        x = starts[rows]
        x[:, box.moving] = moved
        values, gradient = slopes(score, x, box, np.array(1e-4 * reach))
        return -values[:, 0], -gradient[..., 0]

    evaluations = min(_CLIMB_EVALUATIONS, 2 + 2 * len(box.moving))
    bounds = box.low[box.moving], box.high[box.moving]
    points[:, box.moving] = descend(loss, starts[:, box.moving], bounds, reach, evaluations)[0]
    return points
