"""A study's result: the trial to use, how good it is, and what holds it back."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import asdict, dataclass, is_dataclass, replace
from typing import Any

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial

from optuna_statfilter.problem.outputs import FAILURE
from optuna_statfilter.report import wording
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.answer import Answer, find_answer
from optuna_statfilter.report.edges import Edge, binding_edges
from optuna_statfilter.report.estimates import Estimate
from optuna_statfilter.report.importance import named_importances
from optuna_statfilter.report.limits import ConstraintSummary, describe_constraint, with_both_sides
from optuna_statfilter.report.prices import binding_constraints
from optuna_statfilter.report.questions import open_questions
from optuna_statfilter.report.truth import Gain, gain_over, true_values
from optuna_statfilter.study.advice import unreported
from optuna_statfilter.study.results import Results


@dataclass(frozen=True, repr=False)
class Summary:
    """What `summarize` finds. ``str`` gives the report, and `to_dict` what JSON can hold.

    Attributes:
        feasible: The number of trials in which every constraint was measured and met.
        best: The trial that `recommend` gives, in a list; or the feasible Pareto front.
        nearest_miss: With no such trial, the one that comes nearest, held back by ``blocking``.
        failures_bind: Whether the best trial is up against a region where trials fail.
        noisy: The objectives and constraints for which noise was assumed.
        probability_feasible: Of the best trial, the front's least safe one, or the nearest miss.
        advice: What to do about limits whose meaning is open, and constraints that are no longer
            reported.
        values: The best trial's true objective, in a list; empty for a front.
        gain: Over the baseline, if there is one.
        importances: By each objective's name, each parameter's share in how much it varies near
            the good trials.
        edges: The ends of ranges that hold the best trial back.
    """

    study_name: str
    states: dict[str, int]
    feasible: int
    best: list[FrozenTrial]
    constraints: list[ConstraintSummary]
    nearest_miss: FrozenTrial | None
    blocking: str | None
    failures_bind: bool
    noisy: list[str]
    probability_feasible: float
    advice: list[str]
    values: list[Estimate]
    gain: Gain | None
    importances: dict[str, dict[str, float]]
    edges: list[Edge]

    def to_dict(self) -> dict[str, Any]:
        return _plain(vars(self))

    def __repr__(self) -> str:
        named = f"best trial {self.best[0].number}" if self.best else "no answer"
        named = f"a front of {len(self.best)}" if len(self.best) > 1 else named
        return f"<Summary of {self.study_name!r}: {self.feasible} feasible, {named}>"

    def __str__(self) -> str:
        return wording.as_text(self)

    def _repr_html_(self) -> str:
        return self.to_html()

    def to_html(self, *verdict: str) -> str:
        """Return a fragment in the colours of the page about it."""
        return wording.as_html(self, verdict)


def summarize(
    study: Study, *, noisy: bool | None = None, baseline: int | FrozenTrial | None = None
) -> Summary:
    """The trial to use, how good it truly is, what mattered, and what each limit costs.

    Args:
        noisy: As for `recommend`.
        baseline: The trial, or its number, over which the gain is given. By default that is the
            sampler's ``prior``, or else the first enqueued trial.
    """
    return summarize_results(Results(study), noisy, baseline)


def summarize_results(
    results: Results, noisy: bool | None = None, baseline: int | FrozenTrial | None = None
) -> Summary:
    analysis = Analysis.of(results)
    return summary_of(find_answer(results, analysis, noisy=noisy), analysis, noisy, baseline)


def summary_of(
    answer: Answer,
    analysis: Analysis | None,
    noisy: bool | None,
    baseline: int | FrozenTrial | None = None,
) -> Summary:
    results = answer.results
    single, completed = len(results.signs) == 1, np.flatnonzero(results.complete)
    miss = answer.nearest_miss()
    miss = (int(completed[miss[0]]), miss[1]) if miss else None
    if not results.trials:
        miss = results.nearest_unfinished()
    best = answer.rows[0] if single and answer.best else None
    limited = results.constraint_names or len(results.trials) < len(results.all_trials)
    modelled = analysis if single and results.feasible.any() else None
    prices = binding_constraints(modelled) if modelled and limited else None
    shown = miss[0] if miss else None if best is None else completed[best]
    values, estimates = ([], {}) if best is None else true_values(answer, best)
    importances, of_constraints = named_importances(analysis.measured) if analysis else ([], {})
    constraints, edges = [], []
    for j, name in enumerate(results.table.names):
        found = describe_constraint(results, j, shown, prices)
        found = replace(found, estimate=estimates.get(name), importances=of_constraints.get(name))
        constraints.append(
            with_both_sides(found, j, answer, modelled) if modelled and answer.best else found
        )
    if modelled and best is not None:
        for point in modelled.observations.x[
            modelled.observations.numbers == results.numbers[best]
        ]:
            edges = binding_edges(modelled, point)
    return Summary(
        study_name=results.study_name,
        states=dict(Counter(map(wording.state_name, results.all_trials))),
        feasible=int(results.feasible.sum()),
        best=answer.best,
        constraints=constraints,
        nearest_miss=results.finished[miss[0]] if miss else None,
        blocking=results.constraint_names[miss[1]] if miss else None,
        failures_bind=FAILURE in (prices or {}),
        noisy=answer.noisy,
        probability_feasible=answer.least_probability(),
        advice=[*open_questions(answer, noisy), *unreported(results).values()],
        values=values,
        gain=gain_over(answer, baseline),
        importances=dict(zip(results.objective_names, importances, strict=False)),
        edges=edges,
    )


def _plain(value: Any) -> Any:
    """Return ``value`` in the types of JSON, which has no infinity; that is written as text."""
    if isinstance(value, FrozenTrial):
        value = {key: getattr(value, key) for key in ("number", "values", "params", "constraints")}
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
