"""The stored format. Every private call to Optuna is in this file."""

from __future__ import annotations

import json
import math
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

from optuna import Study
from optuna.samplers import PartialFixedSampler
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial, TrialState

FORMAT_VERSION = 3
_SUGGESTION = "statfilter:suggestion"
_RULES = "statfilter:rules"
_MEASUREMENT = "statfilter:limit:"
_REVISION = "statfilter:revision:"
_AMENDMENT = "statfilter:amendment:"
_GAPS = "statfilter:unmeasured"
_OBJECTIVE_SD = "statfilter:objective_sd"
_VALUES = "statfilter:values:"
_CURVE = "statfilter:curve:"
_AUDIT = "statfilter:audit"
_PRIOR = "statfilter:prior"
_WORKER = "statfilter:worker"
_PROBE = "statfilter:probe"
_STORED = "value", "at_most", "at_least", "per_trial", "time", "since", "sd", "step"
_DEAD = TrialState.FAIL, TrialState.PRUNED
_OPTUNAS_CONSTRAINTS = "constraints"
_CHUNK = 2045  # characters that SQL storages are sure to hold in one attribute
_TRIALS_PER_AMENDMENT = 50  # as many as fit in that
_NUMBERS_PER_BLOCK = 72  # likewise

RuleValues = dict[str, dict[int, float]]  # by the rule's name, then by the trial's number


class Measurement(NamedTuple):
    """What `constrain` was told. The defaults are what plain `set_constraint` means.

    Attributes:
        time: Of the call, in Unix seconds; -inf in format 2.
        since: When the worker that made the call began, which also tells workers apart.
        settled: The count of trials at the last revision that gave this value a shift.
        sd: The value's standard error; None where it was not given.
        step: Of training, if a later step may replace the value.
    """

    value: float
    at_most: float = 0.0
    at_least: float = -math.inf
    declared: bool = False
    per_trial: bool | None = None
    time: float = -math.inf
    since: float = -math.inf
    settled: int = 0
    sd: float | None = None
    step: int | None = None


class Revision(NamedTuple):
    """What `revise_constraint` was told, and the trials that had started by then.

    Attributes:
        unmeasured: The running trials that had not yet set the constraint.
    """

    name: str
    rename: str | None
    shift: float | None
    drop: bool
    before: int
    waiting: Sequence[int]
    unmeasured: Sequence[int] = ()

    def covers(self, number: int) -> bool:
        return number < self.before and number not in self.waiting


class Amendment(NamedTuple):
    """A rule's values at earlier trials, by a sampler made at ``since``.

    Attributes:
        revisions: How many the study had by then. They do not apply to these values.
    """

    name: str
    values: dict[int, float]
    since: float = -math.inf
    revisions: int = 0


class StudyRecords(NamedTuple):
    revisions: list[Revision]
    amendments: list[Amendment]


def all_trials(study: Study) -> list[FrozenTrial]:
    # Through the class, because HyperbandPruner's study overrides it to show one bracket.
    return Study.get_trials(study, deepcopy=False)


def innermost(sampler: object) -> tuple[object, dict[str, Any]]:
    """The sampler within any ``PartialFixedSampler``, and the values that those pin."""
    pins: dict[str, Any] = {}
    while isinstance(sampler, PartialFixedSampler):
        pins = sampler._fixed_params | pins
        sampler = sampler._base_sampler
    return sampler, pins


def given_params(study: Study, trial: FrozenTrial) -> dict[str, Any]:
    """What is decided before the sampler is asked: pinned, enqueued, or kept by a retry."""
    return innermost(study.sampler)[1] | enqueued_params(trial) | trial.params


def enqueued_params(trial: FrozenTrial) -> dict[str, Any]:
    return trial.system_attrs.get("fixed_params", {})


def write_prior(study: Study, trial: FrozenTrial, prior: Mapping[str, Any]) -> None:
    """Note that ``trial`` runs the sampler's ``prior``."""
    _write_chunks(study, trial, _PRIOR, {"params": prior})


def prior_of(trial: FrozenTrial) -> dict[str, Any]:
    """Return the prior that ``trial`` runs, which is empty for every other trial."""
    return _read_chunks(trial, _PRIOR).get("params", {})


