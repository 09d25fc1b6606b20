import pickle
from dataclasses import replace

import gpytorch
import numpy as np
import pytest
import torch
from botorch.acquisition import GenericMCObjective, qLogExpectedImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from optuna.distributions import CategoricalDistribution, FloatDistribution
from scipy.linalg import block_diag
from scipy.special import softmax
from scipy.stats import multivariate_normal

from optuna_statfilter.models import constants
from optuna_statfilter.models.fitting import fit
from optuna_statfilter.models.hyperparameters import Hyperparameters
from optuna_statfilter.models.kernel import MaternTrendKernel
from optuna_statfilter.models.layout import Layout
from optuna_statfilter.models.learner import Learner
from optuna_statfilter.models.likelihood import MarginalLikelihood
from optuna_statfilter.models.multitask import MultitaskGP
from optuna_statfilter.models.priors import Shape, SkewedStudentT, beliefs, prior, starting_point
from optuna_statfilter.models.signs import Sites, propagate
from optuna_statfilter.models.targets import TrainingData
from optuna_statfilter.problem.domain import Axis, Grid
from optuna_statfilter.problem.observations import Output
from optuna_statfilter.study.space import Space
from tests.support.surrogates import cube, data, fitted, layout, likelihood_at, observe, uncertain

NEW = np.random.default_rng(2).random((3, 2))


@torch.no_grad()
def dense_posterior(observations, theta, model):
    """Condition blockdiag(L) (R x I) blockdiag(L)' on the observed entries, the slow way."""
    evidence = likelihood_at(theta[0], observations)
    n, M = observations.y.shape
    x = torch.from_numpy(np.vstack([observations.x, NEW]))
    noise = torch.nn.functional.pad(evidence.noise, (0, len(NEW)))
    blocks = (model.outputs.kernel(x).to_dense() + torch.diag_embed(noise)).numpy()
    seen = np.pad(np.isfinite(observations.y.T), [(0, 0), (0, len(NEW))])
    y = np.pad(evidence.values.numpy(), [(0, 0), (0, len(NEW))])
    scales = [
        v[s] @ np.linalg.solve(K[np.ix_(s, s)], v[s]) / (s.sum() - 1)
        for K, v, s in zip(blocks, y, seen, strict=True)
    ]
    L = block_diag(*(np.linalg.cholesky(s * K) for s, K in zip(scales, blocks, strict=True)))
    joint = L @ np.kron(model.correlation.numpy(), np.eye(len(x))) @ L.T
    seen = seen.ravel()
    new = (np.arange(n, len(x))[:, None] + len(x) * np.arange(M)).ravel()
    gain = np.linalg.solve(joint[np.ix_(seen, seen)], joint[np.ix_(seen, new)]).T
    return gain @ y.ravel()[seen], joint[np.ix_(new, new)] - gain @ joint[np.ix_(seen, new)]


def test_posterior_is_the_dense_joint_gaussian():
    observations, theta, model = uncertain()
    mean, covariance = dense_posterior(observations, theta, model)
    posterior, marginals = (
        model(torch.from_numpy(NEW)),
        model.predict(torch.from_numpy(NEW)),
    )
    np.testing.assert_allclose(posterior.mean.flatten(), mean, atol=1e-8)
    np.testing.assert_allclose(posterior.covariance_matrix, covariance, atol=1e-6)
    np.testing.assert_allclose(marginals.mean.flatten(), mean, atol=1e-8)
    np.testing.assert_allclose(marginals.sd.flatten() ** 2, covariance.diagonal(), atol=1e-6)


