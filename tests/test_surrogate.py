import gpytorch
import numpy as np
import pytest
import torch
from botorch.models.model import Model
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal

from models import data, fitted, layout, observe, uncertain
from optuna_statfilter.models.hyperparameters import Hyperparameters, starting_point
from optuna_statfilter.models.kernel import Kernel, Layout
from optuna_statfilter.models.likelihood import MarginalLikelihood
from optuna_statfilter.models.multitask import MultitaskGP
from optuna_statfilter.models.signs import Sites, propagate

NEW = np.random.default_rng(2).random((3, 2))


def dense_posterior(observations, theta, model):
    """Condition blockdiag(L) (R x I) blockdiag(L)' on the observed entries, the slow way."""
    evidence = MarginalLikelihood(torch.from_numpy(theta[0]), *data(observations))
    n, M = observations.y.shape
    x = torch.from_numpy(np.vstack([observations.x, NEW]))
    embedding = evidence.kernel.embed(layout(observations).inputs(x))
    noise = torch.nn.functional.pad(evidence.noise, (0, len(NEW)))
    blocks = (evidence.kernel(embedding, embedding) + torch.diag_embed(noise)).numpy()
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
    assert isinstance(model, Model) and isinstance(model, gpytorch.models.GP)
    mean, covariance = dense_posterior(observations, theta, model)
    posterior, marginals = (
        model.posterior(torch.from_numpy(NEW)),
        model.predict(torch.from_numpy(NEW)),
    )
    np.testing.assert_allclose(posterior.mean.flatten(), mean, atol=1e-8)
    np.testing.assert_allclose(posterior.distribution.covariance_matrix, covariance, atol=1e-6)
    np.testing.assert_allclose(marginals.mean.flatten(), mean, atol=1e-8)
    np.testing.assert_allclose(marginals.sd.flatten() ** 2, covariance.diagonal(), atol=1e-6)


def test_missing_values_borrow_as_in_the_dense_joint_gaussian():
    full, theta, _ = uncertain(n=16)
    observations = observe(full.x, full.y[:, 0], np.where(np.arange(16) < 11, full.y[:, 1], np.nan))
    model = MultitaskGP(observations, layout(observations), theta[:, :2])
    mean, covariance = dense_posterior(observations, theta[:, :2], model)
    marginals = model.predict(torch.from_numpy(NEW))
    np.testing.assert_allclose(marginals.mean.flatten(), mean, atol=1e-5)
    np.testing.assert_allclose(marginals.sd.flatten() ** 2, covariance.diagonal(), atol=1e-5)


def test_the_matern_term_is_gpytorchs():
    theta = torch.from_numpy(starting_point(2, 0))[None]
    views = Hyperparameters.of(theta)
    views.trend[:], views.ard_offset[:] = -60.0, torch.tensor([0.3, -0.6])
    reference = gpytorch.kernels.MaternKernel(2.5, ard_num_dims=2).double()
    reference.lengthscale = (views.lengthscale + views.ard_offset).exp()
    x, space = torch.from_numpy(NEW), Layout(np.zeros(2, dtype=int))
    kernel = Kernel(space, views)
    embedding = kernel.embed(space.inputs(x))
    torch.testing.assert_close(
        kernel(embedding, embedding)[0] - 1, reference(x).to_dense(), atol=1e-6, rtol=0
    )


def test_categories_have_no_order():
    space = Layout(np.array([4]))
    kernel = Kernel(space, Hyperparameters.of(torch.from_numpy(starting_point(1, 0))[None]))
    embedding = kernel.embed(space.inputs(torch.tensor([[0.1], [0.4], [0.6], [0.9]]).double()))
    assert len(kernel(embedding, embedding).round(decimals=10).unique()) == 2


def test_likelihood_gradient_agrees_with_finite_differences():
    observations, theta, _ = uncertain()
    observations.y[:3, 1], observations.y[4, 2] = -np.inf, np.nan
    leaf, arguments = torch.from_numpy(theta[0]), data(observations)
    sites = MarginalLikelihood(leaf, *arguments).sites()
    assert torch.autograd.gradcheck(
        lambda t: MarginalLikelihood(t, *arguments).log_likelihood(sites),
        leaf.requires_grad_(),
        atol=1e-4,
    )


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


def test_believing_a_point_removes_its_doubt_and_keeps_the_mean():
    model, x = uncertain()[2], torch.from_numpy(NEW)
    before, after = model.predict(x), model.fantasise(x[:1]).predict(x)
    torch.testing.assert_close(after.mean, before.mean)
    assert (after.sd[0, 0] < 0.1 * before.sd[0, 0]).all() and (after.sd <= before.sd + 1e-12).all()


def test_the_posterior_at_coincident_points_is_one_variable():
    observations, _, model = uncertain()
    for point in (*observations.x, *NEW):
        covariance = model.forward(torch.from_numpy(np.array([point, point]))).covariance_matrix
        torch.testing.assert_close(covariance[:4, :4], covariance[:4, 4:], atol=1e-6, rtol=0)
