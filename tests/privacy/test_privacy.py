"""The stated ε, the noise and clipping behind it, and that nothing else which depends on the rows is sent."""

from dataclasses import replace
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import norm
from torch import nn

import fedfair
from fedfair.config.run import RunConfig
from fedfair.data.dataset import Examples, Schema
from fedfair.flower.grid import LocalGrid
from fedfair.privacy import summaries, training
from fedfair.privacy.accounting import budget_of
from fedfair.simulation import folds
from fedfair.simulation.setup import trainer_for
from fedfair.training.tasks import Classification

LOANS = {"dataset": "made-up-loans", "clients": 3, "partition": "uni", "contributions": False}


def renyi_epsilon(member, rate, delta):
    """By numerical integration of each release's Rényi divergence."""
    x, found = np.linspace(-300, 400, 140_001), []
    for order in np.arange(2, 40, 0.25):
        sigma, plain = member["gradient"], norm.logpdf(x, scale=member["gradient"])
        ratio = np.logaddexp(np.log1p(-rate), np.log(rate) + (2 * x - 1) / (2 * sigma**2))
        total = member["steps"] * np.log(np.trapezoid(np.exp(plain + order * ratio), x)) / (order - 1)
        total += sum(order / (2 * member[key] ** 2) for key in ("size", "summary") if member[key])
        found.append(total + np.log1p(-1 / order) - np.log(delta * order) / (order - 1))
    return min(found)


@pytest.mark.slow
@pytest.mark.parametrize(("strategy", "steps"), [("fedavg", 40), ("assured", 80)])
def test_the_stated_epsilon_is_that_of_an_independent_calculation(strategy, steps):
    run = fedfair.run(**LOANS, strategy=strategy, rounds=4, epsilon="1,3,3", standalone=False)
    privacy = run.summary["privacy"]
    for member, asked in zip(privacy["members"][:2], (1, 3), strict=True):
        assert member["steps"] == steps
        assert member["epsilon"] == pytest.approx(renyi_epsilon(member, 0.1, 1e-5), rel=0.01)
        assert 0.99 * asked < member["epsilon"] <= asked
    assert privacy["epsilon"] == run.clients.epsilon.max()


def test_one_release_spends_what_opacus_says():
    from opacus.accountants import PRVAccountant

    budget, accountant = budget_of(RunConfig(epsilon=3), 0, models=0, has_summary=True), PRVAccountant()
    accountant.history = [(budget.size, 1, 1), (budget.summary, 1, 1)]
    assert accountant.get_epsilon(1e-5, eps_error=0.002) == pytest.approx(3, abs=0.01)


def test_no_row_moves_a_summary_by_more_than_stated_and_the_noise_is_as_stated():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(50, 30)), np.eye(2)[rng.integers(2, size=50)]
    exact = summaries.release(x, y, 0, rng)
    moves = [
        np.linalg.norm(summaries.release(np.vstack([x, size * x[0]]), np.vstack([y, size * y[0]]), 0, rng) - exact)
        for size in (0.1, 1, 1e6)
    ]
    assert max(moves) == pytest.approx(summaries.sensitivity(30))
    assert (summaries.release(x, y, 2, rng) - exact).std() == pytest.approx(2 * summaries.sensitivity(30), rel=0.05)


@pytest.mark.parametrize(
    ("model", "shape", "weights"), [("mlp", (9,), (0.6, 3)), ("cnn", (1, 28, 28), ()), ("cnn", (3, 16, 16), ())]
)
def test_gradients_are_clipped_and_noised_as_stated(model, shape, weights):
    config = RunConfig(model=model, device="cpu", dp_sgd={"clip": 0.5, "steps": 4})
    task, rng = Classification(Schema(("a", "b"), class_weights=weights), config), np.random.default_rng(0)
    trainer = trainer_for(task, "features", shape, config)
    rows = Examples(
        np.float32([0.01, 1, 100] * rng.normal(size=(*shape, 3))).transpose(-1, *range(len(shape))),
        np.array([0, 0, 1]),
        np.zeros(3),
    )
    expected, network = 0, trainer.network(trainer.initial)
    for x, y in zip(torch.tensor(rows.x), torch.tensor(rows.y), strict=True):
        loss = nn.functional.cross_entropy(network(x[None]), y[None])
        gradient = torch.cat(
            [each.reshape(-1) for each in torch.autograd.grad(loss, list(network.parameters()))]
        ).numpy()
        expected += gradient * min(1, 0.5 / np.linalg.norm(gradient)) * (weights[y] / 3 if weights else 1)
    np.testing.assert_allclose(training.ClippedGradients(trainer, task)(trainer.initial, rows), expected, atol=1e-5)
    moved = training.descend_privately(trainer.initial, rows[:0], trainer, task, lr=1, count=40, multiplier=3, rng=rng)
    assert (moved - trainer.initial).std() == pytest.approx(max(weights or [1]) * 3 * 0.5 * 4**0.5 / 10, rel=0.08)


