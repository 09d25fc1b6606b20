"""How users declare limits and standard errors, and revise what earlier trials recorded."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from optuna import Study
from optuna.trial import BaseTrial, FrozenTrial, TrialState

from optuna_statfilter.problem.feasibility import excess
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.revisions import worse
from optuna_statfilter.study.storage import (
    Measurement,
    Revision,
    Slot,
    all_trials,
    earlier_attempts,
    measurements,
    objective_sd,
    unwrapped,
    write_constraint_list,
    write_measurement,
    write_objective_sd,
    write_report,
    write_revision,
)
from optuna_statfilter.study.telling import find_slot

ConstraintsFunc = Callable[[FrozenTrial], Sequence[float]]

# A worker is one Study object. It is known by the time at which it began to run trials.
_began: WeakKeyDictionary[Study, float] = WeakKeyDictionary()


def constrain(
    trial: BaseTrial,
    name: str,
    value: float,
    *,
    at_most: float | None = None,
    at_least: float | None = None,
    per_trial: bool | None = None,
    sd: float | None = None,
    step: int | None = None,
    study: Study | None = None,
) -> None:
    """Require a measured ``value`` to be at most, at least, or between two limits.

    This sets Optuna's constraint ``name`` and also records the limit. NaN means "not measured",
    which is never feasible. If a trial gives one name twice, both limits hold and the worse value
    counts.

    Args:
        trial: The objective's trial, or a running one from ``study.trials``.
        per_trial: True if the limit is this trial's own. False if it is the study's, so that the
            newest holds for all trials. By default, where trials give different limits, the answer
            has to meet them under every reading that the trials leave open.
        sd: The standard error of ``value``, in its units; 0 declares it exact. By default, and
            for NaN, the noise is inferred from the trials.
        step: Of training, for a limit that has to be met only at the end, such as an accuracy.
            The last step's value counts, and the pruner forecasts it from the earlier ones.
        study: The study of a trial from ``study.trials``. It is needed only if a copy is open too.

    Raises:
        ValueError: If the measurement cannot be stored, as on a trial that has finished.

    Example:
        >>> constrain(trial, "size", model_bytes, at_most=2e6)
    """
    new = _checked(name, value, at_most, at_least, per_trial)
    new = new._replace(sd=_standard_error(sd, f"sd of {name!r}"))
    new = new._replace(step=None if step is None else _step(step))
    if (own := unwrapped(trial)) is not None:
        _store(own, name, new, study)


def set_objective_sd(
    trial: BaseTrial, sd: float | Sequence[float | None], *, study: Study | None = None
) -> None:
    """Give the standard error of the value that the objective is about to return.

    For the mean of ``k`` folds that is ``scores.std(ddof=1) / sqrt(k)``. 0 declares the value
    exact. Without this call, and for NaN, the noise is inferred from the trials.

    Args:
        trial: As for `constrain`.
        sd: In the objective's units. With several objectives, one for each; or 0 for all.
        study: As for `constrain`.

    Raises:
        ValueError: If it cannot be stored, as on a trial that has finished.

    Example:
        >>> set_objective_sd(trial, scipy.stats.sem(scores))
    """
    sds = [_standard_error(each, "The objective's sd") for each in _listed(sd)]
    if (own := unwrapped(trial)) is None:
        return
    slot, stored = _locate(own, study)
    if stored is not None and stored.state != TrialState.RUNNING:
        if objective_sd(stored) == sds:
            return
        raise ValueError(
            f"Trial {stored.number} is not running, so its sd cannot be stored. Call "
            "set_objective_sd after study.ask and before study.tell."
        )
    count = len(slot.study.directions) if slot else len(getattr(own, "values", None) or sds)
    if len(sds) != count and sds != [0]:
        raise ValueError(f"Give one sd for each of the {count} objectives, not {sd!r}.")
    write_objective_sd(own, slot, sds, attempt=len(earlier_attempts(stored or own)))


def report_values(trial: BaseTrial, values: float | Sequence[float], step: int) -> None:
    """Report each objective's value at a ``step`` of training, for `should_prune`.

    This is ``trial.report`` for any number of objectives. The sampler learns from it too.

    Example:
        >>> report_values(trial, [loss, latency], epoch)
    """
    row = [_number(value, "A reported value") for value in _listed(values)]
    if len(row) == 1 and len(getattr(getattr(trial, "study", None), "directions", row)) == 1:
        trial.report(row[0], _step(step))
    elif (own := unwrapped(trial)) is not None:
        slot = find_slot(own, None)
        if slot and len(row) != (count := len(slot.study.directions)):
            raise ValueError(f"Report a value for each of the {count} objectives, not {values!r}.")
        write_report(own, slot, None, [_step(step), *row])


def _listed(given: Any) -> Any:
    return given if np.ndim(np.asarray(given, dtype=object)) else [given]


def _step(step: Any) -> int:
    if not (number := _number(step, "step")).is_integer() or number < 0:
        raise ValueError(f"step must be a whole number of at least 0, not {step!r}.")
    return int(number)


def _standard_error(sd: Any, what: str) -> float | None:
    """Return ``sd`` as a number, or None where it is not known, as over one fold."""
    if sd is None or math.isnan(number := _number(sd, what)):
        return None
    if not 0 <= number < math.inf:
        raise ValueError(f"{what} must be finite and at least 0, not {sd!r}.")
    return number


def _locate(trial: Any, study: Study | None) -> tuple[Slot | None, FrozenTrial | None]:
    """Return the trial's place in a storage, and the trial as its study has it, if it has one."""
    if isinstance(trial, FrozenTrial) and trial.number >= 0 and trial.state.is_finished():
        return None, trial
    slot = find_slot(trial, study)
    return slot, slot and slot.read()


