"""Making a run's first model, and checking that it fits the data."""

from collections.abc import Callable
from functools import partial
from inspect import signature

import torch
from torch import nn

from fedfair import plugins
from fedfair.config.recipes import Kind
from fedfair.errors import InputError
from fedfair.models.text import bag_of_words
from fedfair.randomness import generator

Factory = Callable[..., nn.Module]


def build(
    spec: str, shape: tuple[int, ...], classes: int, seed: int, *, kind: Kind = "features", vocabulary: int = 0
) -> nn.Module:
    """The network that `spec` names, with starting weights that depend on `seed` alone.

    A factory is told `kind` and `vocabulary` if it has such parameters. One that has no `vocabulary` gets text as
    bags of words.
    """
    factory: Factory = plugins.load("model", spec)
    if not callable(factory):
        raise InputError(f"The model {spec} is not a function. It must take (shape, classes) and return a module.")
    parameters = signature(factory).parameters
    told = {name: value for name, value in {"kind": kind, "vocabulary": vocabulary}.items() if name in parameters}
    example = torch.zeros(2, *shape, dtype=input_type(vocabulary))
    outputs = "one number" if classes == 1 else f"{classes} logits"
    if bagged := vocabulary and "vocabulary" not in told:
        shape = (vocabulary,)
        outputs += "; to get word numbers, and not bags of words, it must also take vocabulary"
    contract = f"It must take (shape, classes) and return a torch module that maps {shape} to {outputs}."
    try:
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(int(generator(seed, "model").integers(2**63)))
            network = factory(shape, classes, **told).eval()
            if bagged:
                network.register_forward_pre_hook(partial(bag_of_words, vocabulary))
            logits = tuple(network(example).shape)
    except InputError:
        raise
    except Exception as error:  # a user's factory may raise anything
        raise InputError(f"The model {spec} failed: {type(error).__name__}: {error}. {contract}") from error
    if logits != (2, classes):
        raise InputError(f"The model {spec} gives outputs of shape {logits[1:]}. {contract}")
    if not any(parameter.requires_grad for parameter in network.parameters()):
        raise InputError(f"The model {spec} has nothing to train. Leave some parameter unfrozen.")
    for name, layer in network.named_modules():
        if getattr(layer, "track_running_stats", False):
            raise InputError(
                f"Layer {name} of the model {spec} keeps running statistics, which rewards do not carry. "
                "Use GroupNorm there, or track_running_stats=False."
            )
    return network


def input_type(vocabulary: int) -> torch.dtype:
    """What a network's inputs are made of: word numbers if there is a vocabulary."""
    return torch.int64 if vocabulary else torch.float32
