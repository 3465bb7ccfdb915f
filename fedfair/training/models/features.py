"""Fixed feature maps for the summary game, made of stock layers before any member's rows are seen."""

from collections.abc import Callable
from copy import deepcopy
from itertools import chain
from math import isqrt, prod
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from fedfair import plugins
from fedfair.config.run import RunConfig
from fedfair.data.dataset import FIRST_WORD, Inputs, Schema
from fedfair.errors import InputError, described
from fedfair.randomness import generator
from fedfair.training.fast.pooled_convolution import convolve_and_pool, has_hooks
from fedfair.training.models.text import bag_of_words
from fedfair.vectors import Floats, Ints, Vector

_GREY, _COLOUR = (7, 0.1, 4), (5, 0.01, 3)
"""A patch's side, the smoothing of its whitening, and the side of the grid. Chosen on validation rows."""
_MOST_VALUES = 10**8
"""In all members' summaries together."""
_IMAGES_IN_CACHE = 16


def _blank(kind: Any, *sizes: int) -> Any:
    """A layer made without drawing from torch's generator. The meta device would take half a second to load SymPy."""
    layer = type(kind.__name__, (kind,), {"reset_parameters": lambda _: None})(*sizes)
    layer.__class__ = kind
    return layer


@torch.no_grad()
def random_units(sample: Inputs, width: int, rng: np.random.Generator) -> nn.Module:
    """ReLU units with random weights, whose kinks lie among the `sample`'s rows."""
    layer = _blank(nn.Linear, prod(sample.shape[1:]), width)
    layer.weight.copy_(torch.tensor(rng.standard_normal(layer.weight.shape) / np.sqrt(layer.in_features)))
    through = torch.tensor(sample[rng.integers(len(sample), size=width)]).flatten(1)
    layer.bias.copy_(-(layer.weight * through).sum(dim=1))
    return nn.Sequential(nn.Flatten(), layer, nn.ReLU())


