"""Everything that a strategy has to go on for one suggestion."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from optuna_statfilter.acquisition.assurance import assured_values
from optuna_statfilter.acquisition.entries import Entries
from optuna_statfilter.models.adapter import BoTorchSurrogate, ModelFactory
from optuna_statfilter.models.constants import STEERING_NOISE
from optuna_statfilter.models.interface import Surrogate
from optuna_statfilter.models.layout import Guides, Layout
from optuna_statfilter.models.learner import Learner
from optuna_statfilter.models.noise import Noise
from optuna_statfilter.models.transfer import Source, guides
from optuna_statfilter.optim.candidates import Candidates
from optuna_statfilter.optim.region import TrustRegion, whole_space
from optuna_statfilter.optim.surrogate import DomainSurrogate
from optuna_statfilter.problem.domain import Box, Domain
from optuna_statfilter.problem.observations import Array, Observations
from optuna_statfilter.problem.tried import Tried
from optuna_statfilter.strategies.constants import PENDING_SDS


@dataclass(frozen=True)
class Progress:
    """What one suggestion leaves for the next. It is stored with the trial.

    Attributes:
        seen: The number of trials that had finished.
        h_max: The bound ``U`` if it was open, and otherwise 0.
        failures: Suggestions since the filter last accepted a trial.
        local: Whether the local model has the turn.
        solved: The number of the trial at the bottom of the best basin, once that is solved.
    """

    seen: int = 0
    h_max: float = 0.0
    failures: int = 0
    local: bool = False
    solved: int | None = None

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> Progress:
        return cls(**{f.name: record[f.name] for f in fields(cls) if f.name in record})


class Suggestion(NamedTuple):
    point: Array
    acceptance: float | None = None  # by the study's filter; None where that chose nothing
    progress: Progress | None = None  # None where it stays as it was


@dataclass(frozen=True)
class Cache:
    """Fitted hyperparameters, which are all that is kept outside the study."""

    whole: Learner = field(default_factory=Learner)
    local: Learner = field(default_factory=Learner)


@dataclass(frozen=True)
class State:
    observations: Observations
    domain: Domain
    tried: Tried
    pending: Array  # (q, d) points that other workers are evaluating
    rng: np.random.Generator
    progress: Progress = field(default_factory=Progress)
    cache: Cache = field(default_factory=Cache)
    user_model: ModelFactory | None = None
    sources: Sequence[Mapping[str, Source]] = ()  # each earlier study's, by output
    hints: Array | None = None  # (S, d) those studies' best points
    slack: Mapping[str, float] = field(default_factory=dict)  # in the user's units
    prior: Array | None = None  # (d,) the point that the user would try first; NaN where open
    risk: float | None = None

    @cached_property
    def categorical(self) -> Array:
        return self.domain.grid.categories > 0

    @cached_property
    def entries(self) -> Entries:
        return Entries.of(self.observations)

    @cached_property
    def whole_space(self) -> TrustRegion:
        return whole_space(self.observations, self.entries, self.categorical)

    @cached_property
    def global_model(self) -> DomainSurrogate:
        return self._point_estimate(self.whole_space, self.cache.whole)

    def model(self, region: TrustRegion) -> DomainSurrogate:
        if region is self.whole_space:
            return self.global_model
        return self._point_estimate(region, self.cache.local)

    def particle_model(self) -> DomainSurrogate:
        def learn(data: Observations, layout: Layout) -> Surrogate:
            return self.cache.whole.particle_average(data, layout, self.rng)

        model, k = self._fit(self.whole_space, learn), self.observations.n_objectives
        return DomainSurrogate(model, self.domain, k, cautious=False)

    def candidates(self, score: Callable[[Array], Array]) -> Candidates:
        return Candidates(score, self.domain, self.tried, self.rng)

    def denoised_entries(self, noise: Noise | None) -> Entries:
        """Return the filter's entries, with noisy values judged as the answer judges them."""
        if noise is None or not noise.in_trials.any():
            return self.entries
        return Entries.of(noise.data, assured_values(noise))

    def fantasise(
        self, surrogate: DomainSurrogate, entries: Entries, box: Box
    ) -> tuple[DomainSurrogate, Entries]:
        """Return the model and the filter, given an outcome for each pending point in ``box``."""
        pending = self.pending[box.holds(self.pending)]
        if not len(pending):
            return surrogate, entries
        believed = surrogate.fantasise(torch.from_numpy(pending))
        prediction = believed.at(np.nan_to_num(pending, nan=0.5))
        expected, binary = prediction.median().numpy(), prediction.binary.numpy()
        expected[:, binary] = np.where(expected[:, binary] > 0, np.inf, -np.inf)
        return believed, entries.joined(self.observations, pending, expected)

    @cached_property
    def _guides(self) -> Guides | None:
        if not self.sources:
            return None
        return guides(self.observations, self.sources, Layout(self.domain.grid))

    def _point_estimate(self, region: TrustRegion, learner: Learner) -> DomainSurrogate:
        def learn(data: Observations, layout: Layout) -> Surrogate:
            return learner.point_estimate(data, layout, len(self.observations))

        model, data = self._fit(region, learn), self.observations[region.rows]
        noise = Noise.of(data, model, max(STEERING_NOISE, model.least_noise))
        return DomainSurrogate(model, self.domain, data.n_objectives, noise, _pessimism(data))

    def _fit(
        self, region: TrustRegion, learn: Callable[[Observations, Layout], Surrogate]
    ) -> Surrogate:
        data = self.observations[region.rows]
        layout = Layout(self.domain.grid, region.box, self._guides)
        if self.user_model:
            return BoTorchSurrogate.fit(self.user_model, data, lambda: learn(data, layout))
        if self.domain.objective:
            known = np.arange(data.y.shape[1]) < data.n_objectives
            data = replace(data, y=np.where(known, np.nan, data.y))
        return learn(data, layout)


def _pessimism(data: Observations) -> Tensor:
    """Return ``(M,)`` by how many sds a pending trial is taken to exceed each prediction.

    Believed at its mean, a trial aimed at a limit would count as feasible, and the rest of its
    batch would take the same risk. Bands have no worse side, and bare signs have no size.
    """
    one_sided = np.isinf(data.lower) & ~np.isinf(data.y).any(axis=0)
    one_sided[: data.n_objectives] = False
    return torch.from_numpy(PENDING_SDS * one_sided)
