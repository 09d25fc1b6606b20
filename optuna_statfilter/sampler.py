"""The Optuna sampler."""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, Literal

import numpy as np
import optuna
import torch
from botorch.exceptions import ModelFittingError
from linear_operator.utils.errors import NanError, NotPSDError
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState

from optuna_statfilter.models.adapter import ModelFactory
from optuna_statfilter.optim.repair import ImpossibleRulesError, allowed_points
from optuna_statfilter.options import check_options
from optuna_statfilter.outset import Outset
from optuna_statfilter.planning import Planner
from optuna_statfilter.problem.design import keyed_rng
from optuna_statfilter.problem.domain import RuleKinds
from optuna_statfilter.problem.limits import check_objectives
from optuna_statfilter.runtime import isolated
from optuna_statfilter.strategies.iteration import suggest
from optuna_statfilter.strategies.startup import Design, start_up, without_model
from optuna_statfilter.strategies.state import State, Suggestion
from optuna_statfilter.study.advice import unreported
from optuna_statfilter.study.constants import ATTEMPTS
from optuna_statfilter.study.declaring import ConstraintsFunc, apply_constraints_func
from optuna_statfilter.study.earlier import EarlierStudy
from optuna_statfilter.study.known import Known, Objective, Rule
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.rules import record_rules
from optuna_statfilter.study.running import collides, running_points
from optuna_statfilter.study.space import (
    Distributions,
    Space,
    nearest_value,
    planned_params,
    value_at,
)
from optuna_statfilter.study.storage import (
    all_trials,
    given_params,
    innermost,
    publish,
    published,
)

_logger = optuna.logging.get_logger(f"optuna.{__name__}")
_NUMERICAL_ERRORS = (
    torch.linalg.LinAlgError,
    np.linalg.LinAlgError,
    ModelFittingError,
    NanError,
    NotPSDError,
)


