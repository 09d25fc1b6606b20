"""The default strategy with one part taken out or replaced. These are not options for users."""

from __future__ import annotations

from contextlib import AbstractContextManager, ExitStack
from unittest import mock

import numpy as np
import torch
from botorch.acquisition.analytic import _log_ei_helper

from optuna_statfilter.acquisition.genz import Pieces
from optuna_statfilter.acquisition.margin import AdaptiveMargin


class LogConstrainedEI(AdaptiveMargin):
    """Expected improvement times the probability of feasibility; the latter alone at first."""

    def demand(self, prediction, filter):
        feasible = Pieces(None, None, filter.f.new_full((1, 1), np.inf), filter.gamma)
        if self.restoring:
            return feasible, 0.0
        warp, best = prediction.warp.select(slice(1)), filter.f[filter.h == 0].min()
        mean, sd, warped = prediction.mean[..., 0], prediction.sd[..., 0], warp.forward(best)
        # The same for every candidate; it puts the gain in the units that the strategy expects.
        slope = (best - warp.inverse(warped - 1e-6)) / 1e-6
        return feasible, _log_ei_helper((warped[..., 0] - mean) / sd) + (sd * slope[..., 0]).log()

    def probability(self, prediction):
        return AdaptiveMargin(self.model, self.filter, self.filter.f.numpy()).probability(
            prediction
        )


def _even_nugget(hyperparameters, inputs):
    # The slopes stay in the graph, so that the fit can differentiate by them.
    level = hyperparameters.log_noise[:, :1] + 0 * hyperparameters.noise_slope[:, :1]
    return level.exp().expand(-1, len(inputs.numeric))


_CLOSED = {"strategies.step._open_filter": lambda *_: None}
CHANGES = {
    "cei": _CLOSED | {"strategies.step.AdaptiveMargin": LogConstrainedEI},
    "closed": _CLOSED,
    "never-rough": {"optim.surrogate.ROUGH_NOISE": np.inf},
    "flexible": {"models.constants.STIFF_LOG_ODDS": (-1e3, -1e3)},
    "startup-5": {"strategies.constants.STARTUP_TRIALS": 5},
    "no-margin": {"acquisition.assurance.ASSURED_SDS": 0.0},
    "even-noise": {"models.hyperparameters.Hyperparameters.nugget": _even_nugget},
    "believer": {"strategies.state.PENDING_SDS": 0.0},
    "no-replicate": {"strategies.adaptive.replicate": lambda _: None},
    "indirect": {"strategies.constants.DIRECT_TRIALS": (0, 0)},
    "no-sqp": {"optim.search.solve_surrogate": lambda surrogate, cost, start, *_: start},
    "uncoupled": {
        "models.coupling.supported_correlation": lambda raw, _: torch.eye(len(raw)).to(raw),
        "models.learner.with_shared_kernels": lambda _, theta: theta,
    },
}


def changed(name: str) -> AbstractContextManager:
    stack = ExitStack()
    for target, replacement in CHANGES[name].items():
        stack.enter_context(mock.patch(f"optuna_statfilter.{target}", replacement))
    return stack
