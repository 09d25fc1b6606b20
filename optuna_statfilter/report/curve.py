"""The trade-off between a constraint and the objective, as the trials measured it."""

from __future__ import annotations

from optuna import Study
from optuna.trial import FrozenTrial

from optuna_statfilter.study.results import Results


def tradeoff(study: Study, name: str, objective: int = 0) -> list[FrozenTrial]:
    """The trials that no other beats in both the constraint ``name`` and the objective.

    They meet all other constraints, and lie on both sides of this one's limit. The least violated
    comes first, so each has a better value than the one before.

    Example:
        >>> [(t.constraints["size"], t.value) for t in tradeoff(study, "size")]
    """
    results = Results(study)
    return [results.trials[row] for row in results.curve(results.column(name), objective)]
