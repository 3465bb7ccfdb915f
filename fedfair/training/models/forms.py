"""Finding the form in which a user's model wants a user's arrays."""

from contextlib import suppress

import numpy as np
import torch
from torch import nn

from fedfair import plugins
from fedfair.config.run import RunConfig
from fedfair.data.arrays import Form, channels_first, is_image
from fedfair.data.dataset import Inputs, Labels
from fedfair.errors import InputError
from fedfair.training.models.building import build

_LOOKED_AT = 256


def form_for(config: RunConfig, x: Inputs, labels: Labels, classes: int) -> Form:
    """The first form that the model accepts. It is scaled only if that helps, and the model shows no training."""
    usual = Form(is_image(x), config.scale is not False)
    if ":" not in config.model:
        return usual
    rows = np.random.default_rng(0).permutation(len(x))[:_LOOKED_AT]
    # A factory is told the shape, and would build on any; a finished module fits the one that it was made for.
    moves_first = is_image(x) and not isinstance(plugins.load("model", config.model), nn.Module)
    for moves in (moves_first, not moves_first):
        sample = channels_first(x[rows]) if moves else x[rows]
        for kind in (torch.int64, torch.float32)[x.dtype.kind not in "iu" or bool(config.scale) :]:
            with suppress(InputError):
                network = build(config.model, sample.shape[1:], classes or 1, 0, sections=config.options, inputs=kind)
                if kind == torch.float32:
                    as_given = _is_tame(sample) or _is_trained(network, sample, labels[rows], classes)
                    return Form(moves, not as_given if config.scale is None else config.scale)
                if any(isinstance(layer, nn.Embedding | nn.EmbeddingBag) for layer in network.modules()):
                    return Form(moves, is_scaled=False, are_ids=True)
    return usual  # building it for the run will say why it fails


def _is_tame(x: Inputs) -> bool:
    """Whether every input is of about the size that scaling would give it, as when the user has scaled them."""
    sizes = np.abs(x.reshape(len(x), -1).astype(np.float32)).mean(axis=0)
    return bool(0.1 < sizes.max() < 3 and (x.ndim > 3 or np.median(sizes) > 0.03))


@torch.no_grad()
def _is_trained(network: nn.Module, x: Inputs, labels: Labels, classes: int) -> bool:
    """Whether it has frozen weights or used statistics, or already does far better than chance on the plain inputs."""
    counters = [count for name, count in network.named_buffers() if name.endswith("num_batches_tracked")]
    if any(counters) or not all(weight.requires_grad for weight in network.parameters()):
        return True
    outputs = network(torch.tensor(x, dtype=torch.float32)).numpy()
    if not classes:
        return bool(np.square(outputs[:, 0] - labels).mean() < labels.var() / 2)
    chance = np.bincount(labels).max() / len(labels)
    return bool((outputs.argmax(axis=1) == labels).mean() > chance + (1 - chance) / 3)
