"""A model and an acquisition function as the search sees them: over a domain, in NumPy."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import torch
from botorch.acquisition import AcquisitionFunction
from botorch.posteriors import Posterior
from torch import Tensor

from optuna_statfilter.acquisition.assurance import after_measuring
from optuna_statfilter.models.interface import Prediction, Surrogate
from optuna_statfilter.models.noise import Noise
from optuna_statfilter.optim.constants import (
    BINARY_BACK_OFF,
    BINARY_SHARPNESS,
    ROUGH_NOISE,
)
from optuna_statfilter.problem.domain import Domain
from optuna_statfilter.problem.observations import Array

_KNOWN_SD = 1e-7
_CHUNK = 256


class DomainSurrogate(Surrogate):
    """A model, with what is known about the domain put in place of guesses.

    Args:
        noise: With it, predictions are of the values that the filter will be given; see
            `after_measuring`.
        pessimism: ``(M,)`` the sds by which a pending trial is taken to exceed its prediction.
        cautious: Keep some way inside the border of a pass/fail output.
    """

    def __init__(
        self,
        model: Surrogate,
        domain: Domain,
        n_objectives: int,
        noise: Noise | None = None,
        pessimism: Tensor | float = 0.0,
        cautious: bool = True,
    ) -> None:
        super().__init__()
        self.model, self.domain, self.n_objectives = model, domain, n_objectives
        self.noise = None if noise is None or noise.negligible else noise
        self._pessimism, self._cautious = pessimism, cautious
        self._relaxed: int | None = None

    @property
    def num_outputs(self) -> int:
        return self.model.num_outputs

    def posterior(self, X: Tensor, *args: Any, **kwargs: Any) -> Posterior:
        return self.model.posterior(X, *args, **kwargs)

    def noise_sd(self) -> Tensor:
        return self.model.noise_sd()

    @cached_property
    def rough(self) -> bool:
        """Whether to give up on fine detail. Over floats alone, a local model can resolve it."""
        stepped = bool(self.domain.grid.discrete.any()) and not self.domain.objective
        return stepped and bool(self.noise_sd()[0] > max(ROUGH_NOISE, self.model.least_noise))

    def fantasise(self, pending: Tensor, surprise: Tensor | float = 0.0) -> DomainSurrogate:
        model = self.model.fantasise(pending, self._pessimism + surprise)
        twin = DomainSurrogate(model, self.domain, self.n_objectives, self.noise, 0, self._cautious)
        twin._relaxed = self._relaxed
        return twin

    def relaxing(self, j: int) -> DomainSurrogate:
        """With every constraint but output ``j`` marked as one that allows no violation."""
        twin = DomainSurrogate(self.model, self.domain, self.n_objectives, cautious=self._cautious)
        twin._relaxed = j
        return twin

    def predict(self, x: Tensor) -> Prediction:
        return self.at(x.numpy())

    def at(self, x: Array) -> Prediction:
        prediction = self.model.predict(used := torch.from_numpy(self.domain.used(x)))
        if self.noise:
            prediction = after_measuring(prediction, used, self.noise)
        if self._cautious and prediction.binary.any():
            binary = prediction.binary
            prediction.mean[..., binary] += BINARY_BACK_OFF * prediction.sd[..., binary]
            prediction.sd[..., binary] *= BINARY_SHARPNESS
        if self.domain.objective:
            known = torch.from_numpy(self.domain.objective(x))
            k = known.shape[1]
            prediction.mean[..., :k] = prediction.warp.select(slice(k)).forward(known)
            prediction.sd[..., :k] = _KNOWN_SD
        if self._relaxed is not None:
            others = torch.from_numpy(np.arange(self.num_outputs) != self._relaxed)
            prediction = prediction._replace(binary=others)
        return prediction


def evaluate(acquisition: AcquisitionFunction, x: Array) -> Array:
    """``(N,)`` finite values at ``x (N, d)``."""
    values = [acquisition(chunk) for chunk in torch.from_numpy(x)[:, None].split(_CHUNK)]
    return torch.cat(values).nan_to_num(-1e30, neginf=-1e30).numpy()
