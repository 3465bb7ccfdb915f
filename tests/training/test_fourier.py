import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from fedfair.training.fast import fourier
from fedfair.training.models.building import build


@pytest.fixture(autouse=True, scope="module")
def on_any_processor():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fourier, "_PAYS", True)
        yield


def assert_equal_to_rounding(ours, theirs):
    for own, exact in zip(ours, theirs, strict=True):
        assert (own - exact).abs().max() < 2e-5 * exact.abs().max()


@given(st.integers(16, 70), st.integers(1, 5), st.integers(1, 5), st.integers(7, 16), st.integers(1, 7))
def test_it_equals_torchs_convolution_in_double_precision(examples, channels, filters, side, kernel):
    draws = torch.Generator().manual_seed(0)
    shapes = (examples, channels, side, side), (filters, channels, kernel, kernel), (filters,)
    given_ = [torch.randn(shape, generator=draws, requires_grad=True) for shape in shapes]
    ours, theirs = fourier.convolve(*given_), nn.functional.conv2d(*(each.double() for each in given_))
    assert "_Convolution" in ours.grad_fn.name()
    assert_equal_to_rounding(*([y, *torch.autograd.grad(y.square().sum(), given_)] for y in (ours, theirs)))


@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 32, 32), (3, 20, 40)])
def test_a_network_has_the_same_gradients_with_and_without_it(shape, monkeypatch):
    network, x = build("cnn", shape, 10, seed=0), torch.randn(16, *shape, generator=torch.Generator().manual_seed(0))
    weights, results = list(network.parameters()), []
    for pays in (True, False):
        monkeypatch.setattr(fourier, "_PAYS", pays)
        results.append(torch.autograd.grad(network(x).square().sum(), weights))
    assert_equal_to_rounding(*results)


def test_a_gradient_can_be_differentiated_again():
    torch.manual_seed(0)
    layer, x = fourier.FourierConv2d(2, 3, 5), torch.randn(16, 2, 9, 9, requires_grad=True)

    def penalty_gradient(y):
        [slope] = torch.autograd.grad(y.square().sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), layer.weight)

    assert_equal_to_rounding(penalty_gradient(layer(x)), penalty_gradient(nn.Conv2d.forward(layer, x)))
