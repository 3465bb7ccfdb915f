"""The four solutions, against their definitions."""

from itertools import permutations, product

import numpy as np
import pytest
from scipy.optimize import linprog, minimize

from fedfair.valuation import Game, solve_game


def table_game(players, seed):
    worths = np.random.default_rng(seed).random(2**players)
    return Game(players, lambda rows: worths[rows @ 2 ** np.arange(players)]), lambda members: worths[
        sum(2**i for i in members)
    ]


@pytest.mark.parametrize("players", [1, 2, 3, 5, 6])
def test_shapley_banzhaf_and_leave_one_out_match_brute_force(players):
    game, worth = table_game(players, players)
    everyone, orders = range(players), list(permutations(range(players)))
    subsets = [set(np.flatnonzero(bits)) for bits in product([0, 1], repeat=players)]
    expected = {
        "shapley": [np.mean([worth(o[: o.index(i) + 1]) - worth(o[: o.index(i)]) for o in orders]) for i in everyone],
        "banzhaf": [np.mean([worth(s | {i}) - worth(s - {i}) for s in subsets]) for i in everyone],
        "leave-one-out": [worth(everyone) - worth(set(everyone) - {i}) for i in everyone],
    }
    for solution, values in expected.items():
        found = solve_game(game, solution)
        np.testing.assert_allclose(found.values, values, atol=1e-9)
        assert not found.errors.any()


@pytest.mark.parametrize("seed", range(5))
def test_the_least_core_is_the_most_even_of_the_least_short_divisions(seed):
    game, _ = table_game(4, seed)
    proper = np.array(list(product([False, True], repeat=4)))[1:-1]
    empty, full = game.ends()
    worths, total = game.worth(proper) - empty, full - empty
    shortfall = linprog([0] * 4 + [1], -np.c_[proper, [1] * 14], -worths, [[1] * 4 + [0]], [total], (None, None)).fun
    rules = [
        {"type": "ineq", "fun": lambda x: proper @ x + shortfall + 1e-8 - worths},
        {"type": "eq", "fun": lambda x: x.sum() - total},
    ]
    evenest = minimize(lambda x: x @ x, np.zeros(4), constraints=rules, tol=1e-12).x
    np.testing.assert_allclose(solve_game(game, "least-core").values, evenest, atol=1e-4)


def test_the_only_holder_of_a_left_glove_gets_the_whole_core():
    gloves = Game(3, lambda rows: rows[:, 0] & rows[:, 1:].any(axis=1))
    np.testing.assert_allclose(solve_game(gloves, "least-core").values, [1, 0, 0], atol=1e-5)


@pytest.mark.parametrize(("solution", "agreement"), [("shapley", 0.99), ("banzhaf", 0.98)])
def test_sampled_values_lie_within_their_errors(solution, agreement):
    sizes = np.random.default_rng(0).random(13) ** 2

    def game():
        return Game(13, lambda rows: 1 - np.exp(-(rows @ sizes)))

    exact = solve_game(game(), solution, budget=2**13).values
    samples = [solve_game(game(), solution, budget=600, seed=seed) for seed in range(20)]
    misses = np.array([(sample.values - exact) / sample.errors for sample in samples])
    assert 0.9 < np.mean(np.abs(misses) < 1.96) < 1
    assert min(np.corrcoef(sample.values, exact)[0, 1] for sample in samples) > agreement
