"""The correlation between outputs, and what it tells about missing values."""

from __future__ import annotations

import torch
from torch import Tensor

_WORTH_BORROWING = 0.5


def estimate_correlation(innovations: Tensor, observed: Tensor) -> Tensor:
    """``R (M, M)`` from standardised ``innovations (P, M, n)``, where ``observed (M, n)``.

    Shrunk towards the identity as in Schäfer and Strimmer (2005).
    """
    residuals = innovations * observed
    energy = residuals.square() @ observed.mT  # of each output, on the rows it shares with another
    raw = (residuals @ residuals.mT / (energy * energy.mT).sqrt().clamp(min=1e-30)).mean(dim=0)
    shared = observed @ observed.mT
    raw = (raw * (shared >= 4)).fill_diagonal_(0)
    uncertainty = ((1 - raw.square()).square() / (shared - 3).clamp(min=1)).fill_diagonal_(0)
    shrinkage = (uncertainty.sum() / raw.square().sum().clamp(min=1e-12)).clamp(0.01, 1)
    correlation = (raw * (1 - shrinkage)).fill_diagonal_(1)
    # Entries estimated on different rows need not fit together.
    deficit = (0.005 - torch.linalg.eigvalsh(correlation)[0]).clamp(min=0)
    return (correlation / (1 + deficit)).fill_diagonal_(1)


def donors(correlation: Tensor, observed: Tensor, exact: Tensor) -> list[tuple[int, int]]:
    """For outputs with gaps, the most correlated output that was measured in those gaps."""
    fills_gaps = (1 - observed) @ exact.mT > 0
    strength, donor = (correlation.abs() * fills_gaps).max(dim=1)
    return [(j, int(donor[j])) for j in range(len(donor)) if strength[j] > _WORTH_BORROWING]
