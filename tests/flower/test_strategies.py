"""Flower's strategies in fedfair, and fedfair's in a plain Flower app."""

from pathlib import Path

import numpy as np
import pytest
import torch
from flwr.app import ArrayRecord, Error, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import strategy as flower
from flwr.serverapp.strategy import FedAvg
from torch import nn

import fedfair
import fedfair.flower
from fedfair import plugins
from fedfair.flower.grid import LocalGrid
from fedfair.training.machine import Workers

QUIET = {"clients": 5, "examples": 1_500, "rounds": 5, "standalone": False, "eval_every": 0, "tune": False}
QUIET |= {"contributions": False}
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


def private(wrapper, **arguments):
    def make(self):
        wrapper.__init__(self, FedAvg(), num_sampled_clients=5, **arguments)

    return type("Private", (wrapper,), {"__init__": make})


class Reordering(FedAvg):
    def aggregate_train(self, server_round, replies):
        arrays, metrics = super().aggregate_train(server_round, replies)
        return ArrayRecord(dict(reversed(list(arrays.items())))), metrics


class Personal(FedAvg):
    def configure_train(self, server_round, arrays, config, grid):
        doubled = ArrayRecord([2 * array for array in arrays.to_numpy_ndarrays()])
        return super().configure_train(server_round, doubled, config, grid)


@pytest.mark.parametrize("name", ["bulyan", "krum", "multikrum"])
def test_the_robust_strategies_can_be_told_how_many_attack(name):
    attack = {"mix": "rescaler", "rescaler": {"factor": -50}, "partition": "uni", "clients": 7}
    assert fedfair.run(strategy=name, **QUIET | attack | {name: {"num_malicious_nodes": 1}}).summary["mean"] > 0.6


def test_a_round_that_bulyan_skips_is_noted():
    notes = fedfair.run(strategy="bulyan", **QUIET, drop_out=0.6).summary["notes"]
    assert any(note.startswith("Bulyan skipped round") and "3" in note for note in notes)


def test_arrays_are_joined_by_key():
    assert torch.equal(*(weights(fedfair.run(strategy=kind, **QUIET)) for kind in (Reordering, FedAvg)))


@pytest.mark.parametrize(
    "kind",
    [
        private(flower.DifferentialPrivacyServerSideFixedClipping, noise_multiplier=0.01, clipping_norm=0.05),
        private(
            flower.DifferentialPrivacyServerSideAdaptiveClipping, noise_multiplier=0.01, initial_clipping_norm=0.05
        ),
    ],
)
def test_privacy_on_the_server_clips_and_repeats(kind):
    still = weights(fedfair.run(strategy="fedavg", lr=1e-12, **QUIET))
    first, second = (weights(fedfair.run(strategy=kind, **QUIET)) for _ in range(2))
    assert torch.equal(first, second)
    assert 0.05 < (first - still).norm() < 0.45


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"strategy": "bulyan", "bulyan": {"num_malicious_nodes": 1}}, "Bulyan .* = 7 clients"),
        ({"strategy": "fedprox", "fedprox": {"fraction_train": 0}}, "FedProx .* nobody trains"),
        (
            {
                "strategy": private(
                    flower.DifferentialPrivacyClientSideFixedClipping, noise_multiplier=1, clipping_norm=1
                )
            },
            "Private .* mod",
        ),
        ({"strategy": flower.DifferentialPrivacyServerSideFixedClipping}, "FixedClipping .* subclass"),
        ({"strategy": flower.FedXgbBagging}, "FedXgbBagging .* trees"),
        ({"strategy": FedAvg()}, "FedAvg .* its class"),
        ({"strategy": Personal}, "Personal .* its aggregate"),
    ],
)
def test_what_cannot_do_as_flowers_docs_say_is_refused_by_name(settings, message):
    with pytest.raises(fedfair.InputError, match=message):
        fedfair.run(**QUIET | settings, out="out")
    assert not Path("out/summary.json").exists()


def test_a_rule_inside_flowers_privacy_wrapper_is_refused_by_name():
    wrapper = flower.DifferentialPrivacyServerSideFixedClipping(fedfair.flower.strategy("cgsv", clients=2), 1, 1, 2)
    with Workers(1) as pool, pytest.raises(fedfair.InputError, match=r"'cgsv'.*DifferentialPrivacy"):
        wrapper.start(LocalGrid(ClientApp(), 2, pool), ArrayRecord([np.zeros(2)]))


def test_the_timeout_bounds_the_wait_and_the_messages_and_the_superlinks_own_error_is_heard():
    class Unreachable(LocalGrid):
        def send_and_receive(self, messages, *, timeout=None):
            [message] = messages
            assert (timeout, message.metadata.ttl) == (7, 7)
            vars(message.metadata)["_message_id"] = "asked"
            reply = Message(Error(4, "the node is offline"), reply_to=message)
            vars(reply.metadata)["_src_node_id"] = 1
            return [reply]

    strategy = fedfair.flower.strategy("fedavg", clients=1, timeout=7)
    with Workers(1) as pool, pytest.raises(fedfair.RunError, match="the node is offline"):
        strategy.start(Unreachable(ClientApp(), 1, pool), ArrayRecord([np.zeros(2)]))
