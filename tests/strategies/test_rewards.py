"""`once` and `assured`: rewards that follow the truth, and that deviating does not raise."""

from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifier
from torch import nn

import fedfair
from fedfair.data.split import split
from fedfair.simulation.plans import plan_run
from fedfair.strategies.once import _PENALTIES
from fedfair.training.models import features

BOTH = pytest.mark.parametrize("strategy", ["once", "assured"])
SMALL = {"clients": 4, "examples": 800, "rounds": 8, "tune": False}


@pytest.fixture(autouse=True)
def narrow(monkeypatch):
    """Fewer features, for speed."""
    monkeypatch.setattr(features, "_MOST_VALUES", 4 * 500**2)


def rows_of(job):
    plan = plan_run(job)
    return split(plan.dataset, plan.configs[0])


@pytest.mark.slow
def test_a_saved_model_is_stock_layers_and_its_gain_is_against_the_better_way_alone(command):
    printed = command(
        "compare --strategy once,fedavg --partition cla --clients 4 --examples 800 --rounds 3 --seeds 1 --out o"
    )[1]
    run, usual = fedfair.load("o").runs
    assert " ridge " in printed
    assert "ridge on 496 fixed features" in Path("o/report.html").read_text()
    assert (run.clients.standalone >= usual.clients.standalone).all()
    assert run.clients.standalone[3] > usual.clients.standalone[3] + 0.05
    assert run.clients.score.is_monotonic_increasing
    layers = [nn.Conv2d(1, 31, 7), nn.MaxPool2d(2), nn.ReLU(), nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Softsign()]
    network, test = (
        nn.Sequential(*layers, nn.Linear(496, 10)),
        rows_of({"clients": 4, "examples": 800, "partition": "cla"}).scored,
    )
    for client in (0, 3):
        network.load_state_dict(torch.load(run.path / f"models/client-{client}.pt"))
        right = network(torch.tensor(test.x)).argmax(dim=1).numpy() == test.y
        assert right.mean() == pytest.approx(run.clients.score[client], abs=1e-3)


def test_the_top_member_gets_the_model_of_everyones_rows_on_a_frozen_network():
    job = {"dataset": "made-up-loans", "clients": 10, "partition": "uni"}
    run, data = fedfair.run(**job, strategy="once", features=nn.Identity(), standalone=False), rows_of(job)
    weight, _ = torch.load(run.path / f"models/client-{run.clients.value.idxmax()}.pt").values()
    everyone = fedfair.Examples.join([shard.data for shard in data.shards])
    unit = data.validation.x.var(axis=0).sum()
    theirs = [RidgeClassifier(unit * penalty).fit(everyone.x, everyone.y).coef_.ravel() for penalty in _PENALTIES]
    assert np.corrcoef(np.diff(weight.numpy(), axis=0), theirs)[0, 1:].max() > 0.9999


def test_a_lesser_reward_lacks_features_so_that_no_rescaling_brings_it_level():
    job = SMALL | {"partition": "cla", "strategy": "once", "standalone": False}
    run, test = fedfair.run(**job), rows_of({"clients": 4, "examples": 800, "partition": "cla"}).scored
    weights = torch.load(run.path / "models/client-0.pt")
    assert (weights["6.weight"].abs().sum(dim=0) > 0).sum() == round(496 * run.clients.share[0]) < 50
    layers = [nn.Conv2d(1, 31, 7), nn.MaxPool2d(2), nn.ReLU(), nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Softsign()]
    (network := nn.Sequential(*layers, nn.Linear(496, 10))).load_state_dict(weights)
    logits = network(torch.tensor(test.x)).detach().numpy()
    # Even with the test labels, the best linear remix of its outputs stays far below the top model.
    assert LinearDiscriminantAnalysis().fit(logits, test.y).score(logits, test.y) < run.summary["max"] - 0.1


def test_a_colour_images_mirror_image_has_the_same_features_in_another_order():
    images = np.random.default_rng(0).normal(size=(20, 3, 16, 16)).astype(np.float32)
    network = features.patch_filters(images, 72, np.random.default_rng(0))
    mirrored = features.features_of(network, images[..., ::-1].copy())
    np.testing.assert_allclose(
        features.features_of(network, images)[:, features.mirror_order(network)], mirrored, atol=1e-5
    )


