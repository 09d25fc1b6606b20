"""Find where a measurement has to be stored, whatever kind of trial object the user holds."""

from __future__ import annotations

import gc
from contextlib import suppress
from typing import Any

from optuna import Study
from optuna.trial import FixedTrial, FrozenTrial

from optuna_statfilter.study.storage import Slot, slot_of


def find_slot(trial: Any, study: Study | None) -> Slot | None:
    """Return the trial's place in a storage, or None for a trial that belongs to no study.

    Raises:
        ValueError: If the trial belongs to a study, and it is not clear to which.
    """
    if isinstance(trial, FixedTrial) or isinstance(trial, FrozenTrial) and trial.number < 0:
        return None
    if not isinstance(trial, FrozenTrial):
        if not isinstance(getattr(trial, "study", None), Study):
            raise TypeError(
                "The first argument must be the trial that Optuna gave to the objective, or one "
                f"from study.trials, not {trial!r}."
            )
        return slot_of(trial.study, trial)
    if study is not None:
        if not _holds(slot := slot_of(study, trial), trial):
            raise ValueError(f"Trial {trial.number} is not from the study {study.study_name!r}.")
        return slot
    for _ in range(2):
        slots = _open_slots(trial)
        if slots and slots[0].shares_storage_with(slots[1:]):
            return slots[0]
        cause = "several copies of its study are open" if slots else "its study is not open"
        del slots
        gc.collect()  # a copy that nothing refers to any more is no rival
    raise ValueError(
        f"The measurement of trial {trial.number} cannot be stored, as {cause}. Name the study in "
        "the call, with study=study."
    )


def _open_slots(trial: FrozenTrial) -> list[Slot]:
    """A trial from ``study.trials`` is a copy with no link to its study, so ask each open one."""
    slots = []
    for study in gc.get_referrers(Study):
        if type(study) is Study:
            with suppress(Exception):  # another study's server may be gone, with any kind of error
                slots += [slot] if _holds(slot := slot_of(study, trial), trial) else []
    return slots


def _holds(slot: Slot, trial: FrozenTrial) -> bool:
    try:
        stored = slot.read()
    except KeyError:
        return False
    same = (stored.number, stored.datetime_start) == (trial.number, trial.datetime_start)
    return same and slot.is_in_its_study(trial.number)