def publish(study: Study, trial: FrozenTrial, **suggestion: Any) -> None:
    """Store a suggestion whole, so that other workers see it before the trial has asked for it."""
    _write_chunks(study, trial, _SUGGESTION, suggestion)


def published(trial: FrozenTrial) -> dict[str, Any]:
    """What `publish` stored. It only steers, so a record from a later release is passed over."""
    record = _read_chunks(trial, _SUGGESTION)
    return record if record.get("version") in range(1, FORMAT_VERSION + 1) else {}


def latest_progress(trials: Sequence[FrozenTrial]) -> dict[str, Any]:
    """What the strategy left with the last suggestion that it made."""
    records = (published(trial).get("progress") for trial in reversed(trials))
    return next(filter(None, records), {})


class Slot(NamedTuple):
    """The place of a trial in a study's storage."""

    study: Study
    trial_id: int

    def read(self) -> FrozenTrial:
        return self.study._storage.get_trial(self.trial_id)

    def write(self, key: str, value: Any) -> None:
        self.study._storage.set_trial_system_attr(self.trial_id, key, value)

    def is_in_its_study(self, number: int) -> bool:
        """Return whether this is that trial of ``study``, and not of another in its storage."""
        storage, study_id = self.study._storage, self.study._study_id
        with suppress(KeyError):
            return (
                storage.get_trial_id_from_study_id_trial_number(study_id, number) == self.trial_id
            )
        return False

    def shares_storage_with(self, others: Sequence[Slot]) -> bool:
        """Return whether what is written here shows in all ``others``, which may be copies."""
        if all(other.study._storage is self.study._storage for other in others):
            return True
        self.write(_PROBE, mark := _versioned(token=secrets.token_hex(8)))
        return all(other.read().system_attrs.get(_PROBE) == mark for other in others)


def slot_of(study: Study, trial: Any) -> Slot:
    return Slot(study, trial._trial_id)


def unwrapped(trial: Any) -> Any:
    """Return the trial within a ``TorchDistributedTrial``, which is None except on rank 0."""
    return getattr(trial, "_delegate", trial)


def write_measurement(
    trial: Any, slot: Slot | None, name: str, measurement: Measurement, c: float
) -> None:
    """Set the constraint ``name`` to ``c``, and keep the measurement that it came from.

    Unlike ``set_constraint``, this replaces an earlier value. The record goes first, so that no
    reader takes the constraint for a plain one.
    """
    record = _versioned(**{field: getattr(measurement, field) for field in _STORED})
    _write(trial, slot, _MEASUREMENT + name, record)
    _write(trial, slot, f"{_OPTUNAS_CONSTRAINTS}:{name}", c)


def write_objective_sd(trial: Any, slot: Slot | None, sd: list[float | None], attempt: int) -> None:
    _write(trial, slot, _OBJECTIVE_SD, _versioned(sd=sd, attempt=attempt))


def objective_sd(trial: FrozenTrial) -> list[float | None]:
    """Return what `set_objective_sd` stored, unless a retry only copied it from the dead trial."""
    record = trial.system_attrs.get(_OBJECTIVE_SD)
    own = record and _checked(record)["attempt"] == len(earlier_attempts(trial))
    return record["sd"] if record and own else []


def write_report(trial: Any, slot: Slot | None, name: str | None, row: list[float]) -> None:
    """Add a step and its values to the curve of the constraint ``name``, or of the objectives."""
    stored = slot.read() if slot else trial
    attempt, attributes = len(earlier_attempts(stored)), stored.system_attrs
    for block in count():
        key = f"{_VALUES}{attempt}:{block}" if name is None else f"{_CURVE}{attempt}:{block}:{name}"
        rows = attributes.get(key, {"rows": []})["rows"]
        if (len(rows) + 1) * len(row) <= _NUMBERS_PER_BLOCK or not rows:
            return _write(trial, slot, key, _versioned(rows=[*rows, row]))


def reported_values(trial: FrozenTrial) -> dict[int, list[float]]:
    """Return what `write_report` stored of several objectives, by step."""
    return _curves(trial, _VALUES).get("", {})


