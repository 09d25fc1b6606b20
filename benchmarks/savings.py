"""Trials saved on the yardstick, on the wide suite and on pump-and-treat."""

from __future__ import annotations

import json
from dataclasses import replace
from statistics import geometric_mean

import matplotlib.pyplot as plt
import numpy as np

import runs
import score
from contenders import LABELS, OURS, regret_curve
from hard import REPORTED
from problems import SUITE, Problem, from_coco
from wide import DEVELOPMENT, UNSEEN

SEEDS = range(5)
FRESH_SEEDS = range(100, 110)  # on which no design was chosen


def pump_and_treat() -> Problem:
    import aquifer

    return Problem(aquifer.objective, 0.0, 60)


PUMP = {"pump-and-treat": pump_and_treat}
ENGINEERING = [
    "spring",
    "welded-beam",
    "speed-reducer",
    "pressure-vessel",
    "truss",
    "cantilever",
    "car-side",
]
PROBLEMS = SUITE | DEVELOPMENT | UNSEEN | PUMP | REPORTED


def curve(problem: str, sampler: str, seed: int) -> np.ndarray:
    """A name such as "g4@200" sets another budget."""
    name, _, budget = problem.partition("@")
    built = PROBLEMS[name]()
    built = replace(built, budget=int(budget or built.budget))
    return regret_curve(built, sampler, seed)


def peers(problem: str) -> dict[str, np.ndarray]:
    """The median curves of Optuna's samplers."""
    if problem in SUITE:
        recorded = json.loads((runs.ROOT / "benchmarks" / "peers.json").read_text())
        return {name: np.array(recorded[name][problem], dtype=float) for name in score.RIVALS}
    results = runs.run(
        "wide", curve, [problem], score.RIVALS, range(3) if problem in DEVELOPMENT else SEEDS
    )
    return {name: runs.median(results, problem, name) for name in score.RIVALS}


def rival(problem: str) -> np.ndarray:
    return np.min(list(peers(problem).values()), axis=0)


def savings(problems: list[str], sampler: str = OURS, seeds: range = SEEDS) -> dict[str, float]:
    results = runs.run("wide", curve, problems, [sampler], seeds)
    return {
        name: score.saving(runs.median(results, name, sampler), rival(name)) for name in problems
    }


def interval(pairs: list[list[np.ndarray]]) -> str:
    """90% of the mean saving, over resampled seeds; each pair is our curves and the rival's."""
    rng = np.random.default_rng(0)

    def resampled(curves: np.ndarray) -> np.ndarray:
        return np.median(rng.choice(curves, len(curves)), axis=0)

    means = [
        geometric_mean(score.saving(*map(resampled, pair)) for pair in pairs) for _ in range(300)
    ]
    return "{:.2f} to {:.2f}".format(*np.quantile(means, [0.05, 0.95]))


def set_row(
    title: str, problems: list[str], goal: float | None = None, seeds: range = SEEDS
) -> list[object]:
    found, results = (
        savings(problems, OURS, seeds),
        runs.run("wide", curve, problems, [OURS], seeds),
    )
    pairs = [[runs.by_seed(results, name, OURS), rival(name)[None]] for name in problems]
    losses = ", ".join(f"{name} {value:.2f}" for name, value in found.items() if value < 1)
    mean = f"**{geometric_mean(found.values()):.2f}**"
    return [title, len(found), mean, interval(pairs), goal or "", losses or "none"]


