"""Constrained optimisation of expensive problems for Optuna, by the statistical filter."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Names load on first use, because torch takes seconds that `--help` or a pruner does not need.
_MODULES = {
    "AcceptanceProbability": "acquisition.acceptance",
    "Filter": "acquisition.filter",
    "FilterStopper": "report.stopping",
    "Recommendation": "report.recommendation",
    "StatFilterImportanceEvaluator": "report.evaluator",
    "StatFilterPruner": "pruner",
    "StatFilterSampler": "sampler",
    "Summary": "report.summary",
    "constrain": "study.declaring",
    "predict": "report.prediction",
    "recommend": "report.recommendation",
    "report_values": "study.declaring",
    "revise_constraint": "study.declaring",
    "set_objective_sd": "study.declaring",
    "should_prune": "pruner",
    "should_stop": "report.stopping",
    "summarize": "report.summary",
    "tradeoff": "report.curve",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from optuna_statfilter.acquisition.acceptance import (
        AcceptanceProbability as AcceptanceProbability,
    )
    from optuna_statfilter.acquisition.filter import Filter as Filter
    from optuna_statfilter.pruner import StatFilterPruner as StatFilterPruner
    from optuna_statfilter.pruner import should_prune as should_prune
    from optuna_statfilter.report.curve import tradeoff as tradeoff
    from optuna_statfilter.report.evaluator import (
        StatFilterImportanceEvaluator as StatFilterImportanceEvaluator,
    )
    from optuna_statfilter.report.prediction import predict as predict
    from optuna_statfilter.report.recommendation import Recommendation as Recommendation
    from optuna_statfilter.report.recommendation import recommend as recommend
    from optuna_statfilter.report.stopping import FilterStopper as FilterStopper
    from optuna_statfilter.report.stopping import should_stop as should_stop
    from optuna_statfilter.report.summary import Summary as Summary
    from optuna_statfilter.report.summary import summarize as summarize
    from optuna_statfilter.sampler import StatFilterSampler as StatFilterSampler
    from optuna_statfilter.study.declaring import constrain as constrain
    from optuna_statfilter.study.declaring import report_values as report_values
    from optuna_statfilter.study.declaring import revise_constraint as revise_constraint
    from optuna_statfilter.study.declaring import set_objective_sd as set_objective_sd


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
