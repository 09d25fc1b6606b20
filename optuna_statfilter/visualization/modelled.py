"""Figures of what the surrogate believes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from plotly.graph_objects import Contour, Figure, Heatmap
from plotly.subplots import make_subplots

from optuna_statfilter.acquisition.acceptance import AcceptanceProbability
from optuna_statfilter.optim.surrogate import evaluate
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.constants import FEWEST_TRIALS
from optuna_statfilter.runtime import isolated
from optuna_statfilter.visualization.style import (
    ACCENT,
    FEASIBLE,
    dots,
    finish,
    notice,
    numbers,
    objective_name,
    text,
)

_NO_MODEL = f"A model needs {FEWEST_TRIALS} completed trials, and a study within the size limits."
_TICKS = {1: 200, 2: 40}


def correlation_figure(analysis: Analysis | None) -> Figure:
    title = "Correlation between outputs"
    if analysis is None:
        return notice(title, _NO_MODEL)
    results, outputs = analysis.results, analysis.observations.outputs
    names = results.objective_names + [output.name for output in outputs[len(results.signs) :]]
    signs = np.sign([output.scale for output in outputs])
    matrix = analysis.model.correlation.numpy() * np.outer(signs, signs)
    cells = Heatmap(
        z=matrix.round(2).tolist(), zmin=-1, zmax=1, colorscale="RdBu", texttemplate="%{z}"
    )
    ticks = {
        "tickvals": list(range(len(names))),
        "ticktext": list(map(text, names)),
        "zeroline": False,
    }
    return finish(
        Figure(cells, {"xaxis": ticks, "yaxis": ticks | {"autorange": "reversed"}}), title
    )


def surrogate_figure(
    analysis: Analysis | None, params: Sequence[str] | None = None, objective: int = 0
) -> Figure:
    title = "Surrogate, through the best trial"
    if analysis is None:
        return notice(title, _NO_MODEL)
    name, columns = objective_name(analysis.results, objective), _columns(analysis, params)
    ticks = [_ticks(analysis, i, _TICKS[len(columns)]) for i in columns]
    x = np.tile(analysis.centre, (math.prod(map(len, ticks)), 1))
    x[:, columns] = np.stack(np.meshgrid(*ticks), axis=-1).reshape(len(x), -1)
    with isolated():
        prediction = analysis.surrogate.at(x)
        low, middle, high = (
            analysis.model.in_user_units(prediction.mean + sds * prediction.sd)[
                0, :, objective
            ].numpy()
            for sds in (-2, 0, 2)
        )
        acquisition = AcceptanceProbability(analysis.surrogate, analysis.filter)
        chance = np.exp(evaluate(acquisition, x)).round(3)

    def values(unit: Array, i: int) -> Array:
        points = np.tile(analysis.centre, (len(unit), 1))
        points[:, i] = unit
        return analysis.domain.grid.to_values(points)[:, i]

    titles = [f"predicted {name}", "acceptance probability"]
    figure = make_subplots(1, 2, subplot_titles=titles, horizontal_spacing=0.2)
    axes = [numbers(values(t, i)) for t, i in zip(ticks, columns, strict=True)]
    tried = [values(analysis.observations.x[:, i], i) for i in columns]
    if len(columns) == 1:
        band = {"mode": "lines", "line_width": 0, "name": "95% band"}
        figure.add_scatter(x=axes[0], y=numbers(low), row=1, col=1, **band)
        figure.add_scatter(
            x=axes[0], y=numbers(high), fill="tonexty", fillcolor="#1f77b433", row=1, col=1, **band
        )
        figure.add_scatter(
            x=axes[0], y=numbers(middle), line_color=FEASIBLE, name="median", row=1, col=1
        )
        figure.add_scatter(
            x=axes[0], y=numbers(chance), line_color=ACCENT, name="probability", row=1, col=2
        )
    else:
        panels = (middle, "Blues", 0.41), (chance, "Oranges", 1.01)
        for col, (z, colours, bar) in enumerate(panels, start=1):
            rows = [numbers(row) for row in z.reshape(len(axes[1]), -1)]
            look = {"colorscale": colours, "colorbar": {"x": bar, "thickness": 12}, "line_width": 0}
            figure.add_trace(Contour(x=axes[0], y=axes[1], z=rows, **look), 1, col)
            trials = dots(
                tried[0],
                tried[1],
                analysis.observations.numbers,
                "trials",
                "",
                marker={"color": "#333", "size": 3},
            )
            figure.add_trace(trials, 1, col)
        figure.update_yaxes(_axis(analysis, columns[1]))
    figure.update_xaxes(_axis(analysis, columns[0]))
    return finish(figure.update_layout(showlegend=False), title)


def _columns(analysis: Analysis, params: Sequence[str] | None) -> list[int]:
    names = analysis.space.names
    if params is None:
        unused = np.isnan(analysis.domain.used(analysis.centre[None])[0])
        ranked = sorted(range(len(names)), key=lambda i: (unused[i], analysis.state.categorical[i]))
        return ranked[:2]
    params = [params] if isinstance(params, str) else params
    if len(params) not in _TICKS or len(set(params) & set(names)) != len(params):
        raise ValueError(f"params must be one or two of {names}, not {params!r}.")
    return [names.index(name) for name in params]


def _ticks(analysis: Analysis, i: int, count: int) -> Array:
    count = max(count, 2 * analysis.domain.grid.categories[i])
    points = np.tile(analysis.centre, (count, 1))
    points[:, i] = np.linspace(0, 1, count)
    return np.unique(analysis.domain.snap(points)[:, i])


def _axis(analysis: Analysis, i: int) -> dict[str, Any]:
    name = analysis.space.names[i]
    axis = {
        "title": text(name),
        "type": "log" if analysis.space.axes[i].log else "linear",
        "zeroline": False,
    }
    choices = getattr(analysis.space.distributions[name], "choices", ())
    ticks = {"tickvals": list(range(len(choices))), "ticktext": list(map(text, choices))}
    return axis | ticks if choices else axis
