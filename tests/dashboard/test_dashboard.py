"""Both dashboards, in a real browser."""

import csv
import json
import socket
import threading
import urllib.request
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import optuna
import pytest
from optuna_dashboard import get_note, save_note

from optuna_statfilter import constrain
from optuna_statfilter.cli import main
from optuna_statfilter.dashboard import DashboardCallback, callback
from optuna_statfilter.dashboard.server import _QuietHandler, _Server, create_app
from optuna_statfilter.study.opening import open_storage
from tests.support.real_parts import COMMAND, need, serving, wait_until
from tests.support.studies import (
    ask,
    bowl,
    objective,
    run,
)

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
def serving_here(url):
    """As the command does, but from a thread, which saves importing torch again."""
    with _Server(("127.0.0.1", 0), _QuietHandler) as server:
        server.set_app(create_app(open_storage(url)))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def tab(program):
    """One for all tests, so that the dashboard's script is compiled once."""
    # The page asks for web fonts; nothing may leave this machine.
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    flags.append("--disable-gpu")
    with need("playwright.sync_api").sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program("chromium"), args=flags)
        context = chromium.new_context()
        context.set_default_timeout(40_000)
        context.clock.install()
        yield context.new_page()


@pytest.fixture
def page(tab):
    tab.set_viewport_size({"width": 1500, "height": 1000})
    tab.emulate_media(color_scheme="light")
    yield tab
    tab.unroute_all()
    tab.goto("about:blank")


def poll(page):
    """Skip to the page's next request for news."""
    page.clock.fast_forward(11_000)


def panel(page, name):
    return page.locator(f"[id$='statfilter-{name}']")


def answer(page):
    return page.locator("#statfilter-answer")


LONG = "the size of the model in bytes, once it has been pruned, quantised and compressed"


def converging(trial):
    x, y = ask(trial)
    constrain(trial, "a loose one", x, at_most=0.99)
    constrain(trial, LONG, x + y, at_least=0.8)
    trial.set_user_attr("=name", "=1+1")
    return bowl(x, y)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """One server for many tests, each of which adds a study of its own."""
    folder = tmp_path_factory.mktemp("site")
    storage = f"sqlite:///{folder}/s.db"
    study = run(n_trials=0)
    study.enqueue_trial({"x": 0.3, "y": 0.3})
    study.optimize(converging, n_trials=36)
    optuna.copy_study(
        from_study_name=study.study_name, from_storage=study._storage, to_storage=storage
    )
    study = optuna.load_study(study_name=None, storage=storage)
    with serving(COMMAND, "dashboard", storage, "--artifact-dir", folder) as url:
        yield SimpleNamespace(url=url, storage=storage, study=study, folder=folder)


def visit(page, site, study, part=""):
    page.goto(f"{site.url}/dashboard/studies/{study._study_id}{part}")


def overprinted(page):
    """Pairs of labels in our figures that cover each other."""
    return page.evaluate(
        """() => [...document.querySelectorAll("[id*=statfilter-], [data-id]")].flatMap(plot => {
          const labels = [...plot.querySelectorAll("svg text")].filter(t => t.textContent);
          return labels.flatMap((a, i) => labels.slice(0, i).filter(b => {
            const [p, q] = [a, b].map(text => text.getBoundingClientRect());
            return Math.min(p.right, q.right) - Math.max(p.left, q.left) > 3
              && Math.min(p.bottom, q.bottom) - Math.max(p.top, q.top) > 4;
          }).map(b => [a.textContent, b.textContent]));
        })"""
    )


def test_the_first_screen_has_the_answer_at_any_width_and_in_the_dark(page, site):
    page.emulate_media(color_scheme="dark")
    visit(page, site, site.study)
    answer(page).get_by_text(f"Best feasible trial {site.study.best_trial.number}:").wait_for()
    first, second = answer(page).locator("tr:has(td)").all_inner_texts()
    assert (
        LONG in first
        and "\tbinding" in first
        and "by 0.08 improves the objective by 0.016 +/-" in first
    )
    assert "not binding" in second and "You can stop." in answer(page).inner_text()
    assert LONG[:30] in page.locator("[id*=statfilter-tradeoff] .gtitle").first.text_content()
    for width in (1024, 700):
        page.set_viewport_size({"width": width, "height": 800})
        page.reload()
        panel(page, "surrogate-0").locator(".point").first.wait_for()
        answer(page).wait_for()
        box = answer(page).bounding_box()
        assert box["y"] + box["height"] < 800 and box["x"] + box["width"] <= width
        assert not overprinted(page)
    paper = panel(page, "progress-0").locator(".main-svg").first
    assert paper.evaluate("svg => getComputedStyle(svg).backgroundColor") == "rgba(0, 0, 0, 0)"


def test_an_infeasible_trial_is_marked_wherever_trials_are_listed(page, site):
    visit(page, site, site.study, "/trials?numbers=0")
    assert page.locator("[data-statfilter=infeasible]").first.inner_text() == "Trial 0"
    page.get_by_text(f"constraint {LONG}").wait_for()
    page.get_by_text("feasibility infeasible").wait_for()
    visit(page, site, site.study, "/smartSelection")
    row = page.locator("tbody tr").first
    row.wait_for()
    assert "infeasible" in row.inner_text() and "0.6" in row.inner_text()


