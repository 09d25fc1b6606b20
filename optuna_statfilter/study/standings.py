"""What a running trial has to beat, and its chance of doing so."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from optuna_statfilter.problem.boxes import undominated
from optuna_statfilter.problem.curves import Forecast
from optuna_statfilter.problem.limits import LimitError
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.study import constants
from optuna_statfilter.study.pruning import Curves, Key, Reports, coordinates
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.space import Space, infer_distributions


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
        self._reached = np.where(results.complete, np.inf, -np.inf)
        running = [row for row, trial in enumerate(trials) if trial.state == TrialState.RUNNING]
        for i in range(len(results.signs)) if running else ():
            self._f[running, i] = self._curves.estimates(i, running)[0][running]
            for row in self._curves.unfinished.get(i, {}).keys() & running:
                self._reached[row] = self._curves.unfinished[i][row].steps[-1]

    def is_lost(self, key: Key, reports: Reports) -> bool:
        """Return whether a run whose last report is NaN will stay so."""
        complete = np.flatnonzero(self._results.complete)
        others = [own[key] for row in complete if key in (own := self._curves.reports[row])]
        if any(np.isnan(other.values).any() for other in others):
            return False
        finite = np.flatnonzero(np.isfinite(reports.values))
        lost = len(reports.values) - 1 - finite.max(initial=-1)
        return bool(others) or lost >= constants.LOST_REPORTS

    def hopeless(
        self,
        trial: FrozenTrial,
        reports: Mapping[Key, Reports],
        allowed: Mapping[str, float],
        ignored: Collection[int],
    ) -> dict[Key, Forecast]:
        """Return the trial's forecasts if its chance does not pay for going on; else nothing.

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
            return {}

        def chance_below(key: Key, bar: Array) -> Array:
            if key not in forecasts:
                return np.where(bar > -np.inf, 1.0, 0.0)
            return np.where(paces[key] < bar, 1.0, forecasts[key].chance_below(bar))

        step = max(own.steps[-1] for own in reports.values())
        rivals = (self._reached >= step) & ~np.isin(self._numbers, [*ignored, trial.number])
        names, c = self._results.table.names, self._results.table.c
        within = (c <= [allowed.get(name, 0) for name in names]).all(axis=1)
        boxes = undominated(self._f[rivals & within & ~np.isnan(self._f).any(axis=1)])
        sides = [np.diff(chance_below(i, boxes[..., i])) for i in range(boxes.shape[2])]
        chance = np.prod(sides, axis=0).sum()
        for name in forecasts.keys() & names:
            # Until a trial is feasible, the filter accepts one that is violated less.
            least = np.nanmin(c[self._results.complete, names.index(name)], initial=np.inf)
            chance *= chance_below(name, np.array(max(allowed[name], least)))[0]
        length = max(forecast.length[0] for forecast in forecasts.values())
        at_stake = min(length - count, constants.STEPS_AHEAD * count) / length
        return forecasts if chance < constants.WORTH_A_TRAINING * at_stake else {}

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
