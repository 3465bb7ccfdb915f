"""Making a run's first model, and checking that it fits the data."""

from copy import deepcopy
from functools import partial
from inspect import signature
from typing import Any

import torch
from torch import nn

from fedfair import plugins
from fedfair.config.recipes import DataKind
from fedfair.errors import InputError
from fedfair.randomness import generator
from fedfair.training.models.outputs import giving_logits
from fedfair.training.models.text import bag_of_words


def build(
    spec: str,
    shape: tuple[int, ...],
    classes: int,
    seed: int,
    *,
    kind: DataKind = "features",
    vocabulary: int = 0,
    sections: plugins.Sections | None = None,
    inputs: torch.dtype | None = None,
) -> nn.Module:
    """The network that `spec` names: a copy of a module, or a factory's, with weights that depend on `seed` alone.

    A factory is told `kind` and `vocabulary` if it has such parameters. One that has no `vocabulary` gets text as
    bags of words.
    """
    found = plugins.load("model", spec)
    ready = isinstance(found, nn.Module)
    factory: Any = (lambda *_, **__: deepcopy(found).cpu()) if ready else plugins.bound("model", spec, sections or {})
    example = torch.zeros(2, *shape, dtype=inputs or input_type(vocabulary))
    outputs = "one number" if classes == 1 else f"{classes} logits"
    if bagged := vocabulary and (ready or "vocabulary" not in signature(found).parameters):
        shape = (vocabulary,)
        outputs += "; to get word numbers, and not bags of words, it must also take vocabulary"
    contract = f"It must take (shape, classes) and return a torch module that maps {shape} to {outputs}."
    try:
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(int(generator(seed, "model").integers(2**63)))
            network: nn.Module = factory(shape, classes, kind=kind, vocabulary=vocabulary).float().eval()
            if bagged:
                network.register_forward_pre_hook(partial(bag_of_words, vocabulary))
            logits = tuple(giving_logits(network, example, classes)(example).shape)
    except InputError:
        raise
    except Exception as error:  # a user's factory may raise anything
        raise InputError(f"The model {spec} failed: {type(error).__name__}: {error}. {contract}") from error
    if logits != (2, classes):
        raise InputError(f"The model {spec} gives outputs of shape {logits[1:]}. {contract}")
    if not any(parameter.requires_grad for parameter in network.parameters()):
        raise InputError(f"The model {spec} has nothing to train. Leave some parameter unfrozen.")
    return network


def input_type(vocabulary: int) -> torch.dtype:
    """What a network's inputs are made of: word numbers if there is a vocabulary."""
    return torch.int64 if vocabulary else torch.float32
