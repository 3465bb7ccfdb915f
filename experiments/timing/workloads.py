"""What the benchmark's contenders all do: the same networks, rows and steps."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d


class PaperMnist(nn.Module):
    """The NeurIPS'21 MNIST network, written as anyone would write it."""

    def __init__(self, *_: object) -> None:
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(1, 64, 3), nn.Conv2d(64, 16, 7)
        self.hidden, self.output = nn.Linear(256, 200), nn.Linear(200, 10)

    def forward(self, x: Tensor) -> Tensor:
        x = max_pool2d(torch.tanh(self.conv1(nn.functional.pad(x, (2, 2, 2, 2)))), 2)
        x = max_pool2d(torch.tanh(self.conv2(x)), 2)
        logits: Tensor = self.output(torch.tanh(self.hidden(x.view(-1, 256))))
        return logits


def paper_cifar() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(16, 32, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(800, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
    )


def small_mlp() -> nn.Module:
    return nn.Sequential(nn.Linear(100, 64), nn.ReLU(), nn.Linear(64, 10))


def resnet18(shape: tuple[int, ...], classes: int) -> nn.Module:
    from torchvision import models

    return nn.Sequential(nn.Conv2d(shape[0], 3, 1), models.resnet18(num_classes=classes))


def made_up(*, rows: int, shape: tuple[int, ...]) -> dict[str, Any]:
    """Random rows of ten classes. What a step costs does not depend on the values."""
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((rows + 100, *shape), dtype=np.float32), rng.integers(10, size=rows + 100)
    return {"x_train": x[100:], "y_train": y[100:], "x_test": x[:100], "y_test": y[:100]}


class Workload(NamedTuple):
    title: str
    network: Callable[[], nn.Module]
    """The peers' version of the model that `settings` names."""
    settings: dict[str, Any]


def _job(shape: tuple[int, ...], model: str, clients: int, each: int, batch: int, partition: str) -> dict[str, Any]:
    data = {"dataset": f"{__name__}:made_up", "made_up": {"rows": clients * each + 5_000, "shape": shape}}
    sizes = {"clients": clients, "examples": clients * each, "batch_size": batch}
    return data | sizes | {"model": model, "partition": partition, "lr": 0.01, "device": "cpu"}


_MNIST = _job((1, 28, 28), "cnn", 10, 600, 32, "uni") | {"dataset": "mnist-sample", "lr": 0.15}
del _MNIST["made_up"]
WORKLOADS = {
    "mnist": Workload("MNIST CNN, 10 × 600, batch 32", PaperMnist, _MNIST),
    "cifar": Workload("CIFAR CNN, 10 × 2,000, batch 128", paper_cifar, _job((3, 32, 32), "cnn", 10, 2_000, 128, "uni")),
    "logistic": Workload(
        "Logistic, 1,000 × 64, batch 16", lambda: nn.Linear(100, 10), _job((100,), "logistic", 1_000, 64, 16, "uni")
    ),
    "mlp": Workload("MLP, 1,000 × 64, batch 16", small_mlp, _job((100,), "mlp", 1_000, 64, 16, "uni")),
    "uneven": Workload("MLP, 1,000 uneven shards, batch 16", small_mlp, _job((100,), "mlp", 1_000, 64, 16, "pow")),
}


def shard(folder: Path, client: int, device: str = "cpu") -> tuple[Tensor, Tensor]:
    """A client's rows, as the benchmark prepared them, so that no peer pays for transforms."""
    x, y = (torch.from_numpy(np.load(folder / f"{name}{client}.npy")).to(device) for name in "xy")
    return x, y


def batches(x: Tensor, y: Tensor, size: int) -> Iterator[tuple[Tensor, Tensor]]:
    """One shuffled pass. Indexing is quicker than a DataLoader."""
    return ((x[rows], y[rows]) for rows in torch.split(torch.randperm(len(y), device=y.device), size))


def train(network: nn.Module, x: Tensor, y: Tensor, settings: dict[str, Any]) -> None:
    """A client's round, in plain PyTorch."""
    optimiser = torch.optim.SGD(network.parameters(), lr=settings["lr"])
    for inputs, labels in batches(x, y, settings["batch_size"]):
        optimiser.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(network(inputs), labels))
        optimiser.step()


def report(ends: list[float]) -> None:
    """Tell the benchmark when each round ended."""
    Path("times.json").write_text(json.dumps(ends))
