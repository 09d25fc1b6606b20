"""The correlation between outputs, and what it tells about missing values."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from optuna_statfilter.models import constants
from optuna_statfilter.models.cholesky import factorise, whiten
from optuna_statfilter.models.hyperparameters import Hyperparameters
from optuna_statfilter.models.kernel import Embedding
from optuna_statfilter.models.likelihood import MarginalLikelihood
from optuna_statfilter.models.signs import Sites
from optuna_statfilter.models.targets import TrainingData
from optuna_statfilter.problem.observations import Array


class Whitened(NamedTuple):
    """The data of ``B = P M`` GPs in whitened form, each in its own order of rows."""

    embedding: Embedding
    factor: Tensor  # (B, n, n)
    innovations: Tensor  # (B, n)
    known: Tensor  # (B, n) the share of each innovation's variance that has been observed


class _Loan(NamedTuple):
    """An output with gaps and its donor, both whitened with those gaps last; ``(P, n, ...)``."""

    order: Tensor
    factor: Tensor
    own: Tensor
    lent: Tensor


def couple(
    likelihood: MarginalLikelihood, sites: Sites, data: Whitened, scale: Tensor, M: int
) -> tuple[Tensor, Whitened]:
    """The correlation ``R (M, M)``, and ``data`` with the gaps that it can fill.

    Args:
        scale: ``(P M, 1)`` each GP's signal variance.
    """
    exact = likelihood.targets.exact[:M]
    observed = exact + likelihood.targets.sign[:M].abs()
    raw, counts = _pairwise((data.innovations / scale.sqrt()).unflatten(0, (-1, M)), observed)

    # An output with gaps was predicted from fewer trials than its donor, which hides their
    # correlation. It is estimated again, with both predicted from the same trials.
    fills_gaps = ((1 - observed) @ exact.mT > 0) & (observed @ exact.mT >= constants.FEWEST_VALUES)
    strength, donors = (raw.abs() * fills_gaps).max(dim=1)
    loans = {}
    for j in strength.nonzero()[:, 0].tolist():
        i = int(donors[j])
        loans[j, i] = loan = _loan(
            likelihood, sites, observed[j], slice(j, None, M), slice(i, None, M)
        )
        pair = _pairwise(torch.stack([loan.own, loan.lent], dim=1), observed[[j, i]][:, loan.order])
        raw[j, i] = raw[i, j] = pair[0][0, 1]
        counts[j, i] = counts[i, j] = pair[1][0, 1]
    correlation = supported_correlation(raw, counts)

    for (j, i), loan in loans.items():
        if correlation[j, i].abs() > constants.WORTH_BORROWING:
            rho = correlation[j, i] * exact[i, loan.order]
            lent = rho * loan.lent * (scale[j::M] / scale[i::M]).sqrt()
            seen = observed[j, loan.order] > 0
            data = Whitened(
                Embedding(*map(torch.clone, data.embedding)), *map(torch.clone, data[1:])
            )
            for field in data.embedding:
                field[j::M] = field[j::M][:, loan.order]
            data.factor[j::M] = loan.factor
            data.innovations[j::M] = torch.where(seen, loan.own, lent)
            data.known[j::M] = torch.where(seen, 1.0, rho.square())
    return correlation, data


@torch.no_grad()
def with_shared_kernels(data: TrainingData, theta: Array) -> Array:
    """``theta (M, p)``, in which a rarely measured output may take a correlated one's kernel.

    A few values fit a kernel of their own poorly, and two outputs with different kernels have
    innovations that hardly correlate. The kernel is shared where the two together explain more.
    """
    exact, theta = data.targets.exact, theta.copy()
    gaps = (1 - exact) @ exact.mT >= constants.RARELY_MEASURED * exact.shape[1]
    gaps &= (
        (exact @ exact.mT >= constants.FEWEST_VALUES)
        & ~data.targets.latent
        & ~data.targets.latent.T
    )
    centred = data.targets.unit - (data.targets.unit * exact).sum(1, True) / exact.sum(
        1, True
    ).clamp(min=1)
    strength, donors = (_pairwise(centred[None], exact)[0].abs() * gaps).max(dim=1)
    for j in (strength > constants.WORTH_BORROWING).nonzero()[:, 0].tolist():
        i = int(donors[j])
        # The output with its own kernel and with the donor's, then the donor on the same trials.
        trio = data.take(np.array([j, j, i]))
        likelihood = MarginalLikelihood(Hyperparameters(data.layout, theta[[j, i, i]]), trio)
        sites = Sites.initial(trio.targets.exact * exact[j], trio.targets.sign)
        factor = likelihood.factor(sites)
        own, shared, _ = likelihood.log_likelihood(sites, factor)
        pair = _pairwise(
            likelihood.innovations(sites, factor)[None, 1:], trio.targets.exact[1:] * exact[j]
        )
        if _evidence(*pair, len(theta))[0, 1] > max(
            float(own - shared), constants.COUPLING_EVIDENCE
        ):
            theta[j] = theta[i]
    return theta


def supported_correlation(raw: Tensor, counts: Tensor) -> Tensor:
    """``raw (M, M)``, with 0 for each pair whose ``counts`` of trials are no strong evidence."""
    supported = _evidence(raw, counts, len(raw)) > constants.COUPLING_EVIDENCE
    most = constants.MOST_CORRELATION
    correlation = (raw.clamp(-most, most) * supported).fill_diagonal_(1)
    # Entries estimated one by one need not fit together.
    least = torch.linalg.eigvalsh(correlation)[0]
    deficit = ((1 - constants.MOST_CORRELATION) / 2 - least).clamp(min=0)
    return (correlation / (1 + deficit)).fill_diagonal_(1)


def _evidence(raw: Tensor, counts: Tensor, M: int) -> Tensor:
    """Log odds for each correlation, by Schwarz's approximation; most pairs are unrelated."""
    unexplained = (1 - raw.square()).clamp(min=1 - constants.MOST_CORRELATION**2)
    gain = -0.5 * (counts - 2).clamp(min=0) * unexplained.log()
    return gain - (counts.clamp(min=1).sqrt() * max(M - 1, 1)).log()


def _pairwise(innovations: Tensor, observed: Tensor) -> tuple[Tensor, Tensor]:
    """Correlations of ``innovations (P, M, n)``, and how many trials really inform each."""
    residuals = innovations * observed
    # Sums for each output, over the rows that it shares with another.
    energy, peaks = residuals.square() @ observed.mT, residuals.pow(4) @ observed.mT
    raw = residuals @ residuals.mT / (energy * energy.mT).sqrt().clamp(min=1e-30)
    # A few large residuals can make up a correlation; Gaussian ones have a kurtosis of 3.
    effective = 3 * energy.square() / peaks.clamp(min=1e-60)
    counts = effective.minimum(effective.mT).mean(dim=0).minimum(observed @ observed.mT)
    return raw.mean(dim=0).fill_diagonal_(0), counts


def _loan(
    likelihood: MarginalLikelihood, sites: Sites, observed: Tensor, own: slice, donor: slice
) -> _Loan:
    order = (1 - observed).argsort(stable=True)

    def whitened(rows: slice, vague: Tensor) -> tuple[Tensor, Tensor]:
        matrix = likelihood.prior_covariance[rows] + torch.diag_embed(vague)
        factor = factorise(matrix[:, order][:, :, order])
        values = (likelihood.values + sites.mean)[rows][:, order, None]
        return factor, whiten(factor, values)[..., 0]

    factor, innovations = whitened(own, sites.variance[own] * observed)
    return _Loan(order, factor, innovations, whitened(donor, sites.variance[donor])[1])
