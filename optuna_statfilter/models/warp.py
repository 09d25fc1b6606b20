"""Monotone output warps, from the identity to a logarithm at either end."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

# Equal bends at the two ends cancel, and so small a bend is straight to rounding error.
STRAIGHT = 1e-6


class Warp(NamedTuple):
    """``(log1p(a u) - log1p(b (1 - u)) - centre) / spread``, where ``u = (y - low) / span``.

    It continues in a straight line outside ``0 <= u <= 1``. Fields broadcast against ``y``.
    """

    low: Tensor
    span: Tensor
    a: Tensor
    b: Tensor
    centre: Tensor
    spread: Tensor

    @classmethod
    def identity(cls, like: Tensor) -> Warp:
        zero, one = torch.zeros_like(like), torch.ones_like(like)
        bend = one * STRAIGHT
        return cls(zero, one, bend, bend, -bend.log1p(), 2 * bend.log1p())

    def map(self, function: Callable[[Tensor], Tensor]) -> Warp:
        return Warp(*(function(field) for field in self))

    def select(self, outputs: slice) -> Warp:
        return self.map(lambda field: field[..., outputs])

    def forward(self, y: Tensor) -> Tensor:
        u = (y - self.low) / self.span
        inside = u.clamp(0, 1)
        bent, slope = bend(inside, self.a, self.b)
        return (bent + (u - inside) * slope - self.centre) / self.spread

    def slope(self, y: Tensor) -> Tensor:
        """Return the derivative of `forward` at ``y``."""
        inside = ((y - self.low) / self.span).clamp(0, 1)
        return bend(inside, self.a, self.b)[1] / (self.spread * self.span)

    def inverse(self, z: Tensor) -> Tensor:
        bent = z * self.spread + self.centre
        inside = bent.clamp(-self.b.log1p(), self.a.log1p())
        grown = self.b * inside.exp()
        u = (inside.expm1() + grown) / (self.a + grown)
        return self.low + self.span * (u + (bent - inside) / bend(u, self.a, self.b)[1])


def bend(u: Tensor, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The curve before it is standardised, and its slope."""
    rising, falling = a * u, b * (1 - u)
    return rising.log1p() - falling.log1p(), a / (1 + rising) + b / (1 + falling)
