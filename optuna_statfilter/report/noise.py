"""Tell noise from a rough but repeatable function."""

from __future__ import annotations

import numpy as np
import torch
from scipy.spatial.distance import pdist

from optuna_statfilter.problem.observations import Array
from optuna_statfilter.report.analysis import Analysis

_FAINTEST = 1e-3
_CLOSEST_PAIRS = 8


def noisy_outputs(analysis: Analysis) -> Array:
    """``(M,)`` whether running a trial again would probably give another value.

    A GP calls whatever it cannot fit noise. Real noise also leaves no ties, and does not fade
    between trials that are close together.
    """
    model = analysis.surrogate.model
    data = analysis.observations[analysis.state.whole_space.rows]
    warped = model.warp.forward(torch.from_numpy(data.y))[0].numpy()
    residuals = warped - model.predict(torch.from_numpy(data.x)).mean[0].numpy()
    noisy = np.zeros(len(data.outputs), dtype=bool)
    for j, sd in enumerate(model.noise_sd[0, 0].tolist()):
        rows = np.isfinite(data.y[:, j]) & ~data.estimated
        if rows.sum() < 4:
            continue
        apart = pdist(np.nan_to_num(data.x[rows], nan=0.5))
        differences = pdist(residuals[rows, j, None], "cityblock")
        if (apart == 0).any():
            noisy[j] = np.median(differences[apart == 0]) > 1e-9
            continue
        values = data.outputs[j].offset + data.outputs[j].scale * data.y[rows, j]
        counted = np.allclose(values, np.rint(values), rtol=0, atol=1e-7)
        tied = len(np.unique(values)) < len(values)
        persists = np.median(differences[np.argsort(apart)[:_CLOSEST_PAIRS]]) > 0.2 * sd
        noisy[j] = sd > _FAINTEST and persists and not (counted or tied)
    return noisy
