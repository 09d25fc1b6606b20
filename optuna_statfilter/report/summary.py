"""A study's result, and what its limits cost."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial

from optuna_statfilter.problem.feasibility import ConstraintTable, describe
from optuna_statfilter.problem.outputs import FAILURE
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.answer import find_answer, noise_note
from optuna_statfilter.report.prices import Price, binding_constraints
from optuna_statfilter.study.advice import unreported
from optuna_statfilter.study.results import Results

_TRIALS_SHOWN = 10


@dataclass(frozen=True)
class ConstraintSummary:
    """One constraint, in its own units.

    Attributes:
        value: At the best trial, or at the nearest miss; None where there is none.
        binding: Whether it holds the best trial back; None where that cannot be told.
        gain_per_unit: The objective's improvement per unit that the limit is relaxed, for small
            changes, with standard deviation ``gain_sd``; None unless it is clearly above 0.
        at_most, at_least: The limits that `constrain` declared.
        inapplicable: The trials in branches of the space that have no such constraint.
        rule: Whether it is one of ``known_constraints``.
    """

    name: str
    violated: int
    unmeasured: int
    value: float | None
    binding: bool | None
    gain_per_unit: float | None
    gain_sd: float | None
    at_most: float | None
    at_least: float | None
    inapplicable: int
    rule: bool


@dataclass(frozen=True)
class Summary:
    """What `summarize` finds. ``str`` gives the report, and `to_dict` what JSON can hold.

    Attributes:
        feasible: The number of trials in which every constraint was measured and met.
        best: The trial that `recommend` gives, in a list; or the feasible Pareto front.
        nearest_miss: With no such trial, the one that comes nearest, held back by ``blocking``.
        failures_bind: Whether the best trial is up against a region where trials fail.
        noisy: The objectives and constraints for which noise was assumed.
        probability_feasible: Of the best trial, the front's least safe one, or the nearest miss.
        advice: What to do about constraints that are no longer reported.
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

    def to_dict(self) -> dict[str, Any]:
        def trial(t: FrozenTrial) -> dict[str, Any]:
            return {
                "number": t.number,
                "values": t.values,
                "params": t.params,
                "constraints": t.constraints,
            }

        fields = vars(self) | {
            "best": [trial(t) for t in self.best],
            "constraints": [asdict(constraint) for constraint in self.constraints],
            "nearest_miss": self.nearest_miss and trial(self.nearest_miss),
        }
        return {name: _finite(value) for name, value in fields.items()}

    def __str__(self) -> str:
        counts = "".join(f"{count} {state}, " for state, count in self.states.items())
        lines = [f"Study {self.study_name!r}: {counts}{self.feasible} feasible"]
        title = "Best feasible trial" if len(self.best) == 1 else "Feasible front, trial"
        lines += [f"{title} {_describe(trial)}" for trial in self.best[:_TRIALS_SHOWN]]
        if len(self.best) > _TRIALS_SHOWN:
            lines.append(f"... and {len(self.best) - _TRIALS_SHOWN} more")
        if self.nearest_miss:
            verdict = "No trial is safely feasible" if self.feasible else "No feasible trial"
            lines.append(f"{verdict}. Nearest miss: trial {_describe(self.nearest_miss)}")
            lines.append(f"Blocked by {self.blocking!r}")
        if self.feasible:
            lines.append(noise_note(self.noisy, self.probability_feasible))
        lines += [_constraint_line(constraint) for constraint in self.constraints]
        if self.failures_bind:
            lines.append("The best trial borders on a region where trials fail.")
        return "\n".join(lines + self.advice)


def summarize(study: Study, *, noisy: bool | None = None) -> Summary:
    """The trial to use, the constraints that bind it and what relaxing each would buy.

    Args:
        noisy: As for `recommend`.
    """
    results = Results(study)
    analysis = Analysis.of(results) if results.feasible.any() else None
    answer = find_answer(results, analysis, noisy=noisy)
    miss, single = answer.nearest_miss(), len(results.signs) == 1
    limited = results.constraint_names or len(results.trials) < len(results.all_trials)
    prices = binding_constraints(analysis) if analysis and single and limited else None
    shown = miss[0] if miss else answer.rows[0] if single and answer.best else None
    states = Counter(_STATES.get(t.state.name, t.state.name.lower()) for t in results.all_trials)
    return Summary(
        study_name=results.study_name,
        states=dict(states),
        feasible=int(results.feasible.sum()),
        best=answer.best,
        constraints=[
            _constraint(results.constraints, j, shown, prices)
            for j in range(len(results.constraint_names))
        ],
        nearest_miss=results.trials[miss[0]] if miss else None,
        blocking=results.constraint_names[miss[1]] if miss else None,
        failures_bind=FAILURE in (prices or {}),
        noisy=answer.noisy,
        probability_feasible=answer.least_probability(),
        advice=list(unreported(results).values()),
    )


def _constraint(
    table: ConstraintTable, j: int, shown: int | None, prices: dict[str, Price] | None
) -> ConstraintSummary:
    name, c = table.names[j], table.c[:, j]
    value = math.nan if shown is None or not table.applies[shown, j] else table.values[shown, j]
    declared = np.flatnonzero(table.declared[:, j])
    row = shown if shown in declared else declared[-1] if len(declared) else None
    limits = [np.inf] * 2 if row is None else [table.at_most[row, j], table.at_least[row, j]]
    at_most, at_least = (float(limit) if np.isfinite(limit) else None for limit in limits)
    binding = None if prices is None else name in prices
    if shown is not None and not table.applies[shown, j]:
        binding = False
    elif name in table.rules and len(np.unique(c[np.isfinite(c)])) < 2:
        binding = None  # a yes/no rule that no trial broke shows nothing of its border
    price = prices[name] if binding and prices else Price(None, None)
    return ConstraintSummary(
        name=name,
        violated=int((c > 0).sum()),
        unmeasured=int(np.isnan(c).sum()),
        value=None if math.isnan(value) else float(value),
        binding=binding,
        gain_per_unit=price.gain,
        gain_sd=price.sd,
        at_most=at_most,
        at_least=at_least,
        inapplicable=int((~table.applies[:, j]).sum()),
        rule=name in table.rules,
    )


_STATES = {"FAIL": "failed"}


def _describe(trial: FrozenTrial) -> str:
    def short(value: Any) -> str:
        return f"{value:.6g}" if isinstance(value, float) else repr(value)

    params = ", ".join(f"{name}={short(value)}" for name, value in trial.params.items())
    return f"{trial.number}: {', '.join(map(short, trial.values))} at {params}"


def _constraint_line(constraint: ConstraintSummary) -> str:
    parts = describe(constraint.value, constraint.at_most, constraint.at_least)
    parts.append(f"violated in {constraint.violated} trials")
    if constraint.unmeasured:
        parts.append(f"not measured in {constraint.unmeasured}")
    if constraint.inapplicable:
        parts.append(f"does not apply to {constraint.inapplicable} in branches that never set it")
    if constraint.binding is not None:
        parts.append("binding" if constraint.binding else "not binding")
    if constraint.gain_per_unit is not None:
        gain = f"{constraint.gain_per_unit:.3g} +/- {constraint.gain_sd:.2g}"
        parts.append(f"relaxing it improves the objective by {gain} per unit")
    elif constraint.binding:
        parts.append("what relaxing it would buy cannot be told")
    return f"{'Rule' if constraint.rule else 'Constraint'} {constraint.name!r}: {', '.join(parts)}"


def _finite(value: Any) -> Any:
    """JSON has no infinity, so it is written as text."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
