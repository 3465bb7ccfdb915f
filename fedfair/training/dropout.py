"""Dropout that draws from a generator of one thread's own, so that clients need not take turns at torch's."""

from functools import partial

import torch
from torch import Tensor, nn


def own_dropout(network: nn.Module, device: torch.device) -> torch.Generator | None:
    """Make the plain dropout layers of `network` draw from one new generator. Returns it, if there are any."""
    layers = [layer for layer in network.modules() if type(layer) is nn.Dropout and 0 < layer.p < 1]
    generator = torch.Generator(device) if layers else None
    for layer in layers:
        vars(layer)["forward"] = partial(_dropped, layer, generator)
    return generator


def _dropped(layer: nn.Dropout, generator: torch.Generator | None, x: Tensor) -> Tensor:
    if not layer.training:
        return x
    kept = torch.rand(x.shape, generator=generator, device=x.device) >= layer.p
    return x * (kept / (1 - layer.p))