def test_missing_values_borrow_as_in_the_dense_joint_gaussian(monkeypatch):
    monkeypatch.setattr(constants, "COUPLING_EVIDENCE", -np.inf)
    full, theta, _ = uncertain(n=16)
    observations = observe(full.x, full.y[:, 0], np.where(np.arange(16) < 11, full.y[:, 1], np.nan))
    model = MultitaskGP(observations, layout(observations), theta[:, :2])
    assert model.correlation[0, 1] < -0.5
    mean, covariance = dense_posterior(observations, theta[:, :2], model)
    marginals = model.predict(torch.from_numpy(NEW))
    np.testing.assert_allclose(marginals.mean.flatten(), mean, atol=1e-5)
    np.testing.assert_allclose(marginals.sd.flatten() ** 2, covariance.diagonal(), atol=1e-5)


def test_the_matern_term_is_gpytorchs():
    kernel = MaternTrendKernel(cube(2), starting_point(Shape(2), 0)[None])
    kernel.initialize(trend=-60.0, ard_offset=torch.tensor([[0.3, -0.6]]))
    reference = gpytorch.kernels.MaternKernel(2.5, ard_num_dims=2).double()
    reference.lengthscale = (kernel.log_lengthscale + kernel.ard_offset).exp()
    x = torch.from_numpy(NEW)
    torch.testing.assert_close(
        kernel(x).to_dense()[0] - 1, reference(x).to_dense(), atol=1e-6, rtol=0
    )


def test_the_kernel_is_the_formula_in_its_docstring():
    theta = uncertain()[1][0, :1]
    length, offset, warp, trend = (
        theta[0, beliefs(Shape(2)).slices[name]] for name in MaternTrendKernel.NAMES[:4]
    )
    u, v = np.log1p(np.expm1(warp) * NEW[:2]) / warp - 0.5
    r = np.sqrt(5) * np.linalg.norm((u - v) / np.exp(length + offset))

    def inner(a, b):
        return 9 * softmax(-2 * offset) @ (a * b)

    waves = [inner(*np.cos(np.pi * h * (np.array([u, v]) + 0.5))) / 9 / h**4 for h in range(1, 7)]
    terms = [
        (1 + r + r * r / 3) * np.exp(-r),
        inner(u, v),
        16 * inner(u * u - 1 / 12, v * v - 1 / 12),
    ]
    expected = 1 + softmax([0, *trend]) @ [*terms, inner(u, v) ** 2, sum(waves)]
    kernel = MaternTrendKernel(cube(2), theta)
    assert kernel(torch.from_numpy(NEW)).to_dense()[0, 0, 1].item() == pytest.approx(expected, 1e-5)


def test_only_a_plain_float_has_its_ends_stretched():
    kinds = Layout(Grid([Axis(0, 1), Axis(1, 9, log=True), Axis(0, 999, 1)]))
    kernel = MaternTrendKernel(kinds, starting_point(kinds.shape, None)[None])
    kernel.initialize(trend=-60.0)

    def unlikeness(axis, start):
        x = torch.full((2, 3), 0.5).double()
        x[:, axis] = torch.tensor([start, start + 0.02])
        return 2 - kernel(x).to_dense()[0, 0, 1].item()

    ratios = [unlikeness(axis, 0.98) / unlikeness(axis, 0.49) for axis in range(3)]
    assert ratios[0] > 10 and ratios[1:] == pytest.approx([1, 1], rel=1e-3)


def test_parameters_with_the_same_choices_share_what_each_choice_costs():
    space = Space({f"layer {i}": CategoricalDistribution(list("abcde")) for i in range(8)})
    chosen = np.random.default_rng(0).integers(5, size=(40, 8))
    x, cost = space.grid.to_unit(chosen), np.array([0, 0.1, 1, 9, 3])[chosen].sum(axis=1)
    # Twelve trials could not tell forty separate effects.
    model = Learner().point_estimate(observe(x[:12], cost[:12]), Layout(space.grid), 12)
    found = model.posterior(torch.from_numpy(x[12:, None])).mean.flatten().numpy()
    assert np.abs(found - cost[12:]).mean() < 0.1 * cost.std()


