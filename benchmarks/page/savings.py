"""Trials saved over Optuna's samplers, over Ax, and over constrained expected improvement."""

from __future__ import annotations

from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.page.tables import present, table_if_any
from benchmarks.results import Store
from benchmarks.rivals.samplers import OURS
from benchmarks.tracks import AX_PROBLEMS, TRACKS
from benchmarks.tracks.track import Curves, Scoring, by_family, overall

_APART = "thin", "published"
_DRAWN = "smooth", "designs", "live"
_LABELS = {"gp": "GPSampler", "gp-deterministic": "GPSampler, deterministic", "tpe": "TPESampler"}
_RESAMPLES = 200
_HEADER = ["Problems", "Seeds", "Saving", "90% interval", "Where we lose"]
_METHOD = """The **saving** is what the best rival spent on its final result, over what we spend on the same
result. Where we never reach it, it is the share of the budget in which the rival reached ours. A
track's saving is a geometric mean, and its interval comes from resampling the recorded jobs, or
elsewhere our seeds, which leaves out the rival's own luck. Every sampler has its defaults, which
give Optuna's 10 start-up trials and ours 3. The design was chosen on most of these problems, with other seeds, so expect less on yours.

| Tracks | Regret and curves | Rivals |
|---|---|---|
| Recorded tuning: YAHPO Gym's surrogates of LCBench and XGBoost (Pfisterer et al., 2022), HPOLib (Klein and Hutter, 2019) and NAS-Bench-201 (Dong and Yang, 2020), under limits on size, latency or training time | From 1, a random feasible point, to a floor of 0.01; a geometric mean over each family's jobs | `GPSampler` and `TPESampler`. By epochs, TPE has a Median or Hyperband pruner; with earlier studies or a default, both also start from those. |
| Test functions, designs, live jobs, the simulator and messy results | Relative to the optimum, with 1e-6 as solved, or the objective itself where that is zero or unknown; medians over seeds | At every trial, the best of `GPSampler`, with and without `deterministic_objective`, and `TPESampler`. Messy results have no deterministic rival. |
| Batches: six rounds of eight, with 3% noise | The true regret of `recommend`. The figure is the rival's regret over ours. | `GPSampler` and `TPESampler` |
| Two objectives | The hypervolume that is still missing | `GPSampler` |"""


def _ours(store: Store, name: str, problems, contender: str = OURS) -> Curves:
    return {p: store.values_of(name, p, contender, TRACKS[name].seeds) for p in problems}


def _resampled(scoring: Scoring, ours: Curves, rivals: Curves, rng: np.random.Generator) -> float:
    """The saving on a bootstrap sample of each family's jobs, or else of our seeds."""
    if scoring is not by_family:
        return overall(scoring({p: rng.choice(c, len(c)) for p, c in ours.items()}, rivals))
    drawn = {p: rng.choice([q for q in ours if q.split("/")[0] == p.split("/")[0]]) for p in ours}
    return overall(scoring(*({p: side[q] for p, q in drawn.items()} for side in (ours, rivals))))


def _cells(scoring: Scoring, ours: Curves, rivals: Curves) -> list:
    """The counts, the saving with its interval, and the problems or families that are lost."""
    savings, rng = scoring(ours, rivals), np.random.default_rng(0)
    means = [_resampled(scoring, ours, rivals, rng) for _ in range(_RESAMPLES)]
    low, high = np.quantile(means, [0.05, 0.95])
    found = {name: np.mean(saving) for name, saving in savings.items()}
    worst = min(found, key=found.get)
    lost = ", ".join(f"{name} {saving:.2f}" for name, saving in found.items() if saving < 1)
    counts = len(ours), len(next(iter(ours.values())))
    saving = f"**{overall(savings):.2f}**"
    return [
        *counts,
        saving,
        f"{low:.2f} to {high:.2f}",
        lost or f"nowhere; least is {worst} {found[worst]:.2f}",
    ]


