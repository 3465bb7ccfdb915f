"""A GPU gives what the CPU does, to rounding, and the same each time."""

from importlib.metadata import entry_points

import numpy as np
import pytest
import torch
from torch import nn

import fedfair

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

SMALL = {"dataset": "mnist-sample", "examples": 700, "clients": 7, "rounds": 2, "lr": 0.05}


def weights(run):
    files = sorted((run.folder / "models").glob("*.pt"))
    tensors = [each for file in files for each in torch.load(file, weights_only=True).values()]
    assert {each.device.type for each in tensors} == {"cpu"}
    return torch.cat([each.ravel().float() for each in tensors]).numpy()


def with_statistics_and_dropout(shape, classes):
    return nn.Sequential(
        *(nn.Conv2d(shape[0], 4, 5), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(4)),
        *(nn.Flatten(), nn.Dropout(0.2), nn.Linear(144, classes)),
    )


@pytest.mark.parametrize("strategy", sorted(entry_points(group="fedfair.strategies").names))
def test_every_strategy_scores_as_on_the_cpu(strategy):
    gpu, cpu = (fedfair.run(**SMALL, model="mlp", strategy=strategy, device=device) for device in ("cuda", "cpu"))
    np.testing.assert_allclose(gpu.clients["score"], cpu.clients["score"], atol=0.01)
    np.testing.assert_allclose(gpu.clients["value"], cpu.clients["value"], atol=0.01)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"batch_clients": False},
        {"partition": "pow", "momentum": 0.5, "epochs": 2},
        {"strategy": "fedprox"},
        {"optimizer": "adam", "lr": 1e-4},
        {"dataset": "mnist-sample", "model": "logistic", "epsilon": 5},
    ],
    ids=str,
)
def test_models_are_the_cpus(changes):
    job = SMALL | {"strategy": "fedavg", "model": "cnn"} | changes
    gpu, cpu = (weights(fedfair.run(**job, device=device)) for device in ("cuda", "cpu"))
    np.testing.assert_allclose(gpu, cpu, atol=1e-3)


@pytest.mark.parametrize("model", ["cnn", with_statistics_and_dropout])
def test_a_seed_gives_the_same_whatever_the_workers(model):
    one, four = (weights(fedfair.run(**SMALL, model=model, device="cuda", workers=count)) for count in (1, 4))
    np.testing.assert_array_equal(one, four)


@pytest.mark.parametrize(("method", "model"), [("summary", "cnn"), ("retrain", "mlp"), ("retrain", "logistic")])
def test_values_are_the_cpus(method, model):
    job = SMALL | {"clients": 3, "partition": "pow", "model": model, "method": method}
    gpu, cpu = (fedfair.value(**job, device=device).clients["value"] for device in ("cuda", "cpu"))
    np.testing.assert_allclose(gpu, cpu, atol=0.01)
