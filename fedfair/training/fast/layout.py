"""Making a thread's copy of any network quick and repeatable, without changing what it computes."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

Forwards = dict[bool, Callable[[nn.Module, Tensor], Tensor]]
"""A network's `forward`, in training and out of it."""
_CELL_AXES: dict[Any, int] = {functional.dropout: 0, functional.dropout1d: 1, functional.dropout2d: 2}
"""For each kind of dropout, how many last axes are dropped as one."""


class Intercepts(TorchFunctionMode):
    """Dropout draws from the thread's own generator, and `view` copes with channels-last tensors."""

    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self.generator = generator
        self.used = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _CELL_AXES and kwargs["training"] and 0 < kwargs["p"] < 1:
            self.used, [x], axes = True, args, _CELL_AXES[func]
            shape = (*x.shape[: x.ndim - axes], *[1] * axes)
            kept = torch.rand(shape, generator=self.generator, device=x.device) >= kwargs["p"]
            return (x.mul_ if kwargs["inplace"] else x.mul)(kept / (1 - kwargs["p"]))
        if func is Tensor.view and not args[0].is_contiguous() and not isinstance(args[-1], torch.dtype):
            self.used, func = True, Tensor.reshape
        return func(*args, **kwargs)


def adapt(
    original: nn.Module, device: torch.device, intercepts: Intercepts | None, forwards: Forwards | None
) -> nn.Module:
    """A copy of `original` on `device`, whose convolutions keep channels last, and take the quickest way."""
    network = deepcopy(original).to(device).apply(_keep_channels_last)
    if forwards is not None:

        def forward(self: nn.Module, x: Tensor) -> Tensor:
            return forwards[self.training](self, x)

        vars(network)["forward"] = MethodType(forward, network)  # so that a client's deep copy uses its own weights
    if intercepts is not None:
        vars(network)["forward"] = partial(_intercepted, intercepts, network.forward)
    return network


def probe(original: nn.Module, example: Tensor, forwards: Forwards | None) -> tuple[bool, bool]:
    """Whether training needs `Intercepts`, and whether it draws from torch's shared generator even so."""
    network = adapt(original, example.device, intercepts := Intercepts(torch.Generator()), forwards).train()
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        before = torch.get_rng_state()
        network(example)
        return intercepts.used, not torch.equal(before, torch.get_rng_state())


def _intercepted(intercepts: Intercepts, forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with intercepts:
        return forward(*args, **kwargs)


def _keep_channels_last(layer: nn.Module) -> None:
    if isinstance(layer, nn.Conv2d):
        layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)
