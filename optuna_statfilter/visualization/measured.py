"""Figures of what the trials measured; they need no model."""

from __future__ import annotations

from itertools import compress
from textwrap import wrap

import numpy as np
from plotly.graph_objects import Figure
from plotly.subplots import make_subplots

from optuna_statfilter.acquisition.entries import Entries
from optuna_statfilter.problem.dominance import nondominated
from optuna_statfilter.problem.scaling import typical_size
from optuna_statfilter.report.answer import Answer, noise_note
from optuna_statfilter.strategies.state import Progress
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.storage import latest_progress, published
from optuna_statfilter.visualization.style import (
    ACCENT,
    INFEASIBLE,
    INK,
    by_feasibility,
    dots,
    finish,
    framed,
    good_part,
    notice,
    numbers,
    objective_name,
    short,
    span,
    text,
)

UNBEATEN, BOUND = "unbeaten on both", "most violation sought"
_MOST_CONSTRAINTS = 12
_MOST_NAMED = 8
_LINE = 70  # characters


def headline_figure(answer: Answer) -> Figure:
    results, best = answer.results, answer.best
    if not best:
        lines = wrap(f"None yet. {answer.obstacle()}", _LINE)
        return notice("Best feasible trial", "<br>".join(map(text, lines)))
    if len(results.signs) > 1:
        named = ", ".join(str(trial.number) for trial in best[:_MOST_NAMED])
        more = ", ..." * (len(best) > _MOST_NAMED)
        lines = [f"{len(best)} trials on the feasible front: {named}{more}"]
    else:
        params = [
            f"{text(name)} = {f'{value:.4g}' if isinstance(value, float) else text(value)}"
            for name, value in list(best[0].params.items())[:_MOST_NAMED]
        ] + ["..."] * (len(best[0].params) > _MOST_NAMED)
        lines = [f"<b>Trial {best[0].number}: {best[0].values[0]:.6g}</b>"]
        lines += [", ".join(params[i : i + 3]) for i in range(0, len(params), 3)]
    note = wrap(noise_note(answer.noisy, answer.least_probability()), _LINE)
    return notice("Best feasible trial", "<br>".join([*lines, *map(text, note)]))


def filter_figure(results: Results, objective: int = 0, most: int | None = None) -> Figure:
    name = objective_name(results, objective)
    f, sign = results.f[:, objective], results.signs[objective]
    rows = np.flatnonzero(np.isfinite(results.h) & np.isfinite(f))
    if not len(rows):
        return notice("Filter", "No trial has a finite value and violation yet.")
    entries = rows[nondominated(np.column_stack([results.h, sign * f])[rows])]
    ring = {"color": ACCENT, "size": 11, "symbol": "circle-open", "line": {"width": 2}}

    # Each entry shuts out what lies right of beta h and above a line that falls with gamma.
    h_max = Progress.of(latest_progress(results.all_trials)).h_max
    drawn = Entries(np.empty(0), f[entries, None], results.h[entries], entries).filter(1, h_max)
    slope = sign * drawn.gamma * typical_size(f[rows] - np.median(f[rows]))
    corners = np.append(drawn.beta * results.h[entries], 1.05 * results.h[rows].max())
    across = np.repeat(corners, 2)[1:-1]
    envelope = np.repeat(f[entries], 2) - slope * across
    # With one constraint, its own units are the plainest.
    table, unit, title = results.table, 1.0, "total violation, each limit's in its typical size"
    if len(table.names) == 1:
        unit, title = (
            typical_size(table.signed(0)[0]),
            f"how far {short(table.names[0])} is beyond its limit",
        )
    h, bound = unit * results.h, unit * drawn.h_max
    bound = max([bound, *(results.slack.values() if len(table.names) == 1 else ())])
    figure = Figure(by_feasibility(results, h, f, most))
    figure.add_trace(
        dots(h[entries], f[entries], results.numbers[entries], UNBEATEN, "", marker=ring)
    )
    side = "below" if sign > 0 else "above"
    figure.add_scatter(
        x=numbers(unit * across),
        y=numbers(envelope),
        mode="lines",
        name=f"a trial counts as progress {side} this",
        line_color=ACCENT,
    )
    figure.add_scatter(
        x=[bound] * 2,
        y=numbers(np.array([f[rows].min(), f[rows].max()])),
        mode="lines",
        name=BOUND,
        line={"color": INK, "dash": "dot"},
    )
    shown = good_part(results, objective)
    figure.update_layout(xaxis_title=title, yaxis_title=name, yaxis=framed(shown))
    figure.update_xaxes(framed(span(h, f, shown, 0, bound)))
    return finish(figure, "The filter: violation against the objective")


