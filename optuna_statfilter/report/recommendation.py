"""The trial to use."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from optuna import Study
from optuna.trial import FrozenTrial
from scipy import stats

from optuna_statfilter.problem.observations import Array
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.noise import noisy_outputs
from optuna_statfilter.runtime import isolated
from optuna_statfilter.study.results import Results

_INFLATION = 1.2


@dataclass(frozen=True)
class Recommendation:
    """A trial, the probability that it is truly feasible, and its value without luck."""

    trial: FrozenTrial
    probability_feasible: float
    expected_value: float


def recommend(
    study: Study, confidence: float = 0.95, *, noisy: bool | None = None
) -> Recommendation:
    """The best trial that is feasible with probability ``confidence``.

    Without noise it is the best feasible trial. With noise, that one is probably just lucky.

    Args:
        noisy: Whether a trial's results vary from run to run. By default it is inferred.

    Raises:
        ValueError: If no trial qualifies, or the study has several objectives.
    """
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence!r}.")
    results = Results(study)
    if len(results.directions) > 1:
        raise ValueError("No one trial is best in several objectives; see summarize(study).best.")
    analysis = None if noisy is False else Analysis.of(results)
    if analysis:
        with isolated():
            varying = ~analysis.surrogate.model.binary.numpy() if noisy else noisy_outputs(analysis)
            if varying.any():
                return _under_noise(analysis, varying, confidence)
    if not results.front:
        miss = results.nearest_miss()
        nearest = (
            f" Trial {miss[0].number} comes nearest, held back by {miss[1]!r}." if miss else ""
        )
        raise ValueError(f"No completed trial is feasible.{nearest} Run more, or relax a limit.")
    return Recommendation(results.front[0], 1.0, results.front[0].values[0])


def _under_noise(analysis: Analysis, noisy: Array, confidence: float) -> Recommendation:
    results, data, model = analysis.results, analysis.observations, analysis.surrogate.model
    data = data[np.isin(data.numbers, results.numbers) & np.isfinite(data.y[:, 0])]
    prediction = model.predict(torch.from_numpy(data.x))
    mean, sd = prediction.mean[0].numpy(), prediction.sd[0].numpy()
    # The fitted kernel is itself uncertain, and the winner is picked from many: widen the tails.
    belief = stats.t(df=max(2.0, len(data) / 4), scale=_INFLATION)
    top, bottom = (
        model.warp.forward(v)[0].numpy() for v in (model.lower.new_zeros(1), model.lower)
    )
    modelled = belief.cdf((top - mean) / sd) - belief.cdf((bottom - mean) / sd)
    observed = (data.y <= 0) & (data.y >= data.lower)
    met = np.where(noisy & ~np.isnan(data.y), modelled, observed)
    probability = met[:, 1:].prod(axis=1)
    safe = np.flatnonzero(probability >= confidence)
    if not len(safe):
        raise ValueError(
            f"No trial is feasible with confidence {confidence:g}; the best chance is "
            f"{probability.max(initial=0):.2f}. Run more trials, or lower confidence."
        )

    row = safe[data.y[safe, 0].argmin()]
    if noisy[0]:
        # What looks like noise may be roughness, so the best value stands unless clearly beaten.
        favourite = safe[mean[safe, 0].argmin()]
        joint = model.forward(torch.from_numpy(data.x[[row, favourite]])).covariance_matrix
        M = model.num_outputs
        doubt = float((joint[0, 0] + joint[M, M] - 2 * joint[0, M]).clamp(min=0).sqrt())
        if noisy[1:].any() or mean[row, 0] - mean[favourite, 0] > doubt:
            row = favourite
    trial = results.trials[np.searchsorted(results.numbers, data.numbers[row])]
    value = analysis.in_user_units(prediction.mean)[row, 0] if noisy[0] else trial.values[0]
    return Recommendation(trial, float(probability[row]), float(value))
