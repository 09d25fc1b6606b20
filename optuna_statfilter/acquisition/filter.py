"""The filter of Pourmohamad and Lee (2020): violation, dominance and the envelope."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from optuna_statfilter.acquisition.constants import BETA, GAMMA
from optuna_statfilter.problem.boxes import carve, everything, largest


def violation(c: Tensor, lower: Tensor | float = -math.inf) -> Tensor:
    """``h``: how far ``c (..., m)`` lies outside ``lower <= c <= 0``, summed over constraints."""
    return (c.clamp(min=0) + torch.where(c < lower, lower - c, 0.0)).sum(dim=-1)


@dataclass(frozen=True)
class Filter:
    """Pairs of violation and objectives, and the envelope that a new point must clear.

    A point is acceptable if ``h <= h_max`` and, against every entry ``i``, either
    ``h < beta * h_i`` or ``f + gamma * h < f_i`` in some objective. ``gamma`` mixes units, so
    scale the objectives and constraints first.

    Attributes:
        h: ``(r,)`` violations.
        f: ``(r, k)`` objective values, minimised.
        h_max: The paper's bound ``U``.
    """

    h: Tensor
    f: Tensor
    beta: float = BETA
    gamma: float = GAMMA
    h_max: float = math.inf

    def __post_init__(self) -> None:
        if self.h.ndim != 1 or self.f.ndim != 2 or len(self.h) != len(self.f):
            shapes = f"{tuple(self.h.shape)} and {tuple(self.f.shape)}"
            raise ValueError(f"h and f must have shapes (r,) and (r, k), not {shapes}.")
        if not (self.h >= 0).all() or self.f.isnan().any():
            raise ValueError("h must be at least 0, and neither h nor f may be NaN.")
        for name in ("beta", "gamma"):
            if not 0 < getattr(self, name) < 1:
                raise ValueError(f"{name} must lie between 0 and 1, not {getattr(self, name)!r}.")
        if not self.h_max >= 0:
            raise ValueError(f"h_max must be at least 0, not {self.h_max!r}.")

    def __len__(self) -> int:
        return len(self.h)

    def accepts(self, h: Tensor, f: Tensor) -> Tensor:
        """Whether points ``h (...)``, ``f (..., k)`` clear every entry's envelope."""
        # Strict: with <=, a feasible entry would admit every feasible point.
        less_violated = h[..., None] < self.beta * self.h  # (..., r)
        penalised = f + self.gamma * h[..., None]  # (..., k)
        better = (penalised[..., None, :] < self.f).any(dim=-1)  # (..., r)
        return (less_violated | better).all(dim=-1) & (h <= self.h_max)

    def add(self, h: Tensor, f: Tensor) -> Filter:
        """The filter after it is offered one point, ``h ()`` and ``f (k,)``."""
        if not self.accepts(h, f):
            return self
        kept = ~((h <= self.h) & (f <= self.f).all(dim=-1))
        return replace(
            self, h=torch.cat([self.h[kept], h[None]]), f=torch.cat([self.f[kept], f[None]])
        )

    @cached_property
    def boxes(self) -> tuple[Tensor, Tensor]:
        """The acceptable set as disjoint pieces: ``h <= limit`` and ``f + gamma * h`` in a box.

        Returns:
            The limits ``(b,)`` and the boxes' corners ``(b, 2, k)``.
        """
        h, f = (values.detach().cpu().double().numpy() for values in (self.h, self.f))
        open_boxes = everything(f.shape[1])
        limits: list[float] = []
        pieces = []
        for i in np.lexsort((f[:, 0], h)):
            if self.beta * h[i] > self.h_max:
                break  # every point within the bound clears this entry, and all later ones
            shadowed, open_boxes = carve(open_boxes, f[i])
            open_boxes = largest(open_boxes, f)
            if h[i] > 0:
                pieces.append(shadowed)
                limits += [min(self.beta * h[i], self.h_max)] * len(shadowed)
        limits += [self.h_max] * len(open_boxes)
        corners = np.concatenate([*pieces, open_boxes])
        with torch.inference_mode(False):
            return torch.from_numpy(np.array(limits, dtype=float)), torch.from_numpy(corners)
