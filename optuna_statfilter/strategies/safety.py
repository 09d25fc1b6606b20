"""Keep each suggestion's chance of breaking a limit, or of crashing, within the user's risk.

That is one more rule of the domain, so every way to a candidate respects it.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial.distance import cdist
from scipy.special import stdtr

from optuna_statfilter.problem.observations import Array
from optuna_statfilter.strategies import constants
from optuna_statfilter.strategies.state import Cache, State

_NAMES = "(risk)", "(reach)"


def guarded(state: State) -> State:
    """Return ``state`` with rules on the chance of a violation, and on the length of a step."""
    domain, data = state.domain, state.observations
    known = domain.snap(np.nan_to_num(data.x[data.feasible], nan=0.5))
    chances = chance_of_violation(state, known)
    # Where even the safest trial is too risky, the search may only go somewhere as safe.
    risk = max(_allowance(state), 1.05 * chances.min())
    # The model knows nothing of a cliff before a trial meets it, so the region grows in steps.
    numeric, step = ~state.categorical, 1 / domain.grid.levels[~state.categorical]
    extent = np.ptp(known[:, numeric], axis=0).max(initial=0)
    reach = np.clip(extent, *constants.REACH) + step

    def rules(x: Array) -> Array:
        far = cdist(x[:, numeric] / reach, known[:, numeric] / reach, "chebyshev").min(axis=1) - 1
        own = np.column_stack([np.log(chance_of_violation(state, x) / risk), far])
        return np.hstack([domain.rules(x), own]) if domain.rules else own

    anchors = known[(chances <= risk) & domain.allows(known)]
    names = [*domain.rule_names, *_NAMES]
    # The model has just been fitted.
    cache = Cache(state.cache.whole.frozen() or state.cache.whole, state.cache.local)
    safe = replace(domain, rules=rules, rule_names=names, anchors=anchors[-constants.ANCHORS :])
    return replace(state, domain=safe, cache=cache)


def is_too_narrow(state: State) -> bool:
    """Return whether the trials lie too close together to show the objective's slope."""
    few = len(state.observations) <= min(state.domain.d + 2, constants.WIDENING_TRIALS)
    return few or bool(state.global_model.noise_sd()[0] > constants.DROWNED)


def _allowance(state: State) -> float:
    """Return the modelled chance of a violation that this suggestion may have.

    It falls with each running trial, because one error of the model would hit them all.
    """
    return constants.RISK_SHARE * (state.risk or 0) / (1 + len(state.pending)) ** 0.5


def chance_of_violation(state: State, x: Array) -> Array:
    """Return ``(N,)`` a bound on the chance that a constraint's true value breaks its limit.

    Running trials are no evidence. Errors are Student-t, since the hyperparameters are estimates.
    """
    surrogate, data = state.global_model, state.observations
    if not len(x):
        return np.empty(0)
    prediction = surrogate.model.predict(used := torch.from_numpy(state.domain.used(x)))
    roughness, noise = surrogate.noise.in_new_trial(used, prediction) if surrogate.noise else (0, 0)
    sd = (prediction.sd.square() + roughness + constants.LASTING_LUCK**2 * noise).sqrt()
    top, bottom = map(prediction.warp.forward, (prediction.lower.new_zeros(1), prediction.lower))
    z = torch.stack([prediction.mean - top, bottom - prediction.mean]) / sd
    # A pass or a failure has no size that could be an outlier.
    freedom = np.where(prediction.binary, np.inf, np.clip(len(data) - 1, 1, constants.RISK_FREEDOM))
    chances = stdtr(freedom, z.numpy())[..., data.n_objectives :]
    return chances.sum(axis=(0, 3)).mean(axis=0) + 1e-12
