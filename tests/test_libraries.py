"""Behaviour of Optuna, BoTorch and others that the package has to allow for."""

import json
import sys
import time
import tomllib
from importlib.metadata import version

import numpy as np
import optuna
import pytest
import threadpoolctl
import torch
from botorch.models import SingleTaskGP
from botorch.models.transforms.outcome import Bilog
from linear_operator.utils.cholesky import psd_safe_cholesky
from packaging.requirements import Requirement

from optuna_statfilter import StatFilterSampler, summarize
from optuna_statfilter.study.reading import read
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.space import Space, infer_distributions
from tests.support.real_parts import ROOT, grpc_proxy, need, output_of
from tests.support.studies import (
    ask,
    bowl,
    by_chance,
    objective,
    regret,
    run,
    wall,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore::botorch.exceptions.InputDataWarning", "ignore::optuna.exceptions.ExperimentalWarning"
)


def chained(trial):
    a = trial.suggest_float("z", 0, 1)
    b = trial.suggest_float("y", 0, 1 - a)
    c = trial.suggest_float("x", 0, 1 - a - b)
    first, second = (trial.suggest_categorical(name, [0, 1]) for name in "wv")
    return a + b + c + (trial.suggest_float("u", 0, 1) if first or second else 0)


def assert_parents_are_found(study):
    space = Space(infer_distributions(study.trials))
    domain = read(Results(study), space).domain
    parents = {r.child: r.parents for r in domain.ranges}
    assert [space.names[child] for child in parents] == ["y", "x"]
    assert max(r.error for r in domain.ranges) < 1e-4
    x = np.random.default_rng(0).random((50, 6))
    assert (np.isnan(domain.used(x)[:, 0]) == (x[:, 1:3] < 0.5).all(axis=1)).all()


def test_parents_are_found_through_the_grpc_proxy():
    with grpc_proxy(optuna.storages.InMemoryStorage()) as connect:
        assert_parents_are_found(by_chance(chained, 30, storage=connect()))


@pytest.mark.parametrize("order", ["uvwxyz", "xuzywv", "zyxwvu"])
def test_parents_are_found_in_any_order_of_parameters(order):
    study = optuna.create_study()
    for trial in by_chance(chained, 30).trials:
        trial.params = {name: trial.params[name] for name in order if name in trial.params}
        study.add_trial(trial)
    assert_parents_are_found(study)


def test_constrain_in_distributed_training(tmp_path):
    need("optuna_integration")
    script = """
import json, os, optuna, torch.distributed as dist
from optuna_integration import TorchDistributedTrial
from optuna_statfilter import constrain, summarize

rank = int(os.fork() == 0)
os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if os.uname().sysname == "Darwin" else "lo"
dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=2)
study = optuna.create_study()
for x in (1, 3):
    own = None if rank else study.ask()
    trial = TorchDistributedTrial(own)
    constrain(trial, "size", x, at_most=2), constrain(trial, "size", x, at_least=0)
    trial.suggest_float("x", 0, 1)
    assert trial.constraints == {"size": x - 2}
    rank or study.tell(own, -x)
dist.destroy_process_group()
if not rank:
    assert os.wait()[1] == 0
    print(json.dumps(summarize(study).to_dict()))
"""
    summary = json.loads(output_of(sys.executable, "-c", script, cwd=tmp_path).splitlines()[-1])
    (size,) = summary["constraints"]
    assert (size["value"], size["at_least"], size["at_most"], size["violated"]) == (1, 0, 2, 1)


@pytest.mark.outcome
def test_a_model_whose_posterior_has_no_mean_steers_the_search(logged):
    def bilog(x, y):
        return SingleTaskGP(x, y, outcome_transform=Bilog())

    assert regret(run(n_trials=10, model=bilog)) < 0.01 and not logged


def test_a_fit_that_meets_nan_costs_one_log_line(logged):
    def failing(x, y):
        psd_safe_cholesky(torch.full((2, 2), torch.nan))

    assert len(run(n_trials=4, model=failing).trials) == 4 and "NaN" in logged[0]


def test_a_users_model_sees_only_the_unit_cube_after_a_range_is_narrowed():
    seen = []

    class Watched(SingleTaskGP):
        def posterior(self, X, *args, **kwargs):
            seen.extend([X, self.train_inputs[0]])
            return super().posterior(X, *args, **kwargs)

    def narrowed(trial):
        x, y = trial.suggest_float("x", 0, 0.5), trial.suggest_float("y", 0, 1)
        trial.set_constraint("c", wall(x, y))
        return bowl(x, y)

    study = by_chance(objective, 12)
    study.sampler = StatFilterSampler(seed=0, model=Watched)
    study.optimize(narrowed, n_trials=3)
    assert min(x.min() for x in seen) >= 0 and max(x.max() for x in seen) <= 1


def test_nan_from_constraints_func_is_not_measured_and_never_optunas_best():
    def constraints(trial):
        return [-1.0 if trial.number else np.nan]

    study = run(lambda trial: sum(ask(trial)) + 2 * trial.number, 3, constraints_func=constraints)
    assert study.best_trial.number == 1 and summarize(study).constraints[0].unmeasured == 1


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the zone cannot be set on Windows")
@pytest.mark.outcome
def test_unseeded_workers_in_other_time_zones_share_a_design(tmp_path, monkeypatch):
    design = []
    for zone in ("UTC0", "NPT-5:45", "PST8") * 4:
        monkeypatch.setenv("TZ", zone)
        time.tzset()
        options = {"storage": f"sqlite:///{tmp_path}/s.db", "sampler": StatFilterSampler()}
        design.append(
            ask(optuna.create_study(study_name="s", load_if_exists=True, **options).ask())
        )
    monkeypatch.undo()
    time.tzset()
    assert (np.arange(12) == np.sort(np.floor(np.array(design) * 12), axis=0).T).all()


def required(name):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    return next(r for r in map(Requirement, project["dependencies"]) if r.name == name).specifier


def test_the_required_threadpoolctl_finds_numpys_blas():
    assert "3.4.0" not in required("threadpoolctl")
    assert version("threadpoolctl") in required("threadpoolctl")
    if "openblas" in np.show_config("dicts")["Build Dependencies"]["blas"]["name"]:
        assert any("numpy" in pool["filepath"] for pool in threadpoolctl.threadpool_info())


def test_only_the_major_release_of_optuna_whose_private_names_we_use_is_allowed():
    major = int(optuna.__version__.split(".")[0])
    assert optuna.__version__ in required("optuna") and f"{major + 1}.0" not in required("optuna")
