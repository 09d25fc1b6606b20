"""The tuning yardstick, by its own jobs, budgets and scoring, also under field conditions."""

from __future__ import annotations

import inspect
import json
from functools import cache, partial

import field_score
import hpo_score
import numpy as np
import optuna
from hpo_jobs import load

from benchmarks import YARDSTICKS
from benchmarks.rivals.samplers import OURS, make_sampler
from benchmarks.tracks.track import Track, by_family

JOBS = {job.name: job for job in load(YARDSTICKS / "hpo" / "jobs.json")}
STEPS = {"trials": hpo_score.TRIALS, "transfer": hpo_score.TRANSFER_TRIALS}
STEPS |= {"seconds": 200, "epochs": 200}


@cache
def _peers(file: str) -> dict:
    return json.loads((YARDSTICKS / "hpo" / file).read_text())


def _rival_run(track: str, name: str, rival: str) -> hpo_score.Run:
    """A rival that knows nothing of costs or earlier studies makes the same trials everywhere."""
    if rival in (peers := _peers("peers.json")).get(track, {}):
        return peers[track][rival][name]
    found = peers["seconds"][rival][name][1]
    return list(range(1, len(found) + 1)), found


def _budget(track: str, name: str) -> float:
    if track == "seconds":
        return min(_rival_run(track, name, rival)[0][-1] for rival in hpo_score.RIVALS[track])
    return hpo_score.EPOCH_BUDGET if track == "epochs" else STEPS[track]


def _on_steps(track: str, name: str, run: hpo_score.Run) -> np.ndarray:
    return np.exp(hpo_score.log_curve(run, _budget(track, name), STEPS[track]))


def regrets(job, trials) -> np.ndarray:
    best = np.minimum.accumulate([hpo_score.feasible_value(trial) for trial in trials])
    return np.clip((best - job.optimum) / (job.typical - job.optimum), hpo_score.REGRET_FLOOR, 1)


def finish(track: str, job, study: optuna.Study) -> np.ndarray:
    """Run ``study`` as `hpo_score.run` does, but end it once it is solved. Returns its curve."""

    def spent() -> np.ndarray:
        trials = study.get_trials(deepcopy=False)
        costs = [{"seconds": t.user_attrs.get("seconds"), "epochs": t.last_step} for t in trials]
        return np.cumsum([cost.get(track, 1) for cost in costs])

    def stop(study: optuna.Study, trial: optuna.trial.FrozenTrial) -> None:
        solved = regrets(job, [trial])[0] == hpo_score.REGRET_FLOOR
        if solved or spent()[-1] >= _budget(track, job.name):
            study.stop()

    objective = partial(hpo_score.by_epoch, job, False) if track == "epochs" else job
    study.optimize(objective, hpo_score.MOST_TRIALS, callbacks=[stop])
    return _on_steps(track, job.name, (spent(), regrets(job, study.trials)))


def _curve(track: str, name: str, contender: str, seed: int) -> np.ndarray:
    job = JOBS[name]
    seed = 1000 * seed + job.variant
    if contender == "ax":
        return finish(track, job, optuna.create_study(sampler=make_sampler(contender, seed, job)))
    earlier = hpo_score.earlier_studies(job, list(JOBS.values())) if track == "transfer" else []
    return finish(track, job, hpo_score.make_study(track, contender, seed, earlier))


def _recorded(track: str, name: str, rival: str) -> np.ndarray:
    return _on_steps(track, name, _rival_run(track, name, rival))[None]


def _on_field_steps(track: str, run: hpo_score.Run) -> np.ndarray:
    budget = field_score.TRACKS[track].budget
    return np.exp(hpo_score.log_curve(run, budget, min(budget, 200)))


def _field_curve(track: str, name: str, contender: str, seed: int) -> np.ndarray:
    from optuna_statfilter import StatFilterSampler

    # A sampler that takes no prior is given the default as an enqueued trial.
    if track == "defaults" and "prior" not in inspect.signature(StatFilterSampler).parameters:
        contender = "plain" if contender == OURS else contender
    return _on_field_steps(track, field_score.run(track, contender, seed, JOBS[name]))


def _field_recorded(track: str, name: str, rival: str) -> np.ndarray:
    return _on_field_steps(track, _peers("field_peers.json")[track][rival][name])[None]


def first(count: int, names=JOBS) -> list[str]:
    """Return so many jobs of each family."""
    return [name for name in names if JOBS[name].variant < count]


def _seeds(track: str) -> range:
    """Fewer where there are many jobs to average over, so that a refresh fits in three hours."""
    return range(
        {"seconds": 1, "transfer": 2, "workers": 2, "defaults": 2, "wide": 2}.get(track, 3)
    )


def _track(track: str, title: str, panel: int = 0) -> Track:
    names = [name for name in JOBS if track != "epochs" or name.startswith("lcbench")]
    recorded, rivals = partial(_recorded, track), hpo_score.RIVALS[track]
    options = {"rivals": rivals, "recorded": recorded, "panel": first(panel, names)}
    return Track(title, partial(_curve, track), names, _seeds(track), by_family, **options)


def _field_track(track: str, title: str, panel: int) -> Track:
    names = [job.name for job in field_score.chosen_jobs(track, list(JOBS.values()), None)]
    recorded, rivals = partial(_field_recorded, track), field_score.TRACKS[track].rivals
    options = {"rivals": rivals, "recorded": recorded, "panel": first(panel, names)}
    return Track(title, partial(_field_curve, track), names, _seeds(track), by_family, **options)


TRACKS = {
    "recorded": _track("trials", "Recorded tuning jobs", panel=5),
    "seconds": _track("seconds", "... by training time"),
    "epochs": _track("epochs", "... by epochs, with our pruner"),
    "transfer": _track("transfer", "... from four earlier studies"),
    "workers": _field_track("workers", "... on eight workers", panel=3),
    "cluster": _field_track("cluster", "... by epochs on eight workers", panel=6),
    "noisy": _field_track("noisy", "... with training noise", panel=4),
    "defaults": _field_track("defaults", "... from a sensible default", panel=3),
    "wide": _field_track("wide", "... with 24 idle parameters", panel=2),
}
