"""Whether `predict` is calibrated, and where the coupling between outputs pays."""

from __future__ import annotations

import numpy as np
import optuna

import runs
from contenders import OURS, optimise, sampler_named
from optuna_statfilter import predict
from problems import SUITE

PROBLEMS = ["toy", "g24", "bird", "spring", "g4", "hartmann6", "tune-svm", "tune-forest"]
TRIALS, POINTS, PAIRS = 25, 30, 20


def coverage(name: str, sampler: str, seed: int) -> list[float]:
    """The share of intervals that hold the value, at random points and at the study's next ones."""
    problem = SUITE[name]()
    longer = optimise(problem, sampler, seed, budget=TRIALS + 10).trials
    (study := optuna.create_study()).add_trials(longer[:TRIALS])
    chance = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
    chance.optimize(problem.objective, n_trials=POINTS)

    def share(trials: list[optuna.trial.FrozenTrial]) -> float:
        pairs = []
        for trial in trials:
            found = predict(study, trial.params)
            pairs.append((found.values[0], trial.value))
            pairs += [(found.constraints[name], c) for name, c in trial.constraints.items()]
        return np.mean([estimate.low <= value <= estimate.high for estimate, value in pairs])

    return [share(chance.trials), share(longer[TRIALS:])]


def rarely_measured(name: str, sampler: str, seed: int) -> list[float]:
    """The regret when a costly constraint is measured on every fourth trial, and a proxy on all."""
    rng = np.random.default_rng(seed)
    waves, phases, centre = rng.normal(0, 4, (3, 2)), rng.uniform(0, 6, 3), rng.uniform(0.2, 0.8, 2)

    def outputs(x: np.ndarray) -> tuple[np.ndarray, ...]:
        proxy = np.sin(x @ waves.T + phases).sum(axis=-1)
        return np.square(x - centre).sum(axis=-1), proxy, proxy + 0.2 * x[..., 0]

    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 1001)] * 2), axis=-1)
    f, _, costly = outputs(grid)
    limit = np.quantile(costly, 0.15)

    def objective(trial: optuna.Trial) -> float:
        value, proxy, c = outputs(np.array([trial.suggest_float(n, 0, 1) for n in "xy"]))
        trial.set_constraint("proxy", proxy - 5)  # never binds, but is always known
        if trial.number < 5 or trial.number % 4 == 0:
            trial.set_constraint("costly", c - limit)
        return value

    with sampler_named(sampler, seed) as chosen:
        study = optuna.create_study(sampler=chosen)
        study.optimize(objective, n_trials=33)
    met = [t.value for t in study.trials if t.constraints.get("costly", 1) <= 0]
    return [np.clip(min(met, default=1) - f[costly <= limit].min(), 1e-4, 1)]


def section() -> str:
    found = np.array([*runs.run("modelling", coverage, PROBLEMS, [OURS], range(2)).values()])
    samplers = [OURS, f"{OURS}-uncoupled"]
    results = runs.run("modelling", rarely_measured, ["rarely measured"], samplers, range(PAIRS))
    ratio = runs.ratio(*(runs.by_seed(results, "rarely measured", name) for name in samplers))
    (anywhere, ahead), (worst_anywhere, worst_ahead) = found.mean(axis=0), found.min(axis=0)
    return f"""## The model

`predict` gives 90% intervals. After {TRIALS} trials of {len(PROBLEMS)} yardstick problems, with two
seeds each, they hold **{anywhere:.0%}** of the values at random points ({worst_anywhere:.0%} in the
worst run), and **{ahead:.0%}** of those of the study's next ten trials ({worst_ahead:.0%} at
worst).

The coupling between outputs is meant for a costly constraint that is measured on few trials, beside
a correlated output that is measured on all. On {PAIRS} random problems in 2-D where it is measured
on every fourth trial, regret after 33 trials is {ratio} times that
without coupling. For its effect elsewhere, see [messy studies](#messy-studies)."""
