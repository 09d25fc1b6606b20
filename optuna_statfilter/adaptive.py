"""The default strategy: an adaptive envelope, over the whole space or one basin at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from optuna_statfilter.basins import Basins
from optuna_statfilter.envelope import AdaptiveAcceptance, reference_point
from optuna_statfilter.records import Array, Suggestion
from optuna_statfilter.scope import Scope, neighbourhood
from optuna_statfilter.search import search
from optuna_statfilter.situation import Situation
from optuna_statfilter.standings import Standings
from optuna_statfilter.surrogate.learner import Learner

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

    def suggest(self, situation: Situation) -> Suggestion:
        observations, standings = situation.observations, situation.standings
        if not len(standings.rows) or observations.n_objectives > 1:
            return _step(situation, situation.whole_space, self.whole).suggestion
        self._take_turn(int(observations.numbers[standings.rows[0]]))

        objective = observations.outputs[0]
        best = objective.offset / objective.scale + standings.y[0, 0]
        # The spread can dwarf the optimum, so a gain has to be small next to both.
        size = float(np.clip(abs(best), 1e-4, 1))
        negligible = _NEGLIGIBLE_GAIN * size
        if self._basins.holds(best * objective.scale, 10 * negligible * abs(objective.scale)):
            return self._look_further(situation)
        # A model can be sure of a false optimum, so long polishing has to share its turns.
        if len(situation.tried) % 2 and _recent_gain(situation) < _CLEAR_GAIN * size:
            raised = standings.raised(np.array([10 * _CLEAR_GAIN * size]))
            return _step(situation, situation.whole_space, self.whole, raised).suggestion
        step = self._improve(situation, negligible)
        if step.gain > negligible or standings.h[0] > 0 or len(situation.pending):
            return step.suggestion
        self._basins.close(standings.x[0], best * objective.scale)
        return self._look_further(situation)

    def _look_further(self, situation: Situation) -> Suggestion:
        """Once the best basin is solved, nothing more is spent on polishing it."""
        if self._misses % 2 and (suggestion := self._descend_elsewhere(situation)):
            return suggestion
        raised = situation.standings.raised(np.array([_CLEAR_GAIN]))
        return _step(situation, situation.whole_space, self.whole, raised).suggestion

    def _take_turn(self, leader: int) -> None:
        """Zoom in after a run of misses, and stay with whichever view has just paid off."""
        if leader == self._leader:
            self._misses += 1
            self._zoomed = self._misses % _MISSES_BEFORE_ZOOM == 0
        else:
            self._leader, self._misses = leader, 0

    def _improve(self, situation: Situation, negligible: float) -> _Step:
        near = neighbourhood(
            situation.observations.x, situation.standings.x[0], situation.domain.grid
        )
        widths = (near.high - near.low)[~situation.categorical]
        can_zoom = widths.sum() < _SMALL_NEIGHBOURHOOD * len(widths)
        if not (can_zoom and self._zoomed):
            step = _step(situation, situation.whole_space, self.whole)
            if step.gain > negligible or not can_zoom:
                return step
        return _step(situation, near, self._near)

    def _descend_elsewhere(self, situation: Situation) -> Suggestion | None:
        """A step in another basin, against that basin's own best trial."""
        observations, leader = situation.observations, situation.standings
        surrogate = situation.surrogate(situation.whole_space, self.whole)
        found = self._basins.next_seed(observations, surrogate, leader.x[0])
        if found is None:
            return None
        row, reach = found
        seed = Standings.of(observations[np.array([row])])
        scope = neighbourhood(observations.x, seed.x[0], situation.domain.grid)
        step = _step(situation, scope, self._near, seed, scope.within(seed.x[0], reach))
        self._basins.report(
            seed.x[0], step.gain, behind=seed.h[0] or abs(seed.y[0, 0] - leader.y[0, 0])
        )
        return step.suggestion


def _recent_gain(situation: Situation) -> float:
    """How far the best feasible value has fallen in the last few trials."""
    observations = situation.observations
    earlier = Standings.of(observations[np.arange(len(observations) - 4 - situation.domain.d)])
    if not (earlier.h == 0).any():
        return np.inf
    return float(earlier.y[0, 0] - situation.standings.y[0, 0])


def _step(
    situation: Situation,
    scope: Scope,
    learner: Learner,
    standings: Standings | None = None,
    box: Scope | None = None,
) -> _Step:
    """Model ``scope``, and search it or ``box`` for the best point to enter ``standings``."""
    observations = situation.observations
    surrogate, standings = situation.outlook(situation.surrogate(scope, learner), scope, standings)
    entries = standings.filter(observations.n_objectives)
    # A narrow band is followed by stepping off it and then back on.
    bold = len(situation.tried) % 2 == 1 and bool(np.isfinite(observations.lower).any())
    acquisition = AdaptiveAcceptance(
        surrogate.model, entries, reference_point(entries, observations.y), bold
    )
    # A trend seen in a few trials runs to the edges, where ranges are usually too generous.
    penalty = _EDGE_PENALTY * max(0, 1 - len(observations) / _EDGE_TRIALS) * ~situation.categorical

    def score(x: Array) -> Array:
        return surrogate.score(acquisition, x) - (2 * x.clip(0, 1) - 1) ** 4 @ penalty

    pool = situation.pool(score)
    centres = standings.x[standings.h <= standings.h[:1]] if len(entries) else observations.x[-1:]
    with torch.inference_mode():
        search(pool, surrogate, acquisition, centres, box or scope)
        point, log_gain = pool.best()
        acceptance = float(acquisition.probability(surrogate.predict(point[None])))
    return _Step(Suggestion(point, acceptance), float(np.exp(min(log_gain, 0))))
