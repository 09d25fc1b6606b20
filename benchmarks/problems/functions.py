"""Test functions beyond the yardstick's, on which to confirm a gain."""

from __future__ import annotations

from functools import partial

import numpy as np
from problems import Problem, ackley, box_problem, from_botorch, from_coco, from_pymoo


def first_objective(name: str, budget: int, limit: float = np.inf) -> Problem:
    """One of pymoo's design problems; a second objective becomes a constraint, at `limit`."""
    from pymoo.problems import get_problem

    source = get_problem(name)

    def evaluate(x: np.ndarray) -> tuple[float, list[float]]:
        f, g = source.evaluate(x, return_values_of=["F", "G"])
        return f[0], [*g, *(f[1:2] - limit)]

    # Zero sections divide by zero.
    return box_problem(np.maximum(source.xl, 1e-6), source.xu, evaluate, 0.0, budget)


def cut_off(name: str, budget: int, **options: int) -> Problem:
    """A BoTorch test function, kept to a ball off the centre and to one side of a wavy wall."""
    import torch
    from botorch import test_functions

    source = getattr(test_functions, name)(**options)
    lower, upper = source.bounds.numpy()

    def evaluate(x: np.ndarray) -> tuple[float, list[float]]:
        u = (x - lower) / (upper - lower)
        limits = [np.mean((u - 0.4) ** 2) - 0.09, np.sin(9 * u[0]) * np.cos(7 * u[1]) - 0.2]
        return source.evaluate_true(torch.from_numpy(x)).item() - source.optimal_value, limits

    return box_problem(lower, upper, evaluate, 0.0, budget)


FUNCTIONS = {
    "sphere-10": partial(from_coco, 2, 10, 70),
    "ellipsoid-5": partial(from_coco, 8, 5, 70),
    "slope-3": partial(from_coco, 15, 3, 40),
    "rotated-ellipsoid-3": partial(from_coco, 20, 3, 60),
    "discus-2": partial(from_coco, 25, 2, 50),
    "cigar-5": partial(from_coco, 31, 5, 70),
    "powers-20": partial(from_coco, 37, 20, 80),
    "rastrigin-5": partial(from_coco, 43, 5, 70),
    "rotated-rastrigin-2": partial(from_coco, 50, 2, 50),
    "g1": partial(from_pymoo, "g1", 50),
    "g10": partial(from_pymoo, "g10", 70),
    "g12": partial(from_pymoo, "g12", 60),
    "pressure-vessel": partial(from_botorch, "PressureVessel", 6059.946341, 60),
    "truss": partial(first_objective, "truss2d", 50, limit=3e4),
    "ackley-5": partial(ackley, 5, 100),
    "levy-4": partial(cut_off, "Levy", 60, dim=4),
    "styblinski-4": partial(cut_off, "StyblinskiTang", 60, dim=4),
    "sphere-20": partial(from_coco, 1, 20, 80),
    "ellipsoid-3": partial(from_coco, 9, 3, 50),
    "slope-10": partial(from_coco, 14, 10, 60),
    "rotated-ellipsoid-5": partial(from_coco, 19, 5, 70),
    "discus-10": partial(from_coco, 26, 10, 70),
    "cigar-2": partial(from_coco, 32, 2, 50),
    "powers-3": partial(from_coco, 38, 3, 60),
    "rastrigin-2": partial(from_coco, 44, 2, 50),
    "rotated-rastrigin-5": partial(from_coco, 49, 5, 70),
    "g2": partial(from_pymoo, "g2", 70),
    "g18": partial(from_pymoo, "g18", 50),
    "g19": partial(from_pymoo, "g19", 60),
    "cantilever": partial(first_objective, "cantilevered_beam", 50),
    "car-side": partial(first_objective, "carside", 40, limit=4.0),
    "rosenbrock-4": partial(cut_off, "Rosenbrock", 60, dim=4),
    "michalewicz-5": partial(cut_off, "Michalewicz", 70, dim=5),
}
