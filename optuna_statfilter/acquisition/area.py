"""The filter with its bound open for one constraint, to map that constraint's trade-off."""

from __future__ import annotations

import torch
from botorch.models.model import Model
from torch import Tensor

from optuna_statfilter.acquisition.constants import AREA_BACK_OFF
from optuna_statfilter.acquisition.filter import Filter, violation
from optuna_statfilter.acquisition.genz import Pieces
from optuna_statfilter.acquisition.margin import AdaptiveMargin, best_margin
from optuna_statfilter.models.interface import Prediction
from optuna_statfilter.problem.observations import Array


class AreaMargin(AdaptiveMargin):
    """``log(area * Pr(reaching the corner))``, for the area that a corner adds over the entries.

    Each candidate's corner is a little beyond its predicted violation of output ``j``, and at the
    adaptive margin below the best entry that is violated no more. The area ends at the bound ``U``.
    """

    def __init__(self, model: Model, filter: Filter, y: Array, j: int) -> None:
        super().__init__(model, filter, y)
        self._j, order = j, filter.h.argsort()
        self._starts = torch.cat([filter.h.new_zeros(1), filter.h[order].clamp(max=filter.h_max)])
        self._ends = torch.cat([self._starts[1:], filter.h.new_tensor([filter.h_max])])
        self._levels = torch.cat([self._reference, filter.f[order, 0]])

    def demand(self, prediction: Prediction, filter: Filter) -> tuple[Pieces, Tensor | float]:
        own, column = prediction.warp.select(slice(1)), slice(self._j, self._j + 1)
        sides = AREA_BACK_OFF * prediction.mean.new_tensor([-1.0, 1.0])
        values = prediction.warp.select(column).inverse(
            prediction.mean[..., column] + sides * prediction.sd[..., column]
        )
        h = violation(values[..., None], prediction.lower[column]).amax(dim=-1, keepdim=True)
        h = h.clamp(max=0.98 * filter.h_max)  # (P, N, 1)
        bar = torch.where(self._starts <= h, self._levels, torch.inf).amin(dim=-1, keepdim=True)
        mean, sd = prediction.mean[..., :1], prediction.sd[..., :1]
        z = (own.forward(bar) - mean) / sd
        target = own.inverse(mean + (z - best_margin(z)) * sd)
        widths = (self._ends - self._starts.maximum(h)).clamp(min=0)
        area = (widths * (self._levels - target).clamp(min=0)).sum(dim=-1)
        # The corner is its own margin, so the envelope needs no slope.
        return Pieces(h, None, target[..., None], 0.0), area.clamp(min=1e-300).log()