class StatFilterSampler(BaseSampler):
    """Constrained Bayesian optimisation by the statistical filter.

    Report constraints with `constrain`, or with ``trial.set_constraint(name, value)``, for which
    ``value <= 0`` is feasible.

    Args:
        seed: Makes a sequential study repeatable.
        n_startup_trials: The size of the Latin hypercube that comes before the model. By default 3.
        strategy: ``"adaptive"``, or ``"published"`` for the method as its authors describe it.
        search_space: The parameters' distributions, so that rules hold from the first trial.
        known_constraints: Cheap rules by name. Each takes the dict of parameters and returns a
            number that is ``<= 0`` where the rule is met. No suggestion breaks them.
        known_objective: A cheap function of the parameters that equals the objective.
        constraints_func: As for Optuna's samplers: from a finished trial to its constraint values.
        model: Replaces the built-in GP. Given points ``x (n, d)`` in the unit cube and outputs
            ``y (n, M)`` with the objectives first, it returns a fitted BoTorch model.
        earlier_studies: Studies of a similar job, by any sampler, to learn from as far as they
            prove to agree with this one. They are read now, and their trials are never results.
        slack: By how much each named constraint may be exceeded and still be of interest, in its
            own units. The sampler then also maps what exceeding it would buy; see `tradeoff`.
        prior: The values that you would try first, by name; any may be left out. That point is
            the first trial, and the early search leans towards it unless other trials beat it.
        risk: The highest chance that a suggestion breaks a limit or crashes. The search then grows
            outwards from a feasible point: ``prior``, or an enqueued or earlier trial.
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        n_startup_trials: int | None = None,
        strategy: Literal["adaptive", "published"] = "adaptive",
        search_space: Mapping[str, BaseDistribution] | None = None,
        known_constraints: Mapping[str, Rule] | None = None,
        known_objective: Objective | None = None,
        constraints_func: ConstraintsFunc | None = None,
        model: ModelFactory | None = None,
        earlier_studies: Sequence[Study] | None = None,
        slack: Mapping[str, float] | None = None,
        prior: Mapping[str, Any] | None = None,
        risk: float | None = None,
    ) -> None:
        check_options(
            strategy,
            seed=seed,
            n_startup_trials=n_startup_trials,
            search_space=search_space,
            known_constraints=known_constraints,
            known_objective=known_objective,
            constraints_func=constraints_func,
            model=model,
            slack=slack,
            earlier_studies=earlier_studies,
            prior=prior,
            risk=risk,
        )
        self._entropy = secrets.randbits(128) if seed is None else int(seed)
        earlier = [EarlierStudy.of(study) for study in earlier_studies or ()]
        self._strategy = strategy
        self.known = Known(
            dict(known_constraints or {}),
            known_objective,
            dict(search_space or {}),
            {name: float(amount) for name, amount in (slack or {}).items() if amount},
        )
        self._outset = Outset.of(self.known, earlier, seed, n_startup_trials, strategy, prior, risk)
        self._constraints_func = constraints_func
        self._model = model
        self.planner = Planner(self.known, earlier)
        self._said: set[object] = set()
        if (space := Space(self.known.search_space)).names:
            for problem in self.known.usable(space)[1]:
                raise ValueError(problem)
            with isolated():
                space, kinds = self.planner.survey(self.known.search_space)
                allowed_points(
                    replace(self.planner.ruled(space), rule_kinds=kinds), keyed_rng(0), 1
                )

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        self._outset.assign_prior(study, trial)

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        check_objectives(len(study.directions), self._strategy)
        if self.known.slack and len(study.directions) > 1:
            raise ValueError(
                "slack needs one objective. Make that constraint an objective instead."
            )
        distributions = self.planner.distributions(trials := all_trials(study))
        for name in self._outset.unknown_names(trials, distributions):
            self._say_once(f"prior names {name!r}, which no trial has asked for so far.")
        return dict(distributions)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        # PartialFixedSampler takes out what it pins, which the model and the rules still need.
        whole = search_space
        if innermost(study.sampler)[1]:
            whole = self.infer_relative_search_space(study, trial) | search_space
        if not Space(whole).names:
            return {}
        params = self._plan(study, trial, whole)
        # Under rules, values are handed out one by one, so that a plan can still be mended. So are
        # the prior's, which have to be checked against the ranges that this trial gives.
        if self.known.rules or self._outset.values_for(study, trial):
            return {}
        return {name: params[name] for name in params if name in search_space}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """The planned value, clipped to the range; or for a new parameter, the design's."""
        if param_distribution.single():
            return value_at(param_distribution, 0)
        if param_name in self._outset.values_for(study, trial):
            return self._outset.prior_value(study, trial, param_name, param_distribution)
        with np.errstate(all="ignore"):
            plan = published(trial).get("values", {})
            if param_name in plan:
                value = nearest_value(param_distribution, plan[param_name])
            else:
                design = self._outset.design(study, trial, Space({param_name: param_distribution}))
                value = value_at(param_distribution, design.point(trial.number)[0])
        if self.known.rules and param_distribution.to_internal_repr(value) != plan.get(param_name):
            whole = {
                **self.planner.distributions(all_trials(study)),
                param_name: param_distribution,
            }
            params = planned_params(trial, whole) | given_params(study, trial) | {param_name: value}
            if self.known.breaks(Space(whole).constants | params):
                return self._plan(study, trial, whole, settled=[param_name])[param_name]
        return value

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        for name in record_rules(self.known, study, trial) if self.known.rules else ():
            self._say_once(
                f"A newer worker has another version of the rule {name!r}, so this worker's trials "
                "are not feasible until that one has judged them. Restart this worker."
            )
        if self._constraints_func and state in (TrialState.COMPLETE, TrialState.PRUNED):
            apply_constraints_func(self._constraints_func, study, trial)

    def _plan(
        self, study: Study, trial: FrozenTrial, whole: Distributions, settled: Sequence[str] = ()
    ) -> dict[str, Any]:
        """Suggest a value for every parameter, and store them for other workers to see."""
        with isolated():
            trials = all_trials(study)
            for attempt in range(ATTEMPTS):
                results = Results(study, trials, self.known, with_running=True)
                results = results.for_search(trial.number)
                space, state = self._state(study, results, trial, whole, settled, attempt)
                design = self._outset.design(study, trial, space, results)
                suggestion = start_up(state, design, trial.number)
                suggestion = suggestion or self._suggest(trial, space, state, design)
                values = state.domain.grid.to_values(suggestion.point)[: len(space.names)]
                # Workers that started from the same trials reach the same point. Looking both
                # before and after publishing makes at least one of them, and rarely both, give way.
                seen = trials
                others = any(
                    t.state == TrialState.RUNNING and t.number != trial.number for t in seen
                )
                if others and attempt < ATTEMPTS - 1:
                    trials = all_trials(study)
                    if collides(values, seen, trials, trial, space):
                        continue
                named = dict(zip(space.names, values.tolist(), strict=True))
                progress = suggestion.progress and asdict(suggestion.progress)
                publish(
                    study,
                    trial,
                    values=named,
                    acceptance=suggestion.acceptance,
                    progress=progress,
                    slack=self.known.slack,
                )
                trials = all_trials(study)
                if not collides(values, seen, trials, trial, space):
                    break
        return space.params(values)

    def _state(
        self,
        study: Study,
        results: Results,
        trial: FrozenTrial,
        whole: Distributions,
        settled: Sequence[str],
        attempt: int,
    ) -> tuple[Space, State]:
        self._warn_of_gaps(results)
        for name in self.known.slack.keys() - results.constraint_names if results.trials else ():
            known = results.constraint_names
            self._say_once(f"slack names {name!r}, but the constraints so far are {known}.", name)
        given = self._outset.values_for(study, trial) | given_params(study, trial)
        trials = results.all_trials
        space, state, problems = self.planner.state(results, whole, given, settled)
        for problem in problems:
            self._say_once(f"{problem} Until a trial suggests it, that function may not apply.")
        domain, rng = state.domain, keyed_rng(self._entropy, trial.number, attempt)
        if (given or settled) and domain.rules:
            try:
                allowed_points(domain, rng, 1)
            except ImpossibleRulesError as error:
                _logger.warning(f"Trial {trial.number} keeps the values it has, although: {error}")
                domain = replace(domain, rules=None, rule_names=(), rule_kinds=RuleKinds())
        pending, taken = running_points(trials, trial, space, domain)
        cache = self.planner.caches.take(study.study_name, trials, trial.number)
        state = replace(state, domain=domain, tried=state.tried + taken, pending=pending, rng=rng)
        state = replace(
            state, prior=self._outset.prior_point(space, domain), risk=self._outset.risk
        )
        return space, replace(state, cache=cache, user_model=self._model)

    def _suggest(
        self, trial: FrozenTrial, space: Space, state: State, design: Design
    ) -> Suggestion:
        for earlier in self.planner.earlier:
            if reason := earlier.why_useless(space.names):
                message = f"Earlier study {earlier.name!r} {reason}, and is not used."
                self._say_once(message, earlier.name)
        try:
            return suggest(self.planner.guided(space, state), self._strategy)
        except _NUMERICAL_ERRORS as error:
            _logger.warning(f"Trial {trial.number} explores, as the model failed: {error}")
            self.planner.caches.forget(state.cache)
            return without_model(state, design)

    def _warn_of_gaps(self, results: Results) -> None:
        if not (np.isnan(results.constraints.values) & results.constraints.applies).any():
            return
        self._say_once(
            f"In some completed trials of {results.study_name!r} a constraint was not measured. "
            "They are not feasible, although study.best_trial may count them so; use "
            "optuna_statfilter.recommend(study)."
        )
        for name, message in unreported(results).items():
            self._say_once(message, about=(results.study_name, name))

    def _say_once(self, message: str, about: object = None) -> None:
        if (about or message) not in self._said:
            self._said.add(about or message)
            _logger.warning(message)
