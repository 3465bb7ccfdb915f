"""The policy for a network's buffers: they never travel. See docs/extending.md.

Rewards scale, mask and blend models, and no such mix of running statistics fits the mixed weights. So whoever
predicts with a model measures them anew, on rows of its own.
"""

from typing import Any

import torch
from torch import Tensor, nn

CALIBRATION_ROWS = 256
_BATCHES = 4


def measured_layers(network: nn.Module) -> list[Any]:
    """The layers whose running statistics follow the model."""
    return [layer for layer in _tracking(network) if not _is_frozen(layer)]


def in_training(network: nn.Module) -> nn.Module:
    """`network` in training mode. A frozen layer goes on using the statistics that it came with."""
    for layer in _tracking(network.train()):
        layer.train(not _is_frozen(layer))
    return network


@torch.no_grad()
def calibrate(network: nn.Module, x: Tensor) -> None:
    """Set the running statistics of `network`, which is in evaluation mode, to those of `x`."""
    for layer in measured_layers(network):
        layer.reset_running_stats()
        layer.train()
    for number, batch in enumerate(x.tensor_split(_BATCHES if len(x) == CALIBRATION_ROWS else 1), start=1):
        for layer in measured_layers(network):
            layer.momentum = 1 / number  # a plain mean over the batches
        network(_at_least_two(batch))
    network.eval()


def even_batches(rows: Tensor, most: int) -> list[Tensor]:
    """Batches of about one size. The statistics of a last batch of two or three rows would turn a step into noise."""
    return [_at_least_two(batch) for batch in rows.tensor_split(-(-len(rows) // most))]


def _at_least_two(rows: Tensor) -> Tensor:
    """Batch statistics need two rows, so a lone one is taken twice."""
    return torch.cat([rows, rows]) if len(rows) == 1 else rows


def _tracking(network: nn.Module) -> list[nn.Module]:
    return [layer for layer in network.modules() if getattr(layer, "track_running_stats", False)]


def _is_frozen(layer: nn.Module) -> bool:
    return {weight.requires_grad for weight in layer.parameters()} == {False}
