"""Pooling before a rising activation, in a network that was written the other way round.

The maximum commutes with such an activation, so the function is the same at a quarter of the activation's work.
"""

import random
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn import functional

Forwards = dict[bool, Callable[[nn.Module, Tensor], Tensor]]
"""A network's `forward`, in training and out of it."""
_RISING = (
    nn.ReLU,
    nn.Sigmoid,
    nn.Tanh,
    functional.relu,
    torch.relu,
    torch.sigmoid,
    torch.tanh,
    "relu",
    "sigmoid",
    "tanh",
)
_POOLS = (nn.MaxPool2d, functional.max_pool2d, torch.max_pool2d)


def pooling_first(original: nn.Module, example: Tensor) -> Forwards | None:
    """The reordered `forward`; `None` if there is nothing to gain, or a trace would not capture all that it does."""
    if example.ndim != 4 or any(layer._forward_hooks or layer._forward_pre_hooks for layer in original.modules()):
        return None
    network, forwards, draws = deepcopy(original), {}, random.getstate()
    try:
        for training in (True, False):
            before = _attributes(network.train(training))
            graph = fx.Tracer().trace(network)
            if not _swap(graph, network) or _attributes(network) != before or random.getstate() != draws:
                return None
            forwards[training] = type(fx.GraphModule(network, graph)).forward
        x = torch.linspace(-2, 2, example.numel()).sin().view(example.shape)
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            return forwards if torch.allclose(forwards[False](network, x), network(x), atol=1e-5) else None
    except Exception:  # tracing fails in many ways, as on a branch that depends on the data
        return None


def _swap(graph: fx.Graph, network: nn.Module) -> bool:
    def does(node: Any, kinds: tuple[Any, ...]) -> bool:
        if not isinstance(node, fx.Node) or not node.op.startswith("call_") or not node.args:
            return False
        return (type(network.get_submodule(str(node.target))) if node.op == "call_module" else node.target) in kinds

    swapped = False
    for pool in [node for node in graph.nodes if does(node, _POOLS) and does(node.args[0], _RISING)]:
        activation = pool.args[0]
        if len(activation.users) == len(activation.args[0].users) == 1:
            pool.replace_all_uses_with(activation)
            pool.update_arg(0, activation.args[0])
            activation.update_arg(0, pool)
            pool.append(activation)
            swapped = True
    return swapped


def _attributes(network: nn.Module) -> list[tuple[str, object]]:
    return [
        (name, len(value) if isinstance(value, list | dict) else id(value))
        for layer in network.modules()
        for name, value in vars(layer).items()
    ]
