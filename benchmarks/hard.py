"""Problems whose feasible sets are thin, disconnected or hard to enter.

The rule for the bound U was chosen on DEVELOPMENT, and is reported on REPORTED. Optima that no
library supplies are the best of 300 starts of SciPy's SLSQP.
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


def wavy_band(x: np.ndarray) -> tuple[float, list[float]]:
    level = np.sin(3 * x[0] + x[1] ** 2) + x[2] * np.exp(x[1]) - np.cos(2 * x[3] * x[0]) - 0.9
    return 1 + np.sum((x - [0.9, 0.2, 0.1, 0.3]) ** 2 * [1, 2, 3, 1]), [level - 1e-3, -level - 1e-3]


def wavy_wire(x: np.ndarray) -> tuple[float, list[float]]:
    levels = np.array([x[1] - 0.5 - 0.3 * np.sin(6 * x[0]), x[2] - np.exp(-2 * x[0] * x[1])])
    return 2 + x[1] + 0.5 * np.sin(3 * x[0] + 2 * x[2]), [*(levels - 1e-4), *(-levels - 1e-4)]


def kinked_band(x: np.ndarray) -> tuple[float, list[float]]:
    level = x[0] * np.exp(x[1]) + np.sin(2 * x[2]) - 1.6
    return 1 + np.sum((x - [0.2, 0.3, 0.1]) ** 2), [abs(level) - 0.01]


def crescent(x: np.ndarray) -> tuple[float, list[float]]:
    inner, outer = np.linalg.norm(x - 0.4), np.linalg.norm(x - [0.41, 0.4, 0.405, 0.4])
    return 2 + np.sin(2 * x[0]) * x[1] - x[2] * x[3], [0.45 - inner, np.exp(outer) - np.exp(0.445)]


def spots(x: np.ndarray) -> tuple[float, list[float]]:
    return 1 + x @ [1, 0.6, 0.3], [0.7 - np.prod(np.sin(7 * x + [1, 2, 3]))]


def two_islands(x: np.ndarray) -> tuple[float, list[float]]:
    return np.sin(x[0]) + x[1], [np.sin(x[0]) * np.sin(x[1]) + 0.95]


def archipelago(x: np.ndarray) -> tuple[float, list[float]]:
    return 1 + np.sum((x - [0.75, 0.3, 0.6, 0.2]) ** 2), [0.8 - np.mean(np.cos(12 * x + 1))]


def in_cube(evaluate, d: int, optimum: float, budget: int, side: float = 1.0) -> partial[Problem]:
    return partial(box_problem, [0] * d, [side] * d, evaluate, optimum, budget)


DEVELOPMENT = {
    "wavy-band": in_cube(wavy_band, 4, 1.49687076, 50),
    "wavy-wire": in_cube(wavy_wire, 3, 1.86662284, 50),
    "kinked-band": in_cube(kinked_band, 3, 1.23793727, 50),
    "crescent": in_cube(crescent, 4, 1.69438767, 50),
    "spots": in_cube(spots, 3, 1.19021446, 50),
    "g13": partial(with_equalities, "g13", 100),
}

REPORTED = {
    "g3": partial(with_equalities, "g3", 80),
    "g5": partial(with_equalities, "g5", 60),
    "g11": partial(with_equalities, "g11", 40),
    "g13": DEVELOPMENT["g13"],
    "g15": partial(with_equalities, "g15", 40),
    "two-islands": in_cube(two_islands, 2, 0.25323590, 50, side=6.0),
    "archipelago": in_cube(archipelago, 4, 1.07725482, 70),
    "g12": partial(from_pymoo, "g12", 60),
    "g10": partial(from_pymoo, "g10", 70),
    "g18": partial(from_pymoo, "g18", 50),
}
