"""The probability that each limit that a trial met is truly met, given noise."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from optuna_statfilter.models.constants import FEWEST_VALUES, NOISE_RULED_OUT
from optuna_statfilter.models.noise import Noise
from optuna_statfilter.models.pass_fail import probability_met
from optuna_statfilter.problem.feasibility import ConstraintTable
from optuna_statfilter.problem.observations import Array
from optuna_statfilter.report.analysis import Analysis


class Chances(NamedTuple):
    met: Array  # (n, m) for the completed trials; 0 unless measured and met
    noisy: Array  # (m,) whether noise was assumed


def by_standard_errors(table: ConstraintTable) -> Chances:
    """Judge each measurement alone. One with no declared standard error counts as exact."""
    with np.errstate(all="ignore"):
        z = (np.stack([table.at_least, table.at_most]) - table.values) / table.sd
    low, high = special.ndtr(z)
    uncertain = (table.sd > 0) & np.isfinite(table.c)
    met = np.where(uncertain, high - low, 1.0) * (table.c <= 0)
    return Chances(met, uncertain.sum(axis=0) > 0)


def by_model(analysis: Analysis, noise: Noise, surely_noisy: bool) -> Chances:
    """Judge the noisy measurements by the model's posterior, which pools their neighbours."""
    data, table = analysis.observations, analysis.results.constraints
    held, within = analysis.state.whole_space.rows, _within_limits(analysis, noise)
    met, noisy = by_standard_errors(table)
    for i, output in enumerate(data.outputs):
        if i < data.n_objectives or output.name not in set(table.names) - table.rules:
            continue
        j, y, undeclared = table.names.index(output.name), data.y[held, i], np.isnan(data.sd[:, i])
        only_signs = np.isfinite(y).sum() < FEWEST_VALUES and (y[y <= 0] == -np.inf).all()
        if not only_signs:
            chance, assumed = within[:, i], bool(noise.in_trials[:, i].any())
            inferred = noise.chance[i] > 0 or noise.certain[i]
            judged = noise.in_trials[:, i] | undeclared & np.isinf(data.y[:, i]) & inferred
        elif inferred := undeclared.any():
            chance, judged, layout = np.zeros(len(data)), undeclared, analysis.model.layout
            chance[held], chance_of_noise = probability_met(data[held], layout, i, surely_noisy)
            assumed = chance_of_noise > NOISE_RULED_OUT
        else:
            continue
        # Trials far outside the ranges have no model, so nothing vouches for them under noise.
        unmodelled = np.where(np.isnan(table.sd[:, j]) & inferred, 0.0, np.nan)
        column = analysis.by_trial(np.where(judged, chance, np.nan), unmodelled)
        replaced = ~np.isnan(column) & (table.c[:, j] <= 0) & (table.c[:, j] > -np.inf)
        met[replaced, j], noisy[j] = column[replaced], noisy[j] or assumed
    return Chances(met, noisy)


def _within_limits(analysis: Analysis, noise: Noise) -> Array:
    """Return ``(n, M)`` the chance that each value measured within its limits truly lies there."""
    data, results, truth = analysis.observations, analysis.results, noise.at_trials
    table = results.table[np.searchsorted([t.number for t in results.finished], data.numbers)]
    limits = np.where(table.declared[..., None], table.limits, np.nan)
    return analysis.probability_within(truth, analysis.error, limits)
