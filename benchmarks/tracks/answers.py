"""Whether `recommend`, `predict` and the stopper can be trusted."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import field_score
import numpy as np
import optuna
from problems import SUITE

import optuna_statfilter as statfilter
from benchmarks.problems.tuning_jobs import LIVE_JOBS
from benchmarks.rivals.samplers import make_sampler
from benchmarks.tracks import recorded
from benchmarks.tracks.sequential import regrets
from benchmarks.tracks.track import Track

BUDGET, KNOWN_TRIALS, POINTS = 40, 25, 30
KINDS = ["exact", "rough but repeatable", "noisy", "noisy and rounded", "noisy pass/fail"]
PREDICTED = ["toy", "g24", "bird", "spring", "g4", "hartmann6", "tune-svm", "tune-forest"]


def optimised(objective, contender: str, seed: int, trials: int, **options) -> optuna.Study:
    study = optuna.create_study(sampler=make_sampler(contender, seed))
    study.optimize(objective, n_trials=trials, **options)
    return study


def _random_study(kind: str, contender: str, seed: int) -> tuple[optuna.Study, list[bool]]:
    """A bowl behind a curved wall in 2 to 4 dimensions, and whether each trial truly meets it."""
    rng, truth = np.random.default_rng([seed, KINDS.index(kind)]), []
    d, sd = rng.integers(2, 5), np.exp(rng.uniform(np.log(0.005), np.log(0.1)))
    centre, weights, bend = rng.uniform(0.1, 0.35, d), rng.uniform(0.5, 1.5, d), rng.random()
    ripple, step = rng.uniform(20, 80, (3, d)), sd * rng.choice([0.02, 0.2, 1])

    def objective(trial: optuna.Trial) -> float:
        x = np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(d)])
        c = 2 * weights @ (0.45 - x) / d + 0.2 * bend * np.sin(4 * x[0] * x[1])
        if kind == "rough but repeatable":
            c += sd * np.sin(ripple @ x).sum()
        truth.append(c <= 0)
        c += rng.normal(0, sd) * kind.startswith("noisy")
        reported = {"noisy and rounded": round(c / step), "noisy pass/fail": c > 0}.get(kind, c)
        trial.set_constraint("c", reported)
        return np.square(x - centre).sum()

    return optimised(objective, contender, seed, BUDGET), truth


def _claim(kind: str, contender: str, seed: int) -> list[float]:
    """The probability claimed, whether it is so, whether `best_trial` is, and if they agree."""
    study, truth = _random_study(kind, contender, seed)
    try:
        found = statfilter.recommend(study)
    except ValueError:
        return [np.nan] * 4
    best = study.best_trial
    return [
        found.probability_feasible,
        truth[found.trial.number],
        truth[best.number],
        found.trial == best,
    ]


def _keeps_the_best(name: str, contender: str, seed: int) -> list[float]:
    problem = LIVE_JOBS[name]()
    study = optimised(problem.objective, contender, seed, problem.budget)
    return [statfilter.recommend(study).trial.value <= study.best_value]


def _coverage(name: str, contender: str, seed: int) -> list[float]:
    """The share of intervals that hold the value, at random points and at the study's next ones."""
    objective = SUITE[name]().objective
    longer = optimised(objective, contender, seed, KNOWN_TRIALS + 10).trials
    (study := optuna.create_study()).add_trials(longer[:KNOWN_TRIALS])

    def share(trials: list[optuna.trial.FrozenTrial]) -> float:
        pairs = []
        for trial in trials:
            found = statfilter.predict(study, trial.params)
            pairs.append((found.values[0], trial.value))
            pairs += [(found.constraints[name], c) for name, c in trial.constraints.items()]
        return np.mean([estimate.low <= value <= estimate.high for estimate, value in pairs])

    return [
        share(optimised(objective, "random", seed, POINTS).trials),
        share(longer[KNOWN_TRIALS:]),
    ]


def _stopped(name: str, contender: str, seed: int) -> list[float]:
    """The share of trials saved, and the regret then and at the end of the full run."""
    problem = SUITE[name]()
    problem = replace(problem, budget=3 * problem.budget)
    callbacks = [statfilter.FilterStopper()]
    study = optimised(problem.objective, contender, seed, problem.budget, callbacks=callbacks)
    used = len(study.trials)
    # A solved problem has nothing left to find.
    if regrets(study.trials, problem)[-1] > 1e-4:
        study.optimize(problem.objective, n_trials=problem.budget - used)
    found = regrets(study.trials, problem)
    return [1 - used / problem.budget, found[used - 1], found[-1]]


def _field_study(track: str, name: str, contender: str, seed: int) -> optuna.Study:
    job = recorded.JOBS[name]
    seed = 1000 * seed + job.variant
    noisy = partial(field_score.noisy, job, np.random.default_rng(seed))
    objective = noisy if track == "noisy" else partial(field_score.wide, job)
    return optimised(objective, contender, seed, field_score.TRACKS[track].budget)


def _holds_the_truth(name: str, contender: str, seed: int) -> list[float]:
    """Whether the answer's interval holds its mean over training seeds, at each third."""
    trials, held = _field_study("noisy", name, contender, seed).trials, []
    for count in (20, 40, 60):
        (study := optuna.create_study()).add_trials(trials[:count])
        found = statfilter.recommend(study)
        held.append(found.values[0].low <= found.trial.user_attrs["truth"] <= found.values[0].high)
    return held


def _claims_a_gain(budget: str, contender: str, seed: int) -> list[float]:
    rng, names = np.random.default_rng(seed), [f"x{i}" for i in range(1 + seed % 5)]

    def objective(trial: optuna.Trial) -> float:
        return 0 * sum(trial.suggest_float(name, 0, 1) for name in names) + rng.normal()

    study = optimised(objective, contender, seed, int(budget))
    return [statfilter.summarize(study, baseline=0).gain.clear]


def _ranks(name: str, contender: str, seed: int) -> list[float]:
    """For ours and each of Optuna's evaluators, how often a real parameter outranks an idle one."""
    study, shares = _field_study("wide", name, contender, seed), []
    always = set.intersection(*(set(trial.params) for trial in study.trials))
    idle = {name for name in always if name.startswith(("option_", "count_", "mode_"))}
    for evaluator in (
        statfilter.StatFilterImportanceEvaluator(),
        optuna.importance.PedAnovaImportanceEvaluator(),
        optuna.importance.FanovaImportanceEvaluator(seed=0),
        optuna.importance.MeanDecreaseImpurityImportanceEvaluator(seed=0),
    ):
        found = optuna.importance.get_param_importances(study, evaluator=evaluator)
        signs = [np.sign(found[a] - found[b]) for a in always - idle for b in idle]
        shares.append((1 + np.mean(signs)) / 2)
    return shares


_NOISY, _WIDE = (recorded.TRACKS[name].problems for name in ("noisy", "wide"))
TRACKS = {
    "truth": Track("The answer's interval", _holds_the_truth, _NOISY, range(1, 3)),
    "luck": Track("Gains on pure noise", _claims_a_gain, ["10", "20", "40"], range(100, 120)),
    "importance": Track("Idle parameters", _ranks, recorded.first(6, _WIDE), range(1, 2)),
    "calibration": Track("Calibration of `recommend`", _claim, KINDS, range(40)),
    "repeatable": Track("`recommend` on rough jobs", _keeps_the_best, list(LIVE_JOBS), range(5)),
    "coverage": Track("The intervals of `predict`", _coverage, PREDICTED, range(2)),
    "stopper": Track("`FilterStopper`", _stopped, list(SUITE), range(2)),
}
