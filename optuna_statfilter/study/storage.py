"""Read a study's trials, and publish each suggestion so that other workers see it whole."""

from __future__ import annotations

import json
from typing import Any

from optuna import Study
from optuna.trial import FrozenTrial

FORMAT_VERSION = 1
_KEY = "statfilter:suggestion"
_CHUNK = 2045  # what SQL storages are sure to hold


def all_trials(study: Study) -> list[FrozenTrial]:
    # Through the class, because HyperbandPruner's study overrides it to show one bracket.
    return Study.get_trials(study, deepcopy=False)


def publish(
    study: Study, trial: FrozenTrial, values: dict[str, float], acceptance: float | None
) -> None:
    """Store ``values``, in Optuna's internal representation, with the trial."""
    text = json.dumps({"version": FORMAT_VERSION, "values": values, "acceptance": acceptance})
    for i, start in enumerate(range(0, len(text), _CHUNK)):
        chunk = text[start : start + _CHUNK]
        study._storage.set_trial_system_attr(trial._trial_id, f"{_KEY}:{i}", chunk)


def published(trial: FrozenTrial) -> dict[str, Any]:
    """What `publish` stored; empty if there is nothing, or it is still being written."""
    chunks: list[str] = []
    while chunk := trial.system_attrs.get(f"{_KEY}:{len(chunks)}"):
        chunks.append(chunk)
    try:
        # A record that replaced a longer one is followed by that one's tail.
        record: dict[str, Any] = json.JSONDecoder().raw_decode("".join(chunks))[0]
    except json.JSONDecodeError:
        return {}
    return record if record.get("version") == FORMAT_VERSION else {}
