"""Random histories of a study's script, with the true limits kept outside the study.

`python tests/support/limit_scripts.py FIRST LAST` checks those seeds, and prints any that fail.
"""

import gc
import json
import re
import sys
import tempfile
import traceback
import warnings
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from wsgiref.util import setup_testing_defaults

import numpy as np
import optuna
from optuna.storages import RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from optuna_statfilter import (
    StatFilterSampler,
    constrain,
    recommend,
    revise_constraint,
    summarize,
    tradeoff,
)
from optuna_statfilter.dashboard.server import create_app

PARENTS = {"card": [16, 40, 80], "cards": [1, 2, 3], "packed": [False, True]}


@dataclass(frozen=True)
class Version:
    """One state of the script. The limit is ``scale`` times a share that the parents decide."""

    scale: float
    plain: bool = False
    rule: float | None = None


class Script:
    """A study whose objective gains from more memory, and the history of its limit."""

    def __init__(self, seed, folder):
        self.rng = rng = np.random.default_rng(seed)
        self.seed, self.side = seed, rng.choice([1, -1])
        self.parents = list(rng.permutation(list(PARENTS))[: rng.choice(4, p=[0.55, *[0.15] * 3])])
        cells = product(*(PARENTS[name] for name in self.parents))
        self.shares = {cell: round(rng.uniform(0.3, 1), 2) for cell in cells}
        self.per_trial = bool(self.parents) if rng.random() < 0.4 else None
        self.sampler = rng.choice(["ours", "tpe", "random"], p=[0.2, 0.4, 0.4])
        self.ruled = self.sampler == "ours" and rng.random() < 0.5
        self.file = str(Path(folder) / str(rng.choice(["study.db", "study.journal"])))
        self.mishaps = rng.random() < 0.5
        self.calls = []  # (the trial's number, its parameters, the version), in order of time
        self.measured = {}  # by the number of a completed trial
        self.reader = self.storage()

    def storage(self):
        if self.file.endswith(".db"):
            made = Path(self.file).exists()
            options = {"skip_compatibility_check": made, "skip_table_creation": made}
            return optuna.storages.get_storage(RDBStorage(f"sqlite:///{self.file}", **options))
        return JournalStorage(JournalFileBackend(self.file))

    def start(self, version):
        """A new worker, as after a restart."""
        seed = int(self.rng.integers(2**31))
        rules = {"rule": lambda p: p["y"] - version.rule} if version.rule else None
        sampler = {
            "ours": lambda: StatFilterSampler(seed=seed, known_constraints=rules),
            "tpe": lambda: optuna.samplers.TPESampler(seed=seed, n_startup_trials=4),
            "random": lambda: optuna.samplers.RandomSampler(seed),
        }[self.sampler]()
        return optuna.create_study(
            study_name="s", storage=self.storage(), sampler=sampler, load_if_exists=True
        )

    def limit(self, version, params):
        return version.scale * self.shares[self.cell(params)]

    def cell(self, params):
        return tuple(params[name] for name in self.parents)

    def trial(self, study, version):
        self.last_worker = version
        trial, luck = study.ask(), self.rng.random() if self.mishaps else 1
        trial.suggest_categorical("card", PARENTS["card"]), trial.suggest_int("cards", 1, 3)
        trial.suggest_categorical("packed", PARENTS["packed"])
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        number, params = trial.number, trial.params
        if luck < 0.08:  # it measures, and dies; a heartbeat retries it
            self.report(trial, version, params, x + self.rng.choice([-5, 5]))
            dead = study.tell(trial, state=TrialState.FAIL)
            optuna.storages.RetryHeartbeatStaleTrialCallback()(study, dead)
            self.trial(study, version)
            return
        if luck < 0.12 and not version.plain:  # told through a copy of the trial
            trial = study.trials[number]
        # Two versions would be two processes, each of which sees only its own study.
        named = {"study": study} if self.overlap and isinstance(trial, FrozenTrial) else {}
        if not 0.2 <= luck < 0.25:  # or else it forgets to
            self.report(trial, version, params, x, **named)
            self.measured[number] = version
        constrain(trial, "y", y, at_most=0.95, **named)
        study.tell(number, -x - 0.3 * y + params["card"] / 1000 + params["cards"] / 50)

    def report(self, trial, version, params, memory, **options):
        limit = self.limit(version, params)
        self.calls.append((trial.number, params, version))
        if version.plain:
            trial.set_constraint("memory", 10 * (memory - limit))
            return
        options["at_most" if self.side > 0 else "at_least"] = self.side * limit
        if self.per_trial is not None:
            options["per_trial"] = self.per_trial
        constrain(trial, "memory", self.side * memory, **options)

    def phases(self):
        """Run the study, and yield after each phase."""
        rng = self.rng
        rule = round(rng.uniform(0.4, 0.9), 2) if self.ruled else None
        versions = [Version(round(rng.uniform(0.6, 1), 2), rng.random() < 0.2, rule)]
        study = self.start(versions[0])
        for phase in range(rng.integers(2, 5)):
            old, version, count = (study, versions[-1]), versions[-1], rng.integers(10)
            event = rng.choice(["restart", "edit", "restore", "overlap"]) if phase else "start"
            if event in ("edit", "overlap"):
                rule = round(rng.uniform(0.4, 0.9), 2) if self.ruled else None
                version = Version(round(rng.uniform(0.4, 1), 3), False, rule)
            elif event == "restore":
                version = replace(versions[rng.integers(len(versions))], plain=False)
            if phase and self.ruled and event != "overlap" and rng.random() < 0.3:
                revise_constraint(study, "rule", drop=True)
            if phase and (self.ruled or event != "edit" or rng.random() < 0.5):
                study = self.start(version)
            versions.append(version)
            self.phase_start, self.overlap = len(self.calls), event == "overlap"
            self.trial(study, version)
            for _ in range(count):
                worker = old if event == "overlap" and rng.random() < 0.5 else (study, version)
                self.trial(*worker)
            self.version = version
            yield

    def true_limit(self, trial):
        """Today's limit for that trial, as far as the study can show it.

        A limit that follows the parameters is the trial's own if the user said so. Otherwise an
        edit holds wherever a trial has since declared it for the same values of the parents.
        """
        own = self.measured[trial.number]
        if self.per_trial and not own.plain:
            return self.limit(own, trial.params)
        shown = [v for _, p, v in self.calls if self.cell(p) == self.cell(trial.params)]
        return self.limit(self.version if self.version in shown else own, trial.params)

    def breaks(self, trial, but=None):
        """The true limits that ``trial`` breaks, or did not measure."""
        x, y = trial.params["x"], trial.params["y"]
        met = {
            "memory": trial.number in self.measured and x <= self.true_limit(trial),
            "y": y <= 0.95,
            "rule": not self.ruled or y <= self.version.rule,
        }
        return [name for name in met if not met[name] and name != but]

    def declared(self):
        return {number for number, version in self.measured.items() if not version.plain}

    def has_shown_its_limit(self):
        """Whether a trial of this phase's version has measured, without which nothing can tell."""
        return self.version in [version for *_, version in self.calls[self.phase_start :]]

    def is_settled(self):
        """Whether the user declared the reading, and no outdated worker has reported since."""
        current = self.calls[-1][2] == self.version == self.last_worker
        return self.per_trial is not None and current and not self.version.plain