def reported_constraints(trial: FrozenTrial) -> dict[str, dict[int, list[float]]]:
    """Return what `write_report` stored of each constraint, by step."""
    return _curves(trial, _CURVE)


def is_reporting(trial: FrozenTrial) -> bool:
    """Return whether ``trial`` is running, and has begun a learning curve."""
    return trial.state == TrialState.RUNNING and bool(
        trial.intermediate_values or reported_values(trial) or reported_constraints(trial)
    )


def _curves(trial: FrozenTrial, kind: str) -> dict[str, dict[int, list[float]]]:
    """Curves only steer, so those of a later release are passed over."""
    prefix, curves = f"{kind}{len(earlier_attempts(trial))}:", dict[str, dict[int, list[float]]]()
    for key, record in list(trial.system_attrs.items()):
        if key.startswith(prefix) and record["version"] <= FORMAT_VERSION:
            name = key.removeprefix(prefix).partition(":")[2]
            curves.setdefault(name, {}).update((row[0], row[1:]) for row in record["rows"])
    return curves


def write_audit(slot: Slot, steps: int) -> None:
    """Note that a trial is spared for about so many more ``steps``, to test its forecast."""
    slot.write(_AUDIT, _versioned(steps=steps))


def audited_steps(trial: FrozenTrial) -> int:
    return trial.system_attrs.get(_AUDIT, {}).get("steps", 0)


def write_worker(slot: Slot, host: str, pid: int, time: float) -> None:
    """Note which process runs a campaign's trial, and that it was alive at ``time``."""
    slot.write(_WORKER, _versioned(host=host, pid=pid, time=time))


def worker_of(trial: FrozenTrial) -> tuple[str, int, float] | None:
    record = trial.system_attrs.get(_WORKER)
    return record and (record["host"], record["pid"], record["time"])


def storage_of(study: Study) -> BaseStorage:
    return study._storage


def _write(trial: Any, slot: Slot | None, key: str, value: Any) -> None:
    """Set an attribute in the storage, and in the copy of the trial that the user holds."""
    if slot:
        slot.write(key, value)
    getattr(trial, "_cached_frozen_trial", trial).system_attrs[key] = value


def measurements(trial: Any, trials: Sequence[FrozenTrial] = ()) -> dict[str, Measurement]:
    """Return what the objective or ``constraints_func`` set on ``trial``.

    A heartbeat's retry is a copy of the dead trial, so what it has from that one of the study's
    ``trials`` is left out.
    """
    attributes, rules = trial.system_attrs, _read_chunks(trial, _RULES)
    gaps = _checked(attributes[_GAPS])["names"] if _GAPS in attributes else ()
    found = {}
    for name, c in trial.constraints.items():
        if record := attributes.get(_MEASUREMENT + name):
            fields = {field: record[field] for field in _STORED if field in _checked(record)}
            found[name] = Measurement(declared=True, **fields)
        elif not rules or name not in _checked(rules)["values"]:
            found[name] = Measurement(math.nan if c is None or name in gaps else float(c))
        elif name in rules["measured"]:
            found[name] = Measurement(rules["measured"][name])
    if (attempts := earlier_attempts(trial)) and attempts[-1] < len(trials):
        dead = trials[attempts[-1]]
        inherited = measurements(dead) if dead.state in _DEAD else {}
        # As text, so that NaN equals NaN.
        return {name: m for name, m in found.items() if repr(m) != repr(inherited.get(name))}
    return found


def earlier_attempts(trial: Any) -> list[int]:
    """Return the numbers of the dead trials that this one retries."""
    return [n for n in trial.system_attrs.get("retry_history", ()) if 0 <= n != trial.number]


def write_rules(
    study: Study, trial: FrozenTrial, values: Mapping[str, float], since: float
) -> None:
    """Record known rules as constraints, keeping any value that the objective gave that name."""
    own = measurements(trial, all_trials(study) if earlier_attempts(trial) else ())
    measured = {name: trial.constraints[name] for name in own if name in values}
    attempt = len(earlier_attempts(trial))
    fields = {"values": values, "measured": measured, "since": since, "attempt": attempt}
    _write_chunks(study, trial, _RULES, fields)
    for name, value in values.items():
        c = math.inf if math.isnan(value) else value
        if name not in measured or c > 0 >= measured[name]:
            slot_of(study, trial).write(f"{_OPTUNAS_CONSTRAINTS}:{name}", c)


