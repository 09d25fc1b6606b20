"""How far `recommend`, `predict` and the stopper can be trusted, and the small claims."""

from __future__ import annotations

import numpy as np

from benchmarks.page.tables import present, table_if_any
from benchmarks.results import Store
from benchmarks.rivals.samplers import OURS
from benchmarks.tracks import TRACKS, answers, claims


def _runs(store: Store, name: str, problems=None) -> np.ndarray:
    track = TRACKS[name]
    return np.vstack(
        [store.values_of(name, p, OURS, track.seeds) for p in problems or track.problems]
    )


def _calibration(store: Store) -> str:
    def row(kind: str) -> list:
        found = _runs(store, "calibration", [kind])
        answered = found[~np.isnan(found[:, 0])]
        return [
            kind,
            f"{len(answered)} of {len(found)}",
            *(f"{v:.1%}" for v in answered.mean(axis=0)),
        ]

    text = f"""`recommend` with its defaults, on random studies of {answers.BUDGET} trials: a bowl behind a curved limit in
2 to 4 dimensions, whose noise or roughness has an sd of 1% to 25% of the constraint's."""
    header = [
        "Constraint",
        "Answers",
        "Mean claim",
        "Truly feasible",
        "`best_trial` is",
        "Same trial",
    ]
    return table_if_any(text, header, present(row, answers.KINDS))


def _repeatable(store: Store) -> str:
    return f"""The live tuning jobs are rough but repeatable. There, `recommend` returns the best feasible trial
in **{_runs(store, "repeatable").mean():.0%}** of runs (goal: 90%). In the others it cannot tell the roughness from noise,
and picks a safer trial; `noisy=False` settles it."""


def _coverage(store: Store) -> str:
    found = _runs(store, "coverage")
    (anywhere, ahead), (worst, worst_ahead) = found.mean(axis=0), found.min(axis=0)
    return f"""After {answers.KNOWN_TRIALS} trials, the 90% intervals of `predict` hold **{anywhere:.0%}** of the values at random points
({worst:.0%} in the worst of {len(found)} runs), and **{ahead:.0%}** of those of the study's next ten trials ({worst_ahead:.0%} at worst)."""


def _truth(store: Store) -> str:
    return f"""Under training noise, the 90% interval of the answer holds its true value in **{_runs(store, "truth").mean():.0%}** of studies (goal: 85 to
95%), counted after 20, 40 and 60 trials. On pure noise, the report claims a gain in **{_runs(store, "luck").mean():.0%}** (goal: at most 10%)."""


def _importance(store: Store) -> str:
    ours, *theirs = (f"{share:.0%}" for share in _runs(store, "importance").mean(axis=0))
    return f"""Among 24 idle parameters, our importance ranks a real parameter above an idle one in **{ours}** of pairs. On the same
studies, PED-ANOVA does in {theirs[0]}, fANOVA in {theirs[1]} and the mean decrease in impurity in {theirs[2]}."""


def _stopper(store: Store) -> str:
    track, (saved, early, final) = TRACKS["stopper"], _runs(store, "stopper").T
    names = np.repeat(track.problems, len(track.seeds))
    # Regret is in units of the optimum; where that is zero or unknown, the result sets the scale.
    close = early - final <= 0.01 * np.where(
        np.char.startswith(names, "tune-"), final, final.clip(1)
    )
    return f"""With three times the budgets of the smooth problems, `FilterStopper` saves **{saved.mean():.0%}** of the trials
(goal: 50%), and **{close.mean():.0%}** of {len(saved)} runs end within 1% of the full run's result (goal: 90%). It stopped
too early on: {", ".join(np.unique(names[~close])) or "none"}."""


def _claims(store: Store) -> str:
    def rows(name: str) -> list[list]:
        found, columns = [], _runs(store, "claims", [name]).T
        for (figure, statistic, low, high), column in zip(
            claims.CLAIMS[name][1], columns, strict=True
        ):
            value = statistic(column)
            sides = [
                f"{word} {b:g}"
                for word, b in (("at least", low), ("at most", high))
                if np.isfinite(b)
            ]
            verdict = "holds" if low <= value <= high else "**broken**"
            found.append([name, figure, f"{value:.3g}", ", ".join(sides), verdict])
        return found

    text = f"Small claims, each over {len(claims.SEEDS)} seeds; `benchmarks/tracks/claims.py` has the studies."
    header = ["Study", "Figure", "Measured", "Bound", ""]
    return table_if_any(text, header, sum(present(rows, claims.CLAIMS), []))


def sections(store: Store) -> list[str]:
    return present(
        lambda part: part(store),
        [_calibration, _repeatable, _coverage, _truth, _importance, _stopper, _claims],
    )
