"""The real optuna-dashboard, with its view of each study corrected on the way to the browser."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

import bottle
import optuna
from optuna.artifacts import FileSystemArtifactStore
from optuna.storages import BaseStorage
from optuna_dashboard import wsgi

from optuna_statfilter.dashboard.callback import FILTER, HEADLINE, PROGRESS
from optuna_statfilter.dashboard.marks import mark_csv, mark_trials, marks
from optuna_statfilter.study.opening import StorageError
from optuna_statfilter.study.results import Results
from optuna_statfilter.visualization.page import View, page

_SCRIPT = '<script defer src="/statfilter/banner.js" data-served="{}"></script></head>'


@dataclass
class _Opened:
    """A study, and the time before which a page that was served may show its trials wrongly."""

    identity: list[str]
    study: optuna.Study
    outdated: float
    moment: object = None
    view: View | None = None


class ConstrainedView:
    """A Bottle plugin that marks infeasible trials, picks the best and adds our panels.

    It sits above the storage because the dashboard computes Pareto fronts for itself, and has no
    way to hear from a storage that no trial is best.
    """

    api = 2

    def __init__(self, storage: BaseStorage, forget: Callable[[], None]) -> None:
        self._storage, self._forget = storage, forget
        self._opened: dict[int, _Opened] = {}
        self._lock, self._started = threading.RLock(), time.time()

    def apply(self, callback: Callable[..., Any], route: bottle.Route) -> Callable[..., Any]:
        corrections: dict[str, Callable[..., Any]] = {
            "/api/studies/<study_id:int>": self._detail,
            "/csv/<study_id:int>": self._csv,
            "/dashboard<:re:(/.*)?>": _with_banner,
        }
        correct = corrections.get(route.rule) if route.method == "GET" else _with_a_body
        return (lambda **arguments: correct(callback, **arguments)) if correct else callback

    def view(self, study_id: int) -> View:
        with self._lock:
            opened = self._open(study_id)
            results = Results(opened.study)
            states = [trial.state for trial in results.all_trials]
            moment = (
                states,
                results.revisions,
                results.table.c.tobytes(),
                results.table.limits.tobytes(),
            )
            if opened.view is None or moment != opened.moment:
                if opened.view and _contradicts(results, opened.view.results):
                    opened.outdated = time.time()
                opened.view, opened.moment = View(opened.study, results), moment
            return opened.view

    def answer(self, study_id: int) -> dict[str, Any]:
        with self._lock:
            view, outdated = self.view(study_id), self._opened[study_id].outdated
            return {"html": view.html, "marks": marks(view.results), "outdated": outdated}

    def _open(self, study_id: int) -> _Opened:
        """SQLite gives a deleted study's id to the next, which may even have the same name."""
        try:
            identity = [self._storage.get_study_name_from_id(study_id)]
        except KeyError:
            raise bottle.HTTPResponse(
                {"reason": f"study_id={study_id} is not found"}, 404
            ) from None
        with suppress(KeyError):
            first = self._storage.get_trial_id_from_study_id_trial_number(study_id, 0)
            identity.append(str(self._storage.get_trial(first).datetime_start))
        if study_id not in self._opened or self._opened[study_id].identity != identity:
            self._forget()
            study = optuna.load_study(study_name=identity[0], storage=self._storage)
            outdated = time.time() if study_id in self._opened else self._started
            self._opened[study_id] = _Opened(identity, study, outdated)
        return self._opened[study_id]

    def _detail(self, callback: Callable[..., Any], study_id: int) -> Any:
        # The page asks only for new trials, but the best may be an old one.
        after = bottle.request.query.pop("after", "0")
        with self._lock:
            view = self.view(study_id)
            detail = callback(study_id=study_id)
            if isinstance(detail, dict) and not _shows(detail, view.results):
                self._forget()  # it keeps trials for some seconds
                detail = callback(study_id=study_id)
            if not isinstance(detail, dict) or "trials" not in detail:
                return detail
            ours = [{"id": name, "graph_object": figure} for name, figure in view.figures.items()]
        mark_trials(detail, view.results)
        if not detail["is_preferential"]:
            detail["best_trials"] = [detail["trials"][trial.number] for trial in view.answer.best]
        graphs = detail["plotly_graph_objects"]
        others = [graph for graph in graphs if graph["id"] not in (HEADLINE, FILTER, PROGRESS)]
        detail["plotly_graph_objects"] = ours + others
        # A trial that has ended since would never be asked for again, and so never marked.
        ended = {trial.number for trial in view.results.finished}
        for trial in detail["trials"]:
            if trial["number"] not in ended and trial["state"] != "Waiting":
                trial["state"] = "Running"
        detail["trials"] = detail["trials"][int(after) if after.isdecimal() else 0 :]
        return detail

    def _csv(self, callback: Callable[..., Any], study_id: int) -> Any:
        text = callback(study_id=study_id)
        return mark_csv(text, self.view(study_id).results) if isinstance(text, str) else text


