from unittest import mock

import numpy as np
import pytest
import torch
from botorch.acquisition import ProbabilityOfImprovement
from botorch.models import KroneckerMultiTaskGP, ModelListGP, SingleTaskGP
from botorch.optim import optimize_acqf

from optuna_statfilter import AcceptanceProbability, Filter
from optuna_statfilter.acquisition.filter import violation
from optuna_statfilter.acquisition.margin import AdaptiveMargin, best_margin
from optuna_statfilter.models import constants
from optuna_statfilter.models.multitask import MultitaskGP
from tests.support.surrogates import layout, uncertain

X = torch.tensor(np.random.default_rng(1).random((12, 1, 2)))


def staircase(k=1, h_max=np.inf):
    h = torch.tensor([0.0, 0.0, 0.15, 0.4, 0.9]).double()
    f = torch.tensor([[0.3, -0.2], [0.35, -0.6], [0.0, 0.1], [-0.3, -0.3], [-0.6, 0.0]]).double()
    return Filter(h, f[:, :k], beta=0.9, gamma=0.2, h_max=h_max)


def draws(model):
    torch.manual_seed(0)
    posterior = model.posterior(X)
    y = getattr(posterior, "distribution", posterior).rsample(torch.Size([40_000]))
    return y[:, :, 0].detach()


def accepted(y, entries, lower=-np.inf):
    k = entries.f.shape[1]
    return entries.accepts(violation(y[..., k:], lower), y[..., :k]).double().mean(dim=0)


def monte_carlo(model, entries, lower=-np.inf):
    return accepted(draws(model), entries, lower)


def stock_data():
    observations = uncertain()[0]
    return torch.tensor(observations.x), torch.tensor(observations.y[:, :3])


@pytest.mark.parametrize("k", [1, 2])
@pytest.mark.parametrize("h_max", [0.0, 0.3, np.inf])
def test_agrees_with_monte_carlo_through_the_filter(k, h_max):
    model, entries = uncertain(k)[2], staircase(k, h_max)
    assert model.correlation[0, 1] < -0.5 < 0.5 < model.correlation[0, 2]
    expected = monte_carlo(model, entries)
    assert ((expected > 0.02) & (expected < 0.98)).sum() >= 4
    found = AcceptanceProbability(model, entries, draws=1024)(X).exp()
    torch.testing.assert_close(found, expected, atol=0.012, rtol=0)


def test_agrees_with_monte_carlo_in_a_band():
    model, entries = uncertain()[2], staircase(h_max=0.3)
    model.lower[1] = -0.2
    expected = monte_carlo(model, entries, model.lower[1:])
    found = AcceptanceProbability(model, entries, draws=1024)(X).exp()
    torch.testing.assert_close(found, expected, atol=0.012, rtol=0)


@pytest.mark.parametrize(
    "build",
    [
        SingleTaskGP,
        KroneckerMultiTaskGP,
        lambda x, y: ModelListGP(*(SingleTaskGP(x, column) for column in y.split(1, dim=1))),
    ],
)
def test_works_on_other_botorch_models(build):
    torch.manual_seed(0)
    model = build(*stock_data()).eval()
    found = AcceptanceProbability(model, staircase(), draws=1024)(X).exp()
    torch.testing.assert_close(found, monte_carlo(model, staircase()), atol=0.012, rtol=0)


def test_unconstrained_acceptance_is_probability_of_improvement():
    x, y = stock_data()
    model = SingleTaskGP(x, y[:, :1]).eval()
    incumbent = Filter(h=torch.zeros(1), f=torch.tensor([[0.25]]))
    exact = ProbabilityOfImprovement(model, 0.25, maximize=False)(X)
    torch.testing.assert_close(AcceptanceProbability(model, incumbent)(X).exp(), exact)


@pytest.mark.parametrize("k", [1, 2])
@pytest.mark.parametrize("h_max", [0.0, 0.3, np.inf])
def test_gradient_agrees_with_finite_differences(k, h_max):
    acquisition = AcceptanceProbability(uncertain(k)[2], staircase(k, h_max))
    assert torch.autograd.gradcheck(acquisition, X[:4].clone().requires_grad_(), atol=1e-4)


@pytest.mark.parametrize("ours", [True, False])
def test_optimize_acqf_beats_a_random_search(ours):
    torch.manual_seed(0)
    model = uncertain()[2] if ours else SingleTaskGP(*stock_data()).eval()
    acquisition = AcceptanceProbability(
        model, Filter(staircase().h, staircase().f - 0.5, h_max=0.3)
    )
    bounds = torch.tensor([[0.0, 0.0], [1.0, 1.0]]).double()
    _, best = optimize_acqf(
        acquisition, bounds, 1, 8, raw_samples=128, retry_on_optimization_warning=False
    )
    assert best >= acquisition(torch.rand(500, 1, 2).double()).max() - 1e-3


def test_hopeless_points_are_still_ranked():
    values = AcceptanceProbability(
        uncertain()[2], Filter(torch.zeros(1), torch.tensor([[-30.0]]), h_max=0)
    )(X)
    assert values.isfinite().all() and values.max() < -100 and len(values.unique()) == len(X)


