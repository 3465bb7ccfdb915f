"""Many clients as one batch."""

import numpy as np
import pytest
import torch
from torch import nn

import fedfair
from fedfair.federation import batching as together
from fedfair.training.optimiser import Optimiser
from fedfair.training.trainer import Trainer

JOB = {"dataset": "made-up-loans", "clients": 40, "rounds": 3, "batch_size": 16, "standalone": False, "eval_every": 0}
JOB |= {"contributions": False}


def models(run):
    return np.array([torch.cat([t.ravel() for t in torch.load(p).values()]) for p in sorted(run.path.glob("*/*.pt"))])


@pytest.mark.parametrize(
    "settings",
    [
        {"partition": "uni", "model": "logistic", "strategy": "qffl"},
        {"partition": "pow", "model": "mlp", "epochs": 2, "momentum": 0.9, "mix": "rescaler", "drop_out": 0.2},
        {"partition": "pow", "model": "mlp", "strategy": "fedprox", "fedprox": {"proximal_mu": 1}},
        {"partition": "dirichlet", "model": "mlp", "optimizer": "adam"},
        {"partition": "pow", "model": "logistic", "stream": {"slices": 30}},
    ],
)
def test_a_batch_computes_what_the_clients_do_one_by_one_whatever_the_workers(settings, monkeypatch):
    sizes, fit = [], together.fit_together
    monkeypatch.setattr(together, "fit_together", lambda *args: sizes.append(len(args[1])) or fit(*args))
    job = JOB | {"strategy": "standalone"} | settings
    one_by_one = fedfair.run(**job, batch_clients=False)
    assert not sizes
    batched = [fedfair.run(**job, workers=workers) for workers in (1, 2)]
    assert max(sizes) >= 16
    np.testing.assert_array_equal(*map(models, batched))
    np.testing.assert_allclose(models(batched[0]), models(one_by_one), atol=2e-5)
    np.testing.assert_allclose(batched[0].clients.tuned, one_by_one.clients.tuned, atol=0.004)


@pytest.mark.parametrize(("layer", "batchable"), [(nn.Tanh(), True), (nn.Dropout(), False), (nn.BatchNorm1d(3), False)])
def test_only_networks_that_a_batch_cannot_change_are_batched(layer, batchable):
    assert Trainer(nn.Sequential(nn.Linear(2, 3), layer), (2,), Optimiser(), "cpu").can_batch == batchable
