"""Forecast a trial's final value from its parameters and the start of its learning curve.

The steps are cut at rungs, each some way beyond the last. A `Regression` for each rung predicts a
curve's change until the next one, from its level, its slope and its parameters. It learns from
every curve that crossed that rung, whether it completed, was pruned later or still runs. A forecast
chains the rungs that are left, and their doubts add up.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit
from scipy.stats import rankdata

from optuna_statfilter.problem import constants
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.problem.regression import Regression, similarity

_TINY = 1e-6  # on the scale of a forecast; it keeps the doubt about identical curves above 0


class Curve(NamedTuple):
    """One output of one trial, oriented to minimise."""

    steps: Array  # of its finite reports, in order
    values: Array
    final: float  # NaN unless the trial completed
    x: Array  # (d,) its parameters in the unit cube, with no NaN


class _Scale(NamedTuple):
    """Straight near the best value and logarithmic far from it, where diverged runs lie."""

    best: Array
    width: Array  # negative where higher is better

    def forward(self, values: Array | float) -> Array:
        return np.arcsinh((np.asarray(values) - self.best) / self.width)

    def inverse(self, z: Array) -> Array:
        return self.best + self.width * np.sinh(z.clip(-30, 30))


class Forecast(NamedTuple):
    """Student-t distributions of ``N`` final values, on a ``scale``."""

    mean: Array
    sd: Array
    length: Array  # the count of reports that one in ten of such trials exceeds
    scale: _Scale

    def quantile(self, level: float) -> Array:
        return self.scale.inverse(self.mean + self.sd * stdtrit(constants.CURVE_FREEDOM, level))

    def chance_below(self, bar: Array | float) -> Array:
        return stdtr(constants.CURVE_FREEDOM, (self.scale.forward(bar) - self.mean) / self.sd)


class CurveModel:
    """Fitted to ``curves``, whose reports have the direction ``sign``.

    Attributes:
        steps: Of the longest curve.
        finals: Of the completed curves, on the scale of a forecast.
    """

    def __init__(self, curves: Sequence[Curve], sign: float) -> None:
        self.steps = max((curve.steps for curve in curves), key=lambda steps: steps[-1])
        count = 2 + int(np.log(len(self.steps)) / constants.RUNG)
        self._places = np.unique(np.geomspace(1, len(self.steps), count).round().astype(int))
        self._reports, self._finals = _scales(curves, self.steps[self._places - 1], sign)
        self._x = np.array([curve.x for curve in curves])
        correlation, levels = similarity(self._x, self._x), self._levels(curves)
        finals = self._finals.forward(np.array([curve.final for curve in curves]))
        self.finals = finals[np.isfinite(finals)]
        self._complete, lengths = np.isfinite(finals), self.lengths(curves)

        def regression(
            rows: Array, features: Array, y: Array, sds: Array, fall: float = 0
        ) -> Regression:
            size = float(np.sqrt(np.square(y[rows]).mean() + fall**2)) + _TINY
            return Regression(correlation[rows][:, rows], features[rows], y[rows], sds, size)

        self._rungs = []
        for k, (here, there) in enumerate(zip(self._places, self._places[1:], strict=False)):
            rows = (lengths >= there) | self._complete & (lengths > here)
            change, sds = levels[:, k + 1] - levels[:, k], np.array(constants.CURVE_SLOPES)
            # A few curves may agree by chance, but the further they fall the more they may differ.
            fall = constants.CURVE_DOUBT * self._unchanged(np.zeros(1), k)[0]
            self._rungs.append((rows, regression(rows, _state(levels, k), change, sds, fall)))
        self._worst = np.where(lengths[:, None] >= self._places, levels, -np.inf).max(axis=0)
        self._spread = float(levels[:, 0].std())
        self._last = self._length = None
        if self._complete.any():
            # The objective may be another metric than the reports, or the best of them.
            last, sds = levels[:, -1:], np.array(constants.CURVE_SLOPES[:1])
            self._last = regression(self._complete, last, finals - last[:, 0], sds)
            self._typical = np.log(lengths[self._complete]).mean()
            offsets = np.log(lengths) - self._typical
            sds = np.full(self._x.shape[1], 5 * offsets[self._complete].std())
            self._length = regression(self._complete, self._x, offsets, sds)

    @classmethod
    def of(cls, curves: Sequence[Curve]) -> CurveModel | None:
        """Return None while the curves do not show in which direction the reports get better."""
        complete = [curve for curve in curves if np.isfinite(curve.final)]
        last, final = np.reshape([(c.values[-1], c.final) for c in complete], (-1, 2)).T
        if len(complete) > 2:
            agreement = np.cov(rankdata(last), rankdata(final), bias=True)
            return cls(curves, -1.0 if agreement[0, 1] < -0.5 * agreement[1, 1] else 1.0)
        improving = sum(np.sign(curve.values[0] - curve.values[-1]) for curve in curves) > 0
        return cls(curves, 1.0) if improving or (complete and (last == final).all()) else None

    def lengths(self, curves: Sequence[Curve]) -> Array:
        """Return ``(N,)`` how many of `steps` each curve has reached."""
        return np.searchsorted(self.steps, [curve.steps[-1] for curve in curves], side="right")

    def forecast(self, curves: Sequence[Curve]) -> Forecast:
        """Return the final values of ``curves`` that have not ended; NaN before the first rung."""
        x, levels = np.array([curve.x for curve in curves]), self._levels(curves)
        correlation, lengths = similarity(x, self._x), self.lengths(curves)
        going_on, length = self._survival(correlation, x, lengths)
        start, variance = self._places.searchsorted(lengths, "right") - 1, np.zeros(len(x))
        for k, (rows, regression) in enumerate(self._rungs):
            if not (own := np.flatnonzero(start <= k)).size:
                continue
            change, doubt = regression.predict(correlation[own][:, rows], _state(levels[own], k))
            p = going_on[own, k]
            ended = self._unchanged(levels[own, k], k)
            change += levels[own, k] - ended
            levels[own, k + 1] = ended + p * change
            carried = variance[own] * np.square(1 + p * regression.slopes[0])
            variance[own] = _added(carried, p * doubt + p * (1 - p) * change**2)
        mean = levels[:, -1]
        # Where a trial may run longer than any other has, any lead may shrink or grow.
        lead = np.hypot(mean, self._spread)
        variance = _added(variance, going_on[:, -1] * np.square(constants.UNSEEN_CHANGE * lead))
        if self._last:
            change, doubt = self._last.predict(correlation[:, self._complete], mean[:, None])
            mean, variance = mean + change, variance + doubt
        sd = np.sqrt(variance) + _TINY
        return Forecast(np.where(start < 0, np.nan, mean), sd, length, self._finals)

    def at_own_pace(self, curve: Curve, length: float) -> float:
        """Return the final value if ``curve`` goes on to ``length``, slowing as it has so far.

        The regressions know only the shapes that they have seen, and a slow starter may have
        another. Before it shows a pace, one that starts worse than all others may end anywhere.
        """
        if len(curve.steps) < 3:
            k = self._places.searchsorted(self.lengths([curve])[0], "right") - 1
            return -np.inf if self._levels([curve])[0, k] >= self._worst[k] else np.inf
        unit = (self.steps[-1] - self.steps[0]) / max(len(self.steps) - 1, 1) or 1.0
        rows = [(len(curve.steps) - 1) // 4, len(curve.steps) // 2, -1]
        t = (curve.steps[rows] - curve.steps[0]) / unit + 1
        values = (curve.values[rows] - self._reports.best[-1]) / self._reports.width[-1]
        before, now = -np.diff(values) / np.diff(t)
        if now <= 0:
            return np.inf
        middles = np.sqrt(t[1:] * t[:-1])
        slowing = np.log(max(before / now, 1.0)) / np.log(middles[1] / middles[0])
        # Until a trial completes, its rivals are forecast only as far as the longest curve.
        ahead = np.geomspace(t[-1], max(length if self._last else len(self.steps), t[-1]), 16)
        end = values[-1] - np.trapezoid(now * (ahead / middles[1]) ** -slowing, ahead)
        return float(self._finals.best + self._finals.width * end)

    def _levels(self, curves: Sequence[Curve]) -> Array:
        """Return ``(N, rungs)`` the curves' values, which stay level after their last report."""
        at = self.steps[self._places - 1]
        return self._reports.forward(np.array([np.interp(at, c.steps, c.values) for c in curves]))

    def _unchanged(self, levels: Array, k: int) -> Array:
        """Return the levels at the next rung of curves that keep their values from rung ``k``."""
        best, width = self._reports
        return _Scale(best[k + 1], width[k + 1]).forward(_Scale(best[k], width[k]).inverse(levels))

    def _survival(self, correlation: Array, x: Array, lengths: Array) -> tuple[Array, Array]:
        """Return ``(N, rungs)`` the chances of going beyond each rung, and `Forecast.length`."""
        if self._length is None:
            length = np.full(len(x), constants.UNSEEN_LENGTH * len(self.steps))
            return np.ones((len(x), len(self._places))), length
        offset, variance = self._length.predict(correlation[:, self._complete], x)
        centre, sd = (self._typical + offset)[:, None], np.sqrt(variance)[:, None]
        counts = np.column_stack([np.tile(self._places, (len(x), 1)), lengths])
        longer = stdtr(constants.CURVE_FREEDOM, (centre - np.log(counts + 0.5)) / sd)
        far = centre + sd * stdtrit(constants.CURVE_FREEDOM, 0.9)
        return (longer[:, :-1] / longer[:, -1:]).clip(max=1), np.exp(far[:, 0].clip(max=20)).round()


