from math import sqrt, tanh

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fedfair.strategies.cgsv import CGSV

UPDATES = [[6, 8, 0, 0], [0, 0, -0.8, 0.6]]  # orthogonal, of lengths 10 and 1


def test_two_rounds_by_hand(tiny, decide):
    strategy = tiny(CGSV, 2, 4, gamma=2, power=1)
    first = decide(strategy, 1, UPDATES, sizes=[30, 10])

    # u = ¾·(1.2, 1.6, 0, 0) + ¼·(0, 0, −1.6, 1.2), and the cosines with it are in the ratio 3 : 1.
    assert_allclose(first.values, [3 / sqrt(10), 1 / sqrt(10)], rtol=1e-6)
    assert_allclose(first.shares, [1, tanh(0.25) / tanh(0.75)], rtol=1e-6)
    assert_allclose(first.rewards[0].change, [0.9, 1.2, -0.4, 0.3], rtol=1e-6)
    assert_allclose(first.rewards[1].change, [0.9, 1.2, 0, 0], rtol=1e-6)  # ⌈0.386 · 4⌉ = 2 entries

    # Γ has halved with the learning rate, and r = (¾, ¼) has taken over from the data shares.
    second = decide(strategy, 2, UPDATES, sizes=[10, 30])
    assert_allclose(second.rewards[0].change, [0.45, 0.6, -0.2, 0.15], rtol=1e-6)


def test_exact_values_by_hand(tiny, decide):
    values = decide(tiny(CGSV, 2, 4, valuation="exact", power=1), 1, UPDATES, sizes=[30, 10]).values
    alone = np.array([3, 1]) / sqrt(10)
    assert_allclose(values, (alone + 1 - alone[::-1]) / 2, rtol=1e-6)


def test_an_opponent_sits_on_the_floor(tiny, decide):
    decision = decide(tiny(CGSV, 3, 1, power=1), 1, [[1], [1], [-1]])
    assert_allclose(decision.columns["importance"], np.array([0.05, 0.05, 0.001]) / 0.101)


def test_relative_importance_lets_beta_matter(tiny, decide):
    shares = decide(tiny(CGSV, 2, 4, beta=2, relative=True, power=1), 1, UPDATES, sizes=[30, 10]).shares
    assert_allclose(shares, [1, tanh(2 / 3) / tanh(2)], rtol=1e-6)


def test_exact_values_do_not_run_away(tiny, decide):
    strategy, rng = tiny(CGSV, 5, 50, valuation="exact", power=1), np.random.default_rng(0)
    for number in range(1, 201):
        decision = decide(strategy, number, 0.2 + rng.normal(size=(5, 50)))
    assert decision.columns["importance"] == pytest.approx(0.2, abs=0.05)


def test_a_huge_update_buys_nothing(tiny, decide):
    updates = np.random.default_rng(0).normal(1, 1, size=(4, 30))
    honest = decide(tiny(CGSV, 4, 30, gamma=1, power=1), 1, updates)
    scaled = decide(tiny(CGSV, 4, 30, gamma=1, power=1), 1, updates * [[1e6], [1], [1], [1]])
    assert_allclose(scaled.values, honest.values, rtol=1e-5)


def test_by_default_shares_are_the_papers_cubed(tiny, decide):
    updates = np.random.default_rng(0).normal(1, 1, size=(4, 10))
    ours, papers = (decide(tiny(CGSV, 4, 10, **options), 1, updates).shares for options in ({}, {"power": 1}))
    assert_allclose(ours, papers**3)
