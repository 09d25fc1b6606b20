"""Problems whose feasible sets are thin, disconnected or hard to enter.

Optima that no library supplies are the best of 300 starts of SciPy's SLSQP.
"""

from __future__ import annotations

from functools import partial

import numpy as np
from problems import Problem, box_problem, from_pymoo


def with_equalities(name: str, budget: int) -> Problem:
    """One of pymoo's problems, with each equality as a band of 1e-4 to either side."""
    from pymoo.problems import get_problem

    source = get_problem(name)

    def evaluate(x: np.ndarray) -> tuple[float, list[float]]:
        f, g, h = source.evaluate(x, return_values_of=["F", "G", "H"])
        return f[0], [*g, *(h - 1e-4), *(-h - 1e-4)]

    return box_problem(source.xl, source.xu, evaluate, float(source.pareto_front()[0, 0]), budget)


def two_islands(x: np.ndarray) -> tuple[float, list[float]]:
    return np.sin(x[0]) + x[1], [np.sin(x[0]) * np.sin(x[1]) + 0.95]


def archipelago(x: np.ndarray) -> tuple[float, list[float]]:
    return 1 + np.sum((x - [0.75, 0.3, 0.6, 0.2]) ** 2), [0.8 - np.mean(np.cos(12 * x + 1))]


def in_cube(evaluate, d: int, optimum: float, budget: int, side: float = 1.0) -> partial[Problem]:
    return partial(box_problem, [0] * d, [side] * d, evaluate, optimum, budget)


THIN = {
    "g3": partial(with_equalities, "g3", 80),
    "g5": partial(with_equalities, "g5", 60),
    "g11": partial(with_equalities, "g11", 40),
    "g13": partial(with_equalities, "g13", 100),
    "g15": partial(with_equalities, "g15", 40),
    "two-islands": in_cube(two_islands, 2, 0.25323590, 50, side=6.0),
    "archipelago": in_cube(archipelago, 4, 1.07725482, 70),
    "g12": partial(from_pymoo, "g12", 60),
    "g10": partial(from_pymoo, "g10", 70),
    "g18": partial(from_pymoo, "g18", 50),
}