def progress_figure(results: Results, objective: int = 0, most: int | None = None) -> Figure:
    name = objective_name(results, objective)
    f, sign = results.f[:, objective], results.signs[objective]
    best = sign * np.minimum.accumulate(np.where(results.feasible, sign * f, np.inf))
    steps = np.flatnonzero(
        np.r_[True, best[1:] != best[:-1]][: len(best)] | (results.numbers == results.numbers[-1:])
    )
    figure = Figure(by_feasibility(results, results.numbers, f, most))
    # A pruned trial's value is its last report.
    broken = (results.table.c > 0).any(axis=1) & ~results.complete
    stopped = [t for t in compress(results.finished, broken) if t.values][-(most or len(broken)) :]
    if stopped:
        at, reports = np.array([(t.number, t.values[objective]) for t in stopped]).T
        cross = {"color": INFEASIBLE, "symbol": "x", "size": 7}
        figure.add_trace(dots(at, reports, at.astype(int), "infeasible, pruned", "", marker=cross))
    line = {"color": ACCENT, "shape": "hv"}
    figure.add_scatter(
        x=results.numbers[steps].tolist(),
        y=numbers(best[steps]),
        mode="lines",
        name="best feasible",
        line=line,
    )
    figure.update_layout(xaxis_title="trial", yaxis_title=name)
    recent = results.all_trials[-(most or len(results.all_trials)) :]
    chances = np.array([published(trial).get("acceptance") for trial in recent], dtype=float)
    if (known := np.isfinite(chances)).any():
        trials = np.array([trial.number for trial in recent])[known]
        figure.add_trace(
            dots(
                trials,
                chances[known].round(3),
                trials,
                "chance of progress, as foreseen",
                "#1b9e77",
                yaxis="y2",
            )
        )
        figure.update_layout(
            xaxis_anchor="y2",
            yaxis_domain=[0.32, 1],
            yaxis2={"domain": [0, 0.24], "range": [-0.1, 1.1], "title": "chance"},
        )
    return finish(figure, "Progress")


def constraints_figure(results: Results, objective: int = 0) -> Figure:
    name = objective_name(results, objective)
    if not results.constraint_names:
        return notice("Constraints", "No trial has set a constraint.")
    table = results.constraints
    most_violated = np.argsort(-(table.c > 0).sum(axis=0), kind="stable")
    shown = np.sort(most_violated[:_MOST_CONSTRAINTS])
    figure = make_subplots(
        len(shown), 2, horizontal_spacing=0.14, vertical_spacing=0.3 / len(shown)
    )
    for row, j in enumerate(shown.tolist(), start=1):
        margin = -table.c[:, j], f"margin of {text(table.names[j])}"
        limits = {0.0}
        pairs = set(zip(table.at_most[:, j], table.at_least[:, j], strict=True))
        if table.declared[:, j].all() and len(pairs) == 1:
            margin, limits = (table.values[:, j], text(table.names[j])), set(pairs.pop())
        panels = ((results.numbers, "trial"), margin), (margin, (results.f[:, objective], name))
        for col, ((x, x_title), (y, y_title)) in enumerate(panels, start=1):
            for trace in by_feasibility(results, x, y, showlegend=row == col == 1):
                figure.add_trace(trace, row, col)
            figure.update_xaxes(title=x_title, zeroline=False, row=row, col=col)
            figure.update_yaxes(title=y_title, zeroline=False, row=row, col=col)
        for limit in filter(np.isfinite, limits):
            figure.add_hline(limit, row, 1, line={"color": ACCENT, "width": 1})
            figure.add_vline(limit, row, 2, line={"color": ACCENT, "width": 1})
    some = f", the {len(shown)} most often violated" * (len(shown) < len(most_violated))
    return finish(
        figure,
        f"Constraints{some} (a margin is met from 0 up)",
        180 + 240 * len(shown),
    )
