"""From a study and what its user knows in advance to the state that a strategy starts from."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from optuna.distributions import FloatDistribution
from optuna.trial import FrozenTrial

from optuna_statfilter.models.constants import MOST_GUIDES
from optuna_statfilter.models.layout import Layout
from optuna_statfilter.models.transfer import Source, fit_sources
from optuna_statfilter.optim.survey import bounding_box, rule_kinds
from optuna_statfilter.problem.design import keyed_rng, latin_hypercube
from optuna_statfilter.problem.domain import Domain, RuleKinds
from optuna_statfilter.strategies.state import Cache, Progress, State
from optuna_statfilter.study.earlier import EarlierStudy
from optuna_statfilter.study.identity import PerStudy
from optuna_statfilter.study.known import Known
from optuna_statfilter.study.reading import read
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.space import Distributions, Space, infer_distributions
from optuna_statfilter.study.storage import latest_progress

_PROBES = 8


class Planner:
    """What the sampler and the stop rule share: known functions, and what was costly to find."""

    def __init__(self, known: Known, earlier: Sequence[EarlierStudy] = ()) -> None:
        self.known, self.earlier, self.caches = known, earlier, PerStudy(Cache)
        self._sources: tuple[object, list[dict[str, Source]]] = None, []
        self._surveyed: tuple[object, Space, RuleKinds] | None = None

    def distributions(self, trials: Sequence[FrozenTrial]) -> Distributions:
        return {**self.known.search_space, **infer_distributions(trials)}

    def survey(self, distributions: Distributions) -> tuple[Space, RuleKinds]:
        """The space, narrowed to what the rules leave of it, and the kinds of those rules."""
        space = Space(distributions)
        if not (self.known.rules and space.names):
            return space, RuleKinds()
        domain = self.ruled(space)
        assert domain.rules is not None
        # A rule may read a variable that has changed since.
        probes = domain.rules(latin_hypercube(_PROBES, domain.d, keyed_rng(0))).tobytes()
        if self._surveyed is None or self._surveyed[0] != (distributions, probes):
            box, narrowed = bounding_box(domain, keyed_rng(0)), dict(distributions)
            low, high = space.grid.to_values(np.array(box)).tolist()
            for i in np.flatnonzero(box.high - box.low < 1).tolist():
                narrowed[space.names[i]] = FloatDistribution(low[i], high[i], log=space.axes[i].log)
            space = Space(narrowed)
            kinds = rule_kinds(self.ruled(space), keyed_rng(0))
            self._surveyed = (dict(distributions), probes), space, kinds
        return self._surveyed[1:]

    def ruled(self, space: Space) -> Domain:
        """All of ``space``, with the known functions."""
        return self.known.applied(Domain(space.grid, np.full(len(space.names), np.nan)), space, {})

    def guided(self, space: Space, state: State) -> State:
        """``state`` with the earlier studies, which are modelled once for a space."""
        studies = [study for study in self.earlier if not study.why_useless(space.names)]
        if not studies:
            return state
        data, domain = state.observations, state.domain
        k, whole = data.n_objectives, domain.padded
        names = [o.name for o in data.outputs[k:] if any(o.name in s.constraints for s in studies)]
        names = names[: max(MOST_GUIDES - k, 0)]
        if (key := (space.distributions, domain.d, k, names)) != self._sources[0]:
            layout = Layout(domain.grid)
            tables = (study.observations(space, k, names) for study in studies)
            self._sources = key, [fit_sources(replace(t, x=whole(t.x)), layout) for t in tables]
        hints = whole(space.grid.to_unit(np.array([space.internal(s.best) for s in studies])))
        return replace(state, sources=self._sources[1], hints=hints)

    def state(
        self,
        results: Results,
        distributions: Distributions,
        given: Mapping[str, Any],
        settled: Collection[str] = (),
    ) -> tuple[Space, State, list[str]]:
        """With ``given`` values fixed; and what keeps any known function from being used."""
        space, kinds = self.survey(distributions)
        observations, domain, tried = read(results, space, self.known.rules, settled)
        fixed = space.grid.to_unit(space.internal(given))
        domain = replace(domain, fixed=np.append(fixed, domain.fixed[len(fixed) :]))
        known, problems = self.known.usable(space)
        domain = known.applied(replace(domain, rule_kinds=kinds), space, given)
        progress = Progress.of(latest_progress(results.all_trials))
        state = State(observations, domain, tried, tried.x[:0], keyed_rng(0), progress)
        return space, replace(state, slack=self.known.slack), problems
