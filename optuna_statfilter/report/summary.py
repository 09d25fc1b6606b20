"""A study's result, and what its limits cost."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import asdict, astuple, dataclass, replace
from typing import Any

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial

from optuna_statfilter.problem.feasibility import describe, excess
from optuna_statfilter.problem.outputs import FAILURE
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.answer import Answer, find_answer, noise_note
from optuna_statfilter.report.markup import answer_html
from optuna_statfilter.report.prices import Price, binding_constraints, price_on_the_curve
from optuna_statfilter.report.questions import open_questions
from optuna_statfilter.study.advice import unreported
from optuna_statfilter.study.results import Results

_TRIALS_SHOWN = 10


@dataclass(frozen=True)
class Beyond:
    """A trial's number, its value of the constraint, and its objective."""

    trial: int
    value: float
    objective: float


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
        beyond: Where the surrogate gives no price: a better trial that breaks only this limit. Any
            price is then the slope from the best trial to that one.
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
    beyond: Beyond | None = None

    def limit(self) -> str:
        most = 0.0 if self.at_most is None is self.at_least else self.at_most
        sides = (("≥", self.at_least), ("≤", most))
        return ", ".join(f"{sign} {limit:.7g}" for sign, limit in sides if limit is not None)

    def price(self) -> str:
        """What relaxing it would buy, in words; empty where there is nothing to say."""
        parts = []
        if self.gain_per_unit is not None:
            gain = f"{self.gain_per_unit:.3g} +/- {self.gain_sd:.2g}"
            parts.append(f"relaxing it improves the objective by {gain} per unit")
        if self.beyond:
            trial, value, objective = astuple(self.beyond)
            parts.append(f"at {value:.6g}, trial {trial} reached {objective:.6g}")
        return "; ".join(parts) or "what relaxing it would buy cannot be told" * bool(self.binding)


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

    def __repr__(self) -> str:
        best = [trial.number for trial in self.best]
        named = (
            f"a front of {len(best)}"
            if len(best) > 1
            else f"best trial {best[0]}"
            if best
            else "no answer"
        )
        return f"<Summary of {self.study_name!r}: {self.feasible} feasible, {named}>"

    def __str__(self) -> str:
        lines = [f"Study {self.study_name!r}: {self._counts()}"]
        lines += [f"{title} at {params}" for title, params in self._named()]
        notes = self._notes()
        return "\n".join([*lines, *notes[0], *map(_constraint_line, self.constraints), *notes[1]])

    def _repr_html_(self) -> str:
        return self.to_html()

    def to_html(self, *verdict: str) -> str:
        """A fragment in the colours of the page about it; the limits that bind come first."""
        rows = [
            [c.name, _value(c), c.limit(), _status(c), c.price()]
            for c in sorted(
                self.constraints, key=lambda c: (c.name != self.blocking, not c.binding)
            )
        ]
        notes = [*sum(self._notes(), []), f"Trials: {self._counts()}."]
        return answer_html(self._named() or [("No trial has completed", "")], rows, verdict, notes)

    def _counts(self) -> str:
        counts = "".join(f"{count} {state}, " for state, count in self.states.items())
        return f"{counts}{self.feasible} feasible"

    def _named(self) -> list[tuple[str, str]]:
        title, trials = (
            "Best feasible trial" if len(self.best) == 1 else "Feasible front, trial",
            self.best,
        )
        if self.nearest_miss:
            verdict = "No trial is safely feasible" if self.feasible else "No feasible trial"
            title, trials = f"{verdict}. Nearest miss: trial", [self.nearest_miss]
        return [(f"{title} {_result(t)}", _params(t)) for t in trials[:_TRIALS_SHOWN]]

    def _notes(self) -> tuple[list[str], list[str]]:
        """On the answer, and on the limits."""
        more = len(self.best) - _TRIALS_SHOWN
        first = [f"... and {more} more"] * (more > 0)
        first += [f"Blocked by {self.blocking!r}"] * bool(self.nearest_miss)
        first += [noise_note(self.noisy, self.probability_feasible)] * bool(self.feasible)
        failures = ["The best trial borders on a region where trials fail."] * self.failures_bind
        return first, failures + self.advice


def summarize(study: Study, *, noisy: bool | None = None) -> Summary:
    """The trial to use, the constraints that bind it and what relaxing each would buy.

    Args:
        noisy: As for `recommend`.
    """
    results = Results(study)
    analysis = Analysis.of(results) if results.feasible.any() else None
    return summary_of(find_answer(results, analysis, noisy=noisy), analysis, noisy)