def draw(problems: list[str], file: str) -> None:
    results = runs.run("wide", curve, problems, [OURS], SEEDS)
    rows = -(-len(problems) // 5)
    figure, grid = plt.subplots(rows, 5, figsize=(13, 2.2 * rows + 0.5), layout="constrained")
    for name, axes in zip(problems, grid.flat, strict=False):
        ours = runs.by_seed(results, name, OURS)
        trials = np.arange(1, ours.shape[1] + 1)
        lines = {OURS: np.median(ours, axis=0)} | peers(name)
        for sampler, line in lines.items():
            axes.semilogy(
                trials, line, label=LABELS[sampler], linewidth=2 if sampler == OURS else 1
            )
        axes.set(title=name, ylim=axes.get_ylim())
        axes.fill_between(trials, ours.min(axis=0), np.minimum(ours.max(axis=0), 1e30), alpha=0.2)
        axes.tick_params(which="both", labelsize=7)
    for axes in grid.flat[len(problems) :]:
        axes.remove()
    figure.legend(*grid.flat[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.supxlabel("trials")
    figure.supylabel("regret of the best feasible trial")
    figure.savefig(runs.FIGURES / file, dpi=75)


def suite_section(title: str, problems: list[str], file: str) -> str:
    found, results = savings(problems), runs.run("wide", curve, problems, [OURS], SEEDS)
    draw(problems, file)
    rows = []
    for name, saving in found.items():
        best, *_, worst = finals = np.sort(runs.by_seed(results, name, OURS)[:, -1])
        shown = f"{saving:.2f}" if saving >= 1 else f"**{saving:.2f}**"
        rows.append(
            [
                name,
                shown,
                f"{np.median(finals):.3g}",
                f"{best:.3g} to {worst:.3g}",
                f"{rival(name)[-1]:.3g}",
            ]
        )
    header = ["Problem", "Saving", "Final regret", "Over seeds", "Rival's"]
    return f"### {title}\n\n![Convergence](figures/{file})\n\n{runs.table(header, rows)}"


def section() -> str:
    tuning = [name for name in PROBLEMS if name.startswith("tune-")]
    familiar = [name for name, build in UNSEEN.items() if build.func is from_coco]
    rows = [
        set_row("Yardstick", list(SUITE), 2.5),
        set_row("... on ten fresh seeds", list(SUITE), 2.5, FRESH_SEEDS),
        set_row("Wide suite, development half", list(DEVELOPMENT)),
        set_row("Wide suite, unseen half", list(UNSEEN), 2.0),
        set_row("... from the development half's families", familiar),
        set_row("... from other families", [name for name in UNSEEN if name not in familiar]),
        set_row("Engineering designs from all three", ENGINEERING, 2.5),
        set_row("Live tuning jobs from all three, on ten fresh seeds", tuning, 1.6, FRESH_SEEDS),
        set_row("Pump-and-treat", list(PUMP), 2.0),
    ]
    pump = runs.run("wide", curve, PUMP, [OURS, *score.RIVALS], SEEDS)
    pumped = ", ".join(
        f"{LABELS[s]} {runs.median(pump, *PUMP, s)[-1]:.0f}" for s in (OURS, *score.RIVALS)
    )
    return f"""## Trials saved

The **saving** is the trials that the rival needed for its final result, over the trials that we
need for the same result. Where we never reach it, it is the share of the budget in which the rival
reached ours. The rival is, at every trial, the best median of `GPSampler`,
`GPSampler(deterministic_objective=True)` and `TPESampler`. Curves are medians of seeds 0 to 4 (the
development half's rival has three seeds), and a set's saving is the geometric mean. Regret is
relative to the optimum, and 1e-6 counts as solved; where the optimum is zero or unknown, it is the
objective itself. Designs were chosen on the yardstick, the development half and pump-and-treat,
and on all nine live tuning jobs, four of which are in the unseen half. That was mostly with other
seeds, and no design was chosen on the fresh ones.
The intervals come from resampling our seeds; they leave out the rival's own luck.

Two things flatter us. Nine of the 20 "unseen" problems are the development half's COCO families at
other sizes, so the table also gives the two groups apart. And every sampler has its defaults, which
give Optuna's 10 start-up trials and ours 3.

{runs.table(["Set", "Problems", "Saving", "90% interval", "Goal", "Where we lose"], rows)}

The median total pumping after 60 simulations, in m³/day: {pumped}.

In the plots, the band spans our five seeds.

{suite_section("Yardstick", list(SUITE), "yardstick.png")}

{suite_section("Unseen half", list(UNSEEN), "unseen.png")}

{suite_section("Development half", list(DEVELOPMENT), "development.png")}"""
