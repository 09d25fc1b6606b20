"""What each part of the method earns, and the method as published."""

from __future__ import annotations

from statistics import geometric_mean

import numpy as np

import runs
import score
from contenders import OURS
from hard import REPORTED
from savings import SEEDS, curve, interval, savings

ORDINARY = ["toy", "g24", "g6", "g8", "bird", "spring", "g4", "welded-beam"]
PUBLISHED = ["toy", "g24", "g8", "bird", "spring"]
CEI, CLOSED = f"{OURS}-cei", f"{OURS}-closed"


def over_cei(problems: list[str], sampler: str) -> tuple[list[float], str]:
    """Each problem's saving over constrained EI, and their mean with its interval."""
    results = runs.run("wide", curve, problems, [CEI, sampler], SEEDS)
    pairs = [[runs.by_seed(results, name, s) for s in (sampler, CEI)] for name in problems]
    found = [score.saving(*np.median(pair, axis=1)) for pair in pairs]
    return found, f"**{geometric_mean(found):.2f}** ({interval(pairs)})"


def section() -> str:
    hard = list(REPORTED)
    (closed, closed_mean), (default, default_mean) = (over_cei(hard, s) for s in (CLOSED, OURS))
    results = runs.run("wide", curve, hard, [CEI, CLOSED, OURS], SEEDS)
    rows = [
        [
            name,
            f"{a:.2f}",
            f"{b:.2f}",
            *(runs.median(results, name, s)[-1] for s in (CEI, CLOSED, OURS)),
        ]
        for name, a, b in zip(hard, closed, default, strict=True)
    ]
    rows.append(["geometric mean", closed_mean, default_mean, "", "", ""])
    header = ["Problem", "Saving, U = 0", "Saving, default", "Final regret, EI", "U = 0", "Default"]
    columns = [savings(PUBLISHED, sampler) for sampler in (OURS, f"{OURS}-published")]
    published = [[name, *(f"{column[name]:.2f}" for column in columns)] for name in PUBLISHED]
    published.append(
        ["geometric mean", *(f"**{geometric_mean(c.values()):.2f}**" for c in columns)]
    )
    return f"""## What the filter earns

Three acquisitions on the same model, search and turns: log constrained expected improvement
(EI), the filter with `U = 0`, and the default. Savings are over EI, from medians of five seeds. The
first five problems have thin feasible sets (equalities, to 1e-4), the next three disconnected ones,
and the last two are hard to enter. Only g13 was used in choosing the rule for `U`. The goal is 1.2.

{runs.table(header, rows)}

On {len(ORDINARY)} ordinary problems ({", ".join(ORDINARY)}), the default's saving over EI is
{over_cei(ORDINARY, OURS)[1]}.

### The method as published

Savings over Optuna's samplers, as on the yardstick.

{runs.table(["Problem", "The default", '`strategy="published"`'], published)}"""
