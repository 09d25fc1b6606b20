"""Latin hypercubes: for candidates, and for the start-up design."""

from __future__ import annotations

import hashlib

import numpy as np
from scipy.stats import qmc

from optuna_statfilter.problem.observations import Array


def keyed_rng(*key: object) -> np.random.Generator:
    """A generator that every process derives alike from the same key."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(repr(key).encode()).digest()))


def latin_hypercube(count: int, d: int, rng: np.random.Generator) -> Array:
    return qmc.LatinHypercube(d, rng=rng).random(count)


def startup_coordinate(key: object, name: str, row: int, size: int, centred: bool) -> float:
    """One entry of a design whose first ``size``, ``2 size``, ... rows are Latin hypercubes.

    It depends on nothing but its arguments, so workers agree on it before anybody knows how many
    parameters there are. If ``centred``, the first row is in the middle stratum.
    """
    rng = keyed_rng(key, name)
    column = latin_hypercube(size, 1, rng)[:, 0]
    # Users centre ranges on what they believe in, and the centre is nearest to everything.
    middle = int(np.abs(column - 0.5).argmin()) if centred else 0
    column[[0, middle]] = column[[middle, 0]]
    while len(column) <= row:
        strata = 2 * len(column)
        empty = rng.permutation((column * strata).astype(int) ^ 1)
        column = np.append(column, (empty + rng.random(len(empty))) / strata)
    return float(column[row])