def _contradicts(now: Results, before: Results) -> bool:
    """Whether a trial has another mark than it had, or other columns or revised values."""
    shapes = [(results.constraint_names, results.revisions) for results in (now, before)]
    return shapes[0] != shapes[1] or not marks(before).items() <= marks(now).items()


def _shows(detail: dict[str, Any], results: Results) -> bool:
    states = {trial["number"]: trial["state"].upper() for trial in detail.get("trials", ())}
    return all(states.get(trial.number) == trial.state.name for trial in results.finished)


def _with_banner(callback: Callable[..., Any]) -> Any:
    for header in ("HTTP_IF_NONE_MATCH", "HTTP_IF_MODIFIED_SINCE", "HTTP_RANGE"):
        bottle.request.environ.pop(header, None)  # the browser may hold the stock page
    response = callback()
    if not response.body:
        return response
    with response.body as file:
        response.body = file.read().replace(b"</head>", _SCRIPT.format(time.time()).encode())
    for header in ("Content-Length", "ETag", "Last-Modified"):
        del response.headers[header]
    return response


def _with_a_body(callback: Callable[..., Any], **arguments: Any) -> Any:
    """The page reads JSON from every reply, and so shows "204 No Content" as a failure."""
    reply = callback(**arguments)
    if bottle.response.status_code == 204:
        bottle.response.status = 200
    return reply


def create_app(storage: BaseStorage, artifact_dir: str | None = None) -> Any:
    app: Any = wsgi(storage, FileSystemArtifactStore(artifact_dir) if artifact_dir else None)
    app.install(plugin := ConstrainedView(storage, app._inmemory_cache.clear))

    @app.get("/statfilter/banner.js")
    def banner() -> str:
        bottle.response.content_type = "text/javascript"
        return files(__package__).joinpath("banner.js").read_text(encoding="utf-8")

    @app.get("/statfilter/<study_id:int>")
    def own_page(study_id: int) -> str:
        return page([plugin.view(study_id)], f"/statfilter/{study_id}/content")

    @app.get("/statfilter/<study_id:int>/content")
    def content(study_id: int) -> dict[str, object]:
        return plugin.view(study_id).to_dict()

    app.get("/statfilter/<study_id:int>/answer")(plugin.answer)
    return app


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, *_: Any) -> None:
        """The page polls, so a line for each request would bury any error."""


def serve(
    storage: Callable[[], BaseStorage], host: str, port: int, artifact_dir: str | None = None
) -> None:
    """Serve what ``storage`` gives at each request, which for a sheet is new after every edit."""
    app_for, lock = lru_cache(maxsize=1)(create_app), threading.Lock()

    def app(environment: dict[str, Any], respond: Callable[..., Any]) -> Any:
        try:
            with lock:
                current = app_for(storage(), artifact_dir)
        except (ValueError, OSError) as error:  # a sheet may be saved with a mistake in it
            respond("503 Service Unavailable", [("Content-Type", "text/plain; charset=utf-8")])
            return [str(error).encode(errors="replace")]
        return current(environment, respond)

    app_for(storage(), artifact_dir)
    try:
        server = _Server((host, port), _QuietHandler)
    except (OSError, OverflowError) as error:
        raise StorageError(
            f"Cannot listen on {host}:{port}: {error}. Try another --port."
        ) from error
    server.set_app(app)
    print(f"Dashboard at http://{host}:{server.server_port}/ (Ctrl-C stops it)", flush=True)
    with server, suppress(KeyboardInterrupt):
        server.serve_forever()
