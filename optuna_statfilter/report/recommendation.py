"""The trial to use."""

from __future__ import annotations

from dataclasses import dataclass

from optuna import Study
from optuna.trial import FrozenTrial

from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.answer import find_answer
from optuna_statfilter.report.constants import CONFIDENCE
from optuna_statfilter.report.estimates import Estimate
from optuna_statfilter.report.questions import open_questions
from optuna_statfilter.report.truth import true_values
from optuna_statfilter.study.advice import unreported
from optuna_statfilter.study.results import Limits, Results


@dataclass(frozen=True)
class Recommendation:
    """A trial, the probability that it is truly feasible, and its values without luck.

    Attributes:
        expected_value: Its objective by the one model that chose it.
        values: The true objective with its 90% interval, in a list.
        constraints: Likewise for those that apply, in the units in which they were given.
    """

    trial: FrozenTrial
    probability_feasible: float
    expected_value: float
    values: list[Estimate]
    constraints: dict[str, Estimate]


def recommend(
    study: Study,
    confidence: float = CONFIDENCE,
    *,
    noisy: bool | None = None,
    limits: Limits | None = None,
) -> Recommendation:
    """The best trial that is feasible with probability ``confidence``.

    It is always one whose constraints were all measured and met. Without noise it is the best of
    those. With noise, that one is probably just lucky.

    Args:
        noisy: Whether a trial's results vary from run to run. By default they are taken to
            wherever the trials do not show or declare otherwise. False also overrules declared
            standard errors.
        limits: Asks "what if": other limits by name, in the units given to `constrain` or
            ``set_constraint``. A band takes a pair, the lower end first.

    Raises:
        ValueError: If no trial qualifies, or the study has several objectives.
    """
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence!r}.")
    results = Results(study, limits=limits)
    if len(results.signs) > 1:
        raise ValueError("No one trial is best in several objectives; see summarize(study).best.")
    analysis = None if noisy is False else Analysis.of(results)
    answer = find_answer(results, analysis, confidence, noisy)
    questions = open_questions(answer, noisy)
    if not answer.best:
        remedy = "relax a limit"
        if results.feasible.any():
            remedy = "lower the confidence, or pass noisy=False if results are repeatable"
        advice = " ".join([*questions, *unreported(results).values()])
        advice = advice or f"Run more trials, or {remedy}."
        raise ValueError(f"{answer.obstacle()} {advice}")
    row = answer.rows[0]
    chance, expected = float(answer.probability[row]), float(answer.expected[row, 0])
    return Recommendation(answer.best[0], chance, expected, *true_values(answer, row))
