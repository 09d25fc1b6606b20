"""What the figures share."""

from __future__ import annotations

import html
from typing import Any

import numpy as np
from plotly.graph_objects import Figure, Scatter

from optuna_statfilter.problem.observations import Array
from optuna_statfilter.study.results import Results

FEASIBLE, INFEASIBLE, UNMEASURED, ACCENT = "#2f86cf", "#a9b1ba", "#c9a0dc", "#d95f02"
INK, BAND, _FAINT, _CLEAR = "#858d98", "rgba(217,95,2,.18)", "rgba(128,128,128,.2)", "rgba(0,0,0,0)"
# With more ticks, Plotly labels every digit of a decade, and the labels cover each other.
LOG_AXIS = {"type": "log", "nticks": 3, "tickformat": ".6~g"}


def text(name: object) -> str:
    """Users' names stay text: Plotly would read tags as markup and dollars as TeX."""
    return html.escape(str(name), quote=False).replace("$", "&#36;")


def numbers(values: Array) -> list[float | None]:
    """Short, valid JSON, since the dashboard stores figures slowly and cannot read infinity."""
    return [float(f"{v:.7g}") if np.isfinite(v) else None for v in np.ravel(values).tolist()]


def objective_name(results: Results, objective: int) -> str:
    if objective not in range(len(results.signs)):
        raise ValueError(f"objective must be one of {list(range(len(results.signs)))}.")
    return short(results.objective_names[objective])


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


def _layout(title: str, height: int) -> dict[str, Any]:
    """Legible on a light or a dark page, and at any zoom that the reader has chosen."""
    return {
        "template": "none",
        "title": {"text": title, "x": 0.02, "font": {"size": 16}},
        "height": height,
        "paper_bgcolor": _CLEAR,
        "plot_bgcolor": _CLEAR,
        "font": {"color": INK},
        "uirevision": "kept",
    }


def finish(figure: Figure, title: str, height: int = 450) -> Figure:
    legend = {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "x": 0}
    figure.update_layout(_layout(title, height), legend=legend, margin={"t": 60, "r": 30, "l": 50})
    axis = {"automargin": True, "gridcolor": _FAINT, "zerolinecolor": _FAINT, "exponentformat": "e"}
    return figure.update_yaxes(axis).update_xaxes(axis)


def notice(title: str, message: str, height: int = 200) -> Figure:
    """Return a figure of text. It is made in one step, as Plotly takes 10 ms for each update."""
    hidden, margin = {"visible": False}, {"t": 50, "b": 10, "l": 10, "r": 10}
    note = {"text": message, "showarrow": False, "font": {"size": 15}}
    own = {"annotations": [note], "xaxis": hidden, "yaxis": hidden, "margin": margin}
    return Figure(layout=_layout(title, height) | own)


def short(name: object, most: int = 40) -> str:
    """As `text`, for a title, which cannot wrap."""
    return text(name if len(str(name)) <= most else f"{str(name)[: most - 1]}…")


def by_feasibility(
    results: Results, x: Array, y: Array, most: int | None = None, showlegend: bool = True
) -> list[Scatter]:
    """The completed trials, in the colours that mean the same in every figure."""
    recent = np.arange(len(x)) >= len(x) - (most or len(x))
    violated = (results.constraints.c > 0).any(axis=1)
    groups = [(violated, "infeasible", INFEASIBLE), (results.feasible, "feasible", FEASIBLE)]
    if (unmeasured := ~violated & ~results.feasible).any():
        groups.append((unmeasured, "not measured", UNMEASURED))
    shown = ((rows & recent, name, colour) for rows, name, colour in groups)
    return [
        dots(x[rows], y[rows], results.numbers[rows], name, colour, showlegend=showlegend)
        for rows, name, colour in shown
    ]


def good_part(results: Results, objective: int) -> list[float] | None:
    """A range that leaves out the worst trials, which would flatten the rest."""
    sign = results.signs[objective]
    f = sign * results.f[:, objective]
    levels = np.unique(f[np.isfinite(f)])
    if len(levels) < 10:
        return None
    feasible = f[results.feasible & np.isfinite(f)]
    top = max(np.quantile(levels, 0.8), feasible.min() if len(feasible) else levels[-1])
    return sorted(sign * (np.array([levels[0], top]) + (top - levels[0]) * np.array([-0.1, 0.1])))


def framed(ends: list[float] | None) -> dict[str, Any]:
    """Return the settings of an axis that opens on ``ends``.

    A changed ``range`` would undo the reader's zoom whenever a page is refreshed.
    """
    return {"autorangeoptions": {"minallowed": ends[0], "maxallowed": ends[1]}} if ends else {}


def span(x: Array, f: Array, shown: list[float] | None, *marks: float) -> list[float] | None:
    """A range for ``marks``, and for the ``x`` whose ``f`` lies in the range that is ``shown``."""
    if shown is None:
        return None
    ends = np.append(x[(f >= shown[0]) & (f <= shown[1]) & np.isfinite(x)], marks)
    pad = 0.05 * np.ptp(ends)
    return [ends.min() - pad, ends.max() + pad] if pad else None
