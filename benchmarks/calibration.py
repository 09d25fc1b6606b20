"""Whether `probability_feasible` means what it says."""

from __future__ import annotations

import numpy as np
import optuna

import runs
from contenders import OURS
from optuna_statfilter import StatFilterSampler, recommend
from savings import PROBLEMS

BUDGET, RUNS = 40, 40
TUNING = [name for name in PROBLEMS if name.startswith("tune-")]
KINDS = ["exact", "rough but repeatable", "noisy", "noisy and rounded", "noisy pass/fail"]


def random_study(kind: str, seed: int) -> tuple[optuna.Study, list[bool]]:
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

    study = optuna.create_study(sampler=StatFilterSampler(seed=seed))
    study.optimize(objective, n_trials=BUDGET)
    return study, truth


def claim(kind: str, sampler: str, seed: int) -> list[float]:
    """The probability claimed, whether it is so, whether `best_trial` is, and if they agree."""
    study, truth = random_study(kind, seed)
    try:
        found = recommend(study)
    except ValueError:
        return [np.nan] * 4
    best = study.best_trial
    return [
        found.probability_feasible,
        truth[found.trial.number],
        truth[best.number],
        found.trial == best,
    ]


def keeps_the_best(name: str, sampler: str, seed: int) -> list[float]:
    problem, study = PROBLEMS[name](), optuna.create_study(sampler=StatFilterSampler(seed=seed))
    study.optimize(problem.objective, n_trials=problem.budget)
    return [recommend(study).trial.value <= study.best_value]


def section() -> str:
    results = runs.run("calibration", claim, KINDS, [OURS], range(RUNS))
    groups = {kind: runs.by_seed(results, kind, OURS) for kind in KINDS}
    every = np.vstack(list(groups.values()))
    groups["**All**"] = every
    for low, high in [(0.95, 0.98), (0.98, 0.999), (0.999, 1)]:
        groups[f"Claims of {low} to {high}"] = every[(every[:, 0] > low) & (every[:, 0] <= high)]
    rows = []
    for label, found in groups.items():
        answered = found[~np.isnan(found[:, 0])]
        claimed, true, stock, same = answered.mean(axis=0)
        shares = (f"{share:.0%}" for share in (stock, same))
        rows.append(
            [label, f"{len(answered)} of {len(found)}", f"{claimed:.1%}", f"{true:.1%}", *shares]
        )
    header = [
        "Constraint",
        "Answers",
        "Mean claim",
        "Truly feasible",
        "`best_trial` is",
        "Same trial",
    ]
    kept = list(runs.run("calibration", keeps_the_best, TUNING, [OURS], range(5)).values())
    return f"""## Calibration of `recommend`

{len(every)} random studies of {BUDGET} trials, each a bowl behind a curved limit in 2 to 4
dimensions. The noise or roughness has an sd of 1% to 25% of the constraint's. `recommend` has its
defaults, and so is not told which kind it faces.

{runs.table(header, rows)}

The nine tuning jobs are rough but repeatable. There, `recommend` returns the best feasible trial,
or one as good, in **{np.mean(kept):.0%}** of {len(kept)} runs (goal: 90%). In the others it
cannot tell the roughness from noise, and picks a safer trial; `noisy=False` settles it."""
