"""Find out, once for a space, what shape the known rules leave."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from optuna_statfilter.optim import constants
from optuna_statfilter.optim.projection import gradients, projected, thinned
from optuna_statfilter.problem.design import latin_hypercube
from optuna_statfilter.problem.domain import Box, Domain, RuleKinds
from optuna_statfilter.problem.observations import Array


def rule_kinds(domain: Domain, rng: np.random.Generator) -> RuleKinds:
    assert domain.rules is not None
    sample = domain.snap(latin_hypercube(constants.SURVEY_DRAWS, domain.d, rng))
    if domain.allows(sample).mean() > constants.ROOMY:
        return RuleKinds()
    counting, counted = _counting(domain, sample, rng)
    others = [j for j in range(len(domain.rule_names)) if j not in counting]
    return RuleKinds(_equalities(domain, sample, others), counting, counted)


def bounding_box(domain: Domain, rng: np.random.Generator) -> Box:
    """The unit cube, but for the floats that smooth rules keep to a small part of their range."""
    assert domain.rules is not None
    box = Box.unit(domain.d)
    sample = domain.snap(latin_hypercube(constants.SURVEY_DRAWS, domain.d, rng))
    if domain.allows(sample).mean() > constants.ROOMY or not (rules := _smooth(domain, sample)):
        return box

    def met(x: Array) -> Array:
        assert domain.rules is not None
        return np.all(domain.rules(x)[:, rules] <= 0, axis=1)

    def reached(x: Array) -> Array:
        x = projected(domain, x, rules)
        return x[met(x)]

    found = np.vstack([sample[met(sample)], reached(sample[: constants.SURVEY_STARTS])])
    for axis in np.flatnonzero(~domain.grid.discrete) if len(found) else ():
        if np.ptp(found[:, axis]) > constants.NARROW:
            continue
        # Projections from the two faces of the cube land near the extremes.
        ends = found[[found[:, axis].argmin(), found[:, axis].argmax()]]
        ends[:, axis] = 0, 1
        extent = np.append(found[:, axis], reached(ends)[:, axis])
        pad = constants.PADDING * np.ptp(extent) + 1e-6
        low, high = max(extent.min() - pad, 0), min(extent.max() + pad, 1)
        if high - low > constants.NARROW:
            continue
        # The box stands only if no point beyond it can be repaired by the other parameters.
        count = constants.SURVEY_CHECKS
        beyond, shares = rng.choice(sample, 2 * count), np.linspace(0, 1, count) ** 3
        beyond[:, axis] = np.append(low * (1 - shares), high + (1 - high) * shares)
        beyond = beyond[np.repeat([low > 0, high < 1], count)]
        held = np.tile(np.arange(domain.d) == axis, (len(beyond), 1))
        if not met(projected(domain, beyond, rules, held)).any():
            box.low[axis], box.high[axis] = low, high
    return box


def _smooth(domain: Domain, sample: Array) -> list[int]:
    """The rules that have a slope wherever they are broken, and read no discrete parameter."""
    assert domain.rules is not None
    values, normals = gradients(domain, sample[: constants.SURVEY_CHECKS])
    sloped = (normals.any(axis=2) | (values <= 0)).all(axis=0)
    shuffled = np.where(domain.grid.discrete, np.roll(sample, 1, axis=0), sample)
    same = (domain.rules(shuffled) == domain.rules(sample)).all(axis=0)
    return np.flatnonzero(sloped & same).tolist()


def _counting(
    domain: Domain, sample: Array, rng: np.random.Generator
) -> tuple[list[int], list[int]]:
    """Flat rules that zeros meet and small values break; and the parameters that they count."""
    assert domain.rules is not None
    numeric, zero = domain.grid.categories == 0, domain.grid.zero
    sample = sample[: constants.SURVEY_STARTS]
    small = zero + np.where(zero < 0.5, 1, -1) * np.maximum(0.02, 1 / domain.grid.levels)
    at_zero, near_zero = (
        domain.rules(domain.snap(np.where(numeric, place, sample))) for place in (zero, small)
    )
    flat = ~gradients(domain, sample[:1])[1].any(axis=(0, 2))
    rules = np.flatnonzero(flat & ((at_zero <= 0) & (near_zero > 0)).any(axis=0)).tolist()
    if not rules:
        return [], []
    # At the limit, a zero is counted if giving it a value breaks a rule.
    everything = replace(domain, rule_kinds=RuleKinds((), rules, np.flatnonzero(numeric).tolist()))
    sparse = thinned(everything, sample, rng.random(sample.shape))
    counted = []
    for axis in np.flatnonzero(numeric).tolist():
        changed = np.where(np.arange(domain.d) == axis, sample, sparse)
        if (domain.rules(changed) > np.maximum(domain.rules(sparse), 0))[:, rules].any():
            counted.append(axis)
    return (rules, counted) if counted else ([], [])


def _equalities(domain: Domain, sample: Array, rules: list[int]) -> list[int]:
    """The rules whose allowed side ends at once: a short step across it breaks an opposite one."""
    found: set[int] = set()
    for j in rules:
        values, normals = gradients(domain, sample[: constants.SURVEY_CHECKS])
        starts = sample[: constants.SURVEY_CHECKS][(values[:, j] > 0) & normals[:, j].any(axis=1)]
        if not len(starts):
            continue
        border = projected(domain, starts, [j])
        inward = _unit(border - starts)
        outside, across = (
            gradients(domain, domain.snap(border + side * constants.THIN * inward))
            for side in (-1, 1)
        )
        facing = (_unit(across[1]) @ _unit(outside[1][:, j])[..., None])[..., 0] < -0.99
        opposite = facing & (across[0] > 0) & (outside[0][:, j, None] > 0)
        if opposite.any(axis=1).mean() > 0.5:
            found |= {j, *np.flatnonzero(opposite.any(axis=0)).tolist()}
    return sorted(found)


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)