def _state(levels: Array, k: int) -> Array:
    """Return ``(N, 2)`` each curve's level and slope at rung ``k``."""
    return np.column_stack([levels[:, k], levels[:, k] - levels[:, max(k - 2, 0)]])


def _added(first: Array, second: Array) -> Array:
    """Return the variance of a sum of two rungs' errors, which are correlated."""
    return first + second + 2 * constants.CURVE_PERSISTENCE * np.sqrt(first * second)


def _scales(curves: Sequence[Curve], at: Array, sign: float) -> tuple[_Scale, _Scale]:
    """Return the scale of the reports at each rung, and that of the final values.

    Reports are measured from the curve that ends best, so a lead that lasts keeps its level. The
    final values may be another metric.
    """
    longest = [curve for curve in curves if curve.steps[-1] >= at[-1]]
    known = [curve for curve in curves if np.isfinite(curve.final)] or longest
    values = np.array([np.interp(at, curve.steps, curve.values) for curve in known])
    last, final = values[:, -1], np.array([curve.final for curve in known])
    best, final = values[(sign * last).argmin()], np.where(np.isnan(final), last, final)
    least = constants.CURVE_WIDTH * np.ptp(best) or 1.0
    width = np.maximum(np.median(np.abs(values - best), axis=0), least)
    units = np.ptp(final) / np.ptp(last) if np.ptp(last) and np.ptp(final) else 1.0
    return _Scale(best, sign * width), _Scale(final.min(), width[-1] * units)
