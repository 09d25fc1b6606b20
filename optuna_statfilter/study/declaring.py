"""How users declare limits, and revise what earlier trials recorded."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np
from optuna import Study
from optuna.trial import BaseTrial, FrozenTrial, TrialState

from optuna_statfilter.problem.feasibility import excess
from optuna_statfilter.study.constraints import worse
from optuna_statfilter.study.known import Known
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.storage import (
    Measurement,
    Revision,
    all_trials,
    amend_rule,
    measurements,
    rule_values,
    study_records,
    write_constraint_list,
    write_measurement,
    write_revision,
    write_rules,
)

ConstraintsFunc = Callable[[FrozenTrial], Sequence[float]]


def constrain(
    trial: BaseTrial,
    name: str,
    value: float,
    *,
    at_most: float | None = None,
    at_least: float | None = None,
) -> None:
    """Require a measured ``value`` to be at most, at least, or between two limits.

    This calls ``trial.set_constraint`` and also records the limit. If a later run changes it,
    earlier trials are judged by the new one. NaN means "not measured", which is never feasible.
    If a trial gives one name twice, both limits hold and the worse value counts.

    Example:
        >>> constrain(trial, "size", model_bytes, at_most=2e6)
    """
    if not isinstance(name, str):
        raise TypeError(f"The name must be a string: constrain(trial, name, value), not {name!r}.")
    if at_most is None and at_least is None:
        raise ValueError(f"Give {name!r} a limit: at_most, at_least or both.")
    most = math.inf if at_most is None else _number(at_most, f"at_most of {name!r}")
    least = -math.inf if at_least is None else _number(at_least, f"at_least of {name!r}")
    earlier = measurements(trial).get(name)
    if earlier and earlier.declared:
        most, least = min(most, earlier.at_most), max(least, earlier.at_least)
        earlier = earlier._replace(at_most=most, at_least=least)
    if not least <= most:
        raise ValueError(f"No value of {name!r} is at least {least:g} and at most {most:g}.")
    measurement = Measurement(_number(value, f"The value of {name!r}"), most, least, declared=True)
    if earlier and worse(measurement, earlier) is earlier:
        if not earlier.declared:
            return
        measurement = earlier
    # Optuna refuses NaN, and would count a trial without the constraint as feasible.
    c = math.inf if math.isnan(measurement.value) else float(excess(*measurement[:3]))
    write_measurement(trial, name, measurement, c)


def revise_constraint(
    study: Study, name: str, *, rename: str | None = None, shift: float = 0.0, drop: bool = False
) -> None:
    """Say how the trials so far are to be read, after the objective was edited.

    The revision is stored in the study. The trials themselves stay as they were.

    Args:
        rename: The constraint's new name.
        shift: Added to its recorded values; 0.1 if ``size - 1.0`` became ``size - 0.9``.
        drop: It no longer applies.
    """
    if not (isinstance(shift, Real) and math.isfinite(shift)):
        raise ValueError(f"shift must be a finite number, not {shift!r}.")
    if rename is not None and not isinstance(rename, str):
        raise TypeError(f"rename must be the new name as a string, not {rename!r}.")
    if bool(drop) == (rename is not None or shift != 0):
        raise ValueError("Give either drop=True, or rename, shift or both.")
    results = Results(study)
    trials, names = results.all_trials, results.constraint_names
    waiting = [trial.number for trial in trials if trial.state == TrialState.WAITING]
    revision = Revision(name, rename, float(shift), bool(drop), len(trials), waiting)
    if name in names:
        write_revision(study, revision)
    # A script that renames or drops at its start can be run again.
    elif all(revision[:4] != earlier[:4] for earlier in results.revisions):
        raise ValueError(f"The study has no constraint {name!r}. It has {names}.")


def record_rules(known: Known, study: Study, trial: FrozenTrial) -> None:
    """Write the known rules' values, so that a reader without the rules agrees with the sampler."""
    earlier = [t for t in all_trials(study) if t.state.is_finished()]
    values = known.evaluate([*earlier, trial])
    if trial.params:
        write_rules(study, trial, {name: row.pop(trial.number) for name, row in values.items()})
    recorded = rule_values(earlier, study_records(study).amendments)
    for name, row in values.items():
        old = [recorded.get(name, {}).get(number, math.nan) for number in row]
        same = np.isclose(list(row.values()), old, rtol=1e-9, atol=0, equal_nan=True)
        amend_rule(study, name, row, list(compress(row, ~same)))


def apply_constraints_func(function: ConstraintsFunc, study: Study, trial: FrozenTrial) -> None:
    result = function(trial)
    try:
        values = [float(value) for value in result]
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"constraints_func must return a sequence of numbers, such as [size - limit], "
            f"not {result!r}."
        ) from error
    write_constraint_list(study, trial, values)


def _number(value: Any, what: str) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise TypeError(f"{what} must be a number, not {value!r}.") from None
