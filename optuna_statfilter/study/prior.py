"""The point that the user would try first: which trial runs it, and whether it fits the space."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.trial import FrozenTrial, TrialState

from optuna_statfilter.study.constants import SAME_SETTING
from optuna_statfilter.study.space import Distributions, Space, contains
from optuna_statfilter.study.storage import enqueued_params, prior_of

Prior = Mapping[str, Any]


def is_due(prior: Prior, trial: FrozenTrial, trials: Sequence[FrozenTrial]) -> bool:
    """Return whether ``trial``, which has just started, is the one to run ``prior``."""
    if trial.params or enqueued_params(trial):
        return False
    earlier = trials[: trial.number]
    if any(prior_of(other) == prior for other in earlier):
        return False
    for other in earlier:
        params = enqueued_params(other) | other.params
        # Another worker's trial that has nothing yet is about to take it.
        if other.state == TrialState.RUNNING and not params:
            return False
        if other.state != TrialState.FAIL and has_run(prior, params, other.distributions):
            return False
    return True


def has_run(prior: Prior, params: Mapping[str, Any], distributions: Distributions) -> bool:
    """Return whether a trial with ``params`` agrees with ``prior`` wherever both have a value."""
    shared = params.keys() & prior.keys()
    return bool(shared) and all(_near(params[n], prior[n], distributions.get(n)) for n in shared)


def _near(first: Any, second: Any, distribution: BaseDistribution | None) -> bool:
    if first == second or not isinstance(distribution, FloatDistribution) or distribution.single():
        return bool(first == second)
    space = Space({"": distribution})
    ends = space.grid.to_unit(np.array([space.internal({"": value}) for value in (first, second)]))
    return bool(np.ptp(ends) < SAME_SETTING)


def checked_value(name: str, value: Any, distribution: BaseDistribution) -> Any:
    """Return ``value`` as Optuna would hand it out, if ``distribution`` offers it."""
    try:
        internal = distribution.to_internal_repr(value)
    except ValueError:
        internal = None
    if internal is None or not contains(distribution, internal):
        raise ValueError(
            f"prior gives {name!r} the value {value!r}, which {distribution} does not offer. "
            "Correct the value, or widen the range."
        )
    return distribution.to_external_repr(internal)


def unknown_names(prior: Prior, distributions: Distributions) -> list[str]:
    """Return the names in ``prior`` that may belong to a branch which no trial has taken.

    Raises:
        ValueError: If a name is a slip for another, or the space shows no way to branch.
    """
    unknown = sorted(prior.keys() - distributions.keys())
    floats = all(isinstance(d, FloatDistribution) for d in distributions.values())
    for name in unknown:
        # Layers are often numbered, and a layer that is absent is no slip.
        others = {n.lower(): n for n in distributions if n not in prior and _stem(n) != _stem(name)}
        if (close := get_close_matches(name.lower(), others, 1, 0.82)) or floats:
            hint = f"Did you mean {others[close[0]]!r}?" if close else "Correct or remove it."
            raise ValueError(
                f"prior names {name!r}, but the parameters are {sorted(distributions)}. {hint} "
                "If it belongs to another branch, add it to search_space."
            )
    return unknown


def _stem(name: str) -> str:
    return re.sub(r"\d+", "0", name)
