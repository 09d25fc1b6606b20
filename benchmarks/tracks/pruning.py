"""Whether the pruner loses the best trial on awkward curves, and what it saves there."""

from __future__ import annotations

from functools import partial

import numpy as np
import optuna
from optuna.trial import TrialState

import optuna_statfilter as statfilter
from benchmarks.problems.curves import CURVES
from benchmarks.rivals.samplers import make_sampler
from benchmarks.tracks.track import Track

TRIALS, TRAININGS, TOLERANCE = 40, 12, 0.02


def _train(name: str, trial: optuna.Trial) -> float:
    curve = CURVES[name](trial)
    trial.set_user_attr("final", curve[-1])
    for step, value in enumerate(curve, 1):
        trial.report(value, step)
        if step < len(curve) and trial.should_prune():
            raise optuna.TrialPruned
    return value


def _steps(trials: list[optuna.trial.FrozenTrial]) -> int:
    return sum(trial.last_step for trial in trials)


def _study(name: str, sampler, pruner, trials: int | None, steps: float = np.inf) -> optuna.Study:
    def stop(study: optuna.Study, trial: optuna.trial.FrozenTrial) -> None:
        if _steps(study.get_trials(deepcopy=False)) >= steps:
            study.stop()

    # Hyperband's brackets follow the study's name.
    study = optuna.create_study(study_name=name, sampler=sampler, pruner=pruner)
    study.optimize(partial(_train, name), trials, callbacks=[stop])
    return study


def _best(study: optuna.Study, steps: float = np.inf) -> float:
    spent = np.cumsum([trial.last_step for trial in study.trials])
    within = study.trials[: np.searchsorted(spent, steps, side="right")]
    return min((t.value for t in within if t.state == TrialState.COMPLETE), default=np.inf)


def _coverage(study: optuna.Study) -> float:
    """The share of pruned trials whose 90% interval holds the value that they would have had."""
    from optuna_statfilter.study.pruning import Curves
    from optuna_statfilter.study.space import Space

    trials = study.trials
    curves = Curves(trials, Space(trials[0].distributions), np.ones(1))
    if not (pruned := curves.unfinished[0]):
        return np.nan
    found = curves.models[0].forecast(list(pruned.values()))
    finals = np.array([trials[row].user_attrs["final"] for row in pruned])
    return np.mean((found.quantile(0.05) <= finals) & (finals <= found.quantile(0.95)))


def _run(name: str, contender: str, seed: int) -> list[float]:
    """What the pruner loses at equal trials, and its share of the steps; its leads at equal steps
    over no pruner and over TPE with Hyperband; and its coverage. Values are in spreads."""
    never = optuna.pruners.NopPruner()
    random = _study(name, make_sampler("random", 0), never, 200)
    spread = np.ptp(np.quantile([trial.value for trial in random.trials], [0.25, 0.75]))
    pruned = _study(name, make_sampler(contender, seed), statfilter.StatFilterPruner(), TRIALS)
    whole = _study(name, make_sampler(contender, seed), never, TRIALS)
    spent, steps = _steps(pruned.trials) / _steps(whole.trials), _steps(whole.trials[:TRAININGS])
    rival = _study(name, make_sampler("tpe", seed), optuna.pruners.HyperbandPruner(), None, steps)
    leads = [(_best(other, steps) - _best(pruned, steps)) / spread for other in (whole, rival)]
    return [(_best(pruned) - _best(whole)) / spread, spent, *leads, _coverage(pruned)]


TRACKS = {"pruning": Track("The pruner on awkward curves", _run, list(CURVES), range(5))}
