"""Apply what the user has revised to what trials recorded."""

from __future__ import annotations

import math

from optuna_statfilter.problem.feasibility import excess
from optuna_statfilter.study.storage import Measurement, Revision

Recorded = dict[str, dict[int, Measurement]]  # by the constraint's name, then the trial's number


def worse(a: Measurement, b: Measurement) -> Measurement:
    """Return the one nearer to breaking its limit, or further beyond it; any rather than NaN."""
    return a if math.isnan(b.value) or excess(*a[:3]) >= excess(*b[:3]) else b


def revise(recorded: Recorded, revision: Revision) -> None:
    """Drop, shift or rename, in place, the values of the trials that ``revision`` covers.

    A trial that was running, and set its value later, may have had either version of the script.
    So its value is not dropped, and is shifted only where that makes it worse.
    """
    old = recorded.pop(revision.name, {})
    covered = {n for n in old if revision.covers(n)}
    covered -= set(revision.unmeasured) if revision.drop else set()
    if later := {number: cell for number, cell in old.items() if number not in covered}:
        recorded[revision.name] = later
    # A plain value has its limit built in, which is what a shift is for.
    any_plain = not all(old[number].declared for number in covered)
    for number in () if revision.drop else covered:
        cell = old[number]
        if revision.shift is not None:
            shift = 0.0 if cell.declared and any_plain else revision.shift
            shifted = cell._replace(value=cell.value + shift, settled=revision.before)
            cell = worse(cell, shifted) if number in revision.unmeasured else shifted
        new = recorded.setdefault(revision.name if revision.rename is None else revision.rename, {})
        new[number] = worse(new[number], cell) if number in new else cell
