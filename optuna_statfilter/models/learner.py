"""Keep fitted hyperparameters from one trial to the next."""

from __future__ import annotations

import copy
from functools import cache

import numpy as np
import torch
from scipy.spatial.distance import pdist, squareform

from optuna_statfilter.models import constants
from optuna_statfilter.models import particles as smc
from optuna_statfilter.models.coupling import with_shared_kernels
from optuna_statfilter.models.fitting import fit, perturbed_fits
from optuna_statfilter.models.layout import Layout
from optuna_statfilter.models.multitask import MultitaskGP
from optuna_statfilter.models.priors import beliefs, of_a_chance
from optuna_statfilter.models.targets import TrainingData
from optuna_statfilter.problem.observations import Array, Observations


class Learner:
    """A cache of hyperparameters and of when they were fitted. An empty one rebuilds itself."""

    def __init__(self) -> None:
        self._subject: object = None
        self._chains: dict[object, Array] = {}  # (chains, p) for each output
        self._frozen = False
        self._fitted_at = 0
        self._particles: smc.Particles | None = None
        self._particle_keys: list[object] = []
        self._x = np.empty((0, 0))

    def frozen(self) -> Learner | None:
        """A copy that uses these hyperparameters as they are; None if there are none yet."""
        twin = copy.copy(self)
        twin._frozen = True
        return twin if self._chains else None

    def point_estimate(self, observations: Observations, layout: Layout, count: int) -> MultitaskGP:
        """Refit while trials are few, after a surprise, and otherwise now and then.

        Args:
            count: The study's finished trials, of which ``observations`` may be a part.
        """
        keys, n = self._keys(observations, layout), len(observations)
        base, per_parameter = constants.REFIT_PLENTY
        lasts = min(n // (base + per_parameter * layout.d), 2) + n // constants.LARGE_FIT
        known = np.array([key in self._chains for key in keys])
        training = cache(lambda: _training_data(observations, layout))

        def keep(outputs: Array, chains: Array) -> None:
            found = {keys[j]: chains[:, i] for i, j in enumerate(outputs)}
            self._chains = self._chains | found

        def model() -> MultitaskGP:
            return _model(observations, layout, np.array([self._chains[key][0] for key in keys]))

        if len(new := np.flatnonzero(~known)):
            keep(new, fit(training().take(new)))
        stale = np.flatnonzero(known)
        if not len(stale):
            self._fitted_at = count
        if self._frozen or not len(stale):
            return model()
        if lasts and count - self._fitted_at <= lasts:
            unchanged = model()
            surprised = (unchanged.surprise > constants.REFIT_SURPRISE).numpy() & known
            if not surprised.any():
                return unchanged
            # A small fit costs the same for one output as for all.
            stale = np.flatnonzero(surprised) if n >= constants.LARGE_FIT else stale

        period = constants.RESTART_EVERY * (lasts + 1)
        restart = count // period if count // period != self._fitted_at // period else None
        chains = np.stack([self._chains[keys[j]] for j in stale], axis=1)
        keep(stale, fit(training().take(stale), chains, restart))
        if len(stale) == known.sum():
            self._fitted_at = count
        return model()

    def particle_average(
        self, observations: Observations, layout: Layout, rng: np.random.Generator
    ) -> MultitaskGP:
        if (keys := self._keys(observations, layout)) != self._particle_keys:
            self._particles, self._particle_keys = None, keys
        data = TrainingData.of(observations, layout)
        old, self._x = self._x, observations.x
        if self._particles is None or len(self._x) > constants.FLOOD * len(old):
            self._particles = smc.scatter(fit(data), constants.PARTICLES, data, rng)
        else:
            appended = len(old) < len(self._x) and np.array_equal(old, self._x[: len(old)], True)
            self._particles = smc.update(self._particles, data, appended, rng)
        drawn = smc.resample(self._particles, constants.AVERAGED_PARTICLES, rng)
        return MultitaskGP(observations, layout, drawn.theta, drawn.factor.flatten(0, 1))

    def _keys(self, observations: Observations, layout: Layout) -> list[object]:
        """What identifies each output's model. Nothing outlasts a change of the parameters."""
        if (subject := (layout.shape, layout.owners.tolist())) != self._subject:
            self._subject, self._chains, self._particles = subject, {}, None
        latent, k = np.any(np.isinf(observations.y), axis=0).tolist(), observations.n_objectives
        return [(j < k, output.name, latent[j]) for j, output in enumerate(observations.outputs)]


def ensemble(
    observations: Observations, mode: MultitaskGP, rng: np.random.Generator
) -> MultitaskGP:
    """Return a mixture of GPs that carries the doubt about the hyperparameters of ``mode``."""
    layout, theta = mode.layout, mode.outputs.theta().detach().numpy()
    data = _training_data(observations, layout)
    return MultitaskGP(observations, layout, perturbed_fits(data, theta, rng))


def _model(observations: Observations, layout: Layout, theta: Array) -> MultitaskGP:
    if np.isnan(observations.y).mean(axis=0).max() >= constants.RARELY_MEASURED:
        theta = with_shared_kernels(TrainingData.of(observations, layout), theta)
    # An exact count, such as of layers, may have as few values as a game.
    noise = theta[:, beliefs(layout.shape).slices["log_noise"].start]
    games = observations.win_or_lose & (noise > 2 * np.log(constants.STEERING_NOISE))
    theta = np.where(games[:, None], of_a_chance(layout.shape), theta)
    return MultitaskGP(observations, layout, theta[None])


def _training_data(observations: Observations, layout: Layout) -> TrainingData:
    """Return the trials that do not nearly repeat a later one, in both place and values.

    A pile of repeats sits at the noise floor, and so rewards any warp or lengthscale that lowers
    that floor, however badly it fits the rest.
    """
    _, inputs, targets = TrainingData.of(observations, layout)
    joint = torch.cat([*inputs, (targets.unit + targets.exact + 3 * targets.sign).T], dim=1).numpy()
    close = squareform(pdist(joint, "chebyshev") < constants.NEAR_REPEAT)
    kept = np.ones(len(joint), dtype=bool)
    for row in np.flatnonzero(close.any(axis=1))[::-1]:
        kept[:row] &= ~(kept[row] & close[row, :row])
    return TrainingData.of(observations[np.flatnonzero(kept)], layout)
