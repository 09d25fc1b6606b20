"""From what trials recorded to the tables of constraints, one for each reading that matters."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from optuna.distributions import CategoricalDistribution
from optuna.trial import FrozenTrial, TrialState

from optuna_statfilter.problem.branches import Branches
from optuna_statfilter.problem.constants import DECISIVE, PLAUSIBLE
from optuna_statfilter.problem.evidence import Evidence, Parameters
from optuna_statfilter.problem.feasibility import Column, ConstraintTable, excess
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.problem.readings import UNLIMITED, Declarations, Judged, judge, tightest
from optuna_statfilter.study.revisions import Recorded, revise
from optuna_statfilter.study.storage import Measurement, Revision, measurements

_ABSENT = Measurement(math.nan)


class Doubt(NamedTuple):
    """A question on one constraint that the trials leave open, and its column under each answer."""

    kind: Literal["limit", "workers", "plain", "branch"]
    name: str
    options: dict[str, Column]


class Readings:
    """A study's constraints. Tables have a row for each of the ``finished`` trials.

    A running trial has no row, but the limits that it has declared count.

    Args:
        trials: All of the study's.
        what_if: ``(at_most, at_least)`` by name, in place of the limits that trials gave.

    Attributes:
        safe: A trial is feasible here only if it is under every open reading.
        parents: By name, the parameters that the likeliest limit follows.
        shared: By name, the limits that every trial has to meet, whatever its own.
    """

    def __init__(
        self,
        trials: Sequence[FrozenTrial],
        finished: Sequence[FrozenTrial],
        rules: Recorded,
        revisions: Sequence[Revision],
        what_if: Mapping[str, tuple[float, float]],
    ) -> None:
        self._trials = [trial for trial in trials if trial.state != TrialState.WAITING]
        self._finished = np.isin([t.number for t in self._trials], [t.number for t in finished])
        self._complete = np.array([t.state == TrialState.COMPLETE for t in self._trials], bool)
        recorded: Recorded = {}
        for trial in self._trials:
            for name, measurement in measurements(trial, trials).items():
                recorded.setdefault(name, {})[trial.number] = measurement
        for revision in revisions:
            revise(recorded, revision)

        self.doubts: list[Doubt] = []
        self.parents: dict[str, list[str]] = {}
        self.shared: dict[str, Array] = {}
        self._only_rules = frozenset(rules.keys() - recorded.keys())
        self._rules = {name: self._cells(rules[name])[:, 0] for name in rules.keys() & recorded}
        self._safe: dict[str, Column] = {}
        self._likeliest: dict[str, Column] = {}
        for name in sorted(recorded | rules):
            cells = self._cells(recorded.get(name) or rules[name])
            if name in what_if and not cells[:, 3].any():
                cells[:, 1:3] = what_if[name]
            safe = likeliest = _as_recorded(cells)
            if name in self._only_rules:
                safe = likeliest = safe._replace(applies=safe.values != -np.inf)
            else:
                reported = np.array([trial.number in recorded[name] for trial in self._trials])
                safe, likeliest = self._read(name, cells, reported, what_if.get(name))
            self._safe[name], self._likeliest[name] = safe, likeliest
        self.safe = self.table({})

    @property
    def likeliest(self) -> ConstraintTable:
        """Under the likeliest reading, which may steer the search but never decides the answer."""
        same = all(self._safe[name] is column for name, column in self._likeliest.items())
        return self.safe if same else self.table(self._likeliest)

    def table(self, columns: Mapping[str, Column]) -> ConstraintTable:
        """Return the safe table, with ``columns`` in place of its own."""
        chosen = self._safe | dict(columns)
        chosen |= {name: _with_rule(chosen[name], rule) for name, rule in self._rules.items()}
        return ConstraintTable.of(chosen, self._only_rules, len(self._trials))[self._finished]

    def _read(
        self, name: str, cells: Array, reported: Array, what_if: tuple[float, float] | None
    ) -> tuple[Column, Column]:
        """The safe column and the likeliest. Any open question is added to ``doubts``."""
        safe = likeliest = _as_recorded(cells)
        if not reported[self._complete].all():
            strength = self._branches.exemption(reported)
            safe, likeliest = (
                safe._replace(applies=strength < bar) for bar in (DECISIVE, PLAUSIBLE)
            )
        if not len(rows := np.flatnonzero(safe.declared)):
            return self._with_branch_doubt(name, safe, likeliest)

        rows = rows[np.argsort(cells[rows, 5], kind="stable")]
        judged = self._judge(cells[rows], rows, what_if)
        self.parents[name], self.shared[name] = judged.parents, judged.shared
        aims = tightest(judged.likeliest, judged.shared)
        aims = np.where(aims[:, :1] < aims[:, 1:], judged.likeliest, aims)
        unjudged, safe = safe, _with_limits(safe, rows, judged.safe, aims)
        likeliest = _with_limits(likeliest, rows, judged.likeliest, judged.likeliest)
        options = {key: _with_limits(unjudged, rows, v, aims) for key, v in judged.options.items()}

        if (plain := reported & ~safe.declared & self._finished).any():
            sure, likely = self._comparable(cells, plain, judged.shared, what_if is not None)
            self.doubts.append(Doubt("plain", name, {"shift=0": safe}))
            safe, likeliest = _counting(safe, *sure), _counting(likeliest, *likely)
            options = {key: _counting(column, *sure) for key, column in options.items()}
        if options:
            kind: Literal["limit", "workers"] = "workers" if cells[rows[-1], 4] == 0 else "limit"
            self.doubts.append(Doubt(kind, name, options))
        return self._with_branch_doubt(name, safe, likeliest)

    def _with_branch_doubt(
        self, name: str, safe: Column, likeliest: Column
    ) -> tuple[Column, Column]:
        if (safe.applies != likeliest.applies).any():
            exempt = safe._replace(applies=likeliest.applies)
            self.doubts.append(Doubt("branch", name, {"exempt": exempt}))
        return safe, likeliest

    def _judge(self, cells: Array, rows: Array, what_if: tuple[float, float] | None) -> Judged:
        limits, (per_trial, time, since) = cells[:, 1:3], cells[:, 4:7].T
        if what_if or (limits == limits[0]).all():
            limits = np.broadcast_to(what_if or limits[0], limits.shape)
            own = per_trial[-1] == 1 and not what_if
            return Judged(limits, limits, UNLIMITED if own else limits[0], {}, [])
        # Format 2 has no times. Its trials come first, in the order of their numbers.
        order = np.arange(-len(rows), 0)
        time, since = (np.where(np.isinf(stamp), order, stamp) for stamp in (time, since))
        return judge(Declarations(limits, per_trial, time, since), self._parameters.of(rows))

    def _comparable(
        self, cells: Array, plain: Array, shared: Array, what_if: bool
    ) -> list[tuple[Array, Array]]:
        """Where plain values stand beside declared ones: which count, and which are modelled.

        A plain value has unknown units and an unknown limit, so nothing relates the two kinds but
        a shift. Without one, only the kind that today's script uses counts.

        Returns:
            Those two masks under every open reading, and then under the likeliest.
        """
        declared, settled = cells[:, 3] > 0, cells[:, 7]
        numbers = np.array([trial.number for trial in self._trials])
        # A plain value was judged by the limit that declared ones had about the same time.
        place = np.searchsorted(numbers[declared], np.maximum(numbers, settled))
        before, after = (cells[declared, 1:3].take(place - i, axis=0, mode="clip") for i in (1, 0))
        counts = np.ones(len(cells), dtype=bool)
        for then in (before, after):
            counts &= ~plain | (tightest(then, shared) == then).all(axis=1)
        modelled = counts & (~plain | np.isinf(shared).all() | (after == shared).all(axis=1))

        rows = np.flatnonzero((plain | declared) & (settled == 0))
        kinds = declared[rows]
        spells = 1 + np.count_nonzero(np.diff(kinds))
        if spells == 1:
            return [(counts, modelled)] * 2
        # Settled values go with the kind that followed the revision.
        as_declared = np.where(settled > 0, kinds[0], declared)
        if kinds[-1] or spells > 3 or what_if:  # over three spells, workers run both versions
            newest = sure = as_declared
        else:  # plain values that come back may be an older worker's
            newest, sure = ~as_declared, ~as_declared & (spells == 2)
        strength = Evidence(self._parameters.of(rows), 1 * kinds).strength(edits=False)
        if strength >= DECISIVE:
            return [(counts, modelled)] * 2
        if newest is not as_declared:
            counts, modelled = counts | ~declared, modelled | ~declared
        likely = newest | (strength > PLAUSIBLE)
        return [(counts & sure, modelled & newest), (counts & likely, modelled & likely)]

    def _cells(self, column: Mapping[int, Measurement]) -> Array:
        """``(n, 10)`` the fields of each trial's measurement."""
        fields = [field for trial in self._trials for field in column.get(trial.number, _ABSENT)]
        return np.array(fields, dtype=float).reshape(len(self._trials), len(_ABSENT))

    @cached_property
    def _parameters(self) -> Parameters:
        distributions = {n: d for trial in self._trials for n, d in trial.distributions.items()}
        names = sorted(distributions)
        x, places = (
            np.full((len(self._trials), len(names)), np.nan),
            {n: i for i, n in enumerate(names)},
        )
        for row, trial in zip(x, self._trials, strict=True):
            for name, distribution in trial.distributions.items():
                row[places[name]] = distribution.to_internal_repr(trial.params[name])
        categorical = [isinstance(distributions[name], CategoricalDistribution) for name in names]
        return Parameters(names, x, np.array(categorical, dtype=bool))

    @cached_property
    def _branches(self) -> Branches:
        return Branches(self._parameters, self._complete)


