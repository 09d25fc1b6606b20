"""Move candidates uphill on the surrogate."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import numpy as np
import torch
from scipy.linalg import orth
from scipy.optimize import minimize
from torch import Tensor

from optuna_statfilter.models.interface import Prediction
from optuna_statfilter.models.lbfgs import descend
from optuna_statfilter.optim import constants
from optuna_statfilter.optim.projection import gradients
from optuna_statfilter.optim.slopes import slopes
from optuna_statfilter.optim.surrogate import DomainSurrogate
from optuna_statfilter.problem.domain import Box, Domain
from optuna_statfilter.problem.observations import Array


class _Finished(Exception):
    pass


def solve_surrogate(
    surrogate: DomainSurrogate,
    cost: Callable[[Prediction], Tensor],
    start: Array,
    box: Box,
    moving: Array,
    back_off: float,
    slack: Tensor | float = 0.0,
    settled: float = constants.SQP_SETTLED,
) -> Array:
    """SQP on ``min cost`` subject to ``mean_c + back_off sd_c <= slack``.

    Near an optimum the acceptable points form a sliver between constraints, which neither random
    candidates nor an unconstrained climb can find.
    """
    if not len(moving):
        return start
    domain, first = surrogate.domain, surrogate.at(start[None])
    k, banded = surrogate.n_objectives, first.lower.isfinite()
    top = first.warp.forward(torch.zeros_like(first.lower) + slack)
    bottom = first.warp.forward(first.lower - slack)[..., banded]
    # In a narrow band the safest place is the middle.
    widest = torch.full_like(top, np.inf)
    widest[..., banded] = (top[..., banded] - bottom) / 2.001

    known = _known_limits(domain, start)

    def terms(x: Array) -> Array:
        prediction = surrogate.at(x)
        mean, margin = prediction.mean, (back_off * prediction.sd).minimum(widest)
        parts = [cost(prediction)[..., None], (mean + margin - top)[..., k:]]
        if bottom.numel():
            parts.append(bottom - (mean - margin)[..., banded])
        columns = torch.cat(parts, dim=-1).mean(dim=0).numpy()
        return np.hstack([columns, known(x)]) if domain.rules or domain.ranges else columns

    low, width = box.low[moving], (box.high - box.low)[moving]
    unit = constants.FIRST_STEP * width

    def place(z: Array) -> Array:
        point = start.copy()
        point[moving] = low + np.clip(z * unit, 0, width)
        return point

    path: list[Array] = []
    evaluations = _budget(constants.SQP_EVALUATIONS, moving)

    @lru_cache(maxsize=1)
    def linearise(z: bytes) -> tuple[Array, Array]:
        # SLSQP's own tests go on long after differences have become too noisy to help.
        path.append(np.frombuffer(z))
        if len(path) > evaluations or (len(path) > 1 and np.ptp(path[-2:], axis=0).max() < settled):
            raise _Finished
        values, jacobian = slopes(terms, place(path[-1])[None], box, moving, 3e-6 * width)
        return values[0], jacobian[0].T * unit

    z = np.clip(start[moving] - low, 0, width) / unit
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


def _known_limits(domain: Domain, start: Array) -> Callable[[Array], Array]:
    """The rules and dependent ranges as smooth functions that are at most 0 where they are met.

    An equality may have a kink, so its tangent plane at ``start`` stands in for it. A counting rule
    has no slope, and is left to the repair.
    """
    kinds, normals = domain.rule_kinds, np.empty((0, domain.d))
    smooth = np.setdiff1d(np.arange(len(domain.rule_names)), [*kinds.equalities, *kinds.counting])
    if kinds.equalities:
        off_the_kink = start + 1e-4 * (np.sin(1 + np.arange(domain.d)) ** 2 - start)
        normals = gradients(domain, off_the_kink[None])[1][0, list(kinds.equalities)]
        normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
        normals = orth(normals.T, rcond=1e-3).T

    def limits(x: Array) -> Array:
        rules = domain.rules(x)[:, smooth] if domain.rules and len(smooth) else x[:, :0]
        rules, offsets = np.nan_to_num(rules, nan=1, posinf=1, neginf=-1), (x - start) @ normals.T
        return np.hstack([rules, offsets - 1e-8, -offsets - 1e-8, domain.beyond_ranges(x)])

    return limits


def climb(
    score: Callable[[Array], Array], starts: Array, box: Box, moving: Array, reach: float
) -> Array:
    """L-BFGS-B on ``score`` from each of ``starts``, with first steps of about ``reach``."""
    points = starts.copy()

    def loss(moved: Array, rows: Array) -> tuple[Array, Array]:
        x = starts[rows]
        x[:, moving] = moved
        values, gradient = slopes(score, x, box, moving, np.array(1e-4 * reach))
        return -values[:, 0], -gradient[..., 0]

    evaluations = _budget(constants.CLIMB_EVALUATIONS, moving)
    bounds = box.low[moving], box.high[moving]
    points[:, moving] = descend(loss, starts[:, moving], bounds, reach, evaluations)[0]
    return points


def _budget(evaluations: tuple[int, int, int], moving: Array) -> int:
    base, per_parameter, most = evaluations
    return min(base + per_parameter * len(moving), most)
