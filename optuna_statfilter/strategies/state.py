"""Everything that a strategy has to go on for one suggestion."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from optuna_statfilter.acquisition.entries import Entries, denoised
from optuna_statfilter.models.kernel import Layout
from optuna_statfilter.models.learner import Learner
from optuna_statfilter.optim.candidates import Candidates
from optuna_statfilter.optim.region import TrustRegion, whole_space
from optuna_statfilter.optim.surrogate import Surrogate
from optuna_statfilter.problem.domain import Domain
from optuna_statfilter.problem.observations import Array, Observations


@dataclass(frozen=True)
class State:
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
    def entries(self) -> Entries:
        return Entries.of(self.observations)

    @cached_property
    def whole_space(self) -> TrustRegion:
        return whole_space(self.observations, self.entries, self.categorical)

    def candidates(self, score: Callable[[Array], Array]) -> Candidates:
        return Candidates(score, self.domain, self.tried, self.rng)

    def surrogate(
        self, region: TrustRegion, learner: Learner, particles: bool = False
    ) -> Surrogate:
        key = id(learner), region.low.tobytes(), region.high.tobytes()
        if key not in self._built:
            data = self.observations[region.rows]
            if self.domain.objective:
                data.y[:, : data.n_objectives] = np.nan
            layout = Layout(self.domain.grid.categories, region.low, region.high)
            if particles:
                model = learner.particle_average(data, layout, self.rng)
            else:
                model = learner.point_estimate(data, layout)
            self._built[key] = Surrogate(model, self.domain)
        return self._built[key]

    def fantasise(
        self, surrogate: Surrogate, region: TrustRegion, entries: Entries | None = None
    ) -> tuple[Surrogate, Entries]:
        """The surrogate and the filter without luck, once pending points turn out as predicted."""
        if entries is None:
            data = self.observations[region.rows]
            y = denoised(data, surrogate.model)
            entries = self.entries if y is None else Entries.of(data, y)
        inside = ~((self.pending < region.low - 1e-9) | (self.pending > region.high + 1e-9)).any(
            axis=1
        )
        if not inside.any():
            return surrogate, entries
        pending = self.pending[inside]
        expected = surrogate.predict(np.nan_to_num(pending, nan=0.5)).median().numpy()
        binary = surrogate.model.binary.numpy()
        expected[:, binary] = np.where(expected[:, binary] > 0, np.inf, -np.inf)
        believed = replace(surrogate, model=surrogate.model.fantasise(torch.from_numpy(pending)))
        return believed, entries.joined(self.observations, pending, expected)