@pytest.mark.parametrize(("dataset", "least"), [("mr", 0.6), ("electricity", -0.02)])
def test_once_serves_text_and_regression(real_data, dataset, least):
    job = {"dataset": dataset, "data_dir": real_data(dataset), "clients": 3, "examples": 2_400}
    run = fedfair.run(**job, strategy="once", standalone=False)
    assert run.summary["max"] > least
    assert (run.path / "models/client-0.pt").stat().st_size < 1e6


@pytest.mark.slow
@BOTH
def test_the_maverick_gets_the_best_model_and_nobody_has_seen_a_better_one_than_its_own(strategy):
    clients = fedfair.run(strategy=strategy, partition="maverick", rounds=10, tune=False).clients
    assert clients.score.idxmax() == 5
    assert clients.score.corr(clients.contribution) > 0.85
    assert (clients.gain > 0).all()
    assert (clients.seen - clients.score).between(0, 0.03).all()


@BOTH
@pytest.mark.parametrize("deviation", ["replayer", "inflater", "duplicator", "impostor", "rescaler", "identities"])
def test_deviating_earns_no_better_model(strategy, deviation):
    how = {"identities": 3, "poser": 1} if deviation == "identities" else {"mix": ["honest", deviation]}
    result = fedfair.compare(strategy=strategy, partition="pow", seeds=1, standalone=False, **SMALL | how)
    member = result.runs[0].clients.iloc[1]
    assert member.deviation < 0.03
    assert f"Under {strategy}, deviating earned over honesty" in result.findings[-1]


@pytest.mark.slow
def test_what_deviating_earned_is_measured_against_the_run_in_which_all_are_honest():
    job = SMALL | {"strategy": "dw", "partition": "pow", "standalone": False}
    clients = fedfair.compare(**job, mix="inflater", seeds=1).runs[0].clients
    assert clients.honest_score[0] == fedfair.run(**job).clients.score[0]
    assert clients.deviation[0] == pytest.approx(clients.score[0] - clients.honest_score[0])
    assert clients.deviation[1:].isna().all()
    posing = fedfair.run(**job, identities=2, poser=3).clients["size"]
    assert posing[3] + posing[4] == clients["size"][3]


@pytest.mark.slow
@BOTH
def test_who_brings_nothing_true_gets_nothing(strategy):
    lists = [range(200), range(200, 400), range(400, 406), range(500, 800), range(800, 1200), range(1200, 1700)]
    job = {"partition": lists, "mix": "free-rider,label-flipper,duplicator", "rounds": 8, "folds": 1, "tune": False}
    clients = fedfair.run(strategy=strategy, **job).clients
    assert (clients.seen[:3] - clients.standalone[:3] < 0.1 * (clients.score.max() - clients.standalone[:3])).all()
    assert (clients.score[:2] < 0.2).all()


def test_seen_shows_a_good_model_that_was_taken_back():
    class Teasing(fedfair.Strategy):
        def decide(self, round_):
            model = self.held[0] + round_.combined(round_.weights) if round_.number < 4 else self.federation.initial
            return fedfair.Decision(dict.fromkeys(range(self.clients), fedfair.Replace(model)))

    clients = fedfair.run(strategy=Teasing, **SMALL | {"eval_every": 8}).clients
    assert (clients.seen == fedfair.run(strategy="fedavg", **SMALL | {"rounds": 3}).clients.score).all()
    assert clients.score.max() < 0.2


@pytest.mark.slow
def test_on_small_tables_assured_is_no_worse_than_fedavg(real_data):
    sites = real_data("heart") / "heart/sites"
    table = fedfair.compare(dataset=sites, label="disease", strategy="assured,fedavg", seeds=1, tune=False).table
    assert table["mean"][0] > table["mean"][1] - 0.02


@pytest.mark.parametrize("settings", [{"stream": {"slices": 5}}, {"clients": 501}])
def test_once_refuses_what_it_cannot_serve(settings):
    with pytest.raises(fedfair.InputError, match="once needs all of each member's rows"):
        fedfair.run(strategy="once", **settings)
    assert not Path("runs").exists()
