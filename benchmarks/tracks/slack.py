"""How well `slack` maps a trade-off, against GPSampler with the constraint as an objective."""

from __future__ import annotations

import numpy as np
import optuna
from problems import SUITE

from benchmarks.rivals.samplers import OURS
from benchmarks.tracks import recorded, sequential
from benchmarks.tracks.recorded import JOBS
from benchmarks.tracks.track import Track
from optuna_statfilter import StatFilterSampler

BUDGET = 40
# The constraint that gets slack, and how much; for a job, a share of its limit.
SMOOTH = {
    "toy": ("c00", 0.5),
    "g24": ("c01", 1.0),
    "spring": ("c00", 0.3),
    "g4": ("c04", 1.0),
    "g9": ("c00", 40.0),
}
TUNING = [name for name, job in JOBS.items() if job.variant == 2] + [next(iter(JOBS))]


def setting(name: str):
    """The objective, the constraint, its slack, and the strict result of Optuna's best sampler."""
    if name in SMOOTH:
        problem = SUITE[name]()
        track = sequential.TRACKS["smooth"]
        regret = min(track.recorded(name, rival)[0, :BUDGET][-1] for rival in track.rivals)
        strict = problem.optimum + problem.scale * regret
        return problem.objective, *SMOOTH[name], strict
    job = JOBS[name]
    constraint, limit = next(iter(job.limits.items()))
    regret = recorded.TRACKS["recorded"].recorded(name, "gp")[0]
    return (
        job,
        constraint,
        limit,
        job.optimum + regret[BUDGET - 1] * (job.typical - job.optimum),
    )


def staircases(name: str, sampler: str, seed: int) -> np.ndarray:
    """After each trial, the area over the curve; last, the gap at the limit."""
    objective, constraint, slack, _ = setting(name)
    found = []

    class AsObjective:
        """A trial that keeps one constraint back, and is bound by its slack instead."""

        def __init__(self, trial: optuna.Trial) -> None:
            self.trial, self.c = trial, {}

        def __getattr__(self, attribute: str):
            return getattr(self.trial, attribute)

        def set_constraint(self, key: str, value: float) -> None:
            self.c[key] = value
            self.trial.set_constraint(key, value - slack * (key == constraint and sampler != OURS))

    def function(trial: optuna.Trial):
        value = objective(seen := AsObjective(trial))
        c = seen.c.pop(constraint)
        found.append((c, value if max(seen.c.values(), default=0) <= 0 else np.inf))
        return value if sampler == OURS else (value, max(c, 0))

    if sampler == OURS:
        study = optuna.create_study(sampler=StatFilterSampler(seed=seed, slack={constraint: slack}))
    else:
        study = optuna.create_study(
            directions=["minimize"] * 2, sampler=optuna.samplers.GPSampler(seed=seed)
        )
    study.optimize(function, n_trials=BUDGET)
    c, f = np.transpose(found)
    best = np.minimum.accumulate(np.where(c <= np.linspace(0, slack, 201)[:, None], f, np.inf), 1)
    # The area ends at the median value of a random search that meets the limits.
    chance = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    chance.optimize(objective, n_trials=1000)
    top = np.median([t.value for t in chance.trials if max(t.constraints.values()) <= 0])
    return np.append((top - best).clip(min=0).mean(axis=0), best[0, -1] - setting(name)[3])


TRACKS = {
    "slack": Track(
        "Mapping a trade-off",
        staircases,
        [*SMOOTH, *TUNING],
        range(3),
        rivals=["gp"],
        rival_seeds=[0],
    )
}
