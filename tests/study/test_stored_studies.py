import shutil
from pathlib import Path

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

from optuna_statfilter import StatFilterSampler, constrain, recommend, summarize
from optuna_statfilter.study.storage import publish, published
from tests.support.studies import (
    OPTIMUM,
    ask,
    bowl,
    objective,
    points,
    regret,
    reloaded,
    run,
)


@pytest.mark.parametrize("other", [optuna.samplers.TPESampler, optuna.samplers.GPSampler])
@pytest.mark.outcome
def test_a_study_moves_between_samplers(tmp_path, other):
    storage = f"sqlite:///{tmp_path}/s.db"
    for sampler in (other(seed=0), StatFilterSampler(seed=0), other(seed=1)):
        study = optuna.create_study(
            study_name="s", storage=storage, sampler=sampler, load_if_exists=True
        )
        study.optimize(objective, n_trials=6)
    assert [list(trial.constraints) for trial in study.trials] == [["c"]] * 18
    assert min(t.value for t in study.trials[6:12] if t.constraints["c"] <= 0) < OPTIMUM + 1e-3


def opened(name, folder, **options):
    path = shutil.copy(Path(__file__).with_name(name), folder)
    storage = JournalStorage(JournalFileBackend(path))
    return optuna.load_study(study_name=None, storage=storage, **options)


@pytest.mark.outcome
def test_a_study_stored_in_format_2_opens_and_continues(tmp_path):
    """It has a tightened limit, a drop, a rename with a shift, and a rule that came later."""

    def function(trial):
        x, y = ask(trial)
        constrain(trial, "sum", x + y, at_least=0.9, per_trial=False)
        trial.set_constraint("height", y - 0.8)
        return bowl(x, y)

    def count(least):
        x, y = points(study.trials).T
        return ((x + y >= least) & (x <= 0.6) & (y <= 0.8)).sum()

    study = opened("format_2.jsonl", tmp_path)
    summary = summarize(study)
    assert [c.name for c in summary.constraints] == ["height", "rule", "sum"]
    assert (summary.best[0].number, summary.feasible) == (9, count(0.8))
    assert published(study.trials[-1])["version"] == 2
    study.sampler = StatFilterSampler(seed=0, known_constraints={"rule": lambda p: p["x"] - 0.6})
    study.optimize(function, n_trials=5)
    assert summarize(reloaded(study)).feasible == count(0.9)
    assert recommend(study).trial.value == pytest.approx(0.045, abs=1e-3)


@pytest.mark.outcome
def test_a_study_stored_in_format_1_opens_and_continues(tmp_path):
    study = opened("format_1.jsonl", tmp_path, sampler=StatFilterSampler(seed=0))
    assert [trial.state.name for trial in study.trials] == ["COMPLETE"] * 7 + ["RUNNING"]
    record = published(study.trials[-1])
    assert (
        record["version"] == 1
        and set(record["values"]) == {"x", "y"}
        and 0 < record["acceptance"] <= 1
    )
    assert summarize(study).feasible == sum(t.constraints["c"] <= 0 for t in study.trials[:7])
    assert recommend(study).trial == study.best_trial
    study.optimize(objective, n_trials=15)
    assert min(t.value for t in study.trials[8:] if t.constraints["c"] <= 0) < OPTIMUM + 1e-3


def test_a_record_spans_chunks_and_can_be_replaced_by_a_shorter_one():
    study = run(n_trials=0)
    study.ask()
    for count in (400, 2):
        values = {f"parameter {i}": i / 7 for i in range(count)}
        publish(study, study.trials[0], values=values)
        assert published(study.trials[0])["values"] == values


@pytest.mark.filterwarnings("ignore")
@pytest.mark.outcome
def test_continues_a_study_written_with_constraints_func():
    def old_style(trial):
        return [float("nan") if trial.number == 2 else 0.8 - sum(trial.params.values())]

    def function(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        trial.set_constraint("0", 0.8 - x - y)
        return (x - 0.3) ** 2 + (y - 0.3) ** 2

    past = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    past.optimize(function, n_trials=10)
    study = run(n_trials=0)
    for trial in past.trials:
        trial.system_attrs = {"constraints": old_style(trial)}
        study.add_trial(trial)
    study.optimize(function, n_trials=6)
    assert regret(study) < 1e-3
