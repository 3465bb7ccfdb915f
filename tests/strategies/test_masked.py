"""eci, dw, rr and eu, by hand."""

from math import sqrt

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fedfair.strategies.dw import DW
from fedfair.strategies.eci import ECI
from fedfair.strategies.eu import EU
from fedfair.strategies.rr import RR

# At Γ = 2 these are (1.2, 1.6, 0, 0) and (0, 0, −1.6, 1.2), and their weights are ¾ and ¼.
UPDATES, SIZES = [[6, 8, 0, 0], [0, 0, -0.8, 0.6]], [30, 10]
WHOLE, THREE, TWO, ONE = [0.9, 1.2, -0.4, 0.3], [0.9, 1.2, -0.4, 0], [0.9, 1.2, 0, 0], [0, 1.2, 0, 0]


def check(decision, shares, rewards):
    assert_allclose(decision.shares, shares, rtol=1e-5)
    assert_allclose([decision.rewards[client].change for client in (0, 1)], rewards, rtol=1e-5)


def test_dw_shares_by_the_examples_so_far(tiny, decide):
    strategy = tiny(DW, 2, 4, gamma=2)
    check(decide(strategy, 1, UPDATES, SIZES), [1, 1 / 3], [WHOLE, TWO])  # ⌈4/3⌉ entries
    assert_allclose(decide(strategy, 2, UPDATES, [0, 50]).shares, [30 / 60, 1])


def test_rr_rotates_the_shares(tiny, decide):
    strategy = tiny(RR, 2, 4, gamma=2)
    check(decide(strategy, 1, UPDATES, SIZES), [0.5, 1], [TWO, WHOLE])
    check(decide(strategy, 2, UPDATES, SIZES), [1, 0.5], np.array([WHOLE, TWO]) / 2)  # Γ has halved


def test_eu_shares_by_nearness(tiny, decide):
    decision = decide(tiny(EU, 2, 4, gamma=2), 1, UPDATES, SIZES)
    nearness = 1 - np.sqrt([0.5, 4.5]) / (2 + sqrt(2.5))  # the aggregate's length is √2.5
    assert_allclose(decision.values, nearness, rtol=1e-5)
    check(decision, nearness / nearness[0], [WHOLE, THREE])  # ⌈0.508 · 4⌉ entries


def test_eu_does_not_reward_sending_nothing(tiny, decide):
    decision = decide(tiny(EU, 3, 2), 1, [[1, 0], [0, 1], [0, 0]])
    assert_allclose(decision.shares, [1, 1, 0])


def test_eci_accumulates_shapley_values_of_the_score(tiny, decide):
    strategy = tiny(ECI, 2, 4, gamma=2, score=lambda model: model[0] / 2 + model[3] / 4)
    first = decide(strategy, 1, UPDATES, SIZES)
    # Alone they score 0.6 and 0.3; together 0.525.
    assert_allclose(first.values, [(0.6 + 0.225) / 2, (0.3 - 0.075) / 2], rtol=1e-5)
    check(first, [1, 3 / 11], [WHOLE, TWO])

    # They swap roles at half the length: the indices become 0.4125 + 0.05625 and 0.1125 + 0.20625.
    second = decide(strategy, 2, UPDATES[::-1], SIZES[::-1])
    assert_allclose(second.shares, [1, 0.31875 / 0.46875], rtol=1e-5)


@pytest.mark.parametrize(("floor", "reward"), [(0.1, ONE), (0, [0, 0, 0, 0])])
def test_eci_gives_a_harmful_client_the_floor(tiny, decide, floor, reward):
    decision = decide(tiny(ECI, 2, 4, gamma=2, floor=floor, score=lambda model: model[0]), 1, UPDATES, SIZES)
    check(decision, [1, floor], [WHOLE, reward])


def test_eci_gives_everyone_everything_until_the_score_moves(tiny, decide):
    decision = decide(tiny(ECI, 2, 4, gamma=2, score=lambda model: model[0] / 100), 1, UPDATES, SIZES)
    check(decision, [1, 1], [WHOLE, WHOLE])
