"""Check options, so that a mistake shows at construction and costs no trial."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from optuna_statfilter.strategies.iteration import STRATEGIES


def _whole_number(least: int) -> Callable[[Any], bool]:
    return lambda value: (
        isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
    )


def _dict_of(accepts: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: (
        isinstance(value, Mapping)
        and all(isinstance(name, str) and accepts(item) for name, item in value.items())
    )


def _is_distribution(value: Any) -> bool:
    return isinstance(value, FloatDistribution | IntDistribution | CategoricalDistribution)


def _is_list_of_studies(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, Study) for item in value)


def _is_amount(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < math.inf


def _is_choice(value: Any) -> bool:
    return value is None or isinstance(value, Real | str | np.bool_)


def _is_risk(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) < 0.5


_OPTIONAL: dict[str, tuple[Callable[[Any], bool], str]] = {
    "seed": (_whole_number(0), "an integer of at least 0"),
    "n_startup_trials": (_whole_number(0), "an integer of at least 0"),
    "search_space": (_dict_of(_is_distribution), "a dict from names to Optuna distributions"),
    "known_constraints": (_dict_of(callable), "a dict from names to functions of the parameters"),
    "known_objective": (callable, "a function of the parameters"),
    "earlier_studies": (_is_list_of_studies, "a list of Optuna studies, as from optuna.load_study"),
    "slack": (
        _dict_of(_is_amount),
        "a dict from constraints' names to finite amounts of at least 0",
    ),
    "prior": (_dict_of(_is_choice), "a dict from parameters' names to numbers or choices"),
    "risk": (_is_risk, "a chance above 0 and below 0.5, such as 0.05"),
    "model": (callable, "a function from x and y to a fitted BoTorch model"),
    "constraints_func": (callable, "a function from a trial to a sequence of numbers"),
}


def check_options(strategy: Any, **optional: Any) -> None:
    if strategy not in list(STRATEGIES):
        raise ValueError(f"strategy must be 'adaptive' or 'published', not {strategy!r}.")
    for name, value in optional.items():
        accepts, allowed = _OPTIONAL[name]
        if value is not None and not accepts(value):
            raise ValueError(f"{name} must be None or {allowed}, not {value!r}.")
    if (slack := optional.get("slack")) and strategy != "adaptive":
        raise ValueError("slack needs the default strategy.")
    if optional.get("risk") and (slack or strategy != "adaptive"):
        raise ValueError("risk needs the default strategy, and no slack, which seeks violations.")
    for name in (slack or {}).keys() & (optional.get("known_constraints") or {}).keys():
        raise ValueError(f"{name!r} is a rule, which no trial breaks. For slack, use constrain().")
