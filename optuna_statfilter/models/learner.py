"""Keep fitted hyperparameters from one trial to the next."""

from __future__ import annotations

import numpy as np
import torch
from scipy.spatial.distance import pdist, squareform

from optuna_statfilter.models import constants
from optuna_statfilter.models import particles as smc
from optuna_statfilter.models.coupling import with_shared_kernels
from optuna_statfilter.models.fitting import fit
from optuna_statfilter.models.kernel import Layout
from optuna_statfilter.models.multitask import MultitaskGP
from optuna_statfilter.models.targets import TrainingData
from optuna_statfilter.problem.observations import Array, Observations


class Learner:
    """A cache of hyperparameters and of when they were fitted. An empty one rebuilds itself."""

    def __init__(self) -> None:
        self._subject: object = None
        self._chains: Array | None = None
        self._fitted_at = 0
        self._particles: smc.Particles | None = None
        self._x = np.empty((0, 0))

    def point_estimate(self, observations: Observations, layout: Layout, count: int) -> MultitaskGP:
        """Refit while trials are few, after a surprise, and otherwise now and then.

        Args:
            count: The study's finished trials, of which ``observations`` may be a part.
        """
        self._forget_if_changed(observations, layout)
        chains, n = self._chains, len(observations)
        outputs = np.arange(len(observations.outputs))
        base, per_parameter = constants.REFIT_PLENTY
        lasts = min(n // (base + per_parameter * layout.d), 2) + n // constants.LARGE_FIT
        if chains is not None and lasts and count - self._fitted_at <= lasts:
            model = _model(observations, layout, chains[0])
            surprised = (model.surprise > constants.REFIT_SURPRISE).numpy()
            if not surprised.any():
                return model
            # A small fit costs the same for one output as for all.
            outputs = outputs[surprised] if n >= constants.LARGE_FIT else outputs

        data = TrainingData.of(observations[_distinct_rows(observations, layout)], layout)
        if chains is None:
            chains = fit(data)
        else:
            period = constants.RESTART_EVERY * (lasts + 1)
            restart = count // period if count // period != self._fitted_at // period else None
            chains = chains.copy()
            chains[:, outputs] = fit(data.take(outputs), chains[:, outputs], restart)
        self._chains = chains
        if len(outputs) == len(observations.outputs):
            self._fitted_at = count
        return _model(observations, layout, chains[0])

    def particle_average(
        self, observations: Observations, layout: Layout, rng: np.random.Generator
    ) -> MultitaskGP:
        self._forget_if_changed(observations, layout)
        data = TrainingData.of(observations, layout)
        old, self._x = self._x, observations.x
        if self._particles is None or len(self._x) > constants.FLOOD * len(old):
            self._particles = smc.scatter(fit(data), constants.PARTICLES, data, rng)
        else:
            appended = len(old) < len(self._x) and np.array_equal(old, self._x[: len(old)], True)
            self._particles = smc.update(self._particles, data, appended, rng)
        drawn = smc.resample(self._particles, constants.AVERAGED_PARTICLES, rng)
        return MultitaskGP(observations, layout, drawn.theta, drawn.factor.flatten(0, 1))

    def _forget_if_changed(self, observations: Observations, layout: Layout) -> None:
        names = [output.name for output in observations.outputs]
        latent = np.isinf(observations.y).any(axis=0).tolist()
        subject = (names, latent, layout.d, layout.owners.tolist())
        if subject != self._subject:
            self._subject, self._chains, self._particles = subject, None, None


def _model(observations: Observations, layout: Layout, theta: Array) -> MultitaskGP:
    if np.isnan(observations.y).mean(axis=0).max() >= constants.RARELY_MEASURED:
        theta = with_shared_kernels(TrainingData.of(observations, layout), theta)
    return MultitaskGP(observations, layout, theta[None])


def _distinct_rows(observations: Observations, layout: Layout) -> Array:
    """Rows that do not nearly repeat a later one, in both place and values.

    A pile of repeats sits at the noise floor, and so rewards any warp or lengthscale that lowers
    that floor, however badly it fits the rest.
    """
    _, inputs, targets = TrainingData.of(observations, layout)
    joint = torch.cat([*inputs, (targets.unit + targets.exact + 3 * targets.sign).T], dim=1).numpy()
    close = squareform(pdist(joint, "chebyshev") < constants.NEAR_REPEAT)
    kept = np.ones(len(joint), dtype=bool)
    for row in np.flatnonzero(close.any(axis=1))[::-1]:
        kept[:row] &= ~(kept[row] & close[row, :row])
    return np.flatnonzero(kept)
