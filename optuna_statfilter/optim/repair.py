"""Keep points within the known constraints."""

from __future__ import annotations

import numpy as np
from scipy.optimize import differential_evolution

from optuna_statfilter.optim.constants import MOST_PROJECTED, RETREATS, RULE_DRAWS
from optuna_statfilter.optim.projection import eased, projected
from optuna_statfilter.problem.design import latin_hypercube
from optuna_statfilter.problem.domain import Domain
from optuna_statfilter.problem.observations import Array

_BATCH = 256


class ImpossibleRulesError(ValueError):
    """No point was found that meets every known constraint."""


def allowed_points(domain: Domain, rng: np.random.Generator, wanted: int) -> Array:
    """At least one point that meets the rules; ``wanted`` or more if they are easy to hit."""
    if domain.anchors is not None and len(domain.anchors):
        return domain.anchors
    if domain.size <= RULE_DRAWS:
        points = rng.permutation(domain.every_point())
        allowed = domain.allows(points)
        if not allowed.any():
            raise _impossible(domain, points)
        return points[allowed]
    found = np.empty((0, domain.d))
    for _ in range(RULE_DRAWS // _BATCH):
        count = MOST_PROJECTED if domain.rule_kinds.equalities else _BATCH
        points = eased(domain, latin_hypercube(count, domain.d, rng), rng)
        found = np.concatenate([found, points[domain.allows(points)]])
        if len(found) >= wanted:
            break
    return found if len(found) else _search(domain, points, rng)


def repaired(x: Array, anchors: Array, domain: Domain) -> Array:
    """Snapped ``x``, with points that break a rule drawn back towards allowed ``anchors``."""
    points = eased(domain, x)
    x = points.copy() if any(domain.rule_kinds) else x
    homes = anchors[np.arange(len(x)) % len(anchors)]
    broken = np.flatnonzero(~domain.allows(points))
    for share in RETREATS:
        points[broken] = domain.snap(x[broken] + share * (homes[broken] - x[broken]))
        broken = broken[~domain.allows(points[broken])]
    points[broken] = homes[broken]
    return points


def _search(domain: Domain, sample: Array, rng: np.random.Generator) -> Array:
    """Minimise the violation of rules too tight to meet by chance."""
    rules = domain.rules
    assert rules is not None
    points = projected(domain, sample[:MOST_PROJECTED], range(len(domain.rule_names)))
    if (allowed := domain.allows(points)).any():
        return points[allowed]
    scale = np.median(np.nan_to_num(np.abs(rules(sample)), nan=1, posinf=1), axis=0) + 1e-300

    def total(columns: Array) -> Array:
        excess = np.maximum(rules(domain.snap(columns.T)), 0) / scale
        return np.nan_to_num(excess, nan=1e6, posinf=1e6).sum(axis=1)

    result = differential_evolution(
        total,
        [(0, 1)] * domain.d,
        init=sample[:64],
        maxiter=300,
        tol=1e-6,
        rng=rng,
        callback=lambda intermediate_result: intermediate_result.fun == 0,
        polish=False,
        updating="deferred",
        vectorized=True,
    )
    points = domain.snap(result.population)
    allowed = domain.allows(points)
    if not allowed.any():
        raise _impossible(
            domain, np.vstack([domain.snap(latin_hypercube(_BATCH, domain.d, rng)), points])
        )
    return points[allowed]


def _impossible(domain: Domain, points: Array) -> ImpossibleRulesError:
    assert domain.rules is not None
    met = domain.rules(points) <= 0
    # Drop each rule without which the others are impossible all the same.
    guilty = list(range(met.shape[1]))
    for j in guilty.copy():
        rest = [i for i in guilty if i != j]
        if not met[:, rest].all(axis=1).any():
            guilty = rest
    names = " and ".join(repr(domain.rule_names[j]) for j in guilty)
    return ImpossibleRulesError(
        f"No point in the search space was found that meets known_constraints {names}. "
        "A rule is met where it returns a number <= 0; loosen it or widen the ranges."
    )
