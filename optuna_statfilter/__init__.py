"""Constrained optimisation of expensive problems for Optuna, by the statistical filter."""

from optuna_statfilter.acquisition.acceptance import AcceptanceProbability
from optuna_statfilter.acquisition.filter import Filter
from optuna_statfilter.pruner import StatFilterPruner
from optuna_statfilter.report.prediction import predict
from optuna_statfilter.report.recommendation import Recommendation, recommend
from optuna_statfilter.report.stopping import FilterStopper
from optuna_statfilter.report.summary import Summary, summarize
from optuna_statfilter.sampler import StatFilterSampler
from optuna_statfilter.study.declaring import constrain, revise_constraint

__all__ = [
    "AcceptanceProbability",
    "Filter",
    "FilterStopper",
    "Recommendation",
    "StatFilterPruner",
    "StatFilterSampler",
    "Summary",
    "constrain",
    "predict",
    "recommend",
    "revise_constraint",
    "summarize",
]
