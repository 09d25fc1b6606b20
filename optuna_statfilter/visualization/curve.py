"""The figure of a constraint's trade-off with the objective."""

from __future__ import annotations

import numpy as np
from plotly.graph_objects import Figure

from optuna_statfilter.problem.design import keyed_rng
from optuna_statfilter.problem.dominance import nondominated
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.problem.scaling import typical_size
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.runtime import isolated
from optuna_statfilter.study.results import Results
from optuna_statfilter.visualization import style
from optuna_statfilter.visualization.style import ACCENT, BAND, INK, numbers, short

_POINTS = 600
_TIGHTER = 0.3  # of the limit, as far as the axis reaches on that side


def tradeoff_figure(
    results: Results, analysis: Analysis | None, name: str, objective: int = 0
) -> Figure:
    j, table = results.column(name), results.table
    curve, f = results.curve(j, objective), results.f[:, objective]
    limit, direction, label = _units(results, j)
    x, title = limit + direction * results.constraints.c[:, j], f"What {short(name)} costs"
    figure = Figure()
    if analysis and len(curve) and (band := _band(analysis, curve, name, objective)) is not None:
        edge = {"x": numbers(limit + direction * band[0]), "mode": "lines", "line_width": 0}
        figure.add_scatter(y=numbers(band[1]), showlegend=False, hoverinfo="skip", **edge)
        figure.add_scatter(
            y=numbers(band[2]),
            fill="tonexty",
            fillcolor=BAND,
            name="model's best, 90% band",
            **edge,
        )
    figure.add_traces(style.by_feasibility(results, x, f))
    line = {"color": ACCENT, "shape": "hv"}
    best = style.dots(
        x[curve], f[curve], results.numbers[curve], "best trial within each limit", ACCENT
    )
    figure.add_trace(best.update(mode="lines", line=line))
    if not len(results.trials):  # all that is known is where pruned trials ended
        ended = np.array([trial.number for trial in results.finished])
        points = limit + direction * table.c[:, j], ended, ended
        figure.add_trace(style.dots(*points, "ended early", style.INFEASIBLE))

    figure.add_vline(limit, line={"color": INK, "width": 1.5}, name="limit", showlegend=True)
    if slack := results.slack.get(name):
        figure.add_vline(
            limit + direction * slack,
            line={"color": INK, "dash": "dot"},
            name="slack",
            showlegend=True,
        )
    seen = np.append(x[np.isfinite(x)], limit)
    wide = seen.min() > 0 and seen.max() > 30 * seen.min()
    # Users ask about a tighter limit as often as about a looser one.
    c = results.constraints.c[:, j]
    tighter = _TIGHTER * (abs(limit) or typical_size(c))
    marks = limit - direction * tighter, limit + direction * (slack or 0)
    if shown := style.good_part(results, objective):
        first = f[curve[max(np.searchsorted(c[curve], -tighter, "right") - 1, 0) :][:1]]
        ends = np.append(shown, first + 0.05 * (first - np.mean(shown)))
        shown = [ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()]
    linear = style.framed(style.span(x, f, shown, *marks))
    figure.update_xaxes(style.LOG_AXIS if wide else linear, title=label)
    name = style.objective_name(results, objective) if results.trials else "trial"
    figure.update_yaxes(style.framed(shown), title=name)
    return style.finish(figure, title)


def _units(results: Results, j: int) -> tuple[float, float, str]:
    """The user's value is ``limit + direction * c``, where one declared limit held throughout."""
    table, name = results.table, short(results.table.names[j])
    rows = ~np.isnan(table.values[:, j])
    pairs = set(map(tuple, table.limits[rows & ~np.isnan(table.c[:, j]), j].tolist()))
    if len(pairs) == 1 and np.isinf(pair := pairs.pop()).any():
        return (pair[0], 1.0, name) if pair[0] < np.inf else (pair[1], -1.0, name)
    return 0.0, 1.0, f"how far {name} is beyond its limit"


def _band(analysis: Analysis, curve: Array, name: str, objective: int) -> Array | None:
    """``(3, r)`` values of c, and the interval of the best predicted objective up to each."""
    data, model, domain = analysis.observations, analysis.model, analysis.domain
    names, k = [output.name for output in data.outputs], data.n_objectives
    near = np.nan_to_num(data.x[np.isin(data.numbers, analysis.results.numbers[curve])], nan=0.5)
    j = names.index(name, k) if name in names[k:] else None
    if j is None or model.binary[j] or np.isfinite(data.lower[j]) or not len(near):
        return None
    # Between the trials on the curve, and a little around them.
    rng = keyed_rng(0)
    first, second = near[rng.integers(len(near), size=(2, _POINTS))]
    steps = rng.random((_POINTS, 1)) * (second - first) + 0.03 * rng.standard_normal(first.shape)
    points = domain.used(
        domain.snap(np.vstack([near, first + steps * ~analysis.state.categorical]))
    )
    with isolated():
        prediction = analysis.predict_measurements(points, model)
        reach = analysis.error.ppf(0.95) * prediction.sd
        low, high = (model.in_user_units(prediction.mean + s * reach)[0].numpy() for s in (-1, 1))
        y = prediction.median().numpy()
    others = np.delete((y <= 0) & (y >= data.lower), [*range(k), j], axis=1)
    rows = np.flatnonzero(others.all(axis=1))
    rows = rows[nondominated(y[rows][:, [j, objective]])]
    return np.array(
        [y[rows, j] * data.outputs[j].scale, low[rows, objective], high[rows, objective]]
    )
