"""The tuning yardstick in `hpo/`, by its own jobs, budgets and scoring."""

from __future__ import annotations

import json
from functools import cache, partial
from statistics import geometric_mean

import numpy as np
import optuna

import runs
from contenders import OURS

# isort: split
import hpo_score as yardstick
from hpo_jobs import FAMILIES, load

HERE = runs.ROOT / "benchmarks" / "hpo"
JOBS = {job.name: job for job in load(HERE / "jobs.json")}
SEEDS = range(3)
STEPS = {"trials": 60, "seconds": 200, "epochs": 200, "transfer": 40}
GOALS = {"trials": 2.5, "seconds": 2.5, "epochs": 2.5, "transfer": 3}


@cache
def peers(track: str) -> dict:
    recorded = json.loads((HERE / "peers.json").read_text())
    if track == "seconds":
        return recorded[track]
    counted = {
        rival: {name: (range(1, len(run[1]) + 1), run[1]) for name, run in found.items()}
        for rival, found in recorded["seconds"].items()
    }
    return counted | recorded.get(track, {})


def budget(track: str, name: str) -> float:
    if track == "seconds":
        return min(peers(track)[rival][name][0][-1] for rival in yardstick.RIVALS[track])
    return yardstick.EPOCH_BUDGET if track == "epochs" else STEPS[track]


def regrets(job, trials) -> np.ndarray:
    best = np.minimum.accumulate([yardstick.feasible_value(trial) for trial in trials])
    return np.clip((best - job.optimum) / (job.typical - job.optimum), yardstick.REGRET_FLOOR, 1)


def curves(problem: str, sampler: str, seed: int) -> np.ndarray:
    """As `hpo_score.run`, but one study serves "trials+seconds", and a solved study ends."""
    tracks, job = problem.split()[0].split("+"), JOBS[problem.split()[1]]
    earlier = yardstick.earlier_studies(job, list(JOBS.values())) if "transfer" in tracks else []
    study = yardstick.make_study(tracks[0], sampler, 1000 * seed + job.variant, earlier)

    def spent(track: str) -> np.ndarray:
        trials = study.get_trials(deepcopy=False)
        costs = [{"seconds": t.user_attrs.get("seconds"), "epochs": t.last_step} for t in trials]
        return np.cumsum([cost.get(track, 1) for cost in costs])

    def stop(study: optuna.Study, trial: optuna.trial.FrozenTrial) -> None:
        solved = regrets(job, [trial])[0] == yardstick.REGRET_FLOOR
        if solved or all(spent(track)[-1] >= budget(track, job.name) for track in tracks):
            study.stop()

    objective = partial(yardstick.by_epoch, job, False) if "epochs" in tracks else job
    study.optimize(objective, yardstick.MOST_TRIALS, callbacks=[stop])
    found = regrets(job, study.trials)
    return np.concatenate(
        [yardstick.log_curve((spent(t), found), budget(t, job.name), STEPS[t]) for t in tracks]
    )


def ours(track: str, names: list[str]) -> np.ndarray:
    """``(seeds, jobs, steps)`` log regrets."""
    tracks = "trials+seconds" if track in ("trials", "seconds") else track
    results = runs.run("tuning", curves, [f"{tracks} {name}" for name in names], [OURS], SEEDS)
    found = np.array(list(results.values())).reshape(len(names), len(SEEDS), -1).swapaxes(0, 1)
    return found[..., -STEPS[track] :] if track == "seconds" else found[..., : STEPS[track]]


def rivals(track: str, names: list[str]) -> np.ndarray:
    return np.array(
        [
            [yardstick.log_curve(peers(track)[r][n], budget(track, n), STEPS[track]) for n in names]
            for r in yardstick.RIVALS[track]
        ]
    )


def track_row(track: str) -> list[object]:
    rng, savings, resampled, cells = np.random.default_rng(0), [], [], []
    for family in FAMILIES:
        if track == "epochs" and family != "lcbench":
            cells.append("")
            continue
        names = [name for name in JOBS if name.startswith(family)]
        mine, theirs = ours(track, names), rivals(track, names)
        savings.append([yardstick.saving(seed, theirs) for seed in mine])
        draws = rng.integers(len(names), size=(300, len(names)))
        resampled.append([[yardstick.saving(s[d], theirs[:, d]) for s in mine] for d in draws])
        cells.append(f"{np.mean(savings[-1]):.2f}")
    mean = np.mean([geometric_mean(seed) for seed in np.transpose(savings)])
    low, high = np.quantile(np.exp(np.log(resampled).mean(axis=0)).mean(axis=1), [0.05, 0.95])
    return [
        f"`{track}`",
        f"**{mean:.2f}**",
        f"{low:.2f} to {high:.2f}",
        GOALS[track],
        *cells,
    ]


def section() -> str:
    header = ["Track", "Saving", "90% interval", "Goal", *FAMILIES]
    return f"""## Tuning

96 jobs under limits on size, latency or training time, from published records of real training
runs: YAHPO Gym's surrogates of LCBench and of XGBoost (Pfisterer et al., 2022), HPOLib (Klein and
Hutter, 2019) and NAS-Bench-201 (Dong and Yang, 2020). Regret runs from 1, a random feasible point,
to a floor of 0.01. The saving is what the best rival spent on its final result, over what we spend
on the same result; each figure is a mean of three seeds, and the interval is over resampled jobs.
The design was chosen on these jobs, mostly with other seeds, so expect less on yours.
Only lcbench has learning curves.

| Track | Spends | We use | Rivals |
|---|---|---|---|
| `trials` | 60 trials | no option | `GPSampler`, `TPESampler` |
| `seconds` | the training time of those | no option | the same |
| `epochs` | 20 full trainings | `StatFilterPruner` | `GPSampler`; TPE with Median or Hyperband |
| `transfer` | 40 trials | four `earlier_studies` | both, also started from those studies' best |

{runs.table(header, map(track_row, STEPS))}

`python benchmarks/hpo/hpo_score.py TRACK` scores one seed. It needs `YAHPO_DATA` to name a clone of
github.com/slds-lmu/yahpo_data."""
