"""The Optuna pruner, and its counterpart for several objectives."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from optuna import Study
from optuna.pruners import BasePruner
from optuna.trial import FrozenTrial, Trial, TrialState

from optuna_statfilter.problem.feasibility import excess
from optuna_statfilter.study import constants
from optuna_statfilter.study.identity import PerStudy
from optuna_statfilter.study.known import Known
from optuna_statfilter.study.pruning import reports_of
from optuna_statfilter.study.results import Results, signs_of
from optuna_statfilter.study.standings import Standings
from optuna_statfilter.study.storage import (
    all_trials,
    audited_steps,
    earlier_attempts,
    measurements,
    slot_of,
    study_records,
    write_audit,
)

_LOCK = threading.Lock()  # threads share a view, which is not replaced in one step
_ENDED = TrialState.COMPLETE, TrialState.PRUNED


class StatFilterPruner(BasePruner):
    """Stop a trial once its chance of ending acceptable to the filter does not pay for the rest.

    A trial that has set a violated constraint is pruned at once, unless the sampler has slack for
    it or it was given with a ``step``. Otherwise its final values are forecast from its parameters
    and its curves, and compared with the best feasible trials. A few trials that would be pruned
    run to the end, to test the forecast. It works with any sampler, and `StatFilterSampler` learns
    from the same forecasts.

    Example:
        >>> optuna.create_study(sampler=StatFilterSampler(), pruner=StatFilterPruner())
    """

    def __init__(self) -> None:
        self._views: PerStudy[_View] = PerStudy(_View)

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        trials = all_trials(study)
        measured = measurements(trial, trials if earlier_attempts(trial) else ())
        slack = Known.of(study.sampler).slack
        beyond = {n: float(excess(*m[:3])) for n, m in measured.items() if m.step is None}
        beyond = {name: c for name, c in beyond.items() if c > 0}
        if any(c > slack.get(name, 0) for name, c in beyond.items()):
            return True
        if not (reports := reports_of(trial, signs_of(study))):
            return False
        allowed = {name: slack.get(name, 0.0) for name in reports if isinstance(name, str)} | beyond
        limits = {name: (m.at_most, m.at_least) for name, m in measured.items() if m.declared}
        with _LOCK, np.errstate(all="ignore"):
            view = self._views.take(study.study_name, trials, trial.number)
            standings = view.current(study, trials, trial.number, limits)
            if diverged := [key for key, own in reports.items() if own.diverged]:
                return any(standings.is_lost(key, reports[key]) for key in diverged)
            if audited_steps(trial):
                return False
            found = standings.prospects(trial, reports, allowed, view.stalled)
            if not (found and found.chance < constants.WORTH_A_TRAINING * found.cost):
                return False
            # Pruning alone would never find out that a forecast is wrong.
            view.risk += found.chance * min(1, max(f.sd[0] for f in found.forecasts.values()))
            due = view.audited <= constants.AUDIT_SHARE * view.total
            if view.risk >= constants.AUDIT_RISK or due and standings.is_untested(found.forecasts):
                write_audit(slot_of(study, trial), found.steps_left)
                view.risk, view.audited = 0.0, view.audited + found.steps_left
                return False
            return True


def should_prune(trial: Trial) -> bool:
    """Return whether the filter is unlikely to accept ``trial``, with any number of objectives.

    This is ``trial.should_prune()`` with `StatFilterPruner`, whatever pruner the study has.

    Example:
        >>> report_values(trial, [loss, latency], epoch)
        >>> if should_prune(trial):
        ...     raise optuna.TrialPruned
    """
    if not isinstance(trial, Trial):
        return trial.should_prune()
    pruner = trial.study.pruner if isinstance(trial.study.pruner, StatFilterPruner) else _ANY_STUDY
    return pruner.prune(trial.study, slot_of(trial.study, trial).read())


@dataclass
class _View:
    """The standings of one study. They are made again once they may have changed enough."""

    standings: Standings | None = None
    asked: object = None
    basis: object = None
    counted: Counter[TrialState] = field(default_factory=Counter)
    missed: int = 0  # reports that other trials have probably made since
    total: int = 0  # reports of all trials
    audited: int = 0  # of those, or still to come, in audits
    risk: float = 0.0  # see `AUDIT_RISK`
    moved: dict[int, tuple[int, int]] = field(default_factory=dict)
    stalled: list[int] = field(default_factory=list)

    def current(
        self, study: Study, trials: Sequence[FrozenTrial], number: int, limits: object
    ) -> Standings:
        """Return the standings for trial ``number``, which has declared these ``limits``."""
        basis, each = self.basis, [trial.state for trial in trials]
        states = Counter({state: each.count(state) for state in (*_ENDED, TrialState.RUNNING)})
        if (number, limits) != self.asked:
            self.asked, self.basis = (number, limits), (limits, len(study_records(study).revisions))
        self.missed += states[TrialState.RUNNING] - 1
        completed, pruned = (states[state] - self.counted[state] for state in _ENDED)
        # A lower bar could only prune more, so an old one is safe for a while.
        stale = (
            completed > constants.STALE_SHARE * states[TrialState.COMPLETE]
            or pruned > constants.STALE_PRUNED * states[TrialState.PRUNED]
            or self.missed > constants.STALE_SHARE * self.total
        )
        if self.standings is None or stale or basis != self.basis:
            self.standings = Standings(Results(study, trials, with_running=True))
            self.risk *= not completed
            self.counted, self.missed = states, 0
            self.audited = sum(map(audited_steps, trials))
            self._follow_running(trials, self.standings.counts)
        return self.standings

    def _follow_running(self, trials: Sequence[FrozenTrial], counts: Mapping[int, int]) -> None:
        """Note the running trials that have stopped reporting, as a dead worker's has."""
        self.total, before, self.moved = sum(counts.values()), self.moved, {}
        for number in (t.number for t in trials if t.state == TrialState.RUNNING):
            count, total = before.get(number, (-1, 0))
            now = counts.get(number, 0)
            self.moved[number] = now, (total if now == count else self.total)
        patience = constants.SLOWEST_WORKER * len(self.moved)
        self.stalled = [n for n, (_, total) in self.moved.items() if self.total - total > patience]


_ANY_STUDY = StatFilterPruner()
