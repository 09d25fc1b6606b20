"""The real optuna-dashboard, with its view of each study corrected on the way to the browser."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import bottle
import numpy as np
import optuna
from optuna.storages import BaseStorage
from optuna_dashboard import wsgi

from optuna_statfilter.dashboard.callback import FILTER, HEADLINE, PROGRESS
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.answer import find_answer
from optuna_statfilter.study.opening import StorageError
from optuna_statfilter.study.results import Results
from optuna_statfilter.visualization import measured, modelled

_STUDY_ROUTE = "/api/studies/<study_id:int>"
_UNMEASURED = 1.0  # the page marks a trial infeasible where a value is positive


class ConstrainedView:
    """A Bottle plugin that marks infeasible trials, picks the best and adds our panels.

    It sits above the storage because the dashboard computes Pareto fronts for itself, and has no
    way to hear from a storage that no trial is best.
    """

    api = 2

    def __init__(self, storage: BaseStorage) -> None:
        self._storage = storage
        self._views: dict[int, tuple[object, list[int], dict[str, str]]] = {}

    def apply(self, callback: Callable[..., Any], route: bottle.Route) -> Callable[..., Any]:
        if (route.method, route.rule) != ("GET", _STUDY_ROUTE):
            return callback

        def corrected(study_id: int) -> Any:
            # The page asks only for new trials, but the best may be an old one.
            after = bottle.request.query.pop("after", "0")
            detail = callback(study_id=study_id)
            if "trials" in detail:
                self._correct(study_id, detail)
                detail["trials"] = detail["trials"][int(after) if after.isdecimal() else 0 :]
            return detail

        return corrected

    def _correct(self, study_id: int, detail: dict[str, Any]) -> None:
        study = optuna.load_study(study_name=detail["name"], storage=self._storage)
        # The dashboard caches trials for some seconds; show the same moment throughout.
        shown = {trial["number"]: trial for trial in detail["trials"]}
        settled = {n for n, trial in shown.items() if trial["state"] not in ("Running", "Waiting")}
        results = Results(
            study, [t for t in study.get_trials(deepcopy=False) if t.number in settled]
        )
        for number, values in zip(results.numbers.tolist(), results.constraints.c, strict=True):
            shown[number]["constraints"] = np.nan_to_num(values, nan=_UNMEASURED).tolist()
        for number in shown.keys() - set(results.numbers.tolist()):
            shown[number]["constraints"] = []

        moment = detail["name"], len(settled), results.revisions, results.constraints.c.tobytes()
        if self._views.get(study_id, (None,))[0] != moment:
            self._views[study_id] = moment, *_view(results)
        _, best, panels = self._views[study_id]
        if not detail["is_preferential"]:
            detail["best_trials"] = [shown[number] for number in best]
        others = [graph for graph in detail["plotly_graph_objects"] if graph["id"] not in panels]
        ours = [{"id": name, "graph_object": figure} for name, figure in panels.items()]
        detail["plotly_graph_objects"] = ours + others


def _view(results: Results) -> tuple[list[int], dict[str, str]]:
    """The numbers of the best trials, and our panels."""
    analysis = Analysis.of(results)
    answer = find_answer(results, analysis)
    figures = {
        HEADLINE: measured.headline_figure(answer),
        FILTER: measured.filter_figure(results),
        PROGRESS: measured.progress_figure(results),
        "statfilter-surrogate": modelled.surrogate_figure(analysis),
        "statfilter-constraints": measured.constraints_figure(results),
        "statfilter-correlation": modelled.correlation_figure(analysis),
    }
    panels = {name: figure.to_json() for name, figure in figures.items()}
    return [trial.number for trial in answer.best], panels


def create_app(storage: BaseStorage) -> Any:
    app: Any = wsgi(storage)
    app.install(ConstrainedView(storage))
    return app


def serve(storage: BaseStorage, host: str, port: int) -> None:
    try:
        print(f"Dashboard at http://{host}:{port}/ (Ctrl-C stops it)", flush=True)
        bottle.run(create_app(storage), host=host, port=port, quiet=True)
    except (OSError, OverflowError) as error:
        raise StorageError(
            f"Cannot listen on {host}:{port}: {error}. Try another --port."
        ) from error
