"""Flower's strategies in fedfair, and fedfair's in a plain Flower app."""

import numpy as np
import pytest
import torch
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp.strategy import FedAvg
from torch import nn

import fedfair
import fedfair.flower
from fedfair import plugins
from fedfair.flower.grid import LocalGrid
from fedfair.training.machine import Workers

QUIET = {"clients": 5, "examples": 1_500, "rounds": 5, "standalone": False, "eval_every": 0, "tune": False}
STOCK = [name for name, point in plugins.installed("strategy").items() if ".from_flower:" in point.value]


def weights(run):
    return torch.cat([tensor.ravel() for tensor in torch.load(run.path / "models/client-0.pt").values()])


@pytest.mark.parametrize("name", STOCK)
def test_each_learns_with_its_defaults(name):
    assert fedfair.run(strategy=name, partition="uni", **QUIET).summary["mean"] > 0.65


def test_flowers_fedavg_equals_ours_and_its_arguments_are_options():
    ours = fedfair.run(strategy="fedavg", **QUIET)
    torch.testing.assert_close(weights(fedfair.run(strategy=FedAvg, **QUIET)), weights(ours), atol=1e-4, rtol=0)
    some = [fedfair.run(strategy=FedAvg, FedAvg={"fraction_train": 0.4}, **QUIET).rounds.selected for _ in range(2)]
    assert some[0].sum() == 10
    assert some[0].equals(some[1])


def test_fedprox_reaches_the_clients_and_krum_ignores_a_rescaler():
    still = weights(fedfair.run(strategy="fedavg", lr=1e-12, **QUIET))
    free, tied = (weights(fedfair.run(strategy="fedprox", fedprox={"proximal_mu": mu}, **QUIET)) for mu in (0, 5))
    assert (tied - still).norm() < 0.6 * (free - still).norm()
    attack = {"mix": "rescaler", "rescaler": {"factor": -5}, "partition": "uni"}
    assert fedfair.run(strategy="krum", **attack, **QUIET).summary["mean"] > 0.65


@pytest.mark.parametrize("rule", ["fedavg", "cgsv", "sync", "assured"])
def test_a_rule_plays_with_a_client_app_that_was_written_for_fedavg(rule):
    def network(arrays=None):
        made = nn.Sequential(nn.BatchNorm1d(4), nn.Linear(4, 2))
        if arrays is not None:
            made.load_state_dict(arrays.to_torch_state_dict())
        return made

    torch.manual_seed(0)
    x, app = torch.randn(4, 200, 4), ClientApp()
    y = (x.sum(dim=2) > 0).long()
    y[0, :120] = torch.randint(2, (120,))

    @app.train()
    def train(message, context):
        own, model = context.node_config["partition-id"], network(message.content["arrays"])
        optimiser = torch.optim.SGD(model.parameters(), 0.5)
        nn.functional.cross_entropy(model(x[own]), y[own]).backward()
        optimiser.step()
        metrics = MetricRecord({"num-examples": 200})
        return Message(RecordDict({"arrays": ArrayRecord(model.state_dict()), "metrics": metrics}), reply_to=message)

    def accuracy(arrays):
        return float((network(arrays).eval()(x[3]).argmax(dim=1) == y[3]).float().mean())

    first, strategy = network().state_dict(), fedfair.flower.strategy(rule, clients=3, validate=accuracy)
    with Workers(1) as pool:
        result = strategy.start(LocalGrid(app, 3, pool), ArrayRecord(first), num_rounds=8)
        theirs = FedAvg(fraction_evaluate=0).start(LocalGrid(app, 3, pool), ArrayRecord(first), num_rounds=8)
    assert accuracy(result.arrays) > 0.9
    assert len(strategy.models) == 3
    if rule == "fedavg":
        np.testing.assert_allclose(result.arrays["1.weight"].numpy(), theirs.arrays["1.weight"].numpy(), atol=1e-5)
    else:
        assert np.argmin(result.train_metrics_clientapp[8]["values"]) == 0
