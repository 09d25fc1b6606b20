"""Two objectives under constraints, on BoTorch's problems."""

from __future__ import annotations

import numpy as np
import optuna
import torch
from botorch.test_functions import multi_objective
from pymoo.indicators.hv import HV

from benchmarks.rivals.samplers import make_sampler
from benchmarks.tracks.track import Track, by_problem

# A little above the hypervolume that 24,000 evaluations of NSGA-II reach.
BEST = {
    "BNH": 6500,
    "SRN": 1190,
    "OSY": 10100,
    "C2DTLZ2": 0.401,
    "DiscBrake": 11.2,
    "WeldedBeam": 0.53,
}
# BoTorch's are placeholders for these two; ours lie a little beyond the ends of the true fronts.
REFERENCES = {"BNH": [150.0, 55.0], "SRN": [40.0, 10.0]}
BUDGET = 60


def _curve(name: str, contender: str, seed: int) -> np.ndarray:
    """The share of the best hypervolume that the feasible trials so far leave out."""
    source = getattr(multi_objective, name)(**({"dim": 4} if name == "C2DTLZ2" else {}))
    # BoTorch's WeldedBeam returns violations where the others return slacks.
    sign = 1 if name == "WeldedBeam" else -1

    def objective(trial: optuna.Trial) -> list[float]:
        point = [trial.suggest_float(f"x{i}", *b) for i, b in enumerate(source.bounds.T.tolist())]
        x = torch.tensor([point], dtype=torch.float64)
        for j, slack in enumerate(source.evaluate_slack_true(x)[0].tolist()):
            trial.set_constraint(f"c{j}", np.nan_to_num(sign * slack, nan=np.inf, posinf=np.inf))
        return source.evaluate_true(x)[0].tolist()

    study = optuna.create_study(directions=["minimize"] * 2, sampler=make_sampler(contender, seed))
    study.optimize(objective, n_trials=BUDGET)
    reference = np.array(REFERENCES.get(name, source.ref_point.tolist()))
    met = [t.values and max(t.constraints.values()) <= 0 for t in study.trials]
    f = np.array([t.values if ok else reference for t, ok in zip(study.trials, met, strict=True)])
    return 1 - np.array([HV(reference)(f[: n + 1]) for n in range(BUDGET)]) / BEST[name]


TRACKS = {
    "fronts": Track(
        "Two objectives", _curve, list(BEST), range(3), by_problem, ["gp"], panel=list(BEST)
    )
}
