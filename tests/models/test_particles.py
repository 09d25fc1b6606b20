import numpy as np
import pytest
import torch
from scipy.special import softmax

from optuna_statfilter import StatFilterSampler
from optuna_statfilter.models import likelihood
from optuna_statfilter.models import particles as smc
from optuna_statfilter.models.fitting import fit
from tests.support.studies import (
    ask,
    assert_reaches,
    bowl,
    wall,
)
from tests.support.surrogates import data, observe, prior_draws


def series(n, binary=False):
    rng = np.random.default_rng(0)
    x = rng.random((n, 1))
    y = np.sin(14 * x[:, 0]) + rng.normal(0, 0.2, n)
    return observe(x, np.where(y > 0, np.inf, -np.inf) if binary else y)


def learn(observations, count, first, rng):
    start = data(observations[np.arange(first)])
    particles = smc.scatter(fit(start), count, start, rng)
    for n in range(first + 1, len(observations) + 1):
        particles = smc.update(particles, data(observations[np.arange(n)]), True, rng)
        yield particles


@pytest.mark.parametrize("binary", [False, True])
def test_particles_agree_with_quadrature(binary):
    """The reference weights draws from the prior by their likelihood; signs need fewer."""
    rng, observations = np.random.default_rng(0), series(12 if binary else 7, binary)
    draws = prior_draws(1, 20_000 if binary else 100_000, rng)
    weights = softmax(smc.evaluate(draws[:, None], data(observations)).log_likelihood[:, 0])
    assert 1 / np.square(weights).sum() > 800
    particles = smc.evaluate(prior_draws(1, 4000, rng)[:, None], data(observations[np.arange(3)]))
    particles = particles._replace(log_weight=particles.log_likelihood)
    for n in range(4, len(observations) + 1):
        particles = smc.update(particles, data(observations[np.arange(n)]), True, rng)
    # Moves that did not leave the posterior alone would drift away from it.
    particles = smc.rejuvenate(smc.resample(particles, 1000, rng), data(observations), rng, 40)

    levels = np.array([0.25, 0.5, 0.75])
    quartiles = np.quantile(draws, levels, axis=0, weights=weights, method="inverted_cdf")

    def largest_error(sample):
        return np.abs((sample[:, None] <= quartiles).mean(axis=0) - levels[:, None]).max()

    assert largest_error(particles.theta[:, 0]) < 0.1 < 0.15 < largest_error(draws)


def test_an_updated_factor_equals_a_fresh_one(monkeypatch):
    rng, observations = np.random.default_rng(0), series(30)
    earlier = smc.evaluate(prior_draws(1, 8, rng)[:, None], data(observations[np.arange(28)]))
    fresh = smc.evaluate(earlier.theta, data(observations))
    monkeypatch.setattr(likelihood, "factorise", None)
    grown = smc.evaluate(earlier.theta, data(observations), earlier)
    torch.testing.assert_close(grown.factor, fresh.factor, atol=1e-7, rtol=0)
    np.testing.assert_allclose(grown.log_likelihood, fresh.log_likelihood, rtol=1e-4)


def test_particles_keep_up_with_the_posterior_over_200_updates():
    observations = series(205)
    *_, particles = learn(observations, 16, 5, np.random.default_rng(0))
    mode = smc.evaluate(fit(data(observations))[:1], data(observations)).log_likelihood[0, 0]
    assert np.median(particles.log_likelihood) > mode - 10
    assert len(np.unique(particles.theta[:, 0, 0])) >= 4


@pytest.mark.outcome
def test_the_published_strategy_serves_binary_outputs_and_survives_a_restart():
    def function(trial):
        x, y = ask(trial)
        trial.set_constraint("c", wall(x, y) > 0)
        return bowl(x, y)

    def restarting(trial):
        if trial.number == 10:
            trial.study.sampler = StatFilterSampler(seed=0, strategy="published")
        return function(trial)

    assert_reaches(0.005, restarting, worst=0.03, after=13, strategy="published")
