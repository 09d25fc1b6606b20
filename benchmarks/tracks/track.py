"""What a track is, and the ways in which curves of regret become savings."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import geometric_mean

import hpo_score
import numpy as np
import score

from benchmarks.results import Job, Store
from benchmarks.rivals.samplers import OURS

# By problem: ours are (seeds, steps), and the rivals' are (rivals, seeds, steps).
Curves = Mapping[str, Sequence]
Savings = dict[str, float | list[float]]  # by problem; or by family, with one for each seed
Scoring = Callable[[Curves, Curves], Savings]


def overall(savings: Savings) -> float:
    """Return the geometric mean over problems or families, averaged over any seeds."""
    return float(np.exp(np.log(list(savings.values())).mean(axis=0)).mean())


def by_problem(ours: Curves, rivals: Curves) -> Savings:
    """Return each problem's saving, from median curves, over the best rival at every trial."""

    def best(name: str) -> np.ndarray:
        return np.min([np.median(curves, axis=0) for curves in rivals[name]], axis=0)

    return {name: score.saving(np.median(ours[name], axis=0), best(name)) for name in ours}


def by_family(ours: Curves, rivals: Curves) -> Savings:
    """Return each family's saving with each seed, from the mean log regret of its jobs."""
    savings = {}
    for family in dict.fromkeys(name.split("/")[0] for name in ours):
        names = [name for name in ours if name.startswith(f"{family}/")]
        theirs = np.log([rivals[name] for name in names]).mean(axis=2).swapaxes(0, 1)
        seeds = np.log([ours[name] for name in names]).swapaxes(0, 1)
        savings[family] = [hpo_score.saving(seed, theirs) for seed in seeds]
    return savings


def by_regret(ours: Curves, rivals: Curves) -> Savings:
    """Return the best rival's regret over ours, as geometric means over seeds and rounds."""
    return {
        name: min(map(_geometric, rivals[name])) / _geometric(curves)
        for name, curves in ours.items()
    }


def _geometric(curves: Sequence) -> float:
    return geometric_mean(np.ravel(curves))


@dataclass(frozen=True)
class Track:
    """Problems that are run in one way.

    Attributes:
        run: From a problem, a contender and a seed to the values of a `Result`.
        seeds: Those of the published page.
        scoring: None unless the values are curves of regret.
        recorded: Gives a rival's curves ``(seeds, steps)`` from a yardstick, or None to run it.
        panel: The problems that `compare` runs by default, each with one seed.
        contenders: Ours that the page needs.
        timed: Whether nothing may run beside it.
    """

    title: str
    run: Callable[[str, str, int], Sequence[float]]
    problems: Sequence[str]
    seeds: Sequence[int]
    scoring: Scoring | None = None
    rivals: Sequence[str] = ()
    rival_seeds: Sequence[int] = range(3)
    recorded: Callable[[str, str], np.ndarray | None] = lambda problem, rival: None
    panel: Sequence[str] = ()
    contenders: Sequence[str] = (OURS,)
    timed: bool = False

    def jobs(self, name: str) -> list[Job]:
        """Return all runs that the page needs."""
        runs = list(product(self.problems, self.contenders, self.seeds))
        for problem, rival in product(self.problems, self.rivals):
            if self.recorded(problem, rival) is None:
                runs += [(problem, rival, seed) for seed in self.rival_seeds]
        return [Job(name, *run) for run in runs]

    def rival_curves(self, name: str, store: Store, problems: Sequence[str]) -> Curves:
        """Return the rivals' curves with every seed in ``store``; KeyError if it has too few."""

        def curves(problem: str, rival: str) -> np.ndarray:
            if (found := self.recorded(problem, rival)) is not None:
                return found
            seeds = {job.seed for job in store if job[:3] == (name, problem, rival)}
            return store.values_of(name, problem, rival, sorted(seeds | set(self.rival_seeds)))

        return {problem: [curves(problem, rival) for rival in self.rivals] for problem in problems}
