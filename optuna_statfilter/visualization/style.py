"""What the figures share."""

from __future__ import annotations

import html
from typing import Any

import numpy as np
from plotly.graph_objects import Figure, Scatter

from optuna_statfilter.problem.observations import Array
from optuna_statfilter.study.results import Results

FEASIBLE, INFEASIBLE, UNMEASURED, ACCENT = "#1f77b4", "#a9b1ba", "#c9a0dc", "#d95f02"


def text(name: object) -> str:
    """Users' names stay text: Plotly would read tags as markup and dollars as TeX."""
    return html.escape(str(name), quote=False).replace("$", "&#36;")


def numbers(values: Array) -> list[float | None]:
    """Short, valid JSON, since the dashboard stores figures slowly and cannot read infinity."""
    return [float(f"{v:.7g}") if np.isfinite(v) else None for v in np.ravel(values).tolist()]


def objective_name(results: Results, objective: int) -> str:
    if objective not in range(len(results.signs)):
        raise ValueError(f"objective must be one of {list(range(len(results.signs)))}.")
    return text(results.objective_names[objective])


def dots(x: Array, y: Array, trials: Array, name: str, colour: str, **extra: Any) -> Scatter:
    return Scatter(
        x=numbers(x),
        y=numbers(y),
        customdata=trials.tolist(),
        hovertemplate="trial %{customdata}<br>%{x}, %{y}<extra></extra>",
        mode="markers",
        name=name,
        legendgroup=name,
        **{"marker": {"color": colour, "size": 6}} | extra,
    )


def finish(figure: Figure, title: str, height: int = 450) -> Figure:
    figure.update_layout(template="none", title=title, height=height)
    return figure.update_yaxes(automargin=True).update_xaxes(automargin=True)


def notice(title: str, message: str, height: int = 200) -> Figure:
    hidden = {"visible": False}
    note = {"text": message, "showarrow": False, "font": {"size": 15}}
    layout = {"template": "none", "title": title, "height": height, "annotations": [note]}
    return Figure(layout=layout | {"xaxis": hidden, "yaxis": hidden, "margin": {"t": 50, "b": 10}})
