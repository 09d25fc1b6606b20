"""The points that other workers are evaluating."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from optuna_statfilter.problem.constants import SAME_POINT
from optuna_statfilter.problem.domain import Domain
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.problem.tried import Tried
from optuna_statfilter.study.constants import NEARLY_THE_SAME, OVERTAKEN
from optuna_statfilter.study.reading import footprints
from optuna_statfilter.study.space import Space
from optuna_statfilter.study.storage import published


def running_points(
    trials: Sequence[FrozenTrial], own: FrozenTrial, space: Space, domain: Domain
) -> tuple[Array, Tried]:
    """The points ``(q, d)`` of those that are probably alive, and the footprints of all.

    Without a heartbeat, a dead worker's trial stays RUNNING. It is presumed dead once many later
    trials have finished; counting trials needs no agreement between clocks.
    """
    running = [t for t in trials if t.state == TrialState.RUNNING and t.number != own.number]
    x = space.grid.to_unit(space.values_of(running, planned=True))
    placed = ~np.isnan(x).all(axis=1)
    x = domain.used(domain.padded(x))
    finished = [trial.number for trial in trials if trial.state.is_finished()] if running else []
    overtaken = len(finished) - np.searchsorted(finished, [trial.number for trial in running])
    alive = (overtaken <= OVERTAKEN + len(running))[placed]
    running = [running[row] for row in np.flatnonzero(placed)]
    reach = np.where(alive[:, None] & ~domain.grid.discrete, NEARLY_THE_SAME, SAME_POINT)
    bounds = {r.child: space.bounds_of(running, space.names[r.child]) for r in domain.ranges}
    completed = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    return x[placed][alive], footprints(x[placed], running, completed, space, bounds, reach)


def collides(
    values: Array,
    seen: Sequence[FrozenTrial],
    trials: Sequence[FrozenTrial],
    own: FrozenTrial,
    space: Space,
) -> bool:
    """Whether another worker has taken nearly the same point since the trials were ``seen``."""
    news = list(trials[len(seen) :])
    for before in seen:
        if not before.state.is_finished() and before.number != own.number:
            now = trials[before.number]
            if (published(now) or now.params) != (published(before) or before.params):
                news.append(now)
    theirs = space.grid.to_unit(space.values_of(news, planned=True))
    gaps = np.abs(theirs - space.grid.to_unit(values))
    apart = gaps > np.where(space.grid.discrete, 1e-12, NEARLY_THE_SAME)
    return bool((~apart.any(axis=1) & ~np.isnan(gaps).all(axis=1)).any())
