"""A wide convolution of small maps, as a product of their Fourier transforms.

For the papers' second layers that is under half of the arithmetic. The transforms are small matrix products, which
NumPy does several times more quickly than torch, and far more quickly than an FFT.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.grad import conv2d_input, conv2d_weight

from fedfair.vectors import Floats

_PAYS = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
"""Where it has been measured to be quicker than torch."""
_WIDEST = 16
_FEWEST_EXAMPLES = 16  # the kernel's transform must pay for itself
_EXAMPLES_AT_ONCE = 32  # their spectra stay in the cache
# (a + ib)(c − id) takes three real products: p = (a + b)c, q = a(c + d), r = b(d − c). It is p + r + i(p − q).
_OF_MAPS, _OF_KERNELS, _OF_OUTPUTS = [(1, 1), (1, 0), (0, 1)], [(1, 0), (1, 1), (-1, 1)], [(1, 1), (0, -1), (1, 0)]


class FourierConv2d(nn.Conv2d):
    """`nn.Conv2d` with a square kernel, a bias, and no padding, stride or groups."""

    @staticmethod
    def suits(layer: nn.Module) -> bool:
        """Whether `layer` is such a convolution, with a kernel and channels enough to gain."""
        if type(layer) is not nn.Conv2d or layer.bias is None or min(layer.in_channels, layer.out_channels) < 16:
            return False
        is_plain = (layer.stride, layer.dilation, layer.padding, layer.groups) == ((1, 1), (1, 1), (0, 0), 1)
        return is_plain and layer.kernel_size[0] == layer.kernel_size[1] >= 5

    def forward(self, input: Tensor) -> Tensor:
        assert self.bias is not None
        return convolve(input, self.weight, self.bias)

    def _get_name(self) -> str:
        return "Conv2d"  # what a saved model is loaded into


def convolve(maps: Tensor, kernels: Tensor, bias: Tensor) -> Tensor:
    """`conv2d(maps, kernels, bias)`, to rounding."""
    suits = maps.ndim == 4 and maps.shape[2] == maps.shape[3] <= _WIDEST and len(maps) >= _FEWEST_EXAMPLES
    # NumPy cannot read what `torch.func` wraps.
    is_plain = maps.is_cpu and maps.dtype == torch.float32 and not torch._C._are_functorch_transforms_active()
    if not (_PAYS and suits and is_plain):
        return nn.functional.conv2d(maps, kernels, bias)
    output: Tensor = _Convolution.apply(maps, kernels, bias)
    return output


class _Transform(NamedTuple):
    """A linear map from (examples × side × side × channels) to (products × examples × channels), an axis at a time."""

    by_rows: Floats
    by_columns: Floats

    def __call__(self, maps: Floats) -> Floats:
        examples, side, _, channels = maps.shape
        half = (self.by_rows @ maps.reshape(examples, side, -1)).reshape(examples, -1, 2 * side, channels)
        spectra = _room(half.shape[1] * len(self.by_columns), examples, channels)
        np.matmul(self.by_columns, half, out=self._by_example(spectra))
        return spectra

    def transposed(self, spectra: Floats, out: Floats) -> None:
        """The transposed map, into `out`."""
        half = (self.by_columns.T @ self._by_example(spectra)).reshape(len(out), len(self.by_rows), -1)
        np.matmul(self.by_rows.T, half, out=out.reshape(*out.shape[:2], -1))

    def _by_example(self, spectra: Floats) -> Floats:
        _, examples, channels = spectra.shape
        return spectra.swapaxes(0, 1).reshape(examples, -1, len(self.by_columns), channels, copy=False)


def _room(products: int, rows: int, columns: int) -> Floats:
    """An empty stack of matrices, stored by row. The spare one keeps the rows from sharing lines of the cache."""
    return np.empty((rows, products + 1, columns), np.float32)[:, :products].swapaxes(0, 1)


def _products(left: Floats, right: Floats) -> Floats:
    return np.matmul(left, right, out=_room(len(left), left.shape[1], right.shape[2]))


@cache
def _transforms(side: int, kernel: int) -> tuple[_Transform, _Transform, _Transform]:
    """Of the maps, the kernels and the outputs. A real map needs only half of the frequencies along its rows."""
    frequencies = np.arange(side // 2 + 1)
    inverse = np.where(2 * frequencies % side, 2, 1) / side**2

    def transform(length: int, mix: list[tuple[int, int]], scale: Floats) -> _Transform:
        waves = np.fft.fft(np.eye(side, length), axis=0)
        half = waves[frequencies] * scale[:, None]
        by_rows = np.stack([half.real, half.imag], axis=1)
        real, imaginary = np.hstack([waves.real, -waves.imag]), np.hstack([waves.imag, waves.real])
        by_columns = np.array(mix) @ np.stack([real, imaginary], axis=1)
        return _Transform(by_rows.reshape(-1, length).astype("f4"), by_columns.reshape(-1, 2 * length).astype("f4"))

    ones = np.ones(len(frequencies))
    return (
        transform(side, _OF_MAPS, ones),
        transform(kernel, _OF_KERNELS, ones),
        transform(side - kernel + 1, _OF_OUTPUTS, inverse),
    )


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, kernels: Tensor, bias: Tensor) -> Tensor:
        of_maps, of_kernels, of_outputs = _transforms(side := maps.shape[2], kernel := kernels.shape[2])
        x, weights = _channels_last(maps), of_kernels(_channels_last(kernels.transpose(0, 1)))
        output = np.empty((len(x), side - kernel + 1, side - kernel + 1, len(kernels)), np.float32)
        ctx.spectra = []
        ctx.save_for_backward(maps, kernels)
        for part in _parts(len(x)):
            ctx.spectra.append(spectra := of_maps(x[part]))
            of_outputs.transposed(_products(spectra, weights), output[part])
        return _channels_first(output).add_(bias[:, None, None])

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (maps, kernels), [by_output] = ctx.saved_tensors, gradients
        by_bias = by_output.sum((0, 2, 3))
        if torch.is_grad_enabled():  # the gradient is to be differentiated in turn
            by_input = conv2d_input(maps.shape, kernels, by_output)  # type: ignore[no-untyped-call]
            return by_input, conv2d_weight(maps, kernels.shape, by_output), by_bias  # type: ignore[no-untyped-call]
        of_maps, of_kernels, of_outputs = _transforms(maps.shape[2], kernels.shape[2])
        by_maps, by_kernels = (np.empty(each.permute(0, 2, 3, 1).shape, np.float32) for each in (maps, kernels))
        errors, weights = _channels_last(by_output), of_kernels(_channels_last(kernels))
        total = None
        for part, spectra in zip(_parts(len(maps)), ctx.spectra, strict=True):
            by_products = of_outputs(errors[part])
            of_maps.transposed(_products(by_products, weights), by_maps[part])
            own = _products(by_products.mT, spectra)
            total = own if total is None else np.add(total, own, out=total)
        assert total is not None
        of_kernels.transposed(total, by_kernels)
        return _channels_first(by_maps), _channels_first(by_kernels), by_bias


def _parts(examples: int) -> list[slice]:
    return [slice(start, start + _EXAMPLES_AT_ONCE) for start in range(0, examples, _EXAMPLES_AT_ONCE)]


def _channels_last(tensor: Tensor) -> Floats:
    return tensor.detach().permute(0, 2, 3, 1).contiguous().numpy()


def _channels_first(array: Floats) -> Tensor:
    return torch.from_numpy(array).permute(0, 3, 1, 2)
