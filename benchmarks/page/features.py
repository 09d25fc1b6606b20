"""What earlier studies, priors, `slack`, the pruner and `risk` save or cost."""

from __future__ import annotations

import hpo_score
import numpy as np

from benchmarks.page.tables import present, table_if_any
from benchmarks.results import Store
from benchmarks.rivals.samplers import OURS
from benchmarks.tracks import TRACKS, priors, pruning, reuse, risk, slack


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


def _priors(store: Store) -> str:
    def row(kind: str) -> list:
        (names, other), seeds = priors.KINDS[kind], TRACKS["priors"].seeds
        ours, theirs = (
            np.log([store.values_of("priors", f"{start} {n}", OURS, seeds) for n in names]).mean(
                axis=1
            )
            for start in (kind, other)
        )
        finals = (float(np.exp(curves[:, -1].mean())) for curves in (ours, theirs))
        return [kind, len(names), other, f"**{hpo_score.saving(ours, theirs[None]):.2f}**", *finals]

    text = f"""The saving of `prior` over another start of our own, in {priors.TRIALS} trials. A "bad" prior is the worst of 100 random
points, for which the goal is 0.83. A "wide" one is the sensible default, beside 24 idle parameters."""
    return table_if_any(
        text,
        ["Prior", "Jobs", "Against", "Saving", "Final regret", "The other's"],
        present(row, priors.KINDS),
    )


def _pruning(store: Store) -> str:
    def row(name: str) -> list:
        runs = store.values_of("pruning", name, OURS, TRACKS["pruning"].seeds)
        safe, (_, steps, *leads, coverage) = (
            (runs[:, 0] <= pruning.TOLERANCE).sum(),
            np.nanmean(runs, axis=0),
        )
        return [
            name,
            f"{safe} of {len(runs)}",
            f"{steps:.0%}",
            *(f"{lead:+.3f}" for lead in leads),
            f"{coverage:.0%}",
        ]

    text = f"""The pruner on awkward curves; the last three are recorded from real training. A run is safe if its answer after
{pruning.TRIALS} trials is within 2% of the objective's interquartile range of the answer without a pruner; the goal is 95% of runs. Leads
are in that unit, after the steps of {pruning.TRAININGS} whole trainings. Coverage is that of the 90% intervals of pruned trials."""
    header = [
        "Curves",
        "Safe",
        "Steps",
        "Lead over no pruner",
        "Over TPE with Hyperband",
        "Coverage",
    ]
    return table_if_any(text, header, present(row, TRACKS["pruning"].problems))


def _risk(store: Store) -> str:
    def row(condition: str) -> list:
        seeds = TRACKS["risk"].seeds
        runs = np.array(
            [
                store.values_of("risk", f"{name} {condition}", OURS, seeds).mean(axis=0)
                for name in risk.NAMES
            ]
        )
        shares = runs[:, 0].mean(), runs[:, 0].max(), runs[:, 1].mean()
        return [
            condition,
            *(f"{share:.1%}" for share in shares),
            *np.exp(np.log(runs[:, 2:]).mean(axis=0)).tolist(),
        ]

    text = f"""With `risk={risk.RISK}` and {2 * risk.BUDGET} trials, against {risk.BUDGET} trials without it, on {len(risk.NAMES)} problems. Both start from
a random feasible point, whose regret is 1. Regrets are geometric means, with a floor of {risk.REGRET_FLOOR}."""
    header = [
        "Results",
        "True violations",
        "On the worst problem",
        "Without `risk`",
        "Regret",
        "Without `risk`",
    ]
    return table_if_any(text, header, present(row, risk.CONDITIONS))


def sections(store: Store) -> list[str]:
    return [_earlier(store), _priors(store), _tradeoff(store), _pruning(store), _risk(store)]
