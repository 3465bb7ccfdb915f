"""Making a run's first model, and checking that it fits the data."""

from collections.abc import Callable

import torch
from torch import nn

from fedfair import plugins
from fedfair.errors import InputError
from fedfair.randomness import generator

Factory = Callable[[tuple[int, ...], int], nn.Module]


def build(spec: str, shape: tuple[int, ...], classes: int, seed: int) -> nn.Module:
    """The network that `spec` names, with starting weights that depend on `seed` alone."""
    factory: Factory = plugins.load("model", spec)
    contract = f"It must take (shape, classes) and return a torch module that maps {shape} to {classes} logits."
    try:
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(int(generator(seed, "model").integers(2**63)))
            network = factory(shape, classes).eval()
            logits = tuple(network(torch.zeros(2, *shape)).shape)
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
