"""Find the branches of a conditional space to which a constraint does not apply."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from optuna_statfilter.problem.evidence import Evidence, Parameters
from optuna_statfilter.problem.observations import Array


class Branches:
    """Trials, oldest first, grouped by the parameters that they use.

    Args:
        complete: ``(n,)`` only a completed trial shows its whole branch, and what it left out.
    """

    def __init__(self, parameters: Parameters, complete: Array) -> None:
        self._parameters, self._complete = parameters, complete

    def exemption(self, reported: Array) -> Array:
        """Return ``(n,)`` log Bayes factors that a trial's branch has no such constraint.

        The alternatives are a gap by chance, and an edit of the objective. The factor is minus
        infinity unless the branch never reported the constraint and another always did.
        """
        strength = np.full(len(reported), -np.inf)
        finished = [rows[self._complete[rows]] for rows in self._branches]
        always = [rows for rows in finished if len(rows) and reported[rows].all()]
        for branch, silent in zip(self._branches, finished, strict=True):
            if always and len(silent) and not reported[branch].any():
                groups = [*always, np.concatenate(always)] if len(always) > 1 else always
                pairs = (np.sort(np.append(silent, rows)) for rows in groups)
                strength[silent] = max(
                    Evidence(self._parameters.of(rows), 1 * reported[rows]).strength(edits=False)
                    for rows in pairs
                )
        return strength

    @cached_property
    def _branches(self) -> list[Array]:
        """Rows that use the same parameters, and agree on the categories that choose those."""
        _, x, categorical = self._parameters
        used = ~np.isnan(x)
        parents = [i for i in np.flatnonzero(categorical).tolist() if self._chooses(i)]
        keys = np.column_stack([used, np.nan_to_num(x[:, parents], nan=-1)])
        branch = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        return [np.flatnonzero(branch == i) for i in range(branch.max() + 1)]

    def _chooses(self, parent: int) -> bool:
        """Whether this category alone decides if some other parameter is used."""
        x = self._parameters.x[self._complete & ~np.isnan(self._parameters.x[:, parent])]
        used = ~np.isnan(x)
        _, first, choice = np.unique(x[:, parent], return_index=True, return_inverse=True)
        varies = used.any(axis=0) & ~used.all(axis=0)
        return bool((varies & (used == used[first[choice]]).all(axis=0)).any())
