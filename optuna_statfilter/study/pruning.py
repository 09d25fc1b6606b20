"""Learning curves as trials report them, and how pruned trials would have ended."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from optuna_statfilter.problem.curves import Curve, CurveModel
from optuna_statfilter.problem.observations import Array


def curve_of(trial: FrozenTrial, sign: float) -> Curve | None:
    """None without a finite report; ``sign`` is -1 where the objective is maximised."""
    reports = trial.intermediate_values
    steps, values = (np.fromiter(part, float, len(reports)) for part in (reports, reports.values()))
    order = np.argsort(steps)
    order = order[np.isfinite(values[order])]
    final = sign * trial.values[0] if trial.state == TrialState.COMPLETE else np.nan
    return (
        Curve(steps[order], sign * values[order], final if np.isfinite(final) else np.nan)
        if len(order)
        else None
    )


def has_diverged(trial: FrozenTrial, sign: float) -> bool:
    last = trial.last_step
    return last is not None and not sign * trial.intermediate_values[last] < np.inf


def curve_model(curves: Sequence[Curve | None]) -> CurveModel | None:
    """None until a trial that reported has completed."""
    given = [curve for curve in curves if curve]
    return CurveModel(given) if any(np.isfinite(curve.final) for curve in given) else None


def estimate_pruned(trials: Sequence[FrozenTrial], sign: float) -> tuple[Array, Array]:
    """``(n,)`` final values, NaN where none can be told; and doubts, 0 unless pruned mid-curve."""
    estimates, doubts = np.full(len(trials), np.nan), np.zeros(len(trials))
    pruned = [
        i for i, t in enumerate(trials) if t.state == TrialState.PRUNED and t.intermediate_values
    ]
    if not pruned:
        return estimates, doubts
    curves = [curve_of(t, sign) if t.state != TrialState.FAIL else None for t in trials]
    model = curve_model(curves)
    for i in pruned:
        if (curve := curves[i]) and not has_diverged(trials[i], sign):
            estimates[i], doubts[i] = model.estimate(curve) if model else (np.nan, np.inf)
    return sign * estimates, doubts
