"""Panels for the stock dashboard, saved in the study."""

from __future__ import annotations

from time import monotonic, perf_counter

import optuna
from optuna import Study
from optuna.trial import FrozenTrial
from optuna_dashboard import save_plotly_graph_object

from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.answer import Answer, find_answer, noise_note
from optuna_statfilter.runtime import isolated
from optuna_statfilter.study.results import Results
from optuna_statfilter.visualization import measured

_logger = optuna.logging.get_logger(f"optuna.{__name__}")
_MOST_POINTS = 100
_REST = 100  # times the cost of the last drawing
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
        self._exact_until: dict[str, tuple[int, float]] = {}  # a count of trials, and a time

    def __call__(self, study: Study, trial: FrozenTrial) -> None:
        try:
            # One thread at a time, since a figure is saved in several pieces.
            with isolated():
                self._draw(study)
        except Exception as error:  # a picture is never worth a study
            if not self._complained:
                self._complained = True
                _logger.warning(f"The dashboard panels could not be saved: {error!r}")

    def _answer(self, results: Results) -> Answer:
        """Judging noise takes a model, so a study that showed none is judged again less often."""
        count, start = len(results.trials), perf_counter()
        trials, due = self._exact_until.get(results.study_name, (0, 0.0))
        if count < trials and start < due:
            return find_answer(results, None)
        answer = find_answer(results, analysis := Analysis.of(results))
        if analysis and results.feasible.any():
            due = start + _REST * (perf_counter() - start)
            self._exact_until[results.study_name] = 0 if answer.noisy else 2 * count, due
        return answer

    def _draw(self, study: Study) -> None:
        results, name = Results(study), study.study_name
        answer = self._answer(results)
        news = (
            answer.rows.tolist(),
            answer.nearest_miss(),
            noise_note(answer.noisy, answer.least_probability()),
        )
        if news != self._named.get(name):
            figure = measured.headline_figure(answer)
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