@torch.no_grad()
def patch_filters(sample: Inputs, width: int, rng: np.random.Generator) -> nn.Module:
    """Whitened patches of the `sample`'s images as filters, pooled over a grid (Coates, Lee and Ng, 2011)."""
    side, smoothing, grid = _GREY if sample.shape[1] == 1 else _COLOUR
    side, images = max(1, min(side, min(sample.shape[2:]) - 1)), torch.tensor(sample[:200])
    patches = nn.functional.unfold(images, side, stride=2).transpose(1, 2).flatten(0, 1).double()
    patches -= patches.mean(dim=1, keepdim=True)
    variances, axes = torch.linalg.eigh(patches.T @ patches / len(patches))
    whitening = axes * (variances + smoothing * variances.mean() + 1e-12).rsqrt() @ axes.T
    white = patches @ whitening
    odds = white.norm(dim=1).numpy() + 1e-12  # a blank patch makes no filter
    count, is_mirrored = max(2, width // grid**2), sample.shape[1] > 1
    drawn = rng.choice(len(white), count // 2 if is_mirrored else count, p=odds / odds.sum())
    filters = nn.functional.normalize(white[drawn]) @ whitening
    filters = (filters - filters.mean(dim=1, keepdim=True)).view(len(filters), -1, side, side)
    filters = torch.cat([filters, filters.flip(3)]) if is_mirrored else filters  # see `mirror_order`
    layer = _blank(nn.Conv2d, sample.shape[1], len(filters), side)
    layer.weight.copy_(filters)
    layer.bias.fill_(-0.5)
    pool = nn.MaxPool2d(2, ceil_mode=any((length - side + 1) % 2 for length in sample.shape[2:]))
    network = nn.Sequential(layer, pool, nn.ReLU(), nn.AdaptiveAvgPool2d(grid), nn.Flatten())
    # At this scale, Softsign evens out the responses much as a square root would.
    scale = 2 * network(images[:32]).mean().clamp(min=1e-6)
    layer.weight /= scale
    layer.bias /= scale
    layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)  # or grey maps pool 4 times slower
    return network.append(nn.Softsign())


def mirror_order(network: nn.Module) -> Ints | None:
    """Where filters come in mirrored pairs: the order of an image's features that gives those of its mirror image."""
    layers = list(network.children())
    if not layers or not isinstance(first := layers[0], nn.Conv2d):
        return None
    if not torch.equal(first.weight.roll(len(first.weight) // 2, 0).flip(3), first.weight):
        return None
    grid = _COLOUR[2]
    return np.arange(len(first.weight) * grid**2).reshape(2, -1, grid, grid)[::-1, :, :, ::-1].ravel()


class CommonWords(nn.Module):
    """Whether a sentence holds each of the `sample`'s commonest words."""

    words: Tensor

    def __init__(self, sample: Inputs, vocabulary: int, width: int) -> None:
        super().__init__()
        counts = np.bincount(sample.ravel(), minlength=vocabulary)[FIRST_WORD:]
        self.vocabulary = vocabulary
        self.register_buffer("words", torch.tensor(FIRST_WORD + np.argsort(-counts, kind="stable")[:width]))

    def forward(self, sentences: Tensor) -> Tensor:
        return bag_of_words(self.vocabulary, self, (sentences,))[:, self.words]


def feature_map(sample: Inputs, config: RunConfig, schema: Schema, *, convolves: bool, is_wide: bool) -> nn.Module:
    """Features that are good in themselves, if `is_wide`; or else few, and like what the user's model can see."""
    rng, most = generator(config.seed, "features"), min(config.most_features, isqrt(_MOST_VALUES // config.clients))
    if config.features:
        return own_features(config.features, sample, config.options)
    if schema.vocabulary:
        return CommonWords(sample, schema.vocabulary, min(most, 3_072 if is_wide else 512))
    if schema.tokens:
        table = nn.Embedding(
            schema.tokens, 8, _weight=torch.tensor(rng.standard_normal((schema.tokens, 8), np.float32))
        )
        return nn.Sequential(table, *random_units(features_of(table, sample), min(most, 1_024), rng).children())
    if sample.ndim == 4 and (convolves or is_wide):
        return patch_filters(sample, min(most, (3_072 if sample.shape[1] == 1 else 2_592) if is_wide else 576), rng)
    return random_units(sample, min(most, 1_024), rng)


def projected(network: nn.Module, matrix: Floats) -> nn.Module:
    """The features, and a 1, times `matrix`."""
    return nn.Sequential(*network.children() if isinstance(network, nn.Sequential) else [network], _linear(matrix))


def flat_state(network: nn.Module) -> Vector:
    """Its weights and buffers, to send to a client."""
    tensors = network.state_dict().values()
    return np.concatenate([[], *(each.cpu().numpy().ravel() for each in tensors)], dtype=np.float32)


def with_state(network: nn.Module, state: Vector) -> nn.Module:
    """The inverse of `flat_state`, given a network of the same shape."""
    tensors = list(network.state_dict().values())
    for tensor, part in zip(tensors, np.split(state, np.cumsum([each.numel() for each in tensors])), strict=False):
        tensor.copy_(torch.tensor(part).view(tensor.shape))
    return network


@torch.no_grad()
def with_head(network: nn.Module, weights: Floats) -> nn.Module:
    """The features and a linear model of them, intercept last, as stock layers. Text then comes as bags of words."""
    network = deepcopy(network).cpu()
    layers = list(network.children()) if isinstance(network, nn.Sequential) else [network]
    if isinstance(last := layers[-1], nn.Linear):  # two linear layers are one
        before = np.vstack([last.weight.T.numpy(), last.bias.numpy()])
        weights, layers = np.column_stack([before, np.arange(len(before)) == len(before) - 1]) @ weights, layers[:-1]
    if isinstance(words := layers[0], CommonWords):
        by_word = np.zeros((words.vocabulary + 1, weights.shape[1]))
        by_word[np.append(words.words, -1)] = weights
        weights, layers = by_word, [nn.Flatten()]
    return nn.Sequential(*layers, _linear(weights))


@torch.no_grad()
def _linear(matrix: Floats) -> nn.Module:
    layer: nn.Linear = _blank(nn.Linear, len(matrix) - 1, matrix.shape[1])
    layer.weight.copy_(torch.tensor(matrix[:-1].T))
    layer.bias.copy_(torch.tensor(matrix[-1]))
    return layer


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
    """One row of features an example, computed on the network's device."""
    device = next((each.device for each in network.state_dict().values()), torch.device("cpu"))
    size = 1_024 if x.ndim != 4 else _IMAGES_IN_CACHE if device.type == "cpu" else 256
    batches: list[Tensor] = list(torch.split(torch.tensor(x, device=device), size))
    if x.ndim == 4:
        batches = [batch.contiguous(memory_format=torch.channels_last) for batch in batches]
    # Each part is copied and dropped at once. Small ones that stayed would pin the large blocks freed between them.
    first = (forward := _joined(network))(batches[0])
    features = torch.empty(len(x), *first.shape[1:], device=device)
    for rows, part in zip(torch.split(features, size), chain([first], map(forward, batches[1:])), strict=True):
        rows.copy_(part)
    return features.cpu().numpy()


def _joined(network: nn.Module) -> Callable[[Tensor], Tensor]:
    """`network`, as a function. Patch filters are joined to their pooling here, as no thread may trace a network."""
    is_stock = type(network) is nn.Sequential and "forward" not in vars(network)
    if is_stock and not any(map(has_hooks, network.modules())):
        layers = list(cast(nn.Sequential, network))
        if layers[1:] and repr(layers[1]) == repr(nn.MaxPool2d(2)):
            rest = nn.Sequential(*layers[2:])
            return lambda x: rest(convolve_and_pool(layers[0], x))
    return network
