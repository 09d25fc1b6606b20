"""The statistical filter's acquisition function."""

from __future__ import annotations

import math

import torch
from botorch.acquisition import AcquisitionFunction
from botorch.models.model import Model
from botorch.utils.transforms import t_batch_mode_transform
from torch import Tensor

from optuna_statfilter.acquisition.filter import Filter, violation
from optuna_statfilter.acquisition.genz import Pieces, log_probability
from optuna_statfilter.models.adapter import BoTorchSurrogate
from optuna_statfilter.models.interface import Prediction, Surrogate


class AcceptanceProbability(AcquisitionFunction):
    """The log probability that a point's outputs will be acceptable to a filter.

    ``log Pr(filter.accepts(h(x), f(x)))``, where the model's first ``k`` outputs are the objectives
    ``f``, minimised, and the rest are constraints, met where ``c <= 0``. Pending points are taken
    to turn out as predicted: they enter the filter, and the model is conditioned on them.

    Args:
        model: Any BoTorch model.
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
        self.set_X_pending(None)

    @t_batch_mode_transform(expected_q=1, assert_output_shape=False)  # type: ignore[arg-type]
    def forward(self, X: Tensor) -> Tensor:
        """``(...)`` values at ``X (..., 1, d)``, broadcast against the model's batch shape."""
        model, filter = self._after_pending()
        if model.batch_shape:
            X = X.expand(*torch.broadcast_shapes(X.shape[:-2], model.batch_shape), -1, -1)
        prediction = model.predict(X[..., 0, :])
        pieces, log_gain = self.demand(prediction, filter)
        values = log_probability(prediction, pieces, self.draws) + log_gain  # (P, N)
        return (values.logsumexp(dim=0) - math.log(len(values))).reshape(X.shape[:-2]).to(X.dtype)

    def demand(self, prediction: Prediction, filter: Filter) -> tuple[Pieces, Tensor | float]:
        """Where a candidate has to land, and the log of what that is worth."""
        limits, corners = (part.to(prediction.mean) for part in filter.boxes)
        low = corners[:, 0] if len(corners) > 1 else None
        return Pieces(limits if filter.h_max else None, low, corners[:, 1], filter.gamma), 0.0

    def _after_pending(self) -> tuple[Surrogate, Filter]:
        model = self.model if isinstance(self.model, Surrogate) else BoTorchSurrogate(self.model)
        filter, pending = self.filter, self.X_pending
        if pending is None or not len(pending):
            return model, filter
        k, batch = filter.f.shape[1], model.batch_shape
        with torch.no_grad():
            prediction = model.predict(
                pending.unflatten(0, (-1, *[1] * len(batch))).expand(-1, *batch, -1)
            )
            for y in prediction.median().unflatten(0, (len(pending), -1)).mean(dim=1):
                filter = filter.add(violation(y[k:], prediction.lower[k:]), y[:k])
            return model.fantasise(pending), filter
