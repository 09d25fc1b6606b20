"""The figure of each parameter's effect, through the answer."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from plotly.graph_objects import Figure, Scatter
from plotly.subplots import make_subplots

from optuna_statfilter.problem.observations import Array
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.answer import Answer
from optuna_statfilter.report.importance import named_importances, sweep
from optuna_statfilter.runtime import isolated
from optuna_statfilter.visualization import style
from optuna_statfilter.visualization.modelled import NO_MODEL, parameter_axis

_SHOWN, _POINTS = 4, 80
_TITLE = "Each parameter's effect, through the answer"


def effects_figure(
    answer: Answer, analysis: Analysis | None, params: Sequence[str] | None, objective: int
) -> Figure:
    if analysis is None:
        return style.notice(_TITLE, NO_MODEL)
    name, names = style.objective_name(answer.results, objective), analysis.space.names
    shares, data = named_importances(analysis)[0][objective], analysis.observations
    best = data.x[np.isin(data.numbers, answer.results.numbers[answer.rows])]
    centre = best[0] if len(best) == 1 else analysis.centre
    params = [params] if isinstance(params, str) else params
    if params is None:
        unused = np.isnan(analysis.domain.used(np.nan_to_num(centre, nan=0.5)[None])[0])
        params = [n for n in shares if not unused[names.index(n)]][:_SHOWN]
    if not params or not set(params) <= set(names):
        raise ValueError(f"params must be some of {names}, not {params!r}.")
    columns = min(len(params), 2)
    rows = -(-len(params) // columns)
    figure = make_subplots(rows, columns, shared_yaxes="all", vertical_spacing=0.45 / rows)
    for place, param in enumerate(params):
        row, col, i = place // columns + 1, place % columns + 1, names.index(param)
        for trace in _traces(analysis, centre, i, objective):
            listed = any(old.name == trace.name for old in figure.data)
            trace.update(legendgroup=trace.name, showlegend=bool(trace.name) and not listed)
            figure.add_trace(trace, row, col)
        axis = parameter_axis(analysis, i)
        axis["title"] = {"text": f"{style.short(param, 20)} ({shares[param]:.0%})", "standoff": 4}
        if (own := analysis.space.axes[i]).log:  # Plotly's own ticks would overlap in a small panel
            axis["tickvals"] = [float(f"{v:.2g}") for v in np.geomspace(own.low, own.high, 7)[1::2]]
        figure.update_xaxes(axis, row=row, col=col)
    figure.update_yaxes(zeroline=False)
    return style.finish(figure, f"Effects on {name}, through the answer", max(450, 190 * rows))


def _traces(analysis: Analysis, centre: Array, i: int, objective: int) -> list[Scatter]:
    data, model, grid = analysis.observations, analysis.model, analysis.domain.grid
    line = sweep(analysis, centre, i, _POINTS)
    points = np.vstack([line, np.nan_to_num(centre, nan=0.5)])
    with isolated():
        found = model.predict(torch.from_numpy(analysis.domain.used(points)))
        reach = analysis.error.ppf(0.95) * found.sd
        low, middle, high = (
            model.in_user_units(found.mean + side * reach)[0, :, objective].numpy()
            for side in (-1, 0, 1)
        )
        c = found.median()[:-1, data.n_objectives :].numpy()
    broken = (c > 0) | (c < data.lower[data.n_objectives :])
    values, beyond = grid.to_values(points)[:, i], broken.any(axis=1)
    x, apart = style.numbers(values[:-1]), bool(analysis.state.categorical[i])
    mode = "markers" if apart else "lines"
    if apart:
        bars = {"array": style.numbers(high - middle), "arrayminus": style.numbers(middle - low)}
        look = {"error_y": bars | {"color": style.INK}, "marker_size": 1}
        traces = [Scatter(x=x, y=style.numbers(middle[:-1]), mode=mode, **look)]
    else:
        edge = {"x": x, "mode": mode, "line_width": 0, "hoverinfo": "skip"}
        fill = {"fill": "tonexty", "fillcolor": "rgba(47,134,207,.15)", "name": "90% band"}
        traces = [
            Scatter(y=style.numbers(low[:-1]), **edge),
            Scatter(y=style.numbers(high[:-1]), **edge, **fill),
        ]
    # The grey line runs under the blue one, so that they meet with no gap.
    for rows, name, colour in (
        (True, "beyond a limit", style.INFEASIBLE),
        (~beyond, "within the limits", style.FEASIBLE),
    ):
        y = style.numbers(np.where(rows, middle[:-1], np.nan))
        traces += [Scatter(x=x, y=y, mode=mode, name=name, marker_color=colour)] * bool(
            beyond.any() or rows is not True
        )
    for step in () if apart else np.flatnonzero(np.diff(beyond)):
        crossed = np.flatnonzero(broken[step] != broken[step + 1]) + data.n_objectives
        traces.append(
            Scatter(
                x=style.numbers(np.full(2, values[step : step + 2].mean())),
                y=style.numbers(np.array([low.min(), high.max()])),
                mode="lines",
                name="a limit's border",
                hovertext=", ".join(style.text(data.outputs[j].name) for j in crossed),
                line={"color": style.INK, "dash": "dot", "width": 1.5},
            )
        )
    marker = {"color": style.ACCENT, "size": 9}
    at = {"x": style.numbers(values[-1]), "y": style.numbers(middle[-1])}
    return [*traces, Scatter(**at, mode="markers", name="the answer", marker=marker)]
