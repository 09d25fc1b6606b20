import json

import numpy as np
import optuna
import pytest

from optuna_statfilter import extras, summarize, visualization
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.storage import published
from optuna_statfilter.visualization.measured import BOUND, UNBEATEN
from tests.support.studies import (
    ask,
    bowl,
    finished,
    objective,
    run,
    wall,
)

PLOTS = [getattr(visualization, name) for name in visualization.__all__]


@pytest.fixture(scope="module")
def study():
    return finished(n_trials=20)


def trace(figure, name):
    return next(trace for trace in figure.data if trace.name == name)


def test_the_filter_plot_rings_the_undominated_trials(study):
    pairs = {t.number: (max(0, t.constraints["c"]), t.value) for t in study.trials}
    expected = {
        n
        for n, a in pairs.items()
        if not any(b != a and b[0] <= a[0] and b[1] <= a[1] for b in pairs.values())
    }
    assert set(trace(visualization.plot_filter(study), UNBEATEN).customdata) == expected


def test_the_filter_plot_shows_the_bound_of_the_last_suggestion(study):
    assert trace(visualization.plot_filter(study), BOUND).x == (0, 0)
    published_study = run(n_trials=7, strategy="published")
    size = Analysis.of(Results(published_study)).observations.outputs[1].scale
    assert trace(visualization.plot_filter(published_study), BOUND).x[0] == pytest.approx(
        0.1 * size
    )


def test_the_filter_plot_is_in_the_users_units_and_the_common_colours(study):
    figure = visualization.plot_filter(study)
    shown = trace(figure, "infeasible")
    assert shown.x == pytest.approx([study.trials[n].constraints["c"] for n in shown.customdata])
    assert (
        shown.marker.color == trace(visualization.plot_progress(study), "infeasible").marker.color
    )


def test_the_surrogate_plot_picks_what_matters_and_keeps_categories_apart():
    def function(trial):
        x = [trial.suggest_float(name, 0, 1) for name in "abcdefghi"]
        kind = trial.suggest_categorical("kind", ["p", "q", "r"])
        return 0.01 * sum(x) + 3 * (x[6] - 0.4) ** 2 + "qpr".index(kind)

    figure = visualization.plot_surrogate(run(function, 25))
    assert {figure.layout.xaxis.title.text, figure.layout.yaxis.title.text} == {"g", "kind"}
    assert figure.data[0].type == "heatmap"


def test_no_map_of_a_converged_study_is_blank(study):
    maps = [t for t in visualization.plot_surrogate(study).data if t.type == "contour"]
    assert len(maps) == 2 and np.ptp(maps[1].z) > 0.5


def test_progress_ends_at_the_best_feasible_value(study):
    figure = visualization.plot_progress(study)
    assert trace(figure, "best feasible").y[-1] == pytest.approx(study.best_value)
    recorded = {t.number: published(t).get("acceptance") for t in study.trials}
    expected = {number: round(p, 3) for number, p in recorded.items() if p is not None}
    shown = trace(figure, "chance of progress, as foreseen")
    assert len(expected) >= 10 and dict(zip(shown.x, shown.y, strict=True)) == expected


def test_margins_are_in_the_users_units(study):
    shown = trace(visualization.plot_constraints(study), "feasible")
    assert shown.y == pytest.approx([-study.trials[n].constraints["c"] for n in shown.customdata])


def test_the_surrogate_plot_shows_the_objective(study):
    surface = visualization.plot_surrogate(study, ["y", "x"]).data[0]
    np.testing.assert_allclose(surface.z, bowl(*np.meshgrid(surface.x, surface.y)), atol=0.02)
    line = trace(visualization.plot_surrogate(study, ["x"]), "median")
    np.testing.assert_allclose(line.y, bowl(np.array(line.x), 0.4), atol=0.02)
    with pytest.raises(ValueError, match=r"one or two of \['x', 'y'\]"):
        visualization.plot_surrogate(study, ["z"])


def test_correlation_is_of_the_users_own_values():
    def function(trial):
        value = np.sin(9 * np.prod(ask(trial)))
        trial.set_constraint("c", value - 0.5)
        return value

    figure = visualization.plot_correlation(run(function, 15, study={"direction": "maximize"}))
    assert figure.data[0].z[0][1] > 0.9


def awkward(trial):
    x, y = ask(trial)
    if trial.suggest_categorical("<b>kind</b>", ["<b>a</b>", None]):
        trial.suggest_int("depth", 1, 99, log=True)
    if trial.number % 4:
        trial.set_constraint("<b>x</b>", np.inf if trial.number == 5 else wall(x, y))
    if trial.number == 7:
        raise optuna.TrialPruned
    return -np.inf if trial.number == 6 else bowl(x, y)


@pytest.mark.parametrize("n_trials", [0, 1, 20])
@pytest.mark.parametrize(
    "function, k",
    [
        (awkward, 1),
        (lambda t: ask(t)[0], 1),
        (lambda t: 1.0, 1),
        (lambda t: (objective(t), t.params["x"]), 2),
    ],
)
def test_any_study_can_be_drawn_and_summarised(function, k, n_trials):
    study = optuna.create_study(
        directions=["minimize"] * k, sampler=optuna.samplers.RandomSampler(0)
    )
    study.optimize(function, n_trials=n_trials)
    for plot in PLOTS:
        figure = json.loads(plot(study).to_json(), parse_constant=pytest.fail)
        assert "<b>" not in json.dumps(figure)
    assert json.dumps(summarize(study).to_dict(), allow_nan=False) and str(summarize(study))


def test_a_missing_extra_gives_the_install_command():
    with pytest.raises(ImportError, match="pip install no-such-module"):
        extras.require("no_such_module", "plots")
