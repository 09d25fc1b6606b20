"""The filter with an envelope that adapts to each candidate. docs/method.md derives it.

Under a fixed envelope the most probably acceptable point is a tiny step from the best one, and the
search creeps. Here the filter is tightened, for each candidate, by the margin that maximises the
margin times the probability of acceptance.
"""

from __future__ import annotations

import numpy as np
import torch
from botorch.models.model import Model
from torch import Tensor

from optuna_statfilter.acquisition import constants
from optuna_statfilter.acquisition.acceptance import AcceptanceProbability
from optuna_statfilter.acquisition.filter import Filter, violation
from optuna_statfilter.acquisition.genz import Pieces, log_probability
from optuna_statfilter.models.interface import Prediction
from optuna_statfilter.problem.observations import Array


class AdaptiveMargin(AcceptanceProbability):
    """``log(gain * Pr(the tightened filter accepts))``.

    To tighten it, a feasible entry is added at the candidate's `target`, and the gain is the
    hypervolume which that adds: with one objective, its decrease. While no entry is feasible the
    bound ``U`` is lowered instead, and the gain is the decrease in violation.

    Args:
        y: ``(n, M)`` the observed values, which give the hypervolume a reference point.
        caution: Below 1, a risk of violation costs less, for what such a trial would still teach.
        direct: While no entry is feasible, demand feasibility rather than a step towards it.
    """

    def __init__(
        self, model: Model, filter: Filter, y: Array, caution: float = 1.0, direct: bool = False
    ) -> None:
        super().__init__(model, filter, constants.MARGIN_DRAWS)
        self._caution, self._direct = caution, direct
        self._least_violation = float(filter.h.min()) if len(filter) else 0.0
        self.restoring = not len(filter) or 0 < self._least_violation == filter.h_max
        self._reference = _reference_point(filter, y)
        front = filter.f[filter.h <= self._least_violation]
        self._front = torch.cat([front, self._reference[None]])
        limits, corners = filter.boxes
        self._undominated = corners[limits == filter.h_max].minimum(self._reference)

    def demand(self, prediction: Prediction, filter: Filter) -> tuple[Pieces, Tensor | float]:
        if self.restoring:
            return self._restoration(prediction, filter)
        target, log_gain = self.target(prediction)
        if len(self._reference) > 1:
            # Of all that the filter would accept, only what dominates the target is counted.
            return Pieces(None, None, target[:, :, None], filter.gamma), log_gain
        pieces = super().demand(prediction, filter)[0]
        high = pieces.high.minimum(target[:, :, None])
        return pieces._replace(high=high, caution=self._caution), log_gain

    def probability(self, prediction: Prediction) -> Tensor:
        """``(N,)`` that the tightened filter accepts, whatever that is worth."""
        pieces = self.demand(prediction, self.filter)[0]._replace(caution=1.0)
        return log_probability(prediction, pieces, self.draws).exp().mean(dim=0).clamp(max=1)

    def target(self, prediction: Prediction) -> tuple[Tensor, Tensor]:
        """The objective values ``(P, N, k)`` asked of each candidate, and their log gain."""
        k = len(self._reference)
        mean, sd = prediction.mean[..., :k], prediction.sd[..., :k]
        warp = prediction.warp.select(slice(k))
        # By how many standard deviations the candidate is predicted to lie ahead of the front.
        ahead = (warp.forward(self._front)[:, None] - mean[:, :, None]) / sd[:, :, None]
        z = ahead.amax(dim=-1).amin(dim=-1).minimum(ahead[:, :, -1].amin(dim=-1))[..., None]
        target = warp.inverse(mean + (z - best_margin(z)) * sd)
        if k == 1:
            gain = self._front.min() - target[..., 0]
        else:
            low, high = self._undominated.unbind(dim=1)
            gain = (high - low.maximum(target[:, :, None])).clamp(min=0).prod(dim=-1).sum(dim=-1)
        return target, gain.clamp(min=1e-300).log()

    def cost(self, prediction: Prediction, lcb_beta: float) -> Tensor:
        """``(P, N)`` a smooth stand-in for the score that leaves the constraints to a solver."""
        k = len(self._reference)
        mean, sd = prediction.mean[..., :k], prediction.sd[..., :k]
        if k == 1:
            return (mean - lcb_beta * sd)[..., 0]
        target, log_gain = self.target(prediction)
        z = (prediction.warp.select(slice(k)).forward(target) - mean) / sd
        return -log_gain - torch.special.log_ndtr(z.clamp(min=-1e3)).sum(dim=-1)

    def _restoration(self, prediction: Prediction, filter: Filter) -> tuple[Pieces, Tensor]:
        """Demand less violation, at any objective value."""
        k, least = len(self._reference), self._least_violation
        anything = self._reference.new_full((1, k), np.inf)
        preference = -constants.OBJECTIVE_WEIGHT * prediction.mean[..., :k].asinh().mean(dim=-1)
        if not len(filter) or self._direct:
            return Pieces(None, None, anything, filter.gamma), preference
        expected, sd = predicted_violation(prediction, k)
        decrease = (sd * best_margin((least - expected) / sd)).clamp(
            (1 - filter.beta) * least, least
        )
        pieces = Pieces((least - decrease)[..., None], None, anything, filter.gamma)
        return pieces, preference + decrease.log()


def best_margin(z: Tensor) -> Tensor:
    """Nearly the ``t`` that maximises ``t * Phi(z - t)``."""
    root = (z / 2).clamp(-1e12, 1e12).asinh().exp()
    return root - 0.4 * root.log1p()


def predicted_violation(prediction: Prediction, k: int) -> tuple[Tensor, Tensor]:
    """``(P, N)`` the median violation, and what one standard deviation adds to it."""
    sized = ~prediction.binary
    sized[:k] = False
    sds = prediction.mean.new_tensor([-1.0, 0.0, 1.0])[:, None, None, None]
    values = prediction.warp.inverse(prediction.mean + sds * prediction.sd)[..., sized]
    down, middle, up = violation(values[..., None], prediction.lower[sized, None])
    return middle.sum(dim=-1), (up.maximum(down) - middle).sum(dim=-1).clamp(min=1e-12)


def _reference_point(filter: Filter, y: Array) -> Tensor:
    """``(k,)`` well beyond the front; while that is small, beyond all of ``y (n, M)``."""
    k = filter.f.shape[1]
    front = filter.f[filter.h == 0].numpy()
    if len(front) <= 2 * k:
        front = np.vstack([filter.f.numpy(), np.nan_to_num(y[:, :k])])
    beyond = constants.REFERENCE_MARGIN * np.ptp(front, axis=0) + 1e-6
    return torch.from_numpy(front.max(axis=0) + beyond)
