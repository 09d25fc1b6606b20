"""From points in the unit cube to the kernel's columns."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from optuna_statfilter.models.constants import GUIDE_RANGE
from optuna_statfilter.models.priors import Shape
from optuna_statfilter.problem.domain import Box, Grid
from optuna_statfilter.problem.observations import Array


class Inputs(NamedTuple):
    """Points in the kernel's columns: one per number, one per category."""

    numeric: Tensor  # (..., N, d_numeric)
    one_hot: Tensor  # (..., N, categories)


class Guides(NamedTuple):
    """Predictions of earlier studies, as ``G`` more inputs and as ``M`` outputs' prior means."""

    at: Callable[[Tensor], Tensor]  # from (N, d) to (N, G)
    loadings: Tensor  # (M, G)
    centre: Tensor  # (G,) their mean over the trials
    offsets: Array  # (M, d) where each output's ``ard_offset`` is expected


class Layout:
    """The kernel's columns for a ``grid``, within the ``box`` that the GP describes.

    Numbers listed as categories also have a numeric column, for their place on a line. The columns
    of any ``guides`` come last.
    """

    def __init__(self, grid: Grid, box: Box | None = None, guides: Guides | None = None) -> None:
        categories, places = grid.categories, grid.places
        owners = np.repeat(np.arange(len(categories)), categories)
        codes = np.concatenate([np.arange(count) for count in categories])
        numbers, ordered = np.flatnonzero(categories == 0), np.unique(owners[~np.isnan(places)])
        low, high = box or Box.unit(len(categories))

        extra = len(guides.centre) if guides else 0
        self.d, self.guides = len(categories) + extra, guides
        numeric = np.concatenate([numbers, ordered, np.arange(len(categories), self.d)])
        stepped, pooling = bool(grid.discrete.any()), _pooling(grid, owners, codes)
        plain = np.append(grid.plain & (high - low == 1), np.zeros(extra, dtype=bool))[numeric]
        self.shape = Shape(
            self.d,
            tuple((~np.isnan(places)).tolist()),
            extra,
            stepped,
            stepped and bool(grid.plain.any()),
            bool(pooling.size),
        )
        self.plain, self.pooling = torch.from_numpy(plain), torch.from_numpy(pooling)
        self.numeric, self.owners = torch.from_numpy(numeric), torch.from_numpy(owners)
        self._numbers, self._codes = torch.from_numpy(numbers), torch.from_numpy(codes)
        self._levels = torch.from_numpy(categories[owners])
        on_a_line = np.where(owners[:, None] == ordered, places[:, None] - 0.5, 0)
        self._places = torch.from_numpy(on_a_line)
        self._low = torch.from_numpy(low[numbers])
        self._width = torch.from_numpy((high - low)[numbers])

    def inputs(self, x: Tensor) -> Inputs:
        """An unused parameter sits in the middle of its range, or in no category."""
        numeric = ((x[..., self._numbers] - self._low) / self._width).nan_to_num(0.5)
        one_hot = x[..., :0]
        if len(self.owners):
            chosen = (x[..., self.owners].clamp(0, 1 - 1e-12) * self._levels).floor() == self._codes
            one_hot = chosen.to(x.dtype)
            numeric = torch.cat([numeric, one_hot @ self._places + 0.5], dim=-1)
        if self.guides:
            predicted = self.guides.at(x.flatten(0, -2)).unflatten(0, x.shape[:-1])
            numeric = torch.cat([numeric, predicted / GUIDE_RANGE + 0.5], dim=-1)
        return Inputs(numeric, one_hot)

    def prior_mean(self, inputs: Inputs) -> Tensor:
        """``(M, N)``, given guides."""
        assert self.guides is not None
        predicted = (inputs.numeric[:, -len(self.guides.centre) :] - 0.5) * GUIDE_RANGE
        return self.guides.loadings @ (predicted - self.guides.centre).T


def _pooling(grid: Grid, owners: Array, codes: Array) -> Array:
    """From one-hot columns to centred counts of each choice, among parameters that share them."""
    kinds, counts = np.unique(grid.kinds[grid.categories > 0], return_counts=True)
    columns = [
        (grid.kinds[owners] == kind) * ((codes == code) - 1 / grid.categories[owners])
        for kind in kinds[counts > 1]
        for code in range(grid.categories[kind])
    ]
    members = counts[counts > 1].sum()
    return np.reshape(columns, (len(columns), len(owners))).T / max(members, 1) ** 0.5
