"""The true values behind noisy measurements.

A measurement is ``y = f(x) + r + e``: the GP, repeatable roughness, and noise that would differ in
another run. Where a trial declares its standard error, that is ``e`` and the GP's nugget is ``r``.
Where it does not, `repeatability` says how the nugget divides between them.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from optuna_statfilter.models.constants import NOISE_RULED_OUT
from optuna_statfilter.models.interface import Prediction, Surrogate
from optuna_statfilter.models.repeatability import SHARES, share_posterior
from optuna_statfilter.problem.observations import Array, Observations


@dataclass(frozen=True)
class Noise:
    """The noise in the outputs of ``data``, by a ``model`` of them.

    Attributes:
        faintest: A nugget with a smaller sd is the GP's own misfit, and counts as none.
        chance: ``(M,)`` that the nugget holds noise, in trials that declare no standard error.
        share: ``(M,)`` of the nugget's variance that is then taken to be noise.
    """

    data: Observations
    model: Surrogate
    faintest: float
    chance: Array
    share: Array

    @classmethod
    def of(cls, data: Observations, model: Surrogate, faintest: float) -> Noise:
        posterior = share_posterior(data, model, faintest)
        chance, share = 1 - posterior[0], SHARES[1 + posterior[1:].argmax(axis=0)]
        # Too much noise only costs a constraint some margin, and too little may break its limit.
        share[data.n_objectives :] = 1.0
        possible = chance > NOISE_RULED_OUT
        return cls(data, model, faintest, chance * possible, share * possible)

    def assumed(self) -> Noise:
        """Return the noise for a user who says that results vary from run to run."""
        share = np.where(self.share, self.share, 1.0)
        return replace(self, faintest=0.0, chance=np.ones_like(self.chance), share=share)

    @cached_property
    def in_trials(self) -> Array:
        """``(n, M)`` whether each value may have noise."""
        data = self.data
        unstated = (self._nugget[0].numpy() * self.share > 0) | (data.typical_sd > 0)
        return np.where(np.isnan(data.sd), unstated, data.sd > 0) & np.isfinite(data.y)

    @property
    def negligible(self) -> bool:
        """Whether the trials show neither noise nor roughness."""
        return not (self._nugget.any() or self.data.typical_sd.any())

    @property
    def certain(self) -> Array:
        """``(M,)`` whether noise was declared, or shown by replicates that disagree."""
        return (self.chance == 1) | (self.data.typical_sd > 0)

    @cached_property
    def at_trials(self) -> Prediction:
        """The posterior of ``f + r`` at each noisy value, with replicates pooled.

        With ``w = var r / (var r + var e)``, its mean is ``f + w (y - f)``, and its variance is
        ``(1 - w)^2 var f + w var e``.
        """
        data, noisy = self.data, self.in_trials
        prediction = self.model.predict(torch.from_numpy(data.x))
        y = torch.from_numpy(np.where(noisy, data.y, 0))
        roughness, noise = self._variances(self._nugget, data.sd, prediction.warp.slope(y))

        points = torch.from_numpy(data.points)

        def sum_over_replicates(values: Tensor) -> Tensor:
            return torch.zeros_like(values).index_add_(1, points, values)[:, points]

        precision = torch.from_numpy(noisy) / noise.clamp(min=1e-30)
        noise = 1 / sum_over_replicates(precision).clamp(min=1e-30)
        pooled = noise * sum_over_replicates(precision * prediction.warp.forward(y))
        w = roughness / (roughness + noise)
        return prediction._replace(
            mean=prediction.mean.lerp(pooled, w),
            sd=(((1 - w) * prediction.sd).square() + w * noise).sqrt(),
        )

    def in_new_trial(self, x: Tensor, prediction: Prediction) -> tuple[Tensor, Tensor]:
        """Return the variances ``(P, N, M)`` of ``r`` and ``e`` in a trial at each of ``x``."""
        slope = prediction.warp.slope(prediction.median()) if self.data.typical_sd.any() else 0.0
        return self._variances(self._nugget_at(x), self._next_sd, slope)

    @cached_property
    def _next_sd(self) -> Array:
        """``(M,)`` the typical standard error if the newest value came with one, or else NaN."""
        newest = len(self.data) - 1 - np.isfinite(self.data.y)[::-1].argmax(axis=0)
        declared = ~np.isnan(self.data.sd[newest, np.arange(len(newest))])
        return np.where(declared, self.data.typical_sd, np.nan)

    @cached_property
    def _nugget(self) -> Tensor:
        return self._nugget_at(torch.from_numpy(self.data.x))

    def _nugget_at(self, x: Tensor) -> Tensor:
        return torch.threshold(self.model.scatter(x), self.faintest, 0.0).square()

    def _variances(self, nugget: Tensor, sd: Array, slope: Tensor | float) -> tuple[Tensor, Tensor]:
        """Return those of ``r`` and ``e``, given standard errors that a warp's ``slope`` scales."""
        inferred = nugget * torch.from_numpy(self.share * np.isnan(sd))
        stated = torch.from_numpy(np.where(np.isnan(sd), self.data.typical_sd, sd)) * slope
        return nugget - inferred, inferred + stated.square()
