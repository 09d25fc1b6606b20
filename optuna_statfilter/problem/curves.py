"""Forecast a trial's final value from the start of its learning curve.

The steps are cut at rungs, each some way beyond the last. Going backwards, the forecast at a rung
is a regression of the next rung's forecast on a curve's level and slope. So a pruned trial informs
every rung that it passed, and each rung's doubt adds to that of the later ones.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr
from scipy.stats import rankdata

from optuna_statfilter.problem import constants
from optuna_statfilter.problem.observations import Array


class Curve(NamedTuple):
    """Finite reports in the order of their steps, and the objective; NaN unless it completed."""

    steps: Array
    values: Array
    final: float


class _Scale(NamedTuple):
    """Straight near the best value and logarithmic far from it, where diverged runs lie."""

    best: float
    width: float  # negative where higher is better

    def forward(self, values: Array | float) -> Array:
        return np.arcsinh((np.asarray(values) - self.best) / self.width)

    def inverse(self, z: Array) -> Array:
        return self.best + self.width * np.sinh(z.clip(-30, 30))


class _Rung(NamedTuple):
    weights: Array  # (3,) of 1, the level and the slope
    covariance: Array  # (3, 3) of those
    variance: float  # of the final value about the forecast
    freedom: float
    signal: float  # the variance of the forecasts among the trials that got this far


class CurveModel:
    """Fitted to ``curves``, at least one of which completed; both are oriented to minimise."""

    def __init__(self, curves: Sequence[Curve]) -> None:
        finals = np.array([curve.final for curve in curves])
        complete = [curve for curve in curves if np.isfinite(curve.final)]
        self.count = len(complete)
        self.steps = max((curve.steps for curve in complete), key=lambda steps: steps[-1])
        places = np.geomspace(1, len(self.steps), 2 + int(np.log(len(self.steps)) / constants.RUNG))
        self._at = self.steps[np.unique(places.round().astype(int)) - 1]
        self._reports, self._finals = _scales(complete)

        features = np.array([self._features(curve) for curve in curves])  # (n, rungs, 3)
        reached = np.where(np.isfinite(finals), len(self._at), [self._rung(c) + 1 for c in curves])
        targets, known = self._finals.forward(finals), np.isfinite(finals)
        later = _Rung(np.array([0.0, 1.0, 0.0]), np.zeros((3, 3)), 0.0, np.inf, 0.0)
        self._rungs: list[_Rung] = []
        for k in reversed(range(len(self._at))):
            later = _regress(features[known, k], targets[known], later)
            targets, known = features[:, k] @ later.weights, reached > k
            self._rungs.insert(0, later._replace(signal=float(targets[known].var())))

    def estimate(self, curve: Curve) -> tuple[float, float]:
        """The final value, and its variance over that of such forecasts; NaN before any rung."""
        if (k := self._rung(curve)) < 0:
            return np.nan, np.inf
        mean, variance = self._forecast(curve, k)
        doubt = np.clip(variance / max(self._rungs[k].signal, 1e-300), *constants.DOUBTS)
        return float(self._finals.inverse(np.array(mean))), float(doubt)

    def chance_below(self, curve: Curve, bar: float) -> float:
        if (k := self._rung(curve)) < 0:
            return 1.0
        mean, variance = self._forecast(curve, k)
        z = (self._finals.forward(bar) - mean) / max(variance, 1e-300) ** 0.5
        return float(stdtr(self._rungs[k].freedom, z))

    def may_overtake(self, curve: Curve) -> bool:
        """Whether its own pace, slowing as it has so far, would end below every completed curve.

        The regression knows only the shapes that it has seen, and a slow starter may have another.
        """
        if len(curve.steps) < 3:
            return True
        unit = (self.steps[-1] - self.steps[0]) / max(len(self.steps) - 1, 1) or 1.0
        rows = [(len(curve.steps) - 1) // 4, len(curve.steps) // 2, -1]
        t = (curve.steps[rows] - curve.steps[0]) / unit + 1
        values = (curve.values[rows] - self._reports.best) / self._reports.width
        before, now = -np.diff(values) / np.diff(t)
        if now <= 0:
            return False
        middles = np.sqrt(t[1:] * t[:-1])
        slowing = np.log(max(before / now, 1.0)) / np.log(middles[1] / middles[0])
        ahead = np.linspace(t[-1], max((self.steps[-1] - curve.steps[0]) / unit + 1, t[-1]), 16)
        return bool(np.trapezoid(now * (ahead / middles[1]) ** -slowing, ahead) > values[-1])

    def remaining(self, step: float) -> float:
        """The share of a whole training that is left after ``step``."""
        return float((self.steps > step).mean())

    def _rung(self, curve: Curve) -> int:
        return int(np.searchsorted(self._at, curve.steps[-1], side="right")) - 1

    def _features(self, curve: Curve) -> Array:
        levels = self._reports.forward(np.interp(self._at, curve.steps, curve.values))
        earlier = levels[np.maximum(np.arange(len(levels)) - 2, 0)]
        return np.column_stack([np.ones_like(levels), levels, levels - earlier])

    def _forecast(self, curve: Curve, k: int) -> tuple[float, float]:
        features, rung = self._features(curve)[k], self._rungs[k]
        return features @ rung.weights, rung.variance + features @ rung.covariance @ features


def _scales(complete: Sequence[Curve]) -> tuple[_Scale, _Scale]:
    """Of the reports and of the objective, which may be another metric and run the other way."""
    first, last, final = np.array([(c.values[0], c.values[-1], c.final) for c in complete]).T
    agreement = np.cov(rankdata(last), rankdata(final), bias=True)
    sign = -1.0 if len(last) > 2 and agreement[0, 1] < -0.5 * agreement[1, 1] else 1.0
    best = sign * (sign * last).min()
    early = constants.CURVE_WIDTH * np.median(np.abs(first - best))
    width = max(np.median(np.abs(last - best)), early) or 1.0
    units = np.ptp(final) / np.ptp(last) if np.ptp(last) and np.ptp(final) else 1.0
    return _Scale(best, sign * width), _Scale(final.min(), width * units)


def _regress(features: Array, targets: Array, later: _Rung) -> _Rung:
    """Ridge regression towards the next rung's weights, with a variance that few curves widen."""
    change = targets - features @ later.weights
    pace = constants.CURVE_DOUBT**2 * np.square(change).mean()
    variance = pace + 1e-12
    for _ in range(3):
        precision = (
            np.diag(np.array(constants.CURVE_PRIOR) ** -2.0) + features.T @ features / variance
        )
        covariance = np.linalg.inv(precision + 1e-13 * precision.trace() * np.eye(3))
        shift = covariance @ features.T @ change / variance
        fitted = (features @ covariance * features).sum() / variance
        freedom = 1 + max(len(targets) - fitted, 0)
        variance = (pace + np.square(change - features @ shift).sum()) / freedom + 1e-12
    # Welch and Satterthwaite's degrees of freedom for a sum of variances.
    total = variance + later.variance
    freedom = total**2 / (variance**2 / freedom + later.variance**2 / later.freedom)
    # With few curves the weights miss what persists, so one rung's error foretells the next's.
    total += constants.CURVE_PERSISTENCE / len(targets) * (variance * later.variance) ** 0.5
    return _Rung(
        later.weights + shift, covariance + later.covariance, total, min(freedom, len(targets)), 0.0
    )