def test_the_csv_has_constraints_and_no_formula(site):
    text = urllib.request.urlopen(f"{site.url}/csv/1").read().decode()
    first = next(csv.DictReader(text.splitlines()))
    assert (first["Feasibility"], first[f"Constraint {LONG}"]) == ("infeasible", "0.6")
    assert first["UserAttribute =name"] == "'=1+1"


def test_the_csv_takes_a_long_user_attribute(site):
    study = optuna.create_study(storage=site.storage)
    study.add_trial(optuna.create_trial(value=1, user_attrs={"log": "x" * 200_000}))
    text = urllib.request.urlopen(f"{site.url}/csv/{study._study_id}").read().decode()
    assert text.rstrip().endswith("x" * 200_000 + ",feasible")


@pytest.mark.parametrize("path", ["/dashboard/studies/{}", "/statfilter/{}"])
def test_a_zoom_outlasts_new_trials(page, site, path):
    study = run(n_trials=8, study={"storage": site.storage})
    page.goto(site.url + path.format(study._study_id))
    plot = page.locator("[id$=progress-0], [data-id$=progress-0]")
    plot.locator(".point").first.wait_for()
    plot.locator("[data-attr=zoom][data-val=in]").dispatch_event("click")
    span = "plot => plot.layout.xaxis.range"
    zoomed = plot.evaluate(span)
    assert zoomed[1] - zoomed[0] < 6
    study.optimize(objective, n_trials=1)
    poll(page)
    page.wait_for_function(
        "plot => plot.data.some(t => t.x.includes(8))", arg=plot.element_handle()
    )
    assert plot.evaluate(span) == zoomed


@pytest.mark.parametrize("path", ["/dashboard/studies/{}", "/statfilter/{}"])
def test_a_zoom_into_a_trade_off_outlasts_a_change_of_its_range(page, site, path):
    study = optuna.create_study(storage=site.storage)
    study.add_trials(site.study.trials[:14])
    page.goto(site.url + path.format(study._study_id))
    plot = page.locator("[id$=tradeoff-1-0], [data-id$=tradeoff-1-0]")
    plot.locator(".point").first.wait_for()
    plot.locator("[data-attr=zoom][data-val=in]").dispatch_event("click")
    spans = "plot => [plot.layout.xaxis.range, plot.layout.yaxis.range]"
    frame = "plot => JSON.stringify(plot.layout.yaxis.autorangeoptions)"
    zoomed, before = plot.evaluate(spans), plot.evaluate(frame)
    study.enqueue_trial({"x": 0.31, "y": 0.32})
    study.optimize(converging, 4)
    poll(page)
    wait_until(lambda: plot.evaluate(frame) != before, 30)
    assert plot.evaluate(spans) == zoomed


