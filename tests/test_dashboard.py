"""Both dashboards, in a real browser."""

import json
import subprocess
import urllib.request
from contextlib import contextmanager

import numpy as np
import optuna
import pytest
from optuna_dashboard import get_note, save_note

from optuna_statfilter.dashboard import DashboardCallback, callback
from real_parts import COMMAND, free_port, listening, need, wait_until

NAME = "<b>x</b>"


def add(study, value, constraint, callbacks=()):
    def function(trial):
        trial.suggest_float("a:b", 0, 1), trial.suggest_float("<i>y</i>", 0, 1)
        if constraint is not None:
            trial.set_constraint(NAME, constraint)
        return value

    study.optimize(function, n_trials=1, callbacks=callbacks)


def make_study(storage, callbacks=()):
    """The lowest values are infeasible or unmeasured; trial 3 is the best feasible one."""
    study = optuna.create_study(
        study_name=NAME, storage=storage, sampler=optuna.samplers.RandomSampler(0)
    )
    for value, constraint in [(1, 13), (7, -1), (2, np.inf), (4.25, -0.5), (3, None), (9, -np.inf)]:
        add(study, value, constraint, callbacks)
    return study


@contextmanager
def serving(*command):
    port = free_port()
    with subprocess.Popen([*command, "--port", str(port)], stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: listening(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture
def page(program):
    with need("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_page(viewport={"width": 1500, "height": 1000})
        page.set_default_timeout(60_000)
        # The page asks for web fonts; nothing may leave this machine.
        page.route(lambda url: not url.startswith("http://127.0.0.1"), lambda route: route.abort())
        yield page
        browser.close()


def panel(page, name):
    return page.locator(f"[id$='statfilter-{name}']")


def test_our_dashboard_names_the_best_feasible_trial_and_writes_nothing(page, tmp_path):
    storage = f"sqlite:///{tmp_path}/s.db"
    study = make_study(storage)
    stored = (tmp_path / "s.db").read_bytes()
    with serving(COMMAND, "dashboard", storage) as url:
        page.goto(f"{url}/dashboard/studies/1")
        page.get_by_text("Best Trial (number=3)").wait_for()
        panel(page, "best").get_by_text("Trial 3: 4.25").wait_for()
        assert "<i>y</i> =" in panel(page, "best").text_content()
        panel(page, "constraints").get_by_text(f"margin of {NAME}").first.wait_for()
        panel(page, "correlation").get_by_text(NAME).first.wait_for()
        panel(page, "surrogate").get_by_text("a:b").first.wait_for()
        for name in ("filter", "progress"):
            panel(page, name).locator(".point").first.wait_for()
        page.get_by_text("Infeasible", exact=True).first.wait_for()
        assert (tmp_path / "s.db").read_bytes() == stored

        add(study, 3.5, -0.1)
        page.get_by_text("Best Trial (number=6)").wait_for()
        panel(page, "best").get_by_text("Trial 6: 3.5").wait_for()


def test_the_callback_names_it_in_the_stock_dashboard(page, tmp_path):
    storage, callbacks = f"sqlite:///{tmp_path}/s.db", [DashboardCallback()]
    study = make_study(storage, callbacks)
    save_note(study, "my own note")
    with serving(COMMAND.with_name("optuna-dashboard"), storage) as url:
        page.goto(f"{url}/dashboard/studies/1")
        panel(page, "best").get_by_text("Trial 3: 4.25").wait_for()
        assert "<i>y</i> =" in panel(page, "best").text_content()
        panel(page, "filter").locator(".point").first.wait_for()
        add(study, 3.5, -0.1, callbacks)
        panel(page, "best").get_by_text("Trial 6: 3.5").wait_for()
    assert get_note(study) == "my own note"


def test_fronts_journals_and_studies_with_nothing_feasible(tmp_path):
    path = str(tmp_path / "s.journal")
    storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(path))
    add(optuna.create_study(storage=storage), 1.0, 2.0)
    front = optuna.create_study(storage=storage, directions=["minimize"] * 2)
    for values, constraint in [((1, 3), -1), ((0, 0), 1), ((3, 1), 0), ((4, 4), -1)]:
        add(front, values, constraint)
    with serving(COMMAND, "dashboard", path) as url:
        blocked, several = (
            json.load(
                urllib.request.urlopen(f"{url}/api/studies/{query}"), parse_constant=pytest.fail
            )
            for query in ("0", "1?after=3")
        )
    assert blocked["best_trials"] == [] and blocked["trials"][0]["constraints"] == [2]
    assert [trial["number"] for trial in several["best_trials"]] == [0, 2]
    assert [trial["number"] for trial in several["trials"]] == [3]


def test_a_failing_callback_never_stops_the_study(monkeypatch, logged):
    monkeypatch.setattr(callback, "save_plotly_graph_object", None)
    assert len(make_study(None, [DashboardCallback()]).trials) == 6
    assert len(logged) == 1


def test_the_callback_is_throttled(monkeypatch):
    saved = []
    monkeypatch.setattr(
        callback,
        "save_plotly_graph_object",
        lambda *_, graph_object_id: saved.append(graph_object_id),
    )
    clock = iter(range(1000))
    monkeypatch.setattr(callback, "monotonic", lambda: next(clock))
    make_study(None, [DashboardCallback()])
    assert saved.count(callback.FILTER) == 1 and saved.count(callback.HEADLINE) == 3
