"""Fixed feature maps for the summary game, made of stock layers before any member's rows are seen."""

from copy import deepcopy
from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fedfair import plugins
from fedfair.data.dataset import FIRST_WORD, PADDING, Inputs
from fedfair.errors import InputError, described
from fedfair.vectors import Floats

_PATCH = 5
_BATCH = 64
_blank: Any = torch.nn.utils.skip_init
"""Makes a layer without drawing from torch's generator."""


@torch.no_grad()
def random_units(sample: Inputs, width: int, rng: np.random.Generator) -> nn.Module:
    """ReLU units with random weights, whose kinks lie among the `sample`'s rows."""
    layer = _blank(nn.Linear, prod(sample.shape[1:]), width)
    layer.weight.copy_(torch.tensor(rng.standard_normal(layer.weight.shape) / np.sqrt(layer.in_features)))
    through = torch.tensor(sample[rng.integers(len(sample), size=width)]).flatten(1)
    layer.bias.copy_(-(layer.weight * through).sum(dim=1))
    return nn.Sequential(nn.Flatten(), layer, nn.ReLU())


@torch.no_grad()
def patch_filters(sample: Inputs, filters: int, grid: int, rng: np.random.Generator) -> nn.Module:
    """Whitened patches of the `sample`'s images as filters, pooled over a grid (Coates, Lee and Ng, 2011)."""
    side = min(_PATCH, *sample.shape[2:])
    patches = nn.functional.unfold(torch.tensor(sample[:200]), side, stride=2).transpose(1, 2).flatten(0, 1).double()
    patches -= patches.mean(dim=1, keepdim=True)
    variances, axes = torch.linalg.eigh(patches.T @ patches / len(patches))
    whitening = axes * (variances + 0.01 * variances.mean() + 1e-12).rsqrt() @ axes.T
    white = patches @ whitening
    odds = white.norm(dim=1).numpy() + 1e-12  # a blank patch makes no filter
    chosen = nn.functional.normalize(white[rng.choice(len(white), filters, p=odds / odds.sum())])
    layer = _blank(nn.Conv2d, sample.shape[1], filters, side)
    layer.weight.copy_((chosen @ whitening).view(layer.weight.shape))
    layer.bias.fill_(-0.5)
    return nn.Sequential(layer, nn.ReLU(inplace=True), nn.AdaptiveAvgPool2d(grid), nn.Flatten())


def common_words(sample: Inputs, vocabulary: int, width: int) -> nn.Module:
    """Whether a sentence holds each of the `sample`'s commonest words."""
    counts = np.bincount(sample.ravel(), minlength=vocabulary)[FIRST_WORD:]
    words = FIRST_WORD + np.argsort(-counts, kind="stable")[:width]
    table = torch.zeros(vocabulary, len(words))
    table[words, np.arange(len(words))] = 1
    return nn.EmbeddingBag.from_pretrained(table, mode="max", padding_idx=PADDING)


def own_features(spec: str, sample: Inputs, sections: plugins.Sections) -> nn.Module:
    """A user's network, or what a user's function makes for one example's shape."""
    found = plugins.load("model", spec)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            made = (
                deepcopy(found)
                if isinstance(found, nn.Module)
                else plugins.bound("model", spec, sections)(sample.shape[1:])
            )
        network = nn.Sequential(made, nn.Flatten()).cpu().eval()
        features_of(network, sample[:2])
    except InputError:
        raise
    except Exception as error:  # a user's network may raise anything
        raise InputError(
            f"The features {plugins.short_name(spec)} failed: {described(error)}. Give a torch module that maps a "
            f"batch of {sample.shape[1:]} to features, or a function of that shape which returns one."
        ) from error
    return network


@torch.no_grad()
def features_of(network: nn.Module, x: Inputs) -> Floats:
    """One row of features an example."""
    batches: list[Tensor] = list(torch.split(torch.tensor(x), _BATCH if x.ndim == 4 else 1_024))
    if x.ndim == 4:
        batches = [batch.contiguous(memory_format=torch.channels_last) for batch in batches]
    return torch.cat([network(batch) for batch in batches]).float().numpy()