def _row(store: Store, name: str) -> list:
    track = TRACKS[name]
    ours = _ours(store, name, track.problems, track.contenders[0])
    rivals = track.rival_curves(name, store, track.problems)
    return [f"{track.title} (`{name}`)", *_cells(track.scoring, ours, rivals)]


def _figure(store: Store, name: str, folder: Path) -> str:
    import matplotlib.pyplot as plt

    track = TRACKS[name]
    ours, rivals = (
        _ours(store, name, track.problems),
        track.rival_curves(name, store, track.problems),
    )
    rows = -(-len(ours) // 5)
    figure, grid = plt.subplots(rows, 5, figsize=(13, 2.2 * rows + 0.5), layout="constrained")
    for (problem, curves), axes in zip(ours.items(), grid.flat, strict=False):
        trials = np.arange(1, curves.shape[1] + 1)
        axes.semilogy(trials, np.median(curves, axis=0), label="StatFilterSampler", linewidth=2)
        for rival, theirs in zip(track.rivals, rivals[problem], strict=True):
            axes.semilogy(trials, np.median(theirs, axis=0), label=_LABELS[rival], linewidth=1)
        axes.set(title=problem, ylim=axes.get_ylim())
        axes.fill_between(trials, curves.min(axis=0), curves.max(axis=0).clip(max=1e30), alpha=0.2)
        axes.tick_params(which="both", labelsize=7)
    for axes in grid.flat[len(ours) :]:
        axes.remove()
    figure.legend(*grid.flat[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.supxlabel("trials")
    figure.supylabel("regret of the best feasible trial")
    figure.savefig(folder / f"{name}.png", dpi=75)
    plt.close(figure)
    return f"{track.title}; the band spans our seeds:\n\n![{track.title}](figures/{name}.png)"


def sections(store: Store, figures: Path) -> list[str]:
    names = [name for name, track in TRACKS.items() if track.scoring and name not in _APART]
    rows = present(lambda name: _row(store, name), names)
    drawn = present(lambda name: _figure(store, name, figures), _DRAWN)
    return [table_if_any(_METHOD, ["Track", *_HEADER], rows), *drawn]


def against_ax(store: Store) -> str:
    def row(group: tuple[str, str]) -> list:
        name, family = group
        track, problems = TRACKS[name], [p for p in AX_PROBLEMS[name] if p.startswith(family)]
        ours = _ours(store, name, problems)
        ax = {p: [store.values_of(name, p, "ax", [0])] for p in problems}
        finals = (
            geometric_mean(np.minimum([curve[-1] for p in problems for curve in curves(p)], 1))
            for curves in (ours.get, lambda p: ax[p][0])
        )
        return [
            f"... {family}" if family else track.title,
            *_cells(track.scoring, ours, ax),
            *finals,
        ]

    families = dict.fromkeys(problem.split("/")[0] for problem in AX_PROBLEMS["recorded"])
    groups = [("recorded", ""), *(("recorded", family) for family in families), ("designs", "")]
    text = """Ax 1.3.1 with its defaults and one seed, at the tracks' budgets and scored as above. It is told
the space in advance, with the conditions and the order of numeric choices. Final regrets are
geometric means, and at most 1. With one seed of Ax, a single family's figure is rough."""
    return table_if_any(text, ["Track", *_HEADER, "Our final regret", "Ax's"], present(row, groups))


def ablations(store: Store) -> list[str]:
    def over_cei(name: str) -> list:
        track = TRACKS[name]
        ours, cei = (_ours(store, name, track.problems, c) for c in track.contenders)
        return [track.title, *_cells(track.scoring, ours, {p: [c] for p, c in cei.items()})]

    text = """The default against log constrained expected improvement, on the same model, search and turns.
The goal is a saving of 1.2."""
    published = 'With `strategy="published"`, against Optuna\'s samplers:'
    return [
        table_if_any(text, ["Track", *_HEADER], present(over_cei, ["thin"])),
        table_if_any(
            published, ["Track", *_HEADER], present(lambda n: _row(store, n), ["published"])
        ),
    ]
