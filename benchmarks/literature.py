"""Results that others have published."""

from __future__ import annotations

import numpy as np

import runs
from contenders import OURS
from paper_toy import curve as toy_curve
from paper_toy import draw
from savings import SEEDS, curve

TOY_SAMPLERS = {"adaptive": OURS, "published": "statfilter-published"}


def toy(problem: str, sampler: str, seed: int) -> np.ndarray:
    return toy_curve("adaptive" if sampler == OURS else "published", 25, seed)


def section() -> str:
    results = runs.run("toy", toy, ["toy"], TOY_SAMPLERS.values(), range(100))
    curves = {
        strategy: runs.by_seed(results, "toy", name) for strategy, name in TOY_SAMPLERS.items()
    }
    draw(curves, runs.FIGURES / "toy.png")
    finals = {strategy: values[:, -1] for strategy, values in curves.items()}
    longer = runs.run("wide", curve, ["speed-reducer@200", "ackley-5"], [OURS], SEEDS)
    reducer = 2996.348165 * (1 + runs.median(longer, "speed-reducer@200", OURS)[-1])
    ackley = runs.median(longer, "ackley-5", OURS)[-1]
    rows = [
        [
            "Toy, mean of 100 runs at 25 evaluations",
            f"{finals['adaptive'].mean():.4f}",
            "0.6067",
            "slack augmented Lagrangian, a third party's rerun",
        ],
        ["Speed reducer, median of 5 at 200", f"{reducer:.1f}", "3001.1", "BayeSQP"],
        [
            "Constrained Ackley in 5-D, median of 5 at 100",
            f"{ackley:.2g}",
            "0.51",
            "SCBO, in the BayeSQP paper",
        ],
    ]
    return f"""## Published results

The others' figures are quoted, not rerun. Lower is better. Our speed reducer is BoTorch's, which
treats the number of teeth as continuous.

{runs.table(["Problem", "Ours", "Published", "By"], rows)}

On the toy problem, {(finals["adaptive"] < 0.601).sum()} of the 100 runs are within 0.001 of the
optimum, 0.5998. With `strategy="published"` the mean is {finals["published"].mean():.4f}.

![The toy problem](figures/toy.png)"""
