"""The figure of each parameter's effect, through the answer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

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
from optuna_statfilter.visualization.style import numbers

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
    centre = np.nan_to_num(best[0], nan=0.5) if len(best) == 1 else analysis.centre
    params = [params] if isinstance(params, str) else params
    if params is None:
        unused = np.isnan(analysis.domain.used(centre[None])[0])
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


class _Effect(NamedTuple):
    """The predictions along one parameter. Fields have a row for each of its values."""

    values: Array
    low: Array
    middle: Array
    high: Array
    broken: Array  # whether each modelled constraint is


def _effect(analysis: Analysis, points: Array, i: int, objective: int) -> _Effect:
    data, model, k = analysis.observations, analysis.model, analysis.observations.n_objectives
    with isolated():
        found = model.predict(torch.from_numpy(analysis.domain.used(points)))
        reach = analysis.error.ppf(0.95) * found.sd
        low, middle, high = (
            model.in_user_units(found.mean + side * reach)[0, :, objective].numpy()
            for side in (-1, 0, 1)
        )
        c = found.median()[:, k:].numpy()
    values = analysis.domain.grid.to_values(points)[:, i]
    return _Effect(values, low, middle, high, (c > 0) | (c < data.lower[k:]))


def _traces(analysis: Analysis, centre: Array, i: int, objective: int) -> list[Scatter]:
    effect = _effect(analysis, sweep(analysis, centre, i, _POINTS), i, objective)
    x, beyond = numbers(effect.values), effect.broken.any(axis=1)
    if analysis.state.categorical[i]:
        mode, traces = "markers", [_bars(effect)]
    else:
        mode, traces = "lines", [*_band(effect), *_borders(analysis, effect)]
    if beyond.any():  # the whole line, so that the two colours meet with no gap
        grey = {"name": "beyond a limit", "marker_color": style.INFEASIBLE}
        traces.append(Scatter(x=x, y=numbers(effect.middle), mode=mode, **grey))
    blue = {"name": "within the limits", "marker_color": style.FEASIBLE}
    traces.append(
        Scatter(x=x, y=numbers(np.where(beyond, np.nan, effect.middle)), mode=mode, **blue)
    )
    at = _effect(analysis, centre[None], i, objective)
    orange = {"name": "the answer", "marker": {"color": style.ACCENT, "size": 9}}
    return [*traces, Scatter(x=numbers(at.values), y=numbers(at.middle), mode="markers", **orange)]


def _bars(effect: _Effect) -> Scatter:
    values, low, middle, high, _ = effect
    bars = {
        "array": numbers(high - middle),
        "arrayminus": numbers(middle - low),
        "color": style.INK,
    }
    return Scatter(
        x=numbers(values), y=numbers(middle), mode="markers", error_y=bars, marker_size=1
    )


def _band(effect: _Effect) -> list[Scatter]:
    edge = {"x": numbers(effect.values), "mode": "lines", "line_width": 0, "hoverinfo": "skip"}
    fill = {"fill": "tonexty", "fillcolor": "rgba(47,134,207,.15)", "name": "90% band"}
    return [Scatter(y=numbers(effect.low), **edge), Scatter(y=numbers(effect.high), **edge, **fill)]


def _borders(analysis: Analysis, effect: _Effect) -> Iterator[Scatter]:
    constraints = analysis.observations.outputs[analysis.observations.n_objectives :]
    for step in np.flatnonzero(np.diff(effect.broken.any(axis=1))):
        crossed = compress(constraints, effect.broken[step] != effect.broken[step + 1])
        yield Scatter(
            x=numbers(np.full(2, effect.values[step : step + 2].mean())),
            y=numbers(np.array([effect.low.min(), effect.high.max()])),
            mode="lines",
            name="a limit's border",
            hovertext=", ".join(style.text(output.name) for output in crossed),
            line={"color": style.INK, "dash": "dot", "width": 1.5},
        )
