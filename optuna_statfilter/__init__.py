"""Constrained optimisation of expensive problems for Optuna, by the statistical filter."""

from optuna_statfilter.acquisition import AcceptanceProbability
from optuna_statfilter.filter import Filter
from optuna_statfilter.monitor.recommendation import Recommendation, recommend
from optuna_statfilter.monitor.stopping import FilterStopper
from optuna_statfilter.monitor.summary import Summary, summarize
from optuna_statfilter.sampler import StatFilterSampler

__all__ = [
    "AcceptanceProbability",
    "Filter",
    "FilterStopper",
    "Recommendation",
    "StatFilterSampler",
    "Summary",
    "recommend",
    "summarize",
]
