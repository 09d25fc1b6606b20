"""Noise, roughness and replicates in the model, and what the filter is given under them."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from optuna_statfilter.acquisition.assurance import after_measuring, assured_values
from optuna_statfilter.acquisition.constants import ASSURED_SDS
from optuna_statfilter.models.adapter import BoTorchSurrogate
from optuna_statfilter.models.noise import Noise
from optuna_statfilter.models.repeatability import resolution
from tests.support.surrogates import fitted, observe


def scattered(seed=0, n=40, sd=0.1):
    rng = np.random.default_rng(seed)
    x = rng.random((n, 2))
    return x, x.sum(axis=1) + rng.normal(0, sd, n), 0.6 - x[:, 0] + rng.normal(0, sd, n)


def noise_of(data):
    return Noise.of(data, fitted(data), 1e-4)


def in_units(model, warped_sd, prediction):
    return (warped_sd / model.warp.slope(prediction.median()))[0].numpy()


def test_noise_that_grows_along_a_parameter_is_learned():
    rng = np.random.default_rng(0)
    x, ends = rng.random((80, 2)), torch.tensor([[0.1, 0.5], [0.9, 0.5]])
    model = fitted(observe(x, x[:, 1] + rng.normal(0, 0.01 * 30 ** x[:, 0])))
    found = in_units(model, model.scatter(ends), model.predict(ends))[:, 0]
    assert np.abs(np.log(found / (0.01 * 30 ** ends[:, 0].numpy()))).max() < 0.6


@pytest.mark.parametrize("seed", range(3))
def test_one_replicate_tells_noise_from_roughness_for_each_output(seed):
    x, f, c = scattered(seed)
    before = noise_of(observe(x, f, c))
    assert (before.chance > 0.5).all() and not before.certain.any()
    after = noise_of(observe(np.vstack([x, x[0]]), np.append(f, f[0] + 0.1), np.append(c, c[0])))
    assert after.chance.tolist() == [1, 0] and after.in_trials.any(axis=0).tolist() == [True, False]


def test_a_replicate_that_agrees_after_coarse_rounding_proves_nothing():
    x, f, c = scattered()
    x, f, c = (np.concatenate([v, v[:1]]) for v in (x, f, c.round(1)))
    assert noise_of(observe(x, f, c)).chance[1] > 0.5


def test_the_resolution_is_the_step_even_if_no_two_values_are_one_step_apart():
    assert resolution(0.7 + np.array([0, 3, 8, 14, 14, 90]) * 0.01) == pytest.approx(0.01)
    values = np.sort(np.random.default_rng(0).random(20))
    assert resolution(values) < np.diff(values).min() / 30


def test_declared_errors_leave_the_rest_of_the_scatter_to_roughness():
    x, f, _ = scattered(n=60)
    data = observe(x, f)
    sds = {}
    for declared in (0.01, 0.1):
        noise = noise_of(replace(data, sd=np.full((60, 1), declared)))
        truth = noise.at_trials
        sds[declared] = np.median(in_units(noise.model, truth.sd, truth))
        shrunk = np.abs(truth.median().numpy()[:, 0] - f).mean()
        assert shrunk < 0.003 if declared == 0.01 else shrunk > 0.04
    assert sds[0.01] == pytest.approx(0.01, rel=0.1) and sds[0.1] < 0.06


def test_replicates_with_declared_errors_share_one_true_value():
    x, f, _ = scattered()
    data = observe(np.vstack([x, x[:1]]), np.append(f, f[0] + 0.04))
    truth = noise_of(replace(data, sd=np.full((41, 1), 0.03))).at_trials
    assert truth.mean[0, 0] == pytest.approx(truth.mean[0, -1]) and truth.sd[0, 0] < truth.sd[0, 1]


@pytest.mark.parametrize("outcomes", [2, 3])
def test_many_games_at_one_setting_leave_the_other_settings_in_doubt(outcomes):
    x = np.append([0.2, 0.5, 0.77], np.ones(48))[:, None]
    lost = np.append(np.ones(3), np.arange(48) % outcomes / (outcomes - 1))
    noise = noise_of(observe(x, lost))
    prediction = noise.model.predict(torch.tensor([[0.65], [1.0]], dtype=torch.float64))
    untried, tried = prediction.warp.inverse(prediction.mean - 2 * prediction.sd).flatten()
    assert noise.share[0] == 1 and prediction.median()[1] == pytest.approx(0.5, abs=0.03)
    assert untried < tried - 0.1


def test_the_forecast_for_the_filter_is_what_conditioning_on_a_trial_gives():
    noise, x = noise_of(observe(*scattered(n=15))), torch.tensor([[0.5, 0.9]], dtype=torch.float64)
    before = noise.model.predict(x)
    forecast, surprised = (
        after_measuring(before, x, noise),
        noise.model.fantasise(x, 1.0).predict(x),
    )
    torch.testing.assert_close(forecast.sd[..., 0], before.sd[..., 0])
    torch.testing.assert_close(forecast.sd[..., 1], (surprised.mean - before.mean)[..., 1])
    margin = ASSURED_SDS * surprised.sd * torch.tensor([0, 1])
    torch.testing.assert_close(forecast.mean, before.mean + margin)


@pytest.mark.parametrize("lower", [-np.inf, -0.3])
def test_the_filter_counts_as_feasible_only_trials_well_inside_a_noisy_limit(lower):
    x, f, c = scattered(n=80, sd=0.05)
    data = observe(x, f, c)
    data = replace(data, outputs=(data.outputs[0], replace(data.outputs[1], lower=lower)))

    def met(values):
        return (values <= 0) & (values >= lower)

    assured, truly = met(assured_values(noise_of(data))[:, 1]), met(0.6 - x[:, 0])
    assert (met(c) & ~truly).any() and assured.sum() > truly.sum() / 2
    assert not (assured & ~(truly & met(c))).any()


def test_a_users_model_takes_a_pending_surprise_as_it_would_the_observation():
    from botorch.models import SingleTaskGP

    x, f, _ = map(torch.from_numpy, scattered(n=6))
    model, new = BoTorchSurrogate(SingleTaskGP(x, f[:, None]).eval()), x.new_tensor([[0.1, 0.9]])
    before, after = model.predict(new), model.fantasise(new, 0.7).predict(new)
    torch.testing.assert_close(after.mean, before.mean + 0.7 * before.sd, rtol=1e-4, atol=1e-4)