def _checked(name: str, value: Any, at_most: Any, at_least: Any, per_trial: Any) -> Measurement:
    if not isinstance(name, str):
        raise TypeError(f"The name must be a string: constrain(trial, name, value), not {name!r}.")
    if at_most is None and at_least is None:
        raise ValueError(f"Give {name!r} a limit: at_most, at_least or both.")
    if not isinstance(per_trial, bool | np.bool_ | None):
        raise TypeError(f"per_trial of {name!r} must be True, False or None, not {per_trial!r}.")
    most = math.inf if at_most is None else _number(at_most, f"at_most of {name!r}")
    least = -math.inf if at_least is None else _number(at_least, f"at_least of {name!r}")
    _check_band(name, most, least)
    value, now = _number(value, f"The value of {name!r}"), time.time()
    said = None if per_trial is None else bool(per_trial)
    return Measurement(value, most, least, True, said, now, now)


def _store(trial: Any, name: str, new: Measurement, study: Study | None) -> None:
    slot, found = _locate(trial, study)
    if found is not None and found.state != TrialState.RUNNING:
        _check_repeat(found, name, new)
        return
    stored = found or trial
    trials = all_trials(slot.study) if slot and earlier_attempts(stored) else ()
    earlier = measurements(stored, trials).get(name)
    if slot:
        start = None if isinstance(trial, FrozenTrial) else stored.datetime_start
        began = min(start.timestamp(), new.time) if start else new.time
        new = new._replace(since=_began.setdefault(slot.study, began))
    if new.step is not None:
        write_report(trial, slot, name, [new.step, new.value])
    if (new := _merged(name, earlier, new) if earlier else new).declared:
        # Optuna refuses NaN, and would count a trial without the constraint as feasible.
        c = math.inf if math.isnan(new.value) else float(excess(*new[:3]))
        write_measurement(trial, slot, name, new, c)


def _merged(name: str, earlier: Measurement, new: Measurement) -> Measurement:
    """Both limits and the worse value, or the later step's, for a name that is given twice."""
    if earlier.declared:
        if {earlier.per_trial, new.per_trial} == {True, False}:
            raise ValueError(
                f"{name!r} was given with both per_trial=True and per_trial=False. Give the "
                "trial's own limit and the study's different names."
            )
        new = new._replace(
            at_most=min(new.at_most, earlier.at_most),
            at_least=max(new.at_least, earlier.at_least),
            per_trial=earlier.per_trial if new.per_trial is None else new.per_trial,
        )
        _check_band(name, new.at_most, new.at_least)
        earlier = new._replace(value=earlier.value, sd=earlier.sd, step=earlier.step)
    if new.step is None or earlier.step is None:
        return worse(new, earlier)._replace(step=None)
    if new.step == earlier.step:
        return worse(new, earlier)
    return new if new.step > earlier.step else earlier


def _check_repeat(trial: FrozenTrial, name: str, new: Measurement) -> None:
    """Refuse a measurement that the trial cannot take, unless it holds that very one."""
    if trial.state == TrialState.WAITING:
        raise ValueError(f"Trial {trial.number} has not started. Get it from study.ask() first.")
    old = measurements(trial).get(name)
    same = old and old.declared and repr(old.value) == repr(new.value) and old.sd == new.sd
    if not (old and same and old.at_most <= new.at_most and old.at_least >= new.at_least):
        raise ValueError(
            f"Trial {trial.number} has finished, so {name!r} cannot be stored. Call constrain "
            "before study.tell. To add a result, constrain a trial from optuna.create_trial and "
            "pass it to study.add_trial. To run the objective again outside the study, give it "
            "optuna.trial.FixedTrial(trial.params)."
        )


def _check_band(name: str, most: float, least: float) -> None:
    if not least <= most:
        raise ValueError(f"No value of {name!r} is at least {least:g} and at most {most:g}.")


def revise_constraint(
    study: Study,
    name: str,
    *,
    rename: str | None = None,
    shift: float | None = None,
    drop: bool = False,
) -> None:
    """Say how the trials so far are to be read, after the objective was edited.

    The revision is stored in the study. The trials themselves stay as they were.

    Args:
        rename: The constraint's new name.
        shift: Added to its recorded values; 0.1 if ``size - 1.0`` became ``size - 0.9``. After a
            move from ``set_constraint`` to `constrain`, only the plain values are shifted, and
            they count again; give 0 if the limit stayed the same.
        drop: It no longer applies.
    """
    if shift is not None and not (isinstance(shift, Real) and math.isfinite(shift)):
        raise ValueError(f"shift must be a finite number, not {shift!r}.")
    if rename is not None and not isinstance(rename, str):
        raise TypeError(f"rename must be the new name as a string, not {rename!r}.")
    if drop and (rename is not None or shift) or not drop and rename is None and shift is None:
        raise ValueError("Give either drop=True, or rename, shift or both.")
    results = Results(study)
    trials, names = results.all_trials, results.constraint_names
    waiting = [trial.number for trial in trials if trial.state == TrialState.WAITING]
    running = [trial for trial in trials if trial.state == TrialState.RUNNING]
    unmeasured = [trial.number for trial in running if name not in measurements(trial, trials)]
    shift = None if shift is None or drop else float(shift)
    revision = Revision(name, rename, shift, bool(drop), len(trials), waiting, unmeasured)
    if name in names:
        write_revision(study, revision)
    # A script that renames or drops at its start can be run again.
    elif not any(_same_request(revision, earlier) for earlier in results.revisions):
        raise ValueError(f"The study has no constraint {name!r}. It has {names}.")


def _same_request(a: Revision, b: Revision) -> bool:
    return (a.name, a.rename, a.shift or 0, a.drop) == (b.name, b.rename, b.shift or 0, b.drop)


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
