"""An output's true value at a trial, with the doubt about how noisy that output is.

A point estimate can mistake luck for signal, and then calls a fluke exact. So this averages over
noise levels, on the fitted kernel and on the stiff prior's, and over how much of a nugget is noise.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from scipy.special import softmax

from optuna_statfilter.models import constants
from optuna_statfilter.models.fitting import log_likelihoods
from optuna_statfilter.models.multitask import MultitaskGP
from optuna_statfilter.models.noise import Noise
from optuna_statfilter.models.priors import LOG_NOISE, beliefs
from optuna_statfilter.models.repeatability import SHARE_PRIOR, SHARES, share_posterior
from optuna_statfilter.models.targets import TrainingData
from optuna_statfilter.problem.observations import Array, Observations


class Hedge:
    """Of the first output of ``mode``, which was fitted to ``data``.

    Args:
        surely_noisy: Whether the user says that values vary from run to run.
    """

    def __init__(self, data: Observations, mode: MultitaskGP, surely_noisy: bool) -> None:
        data, layout = data.select(np.arange(1)), mode.layout
        place, fitted = beliefs(layout.shape).slices, mode.outputs.theta()[0].detach().numpy()
        noise, levels = place["log_noise"].start, np.array(constants.HEDGED_LOG_NOISE)
        stiff = np.tile(beliefs(layout.shape).stiff.centre, (len(levels), 1))
        stiff[:, noise] = levels
        own = np.tile(fitted, (len(constants.HEDGED_SHIFTS), 1))
        own[:, noise] = np.clip(own[:, noise] + constants.HEDGED_SHIFTS, *LOG_NOISE)
        own[1:, place["noise_slope"]] = 0
        theta = np.vstack([own, stiff])
        training = TrainingData.of(data, layout).take(np.zeros(len(theta), dtype=int))
        # The fitted kernel has seen these very values, which Akaike's rule charges it for.
        base, per_parameter = constants.FITTED_PARAMETERS
        charge = (np.arange(len(theta)) < len(own)) * (base + per_parameter * layout.d)
        evidence = np.nan_to_num(log_likelihoods(theta, training), nan=-np.inf) - charge
        weights = softmax(evidence * constants.HEDGE_TEMPER)
        kept = np.flatnonzero(weights > 0.01)
        self._model, self._weights = MultitaskGP(data, layout, theta[kept, None]), weights[kept]
        likeliest = MultitaskGP(data, layout, theta[None, [weights.argmax()]])
        shares = share_posterior(data, likeliest, constants.FAINTEST_NOISE)[:, 0]
        # Two runs tie by chance where the seed is one of a few, so one pair proves little.
        pairs = len(data) - len(set(data.points))
        if surely_noisy or (pairs == 1 and likeliest.noise_sd()[0] > constants.STEERING_NOISE):
            shares = (shares + SHARE_PRIOR) * (surely_noisy * SHARES[1] <= SHARES)
        # Only replicates can show that part of a nugget repeats. Otherwise it is all luck.
        self._shares = shares if pairs > 1 else np.r_[shares[0], 0 * shares[2:], shares[1:].sum()]

    def quantiles(self, runs: Observations, errors: Array) -> Array:
        """Return the true value's quantiles in the user's units; just one if it is exact.

        Args:
            runs: The trials at one point.
            errors: Evenly spaced quantiles of a model's errors, in units of its sd.
        """
        runs = runs.select(np.arange(1))
        measured = runs.units[0, 0] + runs.units[1, 0] * runs.y[:1, 0]
        shares = self._shares / self._shares.sum()
        if not runs.typical_sd[0] and shares[0] > 1 - constants.NOISE_RULED_OUT:
            return measured
        noise = Noise(runs, self._model, 0.0, np.ones(1), np.ones(1))
        values = []
        for share in SHARES:
            truth = replace(noise, share=np.array([max(share, 1e-12)])).at_trials
            warped = truth.mean[:, :1] + truth.sd[:, :1] * torch.from_numpy(errors)[:, None]
            values.append(self._model.in_user_units(warped).numpy().reshape(-1, len(errors)))
        weights = np.broadcast_to(np.outer(shares, self._weights)[..., None], np.shape(values))
        levels = (np.arange(len(errors)) + 0.5) / len(errors)
        return np.quantile(values, levels, weights=weights, method="inverted_cdf")
