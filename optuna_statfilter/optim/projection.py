"""Move points onto rules that leave no room to retreat into: equalities, and counts."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from optuna_statfilter.optim.constants import NEWTON_STEPS
from optuna_statfilter.optim.slopes import slopes
from optuna_statfilter.problem.domain import Box, Domain
from optuna_statfilter.problem.observations import Array

_STEP = 1e-7  # of the finite differences


def gradients(domain: Domain, x: Array, step: Array | float = _STEP) -> tuple[Array, Array]:
    """The rules' values ``(N, m)`` and their gradients ``(N, m, d)`` along the free floats."""
    assert domain.rules is not None
    floats = np.flatnonzero(domain.free & ~domain.grid.discrete)
    values, partial = slopes(domain.rules, x, Box.unit(domain.d), floats, np.asarray(step))
    full = np.zeros((*values.shape, domain.d))
    full[..., floats] = np.nan_to_num(partial.mT, posinf=0, neginf=0)
    return values, full


def projected(domain: Domain, x: Array, rules: Sequence[int], held: Array | None = None) -> Array:
    """``x (N, d)`` after Gauss-Newton steps onto ``rules``; some may still break them.

    Args:
        held: ``(N, d)`` coordinates that must stay.
    """
    assert domain.rules is not None
    x, todo, gap = domain.snap(x), np.arange(len(x)), np.ones(len(x))
    held = np.zeros(x.shape, dtype=bool) if held is None else held
    equal = np.isin(rules, domain.rule_kinds.equalities)
    for _ in range(NEWTON_STEPS):
        todo = todo[(domain.rules(x[todo])[:, rules] > 0).any(axis=1)]
        if not len(todo):
            break
        # A difference across the kink of abs() would have the wrong sign.
        step = np.clip(1e-3 * gap[todo], 1e-11, _STEP)[:, None]
        values, normals = (part[:, rules] for part in gradients(domain, x[todo], step))
        size = np.maximum(np.linalg.norm(normals, axis=2), 1e-300)
        distances = np.nan_to_num(np.maximum(values, 0) / size).clip(max=1e3)
        normals *= (((values > 0) | equal) / size)[..., None] * ~held[todo, None]
        move = _least_move(normals, distances, x[todo])
        # The last step goes a little further, or rounding would leave half of them outside.
        last = distances.max(axis=1, keepdims=True) < 1e-6
        x[todo] = domain.snap(x[todo] + move * np.where(last, 1.01, 1.0))
        gap[todo] = np.where(last[:, 0], 0.0, distances.max(axis=1))
    return x


def _least_move(normals: Array, distances: Array, x: Array) -> Array:
    """The shortest that covers ``distances (N, m)``, without pushing against the cube's faces."""
    # An equality given as two rules is one direction, and only the broken rule has a distance.
    opposed = ((normals @ normals.mT < -1e-12) & (distances[:, None] > 0)) & (
        np.abs(normals[:, :, None] + normals[:, None]).max(axis=3) < 1e-3
    )
    normals = normals * ~opposed.any(axis=2)[..., None]
    for _ in range(2):
        move = -(np.linalg.pinv(normals, rtol=1e-4) @ distances[..., None])[..., 0]
        normals = normals * ~((x <= 0) & (move < 0) | (x >= 1) & (move > 0))[:, None]
    return move


def thinned(domain: Domain, x: Array, priority: Array) -> Array:
    """``x (N, d)`` with as many zeros as the counting rules need, low ``priority`` first."""
    assert domain.rules is not None
    counting, counted = list(domain.rule_kinds.counting), list(domain.rule_kinds.counted)
    ranks = np.full(x.shape, np.inf)
    ranks[:, counted] = priority[:, counted].argsort(axis=1).argsort(axis=1)

    def with_zeros(count: Array) -> Array:
        return domain.snap(np.where(ranks < count[:, None], domain.grid.zero, x))

    too_few, enough = np.full(len(x), -1), np.full(len(x), len(counted))
    while (enough - too_few > 1).any():
        middle = (too_few + enough + 1) // 2
        met = (domain.rules(with_zeros(middle))[:, counting] <= 0).all(axis=1)
        too_few, enough = np.where(met, too_few, middle), np.where(met, middle, enough)
    return with_zeros(enough)


def zeros(domain: Domain, x: Array) -> Array:
    """Where ``x`` has zeros that the counting rules depend on."""
    counted = np.isin(np.arange(domain.d), domain.rule_kinds.counted)
    return counted & (np.abs(x - domain.grid.zero) < 1e-15)


def eased(domain: Domain, x: Array, rng: np.random.Generator | None = None) -> Array:
    """Snapped ``x``, moved onto counting rules and equalities.

    The values nearest to zero go first; with ``rng``, any.
    """
    x, kinds = domain.snap(x), domain.rule_kinds
    if kinds.counting:
        x = thinned(domain, x, rng.random(x.shape) if rng else np.abs(x - domain.grid.zero))
    if kinds.equalities:
        others = [j for j in range(len(domain.rule_names)) if j not in kinds.counting]
        x = projected(domain, x, others, zeros(domain, x))
    return x
