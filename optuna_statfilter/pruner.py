"""The Optuna pruner."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from optuna import Study
from optuna.pruners import BasePruner
from optuna.trial import FrozenTrial, TrialState

from optuna_statfilter.problem.curves import CurveModel
from optuna_statfilter.problem.feasibility import excess
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.study import constants
from optuna_statfilter.study.identity import PerStudy
from optuna_statfilter.study.known import Known
from optuna_statfilter.study.pruning import curve_model, curve_of, has_diverged
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.storage import (
    all_trials,
    earlier_attempts,
    measurements,
    study_records,
)

_LOCK = threading.Lock()  # threads share a view, which is not replaced in one step
_ENDED = TrialState.COMPLETE, TrialState.PRUNED


class StatFilterPruner(BasePruner):
    """Stop a trial once its chance of ending acceptable to the filter does not pay for the rest.

    A trial that has set a violated constraint is pruned at once, unless the sampler has slack for
    it. Otherwise it is compared with the best feasible trial, by a model of how the study's
    learning curves go on. It works with any sampler, and `StatFilterSampler` learns from the same
    model how pruned trials would have ended.

    Example:
        >>> optuna.create_study(sampler=StatFilterSampler(), pruner=StatFilterPruner())
    """

    def __init__(self) -> None:
        self._views: PerStudy[_View] = PerStudy(_View)

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        measured = measurements(trial, all_trials(study) if earlier_attempts(trial) else ())
        slack = Known.of(study.sampler).slack
        beyond = {name: c for name, m in measured.items() if (c := float(excess(*m[:3]))) > 0}
        if any(c > slack.get(name, 0) for name, c in beyond.items()):
            return True
        if trial.last_step is None:
            return False
        trials = all_trials(study)
        limits = {name: (m.at_most, m.at_least) for name, m in measured.items() if m.declared}
        with _LOCK, np.errstate(all="ignore"):
            view = self._views.take(study.study_name, trials, trial.number)
            if (trial.number, limits) != view.asked:
                view.refresh(study, trials, limits)
                view.asked = trial.number, limits
            return view.is_hopeless(trial, beyond)


@dataclass
class _View:
    """What the finished trials come to. It is made again only when they may have changed it."""

    asked: object = None
    basis: object = None
    ended: frozenset[int] = frozenset()
    sign: float = 1.0
    f: Array = field(default_factory=lambda: np.empty(0))  # of the completed trials, to minimise
    c: Array = field(default_factory=lambda: np.empty((0, 0)))
    names: Sequence[str] = ()
    model: CurveModel | None = None
    recovers: bool = False  # whether a completed trial has reported NaN

    def refresh(
        self, study: Study, trials: Sequence[FrozenTrial], limits: dict[str, tuple[float, float]]
    ) -> None:
        ended = [trial for trial in trials if trial.state in _ENDED]
        news = [trial for trial in ended if trial.number not in self.ended]
        basis = limits, len(study_records(study).revisions)
        # A lower bar could only prune more, so an old one is safe for a while.
        if basis == self.basis and len(news) <= constants.STALE_SHARE * len(ended):
            return
        results = Results(study, trials)
        sign, complete = results.signs[0], results.trials[-constants.MOST_CURVES :]
        pruned = [t for t in ended if t.state == TrialState.PRUNED][-constants.MOST_CURVES :]
        self.model = curve_model([curve_of(trial, sign) for trial in [*complete, *pruned]])
        self.recovers = any(any(map(math.isnan, t.intermediate_values.values())) for t in complete)
        self.sign, self.f, self.names = sign, sign * results.f[:, 0], results.constraint_names
        self.c = results.constraints.c
        self.basis, self.ended = basis, frozenset(trial.number for trial in ended)

    def is_hopeless(self, trial: FrozenTrial, beyond: dict[str, float]) -> bool:
        """Against the best trial that is violated no more than this one, which is ``beyond``."""
        allowed = [beyond.get(name, 0) for name in self.names]
        bar = self.f[(self.c <= allowed).all(axis=1)].min(initial=np.inf)
        curve, model = curve_of(trial, self.sign), self.model
        if has_diverged(trial, self.sign):
            lost = sum(not curve or step > curve.steps[-1] for step in trial.intermediate_values)
            return not self.recovers and (model is not None or lost >= constants.LOST_REPORTS)
        if not (curve and model and model.count >= constants.FEWEST_CURVES and bar < np.inf):
            return False
        price = constants.WORTH_A_TRAINING * model.remaining(curve.steps[-1])
        return model.chance_below(curve, bar) < price and not model.may_overtake(curve)
