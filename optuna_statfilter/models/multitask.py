"""The multitask GP over the objectives and all constraints."""

from __future__ import annotations

import copy
from functools import partial
from typing import NamedTuple

import gpytorch
import numpy as np
import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.posteriors import GPyTorchPosterior, Posterior, TransformedPosterior
from gpytorch.distributions import MultitaskMultivariateNormal
from linear_operator.operators import RootLinearOperator
from torch import Tensor

from optuna_statfilter.models.cholesky import extend, factorise, whiten
from optuna_statfilter.models.coupling import Whitened, couple
from optuna_statfilter.models.hyperparameters import Hyperparameters
from optuna_statfilter.models.interface import Prediction, Surrogate
from optuna_statfilter.models.kernel import Embedding, FeatureMap
from optuna_statfilter.models.layout import Layout
from optuna_statfilter.models.likelihood import MarginalLikelihood
from optuna_statfilter.models.targets import TrainingData
from optuna_statfilter.models.warp import Warp
from optuna_statfilter.problem.observations import Array, Observations

_CHUNK_ELEMENTS = 200_000  # covariances at a time: small enough to stay in the processor's cache
_NODES, _WEIGHTS = map(torch.from_numpy, np.polynomial.hermite_e.hermegauss(24))


class _Conditioned(NamedTuple):
    """What the data and the hyperparameters come to. Tensors are ``(B, 1)`` unless noted."""

    features: FeatureMap
    data: Whitened
    amplitude: Tensor
    scale: Tensor
    nugget: Tensor  # (B, n)
    warp: Warp  # fields (P, 1, M)
    correlation: Tensor  # (M, M)
    surprise: Tensor  # (M,) of the newest observation, in sds


