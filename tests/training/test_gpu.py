"""A GPU gives what the CPU does, to rounding, and the same each time."""

from importlib.metadata import entry_points
from importlib.resources import files

import numpy as np
import pytest
import torch
from torch import nn

import fedfair
from fedfair.experiments.make_made_up_loans import make_loans
from fedfair.training.models.text import TextCNN
from fedfair.training.optimiser import Optimiser
from fedfair.training.trainer import Trainer

GPU = getattr(torch.accelerator.current_accelerator(check_available=True), "type", None)
pytestmark = pytest.mark.skipif(GPU is None, reason="needs a GPU; test_machine.py runs these on a pretended one")


def few_digits():
    with np.load(files("fedfair.data") / "bundled" / "mnist_sample.npz") as sample:
        return {name: rows[: 200 if "test" in name else 500] for name, rows in sample.items()}


SMALL = {"dataset": few_digits, "examples": 280, "clients": 7, "rounds": 2, "lr": 0.05}


def weights(run):
    saved = sorted((run.path / "models").glob("*.pt"))
    tensors = [each for file in saved for each in torch.load(file, weights_only=True).values()]
    assert {each.device.type for each in tensors} == {"cpu"}
    return torch.cat([each.ravel().float() for each in tensors]).numpy()


def with_statistics_and_dropout(shape, classes):
    return nn.Sequential(
        *(nn.Conv2d(shape[0], 4, 5), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(4)),
        *(nn.Flatten(), nn.Dropout(0.2), nn.Linear(144, classes)),
    )


@pytest.mark.parametrize("strategy", sorted(entry_points(group="fedfair.strategies").names))
def test_every_strategy_scores_as_on_the_cpu(strategy):
    job = SMALL | {"model": "mlp", "strategy": strategy, "contributions": False, "most_features": 256}
    gpu, cpu = (fedfair.run(**job, device=device) for device in (GPU, "cpu"))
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
        {"model": "logistic", "epsilon": 5},
        {"strategy": "once", "most_features": 256},
    ],
    ids=str,
)
def test_models_are_the_cpus(changes):
    job = SMALL | {"strategy": "fedavg", "model": "cnn", "standalone": False, "contributions": False} | changes
    gpu, cpu = (weights(fedfair.run(**job, device=device)) for device in (GPU, "cpu"))
    np.testing.assert_allclose(gpu, cpu, atol=1e-3)


@pytest.mark.parametrize(
    "changes",
    [
        {"label": "approved", "balance": True},
        {"label": "income", "model": "mlp"},
        {"label": "approved", "sensitive": "sex", "privileged": "male", "client": "inf-acq"},
        {"label": "approved", "sensitive": "sex", "privileged": "male", "client": "inf-acq", "model": "mlp"},
    ],
    ids=str,
)
def test_a_table_scores_as_on_the_cpu(changes):
    job = {"dataset": make_loans(0)[:800], "clients": 2, "rounds": 3, "folds": 1} | changes
    gpu, cpu = (fedfair.run(**job, device=device).clients["score"] for device in (GPU, "cpu"))
    np.testing.assert_allclose(gpu, cpu, atol=0.02)


def test_the_device_is_apart_from_the_cpu():
    there = torch.ones(2, device=GPU)
    with pytest.raises(RuntimeError, match="devices"):
        there + torch.ones(2)
    with pytest.raises(TypeError, match="to numpy"):
        there.numpy()


def test_a_game_is_learned_as_on_the_cpu():
    job = {"dataset": "cartpole", "clients": 2, "rounds": 1, "rl": {"steps": 200}, "standalone": False}
    gpu, cpu = (weights(fedfair.run(**job, device=device)) for device in (GPU, "cpu"))
    np.testing.assert_allclose(gpu, cpu, atol=0.02)


def test_sentences_get_the_cpus_answers():
    words = np.random.default_rng(0).integers(50, size=(8, 12))
    network = TextCNN(50, 2)
    trainers = (Trainer(network, (12,), Optimiser(), device, torch.int64) for device in (GPU, "cpu"))
    gpu, cpu = (trainer.logits(trainer.initial, words) for trainer in trainers)
    np.testing.assert_allclose(gpu, cpu, atol=1e-4)


@pytest.mark.parametrize("model", ["cnn", with_statistics_and_dropout])
def test_a_seed_gives_the_same_whatever_the_workers(model):
    job = SMALL | {"model": model, "standalone": False, "contributions": False, "eval_every": 0}
    one, four = (weights(fedfair.run(**job, device=GPU, workers=count)) for count in (1, 4))
    np.testing.assert_array_equal(one, four)


@pytest.mark.parametrize(("method", "model"), [("summary", "cnn"), ("retrain", "mlp"), ("retrain", "logistic")])
def test_values_are_the_cpus(method, model):
    job = SMALL | {"clients": 3, "partition": "pow", "model": model, "method": method}
    gpu, cpu = (fedfair.value(**job, device=device).clients["value"] for device in (GPU, "cpu"))
    np.testing.assert_allclose(gpu, cpu, atol=0.01)
