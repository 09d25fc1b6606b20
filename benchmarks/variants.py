"""The published strategy and particle averaging, beside the default."""

from __future__ import annotations

from statistics import geometric_mean

import runs
from contenders import LABELS, OURS
from savings import savings

PROBLEMS = ["toy", "g24", "g8", "bird", "spring", "coco-rastrigin", "levy-4", "tune-forest"]
SAMPLERS = [OURS, "statfilter-particles", "statfilter-published"]


def section() -> str:
    found = [savings(PROBLEMS, sampler) for sampler in SAMPLERS]
    rows = [[name, *(f"{column[name]:.2f}" for column in found)] for name in PROBLEMS]
    rows.append(["geometric mean", *(f"**{geometric_mean(c.values()):.2f}**" for c in found)])
    return f"""## Particles and the published method

Savings as above. The middle column is the default strategy with every point estimate of the
hyperparameters replaced by an average over particles.

{runs.table(["Problem", *(LABELS[name] for name in SAMPLERS)], rows)}"""
