"""The trials to use. Every function that names one takes it from here."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from optuna.trial import FrozenTrial

from optuna_statfilter.models.constants import FEWEST_VALUES
from optuna_statfilter.models.noise import noisy_outputs
from optuna_statfilter.models.pass_fail import probability_met
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.report.analysis import Analysis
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
        expected: ``(n, k)`` objective values without luck.
        noisy: The objectives and constraints for which noise was assumed.
    """

    results: Results
    confidence: float
    rows: Array
    probabilities: Array
    expected: Array
    noisy: list[str]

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
    """Without an ``analysis``, or where ``noisy`` is False, measurements count as exact."""
    probabilities, expected = (results.constraints.c <= 0).astype(float), results.f.copy()
    if noisy and analysis is None and results.feasible.any() and results.constraint_names:
        raise ValueError(
            f"Judging noise needs {FEWEST_TRIALS} completed trials, and a study within the size "
            "limits. Run more trials, or pass noisy=False."
        )
    if analysis is None or noisy is False or not results.feasible.any():
        return Answer(results, confidence, results.best, probabilities, expected, [])

    with isolated():
        analysis = analysis.measured
        names, chances, values = _without_luck(analysis, bool(noisy))
        modelled = np.isin(analysis.observations.numbers, results.numbers)
        places = np.searchsorted(results.numbers, analysis.observations.numbers[modelled])
        for name, chance in chances.items():
            j = results.constraint_names.index(name)
            column = np.zeros(len(probabilities))  # trials far outside the ranges have no model
            column[places] = chance[modelled]
            probabilities[:, j] *= np.where(results.constraints.c[:, j] == -np.inf, 1.0, column)
        expected[places] = np.where(np.isnan(values[modelled]), expected[places], values[modelled])

        safe = probabilities.prod(axis=1) >= confidence
        rows = results.front(safe)
        if len(rows) == 1 == len(results.signs) and not np.isnan(values).all():
            favourite = np.flatnonzero(safe)[(expected * results.signs)[safe].argmin()]
            # Roughness can look like noise, so the best measurement stands unless clearly beaten.
            stands = not noisy and rows[0] in results.best
            if not stands or _clearly_beats(analysis, results.numbers[[favourite, rows[0]]]):
                rows = np.array([favourite])
    return Answer(results, confidence, rows, probabilities, expected, names)


def _without_luck(
    analysis: Analysis, surely_noisy: bool
) -> tuple[list[str], dict[str, Array], Array]:
    """For the noisy outputs: their names, each observation's chances, and its objective values."""
    data, model, results = analysis.observations, analysis.model, analysis.results
    held, k = analysis.state.whole_space.rows, data.n_objectives
    noisy = np.ones(len(data.outputs), bool) if surely_noisy else noisy_outputs(data[held], model)
    prediction = model.predict(torch.from_numpy(data.x))
    table = results.table[np.searchsorted([t.number for t in results.finished], data.numbers)]
    limits = np.where(table.declared[..., None], table.limits, np.nan)
    mean, sd = prediction.mean[0].numpy(), prediction.sd[0].numpy()
    within = analysis.probability_within(mean, sd, limits)

    names = [name for name, varies in zip(results.objective_names, noisy, strict=False) if varies]
    chances = {}
    for j, output in enumerate(data.outputs[k:], start=k):
        if output.name not in set(results.constraint_names) - results.table.rules:
            continue
        y = data.y[held, j]
        if np.isfinite(y).sum() < FEWEST_VALUES and (y[y <= 0] == -np.inf).all():
            met, chance_of_noise = probability_met(data[held], model.layout, j, surely_noisy)
            if chance_of_noise > 1 - CONFIDENCE:
                names.append(output.name)
            chances[output.name] = np.zeros(len(data))
            chances[output.name][held] = met
        elif noisy[j]:
            names.append(output.name)
            chances[output.name] = within[:, j]
    values = model.in_user_units(prediction.mean[0]).numpy()[:, :k]
    return names, chances, np.where(noisy[:k] & np.isfinite(data.y[:, :k]), values, np.nan)


def _clearly_beats(analysis: Analysis, numbers: Array) -> bool:
    """Whether the first trial's true objective is clearly lower than the second's."""
    data, model = analysis.observations, analysis.model
    if not np.isin(numbers, data.numbers[np.isfinite(data.y[:, 0])]).all():
        return False
    # Ties suggest a repeatable score, and being wrong about that breaks no limit.
    if len(np.unique(analysis.results.f)) < len(analysis.results.f):
        return False
    joint = model.forward(torch.from_numpy(data.x[np.searchsorted(data.numbers, numbers)]))
    contrast = torch.zeros_like(joint.mean)
    contrast[0, 0], contrast[1, 0] = -1.0, 1.0
    variance = contrast.flatten() @ joint.covariance_matrix @ contrast.flatten()
    return bool((contrast * joint.mean).sum() > CLEARLY * variance.clamp(min=0).sqrt())
