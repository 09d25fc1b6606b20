"""Tell noise from a rough but repeatable function.

A GP calls whatever it cannot fit noise. That is taken at its word unless the trials refute it,
because mistaking noise for roughness hands out an answer that breaks a limit.
"""

from __future__ import annotations

import numpy as np
import torch
from scipy import special
from scipy.spatial.distance import pdist, squareform

from optuna_statfilter.models import constants
from optuna_statfilter.models.interface import Surrogate
from optuna_statfilter.problem.observations import Array, Observations


def noisy_outputs(
    data: Observations, model: Surrogate, faintest: float = constants.FAINTEST_NOISE
) -> Array:
    """``(M,)`` whether another run of a trial may give another value, by more than ``faintest``."""
    noise_sd = model.noise_sd().numpy()
    noisy = (noise_sd > faintest) & np.isfinite(data.y).any(axis=0)
    if not noisy.any():
        return noisy
    x, y = torch.from_numpy(data.x), torch.from_numpy(np.nan_to_num(data.y, posinf=0, neginf=0))
    prediction = model.predict(x)
    mean, warp = prediction.mean[0].numpy(), prediction.warp.map(lambda field: field[:1])
    for j in np.flatnonzero(noisy).tolist():
        rows = np.flatnonzero(np.isfinite(data.y[:, j]) & ~data.estimated)
        if len(rows) < constants.FEWEST_VALUES:
            noisy[j] = False
            continue
        own, values = warp.select(slice(j, j + 1)), y[rows, j, None]
        step = _resolution(data.y[rows, j])
        warped, above = (own.forward(values + shift).numpy().ravel() for shift in (0, step))
        # What matters is how repeatable values are near the limit, or near the best objective.
        remoteness = values.numpy().ravel() if j < data.n_objectives else np.abs(data.y[rows, j])
        near = remoteness <= np.quantile(remoteness, 0.75)
        noisy[j] = _repeats_disagree(data.x[rows], data.y[rows, j]) or not _repeatable(
            model.scaled_inputs(x[rows[near]], j).numpy(),
            warped[near] / noise_sd[j],
            mean[rows[near], j] / noise_sd[j],
            (above - warped)[near] / noise_sd[j],
        )
    return noisy


def denoised(data: Observations, model: Surrogate) -> Array | None:
    """``y`` with posterior values for noisy outputs, so that no lucky draw enters the filter."""
    noisy = noisy_outputs(data, model, constants.STEERING_NOISE)
    if not noisy.any():
        return None
    expected = model.predict(torch.from_numpy(data.x)).median().numpy()
    return np.where(noisy & np.isfinite(data.y), expected, data.y)


def _resolution(values: Array) -> float:
    """The step to which ``values`` are rounded, or else their smallest difference."""
    gaps = np.diff(np.unique(values))
    gaps = gaps[gaps > 1e-12 * np.abs(values).max()]
    return float(gaps.min()) if len(gaps) else 0.0


def _repeats_disagree(x: Array, y: Array) -> bool:
    same_point = pdist(np.nan_to_num(x, nan=-1.0)) == 0
    return bool((pdist(y[:, None])[same_point] > 1e-9).any())


def _repeatable(x: Array, y: Array, mean: Array, step: Array) -> bool:
    """Whether neighbours agree more closely than noise allows. The unit is the noise's sd."""
    if np.median(step) > 1 / constants.ROUNDING_NOISE and len(np.unique(y)) < len(y):
        return True
    first, second = _neighbours(x).T
    expected = mean[first] - mean[second]
    reach = np.abs(y[first] - y[second]) + (step[first] + step[second]) / 4
    # The chance that noise leaves two values so close.
    alike = special.ndtr((reach - expected) / 2**0.5) - special.ndtr((-reach - expected) / 2**0.5)
    for count in constants.PAIR_COUNTS:
        # Fisher's combination, without the most striking pair: one tie proves nothing.
        logs = np.log(np.sort(alike[:count])[1:].clip(1e-3, 1))
        if (
            len(logs)
            and special.chdtrc(2 * len(logs), -2 * logs.sum()) < constants.NOISE_SIGNIFICANCE
        ):
            return True
    return False


def _neighbours(x: Array) -> Array:
    """``(n - 1, 2)`` each point with the nearest earlier one, the closest pairs first."""
    distances = np.where(np.tri(len(x), k=-1, dtype=bool), squareform(pdist(x)), np.inf)[1:]
    pairs = np.column_stack([np.arange(1, len(x)), distances.argmin(axis=1)])
    return pairs[np.argsort(distances.min(axis=1), kind="stable")]
