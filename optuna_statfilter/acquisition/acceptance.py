"""The statistical filter's acquisition function."""

from __future__ import annotations

import math

from botorch.acquisition import AcquisitionFunction
from botorch.models.model import Model
from botorch.utils.transforms import t_batch_mode_transform
from torch import Tensor

from optuna_statfilter.acquisition.filter import Filter
from optuna_statfilter.acquisition.genz import Pieces, log_probability
from optuna_statfilter.models.multitask import MultitaskGP
from optuna_statfilter.models.prediction import Prediction


class AcceptanceProbability(AcquisitionFunction):
    """The log probability that a point's outputs will be acceptable to a filter.

    ``log Pr(filter.accepts(h(x), f(x)))``, where the model's first ``k`` outputs are the objectives
    ``f``, minimised, and the rest are constraints, met where ``c <= 0``.

    Args:
        model: Any BoTorch model whose posterior has a mean and a variance.
        filter: The filter to enter.
        draws: Quasi-random draws for each piece of the acceptable set; a power of two.

    Example:
        >>> acquisition = AcceptanceProbability(model, Filter(h=h, f=f, h_max=1.0))
        >>> x, log_probability = optimize_acqf(acquisition, bounds, 1, 8, raw_samples=128)
    """

    _log = True

    def __init__(self, model: Model, filter: Filter, draws: int = 16) -> None:
        super().__init__(model)
        if model.num_outputs < filter.f.shape[1]:
            raise ValueError(
                f"The filter has {filter.f.shape[1]} objectives, but the model has only "
                f"{model.num_outputs} outputs. It needs the objectives first, then the constraints."
            )
        if draws < 1 or draws & (draws - 1):
            raise ValueError(f"draws must be a power of two, not {draws!r}.")
        self.filter, self.draws = filter, draws
        self._pieces: Pieces | None = None

    @t_batch_mode_transform(expected_q=1)  # type: ignore[arg-type]
    def forward(self, X: Tensor) -> Tensor:
        """``(...)`` values at ``X (..., 1, d)``."""
        points = X.reshape(-1, 1, X.shape[-1])
        if isinstance(self.model, MultitaskGP):
            prediction = self.model.predict(points[:, 0].double())
        else:
            prediction = Prediction.of(self.model.posterior(points), len(points))
        return self.score(prediction).reshape(X.shape[:-2]).to(X.dtype)

    def score(self, prediction: Prediction) -> Tensor:
        """``(N,)`` values, averaged over particles."""
        pieces, log_gain = self.demand(prediction)
        values = log_probability(prediction, pieces, self.draws) + log_gain
        return values.logsumexp(dim=0) - math.log(len(values))

    def probability(self, prediction: Prediction) -> Tensor:
        """``(N,)`` the chance of meeting the demand, whatever it is worth."""
        pieces = self.demand(prediction)[0]
        return log_probability(prediction, pieces, self.draws).exp().mean(dim=0).clamp(max=1)

    def demand(self, prediction: Prediction) -> tuple[Pieces, Tensor | float]:
        """Where a candidate has to land, and the log of what that is worth."""
        if self._pieces is None:
            limits, corners = (part.to(prediction.mean) for part in self.filter.boxes())
            h_max = limits if limits.any() else None
            self._pieces = Pieces(h_max, corners[:, 0], corners[:, 1], self.filter.gamma)
        return self._pieces, 0.0
