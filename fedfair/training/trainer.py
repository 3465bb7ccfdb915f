"""Training and predicting with a model that is given as one flat vector."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from fedfair.data.dataset import Examples
from fedfair.training.dropout import own_dropout
from fedfair.training.optimiser import Optimiser
from fedfair.vectors import Floats, Vector

Loss = Callable[[nn.Module, Tensor, Tensor], Tensor]
_GLOBAL_GENERATOR = threading.Lock()


@dataclass(frozen=True)
class Fitted:
    """A trained model, with the optimiser's state after it."""

    model: Vector
    moments: Floats
    steps: int


class Trainer:
    """One architecture on one device. Threads may share it: each works on a copy of the network."""

    def __init__(
        self,
        network: nn.Module,
        shape: tuple[int, ...],
        optimiser: Optimiser,
        device: str,
        inputs: torch.dtype = torch.float32,
    ) -> None:
        self.optimiser = optimiser
        self.device = torch.device(device)
        self._original = network
        self._threads = threading.local()
        weights = _trainable(network)
        self.tensor_shapes = [tuple(weight.shape) for weight in weights]
        self.tensor_sizes = [weight.numel() for weight in weights]
        self.initial = _flatten(weights)
        self._draws = _draws_randomly(network, torch.zeros(2, *shape, dtype=inputs))
        # Convolutions on a CPU are quickest while a batch's activations stay in the cache.
        convolves = any(isinstance(layer, nn.Conv2d) for layer in network.modules())
        self._scoring_batch = 64 if convolves and self.device.type == "cpu" else 1024

    def network(self, model: Vector) -> nn.Module:
        """This thread's network, loaded with `model` and in evaluation mode. The next call reuses it."""
        if not hasattr(self._threads, "network"):
            self._threads.network = deepcopy(self._original).to(self.device).apply(_channels_last)
            self._threads.dropout = own_dropout(self._threads.network, self.device)
        network: nn.Module = self._threads.network
        self._load(_trainable(network), model)
        return network.eval()

    def fit(
        self,
        start: Fitted,
        data: Examples,
        *,
        loss: Loss,
        lr: float,
        epochs: int,
        batch_size: int,
        rng: np.random.Generator,
    ) -> Fitted:
        """Go on from `start` for `epochs` shuffled passes over `data`."""
        if not len(data):
            return start
        network = self.network(start.model).train()
        weights = _trainable(network)
        moments = [self._load([torch.empty_like(w) for w in weights], moment) for moment in start.moments]
        x, y = (torch.as_tensor(values, device=self.device) for values in (data.x, data.y))
        steps = start.steps
        with self._seeded(rng):
            for _ in range(epochs):
                for rows in torch.split(torch.as_tensor(rng.permutation(len(data)), device=self.device), batch_size):
                    error = loss(network, x[rows], y[rows])
                    gradients = torch.autograd.grad(error, weights, materialize_grads=True)
                    self.optimiser.step(weights, list(gradients), moments, lr, steps)
                    steps += 1
        return Fitted(_flatten(weights), np.array([_flatten(moment) for moment in moments]), steps)

    def logits(self, model: Vector, x: Floats) -> Floats:
        """The outputs of `model`, one row an example."""
        network = self.network(model)
        with torch.no_grad():
            batches = torch.split(torch.as_tensor(x, device=self.device), self._scoring_batch)
            return torch.cat([network(batch) for batch in batches]).cpu().numpy()

    def mean_loss(self, model: Vector, data: Examples, loss: Loss) -> float:
        """The loss of `model` over `data`; 0 if there is none."""
        network = self.network(model)
        x, y = (torch.split(torch.as_tensor(v, device=self.device), self._scoring_batch) for v in (data.x, data.y))
        with torch.no_grad():
            total = sum(float(loss(network, *batch)) * len(batch[1]) for batch in zip(x, y, strict=True))
        return total / len(data) if len(data) else 0.0

    def state_dict(self, model: Vector) -> dict[str, Tensor]:
        """`model` as plain tensors that the original network loads."""
        network = deepcopy(self._original)
        self._load(_trainable(network), model)
        return dict(network.state_dict())

    def describe(self) -> str:
        """The network's layers, as torch prints them."""
        return str(self._original)

    @torch.no_grad()
    def _load(self, tensors: list[Tensor], vector: Vector) -> list[Tensor]:
        parts = torch.split(torch.tensor(vector, device=tensors[0].device), self.tensor_sizes)
        for tensor, part, shape in zip(tensors, parts, self.tensor_shapes, strict=True):
            tensor.copy_(part.view(shape))
        return tensors

    @contextmanager
    def _seeded(self, rng: np.random.Generator) -> Iterator[None]:
        """Seed this thread's dropout. Threads share torch's generator, so networks that draw from that take turns."""
        if self._threads.dropout is not None:
            self._threads.dropout.manual_seed(int(rng.integers(2**63)))
        if not self._draws:
            yield
            return
        with _GLOBAL_GENERATOR, torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            torch.manual_seed(int(rng.integers(2**63)))
            yield


def _trainable(network: nn.Module) -> list[Tensor]:
    return [parameter for parameter in network.parameters() if parameter.requires_grad]


def _flatten(tensors: list[Tensor]) -> Vector:
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors]).cpu().numpy()


def _channels_last(layer: nn.Module) -> None:
    if isinstance(layer, nn.Conv2d):
        layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)


def _draws_randomly(network: nn.Module, example: Tensor) -> bool:
    network = deepcopy(network).train()
    own_dropout(network, example.device)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        before = torch.get_rng_state()
        network(example)
        return not torch.equal(before, torch.get_rng_state())
