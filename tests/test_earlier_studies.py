"""Starting from earlier studies."""

import pickle

import numpy as np
import optuna
import pytest

from base_problem import SEEDS, run
from optuna_statfilter import StatFilterSampler, constrain, recommend, summarize
from optuna_statfilter.study.storage import published

CENTRE = np.array([0.8, 0.2, 0.65, 0.3, 0.75])


def job(centre=CENTRE, names="abcde", scale=1.0, limit=3.0, high=1.0):
    def function(trial):
        x = np.array([trial.suggest_float(name, 0, high) for name in names])
        constrain(trial, "size", x.sum(), at_most=limit)
        return scale * np.sqrt(np.abs(x - centre[: len(x)]) + 0.01).sum()

    return function


def earlier(function, direction="minimize", **options):
    sampler = optuna.samplers.TPESampler(seed=0)
    study = optuna.create_study(sampler=sampler, direction=direction, **options)
    study.optimize(function, n_trials=70)
    return study


def best_after(n_trials, studies):
    found = [run(job(), n_trials, seed, earlier_studies=studies) for seed in SEEDS]
    return np.mean([recommend(study, noisy=False).trial.value for study in found])


@pytest.fixture(scope="module")
def cold():
    return {n: best_after(n, None) for n in (10, 22)}


@pytest.mark.parametrize(
    "source",
    [
        lambda: earlier(job(CENTRE + 0.02)),
        lambda: earlier(job(scale=-1e6, limit=3.5, high=1.3), "maximize"),
        lambda: earlier(job(names="abcd")),
        lambda: earlier(job(np.append(CENTRE, 0.1), names="abcdef")),
    ],
    ids=["new data", "scale, direction, limit and range", "one more parameter", "one fewer"],
)
def test_a_related_study_saves_trials(source, cold):
    assert best_after(10, [source()]) < cold[10] - 0.15


def test_a_misleading_study_does_little_harm(cold):
    assert best_after(25, [earlier(job(1 - CENTRE)), earlier(job(scale=-1))]) < cold[22] + 0.15


def test_earlier_trials_are_only_read_and_never_results(tmp_path):
    source = earlier(job(scale=1e-3), storage=f"sqlite:///{tmp_path}/s.db")
    stored = (tmp_path / "s.db").read_bytes()
    whole, halved = (run(job(), n, earlier_studies=[source]) for n in (8, 5))
    assert (tmp_path / "s.db").read_bytes() == stored
    (tmp_path / "s.db").unlink()
    halved = pickle.loads(pickle.dumps(halved))
    halved.optimize(job(), n_trials=3)
    assert [t.params for t in halved.trials] == [t.params for t in whole.trials]
    assert whole.trials[0].params == source.best_params
    assert summarize(whole).states == {"complete": 8} and recommend(whole).trial.value > 0.1


def test_a_study_of_no_use_is_named(logged):
    studies = [
        earlier(job(names="vwxyz"), study_name="other"),
        optuna.create_study(study_name="new"),
    ]
    assert len(run(job(), 7, earlier_studies=studies).trials) == 7
    assert len(logged) == 2 and "'other' shares no parameter" in logged[0] and "'new'" in logged[1]


def test_names_in_place_of_studies_are_refused():
    with pytest.raises(ValueError, match="earlier_studies must be.*load_study"):
        StatFilterSampler(earlier_studies=["last week"])


def test_the_model_takes_over_after_the_two_newest_studies_best_points():
    studies = [earlier(job(CENTRE + shift)) for shift in (0.1, 0.05, 0)]
    trials = run(job(), 3, earlier_studies=studies).trials
    assert [t.params for t in trials[:2]] == [studies[2].best_params, studies[1].best_params]
    assert [published(t).get("acceptance") is None for t in trials] == [True, True, False]