@pytest.mark.parametrize("strategy", ["fedavg", "cgsv", "assured", "iafl", "once"])
def test_outside_the_three_mechanisms_no_message_depends_on_the_rows(strategy, monkeypatch):
    """With those made blind, a member whose rows are all different must send the very same bytes."""
    heard, deliver, posing = [], LocalGrid.send_and_receive, folds.posing

    def overhearing(grid, messages, **options):
        replies = deliver(grid, messages := list(messages), **options)
        for message in (*messages, *replies):
            heard.append(
                {
                    name: repr(dict(record)) + repr([getattr(each, "data", 0) for each in record.values()])
                    for name, record in message.content.items()
                }
            )
        return replies

    def with_other_rows(data, config):
        rows = (first := data.shards[0]).data
        other = Examples(rows.x[7:] * 3 + 1, 1 - rows.y[7:], rows.groups[7:])
        return replace(
            data, shards=[replace(first, data=other, size=len(other), cautions=("secret",)), *data.shards[1:]]
        )

    monkeypatch.setattr(LocalGrid, "send_and_receive", overhearing)
    monkeypatch.setattr(training.ClippedGradients, "__call__", lambda _, model, rows: np.zeros_like(model))
    monkeypatch.setattr(summaries, "release", lambda x, y, *_: np.eye(x.shape[1] + 1, x.shape[1] + 1 + y.shape[1]))
    monkeypatch.setattr("fedfair.federation.client.Site.told_size", lambda *_: 500)
    for dealt in (posing, with_other_rows):
        monkeypatch.setattr(folds, "posing", dealt)
        fedfair.run(**LOANS, strategy=strategy, rounds=2, epsilon=3, standalone=False, dp_sgd={"steps": 1})
    assert heard[: len(heard) // 2] == heard[len(heard) // 2 :] != []


def test_counts_are_noisy_and_scaling_comes_from_the_servers_rows():
    told = []

    class Listening(fedfair.Strategy):
        def decide(self, round_):
            told.append(round_.sizes)
            return fedfair.Decision({})

    table = pd.read_csv(files("fedfair.data.bundled") / "made_up_loans.csv")
    job = {
        "dataset": table,
        "label": "approved",
        "partition": "uni",
        "clients": 60,
        "rounds": 2,
        "dp_sgd": {"steps": 1},
    }
    run = fedfair.run(**job, strategy=Listening, epsilon=8, standalone=False, contributions=False)
    assert told[0].tolist() == told[1].tolist()
    assert (told[0] - run.clients["size"]).std() == pytest.approx(run.summary["privacy"]["members"][0]["size"], rel=0.3)
    plan = fedfair.simulation.plans.plan_run(job | {"dataset": "made-up-loans", "epsilon": 8})
    assert abs(fedfair.data.split.split(plan.dataset, plan.configs[0]).validation.x[:, 7].mean()) < 1e-6


@pytest.mark.slow
def test_members_see_what_their_own_epsilon_costs():
    run = fedfair.run(
        **LOANS | {"dataset": "mnist-sample"}, strategy="once", epsilon=[0.1, 10, 10], rounds=1, model="logistic"
    )
    clients = run.clients
    assert clients.value[0] < 0.5 * clients.value_without_privacy[0]
    assert clients.privacy_cost[0] > clients.privacy_cost[1] + 0.05
    assert "privacy changes a member's accuracy by" in run.findings[-1]
    assert "Differential privacy, with ε = 0.1 to 10" in (run.path / "report.html").read_text()
    values = fedfair.value(clients=3, partition="uni", epsilon=[0.1, 10, 10])
    assert (values.clients.value.idxmin(), values.summary["privacy"]["epsilon"]) == (0, 10)


def test_a_private_once_model_predicts():
    run = fedfair.run(**LOANS, strategy="once", epsilon=10, standalone=False)
    table = pd.read_csv(files("fedfair.data.bundled") / "made_up_loans.csv")
    assert fedfair.predict(run.path, table, member=0).attrs["scores"]["accuracy"] == pytest.approx(
        run.clients.score[0], abs=0.05
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"strategy": "qffl"}, "send more than updates"),
        ({"strategy": "central"}, "pools the rows"),
        ({"client": "inf-acq"}, "one row can change"),
        ({"tune": True}, "train on the rows again"),
        ({"epsilon": "1,2"}, "2 values for 3 members"),
        ({"epsilon": 0}, "epsilon"),
        ({"model": nn.Sequential(nn.BatchNorm1d(26), nn.Linear(26, 2))}, "GroupNorm"),
    ],
)
def test_what_cannot_be_covered_is_refused(settings, cause):
    with pytest.raises(fedfair.InputError, match=cause):
        fedfair.run(**LOANS | {"epsilon": 3, "rounds": 4} | settings)
