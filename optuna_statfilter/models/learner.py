"""Keep a model up to date as trials arrive."""

from __future__ import annotations

import numpy as np
import torch
from scipy.spatial.distance import pdist, squareform

from optuna_statfilter.models import particles as smc
from optuna_statfilter.models.fitting import fit
from optuna_statfilter.models.kernel import Layout
from optuna_statfilter.models.multitask import MultitaskGP
from optuna_statfilter.models.targets import Targets
from optuna_statfilter.problem.observations import Array, Observations

_PARTICLES = 16
_AVERAGED = 4
_REPEAT = 2e-3
_SURPRISE = 2.5  # standard deviations
_LARGE = 80  # trials


class Learner:
    """A cache of hyperparameters. An empty one rebuilds itself from the observations."""

    def __init__(self) -> None:
        self._subject: object = None
        self._turn = self._since_fit = 0
        self._chains: Array | None = None
        self._particles: smc.Particles | None = None
        self._x = np.empty((0, 0))

    def point_estimate(self, observations: Observations, layout: Layout) -> MultitaskGP:
        """Refit while trials are few, after a surprise, and otherwise now and then."""
        self._forget_if_changed(observations, layout)
        self._particles, chains = None, self._chains
        outputs = np.arange(len(observations.outputs))
        if chains is not None:
            self._since_fit += 1
            rest = min(len(observations) // (10 + 4 * layout.d), 2) + len(observations) // _LARGE
            if self._since_fit <= rest:
                model = MultitaskGP(observations, layout, chains[:1])
                surprised = (model.surprise > _SURPRISE).numpy()
                if not surprised.any():
                    return model
                # A small fit costs the same for one output as for all.
                outputs = outputs[surprised] if len(observations) >= _LARGE else outputs

        _, inputs, targets = prepared(observations[_distinct_rows(observations, layout)], layout)
        if chains is None:
            chains = fit(layout, inputs, targets)
        else:
            self._turn += 1
            chains[:, outputs] = fit(
                layout, inputs, targets.take(outputs), chains[:, outputs], self._turn
            )
        self._chains = chains
        if len(outputs) == len(observations.outputs):
            self._since_fit = 0
        return MultitaskGP(observations, layout, chains[:1])

    def particle_average(
        self, observations: Observations, layout: Layout, rng: np.random.Generator
    ) -> MultitaskGP:
        self._forget_if_changed(observations, layout)
        data = prepared(observations, layout)
        old, self._x = self._x, observations.x
        if self._particles is None or len(self._x) > 1.5 * len(old):
            # Weights cannot bridge a flood of new trials.
            self._particles = smc.scatter(fit(*data), _PARTICLES, data, rng)
        else:
            appended = len(old) < len(self._x) and np.array_equal(old, self._x[: len(old)], True)
            self._particles = smc.update(self._particles, data, appended, rng)
        drawn = smc.resample(self._particles, _AVERAGED, rng)
        return MultitaskGP(observations, layout, drawn.theta, drawn.factor.flatten(0, 1))

    def _forget_if_changed(self, observations: Observations, layout: Layout) -> None:
        names = [output.name for output in observations.outputs]
        latent = np.isinf(observations.y).any(axis=0).tolist()
        subject = (names, latent, layout.d, layout.owners.tolist())
        if subject != self._subject:
            self._subject, self._chains, self._particles = subject, None, None


def prepared(observations: Observations, layout: Layout) -> smc.Data:
    inputs = layout.inputs(torch.from_numpy(observations.x))
    return smc.Data(layout, inputs, Targets.of(observations))


def _distinct_rows(observations: Observations, layout: Layout) -> Array:
    """Rows that do not nearly repeat a later one, in both place and values.

    A pile of repeats sits at the noise floor, and so rewards any warp or lengthscale that lowers
    that floor, however badly it fits the rest.
    """
    _, inputs, targets = prepared(observations, layout)
    joint = torch.cat([*inputs, (targets.unit + targets.exact + 3 * targets.sign).T], dim=1).numpy()
    close = squareform(pdist(joint, "chebyshev") < _REPEAT)
    kept = np.ones(len(joint), dtype=bool)
    for row in np.flatnonzero(close.any(axis=1))[::-1]:
        kept[:row] &= ~(kept[row] & close[row, :row])
    return np.flatnonzero(kept)
