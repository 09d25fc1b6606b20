"""All that a strategy knows of a model."""

from __future__ import annotations

from abc import abstractmethod
from typing import NamedTuple

import torch
from botorch.models.model import Model
from torch import Tensor

from optuna_statfilter.models.warp import Warp


class Prediction(NamedTuple):
    """An equal mixture of ``P`` Gaussians over the warped outputs at each of ``N`` points."""

    mean: Tensor  # (P, N, M)
    sd: Tensor  # (P, N, M)
    correlation: Tensor  # (M, M) or (P, N, M, M)
    warp: Warp  # fields (P, 1, M)
    lower: Tensor  # (M,) the lower end of each feasible band, before warping
    binary: Tensor  # (M,) outputs with a sign but no size: no violation of them is small

    def median(self) -> Tensor:
        """``(N, M)`` before warping, averaged over particles."""
        return self.warp.inverse(self.mean).mean(dim=0)


class Surrogate(Model):
    """A BoTorch model that can also give, quickly, what the filter's acquisition needs.

    Attributes:
        least_noise: The `scatter` that it may report even for exact, smooth values.
    """

    least_noise = 0.0

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    @abstractmethod
    def predict(self, x: Tensor) -> Prediction:
        """The noise-free outputs at each of ``x (..., d)`` on its own, flattened to ``N``."""

    @abstractmethod
    def fantasise(self, pending: Tensor, surprise: Tensor | float = 0.0) -> Surrogate:
        """Condition on an outcome at each of ``pending (q, d)`` in turn.

        Each is ``surprise (M,)`` predictive sds above its mean; 0 is the Kriging believer.
        """

    @abstractmethod
    def noise_sd(self) -> Tensor:
        """Return ``(M,)`` the typical `scatter`."""

    def scatter(self, x: Tensor) -> Tensor:
        """Return ``(P, N, M)`` the sd of the nugget at ``x (N, d)``.

        Its units are those of `Prediction.mean`, in which values have a spread of about one.
        """
        return self.noise_sd().expand(1, len(x), -1)

    def scaled_inputs(self, x: Tensor, output: int) -> Tensor:
        """``x (N, d)`` in coordinates whose distances suit that output."""
        return x.nan_to_num(0.5)
