"""Give the filter noisy trials as the answer will judge them.

An objective enters by its posterior mean. A constraint enters by its posterior mean plus a margin
of `ASSURED_SDS` posterior sds, so a trial is feasible for the filter if it could be the answer.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from optuna_statfilter.acquisition.constants import ASSURED_SDS, LEAST_BAND
from optuna_statfilter.models.interface import Prediction
from optuna_statfilter.models.noise import Noise
from optuna_statfilter.problem.observations import Array


def assured_values(noise: Noise) -> Array:
    """Return ``(n, M)`` the trials' values for the filter; those without noise are as measured."""
    data, k = noise.data, noise.data.n_objectives
    truth = noise.at_trials
    y = _with_margin(truth, truth.sd, k).median().numpy()
    # A trial that was measured beyond a limit is never the answer.
    only_in_model = ((data.y > 0) | (data.y < data.lower)) & (y <= 0) & (y >= data.lower)
    only_in_model[:, :k] = False
    return np.where(noise.in_trials & ~only_in_model, y, data.y)


def after_measuring(prediction: Prediction, x: Tensor, noise: Noise) -> Prediction:
    """Return the distribution of a new trial's `assured_values`, at each of ``x (N, d)``.

    Let ``s`` be the sd of the true value, and ``n`` that of the noise. The trial moves the
    posterior mean by an sd of ``s^2 / sqrt(s^2 + n^2)``, and leaves the posterior an sd of
    ``s n / sqrt(s^2 + n^2)``. Without noise, those are ``s`` and 0.

    Objectives keep the sd of the GP. Under heavy noise one trial moves their mean so little that
    the search would never leave the best point, and roughness would make each near repeat of that
    point look like a fresh chance.
    """
    k, sized = noise.data.n_objectives, ~prediction.binary
    sized[:k] = False
    roughness, variance = (part * sized for part in noise.in_new_trial(x, prediction))
    truth = prediction.sd.square() + roughness
    learned = truth / (truth + variance)
    moved = prediction._replace(sd=(learned * truth).sqrt())
    return _with_margin(moved, (learned * variance).sqrt(), k)


def _with_margin(prediction: Prediction, doubt: Tensor, k: int) -> Prediction:
    """Return values that meet a limit only if those of ``prediction`` meet it by the margin."""
    margin, banded = ASSURED_SDS * doubt, prediction.lower.isfinite()
    margin[..., :k] = 0
    if not banded.any():
        return prediction._replace(mean=prediction.mean + margin)
    # Stretching the values about a band's middle narrows the band from both sides.
    ends = prediction.lower.nan_to_num(neginf=-1.0), torch.zeros_like(prediction.lower)
    bottom, top = map(prediction.warp.forward, ends)
    stretch = 1 / (1 - 2 * margin * banded / (top - bottom)).clamp(min=LEAST_BAND)
    shift = torch.where(banded, (stretch - 1) * (prediction.mean - (top + bottom) / 2), margin)
    return prediction._replace(mean=prediction.mean + shift, sd=prediction.sd * stretch)
