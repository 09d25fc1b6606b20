"""In random studies, every function names the same trial, and never one that breaks a limit."""

import json
from wsgiref.util import setup_testing_defaults

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

from optuna_statfilter import StatFilterSampler, constrain, recommend, revise_constraint, summarize
from optuna_statfilter.dashboard import DashboardCallback
from optuna_statfilter.dashboard.server import create_app
from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.study.results import Results
from optuna_statfilter.visualization import plot_progress
from tests.support.studies import seeds


def random_study(seed):
    """A study, and the numbers of the trials that this function knows to be feasible."""
    rng = np.random.default_rng(seed)
    branching, gaps, ruled, declared, noisy = rng.random(5) < [0.5, 0.4, 0.4, 0.5, 0.3]
    edit = rng.choice(["none", "limit", "rename", "drop", "silence"])
    rules = {"rule": lambda p: p["x"] - 0.8} if ruled else None
    samplers = [StatFilterSampler(seed=seed, known_constraints=rules)]
    samplers += [optuna.samplers.TPESampler(seed=seed), optuna.samplers.RandomSampler(seed)]
    study = optuna.create_study(
        direction=rng.choice(["minimize", "maximize"]),
        sampler=samplers[0 if ruled else rng.integers(3)],
    )
    study.enqueue_trial({"x": 0.95, "kind": "net"})
    name, limit, sizes, allowed = "size", 1.0, {}, set()
    for number in range(24):
        if number == 14 and edit != "none":
            limit = 0.7 if edit == "limit" else limit
            name = {"rename": "bytes", "limit": name}.get(edit)
            change = {"rename": {"rename": name}, "drop": {"drop": True}}.get(edit)
            if change or (edit == "limit" and not declared):
                revise_constraint(study, "size", **(change or {"shift": 0.3}))
        trial = study.ask()
        x = trial.suggest_float("x", 0, 1)
        net = not branching or trial.suggest_categorical("kind", ["net", "lin"]) == "net"
        y = trial.suggest_float("y" if net else "z", 0, 1)
        size = x + y + noisy * rng.normal(0, 0.1)
        measured = net and name and not (gaps and number and rng.random() < 0.3)
        if measured and declared:
            constrain(trial, name, size, at_most=limit)
        elif measured:
            trial.set_constraint(name, size - limit)
        sizes[number] = size if measured else np.inf if net else -np.inf
        if number and rng.random() < 0.15:
            study.tell(trial, state=[TrialState.FAIL, TrialState.PRUNED][rng.integers(2)])
        elif not number or rng.random() < 0.95:
            study.tell(trial, np.sin(3 * x) * y + 0.1 * net + noisy * rng.normal(0, 0.1))
            allowed |= set() if ruled and x > 0.8 else {number}
    feasible = {n for n in allowed if edit == "drop" or sizes[n] <= limit}
    reader = optuna.load_study(study_name=study.study_name, storage=study._storage)
    return reader, feasible, not branching or not (gaps or edit == "silence")


def page(study, path="/api/studies/{}"):
    request = {"PATH_INFO": path.format(study._study_id)}
    setup_testing_defaults(request)
    body = b"".join(create_app(study._storage)(request, lambda *_: None))
    return json.loads(body, parse_constant=pytest.fail)


@pytest.mark.parametrize("seed", seeds(6, 20))
def test_every_function_names_the_same_feasible_trial(seed):
    study, feasible, plain_to_see = random_study(seed)
    summary, detail = summarize(study), page(study)
    (drawn,) = (set(t.customdata) for t in plot_progress(study).data if t.name == "feasible")
    complete = [trial for trial in detail["trials"] if trial["state"] == "Complete"]
    assert drawn == {t["number"] for t in complete if max(t["constraints"], default=0) <= 0}
    observations = Analysis.of(Results(study)).observations
    assert drawn == set(observations.numbers[observations.feasible])
    assert drawn <= feasible and len(drawn) == summary.feasible
    assert drawn == feasible or not plain_to_see

    named = [trial.number for trial in summary.best]
    assert set(named) <= drawn and named == [trial["number"] for trial in detail["best_trials"]]
    if named:
        assert [recommend(study).trial.number] == named
        assert f"Best feasible trial {named[0]}:" in page(study, "/statfilter/{}/answer")["html"]
    else:
        assert summary.noisy or not drawn
        with pytest.raises(ValueError, match="held back"):
            recommend(study)
    DashboardCallback()(study, study.trials[-1])
    saved = "".join(
        value
        for key, value in study._storage.get_study_system_attrs(study._study_id).items()
        if "statfilter-best" in key
    )
    headline = json.loads(saved)["layout"]["annotations"][0]["text"]
    assert (f"Trial {named[0]}:" if named else "None yet") in headline
