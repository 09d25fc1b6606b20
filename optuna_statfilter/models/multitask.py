"""The multitask GP over the objectives and all constraints."""

from __future__ import annotations

import copy
from typing import NamedTuple

import gpytorch
import numpy as np
import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from botorch.posteriors import GPyTorchPosterior, Posterior
from gpytorch.distributions import MultitaskMultivariateNormal
from linear_operator import to_linear_operator
from torch import Tensor

from optuna_statfilter.models.cholesky import extend, factorise, whiten
from optuna_statfilter.models.coupling import donors, estimate_correlation
from optuna_statfilter.models.kernel import Embedding, Layout
from optuna_statfilter.models.likelihood import MarginalLikelihood
from optuna_statfilter.models.prediction import Prediction
from optuna_statfilter.models.signs import Sites
from optuna_statfilter.models.targets import Targets
from optuna_statfilter.problem.observations import Array, Observations

_CHUNK_ELEMENTS = 200_000  # covariances at a time: small enough to stay in the processor's cache


class _Data(NamedTuple):
    """Each GP's data in whitened form, in its own order of rows."""

    embedding: Embedding
    factor: Tensor  # (B, n, n)
    innovations: Tensor  # (B, n)
    known: Tensor  # (B, n) the share of each innovation's variance that has been observed


