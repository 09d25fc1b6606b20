"""Everything that a strategy has to go on for one suggestion."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from optuna_statfilter.domain import Domain
from optuna_statfilter.landscape import Surrogate
from optuna_statfilter.pool import Pool
from optuna_statfilter.records import Array, Observations
from optuna_statfilter.scope import Scope, whole_space
from optuna_statfilter.standings import Standings, denoised
from optuna_statfilter.surrogate.kernel import Layout
from optuna_statfilter.surrogate.learner import Learner


@dataclass(frozen=True)
class Situation:
    observations: Observations
    domain: Domain
    tried: Array  # (n', d) points not to suggest again
    pending: Array  # (q, d) points that other workers are evaluating
    rng: np.random.Generator

    @cached_property
    def _built(self) -> dict[object, Surrogate]:
        return {}

    @cached_property
    def categorical(self) -> Array:
        return self.domain.grid.categories > 0

    @cached_property
    def standings(self) -> Standings:
        return Standings.of(self.observations)

    @cached_property
    def whole_space(self) -> Scope:
        return whole_space(self.observations, self.standings, self.categorical)

    def pool(self, score: Callable[[Array], Array]) -> Pool:
        return Pool(score, self.domain, self.tried, self.rng)

    def surrogate(self, scope: Scope, learner: Learner, particles: bool = False) -> Surrogate:
        key = id(learner), scope.low.tobytes(), scope.high.tobytes()
        if key not in self._built:
            data = self.observations[scope.rows]
            if self.domain.objective:
                data.y[:, : data.n_objectives] = np.nan
            layout = Layout(self.domain.grid.categories, scope.low, scope.high)
            if particles:
                model = learner.particle_average(data, layout, self.rng)
            else:
                model = learner.point_estimate(data, layout)
            self._built[key] = Surrogate(model, self.domain)
        return self._built[key]

    def outlook(
        self, surrogate: Surrogate, scope: Scope, standings: Standings | None = None
    ) -> tuple[Surrogate, Standings]:
        """The surrogate and the filter without luck, once pending points turn out as predicted."""
        if standings is None:
            data = self.observations[scope.rows]
            y = denoised(data, surrogate.model)
            standings = self.standings if y is None else Standings.of(data, y)
        inside = ~((self.pending < scope.low - 1e-9) | (self.pending > scope.high + 1e-9)).any(
            axis=1
        )
        if not inside.any():
            return surrogate, standings
        pending = self.pending[inside]
        expected = surrogate.predict(np.nan_to_num(pending, nan=0.5)).median().numpy()
        binary = surrogate.model.binary.numpy()
        expected[:, binary] = np.where(expected[:, binary] > 0, np.inf, -np.inf)
        believed = replace(surrogate, model=surrogate.model.believing(torch.from_numpy(pending)))
        return believed, standings.joined(self.observations, pending, expected)