def summary_of(answer: Answer, analysis: Analysis | None, noisy: bool | None) -> Summary:
    results = answer.results
    single, completed = len(results.signs) == 1, np.flatnonzero(results.complete)
    miss = answer.nearest_miss()
    miss = (int(completed[miss[0]]), miss[1]) if miss else None
    if not results.trials:
        miss = results.nearest_unfinished()
    limited = results.constraint_names or len(results.trials) < len(results.all_trials)
    modelled = analysis if single and limited and results.feasible.any() else None
    prices = binding_constraints(modelled) if modelled else None
    shown = miss[0] if miss else completed[answer.rows[0]] if single and answer.best else None
    constraints = [_constraint(results, j, shown, prices) for j in range(len(results.table.names))]
    if modelled and answer.best:
        constraints = [_with_curve(c, j, answer, modelled) for j, c in enumerate(constraints)]
    states = Counter(_STATES.get(t.state.name, t.state.name.lower()) for t in results.all_trials)
    return Summary(
        study_name=results.study_name,
        states=dict(states),
        feasible=int(results.feasible.sum()),
        best=answer.best,
        constraints=constraints,
        nearest_miss=results.finished[miss[0]] if miss else None,
        blocking=results.constraint_names[miss[1]] if miss else None,
        failures_bind=FAILURE in (prices or {}),
        noisy=answer.noisy,
        probability_feasible=answer.least_probability(),
        advice=[*open_questions(answer, noisy), *unreported(results).values()],
    )


def _with_curve(
    constraint: ConstraintSummary, j: int, answer: Answer, analysis: Analysis
) -> ConstraintSummary:
    """Where the surrogate is too rough for a price, the trials beyond the limit may show one."""
    results, seen = answer.results, answer.results.constraints.values[:, j]
    graded = len(np.unique(seen[np.isfinite(seen)])) > 2
    if constraint.gain_per_unit is not None or constraint.value is None or not graded:
        return constraint
    if not (found := price_on_the_curve(analysis, answer.rows[0], j)):
        return constraint
    row, price = found
    if price.gain is None and (answer.noisy or not constraint.binding):
        return constraint
    beyond = Beyond(int(results.numbers[row]), float(seen[row]), float(results.f[row, 0]))
    return replace(
        constraint, binding=True, gain_per_unit=price.gain, gain_sd=price.sd, beyond=beyond
    )


def _constraint(
    results: Results, j: int, shown: int | None, prices: dict[str, Price] | None
) -> ConstraintSummary:
    table = results.table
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
        unmeasured=int(np.isnan(c[results.complete]).sum()),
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


def _short(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else repr(value)


def _result(trial: FrozenTrial) -> str:
    state = _STATES.get(trial.state.name, trial.state.name.lower())
    return (
        f"{trial.number}: {', '.join(map(_short, trial.values)) if state == 'complete' else state}"
    )


def _params(trial: FrozenTrial) -> str:
    return ", ".join(f"{name}={_short(value)}" for name, value in trial.params.items())


def _value(constraint: ConstraintSummary) -> str:
    if constraint.value is None:
        return ""
    return describe(constraint.value, constraint.at_most, constraint.at_least)[0].removeprefix(
        "value "
    )


def _status(constraint: ConstraintSummary) -> str:
    most = 0.0 if constraint.at_most is None is constraint.at_least else constraint.at_most
    limits = (np.nan if limit is None else limit for limit in (most, constraint.at_least))
    if constraint.value is not None and (over := excess(constraint.value, *limits)) > 0:
        return f"violated by {over:.4g}"
    return {True: "binding", False: "not binding", None: ""}[constraint.binding]


def _constraint_line(constraint: ConstraintSummary) -> str:
    parts = describe(constraint.value, constraint.at_most, constraint.at_least)
    parts.append(f"violated in {constraint.violated} trials")
    if constraint.unmeasured:
        parts.append(f"not measured in {constraint.unmeasured}")
    if constraint.inapplicable:
        parts.append(f"does not apply to {constraint.inapplicable} in branches that never set it")
    if constraint.binding is not None:
        parts.append("binding" if constraint.binding else "not binding")
    parts += filter(None, [constraint.price()])
    return f"{'Rule' if constraint.rule else 'Constraint'} {constraint.name!r}: {', '.join(parts)}"


def _finite(value: Any) -> Any:
    """JSON has no infinity, so it is written as text."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
