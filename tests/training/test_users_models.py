"""Networks as users write them."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import parameters_to_vector

import fedfair
from fedfair.data.dataset import Examples
from fedfair.data.split import split
from fedfair.plugins import load
from fedfair.simulation.plans import plan_run
from fedfair.training.fast.rewriting import rewritten
from fedfair.training.optimiser import Optimiser
from fedfair.training.trainer import Fitted, Schedule, Trainer

MODELS = Path(__file__).parents[2] / "examples" / "model.py"
SHAPE = (2, 8, 8)
DATA = Examples(np.random.default_rng(0).normal(3, 2, (20, *SHAPE)).astype("f4"), np.arange(20) % 4, np.zeros(20, int))


class Plain(nn.Module):
    """Uses `view`, tied and frozen weights, BatchNorm, and pooling after the activation."""

    def __init__(self, drop=0.0):
        super().__init__()
        self.conv, self.norm, self.drop = nn.Conv2d(2, 4, 3), nn.BatchNorm1d(4), drop
        self.frozen, self.first, self.second = nn.Linear(36, 4).requires_grad_(False), nn.Linear(4, 4), nn.Linear(4, 4)
        self.second.weight = self.first.weight

    def forward(self, x):
        x = nn.functional.max_pool2d(torch.tanh(self.conv(x)), 2)
        x = nn.functional.dropout2d(x, self.drop, self.training)
        return self.second(self.first(self.norm(self.frozen(x.view(-1, 36)))).relu())


def loss(network, x, y):
    return nn.functional.cross_entropy(network(x), y)


def trained(trainer, schedule, data=DATA, seed=0):
    return trainer.fit(Fitted(trainer.initial, np.empty(0), 0), data, loss, schedule, np.random.default_rng(seed)).model


@pytest.mark.parametrize("pull", [0, 2.0])
def test_it_trains_as_in_a_plain_loop(pull):
    torch.manual_seed(0)
    plain = Plain()
    trainer, first = Trainer(deepcopy(plain), SHAPE, Optimiser(), "cpu"), deepcopy(plain)
    optimiser = torch.optim.SGD(plain.parameters(), 0.1)
    rng = np.random.default_rng(0)
    rng.integers(2**63)  # the trainer's first draw seeds its dropout
    for rows in np.split(rng.permutation(20), [7, 14]):  # with BatchNorm, batches are evened out
        optimiser.zero_grad()
        distance = parameters_to_vector(plain.parameters()) - parameters_to_vector(first.parameters()).detach()
        (
            loss(plain, torch.tensor(DATA.x[rows]), torch.tensor(DATA.y[rows])) + pull / 2 * distance @ distance
        ).backward()
        optimiser.step()
    first.load_state_dict(trainer.state_dict(trained(trainer, Schedule(0.1, 1, 8, pull))))
    torch.testing.assert_close(list(first.parameters()), list(plain.parameters()), atol=1e-4, rtol=0)


def test_pooling_moves_first_only_where_a_trace_captures_everything():
    class Remembering(Plain):
        def forward(self, x):
            self.last = super().forward(x)
            return self.last

    class Branching(Plain):
        def forward(self, x):
            return super().forward(x if x.sum() > 0 else -x)

    not_rising = nn.Sequential(nn.Conv2d(2, 2, 3), nn.GELU(), nn.MaxPool2d(2))
    networks = [Plain(0.5), Remembering(), Branching(), not_rising]
    assert [rewritten(each, torch.zeros(2, *SHAPE)) is not None for each in networks] == [True, False, False, False]


def test_dropout_drops_whole_channels_from_the_clients_own_generator():
    network = nn.Sequential(nn.Conv2d(2, 2_000, 1), nn.Dropout2d(0.25))
    trainer, before = Trainer(network, SHAPE, Optimiser(), "cpu"), torch.get_rng_state()
    x = torch.tensor(DATA.x[:1])
    factors = (trainer.network(trainer.initial).train()(x) / trainer.network(trainer.initial)(x)).detach()[0].flatten(1)
    assert torch.equal(before, torch.get_rng_state())
    assert factors.std(dim=1).max() < 1e-4
    assert (factors.mean(), (factors == 0).float().mean()) == pytest.approx((1, 0.25), abs=0.04)


def test_running_statistics_are_those_of_the_given_rows_unless_the_layer_is_frozen():
    frozen = nn.BatchNorm2d(2).requires_grad_(False)
    trainer = Trainer(nn.Sequential(frozen, nn.BatchNorm2d(2), nn.Flatten()), SHAPE, Optimiser(), "cpu")
    state = trainer.state_dict(trained(trainer, Schedule(0.1, 1, 8)), DATA.x)
    assert state["0.running_mean"].tolist() == [0, 0]
    np.testing.assert_allclose(state["1.running_mean"], DATA.x.mean(axis=(0, 2, 3)), rtol=1e-4)
    np.testing.assert_allclose(state["1.running_var"], DATA.x.var(axis=(0, 2, 3), ddof=1), rtol=1e-4)


def test_a_batch_of_one_does_not_break_batchnorm():
    trainer = Trainer(Plain(0.3), SHAPE, Optimiser(), "cpu")
    assert np.isfinite(trained(trainer, Schedule(0.1, 1, 8), DATA[:9])).all()
    assert np.isfinite(trainer.mean_loss(trainer.initial, DATA[:1], loss))


@pytest.mark.parametrize("name", ["small", pytest.param("resnet18", marks=pytest.mark.slow)])
def test_a_saved_model_with_batchnorm_earns_its_score(name):
    job = {"model": f"{MODELS}:{name}", "clients": 2, "examples": 600, "rounds": 2, "score_on": "validation"}
    run, plan = fedfair.run(**job, standalone=False, eval_every=0, tune=False), plan_run(job)
    network, scored = load("model", job["model"])((1, 28, 28), 10).eval(), split(plan.dataset, plan.configs[0]).scored
    network.load_state_dict(torch.load(run.path / "models/client-1.pt"))
    with torch.no_grad():
        accuracy = (network(torch.tensor(scored.x)).argmax(dim=1).numpy() == scored.y).mean()
    assert accuracy == pytest.approx(run.clients.score[1], abs=0.003)
    assert accuracy > 0.4
