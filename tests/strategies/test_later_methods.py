"""One round of each of the later baselines, against numbers worked out from its definition."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

import fedfair
from fedfair import Round
from fedfair.data.split import split
from fedfair.simulation.plans import plan_run
from fedfair.strategies.aequa import Aequa
from fedfair.strategies.fedce import FedCE
from fedfair.strategies.fedrac import FedRAC
from fedfair.strategies.fedsac import FedSAC
from fedfair.strategies.iafl import IAFL
from fedfair.strategies.submodels import Units

FOUR_UNITS = [(4, 1), (1, 4)]
"""One input, four hidden units, one output: entries k and 4 + k belong to unit k."""


def with_standalone(strategy, levels):
    strategy.alone = [np.full(len(strategy.federation.initial), level, np.float32) for level in levels]
    return strategy


def test_masked_parameters_give_the_network_without_those_units():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(1, 3, 2), nn.Tanh(), nn.Flatten(), nn.Linear(12, 2), nn.Tanh(), nn.Linear(2, 2))
    x, kept = torch.randn(5, 1, 3, 3), torch.tensor([True, False, True, False, True])
    expected = network[5](network[2:5](network[:2](x) * kept[:3, None, None]) * kept[3:])
    mask = Units([tuple(weight.shape) for weight in network.parameters()]).mask(kept.numpy())
    nn.utils.vector_to_parameters(
        nn.utils.parameters_to_vector(network.parameters()) * torch.tensor(mask), network.parameters()
    )
    torch.testing.assert_close(network(x), expected)


def test_fedrac(tiny, decide):
    # Submodels of 1 to 4 units score 0.2, 0.4, 0.6 and 0.8. With a = 0.2(1 − 1/ln 3.6) = 0.044, the targets are
    # 0.1 + 0.765·e^−2 = 0.204 and 0.3 + 0.765·e^−1 = 0.581.
    strategy = with_standalone(tiny(FedRAC, 3, 8, score=np.mean, shapes=FOUR_UNITS, beta=5), [0.1, 0.3, 0.5])
    assert_allclose(decide(strategy, 1, np.outer([0.7, 0.8, 0.9], np.ones(8))).shares, [0.25, 0.5, 1])
    # Unit 0 has three holders, unit 1 two, and the others one. Those are the least used, and go out first.
    rewards = decide(strategy, 2, np.outer([0.03, 0.06, 0.09], np.ones(8))).rewards
    assert_allclose(rewards[2].model, [0.86, 0.875, 0.89, 0.89] * 2, rtol=1e-5)
    assert_allclose(rewards[0].model, [0, 0, 0.89, 0] * 2, rtol=1e-5)


def test_fedsac(tiny, decide):
    # The units' importances are 0.4, 0.1, 0.3 and 0.2, and the reputations e^−2 = 0.14, e^−0.4 = 0.67 and 1.
    made = tiny(FedSAC, 3, 8, score=np.mean, shapes=FOUR_UNITS, loss=lambda model: -model[:4] @ [4, 1, 3, 2])
    rewards = decide(with_standalone(made, [0.3, 0.46, 0.5]), 1, np.ones((3, 8))).rewards
    assert [list(reward.model[:4]) for reward in rewards.values()] == [[0, 1, 0, 0], [0, 1, 1, 1], [1, 1, 1, 1]]


def test_aequa(tiny, decide):
    # The plain mean scores 0.8, and its widths 0.2 to 0.8. The top client gains 0.2, and so can each of the others.
    strategy = with_standalone(tiny(Aequa, 3, 8, rounds=1, score=np.mean, shapes=FOUR_UNITS), [0.2, 0.4, 0.6])
    rewards = decide(strategy, 1, np.outer([0.4, 1, 1], np.ones(8)), sizes=[100, 1, 1]).rewards
    assert_allclose([reward.model.mean() for reward in rewards.values()], [0.4, 0.6, 0.8], rtol=1e-6)


def test_aequa_trains_the_narrow_network_too():
    job = {"clients": 2, "examples": 600, "rounds": 2, "partition": "uni", "standalone": False, "tune": False}
    test, scores = split((plan := plan_run(job)).dataset, plan.configs[0]).scored, []
    for run in [fedfair.run(strategy="aequa", **job), fedfair.run(strategy="fedavg", epochs=2, **job)]:
        into, bias, out, last = torch.load(run.path / f"models/client-{run.clients.share.idxmax()}.pt").values()
        logits = (torch.tensor(test.x).flatten(1) @ into.T + bias)[:, :16].relu() @ out[:, :16].T + last
        scores.append((logits.argmax(dim=1).numpy() == test.y).mean())
    assert scores[0] > scores[1] + 0.05


@pytest.mark.parametrize("mode", ["times", "plus"])
def test_fedce(tiny, mode):
    # The others' sums are (1, 2, 1), (2, 1, 1) and (1, 1, 0).
    updates = np.float32([[1, 0, 0], [0, 1, 0], [1, 1, 1]])
    novelty = 1 - np.array([1 / np.sqrt(6), 1 / np.sqrt(6), 2 / np.sqrt(6)])
    errors = np.array([0.4, 0.4, 0.2])
    combined = (np.multiply if mode == "times" else np.add)(novelty / novelty.sum(), errors)
    weights = combined / combined.sum()
    reports = [{"score_without": 1 - error} for error in errors]
    decision = (strategy := tiny(FedCE, 3, 3, mode=mode)).decide(Round(1, np.arange(3), updates, np.ones(3), reports))
    assert_allclose(decision.values, weights, rtol=1e-5)
    assert_allclose(decision.rewards[1].model, weights @ updates, rtol=1e-5)
    assert_allclose(strategy.companions[2], [0.5, 0.5, 0], atol=1e-6)


def test_fedakd_against_a_plain_torch_loop():
    job = {"dataset": "made-up-loans", "clients": 2, "batch_size": 5_000, "lr": 1, "lr_decay": 1, "tune": False}
    shards, start = split((plan := plan_run(job)).dataset, plan.configs[0]).shards, nn.Linear(26, 2)
    run = fedfair.run(**job, strategy="fedakd", rounds=2, standalone=False, model=start, fedakd={"alpha": 2, "beta": 3})

    def step(model, teacher, shard, weight, only_right):
        x, y, model = torch.tensor(shard.data.x), torch.tensor(shard.data.y), model.clone().requires_grad_()
        taught, own = ((x @ each[:-2].view(2, -1).T + each[-2:]).log_softmax(dim=1) for each in (teacher, model))
        losses = -own[range(len(y)), y] + weight * (taught.exp() * (taught - own)).sum(dim=1)
        loss = (losses[taught.argmax(dim=1) == y] if only_right else losses).mean()
        return (model - torch.autograd.grad(loss, model)[0]).detach()

    shared = nn.utils.parameters_to_vector(start.parameters()).detach()
    private = [shared, shared]
    for _ in range(2):
        private = [step(own, shared, shard, 3, False) for own, shard in zip(private, shards, strict=True)]
        copies = [s.size * step(shared, own, s, 2, True) for own, s in zip(private, shards, strict=True)]
        shared = sum(copies) / sum(shard.size for shard in shards)
    saved = nn.utils.parameters_to_vector(torch.load(run.path / "models/client-0.pt").values())
    torch.testing.assert_close(saved, private[0], atol=1e-4, rtol=0)


def test_iafl_shares_by_standalone_scores(tiny, decide):
    strategy = with_standalone(tiny(IAFL, 3, 2, score=np.mean, recovery=0), [0.05, 0.2, 0.8])
    assert strategy.needs_standalone
    assert_allclose(decide(strategy, 1, np.ones((3, 2)), sizes=[9, 9, 1]).shares, [0.25, 0.5, 1])


@pytest.mark.parametrize("name", ["fedrac", "fedsac", "fedakd", "aequa", "fedce"])
def test_it_learns_beside_a_cheat_and_with_some_clients_missing(name):
    job = {"clients": 4, "examples": 1_200, "rounds": 4, "mix": "rescaler", "rescaler": {"factor": 1}, "drop_out": 0.2}
    assert fedfair.run(strategy=name, **job, standalone=False, eval_every=0, tune=False).summary["max"] > 0.7


@pytest.mark.slow
def test_aequa_narrows_a_cnn_and_refuses_a_model_without_hidden_units():
    job = {"strategy": "aequa", "clients": 2, "examples": 300, "rounds": 1, "score_on": "validation", "tune": False}
    assert fedfair.run(**job, model="cnn", standalone=False, contributions=False).summary["max"] > 0.3
    with pytest.raises(fedfair.InputError, match="hands out hidden units"):
        fedfair.run(**job, model="logistic")
