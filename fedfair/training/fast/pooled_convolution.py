"""A convolution and its 2×2 max pooling as one step of a network."""

from collections.abc import Callable
from functools import cache, partial
from threading import Lock
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fedfair.training.fast import convolution_loops as loops
from fedfair.training.fast.vector_code import LANES, PROCESSOR, compiled

_COMPILING = Lock()


def convolve_and_pool(layer: nn.Module, maps: Tensor) -> Tensor:
    """`max_pool2d(layer(maps), 2)`, to rounding."""
    if not (PROCESSOR and isinstance(layer, nn.Conv2d) and _is_plain(layer) and _suit(maps, layer)):
        return functional.max_pool2d(layer(maps), 2)
    rows, columns = map(int, layer.padding)
    maps = functional.pad(maps, (columns, columns, rows, rows)) if rows or columns else maps
    pooled: Tensor = _PooledConvolution.apply(maps, layer.weight, layer.bias)
    return pooled


def _is_plain(layer: nn.Conv2d) -> bool:
    if type(layer) is not nn.Conv2d or isinstance(layer.padding, str) or has_hooks(layer):
        return False
    return (layer.stride, layer.dilation, layer.groups, layer.padding_mode) == ((1, 1), (1, 1), 1, "zeros")


def has_hooks(layer: nn.Module) -> bool:
    """Whether calling `layer` does more than its `forward`."""
    return any((layer._forward_hooks, layer._forward_pre_hooks, layer._backward_hooks, layer._backward_pre_hooks))


def _suit(maps: Tensor, layer: nn.Conv2d) -> bool:
    """The loops read raw memory, so they get only what they were written for. Torch does, or refuses, the rest."""
    kernels, bias = layer.weight, layer.bias
    if bias is None or maps.ndim != 4 or torch._C._are_functorch_transforms_active():
        return False
    fits = maps.shape[1] == kernels.shape[1] and bias.shape == kernels.shape[:1] and maps.numel() * kernels.numel() > 0
    has_window = all(maps.shape[2 + axis] + 2 * int(layer.padding[axis]) > kernels.shape[2 + axis] for axis in (0, 1))
    return fits and has_window and all(each.is_cpu and each.dtype == torch.float32 for each in (maps, kernels, bias))


class _PooledConvolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, kernels: Tensor, bias: Tensor) -> Tensor:
        ctx.sizes = sizes = loops.Sizes._make([*maps.shape[1:], len(kernels), *kernels.shape[2:]])
        pooled = maps.new_empty(len(maps), *sizes.windows, sizes.kernels)
        pixels, winners = _channels_last(maps), torch.empty_like(pooled, dtype=torch.int32)
        blocks = torch.cat([block.permute(2, 3, 1, 0).ravel() for block in torch.split(kernels, LANES)])
        _run(loops.forwards, sizes, pixels, blocks, bias.contiguous(), pooled, winners)
        ctx.save_for_backward(maps, kernels, bias, pixels, winners)
        return pooled.permute(0, 3, 1, 2).detach()  # autograd would let nothing change a view in place

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, pixels, winners = ctx.saved_tensors
        if torch.is_grad_enabled():  # the gradient is to be differentiated in turn
            pooled = functional.max_pool2d(functional.conv2d(*inputs), 2)
            wanted = [each for each in inputs if each.requires_grad]
            found = iter(torch.autograd.grad(pooled, wanted, gradients, create_graph=True))
            return tuple(next(found) if each.requires_grad else None for each in inputs)
        errors, kernels, by_maps = _channels_last(gradients[0]), _channels_last(inputs[1]), None
        _run(loops.by_kernels, ctx.sizes, pixels, by_kernels := torch.zeros_like(kernels), errors, winners)
        if ctx.needs_input_grad[0]:
            _run(loops.by_maps, ctx.sizes, by_pixels := torch.zeros_like(pixels), kernels, errors, winners)
            by_maps = by_pixels.permute(0, 3, 1, 2)
        return by_maps, by_kernels.permute(0, 3, 1, 2), errors.flatten(0, 2).sum(0)


def _run(which: Callable[..., None], sizes: loops.Sizes, *tensors: Tensor) -> None:
    with _COMPILING:
        function = _compiled(which, sizes, len(tensors))
    function(len(tensors[0]), *(tensor.data_ptr() for tensor in tensors))


@cache
def _compiled(which: Callable[..., None], sizes: loops.Sizes, tensors: int) -> Callable[..., None]:
    return compiled(partial(which, sizes), tensors)


def _channels_last(tensor: Tensor) -> Tensor:
    return tensor.permute(0, 2, 3, 1).contiguous()
