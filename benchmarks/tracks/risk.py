"""How often trials truly break a limit under `risk`, and what that care costs."""

from __future__ import annotations

from itertools import product

import numpy as np
import optuna
from batch_score import BATCH, NOISE

import optuna_statfilter as statfilter
from benchmarks.tracks.sequential import PROBLEMS
from benchmarks.tracks.track import Track

RISK, BUDGET, REGRET_FLOOR = 0.05, 32, 0.01
NAMES = [
    *("toy", "g24", "bird", "g4", "hartmann6", "spring", "two-bar-truss", "three-bar-truss"),
    *("tubular-column", "i-beam", "gas-pipeline", "concrete-beam"),
]
CONDITIONS = [" ".join(pair) for pair in product(("exact", "noisy"), ("alone", "batches"))]


def _outputs(trial: optuna.trial.FrozenTrial) -> list[float]:
    return [trial.value, *trial.constraints.values()]


def _campaign(name: str, sampler, sds: np.ndarray, batch: int, trials: int, rng):
    """Return the true outputs of a study that sees them with noise, and the row of its answer."""
    study, twin = optuna.create_study(sampler=sampler), optuna.create_study()
    objective = PROBLEMS[name]().objective
    twin.optimize(objective, 1)
    for _ in range(trials // batch):
        for trial in [study.ask(twin.trials[0].distributions) for _ in range(batch)]:
            twin.enqueue_trial(trial.params)
            twin.optimize(objective, 1)
            value, *constraints = _outputs(twin.get_trials(False)[-1]) + rng.normal(0, sds)
            for j, c in enumerate(constraints):
                trial.set_constraint(f"c{j:02}", c)
            study.tell(trial, value)
    try:
        answer = statfilter.recommend(study).trial.number
    except ValueError:
        answer = 0
    return np.array([_outputs(trial) for trial in twin.trials[1:]]), answer


def _run(case: str, contender: str, seed: int) -> list[float]:
    """The share of violations with and without `risk`, and the true regrets of the two answers.

    Both start from a random point that is clearly feasible, whose regret is 1. So is that of an
    answer that truly breaks a limit.
    """
    (name, noise, workers), rng = case.split(), np.random.default_rng([seed, CASES.index(case)])
    problem = PROBLEMS[name]()
    survey = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
    survey.optimize(problem.objective, 1000)
    y = np.array([_outputs(trial) for trial in survey.trials])
    sds = NOISE * np.ptp(np.quantile(y, [0.25, 0.75], axis=0), axis=0)
    clear = (y + 3 * sds)[:, 1:].max(axis=1) < 0
    start = survey.trials[np.lexsort((y[:, 1:].max(axis=1) > 0, ~clear))[0]]
    shares, regrets = [], []
    for risk, trials in (RISK, 2 * BUDGET), (None, BUDGET):
        sampler = statfilter.StatFilterSampler(seed=seed, prior=start.params, risk=risk)
        batch = BATCH if workers == "batches" else 1
        y, answer = _campaign(name, sampler, sds * (noise == "noisy"), batch, trials, rng)
        shares.append(np.mean(broken := y[:, 1:].max(axis=1) > 0))
        value = start.value if broken[answer] else y[answer, 0]
        regrets.append((value - problem.optimum) / (start.value - problem.optimum))
    return [*shares, *np.maximum(regrets, REGRET_FLOOR)]


CASES = [f"{name} {condition}" for name in NAMES for condition in CONDITIONS]
TRACKS = {"risk": Track("Violations under `risk`", _run, CASES, range(1))}
