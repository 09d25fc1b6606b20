"""An envelope that adapts to each candidate.

Under a fixed envelope the most probably acceptable point is a tiny step from the best one, and the
search creeps. Here each candidate is asked for the gain that maximises gain times probability.
"""

from __future__ import annotations

import numpy as np
import torch
from botorch.models.model import Model
from torch import Tensor

from optuna_statfilter.acquisition.acceptance import AcceptanceProbability
from optuna_statfilter.acquisition.boxes import undominated
from optuna_statfilter.acquisition.filter import Filter, violation
from optuna_statfilter.acquisition.genz import Pieces
from optuna_statfilter.models.prediction import Prediction
from optuna_statfilter.problem.observations import Array

_OBJECTIVE_WEIGHT = 0.3
_REFERENCE_MARGIN = 0.6


class AdaptiveAcceptance(AcceptanceProbability):
    """``log(gain * Pr(acceptable))`` for an envelope tightened to demand that gain.

    The gain is the hypervolume added to the feasible entries: with one objective, its decrease.
    While no entry is feasible, a decrease in violation is demanded as well.

    Args:
        reference: ``(k,)`` objective values beyond which a point is worth nothing.
        bold: Let ``U`` rise to the violation that a candidate's uncertainty explains, as far as
            the filter's infeasible entries permit. Otherwise ``U`` is 0 once an entry is feasible.
    """

    def __init__(self, model: Model, filter: Filter, reference: Tensor, bold: bool = False) -> None:
        super().__init__(model, filter, draws=8)
        self.bold = bold and len(filter) > 0
        self._least_violation = float(filter.h.min()) if len(filter) else 0.0
        self._restoring = not len(filter) or (self._least_violation > 0 and not bold)
        self._reference = reference
        front = filter.f[filter.h <= self._least_violation]
        self._front = torch.cat([front, reference[None]])
        self._boxes = torch.from_numpy(undominated(self._front.numpy(), reference.numpy()))

    def target(self, prediction: Prediction) -> tuple[Tensor, Tensor]:
        """The objective values ``(P, N, k)`` asked of each candidate, and their log gain."""
        k = len(self._reference)
        mean, sd = prediction.mean[..., :k], prediction.sd[..., :k]
        warp = prediction.warp.select(slice(k))
        # How many standard deviations the candidate is predicted to lie ahead of the front.
        z_scores = (warp.forward(self._front)[:, None] - mean[:, :, None]) / sd[:, :, None]
        z_score = (
            z_scores.amax(dim=-1).amin(dim=-1).minimum(z_scores[:, :, -1].amin(dim=-1))[..., None]
        )
        target = warp.inverse(mean + (z_score - _best_margin(z_score)) * sd)
        sides = self._boxes[:, 1] - self._boxes[:, 0].maximum(target[:, :, None])
        return target, sides.clamp(min=0).prod(dim=-1).sum(dim=-1).clamp(min=1e-300).log()

    def cost(self, prediction: Prediction, lcb_beta: float) -> Tensor:
        """``(P, N)`` a smooth stand-in for the score that leaves the constraints to a solver."""
        k = len(self._reference)
        mean, sd = prediction.mean[..., :k], prediction.sd[..., :k]
        if k == 1:
            return (mean - lcb_beta * sd)[..., 0]
        target, log_gain = self.target(prediction)
        z_score = (prediction.warp.select(slice(k)).forward(target) - mean) / sd
        return -log_gain - torch.special.log_ndtr(z_score.clamp(min=-1e3)).sum(dim=-1)

    def demand(self, prediction: Prediction) -> tuple[Pieces, Tensor | float]:
        if self._restoring:
            return self._restoration(prediction)
        target, log_gain = self.target(prediction)
        h_max = None
        if self.bold:
            no_better = (self.filter.f <= target[:, :, None]).all(dim=-1)
            ceiling = torch.where(no_better, self.filter.beta * self.filter.h, np.inf).amin(dim=-1)
            h_max = self._violation(prediction)[1].minimum(ceiling)[..., None]
        return Pieces(h_max, None, target[:, :, None], 0.0), log_gain

    def _restoration(self, prediction: Prediction) -> tuple[Pieces, Tensor]:
        """Demand less violation, at any objective value; a good one only breaks near ties."""
        k = len(self._reference)
        anything = self._reference.new_full((1, k), np.inf)
        preference = -_OBJECTIVE_WEIGHT * prediction.mean[..., :k].asinh().mean(dim=-1)
        if not len(self.filter):
            return Pieces(None, None, anything, 0.0), preference
        expected, doubt = self._violation(prediction)
        decrease = doubt * _best_margin((self._least_violation - expected) / doubt)
        decrease = decrease.clamp(1e-300, self._least_violation)
        h_max = (self._least_violation - decrease)[..., None]
        return Pieces(h_max, None, anything, 0.0), preference + decrease.log()

    def _violation(self, prediction: Prediction) -> tuple[Tensor, Tensor]:
        """``(P, N)`` the predicted violation, and what one standard deviation adds to it."""
        sized = ~prediction.binary
        sized[: len(self._reference)] = False
        sds = prediction.mean.new_tensor([-1.0, 0.0, 1.0])[:, None, None, None]
        values = prediction.warp.inverse(prediction.mean + sds * prediction.sd)[..., sized]
        down, middle, up = violation(values[..., None], prediction.lower[sized, None])
        return middle.sum(dim=-1), (up.maximum(down) - middle).sum(dim=-1).clamp(min=1e-12)


def reference_point(filter: Filter, y: Array) -> Tensor:
    """``(k,)`` well beyond the front; while that is small, beyond all of ``y (n, M)``."""
    k = filter.f.shape[1]
    front = filter.f[filter.h == 0].numpy()
    if len(front) <= 2 * k:
        front = np.vstack([filter.f.numpy(), np.nan_to_num(y[:, :k])])
    return torch.from_numpy(front.max(axis=0) + _REFERENCE_MARGIN * np.ptp(front, axis=0) + 1e-6)


def _best_margin(z_score: Tensor) -> Tensor:
    """Nearly the ``t`` that maximises ``t * Phi(z_score - t)``."""
    root = (z_score / 2).clamp(-1e12, 1e12).asinh().exp()
    return root - 0.4 * root.log1p()
