"""Studies of the bowl behind a wall, and of other small objectives."""

import os
import pickle
from functools import cache

import numpy as np
import optuna
from optuna.distributions import FloatDistribution

from benchmarks.problems.bowl import OPTIMUM, ask, bowl, noisy_objective, objective, wall
from optuna_statfilter import StatFilterSampler

__all__ = ["OPTIMUM", "ask", "bowl", "noisy_objective", "objective", "wall"]


def seeds(usual, thorough):
    """The seeds of a test: a few, or more with `./run test --thorough`."""
    return range(thorough if os.environ.get("THOROUGH_TESTS") else usual)


SEEDS = seeds(1, 3)


def run(function=objective, n_trials=40, seed=0, study=None, until=None, **options):
    """``until`` takes the study, and ends it early by returning True."""
    study = optuna.create_study(sampler=StatFilterSampler(seed=seed, **options), **(study or {}))
    callbacks = [lambda study, _: until(study) and study.stop()] if until else []
    study.optimize(function, n_trials=n_trials, catch=(RuntimeError,), callbacks=callbacks)
    return study


@cache
def _snapshots(function, seed):
    return [pickle.dumps(run(function, 0, seed))]


def finished(function=objective, n_trials=40, seed=0):
    """A copy of what `run` gives, with its sampler. Tests share the cost of the trials."""
    snapshots = _snapshots(function, seed)
    pickle.loads(snapshots[-1]).optimize(
        function,
        n_trials=max(n_trials + 1 - len(snapshots), 0),
        catch=(RuntimeError,),
        callbacks=[lambda study, _: snapshots.append(pickle.dumps(study))],
    )
    return pickle.loads(snapshots[n_trials])


def by_chance(function, n_trials, seed=0, **options):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed), **options)
    study.optimize(function, n_trials=n_trials)
    return study


def around_the_optimum(function, seed):
    """Forty trials as a search leaves them, without the cost of the search."""
    rng, study = np.random.default_rng(seed), by_chance(function, 8, seed)
    for x, y in rng.normal(0.43, 0.06, (32, 2)):
        study.enqueue_trial({"x": x, "y": y})
    study.optimize(function, n_trials=32)
    return study


def reloaded(study, **options):
    return optuna.load_study(study_name=study.study_name, storage=study._storage, **options)


def points(trials):
    return np.array([[trial.params["x"], trial.params["y"]] for trial in trials]).reshape(-1, 2)


def regret(study):
    """Of the best completed trial that is truly feasible."""
    x, y = points(study.get_trials(False, [optuna.trial.TrialState.COMPLETE])).T
    return np.where(wall(x, y) <= 1e-12, bowl(x, y), np.inf).min(initial=np.inf) - OPTIMUM


def best_value(study):
    """Of the trials that met what they reported; infinite while there is none."""
    return min((trial.value for trial in study.best_trials), default=np.inf)


def assert_reaches(goal, function, n_trials=40, measure=regret, worst=np.inf, after=0, **options):
    """Assert that ``measure`` ends below ``goal``, in the median over seeds. Returns the studies.

    Each study ends once it is there. Rounding differs between processors, and sends a seed's
    search another way, so where one seed stands in for three and misses, all three decide.

    Args:
        worst: A bound for every seed.
        after: The fewest trials, for an objective whose trouble comes late.
    """

    def until(study):
        return len(study.get_trials(False)) >= after and measure(study) < goal

    studies = [run(function, n_trials, seed, until=until, **options) for seed in SEEDS]
    if not measure(studies[0]) < goal:
        studies += [
            run(function, n_trials, s, until=until, **options) for s in range(len(SEEDS), 3)
        ]
    found = [measure(study) for study in studies]
    assert np.median(found) < goal and max(found) <= worst, found
    return studies


def distinct(trials):
    return len({tuple(sorted(trial.params.items())) for trial in trials})


def cube(count, low=0.0, high=1.0):
    return {f"x{i:02}": FloatDistribution(low, high) for i in range(count)}


def vector(trial, space):
    return np.array([trial.suggest_float(name, d.low, d.high) for name, d in space.items()])
