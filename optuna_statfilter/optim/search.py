"""Gather candidates, and refine the best of them."""

from __future__ import annotations

from functools import partial

import numpy as np
from torch import Tensor

from optuna_statfilter.acquisition.margin import AdaptiveMargin
from optuna_statfilter.optim import constants
from optuna_statfilter.optim.candidates import Candidates
from optuna_statfilter.optim.evolution import evolve
from optuna_statfilter.optim.projection import eased, zeros
from optuna_statfilter.optim.refine import climb, solve_surrogate
from optuna_statfilter.optim.region import distances
from optuna_statfilter.optim.surrogate import DomainSurrogate
from optuna_statfilter.problem.design import latin_hypercube
from optuna_statfilter.problem.domain import Box
from optuna_statfilter.problem.observations import Array


class Search:
    """Fills ``candidates`` from ``box``, guided by the ``acquisition`` on ``surrogate``.

    Args:
        slack: ``(M,)`` each solution of the surrogate exceeds the limits by a random share of it.
    """

    def __init__(
        self,
        candidates: Candidates,
        surrogate: DomainSurrogate,
        acquisition: AdaptiveMargin,
        box: Box,
        slack: Tensor | None = None,
    ) -> None:
        self._candidates, self._surrogate, self._acquisition = candidates, surrogate, acquisition
        self._box, self._domain, self._rng = box, candidates.domain, candidates.rng
        self._slack = slack
        self._discrete = self._domain.grid.discrete
        self._categorical = self._domain.grid.categories > 0
        self._confined = bool((box.high - box.low).min() < 1)

    def run(self, centres: Array, afar: Array) -> Array:
        """Search most densely around ``centres (r, d)``, and also from one of ``afar (r', d)``.

        Returns:
            The solutions of the surrogate, which may be too risky for the acquisition to choose.
        """
        candidates, centres = self._candidates, self._completed(centres)
        if self._add_latin_hypercubes(centres):
            return centres[:0]
        self._add_neighbours(centres[0])

        if self._surrogate.rough and not self._confined:
            evolve(candidates, centres, self._box)
            # Mutation alone would not find a thin feasible set.
            solution = self._solve(candidates.best()[0], back_off=constants.BACK_OFF)[None]
            candidates.add(solution, centres[0])
            return solution

        # A cautious and an optimistic solution of the surrogate, and the ways to them.
        best = candidates.best()[0]
        starts = (centres[0], best) if len(centres) == 1 else (best, candidates.top(8)[-1])
        cautious = self._solve(starts[0], back_off=constants.BACK_OFF)
        optimistic = self._solve(starts[1], lcb_beta=constants.LCB_BETA)
        shares = np.array(constants.SHARES)[:, None]
        ways = (
            cautious + (1 - shares) * (starts[0] - cautious),
            cautious + shares * (optimistic - cautious),
        )
        candidates.add(np.vstack(ways), centres[0])

        if len(centres) > 1:
            for point in self._rng.permutation(centres)[: constants.FRONT_STARTS]:
                step = constants.FRONT_JITTER * self._rng.standard_normal(len(point))
                nearby = self._domain.snap(point + step * ~self._categorical)
                candidates.add(self._solve(nearby, back_off=constants.BACK_OFF)[None], point)
        solutions = [cautious, optimistic]
        if len(afar):
            start = self._completed(self._rng.choice(afar, 1))[0]
            solutions.append(self._solve(start, lcb_beta=constants.LCB_BETA))
            candidates.add(solutions[-1][None], centres[0])
        self._climb([optimistic, best])
        return np.array(solutions)

    def _completed(self, x: Array) -> Array:
        """``x (r, d)`` with random values for unused parameters."""
        return self._domain.snap(np.where(np.isnan(x), self._rng.random(x.shape), x))

    def _solve(self, point: Array, lcb_beta: float = 0.0, back_off: float = 0.0) -> Array:
        cost = partial(self._acquisition.cost, lcb_beta=lcb_beta)
        settled = constants.ROUGH_SETTLED if self._surrogate.rough else constants.SQP_SETTLED
        slack = 0.0 if self._slack is None else self._slack * self._rng.random()

        def solved(start: Array, among: Array) -> Array:
            moving = self._domain.movable(start, among)
            found = solve_surrogate(
                self._surrogate, cost, start, self._box, moving, back_off, slack, settled
            )
            return eased(self._domain, found[None])[0]

        point = solved(point, ~self._categorical)  # relax the integers, then round them
        if (self._discrete & ~self._categorical).any() or any(self._domain.rule_kinds):
            # Let the floats make up for the rounding, and for the move onto the rules.
            point = solved(point, ~self._discrete & ~zeros(self._domain, point))
        return point

    def _add_latin_hypercubes(self, centres: Array) -> bool:
        """Everywhere, and at several scales around the centres; says if that was every point."""
        (low, high), d, rng = self._box, self._domain.d, self._rng
        if self._confined:
            spread = low + (high - low) * latin_hypercube(constants.GLOBAL_CANDIDATES // 2, d, rng)
            self._candidates.add(np.where(self._categorical, centres[0], spread))
        elif self._candidates.add_everywhere(constants.GLOBAL_CANDIDATES):
            return True
        radii = np.repeat(constants.RADII, constants.LOCAL_CANDIDATES)[:, None] * (high - low)
        steps = (2 * latin_hypercube(len(radii), d, rng) - 1) * radii
        steps *= (rng.random(steps.shape) < constants.MOVED_AT_ONCE / d) & ~self._categorical
        around = centres[rng.integers(len(centres), size=len(steps))]
        self._candidates.add(np.clip(around + steps, low, high), centres[0])
        return False

    def _add_neighbours(self, point: Array) -> None:
        points = self._domain.neighbours(point, self._rng, constants.MOST_NEIGHBOURS)
        if self._confined:
            points = points[(points == point)[:, self._categorical].all(axis=1)]
        if len(unused := np.flatnonzero(zeros(self._domain, point))):
            # Under a counting rule, a parameter comes in and takes the place of another.
            swaps, rows = np.tile(point, (constants.SWAPS, 1)), np.arange(constants.SWAPS)
            counted = np.setdiff1d(self._domain.rule_kinds.counted, unused)
            leaving = self._rng.choice(np.append(counted, unused[0]), len(rows))
            swaps[rows, leaving] = self._domain.grid.zero[leaving]
            swaps[rows, self._rng.choice(unused, len(rows))] = self._rng.random(len(rows))
            points = np.vstack([points, swaps])
        self._candidates.add(points, point)

    def _climb(self, footholds: list[Array]) -> None:
        """Uphill on the acquisition itself: over the grid, then over the floats."""
        candidates = self._candidates
        best = candidates.best()[0]
        for _ in range(constants.GRID_STEPS if self._discrete.any() else 0):
            footholds[-1] = best
            self._add_neighbours(best)
            if ((best := candidates.best()[0]) == footholds[-1]).all():
                break
        if len(moving := self._domain.movable(best, ~self._discrete & ~zeros(self._domain, best))):
            used = self._domain.used(best[None])[0]
            reach = (
                constants.FIRST_STEP * distances(candidates.tried.x, used, self._categorical).min()
            )
            starts = np.unique([best, *footholds], axis=0)
            candidates.add(
                climb(candidates.score, starts, self._box, moving, max(reach, 1e-6)), best
            )
