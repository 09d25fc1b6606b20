"""What the method knows about a study, free of Optuna.

Notation used throughout the package:

    n  finished trials           d  parameters             N  candidates
    k  objectives                m  constraints            M  outputs, k + m
    f  objective values          c  constraint values      h  total violation
    r  filter entries            P  particles              B  a batch of single-output GPs

Everything minimises, ``c <= 0`` is feasible, and points lie in the unit cube.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optuna_statfilter.problem.constants import MOST_OUTCOMES

Array = NDArray[Any]


@dataclass(frozen=True)
class Output:
    """One modelled quantity. The user's value is ``offset + scale * y``."""

    name: str
    scale: float = 1.0
    offset: float = 0.0
    # Two constraints on one quantity are one output, feasible on ``lower <= y <= 0``.
    lower: float = -np.inf
    lower_name: str | None = None
    lower_ratio: float = 1.0  # the second constraint's units per unit of the first


@dataclass(frozen=True)
class Observations:
    """Finished trials, one row each.

    Attributes:
        x: ``(n, d)`` points; NaN where a parameter was not used.
        y: ``(n, M)`` objectives, then constraints. NaN is unobserved. An infinity gives only
            the sign: ``inf`` is violated, ``-inf`` is satisfied.
        sd: ``(n, M)`` standard errors that the user declared for ``y``; NaN where there is none.
        doubt: ``(n, M)`` 0, or the relative variance of a forecast from a learning curve.
        feasible: ``(n,)`` whether the trial has a result, and met every constraint.
        eligible: ``(n,)`` whether the trial completed at a point that could be suggested today.
        numbers: ``(n,)`` trial numbers.
    """

    x: Array
    y: Array
    sd: Array
    doubt: Array
    feasible: Array
    eligible: Array
    numbers: Array
    outputs: tuple[Output, ...]
    n_objectives: int

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Array) -> Observations:
        per_row = ("x", "y", "sd", "doubt", "feasible", "eligible", "numbers")
        return replace(self, **{name: getattr(self, name)[rows] for name in per_row})

    def select(self, outputs: Array) -> Observations:
        """Return the observations with only the columns ``outputs``."""
        kept = tuple(self.outputs[j] for j in outputs)
        columns = {name: getattr(self, name)[:, outputs] for name in ("y", "sd", "doubt")}
        return replace(self, **columns, outputs=kept)

    @cached_property
    def points(self) -> Array:
        """``(n,)`` a label for each trial's point, which replicates share."""
        return np.unique(np.nan_to_num(self.x, nan=-1), axis=0, return_inverse=True)[1].ravel()

    @cached_property
    def typical_sd(self) -> Array:
        """``(M,)`` the root mean square of each output's declared errors; 0 if it has none."""
        declared = ~np.isnan(self.sd) & np.isfinite(self.y)
        return np.sqrt(np.where(declared, self.sd**2, 0).sum(0) / declared.sum(0).clip(min=1))

    @cached_property
    def win_or_lose(self) -> Array:
        """``(M,)`` objectives that only tell a win from a loss, or a draw, with no stated error."""
        found = np.zeros(len(self.outputs), dtype=bool)
        for j in range(self.n_objectives):
            values = self.y[np.isfinite(self.y[:, j]), j]
            few = 1 < len(np.unique(values)) <= min(MOST_OUTCOMES, len(values) / 2)
            found[j] = few and np.isnan(self.sd[:, j]).all()
        return found

    @property
    def estimated(self) -> Array:
        return self.doubt.sum(axis=1) > 0

    @property
    def units(self) -> Array:
        """``(2, M)`` each output's offset and scale."""
        return np.array([(output.offset, output.scale) for output in self.outputs]).T

    @property
    def lower(self) -> Array:
        """``(M,)`` the lower end of each output's feasible band."""
        return np.array([output.lower for output in self.outputs])
