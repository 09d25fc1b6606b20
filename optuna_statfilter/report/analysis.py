"""A surrogate fitted to a study from the outside."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from dataclasses import fields, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
import torch
from scipy import stats

from optuna_statfilter.acquisition.entries import Entries
from optuna_statfilter.acquisition.filter import Filter
from optuna_statfilter.models.constants import FAINTEST_NOISE
from optuna_statfilter.models.interface import Prediction
from optuna_statfilter.models.learner import ensemble
from optuna_statfilter.models.multitask import MultitaskGP
from optuna_statfilter.models.noise import Noise
from optuna_statfilter.optim.surrogate import DomainSurrogate
from optuna_statfilter.planning import Planner
from optuna_statfilter.problem.design import keyed_rng
from optuna_statfilter.problem.feasibility import signed_limits
from optuna_statfilter.problem.limits import LimitError
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.report.constants import FEWEST_TRIALS, INFLATION, TRIALS_PER_FREEDOM
from optuna_statfilter.runtime import isolated
from optuna_statfilter.strategies.state import State
from optuna_statfilter.study.known import Known
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.space import Space, infer_distributions

# Users ask several questions of one study in a row, and each would make the same fits.
_last_fits: dict[object, MultitaskGP] = {}


def _remembered(key: object, fit: Callable[[], MultitaskGP]) -> MultitaskGP:
    with isolated():
        if key not in _last_fits:
            for old in list(_last_fits)[:-3]:
                del _last_fits[old]
            _last_fits[key] = fit()
        return _last_fits[key]


class Analysis:
    def __init__(self, results: Results, space: Space, state: State) -> None:
        self.results, self.space, self.state = results, space, state
        self.observations, self.domain = state.observations, state.domain

    @classmethod
    def of(cls, results: Results) -> Analysis | None:
        """None where the study is too young, or too large, to model.

        Rules are modelled from their recorded values, so that every reader sees the same.
        """
        if np.isfinite(results.f).all(axis=1).sum() < FEWEST_TRIALS:
            return None
        distributions = infer_distributions(results.all_trials)
        try:
            if not Space(distributions).names:
                return None
            with isolated():
                space, state, _ = Planner(Known()).state(results, distributions, {})
        except LimitError:
            return None
        return cls(results, space, state) if len(state.observations) >= FEWEST_TRIALS else None

    @cached_property
    def model(self) -> MultitaskGP:
        return _remembered(self._key, lambda: cast(MultitaskGP, self.state.global_model.model))

    @cached_property
    def ensemble(self) -> MultitaskGP:
        """The model with its doubt about hyperparameters, which matters away from the trials."""
        held = self.observations[self.state.whole_space.rows]
        return _remembered((self._key,), partial(ensemble, held, self.model, keyed_rng(0)))

    @cached_property
    def _key(self) -> bytes:
        data = [getattr(self.observations, field.name) for field in fields(self.observations)]
        return pickle.dumps((data, self.domain.grid.categories))

    @cached_property
    def measured(self) -> Analysis:
        """The analysis of the measured values, where no difference of limits looks like noise."""
        results = self.results
        best = np.flatnonzero(results.complete)[results.best]
        table = results.table.with_fixed_aims(best[0] if len(best) else -1)
        return self if table is results.table else Analysis.of(results.under(table)) or self

    @cached_property
    def noise(self) -> Noise:
        """Of all observations, by the evidence of those that the model holds."""
        held = self.observations[self.state.whole_space.rows]
        with isolated():
            noise = Noise.of(held, self.model, FAINTEST_NOISE)
        return replace(noise, data=self.observations)

    @cached_property
    def surrogate(self) -> DomainSurrogate:
        return DomainSurrogate(self.model, self.domain, self.observations.n_objectives)

    @cached_property
    def entries(self) -> Entries:
        with isolated():
            return self.state.denoised_entries(self.noise)

    @property
    def filter(self) -> Filter:
        """The study's filter, with the bound that its last suggestion had."""
        return self.entries.filter(self.observations.n_objectives, self.state.progress.h_max)

    @cached_property
    def centre(self) -> Array:
        """The best trial's point, with a value for every parameter."""
        x = self.entries.x if len(self.entries.x) else self.observations.x
        return self.domain.snap(np.nan_to_num(x[0], nan=0.5))

    @cached_property
    def error(self) -> Any:
        """The distribution of the errors of `model`, in units of its own sd."""
        return stats.t(df=max(2.0, len(self.observations) / TRIALS_PER_FREEDOM), scale=INFLATION)

    def by_trial(self, values: Array, missing: Array | float) -> Array:
        """Return ``values``, which have a row for each observation, by completed trial."""
        numbers, own = self.results.numbers, self.observations.numbers
        table = np.broadcast_to(missing, (len(numbers), *values.shape[1:])).copy()
        table[np.isin(numbers, own)] = values[np.isin(own, numbers)]
        return table

    def predict_measurements(self, x: Array, model: MultitaskGP) -> Prediction:
        """Return what trials at ``x (N, d)`` would report, with their roughness and noise."""
        prediction = model.predict(points := torch.from_numpy(x))
        noise = replace(self.noise, model=model).assumed()
        roughness, variance = noise.in_new_trial(points, prediction)
        return prediction._replace(sd=(prediction.sd.square() + roughness + variance).sqrt())

    def probability_within(
        self, prediction: Prediction, error: Any, limits: Array | None = None
    ) -> Array:
        """Return ``(N, M)`` the chances that the predicted outputs are within their limits.

        Args:
            error: The distribution of the prediction's errors, in units of its sd.
            limits: ``(N, m, 2)`` for the study's constraints, in the user's units; NaN, or by
                default, the limits against which they are modelled.
        """
        outputs, table = self.observations.outputs, self.results.table
        mean, sd = prediction.mean.numpy(), prediction.sd.numpy()
        ends = np.tile([np.zeros(len(outputs)), self.observations.lower], (mean.shape[1], 1, 1))
        for i, output in enumerate(outputs if limits is not None else ()):
            if i < self.observations.n_objectives or output.name not in table.names:
                continue
            j = table.names.index(output.name)
            if len(aims := table.aims[table.declared[:, j] & ~np.isnan(table.aims[:, j, 0]), j]):
                assert limits is not None
                high, low = signed_limits(limits[:, j], aims[-1]).T / output.scale
                low = np.maximum(low, output.lower) if output.lower_name else low
                own = np.column_stack([high, np.minimum(low, high - 1e-12)])
                ends[..., i] = np.where(np.isnan(own), ends[..., i], own)
        top, bottom = (
            prediction.warp.forward(end).numpy() for end in torch.from_numpy(ends).unbind(1)
        )
        return (error.cdf((top - mean) / sd) - error.cdf((bottom - mean) / sd)).mean(axis=0)
