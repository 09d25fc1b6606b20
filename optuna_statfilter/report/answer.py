"""The trials to use. Every function that names one takes it from here."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress

import numpy as np
import torch
from optuna.trial import FrozenTrial

from optuna_statfilter.models.constants import FAINTEST_NOISE
from optuna_statfilter.models.noise import Noise
from optuna_statfilter.models.repeatability import resolution
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.chances import by_model, by_standard_errors
from optuna_statfilter.report.constants import CLEARLY, CONFIDENCE, FEWEST_TRIALS
from optuna_statfilter.runtime import isolated
from optuna_statfilter.study.results import Results


@dataclass(frozen=True)
class Answer:
    """What a study's results support.

    Attributes:
        rows: Of the best completed trial, or of the Pareto front, among those that are feasible
            with the wanted confidence.
        probabilities: ``(n, m)`` that each constraint is truly met; 0 unless measured and met.
        expected: ``(n, k)`` posterior medians of the objectives, or their values if exact.
        noisy: The objectives and constraints for which noise was assumed.
        judged: The model by which it was, if any.
        assumed_exact: Whether the user said that there is none.
    """

    results: Results
    confidence: float
    rows: Array
    probabilities: Array
    expected: Array
    noisy: list[str]
    judged: tuple[Analysis, Noise] | None = None
    assumed_exact: bool = False

    @property
    def best(self) -> list[FrozenTrial]:
        return [self.results.trials[row] for row in self.rows]

    @property
    def probability(self) -> Array:
        return self.probabilities.prod(axis=1)

    def least_probability(self) -> float:
        """Of the trials named: the best, the front, or the nearest miss."""
        miss = self.nearest_miss()
        return float(min(self.probability[[miss[0]] if miss else self.rows], default=0.0))

    def nearest_miss(self) -> tuple[int, int] | None:
        """With no answer: the row that comes nearest, and the column of what holds it back."""
        if len(self.rows) or not self.results.trials:
            return None
        if not self.results.feasible.any():
            return self.results.nearest_miss()
        row = int(np.where(self.results.feasible, self.probability, -1).argmax())
        return row, int(self.probabilities[row].argmin())

    def obstacle(self) -> str:
        """Why there is no answer."""
        if not (miss := self.nearest_miss()):
            if not (stopped := self.results.nearest_unfinished()):
                return "No trial has completed."
            number, name = (
                self.results.finished[stopped[0]].number,
                self.results.table.names[stopped[1]],
            )
            return (
                f"No trial has completed. Trial {number} comes nearest, held back by {name!r}: "
                f"{self.results.table.describe(*stopped)}."
            )
        row, j = miss
        name, table = self.results.constraint_names[j], self.results.constraints
        nearest = f"Trial {self.results.numbers[row]} comes nearest, held back by {name!r}"
        if self.results.feasible.any():
            return (
                f"No trial is feasible with confidence {self.confidence:g}, given noise. "
                f"{nearest}, with a chance of {self.probability[row]:.2f}."
            )
        return f"No completed trial is feasible. {nearest}: {table.describe(row, j)}."


def noise_note(noisy: list[str], probability: float) -> str:
    if not noisy:
        return "No noise was assumed."
    names = ", ".join(map(repr, noisy))
    return f"Noise was assumed in {names}: feasible with probability {probability:.3f}."


def find_answer(
    results: Results,
    analysis: Analysis | None,
    confidence: float = CONFIDENCE,
    noisy: bool | None = None,
) -> Answer:
    """Return the answer. Where ``noisy`` is False, all measurements count as exact.

    Without an ``analysis`` they do too, unless they were declared with a standard error.
    """
    table = results.constraints
    if noisy is False or not results.feasible.any():
        met = 1.0 * (table.c <= 0)
        return Answer(results, confidence, results.best, met, results.f, [], assumed_exact=True)
    if analysis is None:
        if noisy and np.isnan(table.sd).any():
            raise ValueError(
                f"Judging noise needs {FEWEST_TRIALS} completed trials, and a study within the "
                "size limits. Run more trials, or pass noisy=False."
            )
        chances = by_standard_errors(table)
        rows = results.front(chances.met.prod(axis=1) >= confidence)
        names = list(compress(table.names, chances.noisy))
        return Answer(results, confidence, rows, chances.met, results.f, names)

    with isolated():
        analysis, k = analysis.measured, len(results.signs)
        noise = analysis.noise.assumed() if noisy else analysis.noise
        chances, varies = by_model(analysis, noise, bool(noisy)), noise.in_trials[:, :k]
        values = analysis.model.in_user_units(noise.at_trials.mean[0]).numpy()[:, :k]
        denoised = analysis.by_trial(np.where(varies, values, np.nan), np.nan)
        expected = np.where(np.isnan(denoised), results.f, denoised)
        safe = chances.met.prod(axis=1) >= confidence
        rows = results.front(safe)
        if len(rows) == 1 == k:
            rows = np.array([_best(analysis, noise, np.flatnonzero(safe), expected[:, 0])])
    names = [*compress(results.objective_names, varies.sum(axis=0))]
    names += compress(table.names, chances.noisy)
    return Answer(results, confidence, rows, chances.met, expected, names, (analysis, noise))


def _best(analysis: Analysis, noise: Noise, rows: Array, expected: Array) -> int:
    """Return the best of the safe ``rows``, which under certain noise has the best expected value.

    Where the nugget may be roughness, the best measurement stands unless it is clearly beaten.
    """
    results, leader = analysis.results, _best_measured(analysis, rows)
    if not noise.in_trials[:, 0].any():
        return leader
    favourite = int(rows[(expected[rows] * results.signs[0]).argmin()])
    if noise.certain[0] or results.f[leader, 0] != results.f[results.best[0], 0]:
        return favourite
    return favourite if _clearly_beats(analysis, results.numbers[[favourite, leader]]) else leader


def _best_measured(analysis: Analysis, rows: Array) -> int:
    """Return the row with the best value. The model breaks ties that may be luck, such as wins."""
    results, model = analysis.results, analysis.model
    measured = results.f[rows, 0] * results.signs[0]
    ties = rows[measured == measured.min()]
    exact = model.noise_sd()[0] < FAINTEST_NOISE or (results.f_sd[ties] == 0).all()
    if len(ties) == 1 or exact:
        return int(ties[0])
    means = model.predict(torch.from_numpy(analysis.observations.x)).mean[0, :, 0].numpy()
    return int(ties[analysis.by_trial(means, np.inf)[ties].argmin()])


def _clearly_beats(analysis: Analysis, numbers: Array) -> bool:
    """Return whether the first trial's true objective is clearly lower than the second's.

    A lead has to be clear of the model's doubt, and of the step to which values are rounded.
    """
    data, model = analysis.observations, analysis.model
    if not np.isin(numbers, data.numbers[np.isfinite(data.y[:, 0])]).all():
        return False
    joint = model.forward(torch.from_numpy(data.x[np.searchsorted(data.numbers, numbers)]))
    contrast = torch.zeros_like(joint.mean)
    contrast[0, 0], contrast[1, 0] = -1.0, 1.0
    variance = contrast.flatten() @ joint.covariance_matrix @ contrast.flatten()
    slope = model.warp.slope(model.warp.inverse(joint.mean))[0, 1, 0]
    step = slope * resolution(data.y[np.isfinite(data.y[:, 0]), 0])
    return bool((contrast * joint.mean).sum() > CLEARLY * variance.clamp(min=0).sqrt() + step)
