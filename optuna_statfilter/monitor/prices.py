"""What each constraint costs: its Lagrange multiplier on the surrogate."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from optuna_statfilter.monitor.analysis import Analysis
from optuna_statfilter.records import Array
from optuna_statfilter.refine import Box, solve_surrogate
from optuna_statfilter.runtime import isolated

_REACH = 0.2  # of each range: the surrogate is trusted only near the best trial
_RELAXATION = 0.01  # of a constraint's typical size


class Price(NamedTuple):
    """The objective's improvement per unit that a limit is relaxed; None for pass/fail limits."""

    gain: float | None
    sd: float | None


def binding_constraints(analysis: Analysis) -> dict[str, Price]:
    """Solve the surrogate near the best trial, then again with each active limit relaxed."""
    surrogate, domain, centre = analysis.surrogate, analysis.domain, analysis.centre
    model, outputs = surrogate.model, analysis.observations.outputs
    used = ~np.isnan(domain.used(centre[None])[0])
    moving = np.flatnonzero(domain.free & used & ~analysis.situation.categorical)
    if not len(moving):
        return {}
    box = Box(np.maximum(centre - _REACH, 0), np.minimum(centre + _REACH, 1), moving)

    def solve(start: Array, slack: torch.Tensor | float = 0.0) -> Array:
        return solve_surrogate(surrogate, lambda p: p.mean[..., 0], start, box, 0.0, slack)

    prices = {}
    with isolated():
        optimum = solve(solve(centre))
        values = surrogate.predict(optimum[None]).median()[0].tolist()
        for j, (output, value) in enumerate(zip(outputs, values, strict=True)):
            if j == 0 or min(-value, value - output.lower) > _RELAXATION / 2:
                continue
            if model.binary[j]:
                prices[output.name] = Price(None, None)
                continue
            slack = _RELAXATION * torch.from_numpy(np.eye(len(outputs))[j])
            pair = np.array([optimum, solve(optimum, slack)])
            gain, sd, moved = _difference(analysis, pair, j)
            units = abs(outputs[0].scale) / (_RELAXATION * output.scale)
            if moved < 0 and output.lower_name:
                prices[output.lower_name] = Price(
                    gain * units / output.lower_ratio, sd * units / output.lower_ratio
                )
            else:
                prices[output.name] = Price(gain * units, sd * units)
    return prices


def _difference(analysis: Analysis, pair: Array, j: int) -> tuple[float, float, float]:
    """From ``pair[0]`` to ``pair[1]``: the objective's fall, its sd, and constraint j's rise."""
    model = analysis.surrogate.model
    joint = model.forward(torch.from_numpy(analysis.domain.used(pair)))
    before, after = model.warp.inverse(joint.mean[None])[0]
    gain = max(float(before[0] - after[0]), 0.0)
    slope = (model.warp.inverse(joint.mean[None] + 1e-6) - model.warp.inverse(joint.mean[None]))[
        0
    ] / 1e-6
    # An error in the constraint's slope moves the gain as much as one in the objective's.
    weights = torch.zeros_like(slope)
    weights[:, 0], weights[:, j] = 1.0, gain / _RELAXATION
    weights = (weights * slope * slope.new_tensor([[1.0], [-1.0]])).flatten()
    variance = float(weights @ joint.covariance_matrix @ weights)
    return gain, max(variance, 0.0) ** 0.5, float(after[j] - before[j])
