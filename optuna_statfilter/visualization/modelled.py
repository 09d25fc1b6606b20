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
from optuna_statfilter.report.importance import named_importances, sweep
from optuna_statfilter.runtime import isolated
from optuna_statfilter.visualization.style import (
    ACCENT,
    FEASIBLE,
    LOG_AXIS,
    dots,
    finish,
    good_part,
    notice,
    numbers,
    objective_name,
    short,
    text,
)

NO_MODEL = f"A model needs {FEWEST_TRIALS} completed trials, and a study within the size limits."
_BLANK = 0.05  # a map of chances that differ by less shows nothing
_TICKS = {1: 200, 2: 40}


def correlation_figure(analysis: Analysis | None) -> Figure:
    title = "Correlation between outputs"
    if analysis is None:
        return notice(title, NO_MODEL)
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
    title = "The model, through the best trial"
    if analysis is None:
        return notice(title, NO_MODEL)
    objective_name(analysis.results, objective)
    columns = _columns(analysis, params, objective)
    ticks = [sweep(analysis, analysis.centre, i, _TICKS[len(columns)])[:, i] for i in columns]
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
        chance, second = np.exp(evaluate(acquisition, x)).round(3), "chance of progress"
        if (chance > _BLANK).mean() < _BLANK:  # as in a study that has converged
            within = analysis.probability_within(prediction, analysis.error)
            chance = within[:, analysis.observations.n_objectives :].prod(axis=1).round(3)
            second = "chance feasible"
    count = 1 + (np.ptp(chance) >= _BLANK)

    def values(unit: Array, i: int) -> Array:
        points = np.tile(analysis.centre, (len(unit), 1))
        points[:, i] = unit
        return analysis.domain.grid.to_values(points)[:, i]

    titles = [short(analysis.results.objective_names[objective], 16), second]
    figure = make_subplots(
        1,
        int(count),
        subplot_titles=titles[:count],
        horizontal_spacing=0.08,
        shared_yaxes=len(columns) > 1,
    )
    axes = [numbers(values(t, i)) for t, i in zip(ticks, columns, strict=True)]
    tried = [values(analysis.observations.x[:, i], i) for i in columns]
    apart = analysis.state.categorical[columns]
    if len(columns) == 1:
        band = {"mode": "lines", "line_width": 0, "name": "95% band"}
        figure.add_scatter(x=axes[0], y=numbers(low), row=1, col=1, **band)
        figure.add_scatter(
            x=axes[0], y=numbers(high), fill="tonexty", fillcolor="#1f77b433", row=1, col=1, **band
        )
        figure.add_scatter(
            x=axes[0], y=numbers(middle), line_color=FEASIBLE, name="median", row=1, col=1
        )
        if count > 1:
            figure.add_scatter(
                x=axes[0], y=numbers(chance), line_color=ACCENT, name=second, row=1, col=2
            )
        if apart.any():
            figure.update_traces(mode="markers", fill=None)
    else:
        panels = [(middle, "Viridis"), (chance, "Oranges")][:count]
        for col, (z, colours) in enumerate(panels, start=1):
            rows = [numbers(row) for row in z.reshape(len(axes[1]), -1)]
            bar = {
                "orientation": "h",
                "thickness": 10,
                "len": 0.9 / count,
                "x": (col - 0.5) / count,
            }
            bar |= {"y": 0, "yref": "container", "yanchor": "bottom", "nticks": 5, "tickangle": 0}
            look = {"x": axes[0], "y": axes[1], "z": rows, "colorscale": colours, "colorbar": bar}
            if col == 1 and (good := good_part(analysis.results, objective)):
                inside = (middle > good[0]) & (middle < good[1])
                if inside.mean() > _BLANK:
                    look |= {"zmin": max(good[0], middle.min()), "zmax": min(good[1], middle.max())}
            # Nothing lies between two categories, so they get cells of their own.
            gaps = {"xgap": 6 * int(apart[0]), "ygap": 6 * int(apart[1])}
            surface = Heatmap(**look, **gaps) if apart.any() else Contour(**look, line_width=0)
            figure.add_trace(surface, 1, col)
            trials = dots(
                tried[0],
                tried[1],
                analysis.observations.numbers,
                "trials",
                "",
                marker={"color": "#fff", "size": 5, "line": {"color": "#222", "width": 1}},
            )
            figure.add_trace(trials, 1, col)
        figure.update_yaxes(parameter_axis(analysis, columns[1])).update_yaxes(
            title=None, ticks="", col=2
        )
    figure.update_xaxes(parameter_axis(analysis, columns[0]))
    return finish(figure.update_layout(showlegend=False).update_annotations(font_size=12), title)


def _columns(analysis: Analysis, params: Sequence[str] | None, objective: int) -> list[int]:
    names = analysis.space.names
    if params is None:
        unused = np.isnan(analysis.domain.used(analysis.centre[None])[0])
        ranked = map(names.index, named_importances(analysis)[0][objective])
        return sorted(ranked, key=lambda i: unused[i])[:2]
    params = [params] if isinstance(params, str) else params
    if len(params) not in _TICKS or len(set(params) & set(names)) != len(params):
        raise ValueError(f"params must be one or two of {names}, not {params!r}.")
    return [names.index(name) for name in params]


def parameter_axis(analysis: Analysis, i: int) -> dict[str, Any]:
    name = analysis.space.names[i]
    axis = {"title": short(name, 30), "type": "linear", "zeroline": False}
    axis |= LOG_AXIS if analysis.space.axes[i].log else {}
    choices = getattr(analysis.space.distributions[name], "choices", ())
    ticks = {"tickvals": list(range(len(choices))), "ticktext": list(map(text, choices))}
    return axis | ticks if choices else axis
