"""Cholesky factors: made, extended and applied."""

from __future__ import annotations

import warnings

import torch
from linear_operator.utils.cholesky import psd_safe_cholesky
from linear_operator.utils.errors import NanError, NotPSDError
from linear_operator.utils.warnings import NumericalWarning
from torch import Tensor

from optuna_statfilter.models.constants import NOISE_FLOOR


def factorise(matrix: Tensor) -> Tensor:
    """Lower factors of ``matrix (..., n, n)``, with jitter only on those that need it."""
    factor, failed = torch.linalg.cholesky_ex(matrix)
    if not failed.any():
        return factor
    # Jitter is routine at our noise floor, so the library's warning would tell the user nothing.
    with warnings.catch_warnings(action="ignore", category=NumericalWarning):
        try:
            return psd_safe_cholesky(matrix, jitter=10 * NOISE_FLOOR, max_tries=10)
        except (NanError, NotPSDError) as error:
            raise torch.linalg.LinAlgError("the covariance is not positive definite") from error


def whiten(factor: Tensor, columns: Tensor) -> Tensor:
    return torch.linalg.solve_triangular(factor, columns, upper=False)


def extend(factor: Tensor, columns: Tensor) -> Tensor:
    """The factor of a matrix grown by ``columns (B, n + q, q)``, in ``O(q n^2)``."""
    n, q = factor.shape[-1], columns.shape[-1]
    cross = whiten(factor, columns[:, :n]).mT
    corner = factorise(columns[:, n:] - cross @ cross.mT)
    grown = torch.nn.functional.pad(factor, (0, q))
    return torch.cat([grown, torch.cat([cross, corner], dim=2)], dim=1)
