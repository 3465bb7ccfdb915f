import ctypes
import mmap
from copy import deepcopy

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from fedfair.training.fast import convolution_loops, pooled_convolution, vector_code
from fedfair.training.fast.pooled_convolution import convolve_and_pool
from fedfair.training.models.building import build
from fedfair.training.models.features import features_of, patch_filters
from fedfair.training.optimiser import Optimiser
from fedfair.training.trainer import Trainer

compiles = pytest.mark.skipif(not vector_code.PROCESSOR, reason="the loops are for processors with AVX2")


def by_torch(layer, maps):
    return functional.max_pool2d(layer(maps), 2)


def whole_numbers(*shape):
    """Their sums are exact in any order, and often tie."""
    return torch.randint(-2, 3, shape, generator=torch.Generator().manual_seed(sum(shape))).float()


def whole_layer(*sizes, **options):
    layer = nn.Conv2d(*sizes, **options)
    for weight in layer.parameters():
        weight.data = whole_numbers(*weight.shape)
    return layer


def results(step, layer, maps):
    pooled = step(layer, maps)
    return pooled, *torch.autograd.grad(pooled, [maps, *layer.parameters()], whole_numbers(*pooled.shape))


def is_joined(output):
    steps, names = [output.grad_fn], ""
    while steps:
        names += (step := steps.pop()).name()
        steps += [following for following, _ in step.next_functions if following]
    return "_PooledConvolution" in names


@pytest.fixture(params=[None, ("x86-64-v3", 7)], ids=["this processor", "AVX2"], scope="module")
def processor(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param:
            patch.setattr(vector_code, "PROCESSOR", request.param[0])
            patch.setattr(convolution_loops, "_SUMS", request.param[1])
        pooled_convolution._compiled.cache_clear()
        yield
    pooled_convolution._compiled.cache_clear()


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@compiles
@settings(max_examples=10)
@given(st.integers(1, 40), st.integers(1, 40), pairs(1, 5), pairs(1, 20), pairs(0, 2))
@example(70, 17, (2, 7), (2, 3), (0, 0))  # a row of a patch is more than the registers hold
def test_it_equals_torch_exactly_and_breaks_ties_alike(processor, channels, kernels, kernel, beyond, padding):
    layer = whole_layer(channels, kernels, kernel, padding=padding)
    maps = whole_numbers(3, channels, *np.add(kernel, beyond).tolist()).requires_grad_()
    assert is_joined(convolve_and_pool(layer, maps))
    ours, theirs = (results(step, layer, maps) for step in (convolve_and_pool, by_torch))
    torch.testing.assert_close(ours, theirs, atol=0, rtol=0)


@compiles
def test_the_loops_touch_nothing_past_a_tensors_end(processor, monkeypatch):
    def before_a_forbidden_page(tensor):
        pages = torch.frombuffer(mmap.mmap(-1, 17 * mmap.PAGESIZE), dtype=tensor.dtype)[: -mmap.PAGESIZE // 4]
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.data_ptr() + pages.nbytes), mmap.PAGESIZE, 0) == 0
        return pages[-tensor.numel() :].view(tensor.shape).copy_(tensor)

    def guarded(which, sizes, *tensors):
        run(which, sizes, *(moved := [before_a_forbidden_page(each) for each in tensors]))
        for tensor, own in zip(tensors, moved, strict=True):
            tensor.data.copy_(own)

    run = pooled_convolution._run
    monkeypatch.setattr(pooled_convolution, "_run", guarded)
    layer, maps = whole_layer(3, 19, 3), whole_numbers(2, 3, 6, 6).requires_grad_()
    maps.data[-1, :, -1, -1] = 100  # so that the very last patch wins for some kernel
    torch.testing.assert_close(results(convolve_and_pool, layer, maps), results(by_torch, layer, maps))


@pytest.mark.parametrize("odd", [torch.nan, torch.inf])
def test_a_number_that_is_not_finite_is_not_hidden(odd):
    layer, maps = whole_layer(2, 3, 3), whole_numbers(2, 2, 8, 8)
    maps[0, 0, 3, 4] = odd
    torch.testing.assert_close(convolve_and_pool(layer, maps), by_torch(layer, maps), equal_nan=True)


@pytest.mark.parametrize(
    "options",
    [
        {"stride": 2},
        {"dilation": 2},
        {"groups": 2},
        {"bias": False},
        {"padding": "same"},
        {"padding": 1, "padding_mode": "reflect"},
    ],
    ids=str,
)
def test_other_convolutions_are_left_to_torch(options):
    layer, maps = whole_layer(2, 4, 3, **options), whole_numbers(2, 2, 9, 9).requires_grad_()
    torch.testing.assert_close(results(convolve_and_pool, layer, maps), results(by_torch, layer, maps))


