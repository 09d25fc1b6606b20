"""Where a study sets out from: the start-up design, the user's prior, and a point that is safe."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from optuna_statfilter.problem.domain import Domain
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.strategies.constants import GUIDED_TRIALS
from optuna_statfilter.strategies.startup import Design
from optuna_statfilter.study import prior as priors
from optuna_statfilter.study.earlier import EarlierStudy
from optuna_statfilter.study.identity import birth
from optuna_statfilter.study.known import Known
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.space import Distributions, Space
from optuna_statfilter.study.storage import (
    all_trials,
    enqueued_params,
    prior_of,
    slot_of,
    write_prior,
)


@dataclass(frozen=True)
class Outset:
    """The sampler's options for the first trials.

    Attributes:
        starts: The best points of earlier studies.
        size: Of the start-up, or None for the default.
        centred: As for `Design`.
    """

    seed: int | None
    starts: list[dict[str, Any]]
    size: int | None
    centred: bool
    prior: dict[str, Any]
    risk: float | None

    @classmethod
    def of(
        cls,
        known: Known,
        earlier: Sequence[EarlierStudy],
        seed: int | None,
        size: int | None,
        strategy: str,
        prior: Mapping[str, Any] | None,
        risk: float | None,
    ) -> Outset:
        """Check what can be checked before any trial."""
        prior = {name: np.asarray(value).item() for name, value in (prior or {}).items()}
        for name in prior.keys() & known.search_space.keys():
            priors.checked_value(name, prior[name], known.search_space[name])
        if prior and known.breaks(prior):
            raise ValueError(f"prior breaks known_constraints. Give other values than {prior}.")
        # What was best for another study may not be safe for this one.
        starts = [study.best for study in earlier if study.best and not risk][::-1][:GUIDED_TRIALS]
        seed, size = (None if number is None else int(number) for number in (seed, size))
        return cls(seed, starts, size, strategy == "adaptive", prior, risk and float(risk))

    def assign_prior(self, study: Study, trial: FrozenTrial) -> None:
        """Give the prior to ``trial``, unless another has it."""
        if self.prior and priors.is_due(self.prior, trial, all_trials(study)):
            write_prior(study, trial, self.prior)

    def values_for(self, study: Study, trial: FrozenTrial) -> dict[str, Any]:
        """Return the prior if ``trial`` runs it, and otherwise nothing."""
        return prior_of(slot_of(study, trial).read()) if self.prior else {}

    def prior_value(
        self, study: Study, trial: FrozenTrial, name: str, distribution: BaseDistribution
    ) -> Any:
        try:
            return priors.checked_value(name, self.values_for(study, trial)[name], distribution)
        except ValueError:
            write_prior(study, trial, {})  # so that the error comes again, even after a `catch`
            raise

    def unknown_names(self, trials: Sequence[FrozenTrial], known: Distributions) -> list[str]:
        """As `priors.unknown_names`, once a completed trial has shown the parameters."""
        shown = self.prior and any(trial.state == TrialState.COMPLETE for trial in trials)
        return priors.unknown_names(self.prior, known) if shown else []

    def prior_point(self, space: Space, domain: Domain) -> Array | None:
        point = space.grid.to_unit(space.internal(self.prior))
        return None if np.isnan(point).all() else domain.padded(point)

    def design(
        self, study: Study, trial: FrozenTrial, space: Space, results: Results | None = None
    ) -> Design:
        key = birth(study.study_name, all_trials(study)) if self.seed is None else self.seed
        home = (
            self._safe_point(results or Results(study), trial, space) if self.risk else self.prior
        )
        # The prior's own trial comes first.
        starts = [self.prior, *self.starts] if self.prior and self.starts else self.starts
        points = space.grid.to_unit(np.array([space.internal(p) for p in [home, *starts]]))
        options = self.size, self.centred, points[0], bool(self.risk)
        return Design(key, space.names, space.grid, points[1:], *options)

    def _safe_point(self, results: Results, trial: FrozenTrial, space: Space) -> dict[str, Any]:
        """Return a feasible trial's parameters, or those that the user vouches for until then."""
        if results.feasible.any():
            return results.trials[results.best[0]].params
        unfinished = [other for other in results.all_trials if not other.state.is_finished()]
        for other in unfinished:
            if given := prior_of(other) | enqueued_params(other):
                if other.number == trial.number and (missing := set(space.names) - set(given)):
                    raise ValueError(
                        f"risk needs a whole point that is safe, and {sorted(missing)} has no "
                        "value. Add it to prior, or to enqueue_trial."
                    )
                return given
        tried = ", and no trial so far is feasible" * bool(results.finished)
        raise ValueError(
            f"risk needs a point that is known to be feasible{tried}. Pass one as "
            "prior={name: value, ...}, or to study.enqueue_trial."
        )