@pytest.mark.parametrize("path", ["/dashboard/studies/{}", "/statfilter/{}"])
@pytest.mark.parametrize("width", [600, 360])
def test_the_table_can_be_read_on_a_phone(page, site, path, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(site.url + path.format(site.study._study_id))
    price = page.locator(".statfilter td:last-child", has_text="tightening it by 0.08")
    box = price.bounding_box()
    assert box["width"] > width / 2 and box["x"] + box["width"] <= width
    assert page.locator(".statfilter").evaluate("part => part.scrollWidth <= part.clientWidth")


def test_an_open_page_follows_a_new_run(page, site):
    def rerun(value):
        study = optuna.create_study(study_name="again", storage=site.storage)
        add(study, value, None), add(study, 9, None)
        return study

    visit(page, site, rerun(1.5))
    answer(page).get_by_text("Best feasible trial 0: 1.5").wait_for()
    optuna.delete_study(study_name="again", storage=site.storage)
    rerun(2.5)
    poll(page)
    answer(page).get_by_text("Best feasible trial 0: 2.5").wait_for()


def test_a_change_before_the_banners_first_request_reaches_the_page(page, site):
    study, held = optuna.create_study(storage=site.storage), []
    add(study, 1.5, None)
    page.route("**/answer", lambda route: route.continue_() if held else held.append(route))
    visit(page, site, study, "/trials?numbers=0")
    page.get_by_text("feasibility feasible").wait_for()
    add(study, 7, -1)
    wait_until(lambda: page.evaluate("1") and held)
    held[0].continue_()
    page.get_by_text("feasibility not measured").wait_for()


def test_pruned_trials_that_break_a_limit_are_infeasible(page, site):
    def function(trial):
        constrain(trial, "size", 2 + trial.suggest_int("n", 1, 3), at_most=1)
        trial.report(0.5, 0)
        raise optuna.TrialPruned

    visit(page, site, study := run(function, 3, study={"storage": site.storage}))
    answer(page).get_by_text("Nearest miss").wait_for()
    assert "n=1" in answer(page).inner_text() and "violated by 2" in answer(page).inner_text()
    detail = json.load(urllib.request.urlopen(f"{site.url}/api/studies/{study._study_id}"))
    assert all(trial["constraints"][0] > 0 for trial in detail["trials"])


def test_two_objectives_are_both_shown(page, site):
    options = {"storage": site.storage, "directions": ["minimize"] * 2}
    visit(page, site, run(lambda t: (objective(t), t.params["x"]), 8, study=options))
    for name in ("tradeoff-0", "progress", "filter", "surrogate"):
        for i in range(2):
            panel(page, f"{name}-{i}").get_by_text(f"objective {i}").first.wait_for()


def test_an_idle_connection_blocks_nobody_and_artifacts_are_served(site):
    with socket.create_connection(("127.0.0.1", int(site.url.rpartition(":")[2]))):
        meta = json.load(urllib.request.urlopen(f"{site.url}/api/meta", timeout=20))
    assert meta["artifact_is_available"]


def test_a_busy_port_gives_only_the_error(site, capsys):
    with pytest.raises(SystemExit, match="Cannot listen"):
        main(["dashboard", site.storage, "--port", site.url.rpartition(":")[2]])
    assert not capsys.readouterr().out


def test_saving_a_note_and_deleting_a_study_show_success(page, site):
    visit(page, site, study := run(n_trials=1, study={"storage": site.storage}), "/note")
    page.locator("[data-testid=EditIcon], .MuiCardHeader-action button").first.click()
    page.locator("textarea").first.fill("my note")
    page.get_by_role("button", name="Save").click()
    page.get_by_text("Success to save the note").wait_for()
    assert get_note(study) == "my note"
    request = urllib.request.Request(f"{site.url}/api/studies/{study._study_id}", method="DELETE")
    assert json.load(urllib.request.urlopen(request)) == {}


def test_logarithmic_axes_are_legible_in_a_narrow_window(page, site):
    def sized(trial):
        width, rate = (trial.suggest_float(name, 1e3, 6e4, log=True) for name in ("width", "rate"))
        constrain(trial, "size", width, at_most=4000)
        return 1e3 / width + np.log(rate / 5e3) ** 2

    study = run(n_trials=0, study={"storage": site.storage})
    for width in (1e3, 6e4):
        study.enqueue_trial({"width": width})
    study.optimize(sized, n_trials=8)
    page.set_viewport_size({"width": 700, "height": 800})
    page.goto(f"{site.url}/statfilter/{study._study_id}")
    page.locator("[data-id$=surrogate-0] .point").first.wait_for()
    assert page.locator("[data-id*=tradeoff] .xtick").count() >= 3 and not overprinted(page)


def test_the_report_as_one_file_needs_no_network(page, site, tmp_path):
    file, asked = tmp_path / "report.html", []
    main(["report", site.storage, "--study", site.study.study_name, "--html", str(file)])
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size({"width": 700, "height": 800})
    page.set_content(file.read_text(encoding="utf-8"))
    page.get_by_text(f"Best feasible trial {site.study.best_trial.number}:").wait_for()
    page.locator("[data-id$=surrogate-0] .point").first.wait_for()
    assert not overprinted(page) and not [url for url in asked if url.startswith("http")]


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "redis"])
def test_our_dashboard_names_the_best_feasible_trial(page, tmp_path, kind, request):
    url = f"sqlite:///{tmp_path}/s.db" if kind == "sqlite" else request.getfixturevalue(kind)
    study = make_study(open_storage(url) if kind == "redis" else url)
    stored = [file.read_bytes() for file in tmp_path.glob("s.db")]
    with serving_here(url) as address:
        page.goto(f"{address}/dashboard/studies/{study._study_id}")
        page.get_by_text("Best Trial (number=3)").wait_for()
        answer(page).get_by_text("Best feasible trial 3: 4.25").wait_for()
        assert "<i>y</i>=" in answer(page).inner_text() and NAME in answer(page).inner_text()
        panel(page, "tradeoff-0-0").get_by_text(f"What {NAME} costs").wait_for()
        page.get_by_text("Infeasible", exact=True).first.wait_for()
        assert [file.read_bytes() for file in tmp_path.glob("s.db")] == stored
        if kind == "sqlite":
            add(study, 3.5, -0.1)
            poll(page)
            page.get_by_text("Best Trial (number=6)").wait_for()
            answer(page).get_by_text("Best feasible trial 6: 3.5").wait_for()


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
        poll(page)
        panel(page, "best").get_by_text("Trial 6: 3.5").wait_for()
    assert get_note(study) == "my own note"


def test_fronts_journals_and_studies_with_nothing_feasible(tmp_path):
    path = str(tmp_path / "s.journal")
    storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(path))
    add(optuna.create_study(storage=storage), 1.0, 2.0)
    front = optuna.create_study(storage=storage, directions=["minimize"] * 2)
    for values, constraint in [((1, 3), -1), ((0, 0), 1), ((3, 1), 0), ((4, 4), -1)]:
        add(front, values, constraint)
    with serving_here(path) as url:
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
