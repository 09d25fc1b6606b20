"""Notice constraints that trials have stopped reporting, and name the remedy."""

from __future__ import annotations

import json
import math

import numpy as np

from optuna_statfilter.problem.observations import Array
from optuna_statfilter.study.constants import SHORTEST_SILENCE, SILENCE_CHANCE
from optuna_statfilter.study.results import Results


def unreported(results: Results) -> dict[str, str]:
    """A message for each constraint that has long gone unreported, which changes no verdict."""
    table = results.constraints
    measured = ~np.isnan(table.values)
    messages = {}
    for j, name in enumerate(table.names):
        reports = np.flatnonzero(measured[:, j])
        if not len(reports) or reports[-1] == len(measured) - 1:
            continue
        silence = int(table.applies[reports[-1] + 1 :, j].sum())
        # A name that appears just as this one stops is probably its successor.
        fresh = ~measured[: reports[-1] + 1].any(axis=0) & measured.any(axis=0)
        successors = [table.names[i] for i in np.flatnonzero(fresh)]
        if (silence and successors) or _too_long(measured[table.applies[:, j], j], silence):
            messages[name] = _message(name, silence, successors, name in table.rules)
    return messages


def _too_long(measured: Array, silence: int) -> bool:
    reports = np.flatnonzero(measured)
    if not len(reports):
        return False
    gaps = reports[-1] - reports[0] + 1 - len(reports)
    gap_rate = (gaps + 1) / (gaps + len(reports) + 1)
    return silence >= max(SHORTEST_SILENCE, math.log(SILENCE_CHANCE) / math.log(gap_rate))


def quoted(text: str) -> str:
    """Return ``text`` as a Python literal, for a call that the user can paste."""
    return json.dumps(text, ensure_ascii=False)


def _message(name: str, silence: int, successors: list[str], is_rule: bool) -> str:
    call = f"revise_constraint(study, {quoted(name)}, "
    trials = (
        "completed trial, which is" if silence == 1 else f"{silence} completed trials, which are"
    )
    sentences = [f"Constraint {name!r} was not measured in the last {trials} thus not feasible."]
    if successors:
        choices = " or ".join(f"rename={quoted(other)})" for other in successors[:5])
        sentences.append(f"If it has a new name, call {call}{choices}.")
    elif is_rule or name.isdecimal():
        option = "known_constraints" if is_rule else "constraints_func"
        sentences.append(f"If it still holds, pass {option} to StatFilterSampler.")
    return " ".join([*sentences, f"If it no longer holds, call {call}drop=True)."])
