"""What each constraint costs: its Lagrange multiplier on the surrogate."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import torch

from optuna_statfilter.acquisition.entries import violations
from optuna_statfilter.optim.refine import solve_surrogate
from optuna_statfilter.problem.domain import Box
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.constants import (
    AT_LIMIT,
    CLEARLY,
    PENALTY_SPREADS,
    PRICE_REACH,
    RELAXATIONS,
)
from optuna_statfilter.runtime import isolated
from optuna_statfilter.strategies.state import Cache


class Price(NamedTuple):
    """The objective's improvement per unit that a limit is relaxed; None if it cannot be told."""

    gain: float | None
    sd: float | None


class _Neighbourhood:
    """The surrogate near the best trial."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis = _without_penalties(analysis)
        centre = analysis.centre
        self.moving = analysis.domain.movable(centre, ~analysis.state.categorical)
        self._box = Box(np.maximum(centre - PRICE_REACH, 0), np.minimum(centre + PRICE_REACH, 1))

    def solve(self, start: Array, slack: torch.Tensor | float = 0.0) -> Array:
        surrogate, box = self.analysis.surrogate, self._box
        return solve_surrogate(
            surrogate, lambda p: p.mean[..., 0], start, box, self.moving, 0.0, slack
        )

    @cached_property
    def optimum(self) -> Array:
        return self.solve(self.solve(self.analysis.centre))


@lru_cache(maxsize=1)
def _neighbourhood(analysis: Analysis) -> _Neighbourhood:
    return _Neighbourhood(analysis)


def binding_constraints(analysis: Analysis) -> dict[str, Price]:
    """Solve the surrogate near the best trial, then again with each active limit relaxed."""
    near = _neighbourhood(analysis)
    analysis, solve = near.analysis, near.solve
    surrogate, model, outputs = analysis.surrogate, analysis.model, analysis.observations.outputs
    if not len(near.moving):
        return {}
    prices = {}
    with isolated():
        optimum = near.optimum
        values = surrogate.at(optimum[None]).median()[0].tolist()
        for j, (output, value) in enumerate(zip(outputs, values, strict=True)):
            if j == 0 or min(-value, value - output.lower) > AT_LIMIT:
                continue
            name, price = output.name, Price(None, None)
            for step in () if model.binary[j] else RELAXATIONS:
                slack = step * torch.from_numpy(np.eye(len(outputs))[j])
                relaxed = solve(optimum, slack)
                gain, sd, moved = difference(analysis, np.array([optimum, relaxed]), j, step)
                # In a ripple of a rough objective, a small relaxation goes unused.
                if abs(moved) > step / 2:
                    # A second step shows how much the price changes along the first.
                    further = np.array([relaxed, solve(relaxed, 2 * slack)])
                    sd = math.hypot(sd, gain - difference(analysis, further, j, step)[0])
                    units = abs(outputs[0].scale) / (step * output.scale)
                    if moved < 0 and output.lower_name:
                        name, units = output.lower_name, units / output.lower_ratio
                    if gain > CLEARLY * sd:
                        price = Price(gain * units, sd * units)
                    break
            prices[name] = price
    return prices


def cost_of_tightening(analysis: Analysis, name: str, step: float) -> Price:
    """Return what the objective loses on the surrogate if limit ``name`` is tighter by ``step``."""
    near = _neighbourhood(analysis)
    outputs, surrogate = near.analysis.observations.outputs, near.analysis.surrogate
    for j in (j for j, output in enumerate(outputs) if j and output.name == name):
        with isolated():
            slack = -step / outputs[j].scale * torch.from_numpy(np.eye(len(outputs))[j])
            tighter = near.solve(near.solve(near.optimum, slack), slack)
            c = surrogate.at(tighter[None]).median()[0]
            over = torch.maximum(c, torch.from_numpy(near.analysis.observations.lower) - c) - slack
            pair = np.array([tighter, near.optimum])
            cost, sd, _ = difference(near.analysis, pair, j, step / outputs[j].scale)
        if over[1:].max() < AT_LIMIT and cost > CLEARLY * sd:
            return Price(cost * abs(outputs[0].scale), sd * abs(outputs[0].scale))
    return Price(None, None)


def price_on_the_curve(analysis: Analysis, best: int, j: int) -> tuple[int, Price] | None:
    """The nearest trial beyond limit ``j`` that beats row ``best`` by more than roughness could.

    Failing that, the best one beyond it, with no price.
    """
    results, model = analysis.results, analysis.model
    c, f = results.constraints.c[:, j], results.f[:, 0] * results.signs[0]
    rows = [row for row in results.curve(j).tolist() if c[row] > 0 and -np.inf < f[row] < f[best]]
    (offset, scale), data = analysis.observations.units[:, 0], analysis.observations
    warp = model.warp.select(slice(1))
    level = warp.forward(torch.from_numpy((results.f[best] - offset) / scale))
    step = warp.inverse(level + model.noise_sd()[0]) - warp.inverse(level)
    sd = math.sqrt(2) * abs(scale) * math.hypot(float(step), data.typical_sd[0])
    for row in rows:
        if f[best] - f[row] > CLEARLY * sd:
            return row, Price(float((f[best] - f[row]) / c[row]), float(sd / c[row]))
    return (rows[-1], Price(None, None)) if rows else None


def _without_penalties(analysis: Analysis) -> Analysis:
    """If no infeasible trial beats the best feasible one, their values may be penalties."""
    data = analysis.observations
    valued = np.isfinite(data.y[:, 0])
    beyond, within = valued & (violations(data) > 0), valued & data.feasible
    if not (beyond.any() and within.any()) or data.y[beyond, 0].min() < data.y[within, 0].min():
        return analysis
    # Beyond a distant limit a mild penalty does no harm, and the trials are needed for the slopes.
    best, c = data.y[within][data.y[within, 0].argmin(), 1:], data.y[:, 1:]
    lower, near = data.lower[1:], RELAXATIONS[-1]
    close = (c > 0) & (best > -near) | (c < lower) & (best < lower + near)
    steep = data.y[:, 0] > data.y[within, 0].max() + PENALTY_SPREADS * np.ptp(data.y[within, 0])
    beyond &= steep | close.any(axis=1)
    y = data.y.copy()
    y[beyond, 0] = np.nan
    state = replace(analysis.state, observations=replace(data, y=y), cache=Cache())
    return Analysis(analysis.results, analysis.space, state)


def difference(
    analysis: Analysis, pair: Array, j: int = 0, step: float = 1.0
) -> tuple[float, float, float]:
    """From ``pair[0]`` to ``pair[1]``: the objective's fall, its sd, and constraint j's rise."""
    model = analysis.model
    joint = model.forward(torch.from_numpy(analysis.domain.used(pair)))
    before, after = model.warp.inverse(joint.mean[None])[0]
    gain = max(float(before[0] - after[0]), 0.0)
    slope = (model.warp.inverse(joint.mean[None] + 1e-6) - model.warp.inverse(joint.mean[None]))[
        0
    ] / 1e-6
    # An error in the constraint's slope moves the gain as much as one in the objective's.
    weights = torch.zeros_like(slope)
    weights[:, j], weights[:, 0] = gain / step, 1.0
    weights = (weights * slope * slope.new_tensor([[1.0], [-1.0]])).flatten()
    variance = float(weights @ joint.covariance_matrix @ weights)
    return gain, max(variance, 0.0) ** 0.5, float(after[j] - before[j])