def recorded_rules(trial: FrozenTrial) -> tuple[dict[str, float], float]:
    """Return the rules' values at ``trial``, and when the sampler that held them was made."""
    record, attempt = _read_chunks(trial, _RULES), len(earlier_attempts(trial))
    if not record or _checked(record).get("attempt", attempt) != attempt:
        return {}, -math.inf
    return record["values"], record.get("since", -math.inf)


def amend_rule(study: Study, amendment: Amendment, changed: list[int]) -> None:
    """Finished trials cannot change, so a new or edited rule's values go into the study."""
    for block in {number // _TRIALS_PER_AMENDMENT for number in changed}:
        pairs = [[n, c] for n, c in amendment.values.items() if n // _TRIALS_PER_AMENDMENT == block]
        record = _versioned(**amendment._asdict() | {"values": pairs})
        key = f"{_AMENDMENT}{block}:{amendment.name}"
        study._storage.set_study_system_attr(study._study_id, key, record)


def write_constraint_list(study: Study, trial: FrozenTrial, values: Sequence[float]) -> None:
    """Store the result of ``constraints_func`` as Optuna's samplers do.

    Optuna would count NaN as met, so it is stored as infinity and noted as not measured.
    """
    slot = slot_of(study, trial)
    if gaps := [str(i) for i, c in enumerate(values) if math.isnan(c)]:
        slot.write(_GAPS, _versioned(names=gaps))
    slot.write(_OPTUNAS_CONSTRAINTS, tuple(math.inf if math.isnan(c) else c for c in values))


def write_revision(study: Study, revision: Revision) -> None:
    key = f"{_REVISION}{len(study_records(study).revisions)}"
    study._storage.set_study_system_attr(study._study_id, key, _versioned(**revision._asdict()))


def study_records(study: Study) -> StudyRecords:
    attributes = study._storage.get_study_system_attrs(study._study_id)
    records = StudyRecords([], [])
    while record := attributes.get(f"{_REVISION}{len(records.revisions)}"):
        fields = {key: record[key] for key in Revision._fields if key in _checked(record)}
        if record["version"] < 3:  # 0 stood for no shift
            fields["shift"] = fields["shift"] or None
        records.revisions.append(Revision(**fields))
    for key, record in list(attributes.items()):
        if key.startswith(_AMENDMENT):
            fields = {key: record[key] for key in Amendment._fields if key in _checked(record)}
            records.amendments.append(Amendment(**fields)._replace(values=dict(record["values"])))
    return records


def _versioned(**fields: Any) -> dict[str, Any]:
    return {"version": FORMAT_VERSION, **fields}


def _checked(record: dict[str, Any]) -> dict[str, Any]:
    """A record that decides what is feasible must not be passed over."""
    if record["version"] > FORMAT_VERSION:
        raise ValueError(
            f"This study holds limits in format {record['version']}, and this release reads up to "
            f"format {FORMAT_VERSION}. Upgrade optuna-statfilter."
        )
    return record


def _write_chunks(study: Study, trial: FrozenTrial, key: str, fields: dict[str, Any]) -> None:
    text = json.dumps(_versioned(**fields))
    for i, start in enumerate(range(0, len(text), _CHUNK)):
        chunk = text[start : start + _CHUNK]
        slot_of(study, trial).write(f"{key}:{i}", chunk)


def _read_chunks(trial: FrozenTrial, key: str) -> dict[str, Any]:
    """Empty if there is no record, or it is still being written."""
    attributes, chunks = trial.system_attrs, list[str]()
    while chunk := attributes.get(f"{key}:{len(chunks)}"):
        chunks.append(chunk)
    return _parsed("".join(chunks)) if chunks else {}


@lru_cache(maxsize=4096)
def _parsed(text: str) -> dict[str, Any]:
    """Every suggestion reads every trial's rules. Callers must leave the result as it is."""
    try:
        # A record that replaced a longer one is followed by that one's tail.
        return json.JSONDecoder().raw_decode(text)[0]
    except json.JSONDecodeError:
        return {}