def test_other_inputs_are_left_to_torch_and_refused_as_it_would():
    layer = whole_layer(2, 3, 3)
    for maps in (whole_numbers(0, 2, 8, 8), whole_numbers(2, 8, 8)):
        assert torch.equal(convolve_and_pool(layer, maps), by_torch(layer, maps))
    for maps in (whole_numbers(2, 1, 8, 8), whole_numbers(2, 2, 3, 8), whole_numbers(2, 2, 8, 8).double()):
        with pytest.raises(RuntimeError):
            convolve_and_pool(layer, maps)
    maps = whole_numbers(4, 1, 2, 8, 8)
    assert torch.equal(torch.vmap(lambda each: convolve_and_pool(layer, each))(maps)[:, 0], by_torch(layer, maps[:, 0]))


def test_a_gradient_can_be_differentiated_again():
    layer, maps = whole_layer(2, 3, 3), whole_numbers(2, 2, 8, 8).requires_grad_()

    def penalty_gradient(step):
        [slope] = torch.autograd.grad(step(layer, maps).square().sum(), maps, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), layer.weight)

    torch.testing.assert_close(penalty_gradient(convolve_and_pool), penalty_gradient(by_torch))


class Spelt(nn.Module):
    def __init__(self, pool):
        super().__init__()
        self.conv, self.activation, self.pool = whole_layer(1, 4, 1), nn.ReLU(inplace=True), pool

    def forward(self, x):
        return self.pool(self.activation(self.conv(x))).view(x.size(0), -1)


@pytest.mark.parametrize(
    ("pool", "joins"),
    [
        (nn.MaxPool2d(2, 2), True),
        (lambda x: functional.max_pool2d(x, kernel_size=(2, 2)), True),
        (lambda x: torch.max_pool2d(x, 2), True),
        (nn.MaxPool2d(2, ceil_mode=True), False),
        (nn.MaxPool2d(2, 1), False),
        (nn.MaxPool2d(3, 2, 1), False),
        (nn.MaxPool2d((2, 1)), False),
        (nn.MaxPool2d(2, padding=1), False),
        (lambda x: functional.max_pool2d(x, x.size(2)), False),
    ],
)
def test_a_users_network_is_joined_where_its_pooling_halves(pool, joins):
    trainer = Trainer(plain := Spelt(pool), (1, 6, 6), Optimiser(), "cpu")
    network, x = trainer.network(trainer.initial).train(), whole_numbers(3, 1, 6, 6).requires_grad_()
    assert is_joined(network(x)) == (joins and bool(vector_code.PROCESSOR))
    torch.testing.assert_close(*(results(nn.Module.__call__, each, x) for each in (network, plain)))


@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 32, 32), (3, 20, 40)])
def test_a_built_in_network_has_the_gradients_of_its_stock_layers(shape):
    trainer = Trainer(plain := build("cnn", shape, 10, seed=0), shape, Optimiser(), "cpu")
    x = torch.randn(4, *shape, generator=torch.Generator().manual_seed(0), requires_grad=True)
    network = trainer.network(trainer.initial)
    assert is_joined(network(x)) == bool(vector_code.PROCESSOR)
    exact = results(lambda own, x: own(x.double()), deepcopy(plain).double(), x)
    torch.testing.assert_close(results(nn.Module.__call__, network, x), exact, atol=2e-5, rtol=0, check_dtype=False)


def test_a_client_may_slice_copy_and_hook_the_network():
    trainer, seen = Trainer(build("cnn", (1, 28, 28), 10, seed=0), (1, 28, 28), Optimiser(), "cpu"), []
    network, x = trainer.network(trainer.initial), torch.ones(2, 1, 28, 28)
    assert network[:3](x).shape == (2, 64, 14, 14)
    copy, before = deepcopy(network), network(x)
    trainer.network(2 * trainer.initial)
    assert torch.equal(copy(x), before)
    copy[1].register_forward_hook(lambda _, __, output: seen.append(output.shape))
    torch.testing.assert_close(copy(x), before)
    assert seen == [(2, 64, 28, 28)]


@pytest.mark.parametrize("shape", [(3, 12, 12), (1, 13, 12)])
def test_patch_features_are_those_of_their_stock_layers_and_a_hook_still_counts(shape):
    images = np.random.default_rng(0).standard_normal((20, *shape), np.float32)
    network = patch_filters(images, 180, np.random.default_rng(0))
    expected = network(torch.tensor(images)).detach()
    np.testing.assert_allclose(features_of(network, images), expected, atol=1e-5)
    network.register_forward_hook(lambda _, __, features: -features)
    np.testing.assert_allclose(features_of(network, images), -expected, atol=1e-5)
