"""The limit that each trial has to meet, where trials declared different ones.

A limit may be each trial's own, or the study's and edited, or follow the parameters and be edited
too. A trial has to meet it under every reading that neither the user nor the evidence rules out.
Limits are pairs ``(at_most, at_least)``.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from optuna_statfilter.problem.constants import DECISIVE
from optuna_statfilter.problem.evidence import Evidence, Explanation, Parameters
from optuna_statfilter.problem.observations import Array

UNLIMITED = np.array([np.inf, -np.inf])


class Declarations(NamedTuple):
    """The calls of `constrain` for one name, oldest first."""

    limits: Array  # (n, 2)
    per_trial: Array  # (n,) 1, 0, or NaN where the user has not said
    time: Array  # (n,)
    since: Array  # (n,) when the worker that made the call began

    def of(self, rows: Array) -> Declarations:
        return Declarations(*(field[rows] for field in self))

    def adopted(self) -> Array:
        """Return ``(n,)`` the time from which each call's worker has given that limit."""
        order = np.argsort(self.since, kind="stable")
        limits, _, time, since = self.of(order)
        first = np.append(True, np.diff(since) != 0)
        changed = first | np.append(True, (limits[1:] != limits[:-1]).any(axis=1))
        adopted = np.empty(len(order))
        adopted[order] = np.where(first, since, time)[changed][changed.cumsum() - 1]
        return adopted


class Judged(NamedTuple):
    """Limits ``(n, 2)`` for each declaration. They are NaN where today's limit is unknown."""

    safe: Array  # meeting these is enough under every open reading
    likeliest: Array  # what a trial at the same point would probably be given today
    shared: Array  # (2,) the part of ``safe`` that every trial has to meet
    options: dict[str, Array]  # the limits after each way of settling the question
    parents: list[str]  # the parameters that the likeliest limit follows


def tightest(first: Array, second: Array) -> Array:
    most, least = np.minimum(first, second)[..., 0], np.maximum(first, second)[..., 1]
    return np.stack([most, least], axis=-1)


def judge(declared: Declarations, parameters: Parameters) -> Judged:
    """Return the limits under the open readings, given the trials' ``parameters``."""
    own, per_trial = declared.limits, declared.per_trial
    if per_trial[-1] == 0:
        rivals = own[[-1, _last_adopted(declared)]]
        shared = tightest(*rivals)
        options = {_phrase(pair): np.broadcast_to(pair, own.shape) for pair in rivals}
        everywhere = np.broadcast_to(shared, own.shape)
        likeliest = np.broadcast_to(_reachable(shared, rivals[1]), own.shape)
        found = Judged(everywhere, likeliest, shared, options if len(options) > 1 else {}, [])
    else:
        found = _by_evidence(declared, parameters)
    # What a trial itself declared holds, whatever the script has said since.
    safe = np.where(per_trial[:, None] == 1, tightest(found.safe, own), found.safe)
    if per_trial[-1] != 0 and (of_study := per_trial == 0).any():
        safe[of_study] = tightest(safe[of_study], _newest(declared.of(of_study)))
    return found._replace(safe=safe)


def _by_evidence(declared: Declarations, parameters: Parameters) -> Judged:
    own, said = declared.limits, declared.per_trial[-1] == 1
    distinct, labels = _ranked(own)
    if len(distinct) == 1:
        return Judged(own, own, UNLIMITED if said else own[-1], {}, [])
    evidence, current = Evidence(parameters, labels, declared.since), _current(declared)
    strength, parents = evidence.strength(), []
    if strength > 0:
        best = evidence.explanations[0]
        likeliest, parents = _latest_in_cell(own, best), best.parents
    elif evidence.by_chance < evidence.by_time and (said or 2 * len(distinct) > len(own)):
        likeliest = own
    else:
        likeliest = np.broadcast_to(_reachable(current, own[-1]), own.shape)
    if said:
        return Judged(own, likeliest, UNLIMITED, {}, parents)

    safe, shared, options = np.broadcast_to(UNLIMITED, own.shape), UNLIMITED, {}
    if not evidence.rules_out_parameters():
        safe, options["per_trial=True"] = np.where(np.isnan(likeliest), np.nan, own), own
        least_cost = min(evidence.by_time, evidence.by_chance) - max(strength, 0)
        for explanation in evidence.explanations:
            # A needless parent that seldom varies hides an edit at almost no cost.
            margin = DECISIVE * (2 if set(explanation.parents) < set(parents) else 1)
            if explanation.last_edit and explanation.cost < least_cost + margin:
                safe = tightest(safe, _current_in_cell(declared, explanation.cells))
    if strength < DECISIVE:
        shared, options["per_trial=False"] = current, np.tile(_newest(declared), (len(own), 1))
    return Judged(tightest(safe, shared), likeliest, shared, options, parents)


def _ranked(limits: Array) -> tuple[Array, Array]:
    distinct, labels = np.unique(limits, axis=0, return_inverse=True)
    return distinct, labels.ravel()


def _last_adopted(declared: Declarations) -> int:
    return len(declared.since) - 1 - int(declared.adopted()[::-1].argmax())


def _newest(declared: Declarations) -> Array:
    """The study's limit. While an older worker still gives another, both hold."""
    return tightest(*declared.limits[[-1, _last_adopted(declared)]])


def _current(declared: Declarations) -> Array:
    """The tightest of the limits that may be the study's today.

    A limit is over once a newer worker brings one that was never given before. One that held for a
    single spell is also over once a worker takes up any other. Otherwise, it may belong to the
    newest version of the script while older workers go on.
    """
    distinct, labels = _ranked(declared.limits)
    rows, adopted = np.arange(len(labels)), declared.adopted()
    first = np.unique(labels, return_index=True)[1]
    last, newest = np.zeros(len(distinct), dtype=int), np.full(len(distinct), -np.inf)
    np.maximum.at(last, labels, rows)
    np.maximum.at(newest, labels, adopted)

    def latest_after(starts: Array) -> Array:
        return np.maximum.accumulate(np.append(starts, -np.inf)[::-1])[::-1][last + 1]

    replaced = latest_after(np.where(first[labels] == rows, adopted, -np.inf)) > newest
    one_spell = np.bincount(labels) == last - first + 1
    left = one_spell & (latest_after(adopted) > declared.time[last])
    current = distinct[~replaced & ~left]
    return np.array([current[:, 0].min(), current[:, 1].max()])


def _current_in_cell(declared: Declarations, cells: Array) -> Array:
    limits = declared.limits.copy()
    _, first, cell = np.unique(cells, return_index=True, return_inverse=True)
    for edited in np.unique(cell[(limits != limits[first[cell]]).any(axis=1)]):
        limits[cell == edited] = _current(declared.of(cell == edited))
    return limits


def _latest_in_cell(limits: Array, explanation: Explanation) -> Array:
    """NaN in the cells that no trial has visited since the last edit."""
    _, from_end, cell = np.unique(explanation.cells[::-1], return_index=True, return_inverse=True)
    latest = (len(limits) - 1 - from_end[cell])[::-1]
    return np.where(latest[:, None] >= explanation.last_edit, limits[latest], np.nan)


def _reachable(limit: Array, otherwise: Array) -> Array:
    """Two bands may have no value in common, and the search still needs an aim."""
    return limit if limit[1] <= limit[0] else otherwise


def _phrase(limit: Array) -> str:
    sides = zip(("at_most", "at_least"), limit.tolist(), strict=True)
    return ", ".join(f"{side}={value:.12g}" for side, value in sides if np.isfinite(value))
