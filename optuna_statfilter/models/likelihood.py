"""A batch of single-output GPs conditioned on data, and their marginal likelihoods."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from optuna_statfilter.models.cholesky import extend, factorise, whiten
from optuna_statfilter.models.constants import SIGN_NOISE
from optuna_statfilter.models.hyperparameters import Hyperparameters
from optuna_statfilter.models.kernel import Embedding, FeatureMap
from optuna_statfilter.models.signs import Sites, propagate
from optuna_statfilter.models.targets import TrainingData


class MarginalLikelihood:
    """``B`` GPs, each facing one row of the data's targets."""

    def __init__(self, hyperparameters: Hyperparameters, data: TrainingData) -> None:
        self.targets = targets = data.targets
        self.features = FeatureMap(hyperparameters.kernel)
        self.embedding = self.features.embed(data.inputs)
        self.warp, self.values, self._log_jacobian = targets.warped(hyperparameters.output_warp)
        self.amplitude = (hyperparameters.log_amplitude * targets.absolute).exp()  # (B, 1)
        self.nugget = hyperparameters.nugget(data.inputs)
        on_estimates = hyperparameters.log_noise[:, 1:].exp()
        self.noise = self.nugget + on_estimates * targets.doubt + SIGN_NOISE * targets.sign.abs()
        if targets.sd.any():
            slope = self.warp.slope(targets.low + targets.span * targets.unit)
            self.noise = self.noise + (targets.sd * slope).square() / self.amplitude

    def covariance(self, first: int = 0) -> Tensor:
        """The covariance of the noisy values: columns ``first`` onwards, ``(B, n, n - first)``."""
        columns = Embedding(*(f[:, first:] for f in self.embedding)) if first else self.embedding
        matrix = self.features(self.embedding, columns)
        matrix.diagonal(-first, dim1=1, dim2=2).add_(self.noise[:, first:])
        return matrix * self.amplitude[..., None] if self.targets.absolute.any() else matrix

    @cached_property
    def prior_covariance(self) -> Tensor:
        """`covariance`, for callers that leave it as it is."""
        return self.covariance()

    def sites(self, start: Sites | None = None) -> Sites:
        """Pseudo-observations for the values that are missing or only a sign."""
        sites = start or Sites.initial(self.targets.exact, self.targets.sign)
        rows = self.targets.latent[:, 0]
        if not rows.any():
            return sites
        refined = propagate(
            self.prior_covariance[rows],
            self.values[rows],
            self.targets.sign[rows],
            Sites(*(field[rows] for field in sites)),
        )
        return Sites(*(a.index_put((rows,), b) for a, b in zip(sites, refined, strict=True)))

    def observed_covariance(self, sites: Sites, first: int = 0) -> Tensor:
        matrix = self.covariance(first)
        matrix.diagonal(-first, dim1=1, dim2=2).add_(sites.variance[:, first:])
        return matrix

    def factor(self, sites: Sites, leading: Tensor | None = None) -> Tensor:
        """The Cholesky factor, grown from the ``leading`` one of earlier rows if it is given."""
        with torch.no_grad():
            if leading is None:
                return factorise(self.observed_covariance(sites))
            return extend(leading, self.observed_covariance(sites, leading.shape[-1]))

    def innovations(self, sites: Sites, factor: Tensor) -> Tensor:
        """``(B, n)`` whitened residuals."""
        return whiten(factor, (self.values + sites.mean)[..., None])[..., 0]

    def scale(self, squared_error: Tensor) -> Tensor:
        """``(B,)`` the profiled signal variance; 1 where the amplitude takes its place."""
        count = self.targets.n_exact[:, 0]
        profiled = (squared_error + 1e-6) / (count - 1).clamp(min=1)
        return torch.where(self.targets.absolute[:, 0] | (count < 2), 1.0, profiled)

    def log_likelihood(self, sites: Sites, factor: Tensor | None = None) -> Tensor:
        """``(B,)``, up to a constant. Without ``factor`` it can be differentiated."""
        values = self.values + sites.mean
        if factor is None:
            error, log_determinant = _Gaussian.apply(self.observed_covariance(sites), values)
        else:
            error, log_determinant, _ = _gaussian_terms(factor, values)
        scale = self.scale(error)
        misfit = error / scale + self.targets.n_exact[:, 0] * scale.log() + log_determinant
        return self._log_jacobian + sites.log_normaliser - 0.5 * misfit


def _gaussian_terms(factor: Tensor, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    white = whiten(factor, values[..., None])
    log_determinant = 2 * factor.diagonal(dim1=1, dim2=2).log().sum(dim=1)
    return white.square().sum(dim=(1, 2)), log_determinant, white


class _Gaussian(torch.autograd.Function):
    """``y' K^-1 y`` and ``log det K``, with a gradient far cheaper than Cholesky's own."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        ctx.factor = factorise(matrix)
        error, log_determinant, ctx.white = _gaussian_terms(ctx.factor, values)
        return error, log_determinant

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        of_error, of_determinant = (gradient[:, None, None] for gradient in gradients)
        solved = torch.linalg.solve_triangular(ctx.factor.mT, ctx.white, upper=True)
        inverse = torch.cholesky_inverse(ctx.factor).mT.mul_(of_determinant)
        weighted = solved * of_error
        return inverse.addcmul_(weighted, solved.mT, value=-1), 2 * weighted[..., 0]
