"""Panels for the stock dashboard, saved in the study."""

from __future__ import annotations

from time import monotonic

import optuna
from optuna import Study
from optuna.trial import FrozenTrial
from optuna_dashboard import save_plotly_graph_object

from optuna_statfilter.runtime import isolated
from optuna_statfilter.study.results import Results
from optuna_statfilter.visualization import measured

_logger = optuna.logging.get_logger(f"optuna.{__name__}")
_MOST_POINTS = 100
_REST = 40  # times the cost of the last drawing
HEADLINE, FILTER, PROGRESS = (f"statfilter-{name}" for name in ("best", "filter", "progress"))


class DashboardCallback:
    """Show the best feasible trial, the filter and the progress in the stock optuna-dashboard.

    The best trial is saved whenever it changes. The two plots wait until their cost is a small
    share of the time that has passed, so with quick trials they lag a little.

    Example:
        >>> study.optimize(objective, n_trials=50, callbacks=[DashboardCallback()])
    """

    def __init__(self) -> None:
        self._named: dict[str, object] = {}
        self._due: dict[str, float] = {}
        self._complained = False

    def __call__(self, study: Study, trial: FrozenTrial) -> None:
        try:
            # One thread at a time, since a figure is saved in several pieces.
            with isolated():
                self._draw(study)
        except Exception as error:  # a picture is never worth a study
            if not self._complained:
                self._complained = True
                _logger.warning(f"The dashboard panels could not be saved: {error!r}")

    def _draw(self, study: Study) -> None:
        results, name = Results(study), study.study_name
        miss = results.nearest_miss()
        news = [trial.number for trial in results.front], miss and miss[0].number
        if news != self._named.get(name):
            figure = measured.headline_figure(results)
            save_plotly_graph_object(study, figure, graph_object_id=HEADLINE)
            self._named[name] = news
        if (start := monotonic()) >= self._due.get(name, 0):
            for panel, draw in (
                (FILTER, measured.filter_figure),
                (PROGRESS, measured.progress_figure),
            ):
                save_plotly_graph_object(
                    study, draw(results, most=_MOST_POINTS), graph_object_id=panel
                )
            self._due[name] = start + _REST * (monotonic() - start)
