"""What really travels between the strategies and the clients."""

import numpy as np
import pytest
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp.strategy import FedAvg, Strategy

from fedfair.federation.server import Server
from fedfair.flower.adapter import Adapter
from fedfair.flower.grid import LocalGrid
from fedfair.flower.records import read_requests
from fedfair.simulation.folds import Folds
from fedfair.simulation.plans import plan_run
from fedfair.training.machine import Workers


@pytest.fixture
def pool():
    with Workers(2) as threads:
        yield threads


def prepared(pool, **settings):
    plan = plan_run({"clients": 5, "examples": 500, "rounds": 6} | settings)
    [config] = plan.configs
    setup = Folds.of(plan, pool).first
    strategy = setup.strategy(config)
    strategy.adapter = Adapter(Server(strategy))
    return strategy, setup.grid(config).enter_result


def play(strategy, number, grid):
    strategy.adapter.aggregate_train(number, strategy.adapter.send_round(number, grid))
    return strategy.adapter.take_round()


def tapped(grid, records=("model",), record="model"):
    """The models sent to each client, by round. Replies come back in reverse, as a network may order them."""
    sent, deliver = {}, grid.send_and_receive

    def tap(messages, **options):
        for message in messages:
            if message.content:
                assert list(message.content) == [*records, "terms"]
                for client, request in read_requests(message.content).items():
                    sent.setdefault(request.round, {})[client] = request.models[record]
        return deliver(messages, **options)[::-1]

    grid.send_and_receive = tap
    return sent


def test_no_cgsv_message_holds_more_than_the_clients_share(pool):
    strategy, grid = prepared(pool, strategy="cgsv", partition="cla")
    sent, sizes = tapped(grid), np.array(strategy.federation.tensor_sizes)
    shares = [play(strategy, number, grid)[1].shares for number in range(1, 7)]
    assert np.min(shares) < 0.7
    for number in range(1, 6):
        for client, share in enumerate(shares[number - 1]):
            changed = np.add.reduceat(sent[number + 1][client] != sent[number][client], sizes.cumsum() - sizes)
            assert (changed <= np.ceil(share * sizes)).all()
            assert changed.sum() > 0.5 * share * sizes.sum()


@pytest.mark.parametrize("partition", ["pow", "cla"])
def test_without_summaries_no_assured_message_shows_more_of_the_shared_model_than_the_clients_share(pool, partition):
    strategy, grid = prepared(pool, strategy="assured", partition=partition, rounds=9, stream={"slices": 10}, lr=0.2)
    sent, own = tapped(grid, ("model", "alone")), tapped(grid, ("model", "alone"), "alone")
    shares = [np.zeros(5)] + [play(strategy, number, grid)[1].shares for number in range(1, 10)]
    # What each trains alone from is what it would hold with no federation at all.
    loner, loner_grid = prepared(
        pool, strategy="standalone", partition=partition, rounds=9, stream={"slices": 10}, lr=0.2
    )
    unaided = tapped(loner_grid)
    for number in range(1, 10):
        play(loner, number, loner_grid)
    sent[10], unaided[10] = strategy.held, loner.held  # the last rewards
    seen = np.zeros((5, len(strategy.model)), dtype=bool)
    for number in range(1, 11):
        for client, share in enumerate(shares[number - 1]):
            assert number == 10 or np.array_equal(own[number][client], unaided[number][client])
            seen[client] |= sent[number][client] != unaided[number][client]
            assert seen[client].sum() <= share * seen.shape[1]  # over all messages so far, not just this one
    assert seen.mean(axis=1).min() > 0.1
    assert shares[-1].min() < 0.9


def test_under_sync_only_drawn_clients_hear_of_the_global_model(pool):
    strategy, grid = prepared(pool, strategy="sync")
    sent = tapped(grid)
    for number in range(1, 7):
        before, model = list(strategy.held), strategy.model
        _, decision = play(strategy, number, grid)
        assert len(sent[number]) == (5 if number <= 3 else 2)
        assert all(np.array_equal(each, model) for each in sent[number].values())
        assert all(strategy.held[c] is before[c] for c in range(5) if c not in decision.rewards)


@pytest.mark.parametrize("name", ["fedavg", "cgsv", "sync"])
def test_flowers_own_loop_gives_the_same_models_whatever_the_order_of_replies(pool, name):
    ours, grid = prepared(pool, strategy=name)
    for number in range(1, 7):
        play(ours, number, grid)
    theirs, grid = prepared(pool, strategy=name)
    tapped(grid)
    assert isinstance(theirs.adapter, Strategy)
    theirs.adapter.start(grid, ArrayRecord(), num_rounds=6)
    np.testing.assert_array_equal(ours.held, theirs.held)


def test_the_grid_runs_a_stock_strategy_and_gives_each_node_its_own_records(pool):
    app = ClientApp()

    @app.train()
    def train(message, context):
        [model] = message.content["arrays"].to_numpy_ndarrays(keep_input=False)
        arrays = ArrayRecord([model + context.node_config["partition-id"]])
        return Message(RecordDict({"arrays": arrays, "metrics": MetricRecord({"num-examples": 1})}), reply_to=message)

    result = FedAvg(fraction_evaluate=0).start(LocalGrid(app, 3, pool), ArrayRecord([np.zeros(2)]), num_rounds=2)
    np.testing.assert_allclose(result.arrays.to_numpy_ndarrays(), [[2, 2]])
