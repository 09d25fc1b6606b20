"""The stored format. Every private call to Optuna is in this file."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from optuna import Study
from optuna.samplers import PartialFixedSampler
from optuna.trial import BaseTrial, FrozenTrial, Trial

FORMAT_VERSION = 2
_SUGGESTION = "statfilter:suggestion"
_RULES = "statfilter:rules"
_MEASUREMENT = "statfilter:limit:"
_REVISION = "statfilter:revision:"
_AMENDMENT = "statfilter:amendment:"
_OPTUNAS_CONSTRAINTS = "constraints"
_CHUNK = 2045  # characters that SQL storages are sure to hold in one attribute
_TRIALS_PER_AMENDMENT = 50  # as many as fit in that

RuleValues = dict[str, dict[int, float]]  # by the rule's name, then by the trial's number


class Measurement(NamedTuple):
    """What `constrain` was told. The defaults are what plain `set_constraint` means."""

    value: float
    at_most: float = 0.0
    at_least: float = -math.inf
    declared: bool = False


class Revision(NamedTuple):
    """What `revise_constraint` was told, and the trials that had started by then."""

    name: str
    rename: str | None
    shift: float
    drop: bool
    before: int
    waiting: Sequence[int]

    def covers(self, number: int) -> bool:
        return number < self.before and number not in self.waiting


class StudyRecords(NamedTuple):
    revisions: list[Revision]
    amendments: RuleValues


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
    return innermost(study.sampler)[1] | trial.system_attrs.get("fixed_params", {}) | trial.params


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


def write_measurement(trial: BaseTrial, name: str, measurement: Measurement, c: float) -> None:
    """Set the constraint ``name`` to ``c``, and keep the measurement that it came from."""
    record = _versioned(**dict(zip(Measurement._fields[:3], measurement, strict=False)))
    attributes: dict[str, Any] = {_MEASUREMENT + name: record}
    if name in trial.constraints:  # set_constraint would ignore a second value
        attributes[f"{_OPTUNAS_CONSTRAINTS}:{name}"] = c
    else:
        trial.set_constraint(name, c)
    _attributes(trial).update(attributes)
    if isinstance(trial, Trial):
        for key, value in attributes.items():
            trial.storage.set_trial_system_attr(trial._trial_id, key, value)


def measurements(trial: BaseTrial) -> dict[str, Measurement]:
    """The constraints that the objective or ``constraints_func`` set."""
    attributes, values, rules = _attributes(trial), trial.constraints, _read_chunks(trial, _RULES)
    if rules:
        values = {name: c for name, c in values.items() if name not in _checked(rules)["values"]}
        values |= rules["measured"]
    found = {}
    for name, c in values.items():
        if record := attributes.get(_MEASUREMENT + name):
            fields = (_checked(record)[field] for field in ("value", "at_most", "at_least"))
            found[name] = Measurement(*fields, declared=True)  # type: ignore[misc]
        else:
            found[name] = Measurement(math.nan if c is None else float(c))
    return found


def write_rules(study: Study, trial: FrozenTrial, values: Mapping[str, float]) -> None:
    """Record known rules as constraints, keeping any value that the objective gave that name."""
    measured = {name: c for name, c in trial.constraints.items() if name in values}
    _write_chunks(study, trial, _RULES, {"values": values, "measured": measured})
    for name, value in values.items():
        c = math.inf if math.isnan(value) else value
        if name not in measured or c > 0 >= measured[name]:
            key = f"{_OPTUNAS_CONSTRAINTS}:{name}"
            study._storage.set_trial_system_attr(trial._trial_id, key, c)


def rule_values(trials: Sequence[FrozenTrial], amendments: RuleValues) -> RuleValues:
    """The values of rules as each trial recorded them, or as they were amended since."""
    values: RuleValues = {}
    for trial in trials:
        if record := _read_chunks(trial, _RULES):
            for name, value in _checked(record)["values"].items():
                values.setdefault(name, {})[trial.number] = value
    return {name: values.get(name, {}) | amendments.get(name, {}) for name in values | amendments}


def amend_rule(study: Study, name: str, values: dict[int, float], changed: list[int]) -> None:
    """Finished trials cannot change, so a new or edited rule's values go into the study."""
    for block in {number // _TRIALS_PER_AMENDMENT for number in changed}:
        pairs = [[n, c] for n, c in values.items() if n // _TRIALS_PER_AMENDMENT == block]
        record = _versioned(name=name, values=pairs)
        study._storage.set_study_system_attr(study._study_id, f"{_AMENDMENT}{block}:{name}", record)


def write_constraint_list(study: Study, trial: FrozenTrial, values: Sequence[float]) -> None:
    """As Optuna's samplers store the result of ``constraints_func``."""
    study._storage.set_trial_system_attr(trial._trial_id, _OPTUNAS_CONSTRAINTS, tuple(values))


def write_revision(study: Study, revision: Revision) -> None:
    key = f"{_REVISION}{len(study_records(study).revisions)}"
    study._storage.set_study_system_attr(study._study_id, key, _versioned(**revision._asdict()))


def study_records(study: Study) -> StudyRecords:
    attributes = study._storage.get_study_system_attrs(study._study_id)
    records = StudyRecords([], {})
    while record := attributes.get(f"{_REVISION}{len(records.revisions)}"):
        records.revisions.append(Revision(*(_checked(record)[key] for key in Revision._fields)))
    for key, record in list(attributes.items()):
        if key.startswith(_AMENDMENT):
            records.amendments.setdefault(_checked(record)["name"], {}).update(record["values"])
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


def _attributes(trial: Any) -> dict[str, Any]:
    frozen = trial._cached_frozen_trial if isinstance(trial, Trial) else trial
    return frozen.system_attrs


def _write_chunks(study: Study, trial: FrozenTrial, key: str, fields: dict[str, Any]) -> None:
    text = json.dumps(_versioned(**fields))
    for i, start in enumerate(range(0, len(text), _CHUNK)):
        chunk = text[start : start + _CHUNK]
        study._storage.set_trial_system_attr(trial._trial_id, f"{key}:{i}", chunk)


def _read_chunks(trial: BaseTrial, key: str) -> dict[str, Any]:
    """Empty if there is no record, or it is still being written."""
    attributes, chunks = _attributes(trial), list[str]()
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
