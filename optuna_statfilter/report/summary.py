"""A study's result, and what its limits cost."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial

from optuna_statfilter.problem.outputs import FAILURE
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.prices import Price, binding_constraints
from optuna_statfilter.study.results import Results

_TRIALS_SHOWN = 10


@dataclass(frozen=True)
class ConstraintSummary:
    """One constraint, in its own units.

    Attributes:
        value: At the best trial, or at the nearest miss.
        binding: Whether it holds the best trial back; None where that cannot be told.
        gain_per_unit: The objective's improvement per unit that the limit is relaxed, for small
            changes, with standard deviation ``gain_sd``.
    """

    name: str
    violated: int
    unmeasured: int
    value: float | None
    binding: bool | None
    gain_per_unit: float | None
    gain_sd: float | None


@dataclass(frozen=True)
class Summary:
    """What `summarize` finds. ``str`` gives the report, and `to_dict` what JSON can hold.

    Attributes:
        best: The best feasible trial in a list, or the feasible Pareto front.
        nearest_miss: With nothing feasible, the least violated trial, held back by ``blocking``.
        failures_bind: Whether the best trial is up against a region where trials fail.
    """

    study_name: str
    states: dict[str, int]
    feasible: int
    best: list[FrozenTrial]
    constraints: list[ConstraintSummary]
    nearest_miss: FrozenTrial | None
    blocking: str | None
    failures_bind: bool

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
            lines.append(f"No feasible trial. Nearest miss: trial {_describe(self.nearest_miss)}")
            lines.append(f"Blocked by {self.blocking!r}")
        lines += [_constraint_line(constraint) for constraint in self.constraints]
        if self.failures_bind:
            lines.append("The best trial borders on a region where trials fail.")
        return "\n".join(lines)


def summarize(study: Study) -> Summary:
    """The best feasible trial, the constraints that bind it and what relaxing each would buy."""
    results = Results(study)
    miss, blocking = results.nearest_miss() or (None, None)
    single = len(results.directions) == 1
    limited = results.constraint_names or len(results.trials) < len(results.all_trials)
    analysis = Analysis.of(results) if single and results.front and limited else None
    prices = binding_constraints(analysis) if analysis else {}
    shown = results.front[0] if single and results.front else miss
    constraints = [
        ConstraintSummary(
            name,
            int((values > 0).sum()),
            int(np.isnan(values).sum()),
            shown.constraints.get(name) if shown else None,
            name in prices if analysis else None,
            *prices.get(name, Price(None, None)),
        )
        for name, values in zip(results.constraint_names, results.c.T, strict=True)
    ]
    states = Counter(_STATES.get(t.state.name, t.state.name.lower()) for t in results.all_trials)
    feasible = int(results.feasible.sum())
    return Summary(
        results.study_name,
        dict(states),
        feasible,
        results.front,
        constraints,
        miss,
        blocking,
        FAILURE in prices,
    )


_STATES = {"FAIL": "failed"}


def _describe(trial: FrozenTrial) -> str:
    def short(value: Any) -> str:
        return f"{value:.6g}" if isinstance(value, float) else repr(value)

    params = ", ".join(f"{name}={short(value)}" for name, value in trial.params.items())
    return f"{trial.number}: {', '.join(map(short, trial.values))} at {params}"


def _constraint_line(constraint: ConstraintSummary) -> str:
    parts = [] if constraint.value is None else [f"value {constraint.value:.4g}"]
    parts.append(f"violated in {constraint.violated} trials")
    if constraint.unmeasured:
        parts.append(f"not measured in {constraint.unmeasured}")
    if constraint.binding is not None:
        parts.append("binding" if constraint.binding else "not binding")
    if constraint.gain_per_unit is not None:
        gain = f"{constraint.gain_per_unit:.3g} +/- {constraint.gain_sd:.2g}"
        parts.append(f"relaxing it improves the objective by {gain} per unit")
    elif constraint.binding:
        parts.append("what relaxing it would buy cannot be told")
    return f"Constraint {constraint.name!r}: {', '.join(parts)}"


def _finite(value: Any) -> Any:
    """JSON has no infinity, so it is written as text."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
