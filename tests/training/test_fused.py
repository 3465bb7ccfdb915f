import pytest
import torch
from torch import nn

from fedfair.training.models.building import build


@pytest.mark.parametrize("batch", [1, 7])
@pytest.mark.parametrize("flat", [False, True])
def test_the_fused_network_computes_what_its_stock_layers_do(batch, flat):
    fused = build("cnn", (1, 28, 28), 10, seed=batch).double()
    stock = nn.Sequential(*fused)
    x = torch.randn(batch, 1, 28, 28, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    if flat:  # a plain background makes the pooled values tie
        x[..., :15, :] = -0.4
    assert type(fused) is not nn.Sequential
    torch.testing.assert_close(fused(x), stock(x))
    ours, theirs = (torch.autograd.grad(net(x).square().sum(), list(net.parameters())) for net in (fused, stock))
    torch.testing.assert_close(ours, theirs)


def test_a_client_may_slice_the_network_or_take_gradients_of_its_input():
    fused = build("cnn", (1, 28, 28), 10, seed=0)
    x = torch.ones(2, 1, 28, 28, requires_grad=True)
    assert fused[:3](x.detach()).shape == (2, 64, 14, 14)
    ours, theirs = (torch.autograd.grad(net(x).sum(), x) for net in (fused, nn.Sequential(*fused)))
    torch.testing.assert_close(ours, theirs)
