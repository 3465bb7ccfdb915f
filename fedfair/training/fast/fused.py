"""The MNIST network's first block, computed without its largest tensor.

On a CPU, writing the first convolution's 64×28×28 outputs only to pool three quarters away takes half of a step.
As max(a, b) = a + relu(b − a), and b − a is linear in the image, the pooled outputs come from small products instead.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from fedfair.training.fast.fourier import convolve

_BLOCK = 5  # padding, convolution, pooling, tanh, convolution


class FusedDigits(nn.Sequential):
    """Stock layers that open with pad, 3×3 convolution, 2×2 pooling, tanh and an unpadded convolution."""

    def forward(self, input: Tensor) -> Tensor:
        if not input.is_cpu or input.requires_grad:
            return super().forward(input)  # type: ignore[no-any-return, no-untyped-call]
        layers: list[Any] = list(self)
        pad, first, _, _, second = layers[:_BLOCK]
        # tanh(z) = 2·sigmoid(2z) − 1, and sigmoid is several times quicker. The weights on each side absorb the rest.
        weight = 2 * torch.cat([first.weight.flatten(1).T, first.bias[None]])
        pooled = _PooledSigmoid.apply(_differences(pad(input)[:, 0]), weight)
        maps = pooled.view(len(input), input.shape[2] // 2, -1, first.out_channels).permute(0, 3, 1, 2)
        output = convolve(maps, 2 * second.weight, second.bias - second.weight.sum((1, 2, 3)))
        for layer in layers[_BLOCK:]:
            output = layer(output)
        return output

    def __getitem__(self, index: slice | int) -> Any:
        return nn.Sequential(*self)[index]  # a part of the network need not open with the block

    def _get_name(self) -> str:
        return "Sequential"  # what a saved model is loaded into


def _differences(images: Tensor) -> Tensor:
    """With a, b, c, d the four patches of each pooling window: a, b − a, c − a and d − c, as 4 × windows × 10."""
    patches = torch.unflatten(torch.unflatten(images.unfold(1, 3, 1).unfold(2, 3, 1), 2, (-1, 2)), 1, (-1, 2))
    corners = patches.permute(2, 4, 5, 6, 0, 1, 3).reshape(4, 9, -1)
    corners = nn.functional.pad(corners, (0, 0, 0, 1), value=1.0)  # the bias's input
    corners[3] -= corners[2]
    corners[1:3] -= corners[0]
    return corners.mT


class _PooledSigmoid(torch.autograd.Function):
    """sigmoid(max(a, b, c, d)·weight), from `_differences`. Written out so that each step can work in place."""

    @staticmethod
    def forward(ctx: Any, parts: Tensor, weight: Tensor) -> Tensor:
        top, bottom = (parts[1] @ weight).relu_(), (parts[3] @ weight).relu_()
        lower_row = (bottom - top).addmm_(parts[2], weight).relu_()
        output = (top + lower_row).addmm_(parts[0], weight).sigmoid_()
        ctx.save_for_backward(parts, top, bottom, lower_row, output)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        parts, top, bottom, lower_row, output = ctx.saved_tensors
        where_positive = torch.ops.aten.threshold_backward.grad_input
        upper = torch.ops.aten.sigmoid_backward(gradients[0], output)
        lower = torch.ops.aten.threshold_backward(upper, lower_row, 0)
        total = (parts[0].T @ upper).addmm_(parts[2].T, lower)
        total.addmm_(parts[1].T, where_positive(upper.sub_(lower), top, 0, grad_input=upper))
        return None, total.addmm_(parts[3].T, where_positive(lower, bottom, 0, grad_input=lower))