class MultitaskGP(gpytorch.models.GP, Model):
    """Outputs with their own kernels, coupled by ``blockdiag(L_j) (R ⊗ I) blockdiag(L_j)'``.

    ``L_j`` is the Cholesky factor of output ``j``'s covariance and ``R`` is ``correlation``. The
    model is Gaussian in the warped outputs; ``warp.inverse`` z_scores back.

    Args:
        theta: ``(P, M, p)`` equally weighted hyperparameters; a point estimate has ``P = 1``.
        factor: ``(P M, n, n)`` their Cholesky factors, if the caller has them.
    """

    def __init__(
        self, observations: Observations, layout: Layout, theta: Array, factor: Tensor | None = None
    ) -> None:
        super().__init__()
        P, M = self._batch = theta.shape[:2]
        targets = Targets.of(observations)
        evidence = MarginalLikelihood(
            torch.from_numpy(theta.reshape(P * M, -1)),
            layout,
            layout.inputs(torch.from_numpy(observations.x)),
            targets.take(np.tile(np.arange(M), P)),
        )
        sites = evidence.sites()
        factor = evidence.factor(sites) if factor is None else factor
        innovations = evidence.innovations(sites, factor)
        self.layout, self.kernel = layout, evidence.kernel
        self.warp = evidence.warp.map(lambda field: field.reshape(P, 1, M))
        self.n_objectives = observations.n_objectives
        self.lower = torch.from_numpy(observations.lower)
        self.binary = targets.latent[:, 0] & (targets.n_exact[:, 0] == 0)
        self._amplitude = evidence.amplitude
        self._scale = evidence.scale(innovations.square().sum(dim=1))[:, None]
        self._noise = evidence.base_noise * evidence.amplitude
        self._data = _Data(evidence.embedding, factor, innovations, torch.ones_like(innovations))

        observed = targets.exact + targets.sign.abs()
        standardised = (innovations / self._scale.sqrt()).reshape(P, M, -1)
        self.surprise = standardised[..., -1].abs().mean(dim=0)  # (M,) of the newest row, in sds
        self.correlation = estimate_correlation(standardised, observed)
        for output, donor in donors(self.correlation, observed, targets.exact):
            self._borrow(evidence, sites, observed[output], output, donor)

    @property
    def num_outputs(self) -> int:
        return self._batch[1]

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    @property
    def noise_sd(self) -> Tensor:
        """``(P, 1, M)`` in warped units, where the observed values have a spread of one."""
        return self._by_output((self._noise * self._scale).sqrt())

    def predict(self, x: Tensor) -> Prediction:
        """The noise-free outputs at each of ``x (N, d)`` on its own."""
        size = max(64, _CHUNK_ELEMENTS // self._data.innovations.numel())
        parts = [self._marginals(chunk) for chunk in x.split(size)]
        mean, sd = (
            parts[0] if len(parts) == 1 else (torch.cat(p, 1) for p in zip(*parts, strict=True))
        )
        return Prediction(
            self._by_output(mean),
            self._by_output(sd),
            self.correlation,
            self.warp,
            self.lower,
            self.binary,
        )

    def scaled_inputs(self, x: Tensor, output: int) -> Tensor:
        """``x (N, d)`` in units of that output's lengthscales."""
        return self.kernel.embed(self.layout.inputs(x)).scaled[output]

    def forward(self, x: Tensor) -> MultitaskMultivariateNormal:
        """The joint posterior at ``x (..., q, d)``; several particles add a last batch axis."""
        (P, M), q = self._batch, x.shape[-2]
        means, roots = [], []
        for points in x.reshape(-1, *x.shape[-2:]):
            embedding, white, mean = self._project(points)
            prior = self._amplitude[..., None] * self.kernel(embedding, embedding)
            covariance = prior - white.mT @ (self._data.known[..., None] * white)
            means.append(self._by_output(mean))
            roots.append(factorise(covariance) * self._scale[..., None].sqrt())
        root = torch.stack(roots).reshape(-1, P, M, q, q)
        joint = torch.einsum("bpiax,ij,bpjcx->bpaicj", root, self.correlation, root)
        batch = (*x.shape[:-2], P) if P > 1 else x.shape[:-2]
        # As an operator it is not factorised again, which would fail for points that coincide.
        lazy = to_linear_operator(joint.reshape(*batch, q * M, q * M))
        return MultitaskMultivariateNormal(torch.stack(means).reshape(*batch, q, M), lazy)

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: PosteriorTransform | None = None,
    ) -> Posterior:
        if output_indices is not None or observation_noise is not False:
            raise NotImplementedError("MultitaskGP gives the noise-free posterior of all outputs.")
        posterior = GPyTorchPosterior(self.forward(X))
        return posterior_transform(posterior, X) if posterior_transform else posterior

    def fantasise(self, x: Tensor) -> MultitaskGP:
        """The model after ``x (q, d)`` turns out as it predicts."""
        data, new = self._data, self.kernel.embed(self.layout.inputs(x))
        embedding = Embedding(*(torch.cat(f, dim=1) for f in zip(data.embedding, new, strict=True)))
        columns = self._amplitude[..., None] * self.kernel(embedding, new)
        columns[:, -len(x) :].diagonal(dim1=1, dim2=2).add_(self._noise)
        padding = (0, len(x))
        model = copy.copy(self)
        model._data = _Data(
            embedding,
            extend(data.factor, columns),
            torch.nn.functional.pad(data.innovations, padding),
            torch.nn.functional.pad(data.known, padding, value=1.0),
        )
        return model

    def _by_output(self, values: Tensor) -> Tensor:
        return values.reshape(*self._batch, -1).mT

    def _project(self, x: Tensor) -> tuple[Embedding, Tensor, Tensor]:
        embedding = self.kernel.embed(self.layout.inputs(x))
        cross = self.kernel(embedding, self._data.embedding).mul_(self._amplitude[..., None])
        white = whiten(self._data.factor, cross.mT)  # (B, n, N)
        return embedding, white, (self._data.innovations[:, None] @ white)[:, 0]

    def _marginals(self, x: Tensor) -> tuple[Tensor, Tensor]:
        embedding, white, mean = self._project(x)
        explained = (self._data.known[:, None] @ white.square())[:, 0]
        variance = self._amplitude * self.kernel.variance(embedding) - explained
        return mean, (variance.clamp(min=1e-14) * self._scale).sqrt()

    def _borrow(
        self, evidence: MarginalLikelihood, sites: Sites, observed: Tensor, output: int, donor: int
    ) -> None:
        """Fill ``output``'s gaps: put last, their innovations regress on the ``donor``'s."""
        own, other = (slice(j, None, self.num_outputs) for j in (output, donor))
        order = (1 - observed).argsort(stable=True)
        covariance, values = evidence.covariance(), evidence.values + sites.mean

        def whitened(rows: slice, vague: Tensor) -> tuple[Tensor, Tensor]:
            factor = factorise((covariance[rows] + torch.diag_embed(vague))[:, order][:, :, order])
            return factor, whiten(factor, values[rows][:, order, None])[..., 0]

        factor, innovations = whitened(own, sites.variance[own] * observed)
        lent = whitened(other, sites.variance[other])[1]
        rho = self.correlation[output, donor] * evidence.targets.exact[donor, order]
        lent = rho * lent * (self._scale[own] / self._scale[other]).sqrt()
        seen = observed[order] > 0

        def replaced(field: Tensor, rows: Tensor) -> Tensor:
            field = field.clone()
            field[own] = rows
            return field

        data = self._data
        self._data = _Data(
            Embedding(*(replaced(field, field[own][:, order]) for field in data.embedding)),
            replaced(data.factor, factor),
            replaced(data.innovations, torch.where(seen, innovations, lent)),
            replaced(data.known, torch.where(seen, 1.0, rho.square())),
        )
