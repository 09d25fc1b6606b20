"""One step of the adaptive filter, for the sampler and for the stop rule."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from optuna_statfilter.acquisition.acceptance import AcceptanceProbability
from optuna_statfilter.acquisition.entries import Entries
from optuna_statfilter.acquisition.margin import AdaptiveMargin, predicted_violation
from optuna_statfilter.optim.region import TrustRegion
from optuna_statfilter.optim.search import Search
from optuna_statfilter.optim.surrogate import DomainSurrogate, evaluate
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.strategies import constants
from optuna_statfilter.strategies.leaning import log_preference
from optuna_statfilter.strategies.state import State


class Step(NamedTuple):
    point: Array
    h_max: float  # the bound U if it was opened, and otherwise 0
    promise: float  # the gain demanded, times its probability
    probability: float  # of that gain
    acceptance: float  # the probability that the study's filter accepts the point at all


def take_step(state: State, region: TrustRegion, least_gain: Array | None = None) -> Step:
    """Model ``region``, and search it for the best point to enter the filter.

    Args:
        least_gain: ``(k,)`` below which a gain does not count.
    """
    k = state.observations.n_objectives

    # Fit the model, and update the filter.
    fitted = state.model(region)
    own = state.denoised_entries(fitted.noise)
    surrogate, entries = state.fantasise(fitted, own, region.box)
    entries = entries if least_gain is None else entries.with_margin(least_gain)

    with torch.inference_mode():
        # Draw fresh candidates, and score them by their probability of being acceptable.
        acquisition = _acquisition(state, surrogate, entries)
        candidates = state.candidates(partial(_score, state, surrogate, acquisition))
        least_violated = entries.h <= entries.h[:1]
        centres = entries.x[least_violated] if len(entries.h) else state.observations.x[-1:]
        # The other entries have better objective values, so a feasible point near one may too.
        from_infeasible = k == 1 and (
            least_gain is not None or _has_band(state) or not entries.feasible
        )
        for hints in (state.hints, state.prior):
            if hints is not None:
                best = np.nan_to_num(centres[:1], nan=0.5)
                candidates.add(np.where(np.isnan(hints), best, hints))
        search = Search(candidates, surrogate, acquisition, region.box)
        solutions = search.run(centres, entries.x[~least_violated & from_infeasible])
        point, score = candidates.best()

        # Open the bound U where that pays.
        h_max = 0.0
        solutions = solutions[candidates.is_new(solutions) & state.domain.allows(solutions)]
        if opened := _open_filter(state, surrogate, acquisition, entries, solutions, score):
            point, score, acquisition = opened
            h_max = acquisition.filter.h_max

        probability = float(acquisition.probability(surrogate.at(point[None])))
        accepting = AcceptanceProbability(fitted, own.filter(k, h_max))
        acceptance = math.exp(min(evaluate(accepting, point[None])[0], 0))
    return Step(point, h_max, math.exp(min(score, 0)), probability, acceptance)


def _acquisition(state: State, surrogate: DomainSurrogate, entries: Entries) -> AdaptiveMargin:
    data, (base, per_parameter) = state.observations, constants.DIRECT_TRIALS
    return AdaptiveMargin(
        surrogate,
        entries.filter(data.n_objectives),
        data.y,
        caution=constants.ROUGH_CAUTION if surrogate.rough else 1.0,
        direct=len(data) < base + per_parameter * state.domain.d and not _has_band(state),
    )


def _open_filter(
    state: State,
    surrogate: DomainSurrogate,
    closed: AdaptiveMargin,
    entries: Entries,
    solutions: Array,
    closed_score: float,
) -> tuple[Array, float, AdaptiveMargin] | None:
    """A solution of the surrogate that promises much more once ``U`` covers its uncertainty.

    Where the feasible set is thin, only tiny steps are likely to land in it. As in filter SQP, a
    long step may leave it, and the entry that it makes keeps the next from merely repeating it.
    """
    if state.observations.n_objectives > 1 or not len(entries.h):
        return None
    if entries.feasible:
        may_open = not (state.progress.h_max and state.progress.failures)
        bar = closed_score + math.log(constants.OPENING_GAIN)
    else:
        # Restoration alone would enter a band wherever it is nearest, so it gets every other step.
        may_open, bar = _has_band(state) and not state.progress.h_max, -math.inf
    best = None
    for x in solutions if may_open else ():
        prediction = surrogate.at(x[None])
        if closed.target(prediction)[1].max() <= bar:
            continue  # not even if it were sure to be accepted
        sd = float(predicted_violation(prediction, 1)[1].mean())
        filter = entries.filter(1, h_max=entries.h[0] + constants.OPENING_SDS * sd)
        opened = AdaptiveMargin(surrogate, filter, state.observations.y)
        score = float(_score(state, surrogate, opened, x[None])[0])
        if score > bar and opened.probability(prediction) > constants.OPENING_CHANCE:
            best, bar = (x, score, opened), score
    return best


def _has_band(state: State) -> bool:
    return bool(np.isfinite(state.observations.lower).any())


def _score(
    state: State, surrogate: DomainSurrogate, acquisition: AdaptiveMargin, x: Array
) -> Array:
    return evaluate(acquisition, x) + log_preference(state, x, surrogate.rough)