def test_the_kernel_trains_in_a_stock_botorch_model():
    rng = np.random.default_rng(0)
    x, test = torch.tensor(rng.random((20, 2))), torch.tensor(NEW)
    kernel = MaternTrendKernel(cube(2), starting_point(Shape(2), 0)[None])
    model = SingleTaskGP(x[None], (5 * x[None, :, :1]).sin(), covar_module=kernel)
    fit_gpytorch_mll(gpytorch.ExactMarginalLogLikelihood(model.likelihood, model))
    assert kernel.ard_offset[0, 1] > kernel.ard_offset[0, 0] + 1
    torch.testing.assert_close(
        model.posterior(test).mean[0], (5 * test[:, :1]).sin(), atol=0.05, rtol=0
    )


def test_categories_have_no_order():
    kernel = MaternTrendKernel(
        Layout(Grid([Axis(0, 3, 1, categorical=True)])),
        starting_point(Shape(1, (False,) * 4), 0)[None],
    )
    covariance = kernel(torch.tensor([[0.1], [0.4], [0.6], [0.9]]).double()).to_dense()
    assert len(covariance.round(decimals=10).unique()) == 2


@pytest.mark.parametrize("effect, ordered", [(np.arange(6.0), True), ([0, 3, 1, 5, 0, 4], False)])
def test_numbers_listed_as_categories_use_their_order_where_the_trials_agree(effect, ordered):
    space = Space(
        {"n": CategoricalDistribution([64, 8, 256, 16, 128, 32]), "x": FloatDistribution(0, 1)}
    )
    rank, rng = np.array([3, 0, 5, 1, 4, 2]), np.random.default_rng(0)
    chosen, x = np.tile(np.arange(1, 6), 4), rng.random(20)
    points = space.grid.to_unit(np.column_stack([chosen, x]))
    observations = observe(points, np.array(effect)[rank[chosen]] + x)
    kinds = Layout(space.grid)
    model = Learner().point_estimate(observations, kinds, 20)
    # The first choice was never tried, and only an order can tell its value.
    asked = np.arange(0 if ordered else 1, 6)
    x = torch.from_numpy(space.grid.to_unit(np.column_stack([asked, np.full(len(asked), 0.5)])))
    expected = np.array(effect)[rank[asked]] + 0.5
    np.testing.assert_allclose(model.posterior(x[:, None]).mean.flatten(), expected, atol=0.4)


def test_each_output_chooses_between_the_stiff_prior_and_the_flexible_one():
    rng = np.random.default_rng(1)
    x = rng.random((20, 6))
    rough = np.sqrt(np.abs(x - 0.4)).sum(axis=1) + rng.normal(0, 0.1, 20)
    kinds = Layout(Grid([Axis(0, 1000, 1)] * 6))
    theta = fit(TrainingData.of(observe(x, rough, x[:, 0] + 2 * x[:, 1] - 1), kinds))[0]
    assert prior(kinds.shape).is_stiff(theta).tolist() == [True, False]


def test_the_stiff_prior_gains_odds_with_the_trials_only_beside_discrete_parameters():
    def log_odds(stepped):
        priors = [prior(Shape(5, stepped=stepped), n) for n in counts]
        each = priors[0].component_distribution
        heights = [
            p.mixture_distribution.logits + each.log_prob(each.base_dist.loc) for p in priors
        ]
        return [float(stiff - flexible) for flexible, stiff in heights]

    counts = 0, 12, 32, 44, 500
    assert log_odds(True) == pytest.approx([0, 0, 10, 16, 16], abs=1e-9)
    assert log_odds(False) == pytest.approx([-5.2] * 5)


def test_the_skewed_density_integrates_to_one_and_agrees_with_its_samples():
    density = SkewedStudentT(*torch.tensor([1.0, 0.5, 6.0, 2.5], dtype=torch.float64))
    grid = torch.linspace(-40, 40, 8001, dtype=torch.float64)
    cdf = torch.cumulative_trapezoid(density.log_prob(grid).exp(), grid).numpy()
    assert cdf[-1] == pytest.approx(1, abs=1e-5)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        quantiles = np.quantile(density.sample((20_000,)), [0.1, 0.5, 0.9])
    assert np.interp(quantiles, grid[1:], cdf) == pytest.approx([0.1, 0.5, 0.9], abs=0.01)


