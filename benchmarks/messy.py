"""Problems whose trials crash, or whose constraints are reported badly."""

from __future__ import annotations

import numpy as np
import optuna

import runs
import score
from contenders import LABELS, OURS, regret_curve, sampler_named
from hard import with_equalities
from optuna_statfilter import recommend
from problems import SUITE, Problem

BASES = ["g24", "g4"]
KINDS = [
    "crashes where infeasible",
    "10% crash at random",
    "pass/fail constraints",
    "constraints 0 when met",
    "constraints missing in 30%",
    "noise",
]
EQUALITIES = ["g3", "g5", "g13", "g15"]
SAMPLERS = [OURS, "statfilter-uncoupled", "gp", "tpe"]
BUDGET = 40


class Recorder:
    """Passes suggestions through to a trial, and holds its constraints back."""

    def __init__(self, trial: optuna.Trial) -> None:
        self.suggest_float, self.constraints = trial.suggest_float, {}
        self.set_constraint = self.constraints.__setitem__


def spoiled(name: str, sampler: str, seed: int) -> list[float]:
    """The true regret of the answer, and the share of trials lost. NaN if the sampler raised."""
    kind, base = name.split("|")
    problem, rng, truth = SUITE[base](), np.random.default_rng(seed), {}
    sample = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    sample.optimize(problem.objective, n_trials=50)
    noise = 0.05 * np.std([[t.value, *t.constraints.values()] for t in sample.trials], axis=0)

    def objective(trial: optuna.Trial) -> float:
        recorder = Recorder(trial)
        f, c = problem.objective(recorder), np.array(list(recorder.constraints.values()))
        truth[trial.number] = (f - problem.optimum) / problem.scale if c.max() <= 0 else np.inf
        if kind == "crashes where infeasible":
            return f if c.max() <= 0 else np.nan
        if kind == "10% crash at random" and rng.random() < 0.1:
            return np.nan
        if kind == "noise":
            f, *c = rng.normal([f, *c], noise)
        c = {"pass/fail constraints": np.greater, "constraints 0 when met": np.maximum}.get(
            kind, np.add
        )(c, 0)
        for j, value in enumerate(c):
            if kind != "constraints missing in 30%" or rng.random() > 0.3:
                trial.set_constraint(f"c{j}", value)
        return f

    with sampler_named(sampler, seed) as chosen:
        study = optuna.create_study(sampler=chosen)
        try:
            study.optimize(objective, n_trials=BUDGET)
        except ValueError:
            if sampler.startswith(OURS):
                raise
            return [np.nan, np.nan]
        try:
            answer = truth[
                (recommend(study).trial if sampler.startswith(OURS) else study.best_trial).number
            ]
        except ValueError:
            answer = np.inf
    return [
        max(answer, score.REGRET_FLOOR),
        np.mean([trial.value is None for trial in study.trials]),
    ]


def equality(name: str, sampler: str, seed: int) -> np.ndarray:
    return regret_curve(with_equalities(name, 100), sampler, seed)


def conditional(name: str, sampler: str, seed: int) -> np.ndarray:
    from model_selection import objective

    problem = Problem(objective, 0.0, 50)
    return regret_curve(problem, sampler, seed)


def spoiled_cell(results: runs.Results, name: str, sampler: str) -> str:
    answer, lost = runs.median(results, name, sampler)
    if np.isnan(answer):
        return "raises"
    return (f"{answer:.2g}" if answer < np.inf else "infeasible") + f" ({lost:.0%} lost)" * bool(
        lost
    )


def section() -> str:
    names = [f"{kind}|{base}" for kind in KINDS for base in BASES]
    results = runs.run("messy", spoiled, names, SAMPLERS[:2], range(5))
    results |= runs.run("messy", spoiled, names, SAMPLERS[2:], range(3))
    rows = [
        [name.replace("|", ", "), *(spoiled_cell(results, name, s) for s in SAMPLERS)]
        for name in names
    ]
    curves = runs.run("messy", equality, EQUALITIES, [OURS, "gp", "tpe"], range(3))
    curves |= runs.run("messy", conditional, ["model selection"], [OURS, "gp", "tpe"], range(5))
    for name in [*EQUALITIES, "model selection"]:
        ours, *others = (runs.median(curves, name, sampler)[-1] for sampler in (OURS, "gp", "tpe"))
        cells = [f"{value:.3g}" if value < np.inf else "infeasible" for value in (ours, *others)]
        rows.append(
            [
                f"equalities to 1e-4, {name}" if name in EQUALITIES else f"conditional, {name}",
                cells[0],
                "",
                *cells[1:],
            ]
        )

    with_it, without = (
        np.array([runs.by_seed(results, n, s)[:, 0] for n in names]) for s in SAMPLERS[:2]
    )
    ratio = runs.ratio(np.minimum(with_it, 1), np.minimum(without, 1))
    return f"""## Messy studies

The true regret of the answer: `recommend(study)` for us and `study.best_trial` for the others.
There are {BUDGET} trials (100 for equalities, 50 for `examples/model_selection.py`), and medians
are of three or five seeds. Noise is 5% of each output's spread. "Infeasible" means that there was
no answer, or that it was not truly feasible.

{runs.table(["Study", *(LABELS[name] for name in SAMPLERS)], rows)}

**What does the correlation between outputs buy?** Over the {with_it.size} pairs of runs in the
first two columns, regret with it is {ratio} times regret without it.
Below 1 is a gain; an interval that holds 1 shows no measurable effect."""
