"""The outputs of a batch of GPs, ready to be warped."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from optuna_statfilter.models.constants import NEAREST_POLE
from optuna_statfilter.models.layout import Inputs, Layout
from optuna_statfilter.models.priors import beliefs
from optuna_statfilter.models.warp import STRAIGHT, Warp, bend
from optuna_statfilter.problem.observations import Array, Observations


class Targets(NamedTuple):
    """Per-output data. Fields are ``(B, n)`` or ``(B, 1)`` unless noted."""

    unit: Tensor  # exact values scaled to [0, 1]; elsewhere the place of zero
    exact: Tensor  # 1 where the value is known
    sign: Tensor  # 1 or -1 where only its sign is known
    sd: Tensor  # declared standard errors; the output's typical one where a trial declared none
    doubt: Tensor
    prior_mean: Tensor  # of the warped values
    prior_shift: Tensor  # (B, p) or (B, 1), of the hyperparameters' prior
    low: Tensor
    span: Tensor
    bend_limit: Tensor  # (B, 2) reciprocals of the sharpest bends allowed
    n_exact: Tensor
    latent: Tensor  # whether any value is only a sign
    absolute: Tensor  # whether signs or standard errors fix the scale, which is else profiled out

    @classmethod
    def of(cls, observations: Observations) -> Targets:
        y = observations.y.T
        is_objective = np.arange(len(y)) < observations.n_objectives
        ranges = np.array([_range(*column) for column in zip(y, is_objective, strict=True)])
        low, span = ranges[:, :1], ranges[:, 1:2]
        exact, sign = np.isfinite(y), np.where(np.isinf(y), np.sign(y), 0.0)
        declared = ~np.isnan(observations.sd)
        sd = np.where(declared, observations.sd, observations.typical_sd).T * exact
        fields = (
            np.clip((np.where(exact, y, 0.0) - low) / span, 0, 1),
            exact.astype(float),
            sign,
            sd,
            observations.doubt.T,
            np.zeros(y.shape),
            np.zeros_like(low),
            low,
            span,
            ranges[:, 2:],
            exact.sum(axis=1, keepdims=True).astype(float),
            sign.any(axis=1, keepdims=True),
            (sign.astype(bool) | (sd > 0)).any(axis=1, keepdims=True),
        )
        return cls(*(torch.from_numpy(np.ascontiguousarray(field)) for field in fields))

    def take(self, rows: Array) -> Targets:
        index = torch.from_numpy(rows)
        return Targets(*(field[index] for field in self))

    def warped(self, output_warp: Tensor) -> tuple[Warp, Tensor, Tensor]:
        """The warp, the standardised values ``(B, n)`` and the log Jacobian ``(B,)``."""
        sharpness = output_warp.expm1() + STRAIGHT
        a, b = (sharpness / (1 + sharpness * self.bend_limit)).split(1, dim=1)
        bent, slope = bend(self.unit, a, b)
        weights = self.exact / self.n_exact.clamp(min=1)
        centre = (bent * weights).sum(dim=1, keepdim=True)
        if self.latent.any():
            # Signs are relative to zero, so zero has to stay in place.
            zero = bend((-self.low / self.span).clamp(0, 1), a, b)[0]
            centre = torch.where(self.latent, zero, centre)
        variance = ((bent - centre).square() * weights).sum(dim=1, keepdim=True)
        full = (a.log1p() + b.log1p()).square()
        spread = torch.where(variance > 1e-20 * full, variance, full).sqrt()
        log_jacobian = ((slope / (spread * self.span)).log() * self.exact).sum(dim=1)
        warp = Warp(self.low, self.span, a, b, centre, spread)
        return warp, ((bent - centre) / spread - self.prior_mean) * self.exact, log_jacobian


class TrainingData(NamedTuple):
    layout: Layout
    inputs: Inputs
    targets: Targets

    @classmethod
    def of(cls, observations: Observations, layout: Layout) -> TrainingData:
        inputs, targets = layout.inputs(torch.from_numpy(observations.x)), Targets.of(observations)
        if layout.guides:
            shift = np.zeros((len(targets.unit), len(beliefs(layout.shape).low)))
            offsets = shift[:, beliefs(layout.shape).slices["ard_offset"]]
            offsets[:, : layout.guides.offsets.shape[1]] = layout.guides.offsets
            targets = targets._replace(
                prior_mean=layout.prior_mean(inputs), prior_shift=torch.from_numpy(shift)
            )
        return cls(layout, inputs, targets)

    def take(self, outputs: Array) -> TrainingData:
        return self._replace(targets=self.targets.take(outputs))

    def sample(self, rows: Array) -> TrainingData:
        """Some of the trials, on the scales of all."""
        per_trial = ("unit", "exact", "sign", "sd", "doubt", "prior_mean")
        fields = {name: getattr(self.targets, name)[:, rows] for name in per_trial}
        targets = self.targets._replace(**fields, n_exact=fields["exact"].sum(dim=1, keepdim=True))
        targets = targets._replace(latent=targets.sign.any(dim=1, keepdim=True))
        return TrainingData(self.layout, Inputs(*(part[rows] for part in self.inputs)), targets)


def _range(y: Array, is_objective: bool) -> tuple[float, float, float, float]:
    """Where an output's values start, how far they reach, and how sharply each end may bend."""
    values = y[np.isfinite(y)]
    values = np.unique(values if is_objective and len(values) else np.append(values, 0.0))
    span = values[-1] - values[0]
    if span == 0:
        return values[0], 1.0, 1.0, 1.0
    # Values that a converged search has piled up count as one.
    values = values[np.unique(np.rint((values - values[0]) / span * 1e4), return_index=True)[1]]
    quartile = max(1, len(values) // 4)
    # The likelihood grows without bound as a log's pole nears the extreme value.
    gaps = values[quartile] - values[0], values[-1] - values[-1 - quartile]
    return values[0], span, NEAREST_POLE * gaps[0] / span, NEAREST_POLE * gaps[1] / span
