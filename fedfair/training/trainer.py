"""Training and predicting with a model that is given as one flat vector."""

import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fedfair.data.dataset import Examples, Inputs
from fedfair.training import buffers
from fedfair.training.fast.layout import Intercepts, adapt, probe
from fedfair.training.fast.rewriting import rewritten
from fedfair.training.optimiser import Optimiser
from fedfair.vectors import Floats, Vector

Loss = Callable[[nn.Module, Tensor, Tensor], Tensor]
_GLOBAL_GENERATOR = threading.Lock()
_MOST_BATCHED_WEIGHTS = 2**17


@dataclass(frozen=True)
class Fitted:
    """A trained model, with the optimiser's state after it."""

    model: Vector
    moments: Floats
    steps: int


class Schedule(NamedTuple):
    """One round of local training."""

    lr: float
    epochs: int
    batch_size: int
    proximal: float = 0.0
    """FedProx's μ: the pull towards the model that the round began with."""

    def pulled(self, gradients: Sequence[Tensor], weights: list[Tensor], anchors: list[Tensor]) -> list[Tensor]:
        """`gradients`, with the pull of `weights` towards `anchors` if there are any."""
        if not anchors:
            return list(gradients)
        triples = zip(gradients, weights, anchors, strict=True)
        return [gradient.add(weight.detach() - anchor, alpha=self.proximal) for gradient, weight, anchor in triples]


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
        self.original = network
        weights = _trainable(network)
        self.tensor_shapes = [tuple(weight.shape) for weight in weights]
        self.tensor_sizes = [weight.numel() for weight in weights]
        self.initial = _flatten(weights)
        self.initial.flags.writeable = False  # every run of a comparison starts from it
        self.has_statistics = bool(buffers.measured_layers(network))
        self._buffers = list(network.buffers())
        self.example = torch.zeros(2, *shape, dtype=inputs)
        # A trace is taken on the CPU, and would keep that device wherever the network asks for its own.
        self._forwards = rewritten(network, self.example) if self.device.type == "cpu" else None
        self._intercepted, self._draws = probe(network, self.example, self._forwards)
        # Convolutions on a CPU are quickest while a batch's activations stay in the cache.
        self.convolves = any(isinstance(layer, nn.Conv1d | nn.Conv2d) for layer in network.modules())
        self._scoring_batch = 64 if len(shape) == 3 and self.convolves and self.device.type == "cpu" else 1024
        self.__setstate__({})

    def __getstate__(self) -> dict[str, Any]:
        # A Ray worker sees only the GPU that it was given, whatever its number here.
        return vars(self) | {"_threads": None, "_resident": None, "device": torch.device(self.device.type)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._threads = threading.local()
        self._resident: dict[int, Tensor] = {}

    @cached_property
    def can_batch(self) -> bool:
        """Whether many clients' copies of this network train rightly, and more quickly, as one."""
        too_large = self.device.type == "cpu" and (self.convolves or len(self.initial) > _MOST_BATCHED_WEIGHTS)
        if too_large or self._buffers or self._draws or not self.example.is_floating_point():
            return False
        network = self.network(self.initial).train()
        try:
            stacked_forward(network)([w[None] for w in _trainable(network)], self.example.to(self.device)[None])
        except RuntimeError:  # vmap refuses dropout, and shapes that depend on the data
            return False
        return True

    @property
    def is_linear(self) -> bool:
        """Whether the network is one plain linear layer, all of it trained."""
        layers = [type(layer) for layer in self.original.modules() if type(layer) not in (nn.Sequential, nn.Flatten)]
        return layers == [nn.Linear] and len(self.tensor_shapes) == 2 and self.example.is_floating_point()

    @cached_property
    def activations(self) -> int:
        """How many numbers the layers give for one example, all of which a backward pass holds."""
        network, sizes = deepcopy(self.original).eval(), []
        for layer in network.modules():
            layer.register_forward_hook(lambda _, __, out: sizes.append(out.numel() if torch.is_tensor(out) else 0))
        with torch.no_grad():
            network(self.example)
        return sum(sizes) // len(self.example)

    def network(self, model: Vector, calibration: Inputs | None = None) -> nn.Module:
        """This thread's network, loaded with `model` and in evaluation mode. The next call reuses it.

        Running statistics, if it has any, are measured on the first rows of `calibration`.
        """
        own = self._threads
        if not hasattr(own, "network"):
            own.intercepts = Intercepts(torch.Generator(self.device)) if self._intercepted else None
            own.network = adapt(self.original, self.device, own.intercepts, self._forwards).eval()
            own.weights = _trainable(own.network)
        network: nn.Module = own.network.eval() if own.network.training else own.network
        self._load(own.weights, model)
        for buffer, first in zip(network.buffers() if self._buffers else (), self._buffers, strict=True):
            buffer.copy_(first)  # or one client's training would show in the next one's
        if self.has_statistics and calibration is not None and len(calibration):
            buffers.calibrate(network, self.on_device(calibration[: buffers.CALIBRATION_ROWS]))
        return network

    def fit(self, start: Fitted, data: Examples, loss: Loss, schedule: Schedule, rng: np.random.Generator) -> Fitted:
        """Go on from `start`, with shuffled passes over `data`."""
        if not len(data):
            return start
        network, weights = buffers.in_training(self.network(start.model)), self._threads.weights
        moments = [self._load([torch.empty_like(w) for w in weights], moment) for moment in start.moments]
        anchors = [weight.detach().clone() for weight in weights if schedule.proximal]
        x, y, steps = self.on_device(data.x), self.on_device(data.y), start.steps
        split = buffers.even_batches if self.has_statistics else torch.split
        with self._seeded(rng):
            for _ in range(schedule.epochs):
                for rows in split(self.on_device(rng.permutation(len(data))), schedule.batch_size):
                    error = loss(network, x.index_select(0, rows), y.index_select(0, rows))
                    gradients = torch.autograd.grad(error, weights, materialize_grads=True)
                    pulled = schedule.pulled(gradients, weights, anchors)
                    self.optimiser.step(weights, pulled, moments, schedule.lr, steps)
                    del gradients, pulled  # or two steps' would be in memory at once
                    steps += 1
        return Fitted(_flatten(weights), np.array([_flatten(moment) for moment in moments]), steps)

    def logits(self, model: Vector, x: Inputs, calibration: Inputs | None = None) -> Floats:
        """The outputs of `model`, one row an example."""
        network = self.network(model, calibration)
        with torch.no_grad():
            batches = torch.split(self.on_device(x), self._scoring_batch)
            return torch.cat([network(batch) for batch in batches]).cpu().numpy()

    def mean_loss(self, model: Vector, data: Examples, loss: Loss) -> float:
        """The loss of `model` over `data`; 0 if there is none."""
        network = self.network(model, data.x)
        x, y = (torch.split(self.on_device(values), self._scoring_batch) for values in (data.x, data.y))
        with torch.no_grad():
            total = sum(float(loss(network, *batch)) * len(batch[1]) for batch in zip(x, y, strict=True))
        return total / len(data) if len(data) else 0.0

    def state_dict(self, model: Vector, calibration: Inputs | None = None) -> dict[str, Tensor]:
        """`model` as plain tensors that the original network loads."""
        tensors = self.network(model, calibration).state_dict()
        return {
            name: each.to("cpu", memory_format=torch.contiguous_format, copy=True) for name, each in tensors.items()
        }

    def dropout_seed(self, rng: np.random.Generator) -> int | None:
        """The draw that opens a training. Batched training makes it too, so that both shuffle alike."""
        return int(rng.integers(2**63)) if self._intercepted else None

    def describe(self) -> str:
        """The network's layers, as torch prints them."""
        return str(self.original)

    def on_device(self, array: Inputs) -> Tensor:
        """`array` as a tensor. A GPU keeps its copy for as long as the array lives."""
        if self.device.type == "cpu":
            return torch.from_numpy(array if array.flags.writeable else array.copy())
        if (tensor := self._resident.get(id(array))) is None:
            tensor = self._resident[id(array)] = torch.tensor(array, device=self.device)
            weakref.finalize(array, self._resident.pop, id(array), None)
        return tensor

    @torch.no_grad()
    def _load(self, tensors: list[Tensor], vector: Vector) -> list[Tensor]:
        parts = torch.split(torch.tensor(vector, device=self.device), self.tensor_sizes)
        for tensor, part, shape in zip(tensors, parts, self.tensor_shapes, strict=True):
            tensor.copy_(part.view(shape))
        return tensors

    @contextmanager
    def _seeded(self, rng: np.random.Generator) -> Iterator[None]:
        """Seed this thread's dropout. Threads share torch's generator, so networks that draw from that take turns."""
        if (seed := self.dropout_seed(rng)) is not None:
            self._threads.intercepts.generator.manual_seed(seed)
        with self.drawing_alone(rng) if self._draws else nullcontext():
            yield

    @contextmanager
    def drawing_alone(self, rng: np.random.Generator) -> Iterator[None]:
        """Seed torch's own generator, if the network draws at all, and keep other threads from it."""
        if not (self._draws or self._intercepted):
            yield
            return
        with _GLOBAL_GENERATOR, torch.random.fork_rng([] if self.device.type == "cpu" else [self.device]):
            torch.manual_seed(int(rng.integers(2**63)))
            yield


def stacked_forward(network: nn.Module) -> Callable[[Sequence[Tensor], Tensor], Tensor]:
    """`network` as a function of its trainable weights and a batch, each with a first axis of clients."""
    names = [name for name, weight in network.named_parameters() if weight.requires_grad]
    return torch.vmap(lambda weights, x: torch.func.functional_call(network, dict(zip(names, weights, strict=True)), x))


def _trainable(network: nn.Module) -> list[Tensor]:
    return [parameter for parameter in network.parameters() if parameter.requires_grad]


def _flatten(tensors: list[Tensor]) -> Vector:
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors]).cpu().numpy()
