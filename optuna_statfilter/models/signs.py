"""Observations of a sign alone, turned into Gaussian ones by expectation propagation.

Pass/fail, censored and failed outputs all observe the sign of a latent process.
See Rasmussen and Williams (2006), section 3.6; here all sites are updated at once.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor

from optuna_statfilter.models.cholesky import factorise, whiten
from optuna_statfilter.models.constants import EP_DAMPING, EP_ROUNDS, EP_TOLERANCE

UNOBSERVED = 1e20


class Sites(NamedTuple):
    """Pseudo-observations ``(B, n)``: zero for exact values, vague for missing ones."""

    mean: Tensor
    variance: Tensor
    log_normaliser: Tensor  # (B,) what the evidence gains over that of the pseudo-observations

    @classmethod
    def initial(cls, exact: Tensor, sign: Tensor) -> Sites:
        variance = torch.where(sign != 0, 1.0, (1 - exact) * UNOBSERVED)
        return cls(sign.clone(), variance, sign.new_zeros(len(sign)))


def propagate(covariance: Tensor, values: Tensor, sign: Tensor, sites: Sites) -> Sites:
    """Refine ``sites`` for the prior ``covariance (B, n, n)``, noise included."""
    columns = (sign != 0).any(dim=0)
    is_sign, side, cross = sign[:, columns] != 0, sign[:, columns], covariance[:, :, columns]
    prior_variance = covariance.diagonal(dim1=1, dim2=2)[:, columns]
    mean, variance = sites.mean.clone(), sites.variance.clone()
    previous = torch.full_like(side, math.inf)
    for _ in range(EP_ROUNDS):
        factor = factorise(covariance + torch.diag_embed(variance))
        white = whiten(factor, torch.cat([cross, (values + mean)[..., None]], dim=2))
        marginal_mean = (white[..., :-1] * white[..., -1:]).sum(dim=1)
        marginal = (prior_variance - white[..., :-1].square().sum(dim=1)).clamp(min=1e-14)
        precision = torch.where(is_sign, 1 / variance[:, columns], 0.0)
        shift = precision * mean[:, columns]
        cavity = 1 / (1 / marginal - precision).clamp(min=1e-3 / marginal)
        cavity_mean = cavity * (marginal_mean / marginal - shift)
        z = (side * cavity_mean / cavity.sqrt()).clamp(-20, 20)
        log_mass = torch.special.log_ndtr(z)
        if (((marginal_mean - previous).abs() < EP_TOLERANCE * marginal.sqrt()) | ~is_sign).all():
            break
        previous = marginal_mean

        hazard = (-0.5 * z.square() - 0.5 * math.log(2 * math.pi) - log_mass).exp()
        shrink = (hazard * (hazard + z)).clamp(1e-9, 0.999)
        new_precision = shrink / (1 - shrink) / cavity
        new_mean = cavity_mean + side * cavity.sqrt() / (hazard + z)
        precision = precision.lerp(new_precision, EP_DAMPING)
        shift = shift.lerp(new_precision * new_mean, EP_DAMPING)
        mean[:, columns] = torch.where(is_sign, shift / precision, 0.0)
        variance[:, columns] = torch.where(is_sign, 1 / precision, variance[:, columns])

    total = cavity + variance[:, columns]
    misfit = 0.5 * (total.log() + (mean[:, columns] - cavity_mean).square() / total)
    return Sites(mean, variance, torch.where(is_sign, log_mass + misfit, 0.0).sum(dim=1))
