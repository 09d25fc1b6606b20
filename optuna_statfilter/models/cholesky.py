"""Cholesky factors: made, extended and applied."""

from __future__ import annotations

import torch
from torch import Tensor


def factorise(matrix: Tensor) -> Tensor:
    """Lower factors of ``matrix (B, n, n)``, with jitter only on those that need it."""
    factor, failed = torch.linalg.cholesky_ex(matrix)
    for jitter in (1e-10, 1e-8, 1e-6, 1e-4):
        if not failed.any():
            return factor
        rows = failed > 0
        # The median passes over the huge variances that stand for unobserved values.
        size = matrix[rows].abs().flatten(1).median(dim=1).values.clamp(min=1)
        nugget = torch.diag_embed(jitter * size[:, None].expand(-1, matrix.shape[-1]))
        retried, failed[rows] = torch.linalg.cholesky_ex(matrix[rows] + nugget)
        factor = factor.index_put((rows,), retried)
    if failed.any():
        raise torch.linalg.LinAlgError("the covariance matrix is not positive definite")
    return factor


def whiten(factor: Tensor, columns: Tensor) -> Tensor:
    return torch.linalg.solve_triangular(factor, columns, upper=False)


def extend(factor: Tensor, columns: Tensor) -> Tensor:
    """The factor of a matrix grown by ``columns (B, n + q, q)``, in ``O(q n^2)``."""
    n, q = factor.shape[-1], columns.shape[-1]
    cross = whiten(factor, columns[:, :n]).mT
    corner = factorise(columns[:, n:] - cross @ cross.mT)
    grown = torch.nn.functional.pad(factor, (0, q))
    return torch.cat([grown, torch.cat([cross, corner], dim=2)], dim=1)
