"""Choose a point when there is no model to ask."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from optuna_statfilter.optim.candidates import Candidates
from optuna_statfilter.optim.constants import FILL_CHOICES
from optuna_statfilter.optim.projection import eased, thinned, zeros
from optuna_statfilter.optim.repair import allowed_points
from optuna_statfilter.problem.domain import Domain
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.problem.tried import Tried


def log_emptiness(x: Array, tried: Array) -> Array:
    """``(N,)`` log distances to the nearest tried point; on a torus, which has no corners."""
    if not len(tried):
        return np.zeros(len(x))
    taken, offered = (np.nan_to_num(points, nan=0.5).clip(0, 1 - 1e-9) for points in (tried, x))
    return np.log(KDTree(taken, boxsize=1).query(offered)[0] + 1e-12)


def covering(domain: Domain, tried: Tried, rng: np.random.Generator) -> Array | None:
    """Under a counting rule, a point with parameters that no trial has yet moved from zero."""
    unseen = (zeros(domain, tried.x) | np.isnan(tried.x)).all(axis=0) & domain.free
    if not unseen[list(domain.rule_kinds.counted)].any():
        return None
    x = rng.uniform(0.25, 0.75, (1, domain.d))
    return eased(domain, thinned(domain, x, unseen + rng.random(x.shape)))[0]


def fill(
    domain: Domain, tried: Tried, rng: np.random.Generator, preferred: Array | None = None
) -> Array:
    """``preferred`` if it is allowed and new; otherwise such a point in an empty place."""
    candidates = Candidates(lambda x: log_emptiness(domain.used(x), tried.x), domain, tried, rng)
    if preferred is not None:
        preferred = domain.snap(preferred[None])
        if domain.allows(preferred)[0] and candidates.is_new(preferred)[0]:
            return preferred[0]
    points = allowed_points(domain, rng, FILL_CHOICES // 4)
    candidates.keep(points[candidates.is_new(points)][:FILL_CHOICES])
    return candidates.best()[0]