def fetch(app, path):
    request = {"PATH_INFO": path}
    setup_testing_defaults(request)
    return json.loads(b"".join(app(request, lambda *_: None)))


def answer(study, **options):
    try:
        return [recommend(study, **options).trial]
    except ValueError as error:
        assert "comes nearest" in str(error)
        return []


def check(seed, folder):
    """Assert that nothing names a trial that breaks a true limit. Returns the count of answers."""
    script, answers = Script(seed, folder), 0
    for _ in script.phases():
        study = optuna.load_study(study_name="s", storage=script.reader)
        if not script.has_shown_its_limit():
            continue
        # The measurements are exact, so no guess at noise may hide a wrong reading.
        answers += len(named := answer(study, noisy=False))
        assert not any(map(script.breaks, named)), f"recommend names trial {named[0].number}"
        for trial in tradeoff(study, "y"):
            assert not script.breaks(trial, but="y"), f"tradeoff names trial {trial.number}"
        if script.is_settled():
            declared = [t for t in study.trials if t.number in script.declared()]
            values = sorted(trial.value for trial in declared if not script.breaks(trial))
            assert [trial.value for trial in named] == values[:1], "the answer is not the best"
    if not script.has_shown_its_limit():
        return answers

    named, summary, trials = answer(study), summarize(study), study.trials
    assert not any(map(script.breaks, named)), f"by default, recommend names {named[0].number}"
    assert summary.best == named
    page = fetch(create_app(script.reader), f"/statfilter/{study._study_id}/answer")
    for text in (str(summary), page["html"]):
        assert re.findall(r"Best feasible trial (\d+)", text) == [str(t.number) for t in named]
    for number in (int(n) for n, mark in page["marks"].items() if mark == "feasible"):
        assert not script.breaks(trials[number]), f"the dashboard marks trial {number} feasible"
    return answers


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    gc.freeze()  # or each search for an open study would scan all that torch imported
    seeds, failed, answers = range(int(sys.argv[1]), int(sys.argv[2]) + 1), [], 0
    for seed in seeds:
        print(seed, end="\r", file=sys.stderr, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            try:
                answers += check(seed, folder)
            except Exception:
                failed.append(seed)
                print(seed, *traceback.format_exc().splitlines()[-4:], flush=True)
    print(f"{len(failed)} of {len(seeds)} scripts failed; the others gave {answers} answers")
    sys.exit(bool(failed))
