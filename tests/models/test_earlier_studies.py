"""Starting from earlier studies."""

import pickle

import numpy as np
import optuna
import pytest
import torch

from benchmarks.problems.bowl import pointed
from optuna_statfilter import StatFilterSampler, recommend, summarize
from optuna_statfilter.runtime import isolated
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.storage import published
from tests.support.studies import (
    SEEDS,
    by_chance,
    run,
)

CENTRE = np.array([0.8, 0.2, 0.65, 0.3, 0.75])


def earlier(function, direction="minimize", **options):
    sampler = optuna.samplers.TPESampler(seed=0)
    study = optuna.create_study(sampler=sampler, direction=direction, **options)
    study.optimize(function, n_trials=70)
    return study


def best_after(n_trials, studies):
    found = [run(pointed(), n_trials, seed, earlier_studies=studies) for seed in SEEDS]
    return np.mean([recommend(study, noisy=False).trial.value for study in found])


@pytest.fixture(scope="module")
def cold():
    return best_after(10, None)


@pytest.mark.parametrize(
    "source",
    [
        lambda: earlier(pointed(CENTRE + 0.02)),
        lambda: earlier(pointed(scale=-1e6, limit=3.5, high=1.3), "maximize"),
        lambda: earlier(pointed(names="abcd")),
        lambda: earlier(pointed(np.append(CENTRE, 0.1), names="abcdef")),
    ],
    ids=["new data", "scale, direction, limit and range", "one more parameter", "one fewer"],
)
@pytest.mark.outcome
def test_a_related_study_saves_trials(source, cold):
    assert best_after(10, [source()]) < cold - 0.15


def test_a_study_that_misleads_is_turned_round_or_not_trusted():
    today, rng = by_chance(pointed(), 25), np.random.default_rng(0)

    @isolated()
    def guidance(function):
        """The prior mean at today's trials, and today's values."""
        planner = StatFilterSampler(earlier_studies=[earlier(function)]).planner
        state = planner.guided(
            *planner.state(Results(today), today.trials[0].distributions, {})[:2]
        )
        layout, data = state.global_model.model.layout, state.observations
        return layout.prior_mean(layout.inputs(torch.from_numpy(data.x)))[0].numpy(), data.y[:, 0]

    opposite, values = guidance(pointed(scale=-1))
    unrelated, _ = guidance(lambda trial: 0 * pointed()(trial) + rng.random())
    assert np.corrcoef(opposite, values)[0, 1] > 0.5 and unrelated.std() < opposite.std() / 2


def test_earlier_trials_are_only_read_and_never_results(tmp_path):
    source = optuna.create_study(storage=f"sqlite:///{tmp_path}/s.db")
    source.add_trials(earlier(pointed(scale=1e-3)).trials)
    stored = (tmp_path / "s.db").read_bytes()
    whole, halved = (run(pointed(), n, earlier_studies=[source]) for n in (8, 5))
    assert (tmp_path / "s.db").read_bytes() == stored
    (tmp_path / "s.db").unlink()
    halved = pickle.loads(pickle.dumps(halved))
    halved.optimize(pointed(), n_trials=3)
    assert [t.params for t in halved.trials] == [t.params for t in whole.trials]
    assert whole.trials[0].params == source.best_params
    assert summarize(whole).states == {"complete": 8} and recommend(whole).trial.value > 0.1


def test_a_study_of_no_use_is_named(logged):
    studies = [
        earlier(pointed(names="vwxyz"), study_name="other"),
        optuna.create_study(study_name="new"),
    ]
    assert len(run(pointed(), 7, earlier_studies=studies).trials) == 7
    assert len(logged) == 2 and "'other' shares no parameter" in logged[0] and "'new'" in logged[1]


def test_names_in_place_of_studies_are_refused():
    with pytest.raises(ValueError, match="earlier_studies must be.*load_study"):
        StatFilterSampler(earlier_studies=["last week"])


def test_the_model_takes_over_after_the_two_newest_studies_best_points():
    studies = [earlier(pointed(CENTRE + shift)) for shift in (0.1, 0.05, 0)]
    trials = run(pointed(), 3, earlier_studies=studies).trials
    assert [t.params for t in trials[:2]] == [studies[2].best_params, studies[1].best_params]
    assert [published(t).get("acceptance") is None for t in trials] == [True, True, False]