@pytest.mark.parametrize("h_max", [0.0, 0.3, np.inf])
def test_the_adaptive_score_is_a_gain_times_a_real_filters_acceptance(h_max):
    observations, _, model = uncertain()
    entries = staircase(h_max=h_max)
    acquisition = AdaptiveMargin(model, entries, observations.y)
    acquisition.draws = 1024
    targets = acquisition.target(model.predict(X))[0][0]
    tightened = [entries.add(entries.h[0], target) for target in targets]
    expected = torch.stack(list(map(accepted, draws(model).unbind(dim=1), tightened)))
    assert expected.max() > 0.1
    found = acquisition(X).exp() / (0.3 - targets[:, 0])
    torch.testing.assert_close(found, expected, atol=0.012, rtol=0)


def test_with_several_objectives_it_demands_only_what_the_filter_accepts():
    observations, _, model = uncertain(2)
    entries = staircase(2, h_max=0.0)
    targets = AdaptiveMargin(model, entries, observations.y).target(model.predict(X))[0]
    assert entries.accepts(torch.zeros(1, len(X)), targets).all()


def test_the_margin_is_nearly_the_best_one():
    z, t = torch.linspace(-6, 30, 73).double(), torch.linspace(1e-3, 30, 30_000).double()[:, None]
    best = (t * torch.special.ndtr(z - t)).amax(dim=0)
    assert (best_margin(z) * torch.special.ndtr(z - best_margin(z)) > 0.88 * best).all()


STOCK = [
    SingleTaskGP,
    KroneckerMultiTaskGP,
    lambda x, y: ModelListGP(*(SingleTaskGP(x, column) for column in y.split(1, dim=1))),
]


@pytest.mark.parametrize("build", [*STOCK, lambda *_: uncertain()[2]])
def test_pending_points_repel_and_a_sequential_batch_spreads_out(build):
    torch.manual_seed(0)
    acquisition = AcceptanceProbability(build(*stock_data()).eval(), staircase(h_max=0.3))
    best = X[acquisition(X).argmax()]
    before = acquisition(best)
    acquisition.set_X_pending(best)
    assert acquisition(best) < min(before - 0.3, np.log(0.51))
    acquisition.set_X_pending(None)
    bounds = torch.tensor([[0.0, 0.0], [1.0, 1.0]]).double()
    options = {
        "sequential": True,
        "retry_on_optimization_warning": False,
        "options": {"maxiter": 5},
    }
    batch, _ = optimize_acqf(acquisition, bounds, 2, 2, 16, **options)
    assert torch.dist(*batch) > 0.005 and acquisition(best) == before


@pytest.mark.parametrize("build", STOCK)
def test_the_gradient_is_right_on_other_botorch_models(build):
    torch.manual_seed(0)
    acquisition = AcceptanceProbability(build(*stock_data()).eval(), staircase())
    assert torch.autograd.gradcheck(acquisition, X[:4].clone().requires_grad_(), atol=1e-4)


def test_a_batched_model_gives_each_members_value():
    x, y = stock_data()
    both = AcceptanceProbability(
        SingleTaskGP(x.expand(2, -1, -1), torch.stack([y, -y])), staircase()
    )
    each = [AcceptanceProbability(SingleTaskGP(x, values), staircase())(X) for values in (y, -y)]
    torch.testing.assert_close(both(X[:, None]), torch.stack(each, dim=1))


def test_a_new_filter_takes_effect():
    acquisition = AcceptanceProbability(model := uncertain()[2], staircase())
    before, acquisition.filter = acquisition(X), staircase(h_max=0.0)
    assert torch.equal(acquisition(X), AcceptanceProbability(model, acquisition.filter)(X))
    assert (acquisition(X) < before).all()


def test_caution_is_a_power_of_the_chance_of_meeting_the_constraints():
    observations, theta, _ = uncertain()
    with mock.patch.object(constants, "COUPLING_EVIDENCE", np.inf):
        model = MultitaskGP(observations, layout(observations), theta)
    entries = staircase(h_max=0.0)
    careful, bold = (AdaptiveMargin(model, entries, observations.y, c) for c in (1, 0.5))
    feasible = AcceptanceProbability(model, Filter(entries.h[:0], entries.f[:0], h_max=0.0))(X)
    assert feasible.min() < -0.5
    torch.testing.assert_close(bold(X), careful(X) - feasible / 2)
    torch.testing.assert_close(*(a.probability(model.predict(X)) for a in (bold, careful)))


def test_direct_restoration_demands_feasibility_itself():
    observations, _, model = uncertain()
    entries = Filter(torch.tensor([5.0]).double(), torch.zeros(1, 1).double(), h_max=5.0)
    stepwise, direct = (
        AdaptiveMargin(model, entries, observations.y, direct=d).probability(model.predict(X))
        for d in (False, True)
    )
    feasible = monte_carlo(model, Filter(entries.h[:0], entries.f[:0], h_max=0.0))
    torch.testing.assert_close(direct, feasible, atol=0.05, rtol=0)
    assert (stepwise > direct + 0.2).any()
