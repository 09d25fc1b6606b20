"""The termination check, as a callback."""

from __future__ import annotations

from numbers import Integral, Real

import numpy as np
import optuna
from optuna import Study
from optuna.trial import FrozenTrial

from optuna_statfilter.problem.observations import Array
from optuna_statfilter.problem.scaling import typical_size
from optuna_statfilter.report import constants
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.runtime import isolated
from optuna_statfilter.strategies.step import take_step
from optuna_statfilter.study.results import Results

_logger = optuna.logging.get_logger(f"optuna.{__name__}")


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

    def __init__(self, *, tolerance: float = 0.002, patience: int | None = None) -> None:
        if not (isinstance(tolerance, Real) and 0 < float(tolerance) < 1):
            raise ValueError(f"tolerance must be between 0 and 1, such as 0.01, not {tolerance!r}.")
        whole = isinstance(patience, Integral) and not isinstance(patience, bool)
        if patience is not None and not (whole and patience >= 1):
            raise ValueError(
                f"patience must be None or an integer of at least 1, not {patience!r}."
            )
        self._tolerance: float = tolerance
        self._patience: int | None = patience

    def __call__(self, study: Study, trial: FrozenTrial) -> None:
        results = Results(study)
        rows = np.flatnonzero(results.feasible & np.isfinite(results.f).all(axis=1))
        if not len(rows):
            return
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
        if waited < patience or (waited - patience) % constants.CHECK_EVERY:
            return
        analysis = Analysis.of(results, with_rules=True)
        if analysis and (chance := _chance_of_gain(analysis, worthwhile)) < constants.UNLIKELY:
            gain = " or ".join(f"{value:.3g}" for value in worthwhile)
            _logger.warning(
                f"Stopping after trial {trial.number}: the last {waited} trials gained less than "
                f"{gain}, and the most promising point has a {chance:.1%} chance of gaining that."
            )
            study.stop()


def _last_gain(f: Array, worthwhile: Array) -> int:
    """The last row that was worthwhile better than each earlier such row, in some objective."""
    gains = [0]
    for i in range(1, len(f)):
        if (f[i] < f[gains] - worthwhile).any(axis=1).all():
            gains.append(i)
    return gains[-1]


def _chance_of_gain(analysis: Analysis, worthwhile: Array) -> float:
    """The best candidate's probability of entering a filter that demands ``worthwhile`` more."""
    state, k = analysis.state, len(worthwhile)
    with isolated():
        if not state.entries_without_luck(state.global_model, state.whole_space).feasible:
            return 1.0
        step = take_step(
            state, state.whole_space, worthwhile / np.abs(state.observations.units[1, :k])
        )
    return step.probability * bool(state.candidates(np.zeros_like).is_new(step.point[None])[0])
