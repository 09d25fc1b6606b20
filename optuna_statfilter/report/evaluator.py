"""Importance in the form that Optuna's functions and plots take."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from optuna import Study
from optuna.importance import BaseImportanceEvaluator
from optuna.trial import FrozenTrial

from optuna_statfilter.problem.scaling import typical_size
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.constants import FEWEST_TRIALS
from optuna_statfilter.report.importance import by_name, good_points, importances, named_importances
from optuna_statfilter.strategies.state import Cache
from optuna_statfilter.study.results import Results


class StatFilterImportanceEvaluator(BaseImportanceEvaluator):
    """Importance in the feasible region near the good trials, by the model of all outputs.

    Args:
        constraint: The name of a constraint to explain, in place of the objective.

    Example:
        >>> get_param_importances(study, evaluator=StatFilterImportanceEvaluator())
    """

    def __init__(self, *, constraint: str | None = None) -> None:
        self._constraint = constraint

    def evaluate(
        self,
        study: Study,
        params: list[str] | None = None,
        *,
        target: Callable[[FrozenTrial], float] | None = None,
    ) -> dict[str, float]:
        results = Results(study)
        if (analysis := Analysis.of(results)) is None:
            raise ValueError(
                f"Importance needs {FEWEST_TRIALS} completed trials, and a study within the size "
                "limits. Run more trials."
            )
        names = [*analysis.space.names, *analysis.space.constants]
        if unknown := sorted(set(params or ()) - set(names)):
            raise ValueError(f"The study has no parameter {unknown[0]!r}. It has {names}.")
        if self._constraint is not None:
            results.column(self._constraint)
            found = named_importances(analysis.measured)[1].get(self._constraint, {})
        elif target is not None:
            found = _of_values(analysis, np.array([target(t) for t in results.trials], dtype=float))
        elif len(results.signs) == 1:
            found = named_importances(analysis.measured)[0][0]
        else:
            raise ValueError("With several objectives, pass target=lambda trial: trial.values[0].")
        found = found | {name: 0.0 for name in names if name not in found}
        return {name: share for name, share in found.items() if params is None or name in params}


def _of_values(analysis: Analysis, values: np.ndarray) -> dict[str, float]:
    """Return the importances for any ``values`` of the completed trials."""
    data, numbers = analysis.observations, analysis.results.numbers
    values = np.where(np.isfinite(values), values, np.nan)
    values -= np.nanmedian(values)
    y, sd, doubt = data.y.copy(), data.sd.copy(), data.doubt.copy()
    y[:, 0], sd[:, 0], doubt[:, 0] = np.nan, np.nan, 0
    y[np.isin(data.numbers, numbers), 0] = values[np.isin(numbers, data.numbers)] / typical_size(
        values
    )
    state = replace(
        analysis.state, observations=replace(data, y=y, sd=sd, doubt=doubt), cache=Cache()
    )
    other = Analysis(analysis.results, analysis.space, state)
    return by_name(analysis, importances(other, good_points(analysis))[0])
