"""Split the region that no point of a set dominates into disjoint boxes."""

from __future__ import annotations

import numpy as np

from optuna_statfilter.problem.observations import Array


def carve(boxes: Array, point: Array) -> tuple[Array, Array]:
    """The parts of ``boxes (b, 2, k)`` that ``point (k,)`` dominates, and the parts it leaves."""
    hit = (boxes[:, 1] > point).all(axis=1)
    inside, left = boxes[hit], [boxes[~hit]]
    for axis, level in enumerate(point):
        below = inside[inside[:, 0, axis] < level]
        below[:, 1, axis] = level
        left.append(below)
        inside[:, 0, axis] = np.maximum(inside[:, 0, axis], level)
    return inside, np.concatenate(left)


def everything(k: int) -> Array:
    return np.array([[[-np.inf] * k, [np.inf] * k]])


def undominated(front: Array, reference: Array, most: int = 1000) -> Array:
    """Boxes ``(b, 2, k)`` below ``reference`` that no row of ``front`` dominates.

    Their number explodes with ``k``, so only the ``most`` largest are kept.
    """
    boxes = np.minimum(everything(len(reference)), reference)
    floor = 2 * front.min(axis=0) - reference
    for point in front[np.argsort(front[:, 0])]:
        boxes = carve(boxes, point)[1]
        if len(boxes) > most:
            volume = (boxes[:, 1] - np.maximum(boxes[:, 0], floor)).prod(axis=1)
            boxes = boxes[np.argsort(-volume)[:most]]
    return boxes