class MultitaskGP(gpytorch.models.GP, Surrogate):
    """Outputs with their own kernels, coupled by ``blockdiag(L_j) (R ⊗ I) blockdiag(L_j)'``.

    ``L_j`` is the Cholesky factor of output ``j``'s covariance and ``R`` is ``correlation``. The
    model is Gaussian in the warped outputs, which `forward` and `predict` give. `posterior` is in
    the user's units.

    It conditions by itself rather than as an ``ExactGP``, whose noise floor and jitter are
    process-wide settings, and which takes neither signs nor a kernel for each correlated output.

    Args:
        theta: ``(P, M, p)`` equally weighted hyperparameters; a point estimate has ``P = 1``.
        factor: ``(P M, n, n)`` their Cholesky factors, if the caller has them.
    """

    def __init__(
        self, observations: Observations, layout: Layout, theta: Array, factor: Tensor | None = None
    ) -> None:
        super().__init__()
        P, M = self._batch = theta.shape[:2]
        self.outputs = Hyperparameters(layout, theta.reshape(P * M, -1), len(observations))
        self.layout, self.lower = layout, torch.from_numpy(observations.lower)
        self._units = torch.from_numpy(observations.units)
        self._typical_sd = torch.from_numpy(observations.typical_sd)
        training = TrainingData.of(observations, layout)
        self.binary = training.targets.latent[:, 0] & (training.targets.n_exact[:, 0] == 0)
        self._training = training.take(np.tile(np.arange(M), P))
        self._cache: _Conditioned | None = self._condition(factor)

    @property
    def num_outputs(self) -> int:
        return self._batch[1]

    @property
    def warp(self) -> Warp:
        return self._conditioned.warp

    @property
    def correlation(self) -> Tensor:
        return self._conditioned.correlation

    @property
    def surprise(self) -> Tensor:
        return self._conditioned.surprise

    def noise_sd(self) -> Tensor:
        variance = self._conditioned.nugget.median(dim=1).values * self._conditioned.scale[:, 0]
        return variance.sqrt().reshape(self._batch).median(dim=0).values

    @torch.no_grad()
    def scatter(self, x: Tensor) -> Tensor:
        fitted = self._conditioned
        nugget = self.outputs.nugget(self.layout.inputs(x.double()))
        return self._by_output((nugget * fitted.amplitude * fitted.scale).sqrt())

    def scaled_inputs(self, x: Tensor, output: int) -> Tensor:
        return self._conditioned.features.embed(self.layout.inputs(x)).scaled[output]

    def predict(self, x: Tensor) -> Prediction:
        size = max(64, _CHUNK_ELEMENTS // self._conditioned.data.innovations.numel())
        parts = [self._marginals(chunk) for chunk in x.flatten(0, -2).double().split(size)]
        mean, sd = (
            parts[0] if len(parts) == 1 else (torch.cat(p, 1) for p in zip(*parts, strict=True))
        )
        by_output = self._by_output(mean), self._by_output(sd)
        return Prediction(*by_output, self.correlation, self.warp, self.lower, self.binary)

    def forward(self, x: Tensor) -> MultitaskMultivariateNormal:
        """The joint posterior at ``x (..., q, d)``; several particles add a last batch axis."""
        (P, M), q, fitted = self._batch, x.shape[-2], self._conditioned
        embedding, white, mean = self._project(x.flatten(0, -2).double())
        # From here the axes are (B, b, q, ...), for b joint sets of points.
        white = white.unflatten(2, (-1, q)).transpose(1, 2)
        sets = Embedding(*(field.unflatten(1, (-1, q)).transpose(0, 1) for field in embedding))
        prior = fitted.features(sets, sets).transpose(0, 1)
        explained = white.mT @ (fitted.data.known[:, None, :, None] * white)
        covariance = fitted.amplitude[..., None, None] * prior - explained
        root = factorise(covariance) * fitted.scale[..., None, None].sqrt()
        mixing = torch.linalg.cholesky(fitted.correlation)
        joint = torch.einsum("pibac,ij->bpaicj", root.unflatten(0, (P, M)), mixing)
        batch = (*x.shape[:-2], P) if P > 1 else x.shape[:-2]
        mean = mean.reshape(P, M, -1, q).permute(2, 0, 3, 1).reshape(*batch, q, M)
        # As a root it is not factorised again, which would fail for points that coincide.
        return MultitaskMultivariateNormal(
            mean, RootLinearOperator(joint.reshape(*batch, q * M, -1))
        )

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: PosteriorTransform | None = None,
    ) -> Posterior:
        if output_indices is not None or observation_noise is not False:
            raise NotImplementedError("MultitaskGP gives the noise-free posterior of all outputs.")
        posterior = TransformedPosterior(
            GPyTorchPosterior(self.forward(X)),
            self.in_user_units,
            mean_transform=lambda mean, variance: self._moments(mean, variance)[0],
            variance_transform=lambda mean, variance: self._moments(mean, variance)[1],
        )
        return posterior_transform(posterior, X) if posterior_transform else posterior

    def in_user_units(self, warped: Tensor) -> Tensor:
        """From warped values ``(..., N, M)``; with several particles, ``(..., P, N, M)``."""
        warp = self.warp.map(partial(torch.squeeze, dim=0))
        return self._units[0] + self._units[1] * warp.inverse(warped)

    def fantasise(self, pending: Tensor, surprise: Tensor | float = 0.0) -> MultitaskGP:
        fitted, q = self._conditioned, len(pending)
        data, new = fitted.data, fitted.features.embed(self.layout.inputs(pending.double()))
        embedding = Embedding(*(torch.cat(f, dim=1) for f in zip(data.embedding, new, strict=True)))
        columns = fitted.amplitude[..., None] * fitted.features(embedding, new)
        declared = self._typical_sd * self.warp.slope(self.predict(pending).median())
        noise = (self.scatter(pending).square() + declared.square()).mT.flatten(0, 1)
        columns[:, -q:].diagonal(dim1=1, dim2=2).add_(noise / fitted.scale)
        innovations = (surprise * fitted.scale.sqrt().reshape(self._batch)).reshape(-1, 1)
        grown = Whitened(
            embedding,
            extend(data.factor, columns),
            torch.cat([data.innovations, innovations.expand(-1, q)], dim=1),
            torch.nn.functional.pad(data.known, (0, q), value=1.0),
        )
        model = copy.copy(self)
        model._cache = fitted._replace(data=grown)
        return model

    def train(self, mode: bool = True) -> MultitaskGP:
        """It predicts in either mode, so BoTorch's calls of ``eval`` need cost nothing."""
        return super().train(mode) if mode else torch.nn.Module.train(self, mode)

    def _clear_cache(self) -> None:
        """GPyTorch calls this when a state dict is loaded, or training begins."""
        self._cache = None

    @property
    def _conditioned(self) -> _Conditioned:
        if self._cache is None:
            self._cache = self._condition()
        return self._cache

    @torch.no_grad()
    def _condition(self, factor: Tensor | None = None) -> _Conditioned:
        likelihood, (P, M) = MarginalLikelihood(self.outputs, self._training), self._batch
        sites = likelihood.sites()
        factor = likelihood.factor(sites) if factor is None else factor
        innovations = likelihood.innovations(sites, factor)
        scale = likelihood.scale(innovations.square().sum(dim=1))[:, None]
        data = Whitened(likelihood.embedding, factor, innovations, torch.ones_like(innovations))
        correlation, data = couple(likelihood, sites, data, scale, M)
        return _Conditioned(
            likelihood.features,
            data,
            likelihood.amplitude,
            scale,
            likelihood.nugget * likelihood.amplitude,
            likelihood.warp.map(lambda field: field.reshape(P, 1, M)),
            correlation,
            (innovations[:, -1:] / scale.sqrt()).reshape(P, M).abs().mean(dim=0),
        )

    def _moments(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and variance in the user's units, by Gauss-Hermite quadrature."""
        nodes, weights = (
            v.reshape(-1, *[1] * mean.ndim) for v in (_NODES, _WEIGHTS / _WEIGHTS.sum())
        )
        values = self.in_user_units(mean + variance.sqrt() * nodes)
        centre = (weights * values).sum(dim=0)
        return centre, (weights * (values - centre).square()).sum(dim=0)

    def _by_output(self, values: Tensor) -> Tensor:
        return values.reshape(*self._batch, -1).mT

    def _project(self, x: Tensor) -> tuple[Embedding, Tensor, Tensor]:
        features, data, amplitude, *_ = self._conditioned
        embedding = features.embed(inputs := self.layout.inputs(x))
        cross = features(embedding, data.embedding).mul_(amplitude[..., None])
        white = whiten(data.factor, cross.mT)  # (B, n, N)
        mean = (data.innovations[:, None] @ white)[:, 0]
        if self.layout.guides:
            mean = mean + self.layout.prior_mean(inputs).repeat(self._batch[0], 1)
        return embedding, white, mean

    def _marginals(self, x: Tensor) -> tuple[Tensor, Tensor]:
        features, data, amplitude, scale, *_ = self._conditioned
        embedding, white, mean = self._project(x)
        explained = (data.known[:, None] @ white.square())[:, 0]
        variance = amplitude * features.variance(embedding) - explained
        return mean, (variance.clamp(min=1e-14) * scale).sqrt()
