"""From a contender's name to its sampler."""

from __future__ import annotations

import optuna
import score

OURS = "statfilter"  # and "statfilter-NAME" for a change in `ablations`, or the published strategy
OPTUNAS = score.RIVALS


def make_sampler(contender: str, seed: int, objective=None) -> optuna.samplers.BaseSampler:
    """Return a contender with its defaults. Ax reads its space from the ``objective``."""
    if contender == "ax":
        from benchmarks.rivals.ax_sampler import AxSampler

        return AxSampler(objective, seed)
    if contender == "random":
        return optuna.samplers.RandomSampler(seed)
    if contender == f"{OURS}-published":
        from optuna_statfilter import StatFilterSampler

        return StatFilterSampler(seed=seed, strategy="published")
    return score.make_sampler(contender, seed)