def test_a_state_dict_carries_the_fit_to_another_model():
    observations, _, blank = uncertain()
    model, x = fitted(observations), torch.from_numpy(NEW)
    assert not torch.allclose(blank.posterior(x).mean, model.posterior(x).mean, atol=0.01)
    blank.load_state_dict(pickle.loads(pickle.dumps(model)).state_dict())
    torch.testing.assert_close(blank.posterior(x).mean, model.posterior(x).mean)
    torch.testing.assert_close(blank.posterior(x).variance, model.posterior(x).variance)


def test_the_registered_priors_are_those_of_the_fit():
    _, theta, model = uncertain()
    terms = [p.log_prob(closure(module)).sum() for _, module, p, closure, _ in model.named_priors()]
    assert theta.size == sum(parameter.numel() for parameter in model.parameters())
    torch.testing.assert_close(sum(terms), prior(Shape(2)).log_prob(torch.from_numpy(theta)).sum())


def test_botorchs_constrained_expected_improvement_works_in_the_users_units():
    x = np.random.default_rng(0).random((20, 2))
    score, excess = 500 - np.exp(8 * np.square(x - 0.3).sum(axis=1)), 40 * (0.8 - x.sum(axis=1))
    outputs = Output("score", scale=-7.0, offset=490.0), Output("excess", scale=3.0)
    model = fitted(replace(observe(x, (490 - score) / 7, excess / 3), outputs=outputs))
    posterior = model.posterior(torch.from_numpy(x[:, None]))
    np.testing.assert_allclose(posterior.mean[:, 0], np.column_stack([score, excess]), 1e-3, 0.05)
    torch.manual_seed(0)
    acquisition = qLogExpectedImprovement(
        model,
        best_f=score[excess <= 0].max(),
        objective=GenericMCObjective(lambda y, X: y[..., 0]),
        constraints=[lambda y: y[..., 1]],
    )
    bounds = torch.tensor([[0.0, 0.0], [1.0, 1.0]]).double()
    point, _ = optimize_acqf(acquisition, bounds, 1, 4, 128, retry_on_optimization_warning=False)
    np.testing.assert_allclose(point, [[0.4, 0.4]], atol=0.02)


def test_likelihood_gradient_agrees_with_finite_differences():
    observations, theta, _ = uncertain()
    observations.y[:3, 1], observations.y[4, 2] = -np.inf, np.nan
    with torch.no_grad():
        sites = likelihood_at(theta[0], observations).sites()
        steps = 1e-6 * np.eye(theta.shape[-1])
        up, down = (
            torch.stack(
                [likelihood_at(theta[0] + s, observations).log_likelihood(sites) for s in signed]
            )
            for signed in (steps, -steps)
        )
    parameters = (module := Hyperparameters(layout(observations), theta[0])).assign(theta[0])
    total = MarginalLikelihood(module, data(observations)).log_likelihood(sites).sum()
    gradient = torch.cat(torch.autograd.grad(total, parameters, materialize_grads=True), dim=1)
    torch.testing.assert_close(gradient, (up - down).T / 2e-6, atol=1e-3, rtol=1e-3)


def test_unrelated_outputs_are_not_coupled():
    coupled = 0
    for rng in map(np.random.default_rng, range(10)):
        x = rng.random((20, 3))
        columns = np.sin(x @ rng.normal(0, 4, (3, 3)) + rng.uniform(0, 6, 3)).T
        coupled += (fitted(observe(x, *columns)).correlation.triu(1) != 0).sum()
    assert coupled <= 1


