"""The posterior over how much of a GP's nugget is noise, and how much is repeatable roughness.

The likelihood of the GP cannot tell the two apart. Replicates can, and so can neighbours that
agree more closely than noise would let them. The prior favours noise, because mistaking it for
roughness hands out an answer that breaks a limit.
"""

from __future__ import annotations

import numpy as np
import torch
from scipy import special
from scipy.spatial.distance import pdist, squareform

from optuna_statfilter.models import constants
from optuna_statfilter.models.interface import Surrogate
from optuna_statfilter.problem.observations import Array, Observations

SHARES, SHARE_PRIOR = np.array(list(constants.NOISE_SHARES.items())).T  # the first is no noise


def share_posterior(data: Observations, model: Surrogate, faintest: float) -> Array:
    """Return ``(S, M)`` the probabilities that noise makes up each of `SHARES` of each nugget.

    Only values whose nugget has an sd over ``faintest`` count, and none with a declared error.
    """
    x = torch.from_numpy(data.x)
    nugget = model.scatter(x)[0]
    usable = np.isfinite(data.y) & np.isnan(data.sd) & ~data.estimated[:, None]
    usable &= nugget.numpy() > faintest
    posterior = np.outer(SHARES == 0, np.ones(len(data.outputs)))
    outputs = np.flatnonzero(usable.sum(axis=0) >= constants.FEWEST_VALUES).tolist()
    if not outputs:
        return posterior
    prediction, y = model.predict(x), torch.from_numpy(np.where(usable, data.y, 0))
    warp = prediction.warp.map(lambda field: field[0])
    steps = y.new_tensor([resolution(v[rows]) for v, rows in zip(data.y.T, usable.T, strict=True)])
    parts = warp.forward(y), prediction.mean[0], steps * warp.slope(y), nugget
    for j in outputs:
        rows = np.flatnonzero(usable[:, j])
        warped, mean, step, sd = (part[rows, j].numpy() for part in parts)
        log_likelihood = _of_replicates(data.points[rows], warped / sd, step / sd)
        # Wins and losses agree by chance so often that neighbours prove nothing.
        if not data.win_or_lose[j]:
            # What matters is how repeatable values are near the limit, or near the best objective.
            remoteness = data.y[rows, j] if j < data.n_objectives else np.abs(data.y[rows, j])
            near = remoteness <= np.quantile(remoteness, 0.75)
            inputs = model.scaled_inputs(x[rows[near]], j).numpy()
            values = (v[near] for v in (warped, mean, step, sd))
            log_likelihood[0] += _of_neighbours(inputs, *values)
        posterior[:, j] = special.softmax(log_likelihood + np.log(SHARE_PRIOR))
    return posterior


def resolution(values: Array) -> float:
    """Return the step to which ``values`` are rounded; if they are not, a far smaller number."""
    gaps = np.diff(np.unique(values))
    gaps = np.sort(gaps[gaps > 1e-12 * np.abs(values).max(initial=0)])[:8]
    if not len(gaps):
        return 0.0
    steps = gaps[0] / np.arange(1, 33)
    multiples = gaps / steps[:, None]
    divides = np.abs(multiples - multiples.round()).max(axis=1) < 0.02
    return float(steps[divides].max(initial=steps[-1]))


def _of_replicates(points: Array, y: Array, step: Array) -> Array:
    """Return ``(S,)`` the log likelihoods of the differences between runs of the same point.

    The values ``y`` and their rounding ``step`` are in units of the nugget's sd.
    """
    order = np.argsort(points, kind="stable")
    repeated = np.diff(points[order]) == 0
    difference, step = np.abs(np.diff(y[order]))[repeated], step[order][1:][repeated]
    sd = np.sqrt(2 * SHARES[1:, None])
    # The chance of that very difference, after rounding. It has a floor, for rare outliers.
    low, high = (special.ndtr((side * step / 2 - difference) / sd) for side in (-1, 1))
    noisy = np.log((high - low).clip(min=1e-6 * np.minimum(step, 1) + 1e-300)).sum(axis=1)
    return np.append(-np.inf if (difference > 1e-6).any() else 0.0, noisy)


def _of_neighbours(x: Array, y: Array, mean: Array, step: Array, sd: Array) -> float:
    """Return the log Bayes factor for a repeatable output, from each point's nearest earlier one.

    Under noise, the chance ``u`` that a pair agrees as closely as it does is uniform. In a
    repeatable output it is Beta(a, 1) for some number of the closest pairs, which may be none.
    """
    if np.median(step / sd) > 1 / constants.ROUNDING_NOISE and len(np.unique(y)) < len(y):
        return constants.ROUNDING_EVIDENCE
    distances = np.where(np.tri(len(x), k=-1, dtype=bool), squareform(pdist(x)), np.inf)[1:]
    later = np.argsort(nearest := distances.min(axis=1), kind="stable")
    later = later[nearest[later] > 0]
    first, second = later + 1, distances.argmin(axis=1)[later]
    expected, spread = mean[first] - mean[second], np.hypot(sd[first], sd[second])
    reach = np.abs(y[first] - y[second]) + (step[first] + step[second]) / 4
    u = special.ndtr((reach - expected) / spread) - special.ndtr((-reach - expected) / spread)
    # The floor keeps one tie from proving anything.
    each = np.log(constants.AGREEMENT) + (constants.AGREEMENT - 1) * np.log(u.clip(1e-3, 1))
    sums = [each[:count].sum() for count in constants.PAIR_COUNTS]
    return float(special.logsumexp(sums) - np.log(len(sums)))
