"""The default strategy: an adaptive envelope, over the whole space or one basin at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from optuna_statfilter.acquisition.entries import Entries
from optuna_statfilter.acquisition.margin import AdaptiveAcceptance, reference_point
from optuna_statfilter.models.learner import Learner
from optuna_statfilter.optim.region import TrustRegion, neighbourhood
from optuna_statfilter.optim.search import search
from optuna_statfilter.problem.observations import Array, Suggestion
from optuna_statfilter.strategies.restarts import Basins
from optuna_statfilter.strategies.state import State

# Gains are shares of the objective's spread.
_NEGLIGIBLE_GAIN = 1e-6
_CLEAR_GAIN = 1e-3
_MISSES_BEFORE_ZOOM = 3
_SMALL_NEIGHBOURHOOD = 0.2
_EDGE_PENALTY, _EDGE_TRIALS = 0.5, 30


class _Step(NamedTuple):
    suggestion: Suggestion
    gain: float  # what it promises: the gain demanded, times its probability


class AdaptiveStrategy:
    """Holds only caches: hyperparameters, whose turn it is, and the basins found to be solved."""

    def __init__(self) -> None:
        self.whole, self._near, self._basins = Learner(), Learner(), Basins()
        self._leader, self._misses, self._zoomed = -1, 0, False

    def suggest(self, state: State) -> Suggestion:
        observations, entries = state.observations, state.entries
        if not len(entries.rows) or observations.n_objectives > 1:
            return _step(state, state.whole_space, self.whole).suggestion
        self._take_turn(int(observations.numbers[entries.rows[0]]))

        objective = observations.outputs[0]
        best = objective.offset / objective.scale + entries.y[0, 0]
        # The spread can dwarf the optimum, so a gain has to be small next to both.
        size = float(np.clip(abs(best), 1e-4, 1))
        negligible = _NEGLIGIBLE_GAIN * size
        if self._basins.holds(best * objective.scale, 10 * negligible * abs(objective.scale)):
            return self._look_further(state)
        # A model can be sure of a false optimum, so long polishing has to share its turns.
        if len(state.tried) % 2 and _recent_gain(state) < _CLEAR_GAIN * size:
            with_margin = entries.with_margin(np.array([10 * _CLEAR_GAIN * size]))
            return _step(state, state.whole_space, self.whole, with_margin).suggestion
        step = self._improve(state, negligible)
        if step.gain > negligible or entries.h[0] > 0 or len(state.pending):
            return step.suggestion
        self._basins.close(entries.x[0], best * objective.scale)
        return self._look_further(state)

    def _look_further(self, state: State) -> Suggestion:
        """Once the best basin is solved, nothing more is spent on polishing it."""
        if self._misses % 2 and (suggestion := self._descend_elsewhere(state)):
            return suggestion
        with_margin = state.entries.with_margin(np.array([_CLEAR_GAIN]))
        return _step(state, state.whole_space, self.whole, with_margin).suggestion

    def _take_turn(self, leader: int) -> None:
        """Zoom in after a run of misses, and stay with whichever view has just paid off."""
        if leader == self._leader:
            self._misses += 1
            self._zoomed = self._misses % _MISSES_BEFORE_ZOOM == 0
        else:
            self._leader, self._misses = leader, 0

    def _improve(self, state: State, negligible: float) -> _Step:
        near = neighbourhood(state.observations.x, state.entries.x[0], state.domain.grid)
        widths = (near.high - near.low)[~state.categorical]
        can_zoom = widths.sum() < _SMALL_NEIGHBOURHOOD * len(widths)
        if not (can_zoom and self._zoomed):
            step = _step(state, state.whole_space, self.whole)
            if step.gain > negligible or not can_zoom:
                return step
        return _step(state, near, self._near)

    def _descend_elsewhere(self, state: State) -> Suggestion | None:
        """A step in another basin, against that basin's own best trial."""
        observations, leader = state.observations, state.entries
        surrogate = state.surrogate(state.whole_space, self.whole)
        found = self._basins.next_seed(observations, surrogate, leader.x[0])
        if found is None:
            return None
        row, reach = found
        seed = Entries.of(observations[np.array([row])])
        region = neighbourhood(observations.x, seed.x[0], state.domain.grid)
        step = _step(state, region, self._near, seed, region.within(seed.x[0], reach))
        self._basins.report(
            seed.x[0], step.gain, behind=seed.h[0] or abs(seed.y[0, 0] - leader.y[0, 0])
        )
        return step.suggestion


def _recent_gain(state: State) -> float:
    """How far the best feasible value has fallen in the last few trials."""
    observations = state.observations
    earlier = Entries.of(observations[np.arange(len(observations) - 4 - state.domain.d)])
    if not (earlier.h == 0).any():
        return np.inf
    return float(earlier.y[0, 0] - state.entries.y[0, 0])


def _step(
    state: State,
    region: TrustRegion,
    learner: Learner,
    entries: Entries | None = None,
    box: TrustRegion | None = None,
) -> _Step:
    """Model ``region``, and search it or ``box`` for the best point to enter ``entries``."""
    observations = state.observations
    surrogate, entries = state.fantasise(state.surrogate(region, learner), region, entries)
    filter = entries.filter(observations.n_objectives)
    # A narrow band is followed by stepping off it and then back on.
    bold = len(state.tried) % 2 == 1 and bool(np.isfinite(observations.lower).any())
    acquisition = AdaptiveAcceptance(
        surrogate.model, filter, reference_point(filter, observations.y), bold
    )
    # A trend seen in a few trials runs to the edges, where ranges are usually too generous.
    penalty = _EDGE_PENALTY * max(0, 1 - len(observations) / _EDGE_TRIALS) * ~state.categorical

    def score(x: Array) -> Array:
        return surrogate.score(acquisition, x) - (2 * x.clip(0, 1) - 1) ** 4 @ penalty

    candidates = state.candidates(score)
    centres = entries.x[entries.h <= entries.h[:1]] if len(filter) else observations.x[-1:]
    with torch.inference_mode():
        search(candidates, surrogate, acquisition, centres, box or region)
        point, log_gain = candidates.best()
        acceptance = float(acquisition.probability(surrogate.predict(point[None])))
    return _Step(Suggestion(point, acceptance), float(np.exp(min(log_gain, 0))))
