"""Record known rules in the study, so that a reader without them agrees with the sampler."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial

from optuna_statfilter.study.known import Known
from optuna_statfilter.study.revisions import Recorded, revise, worse
from optuna_statfilter.study.storage import (
    Amendment,
    Measurement,
    StudyRecords,
    all_trials,
    amend_rule,
    recorded_rules,
    study_records,
    write_rules,
)


def rule_values(trials: Sequence[FrozenTrial], records: StudyRecords, known: Known) -> Recorded:
    """Return the rules' values at the finished ``trials``: those of ``known``, or as stored."""
    values = _stored(trials, records)
    for name, row in known.evaluate(trials).items():
        own, stored = {n: Measurement(c) for n, c in row.items()}, values.get(name, {})
        if _is_outdated(row, known.since, stored):
            own = {n: worse(stored[n], cell) for n, cell in own.items() if n in stored}
            own = {n: cell for n, cell in own.items() if not math.isnan(stored[n].value)}
        values[name] = own
    return values


def record_rules(known: Known, study: Study, trial: FrozenTrial) -> list[str]:
    """Store the rules' values at ``trial``, and at earlier trials where a rule is new or edited.

    Returns:
        The rules of which a newer sampler holds another version. Those are left for it to judge.
    """
    earlier = [t for t in all_trials(study) if t.state.is_finished()]
    records, values = study_records(study), known.evaluate([*earlier, trial])
    stored = _stored(earlier, records)
    outdated = [n for n, row in values.items() if _is_outdated(row, known.since, stored.get(n, {}))]
    if trial.params:
        own = {name: row.pop(trial.number) for name, row in values.items()}
        own |= {name: math.nan for name in outdated if own[name] <= 0}
        write_rules(study, trial, own, known.since)
    for name in values.keys() - outdated:
        row, cells = values[name], stored.get(name, {})
        old = [cells[number].value if number in cells else math.nan for number in row]
        changed = list(compress(row, ~_agree(list(row.values()), old)))
        amend_rule(study, Amendment(name, row, known.since, len(records.revisions)), changed)
    return outdated


def _stored(trials: Sequence[FrozenTrial], records: StudyRecords) -> Recorded:
    """The trials' own records, then the amendments and revisions in the order they were made."""
    values: Recorded = {}
    for trial in trials:
        own, since = recorded_rules(trial)
        for name, c in own.items():
            values.setdefault(name, {})[trial.number] = Measurement(c, since=since)
    for count in range(len(records.revisions) + 1):
        if count:
            revise(values, records.revisions[count - 1])
        for name, row, since, _ in (a for a in records.amendments if a.revisions == count):
            cells = {number: Measurement(c, since=since) for number, c in row.items()}
            values.setdefault(name, {}).update(cells)
    return values


def _is_outdated(row: dict[int, float], since: float, stored: dict[int, Measurement]) -> bool:
    """Whether a sampler that was made after ``since`` found other values than ``row``."""
    pairs = [(row[n], cell.value) for n, cell in stored.items() if cell.since > since and n in row]
    finite = [pair for pair in pairs if math.isfinite(sum(pair))]
    return bool(finite) and not _agree(*zip(*finite, strict=True)).all()


def _agree(first: Sequence[float], second: Sequence[float]) -> np.ndarray:
    return np.isclose(first, second, rtol=1e-9, atol=0, equal_nan=True)
