"""Any BoTorch model as a `Surrogate`."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from botorch.models import KroneckerMultiTaskGP
from botorch.models.model import Model
from botorch.posteriors import GPyTorchPosterior, Posterior
from botorch.sampling.get_sampler import get_sampler
from botorch.utils.transforms import is_ensemble
from torch import Tensor

from optuna_statfilter.models.cholesky import factorise, whiten
from optuna_statfilter.models.constants import MOST_PENDING, POSTERIOR_SAMPLES, USERS_LEAST_NOISE
from optuna_statfilter.models.interface import Prediction, Surrogate
from optuna_statfilter.models.warp import Warp
from optuna_statfilter.problem.domain import Box
from optuna_statfilter.problem.observations import Observations

ModelFactory = Callable[[Tensor, Tensor], Model]


class BoTorchSurrogate(Surrogate):
    """A posterior that is not Gaussian is matched to one by its moments, or its samples."""

    least_noise = USERS_LEAST_NOISE

    def __init__(self, model: Model, data: Observations | None = None) -> None:
        super().__init__()
        self.model, self._data = model, data
        self._pending: Tensor | None = None
        self._surprise: Tensor | float = 0.0

    @classmethod
    def fit(
        cls, factory: ModelFactory, data: Observations, built_in: Callable[[], Surrogate]
    ) -> Surrogate:
        """Return the user's model of the trials within today's ranges.

        Stock models take neither gaps nor bare signs, so the ``built_in`` one fills those in. It
        also stands in while a change of range has left fewer than two trials.
        """
        data = data[Box.unit(data.x.shape[1]).holds(data.x)]
        if len(data) < 2:
            return built_in()
        x, y = torch.from_numpy(data.x), torch.from_numpy(data.y.copy())
        if not y.isfinite().all():
            y = torch.where(y.isfinite(), y, built_in().predict(x).median())
        with torch.enable_grad():
            model = factory(_in_cube(x), y)
        if not isinstance(model, Model) or model.num_outputs != y.shape[1]:
            found = f"{model.num_outputs} outputs" if isinstance(model, Model) else repr(model)
            raise TypeError(
                f"model(x, y) must return a fitted BoTorch model with an output for each of the "
                f"{y.shape[1]} columns of y, not {found}."
            )
        return cls(model.eval(), data)

    @property
    def num_outputs(self) -> int:
        return self.model.num_outputs

    @property
    def batch_shape(self) -> torch.Size:
        try:
            return self.model.batch_shape[: -1 if is_ensemble(self.model) else None]
        except NotImplementedError:  # BoTorch makes it optional
            return torch.Size()

    def posterior(self, X: Tensor, *args: Any, **kwargs: Any) -> Posterior:
        return self.model.posterior(X, *args, **kwargs)

    def predict(self, x: Tensor) -> Prediction:
        X = (x if self._data is None else _in_cube(x)).unsqueeze(-2)
        if isinstance(self.model, KroneckerMultiTaskGP) and X.requires_grad:
            # Its mean cannot be differentiated in a batch.
            parts = zip(*map(self._moments, X.reshape(-1, *X.shape[-2:])), strict=True)
            mean, covariance = (torch.cat(part, dim=1) for part in parts)
        else:
            mean, covariance = self._moments(X)
        sd = covariance.diagonal(dim1=-2, dim2=-1).clamp(min=1e-24).sqrt()
        ratios = (covariance / (sd[..., None] * sd[..., None, :])).clamp(-1, 1) * (1 - 1e-6)
        zero = mean.new_zeros(self.num_outputs)
        correlation = torch.where(torch.diag(zero + 1) > 0, 1.0, ratios)
        lower = zero - math.inf if self._data is None else torch.from_numpy(self._data.lower)
        return Prediction(
            mean, sd, correlation, Warp.identity(zero[None, None]), lower, zero.bool()
        )

    def fantasise(self, pending: Tensor, surprise: Tensor | float = 0.0) -> BoTorchSurrogate:
        twin, newest = BoTorchSurrogate(self.model, self._data), pending[-MOST_PENDING:]
        twin._pending, twin._surprise = newest if self._data is None else _in_cube(newest), surprise
        return twin

    def noise_sd(self) -> Tensor:
        return self._noise_sd

    @cached_property
    def _noise_sd(self) -> Tensor:
        assert self._data is not None
        X = _in_cube(torch.from_numpy(self._data.x[-1:]))
        exact = self.posterior(X)
        if not isinstance(exact, GPyTorchPosterior):
            return X.new_zeros(self.num_outputs)
        noisy: Any = self.posterior(X, observation_noise=True)
        return (noisy.variance - exact.variance).reshape(-1, self.num_outputs).mean(0).abs().sqrt()

    def _moments(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """Means ``(P, N, M)`` and covariances ``(P, N, M, M)`` at ``X (..., 1, d)``."""
        N, M = math.prod(X.shape[:-2]), self.num_outputs
        if self._pending is not None:
            X = torch.cat([X, self._pending.to(X).expand(*X.shape[:-2], -1, -1)], dim=-2)
        posterior: Any = self.posterior(X)
        q = X.shape[-2]

        def at_candidates(values: Tensor) -> Tensor:
            return values.double().reshape(N, -1, q, M)[:, :, 0].transpose(0, 1)

        if not isinstance(posterior, GPyTorchPosterior):
            mean, variance = map(at_candidates, _centre_and_variance(posterior))
            return mean, torch.diag_embed(variance)
        mean = at_candidates(posterior.mean)
        joint = posterior.distribution.covariance_matrix.double().reshape(N, -1, q * M, q * M)
        if not getattr(posterior.distribution, "_interleaved", True):
            by_point = torch.from_numpy(np.arange(q * M).reshape(M, q).T.ravel())
            joint = joint[..., by_point, :][..., by_point]
        own, cross, pending = joint[..., :M, :M], joint[..., M:, :M], joint[..., M:, M:]
        if q > 1:
            jitter = 1e-6 * pending.diagonal(dim1=-2, dim2=-1) + 1e-18
            white = whiten(factorise(pending + torch.diag_embed(jitter)), cross)
            surprises = (self._surprise * mean.new_ones(M)).repeat(q - 1)
            mean, own = mean + (surprises @ white).transpose(0, 1), own - white.mT @ white
        return mean, own.transpose(0, 1)


def _in_cube(x: Tensor) -> Tensor:
    return x.nan_to_num(0.5).clamp(0, 1)


def _centre_and_variance(posterior: Any) -> tuple[Tensor, Tensor]:
    try:
        return posterior.mean, posterior.variance
    except NotImplementedError:
        # Such as that of a Bilog transform. Its tails are heavy, so quantiles match it best.
        samples = get_sampler(posterior, torch.Size([POSTERIOR_SAMPLES]), seed=0)(posterior)
        low, median, high = samples.quantile(samples.new_tensor([0.1587, 0.5, 0.8413]), dim=0)
        return median, ((high - low) / 2).square()
