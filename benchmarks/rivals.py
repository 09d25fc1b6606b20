"""Optimisers from outside Optuna's own samplers, on a few problems."""

from __future__ import annotations

import logging
from contextlib import suppress

import numpy as np
import optuna
import torch
from scipy.optimize import NonlinearConstraint, minimize
from scipy.stats import qmc

import runs
import score
from contenders import OURS, regret
from problems import SUITE, Problem
from savings import curve, peers

PROBLEMS = ["toy", "g6", "bird", "spring"]
SEEDS = range(3)


class BudgetSpent(Exception):
    pass


class Evaluator:
    """A problem as a function on the unit cube, which keeps its trials."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.study = (
            problem,
            optuna.create_study(sampler=optuna.samplers.RandomSampler()),
        )
        probe = optuna.create_study(sampler=optuna.samplers.RandomSampler())
        probe.optimize(problem.objective, n_trials=1)
        self.space, self.m = probe.trials[0].distributions, len(probe.trials[0].constraints)
        self.d, self.seen = len(self.space), {}

    def __call__(self, u: np.ndarray) -> np.ndarray:
        """The objective, then the constraints. Asking for a point again is free."""
        key = tuple(np.clip(u, 0, 1).tolist())
        if key not in self.seen:
            if len(self.seen) == self.problem.budget:
                raise BudgetSpent
            pairs = zip(self.space.items(), key, strict=True)
            self.study.enqueue_trial(
                {n: min(d.low + v * (d.high - d.low), d.high) for (n, d), v in pairs}
            )
            self.study.optimize(self.problem.objective, n_trials=1)
            trial = self.study.trials[-1]
            self.seen[key] = np.array([trial.value, *trial.constraints.values()])
        return self.seen[key]


def cobyqa(evaluate: Evaluator, seed: int) -> None:
    """Restarted from a random point whenever it converges."""
    rng, limits = (
        np.random.default_rng(seed),
        NonlinearConstraint(lambda u: evaluate(u)[1:], -np.inf, 0),
    )
    while True:
        start, bounds = rng.random(evaluate.d), [(0, 1)] * evaluate.d
        options = {"initial_tr_radius": 0.25}
        minimize(
            lambda u: evaluate(u)[0],
            start,
            method="COBYQA",
            bounds=bounds,
            constraints=limits,
            options=options,
        )


def barrier(evaluate: Evaluator, seed: int) -> None:
    """Pourmohamad and Lee, Bayesian Optimization via Barrier Functions (2021)."""
    from botorch import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from gpytorch.mlls import ExactMarginalLogLikelihood

    design = qmc.LatinHypercube(evaluate.d, rng=seed)
    for u in design.random(10):
        evaluate(u)
    while True:
        x, y = (
            torch.tensor(np.array(list(part))) for part in (evaluate.seen, evaluate.seen.values())
        )
        model = SingleTaskGP(x, y / y.std(dim=0), torch.full_like(y, 1e-6))
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        candidates = design.random(1000)
        with torch.no_grad():
            posterior = model.posterior(torch.from_numpy(candidates))
        mean, variance = posterior.mean, posterior.variance
        walls = ((-mean[:, 1:]).log() + variance[:, 1:] / (2 * mean[:, 1:] ** 2)).sum(dim=1)
        value = (mean[:, 0] - variance[:, 0] * walls).nan_to_num(torch.inf, posinf=torch.inf)
        # The barrier is undefined while no candidate is predicted to be feasible.
        evaluate(
            candidates[(value if value.isfinite().any() else mean[:, 1:].amax(dim=1)).argmin()]
        )


def ax(evaluate: Evaluator, seed: int) -> None:
    from ax import Client, RangeParameterConfig

    logging.disable(logging.CRITICAL)
    names, metrics = (
        [f"u{i}" for i in range(evaluate.d)],
        ["f", *(f"c{j}" for j in range(evaluate.m))],
    )
    client = Client(random_seed=seed)
    client.configure_experiment([RangeParameterConfig(name, (0.0, 1.0), "float") for name in names])
    client.configure_optimization("-f", [f"{name} <= 0" for name in metrics[1:]])
    for _ in range(evaluate.problem.budget):
        for index, point in client.get_next_trials(1).items():
            values = evaluate(np.array([point[name] for name in names]))
            client.complete_trial(index, dict(zip(metrics, values.tolist(), strict=True)))


def botorch_sampler(evaluate: Evaluator, seed: int) -> None:
    from optuna_integration import BoTorchSampler

    def objective(trial: optuna.Trial) -> float:
        f, *c = evaluate(
            np.array([trial.suggest_float(f"u{i}", 0, 1) for i in range(evaluate.d)])
        ).tolist()
        trial.set_user_attr("c", c)
        return f

    sampler = BoTorchSampler(seed=seed, constraints_func=lambda trial: trial.user_attrs["c"])
    optuna.create_study(sampler=sampler).optimize(objective, n_trials=evaluate.problem.budget)


OUTSIDERS = {"COBYQA": cobyqa, "barrier": barrier, "BoTorchSampler": botorch_sampler, "Ax": ax}


def outsider_curve(problem: str, name: str, seed: int) -> np.ndarray:
    torch.manual_seed(seed)
    evaluate = Evaluator(SUITE[problem]())
    with suppress(BudgetSpent):
        OUTSIDERS[name](evaluate, seed)
    found = regret(evaluate.study.trials, evaluate.problem)
    return np.pad(found, (0, evaluate.problem.budget - len(found)), "edge")


def section() -> str:
    theirs = runs.run("rivals", outsider_curve, PROBLEMS, OUTSIDERS, SEEDS)
    results = runs.run("wide", curve, PROBLEMS, [OURS], SEEDS)
    rows = []
    for problem in PROBLEMS:
        ours, optunas = runs.median(results, problem, OURS), peers(problem)
        others = [
            optunas["gp"],
            optunas["tpe"],
            *(runs.median(theirs, problem, n) for n in OUTSIDERS),
        ]
        cells = [
            f"{c[-1]:.2g} ({score.saving(ours, c):.1f})" if c[-1] < np.inf else "none feasible"
            for c in others
        ]
        rows.append([problem, ours[-1], *cells])
    return f"""## Other optimisers

Final regret, as the median of three seeds (five for Optuna's samplers), with our saving over that
optimiser in brackets. All but COBYQA run with their defaults. It gets the unit cube and a first
radius of 0.25, restarts at a random point when it converges, and its slightly infeasible iterates
count as infeasible like any others. The barrier
method is our implementation of the same authors' *Bayesian Optimization via Barrier Functions*
(2021), on BoTorch's GPs with 1,000 LHD candidates.

{runs.table(["Problem", "Ours", "GPSampler", "TPESampler", *OUTSIDERS], rows)}"""
