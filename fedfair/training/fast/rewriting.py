"""A quicker `forward` for a network that pools: the same function, in another order.

The maximum commutes with a rising activation, so pooling moves before it. There it joins its convolution.
"""

import random
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn import functional

from fedfair.training.fast.layout import Forwards, Intercepts
from fedfair.training.fast.pooled_convolution import convolve_and_pool, has_hooks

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


def rewritten(original: nn.Module, example: Tensor) -> Forwards | None:
    """The quicker `forward`; `None` if there is nothing to gain, or a trace would not capture all that it does."""
    if example.ndim != 4 or any(map(has_hooks, original.modules())):
        return None
    network, forwards, draws = deepcopy(original), {}, random.getstate()
    try:
        for training in (True, False):
            before = _attributes(network.train(training))
            graph = fx.Tracer().trace(network)
            gains = _pool_first(graph, network) | _join_convolutions(graph, network)
            if not gains or _attributes(network) != before or random.getstate() != draws:
                return None
            forwards[training] = type(fx.GraphModule(network, graph)).forward
        x = torch.linspace(-2, 2, example.numel()).sin().view(example.shape)
        with torch.random.fork_rng(devices=[]), torch.no_grad(), Intercepts(torch.Generator()):
            return forwards if torch.allclose(forwards[False](network, x), network(x), atol=1e-5) else None
    except Exception:  # tracing fails in many ways, as on a branch that depends on the data
        return None


def _pools_after(kinds: tuple[Any, ...], graph: fx.Graph, network: nn.Module) -> list[Any]:
    def does(node: Any, kinds: tuple[Any, ...]) -> bool:
        if not isinstance(node, fx.Node) or not node.op.startswith("call_") or not node.args:
            return False
        return (type(network.get_submodule(str(node.target))) if node.op == "call_module" else node.target) in kinds

    return [node for node in graph.nodes if does(node, _POOLS) and does(node.args[0], kinds)]


def _pool_first(graph: fx.Graph, network: nn.Module) -> bool:
    swapped = False
    for pool in _pools_after(_RISING, graph, network):
        activation = pool.args[0]
        if len(activation.users) == len(activation.args[0].users) == 1:
            pool.replace_all_uses_with(activation)
            pool.update_arg(0, activation.args[0])
            activation.update_arg(0, pool)
            pool.append(activation)
            swapped = True
    return swapped


def _join_convolutions(graph: fx.Graph, network: nn.Module) -> bool:
    pools = _pools_after((nn.Conv2d,), graph, network)
    pools = [pool for pool in pools if len(pool.args[0].users) == 1 and _halves(pool, network)]
    for pool in pools:
        with graph.inserting_before(convolution := pool.args[0]):
            joined = graph.call_function(convolve_and_pool, (graph.get_attr(convolution.target), convolution.args[0]))
        pool.replace_all_uses_with(joined)
        graph.erase_node(pool)
        graph.erase_node(convolution)
    return bool(pools)


def _halves(pool: Any, network: nn.Module) -> bool:
    """Whether its windows are 2×2 and side by side, however that was spelt."""
    call = network.get_submodule(pool.target) if pool.op == "call_module" else pool.target
    x = torch.linspace(0, 99, 72).sin().view(1, 1, 8, 9)
    if pool.all_input_nodes != [pool.args[0]]:
        return False
    return all(
        torch.is_tensor(pooled := call(each, *pool.args[1:], **pool.kwargs))
        and torch.equal(pooled, functional.max_pool2d(each, 2))
        for each in (x, x.mT)
    )


def _attributes(network: nn.Module) -> list[tuple[str, object]]:
    return [
        (name, len(value) if isinstance(value, list | dict) else id(value))
        for layer in network.modules()
        for name, value in vars(layer).items()
    ]