def test_a_rarely_measured_output_borrows_from_a_correlated_one():
    ratios = []
    for rng in map(np.random.default_rng, range(5)):
        x = rng.random((40, 2))
        proxy = np.sin(7 * x[:, 0]) * np.cos(5 * x[:, 1])
        costly = proxy + 0.1 * x[:, 0]
        sparse = np.where(np.arange(40) % 4, np.nan, costly)
        coupled, alone = (
            (
                fitted(observe(x, other, sparse))
                .predict(torch.from_numpy(x))
                .median()[:, 1]
                .numpy()
                - costly
            ).std()
            for other in (proxy, x[:, 0])
        )
        ratios.append(coupled / alone)
    assert np.median(ratios) < 0.6


@pytest.mark.parametrize("sign", [-1, 1])
def test_learns_a_correlation_of_either_sign(sign):
    x = np.random.default_rng(0).random((25, 2))
    f = np.sin(6 * x[:, 0]) + np.cos(5 * x[:, 0] * x[:, 1])
    assert sign * fitted(observe(x, f, sign * f)).correlation[0, 1] > 0.95


def test_each_output_has_its_own_kernel_and_warp():
    rng = np.random.default_rng(0)
    x, test = rng.random((30, 2)), rng.uniform(0.1, 0.9, (50, 2))

    def outputs(x):
        return np.sin(9 * x[:, 0]), np.exp(12 * x[:, 1] - 3 * x[:, 0]) - 5

    found = fitted(observe(x, *outputs(x))).predict(torch.from_numpy(test)).median().numpy()
    np.testing.assert_allclose(found[:, 0], outputs(test)[0], atol=0.02)
    np.testing.assert_allclose(found[:, 1] + 5, outputs(test)[1] + 5, rtol=0.1, atol=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_warps_rise_and_invert(seed):
    rng = np.random.default_rng(seed)
    observations = observe(rng.random((9, 1)), rng.standard_cauchy(9))
    warp = data(observations).targets.warped(torch.tensor(rng.uniform(0, 9, (1, 2))))[0]
    y = torch.linspace(-30, 30, 200).double()[None]
    assert (warp.forward(y).diff() > 0).all()
    torch.testing.assert_close(warp.inverse(warp.forward(y)), y)


def test_signs_agree_with_rejection_sampling():
    x, sign = np.linspace(0, 1, 5), np.array([-1.0, -1, -1, 1, 1])
    prior = np.exp(-8 * (x[:, None] - x) ** 2) + 0.01 * np.eye(5)
    draws = multivariate_normal(cov=prior, seed=0).rvs(400_000)
    kept = draws[(draws * sign > 0).all(axis=1)]
    K, s = torch.tensor(prior)[None], torch.tensor(sign)[None]
    sites = propagate(K, 0 * s, s, Sites.initial(0 * s, s))
    noisy, pseudo = prior + np.diag(sites.variance[0]), sites.mean[0].numpy()
    np.testing.assert_allclose(prior @ np.linalg.solve(noisy, pseudo), kept.mean(axis=0), atol=0.04)
    evidence = multivariate_normal(cov=noisy).logpdf(pseudo) + 2.5 * np.log(2 * np.pi)
    assert evidence + float(sites.log_normaliser) == pytest.approx(
        np.log(len(kept) / len(draws)), abs=0.05
    )


def test_fantasising_a_point_removes_its_doubt_and_keeps_the_mean():
    model, x = uncertain()[2], torch.from_numpy(NEW)
    before, after = model.predict(x), model.fantasise(x[:1]).predict(x)
    torch.testing.assert_close(after.mean, before.mean)
    assert (after.sd[0, 0] < 0.1 * before.sd[0, 0]).all() and (after.sd <= before.sd + 1e-12).all()


def test_the_posterior_at_coincident_points_is_one_variable():
    observations, _, model = uncertain()
    for point in (*observations.x, *NEW):
        covariance = model(torch.from_numpy(np.array([point, point]))).covariance_matrix
        torch.testing.assert_close(covariance[:4, :4], covariance[:4, 4:], atol=1e-6, rtol=0)