def _as_recorded(cells: Array) -> Column:
    everywhere = np.ones(len(cells), dtype=bool)
    limits = cells[:, 1:3]
    return Column(cells[:, 0], cells[:, 8], limits, limits, cells[:, 3] > 0, everywhere, everywhere)


def _with_limits(column: Column, rows: Array, limits: Array, aims: Array) -> Column:
    """Where ``limits`` are unknown, a trial keeps its own, but meeting those does not count."""
    judged, aimed, counts = column.limits.copy(), column.aims.copy(), column.counts.copy()
    counts[rows] = ~np.isnan(limits[:, 0])
    judged[rows], aimed[rows] = np.where(np.isnan(limits), judged[rows], limits), aims
    return column._replace(limits=judged, aims=aimed, counts=counts)


def _counting(column: Column, counts: Array, modelled: Array) -> Column:
    aims = np.where(modelled[:, None], column.aims, np.nan)
    return column._replace(counts=column.counts & counts, aims=aims)


def _with_rule(column: Column, rule: Array) -> Column:
    """A rule that shares its name with a measurement stands in where only it may be broken."""
    rows = ~(rule <= 0) & ~(column.applies & (excess(column.values, *column.limits.T) > 0))
    cells = np.tile(np.array(_ABSENT, dtype=float), (len(rule), 1))
    cells[:, 0] = rule
    pairs = zip(_as_recorded(cells), column, strict=True)
    return Column(*(np.where(rows, of_rule.T, own.T).T for of_rule, own in pairs))
