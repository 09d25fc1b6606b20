"""Several objectives under constraints."""

from __future__ import annotations

import time
from statistics import geometric_mean

import numpy as np
import optuna
import torch
from botorch.test_functions import multi_objective
from pymoo.indicators.hv import HV

import runs
from contenders import OURS, sampler_named

PROBLEMS = ["BNH", "SRN", "OSY", "C2DTLZ2", "DiscBrake", "WeldedBeam"]
# BoTorch's are placeholders for these two; ours lie a little beyond the ends of the true fronts.
REFERENCES = {"BNH": [150.0, 55.0], "SRN": [40.0, 10.0]}
BUDGET = 60


def hypervolumes(name: str, sampler: str, seed: int) -> list[float]:
    """The feasible hypervolume after each trial, and then the processor seconds per trial."""
    source = getattr(multi_objective, name)(**({"dim": 4} if name == "C2DTLZ2" else {}))

    # BoTorch 0.18's WeldedBeam returns violations where the others return slacks.
    sign = 1 if name == "WeldedBeam" else -1

    def objective(trial: optuna.Trial) -> list[float]:
        bounds = enumerate(source.bounds.T.tolist())
        x = torch.tensor(
            [[trial.suggest_float(f"x{i}", *ends) for i, ends in bounds]], dtype=torch.float64
        )
        for j, slack in enumerate(source.evaluate_slack_true(x)[0].tolist()):
            trial.set_constraint(f"c{j}", np.nan_to_num(sign * slack, nan=np.inf, posinf=np.inf))
        return source.evaluate_true(x)[0].tolist()

    with sampler_named(sampler, seed) as chosen:
        study, start = (
            optuna.create_study(directions=["minimize"] * 2, sampler=chosen),
            time.process_time(),
        )
        study.optimize(objective, n_trials=BUDGET)
    seconds, reference = (
        time.process_time() - start,
        np.array(REFERENCES.get(name, source.ref_point.tolist())),
    )
    f = np.array(
        [
            t.values if t.values and max(t.constraints.values()) <= 0 else reference
            for t in study.trials
        ]
    )
    return [HV(reference)(f[: n + 1]) for n in range(BUDGET)] + [seconds / BUDGET]


def section() -> str:
    results = runs.run("fronts", hypervolumes, PROBLEMS, [OURS, "gp"], range(3))
    rows, shares = [], []
    for name in PROBLEMS:
        (*ours, our_time), (*theirs, their_time) = (
            runs.median(results, name, s) for s in (OURS, "gp")
        )
        needed = sum(volume < theirs[-1] for volume in ours) + 1
        shares.append(needed / BUDGET)
        share = f"{shares[-1]:.2f}" if needed <= BUDGET else "**not reached**"
        rows.append([name, f"{ours[-1]:.5g}", f"{theirs[-1]:.5g}", share, our_time / their_time])
    header = [
        "Problem",
        "Our hypervolume",
        "GPSampler's",
        "Share of trials to reach GPSampler's",
        "Time ratio",
    ]
    return f"""## Several objectives

BoTorch's constrained problems and, but for BNH and SRN, its reference points; {BUDGET} trials,
medians of three seeds. The goal is a share of at most 0.67; the geometric mean is
**{geometric_mean(shares):.2f}**. We reverse the signs of WeldedBeam's constraints, which BoTorch
has the wrong way round. OSY and DiscBrake were used in choosing the design.

{runs.table(header, rows)}"""
