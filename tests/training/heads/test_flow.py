"""The flow and the heads, against known answers."""

import copy

import pytest
import torch
import torchdiffeq
from torch.distributions import Normal, kl_divergence

from nasion.training.heads.distributions import Flow, Gaussian, Posterior
from nasion.training.heads.flow import ContinuousFlow
from nasion.training.networks import Features


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def bend(flow, gain=1.5):
    """Weights under which the flow is far from affine."""
    for layer in (flow.first, flow.second, flow.third, flow.condition):
        torch.nn.init.normal_(layer.weight, std=gain / layer.in_features**0.5)
    torch.nn.init.normal_(flow.third.bias, std=0.3)
    return flow.double()


def example(steps=16):
    flow = bend(ContinuousFlow(5, 3, 12, steps))
    return flow, torch.randn(4, 5).double(), torch.randn(4, 3).double()


def jacobians(function, z):
    return torch.autograd.functional.jacobian(lambda x: function(x).sum(0), z).transpose(0, 1)


def test_the_trace_is_the_full_jacobians():
    flow, z, c = example()
    full = jacobians(lambda x: flow.velocity(x, 0.3, c), z)
    torch.testing.assert_close(flow.trace(z, 0.3, c), full.diagonal(dim1=1, dim2=2).sum(1))


def test_the_integrated_trace_is_the_log_determinant():
    flow, z, c = example()
    wanted = jacobians(lambda x: flow(x, c), z).logdet()
    assert wanted.abs().max() > 0.1
    torch.testing.assert_close(flow.with_log_determinant(z, c)[1], wanted, atol=1e-4, rtol=0)


def test_the_solver_is_of_fourth_order_and_converges_on_torchdiffeq():
    flow, z, c = example()
    times = z.new_tensor([0, 1])
    truth = torchdiffeq.odeint(
        lambda t, x: flow.velocity(x, t, c), z, times, rtol=1e-11, atol=1e-11
    )
    errors = []
    for flow.steps in (8, 16):
        errors.append((flow(z, c) - truth[-1]).norm())
    assert errors[0] / errors[1] > 12
    assert errors[1] < 1e-4


def test_the_flow_inverts():
    flow, z, c = example()
    moved = flow(z, c)
    assert (moved - z).norm() > 1
    torch.testing.assert_close(flow.inverse(moved, c), z, atol=1e-5, rtol=0)


def test_the_condition_matters_and_the_batch_does_not():
    flow, z, c = example(2)
    torch.testing.assert_close(flow(z[:1], c[:1]), flow(z, c)[:1])
    assert (flow(z, c + 1) - flow(z, c)).norm() > 0.1


@torch.no_grad()
def test_a_density_in_two_dimensions_integrates_to_one():
    flow, axis = bend(ContinuousFlow(2, 3, 12, 4), 1.0), torch.arange(-12, 12, 0.15).double()
    grid = torch.cartesian_prod(axis, axis)
    c = torch.randn(1, 3).double().expand(len(grid), -1)
    z = flow.inverse(grid, c)
    plain = Normal(0.0, 1.0).log_prob(z).sum(1)
    density = (plain - flow.with_log_determinant(z, c)[1]).exp()
    assert density.sum() * 0.15**2 == pytest.approx(1, abs=1e-3)
    assert plain.exp().sum() * 0.15**2 != pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("settings", [Gaussian(), Flow(hidden=8)])
def test_the_divergence_is_the_closed_form_while_the_flow_is_the_identity(settings):
    posterior = Posterior(torch.randn(6, 5), torch.randn(6, 5))
    law = Normal(posterior.mean, (posterior.log_variance / 2).exp())
    _, divergence = settings.build(5, 7).sample(posterior, torch.randn(6, 7))
    torch.testing.assert_close(divergence, kl_divergence(law, Normal(0.0, 1.0)).sum(1))


@torch.no_grad()
def test_the_divergence_of_a_bent_flow_is_that_of_its_density():
    head = Flow(hidden=12, steps=4).build(2, 3).double().eval()
    bend(head.flow)
    mean, log_variance, context = (torch.randn(1, n).double() for n in (2, 2, 3))
    law = Normal(mean, (log_variance / 2).exp())
    # Quadrature over the Gaussian, with the determinant from the full Jacobian.
    axis = torch.linspace(-5, 5, 41).double()
    z = mean + law.scale * torch.cartesian_prod(axis, axis)
    shares, log_density = law.log_prob(z).sum(1).softmax(0), law.log_prob(z).sum(1)
    c = head.condition(context).expand(len(z), -1)
    log_density -= jacobians(lambda x: head.flow(x, c), z).logdet()
    wanted = shares @ (log_density - Normal(0.0, 1.0).log_prob(head.flow(z, c)).sum(1))

    many = (part.expand(20_000, -1) for part in (mean, log_variance))
    _, drawn = head.sample(Posterior(*many), context.expand(20_000, -1))
    error = 4 * drawn.std() / len(drawn) ** 0.5
    assert abs(drawn.mean() - wanted) < error
    assert abs(Posterior(mean, log_variance).divergence() - wanted) > 3 * error


def test_training_samples_the_posterior_and_adds_lambda_times_the_divergence():
    head = Gaussian(standardise=False).build(4, 3)
    features = Features(torch.randn(4000, 4), torch.randn(4000, 3))
    vector, penalty = head(features)
    assert (vector - features.vector).std().item() == pytest.approx(0.223, rel=0.02)  # e^(−3/2)
    torch.testing.assert_close(penalty, 5e-3 * head.posterior(features).divergence().mean())
    assert head.eval()(features).vector.equal(features.vector)


@pytest.mark.parametrize("settings", [Gaussian(), Flow(hidden=8)])
def test_a_standardising_head_suits_features_of_any_scale(settings):
    head, vector, context = settings.build(4, 3), torch.randn(50, 4), torch.randn(50, 3)
    if hasattr(head, "flow"):
        bend(head.flow).float()
    results = []
    for features in (Features(vector, context), Features(100 * vector + 7, context)):
        torch.manual_seed(1)
        results.append(copy.deepcopy(head)(features))
    torch.testing.assert_close((results[1].vector - 7) / 100, results[0].vector)
    torch.testing.assert_close(results[1].penalty, results[0].penalty)
