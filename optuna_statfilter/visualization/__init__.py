"""Plotly figures of a constrained study, in the manner of `optuna.visualization`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from optuna import Study

from optuna_statfilter.extras import require
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.answer import find_answer
from optuna_statfilter.study.results import Results

require("plotly", "plots")

from optuna_statfilter.visualization import curve, effects, measured, modelled  # noqa: E402
from optuna_statfilter.visualization.style import notice  # noqa: E402

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

__all__ = [
    "plot_constraints",
    "plot_correlation",
    "plot_effects",
    "plot_filter",
    "plot_progress",
    "plot_surrogate",
    "plot_tradeoff",
]


def plot_tradeoff(study: Study, name: str | None = None, objective: int = 0) -> Figure:
    """The objective against a constraint, on both sides of its limit, with the model's band.

    By default, the constraint that trials violate most often.
    """
    results = Results(study)
    if name is None and not results.constraint_names:
        return notice("Trade-off", "No trial has set a constraint.")
    if name is None:
        name = results.constraint_names[(results.table.c > 0).sum(axis=0).argmax()]
    return curve.tradeoff_figure(results, Analysis.of(results), name, objective)


def plot_effects(study: Study, params: Sequence[str] | None = None, objective: int = 0) -> Figure:
    """Each parameter's effect through the answer, with its band and the limits' borders.

    By default, the four that matter most.
    """
    results = Results(study)
    analysis = Analysis.of(results)
    return effects.effects_figure(find_answer(results, analysis), analysis, params, objective)


def plot_filter(study: Study, objective: int = 0) -> Figure:
    """The trials in (violation, objective) space, with the filter, its envelope and its bound."""
    return measured.filter_figure(Results(study), objective)


def plot_progress(study: Study, objective: int = 0) -> Figure:
    """The best feasible value, and each suggestion's acceptance probability, by trial."""
    return measured.progress_figure(Results(study), objective)


def plot_constraints(study: Study, objective: int = 0) -> Figure:
    """Each constraint's margin by trial, and its trade-off with the objective."""
    return measured.constraints_figure(Results(study), objective)


def plot_surrogate(study: Study, params: Sequence[str] | None = None, objective: int = 0) -> Figure:
    """The surrogate and the acceptance probability over one or two parameters.

    The others stay at the best trial's values. By default, the two that matter most.
    """
    return modelled.surrogate_figure(Analysis.of(Results(study)), params, objective)


def plot_correlation(study: Study) -> Figure:
    """The learned correlation between the objectives and constraints."""
    return modelled.correlation_figure(Analysis.of(Results(study)))
