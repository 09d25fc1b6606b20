"""Random mixtures of everything that a study can do, which must never trouble the sampler."""

import json
import warnings

import numpy as np
import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from optuna_statfilter import StatFilterSampler, recommend, summarize, visualization
from tests.support.studies import seeds

DISTRIBUTIONS = [
    FloatDistribution(-3, 5),
    FloatDistribution(1e-9, 1e3, log=True),
    FloatDistribution(1e9, 1e9 + 1),
    FloatDistribution(0, 1, step=0.25),
    IntDistribution(0, 1),
    IntDistribution(1, 10**12, log=True),
    IntDistribution(7, 7),
    CategoricalDistribution(["a", None, 2.5]),
    CategoricalDistribution(list(range(30))),
]
REPORTS = [
    lambda v: v,
    lambda v: max(v, 0),
    lambda v: float(v > 0),
    lambda v: np.inf if v > 0 else v,
    lambda v: -np.inf if v < 0 else 1e12,
    lambda v: np.expm1(25 * v),
    lambda v: 1e300 * v,
    lambda v: round(3 * v),
    lambda v: 0.0,
    lambda v: abs(v) + 1,
]


def random_study(seed):
    rng = np.random.default_rng(seed)
    space = {f"p{i}": rng.choice(DISTRIBUTIONS) for i in range(rng.integers(1, 6))}
    k, m, workers = rng.choice([1, 1, 2]), rng.integers(4), rng.choice([1, 1, 4])
    reports, phases = rng.choice(REPORTS, k + m), rng.uniform(0, 6, (k + m, len(space)))
    failing, missing, noise = rng.choice([0, 0, 0.2, 0.8], 3)
    branching, banded = rng.random(2) < 0.3
    sampler = StatFilterSampler(seed=seed, strategy="published" if seed % 5 == 4 else "adaptive")
    study = optuna.create_study(
        directions=rng.choice(["minimize", "maximize"], k).tolist(), sampler=sampler
    )
    running = []
    for _ in range(24):
        trial, u = study.ask(), np.zeros(len(space))
        for i, (name, distribution) in enumerate(space.items()):
            if not (branching and i > 1 and u[0] > 0.5):
                value = distribution.to_internal_repr(trial._suggest(name, distribution))
                assert distribution._contains(value)
                u[i] = np.log1p(abs(value) % 1e9) % 1.3
        smooth = np.sin(3 * u + phases).mean(axis=1) + noise * rng.normal(0, 0.2, k + m)
        values = [report(v) for report, v in zip(reports, smooth, strict=True)]
        for j, value in enumerate(values[k:] + [smooth[0] - 0.01, -smooth[0]] * int(banded)):
            if rng.random() >= missing:
                trial.set_constraint(f"c{j}", value)
        if k == 1:
            trial.report(values[0], 0)
        running.append((trial, values[:k]))
        if len(running) == workers:
            trial, values = running.pop(0)
            if rng.random() < failing:
                study.tell(trial, state=[TrialState.FAIL, TrialState.PRUNED][rng.integers(2)])
            else:
                study.tell(trial, values)
    return study


@pytest.mark.parametrize("seed", seeds(6, 25))
def test_no_error_and_no_warning(seed, logged):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        study = random_study(seed)
        summary = summarize(study)
        json.dumps(summary.to_dict(), allow_nan=False)
        for plot in visualization.__all__:
            getattr(visualization, plot)(study)
        if summary.best and len(study.directions) == 1:
            assert recommend(study, 0.01).trial.state == TrialState.COMPLETE
    assert not [message for message in logged if "model failed" in message]
