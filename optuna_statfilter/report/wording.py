"""A summary in words: the answer, how sure it is, what to do next, and then the details."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from optuna.trial import FrozenTrial

from optuna_statfilter.problem.feasibility import describe, excess
from optuna_statfilter.report.answer import noise_note
from optuna_statfilter.report.estimates import Estimate
from optuna_statfilter.report.limits import ConstraintSummary
from optuna_statfilter.report.markup import answer_html
from optuna_statfilter.report.truth import Gain

if TYPE_CHECKING:
    from optuna_statfilter.report.summary import Summary

_TRIALS_SHOWN = 10
_PARAMETERS_SHOWN, _LEAST_SHARE = 4, 0.05
_CONSTRAINTS_EXPLAINED = 3


def state_name(trial: FrozenTrial) -> str:
    return {"FAIL": "failed"}.get(trial.state.name, trial.state.name.lower())


def as_text(summary: Summary) -> str:
    lines = [f"Study {summary.study_name!r}: {_counts(summary)}"]
    lines += [f"{title} at {params}" for title, params in _named(summary)]
    lines += [*_how_sure(summary), *_noise(summary), *_next_steps(summary)]
    return "\n".join(
        [*lines, *map(_constraint_line, summary.constraints), *_what_mattered(summary)]
    )


def as_html(summary: Summary, verdict: tuple[str, ...]) -> str:
    """Return a fragment in which the limits that bind come first."""
    order = sorted(summary.constraints, key=lambda c: (c.name != summary.blocking, not c.binding))
    rows = [[c.name, _value(c), c.limit(), _status(c), c.price()] for c in order]
    trials = _named(summary) or [("No trial has completed", "")]
    notes = [*_what_mattered(summary), *_noise(summary), f"Trials: {_counts(summary)}."]
    return answer_html(trials, _how_sure(summary), verdict, _next_steps(summary), rows, notes)


def _counts(summary: Summary) -> str:
    counts = "".join(f"{count} {state}, " for state, count in summary.states.items())
    return f"{counts}{summary.feasible} feasible"


def _named(summary: Summary) -> list[tuple[str, str]]:
    trials = summary.best
    title = "Best feasible trial" if len(trials) == 1 else "Feasible front, trial"
    if summary.nearest_miss:
        verdict = "No trial is safely feasible" if summary.feasible else "No feasible trial"
        title, trials = f"{verdict}. Nearest miss: trial", [summary.nearest_miss]
    return [(f"{title} {_result(t)}", _params(t)) for t in trials[:_TRIALS_SHOWN]]


def _how_sure(summary: Summary) -> list[str]:
    more = len(summary.best) - _TRIALS_SHOWN
    lines = [f"... and {more} more"] * (more > 0)
    lines += [f"Blocked by {summary.blocking!r}"] * bool(summary.nearest_miss)
    for value in summary.values:
        if _is_open(value):
            lines.append(f"Free of luck, its objective is {value.median:.4g} ({_interval(value)}).")
    return lines + [_gain(summary.gain)] if summary.gain else lines


def _noise(summary: Summary) -> list[str]:
    return [noise_note(summary.noisy, summary.probability_feasible)] * bool(summary.feasible)


def _gain(gain: Gain) -> str:
    baseline = f"the baseline, trial {gain.baseline}"
    baseline += ", which is not feasible" * (not gain.baseline_feasible)
    doubt = f" ({_interval(gain)})" if _is_open(gain) else ""
    if gain.clear:
        return f"It gains {gain.median:.3g}{doubt} over {baseline}."
    if gain.high < 0:
        return f"It is worse by {-gain.median:.3g} than {baseline}."
    if gain.low == gain.high:
        return f"It gains nothing over {baseline}."
    return f"Its gain over {baseline}, cannot be told from noise: {gain.median:.3g}{doubt}."


def _next_steps(summary: Summary) -> list[str]:
    lines = [
        f"{edge.parameter!r} is at the {edge.side} end of its range, {edge.bound:g}, and the model "
        "expects more beyond it. Widen the range if you can."
        for edge in summary.edges
    ]
    lines += ["The best trial borders on a region where trials fail."] * summary.failures_bind
    return lines + summary.advice


def _what_mattered(summary: Summary) -> list[str]:
    single = len(summary.importances) == 1
    outputs = {"the objective" if single else repr(n): v for n, v in summary.importances.items()}
    binding = [c for c in summary.constraints if c.binding and c.importances]
    outputs |= {repr(c.name): c.importances or {} for c in binding[:_CONSTRAINTS_EXPLAINED]}
    lines = []
    for output, shares in outputs.items():
        largest = list(shares.items())[:_PARAMETERS_SHOWN]
        named = [f"{name} {share:.0%}" for name, share in largest if share >= _LEAST_SHARE]
        if named and len(shares) > 1:
            lines.append(f"What mattered for {output}: {', '.join(named)}.")
    return lines


def _is_open(estimate: Estimate | Gain) -> bool:
    return bool(0 < estimate.high - estimate.low < np.inf)


def _interval(estimate: Estimate | Gain) -> str:
    """Return the ends, with enough digits to tell them apart."""
    width, size = estimate.high - estimate.low, max(abs(estimate.low), abs(estimate.high))
    digits = max(3, 2 + int(np.log10(size / width)))
    return f"90%: {estimate.low:.{digits}g} to {estimate.high:.{digits}g}"


def _short(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else repr(value)


def _result(trial: FrozenTrial) -> str:
    state = state_name(trial)
    values = ", ".join(map(_short, trial.values)) if state == "complete" else state
    return f"{trial.number}: {values}"


def _params(trial: FrozenTrial) -> str:
    return ", ".join(f"{name}={_short(value)}" for name, value in trial.params.items())


def _described(constraint: ConstraintSummary) -> list[str]:
    parts = describe(constraint.value, constraint.at_most, constraint.at_least)
    if constraint.estimate and _is_open(constraint.estimate):
        parts[0] += f" ({_interval(constraint.estimate)})"
    return parts


def _value(constraint: ConstraintSummary) -> str:
    return "" if constraint.value is None else _described(constraint)[0].removeprefix("value ")


def _status(constraint: ConstraintSummary) -> str:
    most = 0.0 if constraint.at_most is None is constraint.at_least else constraint.at_most
    limits = (np.nan if limit is None else limit for limit in (most, constraint.at_least))
    if constraint.value is not None and (over := excess(constraint.value, *limits)) > 0:
        return f"violated by {over:.4g}"
    return {True: "binding", False: "not binding", None: ""}[constraint.binding]


def _constraint_line(constraint: ConstraintSummary) -> str:
    parts = [*_described(constraint), f"violated in {constraint.violated} trials"]
    if constraint.unmeasured:
        parts.append(f"not measured in {constraint.unmeasured}")
    if constraint.inapplicable:
        parts.append(f"does not apply to {constraint.inapplicable} in branches that never set it")
    if constraint.binding is not None:
        parts.append("binding" if constraint.binding else "not binding")
    parts += filter(None, [constraint.price()])
    return f"{'Rule' if constraint.rule else 'Constraint'} {constraint.name!r}: {', '.join(parts)}"
