"""What a running trial has to beat, and its chance of doing so."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from optuna_statfilter.problem.boxes import undominated
from optuna_statfilter.problem.curves import Forecast
from optuna_statfilter.problem.limits import LimitError
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.problem.scaling import early_median
from optuna_statfilter.study import constants
from optuna_statfilter.study.pruning import Curves, Key, Reports, coordinates
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.space import Space, infer_distributions


class Prospects(NamedTuple):
    """What a running trial can expect."""

    forecasts: dict[Key, Forecast]
    chance: float  # that the filter accepts it
    cost: float  # of going on until the forecast is much better, in whole trainings
    steps_left: int


class Standings:
    """The trials of ``results`` at one moment, with the running ones at their forecasts.

    Attributes:
        counts: How many reports each trial has made, by its number.
    """

    def __init__(self, results: Results) -> None:
        trials = results.finished
        try:
            self._space = Space(infer_distributions(trials))
        except LimitError:  # another sampler's study; its curves alone are still of use
            self._space = Space({})
        self._results, self._curves = results, Curves(trials, self._space, results.signs)
        self.counts = {
            trial.number: max((len(own.steps) for own in reports.values()), default=0)
            for trial, reports in zip(trials, self._curves.reports, strict=True)
        }
        self._numbers = np.array([trial.number for trial in trials], dtype=int)
        self._f = np.full((len(trials), len(results.signs)), np.nan)
        self._f[results.complete] = results.f * results.signs
        spreads = [early_median(np.abs(f - early_median(f))) for f in self._f.T]
        self._margin = constants.LEAST_GAIN * np.array(spreads)
        self._reached = np.where(results.complete, np.inf, -np.inf)
        for i in range(len(results.signs)):
            curves = self._curves.unfinished.get(i, {})
            running = [row for row in curves if trials[row].state == TrialState.RUNNING]
            if running and i in self._curves.models:
                found = self._curves.models[i].forecast([curves[row] for row in running])
                self._f[running, i] = found.quantile(0.5)
                self._reached[running] = [curves[row].steps[-1] for row in running]

    def is_lost(self, key: Key, reports: Reports) -> bool:
        """Return whether a run whose last report is NaN will stay so."""
        complete = np.flatnonzero(self._results.complete)
        others = [own[key] for row in complete if key in (own := self._curves.reports[row])]
        if any(np.isnan(other.values).any() for other in others):
            return False
        finite = np.flatnonzero(np.isfinite(reports.values))
        lost = len(reports.values) - 1 - finite.max(initial=-1)
        return bool(others) or lost >= constants.LOST_REPORTS

    def prospects(
        self,
        trial: FrozenTrial,
        reports: Mapping[Key, Reports],
        allowed: Mapping[str, float],
        ignored: Collection[int],
    ) -> Prospects | None:
        """Return those of a running ``trial``, or None if no curve of it has a forecast.

        Args:
            allowed: By how much it is taken to violate each constraint. So may its rivals.
            ignored: The numbers of running trials that are no rivals.
        """
        x, forecasts, paces = coordinates([trial], self._space)[0], {}, {}
        count = max(len(own.steps) for own in reports.values())
        for key, own in reports.items():
            model, curve = self._curves.models.get(key), own.curve(x)
            if model and curve and model.steps[0] <= curve.steps[-1] <= model.steps[-1]:
                forecasts[key] = model.forecast([curve])
                paces[key] = model.at_own_pace(curve, forecasts[key].length[0])
        if not forecasts:
            return None

        def chance_below(key: Key, bar: Array) -> Array:
            if key not in forecasts:
                return np.where(bar > -np.inf, 1.0, 0.0)
            return np.where(paces[key] < bar, 1.0, forecasts[key].chance_below(bar))

        step = max(own.steps[-1] for own in reports.values())
        names, c = self._results.table.names, self._results.table.c
        rivals = (c <= [allowed.get(name, 0) for name in names]).all(axis=1)
        rivals &= ~np.isnan(self._f).any(axis=1) & ~np.isin(self._numbers, [*ignored, trial.number])
        rivals &= self._reached >= step
        boxes = undominated(self._f[rivals] - self._margin)
        sides = [np.diff(chance_below(i, boxes[..., i])) for i in range(boxes.shape[2])]
        chance = np.prod(sides, axis=0).sum()
        # Running rivals are taken at their medians, but the best of them will end lower.
        chance /= (1 + (rivals & ~self._results.complete).sum()) ** constants.CROWDING
        for j, name in enumerate(names):
            if name not in forecasts:
                continue
            # Until a trial is feasible, the filter accepts one that is violated less.
            least = np.nanmin(c[self._results.complete, j], initial=np.inf)
            chance *= chance_below(name, np.array(max(allowed[name], least)))[0]
        length = max(forecast.length[0] for forecast in forecasts.values())
        longest = max(len(self._curves.models[key].steps) for key in forecasts)
        at_stake = min(length - count, constants.STEPS_AHEAD * count) / min(length, longest)
        return Prospects(forecasts, float(chance), min(at_stake, 1), int(length - count))

    def is_untested(self, forecasts: Mapping[Key, Forecast]) -> bool:
        """Return whether a forecast is among the most doubtful that a trial was pruned on."""
        return any(found.sd[0] >= self._doubtful.get(key, 0) for key, found in forecasts.items())

    @cached_property
    def _doubtful(self) -> dict[Key, float]:
        sds, trials = {}, self._results.finished
        for key, model in self._curves.models.items():
            curves = self._curves.unfinished[key]
            if pruned := [curves[row] for row in curves if trials[row].state == TrialState.PRUNED]:
                found = model.forecast(pruned[-constants.MOST_CURVES :]).sd
                sds[key] = float(np.quantile(found, constants.AUDIT_QUANTILE))
        return sds
