"""An acquisition function as the search sees it: over a domain, in NumPy."""

from __future__ import annotations

from dataclasses import dataclass

import torch

from optuna_statfilter.acquisition.acceptance import AcceptanceProbability
from optuna_statfilter.models.multitask import MultitaskGP
from optuna_statfilter.models.prediction import Prediction
from optuna_statfilter.problem.domain import Domain
from optuna_statfilter.problem.observations import Array

_KNOWN_SD = 1e-7
_BINARY_BACK_OFF, _BINARY_SHARPNESS = 0.5, 0.4  # in standard deviations
_CHUNK = 256


@dataclass(frozen=True)
class Surrogate:
    """The model, with what is known about the domain put in place of guesses."""

    model: MultitaskGP
    domain: Domain

    def predict(self, x: Array) -> Prediction:
        prediction = self.model.predict(torch.from_numpy(self.domain.used(x)))
        if prediction.binary.any():
            # A classifier is never sure, and beyond its border the objective always looks best.
            binary = prediction.binary
            prediction.mean[..., binary] += _BINARY_BACK_OFF * prediction.sd[..., binary]
            prediction.sd[..., binary] *= _BINARY_SHARPNESS
        if self.domain.objective:
            known = torch.from_numpy(self.domain.objective(x))
            k = known.shape[1]
            prediction.mean[..., :k] = prediction.warp.select(slice(k)).forward(known)
            prediction.sd[..., :k] = _KNOWN_SD
        return prediction

    def score(self, acquisition: AcceptanceProbability, x: Array) -> Array:
        chunks = (x[start : start + _CHUNK] for start in range(0, len(x), _CHUNK))
        scores = torch.cat([acquisition.score(self.predict(chunk)) for chunk in chunks])
        return scores.nan_to_num(-1e30, neginf=-1e30).numpy()
