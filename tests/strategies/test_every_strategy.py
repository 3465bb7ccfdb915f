"""What holds for all the rules: they learn, and they serve any federation."""

import numpy as np
import pytest
from scipy.stats import spearmanr

import fedfair
from fedfair import Round, plugins

NAMES = ["assured", "central", "cffl", "cgsv", "dw", "eci", "eu", "fedavg", "gog", "iafl", "qffl", "rr", "shapfed"]
NAMES += ["sync"]
QUIET = {"standalone": False, "eval_every": 0, "contributions": False}
SCORELESS = QUIET | {"tune": False, "score_on": "validation"}


@pytest.mark.parametrize("name", [*NAMES, "standalone"])
def test_it_learns_on_the_sample_with_its_defaults(name):
    # Chance is 0.1. The rounds are cut from 30 for speed alone.
    assert fedfair.run(strategy=name, rounds=4, **QUIET).summary["mean"] > (0.6 if name == "cffl" else 0.7)


@pytest.mark.parametrize("clients", [1, 2, 200])
@pytest.mark.parametrize("name", NAMES)
def test_it_serves_any_number_of_clients_some_or_all_without_examples(tiny, decide, name, clients):
    kind, rng = plugins.load("strategy", name), np.random.default_rng(0)
    strategy = tiny(kind, clients, 6, rounds=4, shapes=[(1, 5), (1,)], score=lambda model: abs(model[0]))
    for number, busy in enumerate([0, 0.7, 0, 1], start=1):
        sizes = (rng.random(clients) < busy) * rng.integers(1, 9, clients)
        with np.errstate(all="raise"):
            decision = decide(strategy, number, rng.normal(1, 1, (clients, 6)) * (sizes > 0)[:, None], sizes, sizes)
        assert np.isfinite([next(iter(vars(reward).values())) for reward in decision.rewards.values()]).all()
        assert 0 <= np.min(decision.shares) <= np.max(decision.shares) <= 1


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"central", "sync"}))
def test_it_does_not_need_every_client_to_answer(tiny, name):
    strategy = tiny(plugins.load("strategy", name), 3, 2, shapes=[(1, 2)], score=lambda model: abs(model[0]))
    round_ = Round(1, np.array([0, 2]), np.float32([[1, 0], [2, 1]]), np.array([5, 5]), losses=np.ones(2))
    decision = strategy.decide(round_)
    assert decision.rewards
    assert {np.size(decision.values), np.size(decision.shares)} <= {1, 3}


def test_central_trains_on_every_class_where_client_0_holds_one():
    run = fedfair.run(strategy="central", partition="cla", examples=1_000, rounds=2, **QUIET)
    assert run.summary["min"] == run.summary["max"] > 0.5
    assert run.clients.tuned[0] < run.clients.score[0]  # tuning is on its own shard again


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cgsv", "sync"])
def test_values_rank_clients_by_their_label_noise(name):
    runs = [fedfair.run(strategy=name, partition="uni", noise={"labels": 0.6}, seed=s, **SCORELESS) for s in range(10)]
    assert np.mean([spearmanr(run.clients.noise, run.clients.value).statistic for run in runs]) <= -0.8


@pytest.mark.parametrize("scale", [0, 1e-6, 0.01, 1e6])
@pytest.mark.parametrize("name", ["cgsv", "sync"])
def test_a_free_rider_with_the_largest_shard_is_valued_last(name, scale):
    rider = {"mix": ["honest"] * 9 + ["free-rider"], "free-rider": {"scale": scale}}
    clients = fedfair.run(strategy=name, partition="pow", examples=1_500, rounds=4, **rider, **QUIET).clients
    assert clients["size"].idxmax() == 9
    assert clients.value[9] < clients.value[:9].min()
    assert clients.score[:9].mean() > 0.5
