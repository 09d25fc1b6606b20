"""How near the search comes to the acquisition's maximum."""

from __future__ import annotations

from unittest import mock

import numpy as np
import optuna

import runs
from contenders import OURS
from optuna_statfilter import StatFilterSampler
from optuna_statfilter.optim.candidates import Candidates
from optuna_statfilter.optim.search import Search
from timing import make_objective
from tuning_yardstick import FAMILIES, JOBS

REPEATS, CHECKED = 100, (8, 16, 24, 32)
MIXED = "20 mixed parameters"


def shortfalls(name: str, sampler: str, seed: int) -> list[float]:
    """At each checked trial, the log score by which many searches together beat the one."""
    jobs = [job for job in JOBS.values() if job.family == name]
    study, found = optuna.create_study(sampler=StatFilterSampler(seed=seed)), {}

    class Repeated(Search):
        def __init__(self, candidates: Candidates, *arguments) -> None:
            super().__init__(candidates, *arguments)
            self.arguments = arguments

        def run(self, *starts) -> np.ndarray:
            solutions, own = super().run(*starts), self._candidates
            if (number := len(study.trials) - 1) in CHECKED:
                scores = [own.best()[1]]
                for rng in np.random.default_rng(number).spawn(REPEATS - 1):
                    other = Candidates(own.score, own.domain, own.tried, rng)
                    Search(other, *self.arguments).run(*starts)
                    scores.append(other.best()[1])
                found[number] = max(scores) - scores[0]
            return solutions

    with mock.patch("optuna_statfilter.strategies.step.Search", Repeated):
        study.optimize(jobs[seed] if jobs else make_objective(20, 2, True), max(CHECKED) + 1)
    return list(found.values())


def section() -> str:
    names, rows = [*FAMILIES, MIXED], []
    results = runs.run("tuning", shortfalls, names, [OURS], range(4))
    for name in names:
        shares = np.exp(-np.concatenate([gaps for job, gaps in results.items() if job[0] == name]))
        rows.append([name, *(f"{s:.0%}" for s in np.quantile(shares, [0.5, 0.25, 0]))])
    return f"""### The search for the next point

The score of the point that the search finds, as a share of the best in {REPEATS} searches of the
same model. Each row has four studies, checked at trials {", ".join(map(str, CHECKED))}.

{runs.table(["Space", "Median", "Lower quartile", "Worst"], rows)}"""
