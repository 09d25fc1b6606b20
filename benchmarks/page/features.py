"""What one earlier study saves or costs, and how well `slack` maps a trade-off."""

from __future__ import annotations

import hpo_score
import numpy as np

from benchmarks.page.tables import present, table_if_any
from benchmarks.results import Store
from benchmarks.rivals.samplers import OURS
from benchmarks.tracks import TRACKS, reuse, slack


def _earlier(store: Store) -> str:
    def row(kind: str) -> list:
        seeds = TRACKS["reuse"].seeds
        warm = np.log([store.values_of("reuse", f"{kind} {n}", OURS, seeds) for n in reuse.NAMES])
        cold = np.log([store.values_of("recorded", name, OURS, seeds) for name in reuse.NAMES])
        warm, cold = (curves[..., : warm.shape[-1]].mean(axis=1) for curves in (warm, cold))
        finals = (float(np.exp(curves[:, -1].mean())) for curves in (warm, cold))
        return [
            kind,
            f"**{hpo_score.saving(warm, cold[None]):.2f}**",
            str(reuse.GOALS[kind]),
            *finals,
        ]

    text = f"""The saving over our own cold start, from one earlier study of {reuse.EARLIER_TRIALS} trials, on
{len(reuse.NAMES)} recorded jobs with three seeds and 40 trials. "Changed" is a study of ours, with limits 5%
looser and 10% noise on the regret. "Unrelated" is TPE's on random values, and "opposite" TPE's on
the objective's negative."""
    header = ["Earlier study", "Saving", "Goal, at least", "Final regret", "Cold"]
    return table_if_any(text, header, present(row, reuse.GOALS))


def _tradeoff(store: Store) -> str:
    track = TRACKS["slack"]

    def row(name: str) -> list:
        *ours, gap = np.median(store.values_of("slack", name, OURS, track.seeds), axis=0)
        theirs = np.median(store.values_of("slack", name, "gp", track.rival_seeds), axis=0)[-2]
        share = (sum(area < theirs for area in ours) + 1) / slack.BUDGET
        shown = (
            "it has no area" if not theirs else f"{share:.2f}" if share <= 1 else "**not reached**"
        )
        strict = "no worse" if gap <= 1e-9 else f"**worse by {gap:.2g}**"
        return [name, f"{ours[-1]:.5g}", f"{theirs:.5g}", shown, strict]

    text = f"""With `slack`, in {slack.BUDGET} trials: our median of three seeds, and one run of `GPSampler`, which has
the violation as a second objective and the slack as its limit. The area lies over the curve, across
the slack, and below a random search's median; the goal is a share of 0.5. The last column compares
our best feasible value with that of a constrained run at the same budget: `GPSampler`'s on the
jobs, and the best of Optuna's samplers elsewhere."""
    header = ["Problem", "Our area", "GPSampler's", "Share of trials to reach it", "At the limit"]
    return table_if_any(text, header, present(row, track.problems))


def sections(store: Store) -> list[str]:
    return [_earlier(store), _tradeoff(store)]
