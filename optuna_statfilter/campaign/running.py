"""Keep a campaign's command running on several workers, until it has enough trials."""

from __future__ import annotations

import os
import socket
import time
from collections.abc import Callable

import optuna
from optuna.trial import FrozenTrial, TrialState

from optuna_statfilter.campaign.description import Campaign, CampaignError
from optuna_statfilter.campaign.process import Failure, Process
from optuna_statfilter.campaign.studies import record, suggest
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.answer import find_answer
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.storage import all_trials, slot_of, worker_of, write_worker

FIRST_FAILURES = 5  # with no success, after which the command is taken to be broken
_HEARTBEAT, _SILENCE = 30, 600  # seconds between a worker's signs of life, and until it is gone
_POLL = 0.02  # seconds
_REST = 10  # times the cost of naming the best trial, before it is named anew


class Runner:
    """Runs the trials of ``study``, and tells ``say`` of each."""

    def __init__(self, campaign: Campaign, study: optuna.Study, say: Callable[[str], None]) -> None:
        self._campaign, self._study, self._say = campaign, study, say
        self._running: dict[optuna.Trial, Process] = {}
        self._causes: list[str] = []
        self._best, self._best_due, self._beat_due = "", 0.0, 0.0

    def run(self, trials: int, workers: int) -> None:
        """Go on until the study has ``trials``. Any that is cut short runs again the next time."""
        try:
            while True:
                while len(self._running) < workers and (trial := self._next(trials)):
                    self._start(trial)
                if not self._running:
                    return
                while not (over := [t for t, p in self._running.items() if p.is_over()]):
                    self._beat()
                    time.sleep(_POLL)
                causes = [self._finish(trial) for trial in over]
                for trial, cause in zip(over, causes, strict=True):
                    self._report(trial, cause, trials)
        finally:
            for process in self._running.values():
                process.stop()

    def _next(self, wanted: int) -> optuna.Trial | None:
        trials, own = all_trials(self._study), {trial.number for trial in self._running}
        for trial in trials:
            if trial.state == TrialState.RUNNING and trial.number not in own and _abandoned(trial):
                return optuna.Trial(self._study, slot_of(self._study, trial).trial_id)
        started = sum(trial.state != TrialState.WAITING for trial in trials)
        return self._study.ask() if started < wanted else None

    def _start(self, trial: optuna.Trial) -> None:
        self._sign(trial)
        params = suggest(trial, self._campaign.parameters)
        stem = self._campaign.path.with_suffix(".output") / f"trial-{trial.number}"
        self._running[trial] = Process(self._campaign, params, stem)

    def _sign(self, trial: optuna.Trial) -> None:
        write_worker(slot_of(self._study, trial), socket.gethostname(), os.getpid(), time.time())

    def _beat(self) -> None:
        if time.monotonic() > self._beat_due:
            self._beat_due = time.monotonic() + _HEARTBEAT
            for trial in self._running:
                self._sign(trial)

    def _finish(self, trial: optuna.Trial) -> str | None:
        """Store the trial's outcome, and return the cause if it failed."""
        process, results, cause = self._running.pop(trial), {}, None
        try:
            results = process.results()
        except Failure as failure:
            cause = f"{failure}. Its output is in {process.files[0]} and {process.files[1].suffix}"
        # After a long silence of ours, another worker may have run it again.
        if not slot_of(self._study, trial).read().state.is_finished():
            if cause:
                trial.set_user_attr("failure", cause)
            record(self._campaign, trial, results, failed=bool(cause))
        return cause

    def _report(self, trial: optuna.Trial, cause: str | None, wanted: int) -> None:
        trials = all_trials(self._study)
        done = f"[{sum(t.state.is_finished() for t in trials)}/{wanted}] Trial {trial.number}"
        if cause is None:
            self._say(f"{done}: {self._values(trials[trial.number])}. {self._answer()}")
            return
        self._say(f"{done} failed: {cause}.")
        self._causes.append(cause)
        never = not any(t.state == TrialState.COMPLETE for t in trials)
        if never and len(self._causes) >= min(FIRST_FAILURES, wanted):
            raise CampaignError(
                f"All {len(self._causes)} trials so far failed. In the last, {cause}."
            )

    def _values(self, trial: FrozenTrial) -> str:
        pairs = zip(self._campaign.objectives, trial.values or (), strict=False)
        return ", ".join(f"{name}={value:.6g}" for name, value in pairs)

    def _answer(self) -> str:
        if (start := time.monotonic()) >= self._best_due:
            best = find_answer(results := Results(self._study), Analysis.of(results)).best
            self._best = f"The front has {len(best)} trials." if best else "No answer yet."
            if len(best) == 1:
                self._best = f"Best so far: trial {best[0].number}, {self._values(best[0])}."
            self._best_due = start + _REST * (time.monotonic() - start)
        return self._best


def _abandoned(trial: FrozenTrial) -> bool:
    """Return whether the worker that took ``trial`` is gone."""
    started = trial.datetime_start.timestamp() if trial.datetime_start else 0.0
    host, pid, seen = worker_of(trial) or (None, 0, started)
    if host == socket.gethostname():
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return True
        except PermissionError:
            pass
    # After a restart we may have the number of the process that is gone.
    return (host, pid) == (socket.gethostname(), os.getpid()) or time.time() - seen > _SILENCE
