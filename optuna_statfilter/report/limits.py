"""What a summary says of each constraint."""

from __future__ import annotations

import math
from dataclasses import astuple, dataclass, replace

import numpy as np

from optuna_statfilter.problem.scaling import typical_size
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.answer import Answer
from optuna_statfilter.report.constants import PRICE_STEP
from optuna_statfilter.report.estimates import Estimate
from optuna_statfilter.report.prices import Price, cost_of_tightening, price_on_the_curve
from optuna_statfilter.study.results import Results


@dataclass(frozen=True)
class Beyond:
    """A trial's number, its value of the constraint, and its objective."""

    trial: int
    value: float
    objective: float

    def __str__(self) -> str:
        return "at {1:.6g}, trial {0} reached {2:.6g}".format(*astuple(self))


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
        step: The change of the limit at which prices are given: about a tenth of it.
        beyond: Where the surrogate gives no price: a better trial that breaks only this limit. Any
            price is then the slope from the best trial to that one.
        tighter_cost: What the objective loses if the limit is tighter by ``step``, with standard
            deviation ``tighter_sd``; None where that cannot be told.
        within: Where the surrogate cannot tell that: the best trial that meets the tighter limit.
            The cost is then what that trial loses.
        estimate: Of the best trial's true value.
        importances: Each parameter's share in how much it varies near the good trials.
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
    step: float
    beyond: Beyond | None = None
    tighter_cost: float | None = None
    tighter_sd: float | None = None
    within: Beyond | None = None
    estimate: Estimate | None = None
    importances: dict[str, float] | None = None

    def limit(self) -> str:
        most = 0.0 if self.at_most is None is self.at_least else self.at_most
        sides = (("≥", self.at_least), ("≤", most))
        return ", ".join(f"{sign} {limit:.7g}" for sign, limit in sides if limit is not None)

    def price(self) -> str:
        """Return what relaxing it would buy and tightening it would cost, as far as is known."""
        parts = []
        if self.gain_per_unit is not None and self.gain_sd is not None:
            gain = f"{self.gain_per_unit * self.step:.3g} +/- {self.gain_sd * self.step:.2g}"
            parts.append(f"relaxing it by {self.step:g} improves the objective by {gain}")
        parts += [str(self.beyond)] * bool(self.beyond)
        parts = parts or ["what relaxing it would buy cannot be told"] * bool(self.binding)
        if self.tighter_cost:
            doubt = f" ({self.within})" if self.within else f" +/- {self.tighter_sd:.2g}"
            parts.append(f"tightening it by {self.step:g} costs {self.tighter_cost:.3g}{doubt}")
        return "; ".join(parts)


def describe_constraint(
    results: Results, j: int, shown: int | None, prices: dict[str, Price] | None
) -> ConstraintSummary:
    """Return constraint ``j``, with its value in the row ``shown`` of ``results.table``."""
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
    size = abs(at_most or at_least or 0) if None in (at_most, at_least) else limits[0] - limits[1]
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
        # A limit of 0, as of a plain constraint, has no scale of its own.
        step=float(f"{PRICE_STEP * (size or typical_size(c)):.2g}"),
    )


def with_both_sides(
    constraint: ConstraintSummary, j: int, answer: Answer, analysis: Analysis
) -> ConstraintSummary:
    """Return ``constraint`` with what the trials show beyond it, and the cost of tightening it."""
    seen = answer.results.constraints.values[:, j]
    if constraint.value is None or len(np.unique(seen[np.isfinite(seen)])) <= 2:
        return constraint
    return _tightened(_relaxed(constraint, j, answer, analysis), j, answer, analysis)


def _relaxed(
    constraint: ConstraintSummary, j: int, answer: Answer, analysis: Analysis
) -> ConstraintSummary:
    """Where the surrogate is too rough for a price, the trials beyond the limit may show one."""
    if constraint.gain_per_unit is not None:
        return constraint
    if not (found := price_on_the_curve(analysis, answer.rows[0], j)):
        return constraint
    row, price = found
    if price.gain is None and (answer.noisy or not constraint.binding):
        return constraint
    beyond = _trial(answer.results, row, j)
    return replace(
        constraint, binding=True, gain_per_unit=price.gain, gain_sd=price.sd, beyond=beyond
    )


def _tightened(
    constraint: ConstraintSummary, j: int, answer: Answer, analysis: Analysis
) -> ConstraintSummary:
    results, best = answer.results, answer.rows[0]
    c, f = results.constraints.c[:, j], answer.expected[:, 0] * results.signs[0]
    if c[best] <= -constraint.step:
        return replace(constraint, tighter_cost=0.0, tighter_sd=0.0)
    rows = np.flatnonzero((answer.probability >= answer.confidence) & (c <= -constraint.step))
    row = rows[f[rows].argmin()] if len(rows) else None
    shown = np.inf if row is None else max(float(f[row] - f[best]), 0.0)
    cost, sd = cost_of_tightening(analysis, constraint.name, constraint.step)
    if cost is not None and cost < shown:
        return replace(constraint, tighter_cost=cost, tighter_sd=sd)
    if row is None:
        return constraint
    return replace(constraint, tighter_cost=shown, within=_trial(results, row, j))


def _trial(results: Results, row: int, j: int) -> Beyond:
    value = float(results.constraints.values[row, j])
    return Beyond(int(results.numbers[row]), value, float(results.f[row, 0]))
