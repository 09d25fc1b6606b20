"""Remember the basins that are solved, and find a trial that lies in another."""

from __future__ import annotations

import numpy as np

from optuna_statfilter.acquisition.entries import violations
from optuna_statfilter.optim.region import distances
from optuna_statfilter.optim.surrogate import Surrogate
from optuna_statfilter.problem.observations import Array, Observations

_APART = 0.05
_MOST_CLOSED = 32
_MOST_SEEDS = 48
_WAYPOINTS = np.linspace(0, 0.8, 6)
_HOPELESS = 0.01
_ATTEMPTS = 3


class Basins:
    def __init__(self) -> None:
        self._closed: list[tuple[Array, float]] = []  # a bottom, and its objective value if known
        self._recent_seeds: list[bytes] = []

    def holds(self, value: float, tolerance: float) -> bool:
        """Whether a closed basin goes down to this objective value."""
        return any(abs(bottom - value) <= tolerance for _, bottom in self._closed)

    def close(self, point: Array, value: float = np.nan) -> None:
        self._closed = [*self._closed[1 - _MOST_CLOSED :], (point, value)]

    def report(self, seed: Array, gain: float, behind: float) -> None:
        """Close the basin of a seed that cannot catch up, or that its steps fail to beat."""
        self._recent_seeds = [*self._recent_seeds[1 - _ATTEMPTS :], seed.tobytes()]
        if gain < _HOPELESS * behind or self._recent_seeds.count(seed.tobytes()) == _ATTEMPTS:
            self.close(seed)

    def next_seed(
        self, observations: Observations, surrogate: Surrogate, leader: Array
    ) -> tuple[int, float] | None:
        """The best row that a ridge parts from the nearest closed basin, and how far it may step.

        A ridge is a rise in the objective or in the violation, on the surrogate, along the straight
        way there. Infeasible trials count too: a low one may border on another feasible island.
        """
        x, y = observations.x, observations.y
        closed = np.array(
            [leader, *(point for point, _ in self._closed if len(point) == len(leader))]
        )
        categorical = surrogate.domain.grid.categories > 0
        merit = y[:, 0] + violations(observations)
        away = np.array([distances(x, bottom, categorical) for bottom in closed])
        rows = np.flatnonzero(
            np.isfinite(merit) & observations.eligible & (away.min(axis=0) > _APART)
        )
        rows = rows[np.argsort(merit[rows], kind="stable")[:_MOST_SEEDS]]
        if not len(rows):
            return None

        start, end = x[rows], closed[away.argmin(axis=0)[rows]]
        way = np.nan_to_num(end - start)
        paths = np.nan_to_num(start + _WAYPOINTS[:, None, None] * way * ~categorical, nan=0.5)
        along = surrogate.predict(paths.reshape(-1, x.shape[1])).median().numpy()
        heights = np.stack([along[:, 0], violations(observations, along)]).reshape(2, -1, len(rows))
        parted = (heights[:, 1:].max(axis=1) > heights[:, 0] + 1e-3).any(axis=0)
        parted |= ((way != 0) & categorical).any(axis=1)
        first = parted.argmax()
        # Short of the closed basin, which would draw every step.
        reach = max(np.abs(way[first]).max(), _APART) / 2
        return (int(rows[first]), float(reach)) if parted.any() else None
