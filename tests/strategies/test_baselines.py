from math import sinh

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fedfair import InputError
from fedfair.federation.standalone import Standalone
from fedfair.strategies.central import Central
from fedfair.strategies.cffl import CFFL
from fedfair.strategies.fedavg import FedAvg
from fedfair.strategies.gog import GoG
from fedfair.strategies.iafl import IAFL
from fedfair.strategies.qffl import QFFL
from fedfair.strategies.shapfed import ShapFed


def changes(decision):
    return [decision.rewards[client].change for client in sorted(decision.rewards)]


def test_fedavg_gives_everyone_the_size_weighted_mean(tiny, decide):
    decision = decide(tiny(FedAvg, 2, 2), 1, [[4, 0], [0, 8]], sizes=[30, 10])
    assert_allclose(changes(decision), [[3, 2], [3, 2]])


def test_standalone_gives_each_client_its_own_update(tiny, decide):
    decision = decide(tiny(Standalone, 2, 2), 1, [[4, 0], [0, 8]])
    assert_allclose(changes(decision), [[4, 0], [0, 8]])


def test_central_gives_everyone_the_update_of_the_one_who_holds_the_data(tiny, decide):
    assert_allclose(changes(decide(tiny(Central, 2, 2), 1, [[4, 0], [0, 8]])), [[4, 0], [4, 0]])
    with pytest.raises(InputError, match="Leave out mix"):
        tiny(Central, 2, 2, config={"mix": ["free-rider"]})


def test_qffl_by_hand(tiny, decide):
    # L = 2, so g = (−2, 0) and (0, −4). Σ F·g = (−2, −16), and Σ (‖g‖² + L·F) = (4 + 2) + (16 + 8).
    strategy = tiny(QFFL, 3, 2, q=1, config={"lr": 0.5})
    updates, sizes, losses = [[1, 0], [0, 2], [0, 0]], [30, 10, 0], [1, 4, 0]
    assert_allclose(changes(decide(strategy, 1, updates, sizes, losses)), [[2 / 30, 16 / 30]] * 3, rtol=1e-6)
    # The learning rate has halved: L = 4, Σ F·g = (−4, −32), and the divisor is (16 + 4) + (64 + 16).
    assert_allclose(changes(decide(strategy, 2, updates, sizes, losses))[0], [0.04, 0.32], rtol=1e-6)


@pytest.mark.parametrize(
    ("q", "optimizer", "step"), [(0, "sgd", [0.5, 1]), (1, "adam", [0.2, 1.6]), (2_000, "adam", [0, 2])]
)
def test_qffl_is_a_weighted_mean_where_nothing_shortens_its_step(tiny, decide, q, optimizer, step):
    strategy = tiny(QFFL, 2, 2, q=q, config={"optimizer": optimizer})
    assert_allclose(changes(decide(strategy, 1, [[1, 0], [0, 2]], losses=[1, 4]))[0], step, rtol=1e-6)


CFFL_UPDATES = [[2, 0.5, 0, 0.2], [0, -0.4, 0.8, 0.1]]


def test_cffl_by_hand(tiny, decide):
    strategy = tiny(CFFL, 2, 4, clip=1, score=lambda model: 0.2 + 0.4 * model[0])
    decision = decide(strategy, 1, CFFL_UPDATES, sizes=[30, 10])
    # The clipped models score 0.6 and 0.2, so r = 0.8·(½, ½) + 0.2·(¾, ¼) before the sinh.
    assert_allclose(decision.values, np.sinh([0.55, 0.45]) / (sinh(0.55) + sinh(0.45)), rtol=1e-6)
    assert_allclose(decision.shares, [1, sinh(0.45) / sinh(0.55) / 3], rtol=1e-6)
    # The aggregate is (0.75, 0.275, 0.2, 0.175). Each adds to its own update the other's part of 4 and 2 entries.
    assert_allclose(changes(decision), [[1, 0.4, 0.2, 0.225], [0.75, -0.025, 0.8, 0.1]], rtol=1e-5)


def test_cffl_uploads_a_share_but_keeps_the_whole(tiny, decide):
    decision = decide(tiny(CFFL, 2, 4, clip=1, theta=0.25, score=lambda model: 0.5), 1, CFFL_UPDATES)
    assert_allclose(changes(decision), [[1, 0.5, 0.4, 0.2], [0.5, -0.4, 0.8, 0.1]], rtol=1e-6)


@pytest.mark.parametrize(("partition", "dropped"), [("uni", 1), ("cla", 0)])
def test_cffl_drops_a_poor_client_for_good(tiny, decide, partition, dropped):
    settings = {"clip": 1, "memory": 0, "config": {"partition": partition}}
    strategy = tiny(CFFL, 2, 4, score=lambda model: 0.1 + 0.5 * model[0], **settings)
    decide(strategy, 1, CFFL_UPDATES)  # r = 0.129: under 1/(3·2), and over 1/(6·2)
    assert strategy.facts == {"dropped": dropped}
    if dropped:
        later = decide(strategy, 2, CFFL_UPDATES[::-1])
        assert_allclose(later.shares, [1, 0])
        assert_allclose(changes(later), CFFL_UPDATES[::-1], rtol=1e-6)
        assert strategy.notes == ["cffl dropped client 1 in round 1."]


