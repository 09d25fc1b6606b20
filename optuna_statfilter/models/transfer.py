"""Earlier studies as guides: their predictions, weighted by how well they rank today's trials.

An output's guide is its GP's prior mean, and one more input. So the GP starts from what the earlier
studies found, and can still learn any other scale, sign or shape.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import ndtri, softmax
from scipy.stats import rankdata
from torch import Tensor

from optuna_statfilter.models import constants
from optuna_statfilter.models.fitting import fit
from optuna_statfilter.models.hyperparameters import Hyperparameters
from optuna_statfilter.models.kernel import FeatureMap, MaternTrendKernel
from optuna_statfilter.models.layout import Guides, Inputs, Layout
from optuna_statfilter.models.likelihood import MarginalLikelihood
from optuna_statfilter.models.priors import beliefs
from optuna_statfilter.models.targets import TrainingData
from optuna_statfilter.problem.observations import Array, Observations

_CORRELATIONS, _PRIOR = np.array(list(constants.KINSHIP.items())).T
_UNKNOWN = 20.0  # an ``ard_offset`` that leaves a parameter with no effect


class Source(NamedTuple):
    """The posterior mean of one output of one earlier study, in warped and standardised units."""

    theta: Array
    x: Tensor  # (n, d)
    weights: Tensor  # (n,)


def fit_sources(data: Observations, layout: Layout) -> dict[str, Source]:
    """By the output's name."""
    if len(data) > constants.SOURCE_ROWS:
        # The best trials, and a thin sample of the rest.
        best, rest = np.split(np.argsort(data.y[:, 0]), [constants.SOURCE_ROWS // 4])
        spaced = np.linspace(0, len(rest) - 1, constants.SOURCE_ROWS - len(best)).astype(int)
        data = data[np.append(best, rest[spaced])]
    enough = np.flatnonzero((~np.isnan(data.y)).sum(axis=0) >= constants.FEWEST_VALUES)
    if not len(enough):
        return {}
    training = TrainingData.of(data, layout).take(enough)
    theta = fit(training)[0]
    # It can say nothing of a parameter that it never had.
    offsets = theta[:, beliefs(layout.shape).slices["ard_offset"]]
    offsets[:, np.flatnonzero(np.isnan(data.x).all(axis=0))] = _UNKNOWN
    likelihood = MarginalLikelihood(Hyperparameters(layout, theta), training)
    sites = likelihood.sites()
    values = (likelihood.values + sites.mean)[..., None]
    weights = torch.cholesky_solve(values, likelihood.factor(sites))[..., 0] * likelihood.amplitude
    x = torch.from_numpy(data.x)
    return {data.outputs[j].name: Source(theta[i], x, weights[i]) for i, j in enumerate(enough)}


class _Means:
    """Of many sources at once: from ``x (N, d)`` to ``(N, sources)``."""

    def __init__(self, sources: Sequence[Source], layout: Layout) -> None:
        pad = torch.nn.utils.rnn.pad_sequence
        theta = np.array([source.theta for source in sources])
        self._layout, self._features = layout, FeatureMap(MaternTrendKernel(layout, theta))
        inputs: Inputs = layout.inputs(pad([source.x for source in sources], batch_first=True))
        self._embedding = self._features.embed(inputs)
        self._weights = pad([source.weights for source in sources], batch_first=True)[..., None]

    def __call__(self, x: Tensor) -> Tensor:
        embedding = self._features.embed(self._layout.inputs(x))
        return (self._features(embedding, self._embedding) @ self._weights)[..., 0].T


def guides(
    data: Observations, studies: Sequence[Mapping[str, Source]], layout: Layout
) -> Guides | None:
    """For the first few outputs that an earlier study shares; None if there are none."""
    pairs = [(j, s[o.name]) for j, o in enumerate(data.outputs) for s in studies if o.name in s]
    guided = list(dict.fromkeys(j for j, _ in pairs))[: constants.MOST_GUIDES]
    if not guided:
        return None
    owners, sources = zip(*(pair for pair in pairs if pair[0] in guided), strict=True)
    recent = data[np.arange(len(data))[-constants.SOURCE_ROWS :]]
    predicted = _Means(sources, layout)(torch.from_numpy(recent.x)).numpy()
    mixing = np.zeros((len(sources), len(guided)))
    loadings = np.zeros((len(data.outputs), len(guided)))
    offsets = np.zeros((len(data.outputs), layout.d))
    relevance = np.array([s.theta[beliefs(layout.shape).slices["ard_offset"]] for s in sources])
    relevance = np.where(relevance == _UNKNOWN, 0, relevance.clip(-2, 2))
    for g, j in enumerate(guided):
        own = np.flatnonzero(np.array(owners) == j)
        weights, trust = _kinship(recent.y[:, j], predicted[:, own])
        top = np.argsort(-np.abs(weights), kind="stable")[: constants.MOST_SOURCES]
        mixing[own[top], g] = weights[top] / np.abs(weights[top]).sum()
        loadings[j, g] = constants.GUIDE_WEIGHT * trust * ~np.isinf(data.y[:, j]).any()
        offsets[j] = trust * np.abs(mixing[:, g]) @ relevance
    kept = np.flatnonzero(mixing.any(axis=1))
    means, mixed = _Means([sources[i] for i in kept], layout), torch.from_numpy(mixing[kept])
    centre = torch.from_numpy(predicted.mean(axis=0) @ mixing)
    return Guides(lambda x: means(x) @ mixed, torch.from_numpy(loadings), centre, offsets)


def _kinship(y: Array, predicted: Array) -> tuple[Array, float]:
    """A signed weight for each column of ``predicted (n, S)``, and the best one's correlation.

    Each is a posterior mean, given the correlation between normal scores, which need no scale.
    """
    rows = ~np.isnan(y)
    scores = ndtri(rankdata(np.column_stack([y, predicted])[rows], axis=0) / (rows.sum() + 1))
    scores /= np.maximum(np.linalg.norm(scores, axis=0), 1e-12)
    seen, freedom = (
        (scores[:, 0] @ scores[:, 1:])[:, None],
        max(rows.sum() - 1, 0) * scores[:, 0].any(),
    )
    unexplained = 1 - _CORRELATIONS**2
    log_likelihood = -freedom * (np.log(unexplained) / 2 + (1 - _CORRELATIONS * seen) / unexplained)
    posterior = softmax(np.log(_PRIOR) + log_likelihood, axis=1)
    weights = posterior @ (_CORRELATIONS / unexplained)
    return weights + 1e-12, float(np.abs(posterior @ _CORRELATIONS).max())
