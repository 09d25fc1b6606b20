"""The termination check, as a function and as a callback."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np
import optuna
from optuna import Study
from optuna.trial import FrozenTrial

from optuna_statfilter.planning import Planner
from optuna_statfilter.problem.limits import LimitError
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.problem.scaling import typical_size
from optuna_statfilter.report import constants
from optuna_statfilter.runtime import isolated
from optuna_statfilter.strategies.iteration import prepared
from optuna_statfilter.strategies.state import Cache, State
from optuna_statfilter.strategies.step import take_step
from optuna_statfilter.study.identity import PerStudy
from optuna_statfilter.study.known import Known
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.space import Space
from optuna_statfilter.study.storage import innermost

_logger = optuna.logging.get_logger(f"optuna.{__name__}")


@dataclass(frozen=True)
class Verdict:
    """It is true where the study should stop, so ``if should_stop(study):`` works."""

    stop: bool
    reason: str

    def __bool__(self) -> bool:
        return self.stop


def should_stop(
    study: Study, *, tolerance: float = constants.TOLERANCE, patience: int | None = None
) -> Verdict:
    """Whether `FilterStopper` with these options would stop now, and why."""
    return FilterStopper(tolerance=tolerance, patience=patience).verdict(study, Results(study))


class FilterStopper:
    """Stop a study once no worthwhile gain is likely. It never stops before a trial is feasible.

    Two things must hold: no recent trial has made a worthwhile gain, and a surrogate finds no point
    that is likely to.

    Args:
        tolerance: A worthwhile gain, as a share of the best value or of the objective's spread,
            whichever is smaller.
        patience: Trials to wait after a worthwhile gain. By default, 15 plus two per parameter, or
            as many as it took to make that gain if that is more.

    Example:
        >>> study.optimize(objective, n_trials=500, callbacks=[FilterStopper()])
    """

    def __init__(
        self, *, tolerance: float = constants.TOLERANCE, patience: int | None = None
    ) -> None:
        if not (isinstance(tolerance, Real) and 0 < float(tolerance) < 1):
            raise ValueError(f"tolerance must be between 0 and 1, such as 0.01, not {tolerance!r}.")
        whole = isinstance(patience, Integral) and not isinstance(patience, bool)
        if patience is not None and not (whole and patience >= 1):
            raise ValueError(
                f"patience must be None or an integer of at least 1, not {patience!r}."
            )
        self._tolerance: float = tolerance
        self._patience: int | None = patience
        self._caches: PerStudy[Cache] = PerStudy(Cache)

    def __call__(self, study: Study, trial: FrozenTrial) -> None:
        if verdict := self.verdict(study, Results(study), constants.CHECK_EVERY):
            _logger.warning(f"Stopping after trial {trial.number}: {verdict.reason}")
            study.stop()

    def verdict(
        self, study: Study, results: Results, every: int = 1, fitted: Cache | None = None
    ) -> Verdict:
        """A model is asked only on ``every`` so many trials; ``fitted`` may have one already."""
        rows = np.flatnonzero(results.feasible & np.isfinite(results.f).all(axis=1))
        if not len(rows):
            return Verdict(False, "No trial is feasible yet.")
        f = results.f * results.signs
        spread = np.array([typical_size(column - np.median(column[rows])) for column in f.T])
        size = np.abs(f[rows].min(axis=0)) if f.shape[1] == 1 else spread
        worthwhile = self._tolerance * np.clip(size, constants.LEAST_SIZE * spread, spread)
        last_gain = int(results.numbers[rows[_last_gain(f[rows], worthwhile)]])
        waited = sum(t.state.is_finished() for t in results.all_trials[last_gain + 1 :])
        base, per_parameter = constants.PATIENCE
        patience = self._patience or max(
            base + per_parameter * len(results.trials[rows[-1]].params), last_gain
        )
        gain = " or ".join(f"{value:.3g}" for value in worthwhile)
        if waited < patience:
            wait = f"{patience - waited} more trials without a gain of {gain}"
            return Verdict(False, f"Trial {last_gain} made a worthwhile gain. Wait for {wait}.")
        stalled = f"The last {waited} trials gained less than {gain}"
        with isolated():
            state = None if (waited - patience) % every else self._state(study, results, fitted)
            if state is None:
                return Verdict(False, f"{stalled}, but no model has confirmed that none will.")
            chance = _chance_of_gain(state, worthwhile)
        stop = chance < constants.UNLIKELY
        odds = f"the most promising point has a {chance:.1%} chance of gaining that"
        return Verdict(stop, f"{stalled}, {'and' if stop else 'but'} {odds}.")

    def _state(self, study: Study, results: Results, fitted: Cache | None) -> State | None:
        """As the sampler would see it, and with the sampler's hyperparameters if it has any."""
        sampler, pins = innermost(study.sampler)
        planner, trials = getattr(sampler, "planner", Planner(Known())), results.all_trials
        distributions = planner.distributions(trials)
        try:
            if len(results.trials) < constants.FEWEST_TRIALS or not Space(distributions).names:
                return None
            state = planner.guided(*planner.state(results, distributions, pins)[:2])
        except LimitError:
            return None
        theirs = fitted or planner.caches.find(study.study_name, trials)
        learner = theirs.whole.frozen() if theirs else None
        cache = (
            Cache(learner)
            if learner
            else self._caches.take(study.study_name, trials, trials[-1].number)
        )
        return prepared(replace(state, cache=cache))


def _last_gain(f: Array, worthwhile: Array) -> int:
    """The last row that was worthwhile better than each earlier such row, in some objective."""
    gains = [0]
    for i in range(1, len(f)):
        if (f[i] < f[gains] - worthwhile).any(axis=1).all():
            gains.append(i)
    return gains[-1]


def _chance_of_gain(state: State, worthwhile: Array) -> float:
    """The best candidate's probability of entering a filter that demands ``worthwhile`` more."""
    if not state.denoised_entries(state.global_model.noise).feasible:
        return 1.0
    scales = np.abs(state.observations.units[1, : len(worthwhile)])
    step = take_step(state, state.whole_space, worthwhile / scales)
    return 0.0 if state.tried.repeats(step.point[None])[0] else step.probability