@pytest.mark.parametrize("clients", [2, 5, 10])
def test_cffl_keeps_honest_clients_where_the_authors_c_does_not(tiny, decide, clients):
    def dropped(**options):
        strategy = tiny(CFFL, clients, 1, clip=1, score=lambda model: model[0], **options)
        for number in range(1, 61):
            decide(strategy, number, np.linspace(0.3, 0.9, clients)[:, None])
        return strategy.facts["dropped"]

    assert (dropped(), dropped(c=10)) == (0, clients - 1)


def test_cffl_refuses_scores_below_zero(tiny):
    with pytest.raises(InputError, match="below 0"):
        tiny(CFFL, 2, 4, score=lambda model: -0.03)


def test_gog_by_hand(tiny, decide):
    strategy, gains = tiny(GoG, 3, 1, fraction=0.7, score=lambda model: model[0]), np.array([0.2, 0.4, 0.8])
    i, j = sorted(strategy.select(1))
    decision = decide(strategy, 1, gains[:, None], sizes=[1, 2, 3])

    # i adds gᵢ to nobody, and (gᵢ + gⱼ)/2 − gⱼ to j.
    values, relevance = np.full(3, np.nan), np.full(3, 1 / 3)
    values[[i, j]] = (3 * gains[[i, j]] - gains[[j, i]]) / 4
    relevance[[i, j]] = 0.75 / 3 + 0.25 * values[[i, j]]
    assert_allclose(decision.values, values, rtol=1e-5)
    assert_allclose(decision.columns["relevance"], relevance, rtol=1e-5)
    assert sorted(decision.rewards) == sorted(strategy.select(2))
    assert_allclose([reward.model for reward in decision.rewards.values()], [[gains[[i, j]].mean()]] * 2, rtol=1e-6)


def test_gog_draws_a_helpful_client_more_but_starves_nobody_whatever_the_units(tiny, decide):
    strategy = tiny(GoG, 2, 1, score=lambda model: 500 * model[0])
    drawn = [next(iter(decide(strategy, number, [[1], [-1]]).rewards)) for number in range(1, 601)]
    assert np.mean(drawn) == pytest.approx(1 / (1 + np.exp(2)), abs=0.04)  # the relevances settle at 1 and −1


def test_iafl_by_hand(tiny, decide):
    strategy, seen = tiny(IAFL, 3, 3, kappa=0.5, recovery=0, contributions=()), set()
    for number in range(1, 21):
        decision = decide(strategy, number, 6 * np.eye(3), sizes=[0, 10, 40])
        assert_allclose(decision.shares, [0, 0.5, 1])  # so 0, 1 and 2 of the others
        alone, paired, whole = changes(decision)
        assert_allclose([alone, whole], [[6, 0, 0], [2, 2, 2]])
        seen.add(tuple(paired))
    assert seen == {(3, 3, 0), (0, 3, 3)}


def test_iafl_recovers_to_the_model_of_the_top_contributor(tiny, decide):
    strategy = tiny(IAFL, 2, 2, recovery=1, contributions=(5, 0))
    strategy.held = [np.array([10, 10]), np.array([0, 0])]
    assert_allclose(decide(strategy, 1, [[4, 0], [0, 8]], sizes=[1, 99]).rewards[1].model, [12, 14])


@pytest.mark.parametrize("contributions", [(1,), (0, 0)])
def test_iafl_refuses_contributions_that_it_cannot_use(tiny, contributions):
    with pytest.raises(InputError, match="needs 2 numbers"):
        tiny(IAFL, 2, 2, contributions=contributions)


def test_shapfed_by_hand(tiny, decide):
    # One hidden weight, then two classes' weights, then their biases.
    strategy = tiny(ShapFed, 2, 5, shapes=[(1, 1), (2, 1), (2,)])
    a, b = np.array([17, 3, 1, 0, 0]), np.array([0, 0, 1, 4, 0])
    first = decide(strategy, 1, [a, b])
    # Class 0: (3, 0) and (0, 4) have the cosines 0.6 and 0.8 with their mean. Class 1: both 1.
    assert_allclose(first.values, [0.8, 0.9], rtol=1e-6)
    model = (8 * a + 9 * b) / 17
    expected = [0.8 * model + 0.2 * a, 0.9 * model + 0.1 * b]
    assert_allclose([first.rewards[client].model for client in (0, 1)], expected, rtol=1e-5)

    second = decide(strategy, 2, [a, 0 * b], sizes=[5, 0])
    assert_allclose(second.shares, [0.9 * 0.8 + 0.1 * 1, 0.9], rtol=1e-6)


def test_shapfed_refuses_a_model_without_a_last_layer(tiny):
    with pytest.raises(InputError, match="no matrix"):
        tiny(ShapFed, 2, 5)
