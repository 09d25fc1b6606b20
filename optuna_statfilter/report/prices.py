"""What each constraint costs: its Lagrange multiplier on the surrogate."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from optuna_statfilter.optim.refine import Box, solve_surrogate
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.runtime import isolated

_REACH = 0.2  # of each range: the surrogate is trusted only near the best trial
_RELAXATIONS = (0.01, 0.1)  # of a constraint's typical size
_AT_LIMIT = 0.005


class Price(NamedTuple):
    """The objective's improvement per unit that a limit is relaxed; None if it cannot be told."""

    gain: float | None
    sd: float | None


def binding_constraints(analysis: Analysis) -> dict[str, Price]:
    """Solve the surrogate near the best trial, then again with each active limit relaxed."""
    surrogate, domain, centre = analysis.surrogate, analysis.domain, analysis.centre
    model, outputs = surrogate.model, analysis.observations.outputs
    moving = domain.movable(centre, ~analysis.state.categorical)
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
            if j == 0 or min(-value, value - output.lower) > _AT_LIMIT:
                continue
            name, price = output.name, Price(None, None)
            for step in () if model.binary[j] else _RELAXATIONS:
                slack = step * torch.from_numpy(np.eye(len(outputs))[j])
                pair = np.array([optimum, solve(optimum, slack)])
                gain, sd, moved = _difference(analysis, pair, j, step)
                # In a ripple of a rough objective, a small relaxation goes unused.
                if abs(moved) > step / 2:
                    units = abs(outputs[0].scale) / (step * output.scale)
                    if moved < 0 and output.lower_name:
                        name, units = output.lower_name, units / output.lower_ratio
                    price = Price(gain * units, sd * units)
                    break
            prices[name] = price
    return prices


def _difference(analysis: Analysis, pair: Array, j: int, step: float) -> tuple[float, float, float]:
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
    weights[:, 0], weights[:, j] = 1.0, gain / step
    weights = (weights * slope * slope.new_tensor([[1.0], [-1.0]])).flatten()
    variance = float(weights @ joint.covariance_matrix @ weights)
    return gain, max(variance, 0.0) ** 0.5, float(after[j] - before[j])
