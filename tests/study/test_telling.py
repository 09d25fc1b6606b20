"""A measurement is stored, or refused with the remedy."""

import copy
import pickle
import sys
from contextlib import contextmanager

import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.storages import RetryHeartbeatStaleTrialCallback
from optuna.storages.journal import JournalFileBackend, JournalRedisBackend, JournalStorage
from optuna.trial import FixedTrial, TrialState

from optuna_statfilter import StatFilterPruner, StatFilterSampler, constrain, recommend, summarize
from tests.support.real_parts import grpc_proxy, output_of

UNIT = {"x": FloatDistribution(0, 1)}
pytestmark = pytest.mark.filterwarnings(
    "ignore::optuna.exceptions.ExperimentalWarning", "ignore:The constraint value is ignored"
)


def asked(storage=None, name="told later"):
    study = optuna.create_study(study_name=name, storage=storage)
    for x in (0.2, 0.35, 0.9):
        study.enqueue_trial({"x": x})
        study.ask(UNIT)
    return study


@contextmanager
def opener(kind, folder, request):
    """Gives a function that opens one storage afresh."""
    if kind == "grpc":
        with grpc_proxy(optuna.storages.InMemoryStorage()) as connect:
            yield connect
        return
    url = request.getfixturevalue(kind) if kind in ("postgres", "redis") else None
    memory = optuna.storages.InMemoryStorage()
    yield {
        "memory": lambda: memory,
        "sqlite": lambda: f"sqlite:///{folder}/s.db",
        "journal": lambda: JournalStorage(JournalFileBackend(str(folder / "s.journal"))),
        "postgres": lambda: url,
        "redis": lambda: JournalStorage(JournalRedisBackend(url)),
    }[kind]


@pytest.mark.parametrize("kind", ["memory", "sqlite", "journal", "postgres", "redis", "grpc"])
def test_results_are_told_later_on_every_storage(kind, tmp_path, request):
    with opener(kind, tmp_path, request) as storage:
        earlier, other = asked(storage()), asked(storage(), "another")
        study = optuna.load_study(study_name="told later", storage=storage())
        for trial in study.trials:
            constrain(trial, "x", trial.params["x"], at_most=0.4)
            assert trial.constraints == {"x": trial.params["x"] - 0.4}
            study.tell(trial.number, -trial.params["x"])
        assert recommend(earlier).trial.params == earlier.best_params == {"x": 0.35}
        assert not any(trial.constraints for trial in other.trials)


def test_results_are_told_by_a_later_process(tmp_path):
    study = asked(f"sqlite:///{tmp_path}/s.db")
    script = """
import optuna
from optuna_statfilter import constrain
study = optuna.load_study(study_name=None, storage="sqlite:///s.db")
for trial in study.trials[::-1]:
    constrain(trial, "x", trial.params["x"], at_most=0.4 if trial.number else 1, per_trial=False)
    study.tell(trial.number, -trial.params["x"])
"""
    output_of(sys.executable, "-c", script, cwd=tmp_path)
    assert recommend(study).trial.params == {"x": 0.9}  # trial 0 was told last


def test_where_the_study_is_not_clear_the_call_names_the_remedy():
    study = asked()
    twin, trial = copy.deepcopy(study), study.trials[0]
    with pytest.raises(ValueError, match=r"several copies.*study=study"):
        constrain(trial, "x", 1, at_most=2)
    constrain(trial, "x", 1, at_most=2, study=study)
    assert (study.trials[0].constraints, twin.trials[0].constraints) == ({"x": -1}, {})
    with pytest.raises(ValueError, match="not from the study"):
        constrain(trial, "x", 1, at_most=2, study=asked())
    stray = pickle.loads(pickle.dumps(trial))
    stray.number = 7
    with pytest.raises(ValueError, match="study is not open"):
        constrain(stray, "y", 1, at_most=2)


def test_a_trial_that_cannot_take_a_measurement_refuses_it():
    study = asked()
    stale, live = study.trials[0], study.ask(UNIT)
    constrain(stale, "x", 1, at_most=2)
    study.tell(0, 0.0), study.tell(live, 0.0), study.enqueue_trial({"x": 0})
    for trial, name, value in ((stale, "y", 1), (study.trials[0], "x", 3), (live, "x", 1)):
        with pytest.raises(ValueError, match="before study.tell"):
            constrain(trial, name, value, at_most=2)
    with pytest.raises(ValueError, match="study.ask"):
        constrain(study.trials[-1], "x", 1, at_most=2)
    with pytest.raises(TypeError, match="the trial that Optuna gave"):
        constrain(0, "x", 1, at_most=2)
    constrain(study.trials[0], "x", 1, at_most=2)  # as in objective(study.best_trial)
    constrain(FixedTrial(stale.params), "x", 3, at_most=2)
    assert study.trials[0].constraints == {"x": -1}


def test_a_measured_trial_can_be_added():
    study, trial = optuna.create_study(), optuna.create_trial(value=1.0)
    constrain(trial, "size", 3, at_most=2)
    study.add_trial(trial)
    assert "value 3, limit 2" in str(summarize(study))


def retried(first, **options):
    study = optuna.create_study(pruner=StatFilterPruner(), **options)
    study.enqueue_trial({"x": 0.5})
    first(dead := study.ask(UNIT))
    RetryHeartbeatStaleTrialCallback()(study, study.tell(dead, state=TrialState.FAIL))
    return study, study.ask(UNIT)


@pytest.mark.parametrize("plain", [False, True])
def test_a_retry_is_judged_by_its_own_measurement(plain):
    def hang(trial):
        trial.set_constraint("s", 840) if plain else constrain(trial, "s", 900, at_most=60)

    study, again = retried(hang)
    assert not again.should_prune()
    constrain(again, "s", 20, at_most=60)
    assert study.tell(again, 1.0).constraints == {"s": -40} and summarize(study).feasible == 1


@pytest.mark.parametrize("plain", [False, True])
def test_a_retry_that_does_not_measure_is_not_feasible(plain):
    def lucky(trial):
        trial.set_constraint("s", -40) if plain else constrain(trial, "s", 20, at_most=60)

    study, again = retried(lucky)
    if plain:
        again.set_constraint("s", 840)  # which Optuna ignores, as the name is taken
    study.tell(again, 1.0)
    assert (summarize(study).feasible, summarize(study).constraints[0].unmeasured) == (0, 1)


def test_a_retry_does_not_take_the_dead_trials_rule_for_a_measurement():
    sampler = StatFilterSampler(known_constraints={"rule": lambda p: p["x"] - 2})
    study, again = retried(lambda trial: None, sampler=sampler)
    study.tell(again, 1.0), study.tell(study.ask(UNIT), 0.0)
    assert summarize(study).feasible == 2 and summarize(study).constraints[0].rule
