from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fedfair import InputError
from fedfair.valuation import Game, Truncation, game_values, validation_game

COSTS = np.arange(1, 13) / 12


def airport(costs=COSTS):
    """A coalition is worth its largest cost (Littlechild and Owen)."""
    return Game(len(costs), lambda coalitions: (coalitions * costs).max(axis=1))


def airport_values(costs=COSTS):
    """Each stretch of runway is split among those who need it."""
    return np.cumsum(np.diff(costs, prepend=0) / np.arange(len(costs), 0, -1))


@given(st.integers(0, 10_000), st.integers(1, 5))
def test_exact_values_of_any_game_match_the_definition(seed, players):
    table, bits = np.random.default_rng(seed).normal(size=2**players), 2 ** np.arange(players)
    orders, expected = [list(order) for order in permutations(range(players))], np.zeros(players)
    for order in orders:
        expected[order] += np.diff(table[np.append(0, bits[order].cumsum())]) / len(orders)
    valued = game_values(Game(players, lambda coalitions: table[coalitions @ bits]), sampler="exact")
    assert_allclose(valued.values, expected, atol=1e-12)


@pytest.mark.parametrize("sampler", ["orders", "pasf"])
def test_sampled_values_lie_within_their_errors_and_their_budget(sampler):
    game = airport()
    valued = game_values(game, sampler=sampler, orders=300)
    assert valued.method == sampler
    assert (np.abs(valued.values - airport_values()) < 3.5 * valued.errors).all()
    assert valued.errors.max() < 0.025
    assert game.evaluations <= 300 * 12
    assert_array_equal(game_values(airport(), sampler=sampler, orders=300).values, valued.values)


def test_few_orders_are_unbiased_and_efficient():
    estimates = np.array([game_values(airport(), orders=3, seed=seed).values for seed in range(500)])
    assert_allclose(estimates.sum(axis=1), 1)
    errors = estimates.std(axis=0) / np.sqrt(len(estimates))
    assert (np.abs(estimates.mean(axis=0) - airport_values()) < 3.5 * errors).all()


def test_pasf_spends_its_samples_on_the_players_known_least_well():
    # Ten players always add 1. Only the last two, who add 1 between them, need sampling.
    def worst_error(sampler):
        game = Game(12, lambda coalitions: coalitions[:, :10].sum(axis=1) + coalitions[:, 10:].all(axis=1))
        valued = game_values(game, sampler=sampler, orders=100)
        assert_allclose(valued.values, [1] * 10 + [0.5] * 2, atol=0.15)
        return valued.errors.max()

    # 100 samples each, against 50 and half of 300 more.
    assert worst_error("orders") == pytest.approx(0.5 / 100**0.5, rel=0.05)
    assert worst_error("pasf") == pytest.approx(0.5 / 200**0.5, rel=0.15)


def test_a_small_game_is_solved_exactly_within_the_budget():
    valued = game_values(airport(COSTS[:5]))
    assert valued.method == "exact"
    assert_allclose(valued.values, airport_values(COSTS[:5]))


def test_leave_one_out_credits_only_what_nobody_else_brings():
    assert_allclose(game_values(airport(), sampler="loo").values, [0] * 11 + [1 / 12])


def test_truncation_ends_an_order_at_the_full_utility():
    whole, cut = airport(), airport()
    assert_array_equal(game_values(cut, truncation=Truncation(tolerance=0.001)).values, game_values(whole).values)
    assert cut.evaluations < 0.8 * whole.evaluations

    # The first to join comes within 1 of everyone, and with 12 orders each player is first once.
    assert_allclose(game_values(airport(), orders=12, truncation=Truncation(tolerance=1)).values, COSTS / 12)


def test_a_game_that_hardly_moves_is_skipped():
    game = Game(12, lambda coalitions: 0.93 + 0.01 * coalitions.any(axis=1))
    valued = game_values(game, truncation=Truncation(skip=0.01))
    assert (valued.method, valued.values.any(), game.evaluations) == ("skipped", False, 2)


def test_no_coalition_is_scored_twice():
    asked = []

    def utility(coalitions):
        asked.extend(map(bytes, coalitions))
        return coalitions.sum(axis=1) ** 2

    game_values(Game(9, utility), sampler="pasf", orders=40)
    assert len(asked) == len(set(asked))


def test_the_validation_game_scores_weighted_means(monkeypatch):
    monkeypatch.setattr("fedfair.valuation.games._VALUES_AT_ONCE", 2)  # several batches
    updates, weights = np.float32([[4], [8], [100]]), np.array([0.75, 0.25, 0])
    game = validation_game(lambda models: [model[0] for model in models], np.float32([10]), updates, weights)
    coalitions = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 1], [0, 0, 1]], dtype=bool)
    assert_allclose(game.worth(coalitions), [10, 14, 18, 15, 10])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: game_values(airport(), sampler="psaf"), "Did you mean 'pasf'"),
        (lambda: game_values(airport(), orders=1), "at least 2"),
        (lambda: game_values(airport(np.ones(21)), sampler="exact"), "at most 20"),
        (lambda: game_values(airport(np.ones(2_001))), "at most 2,000"),
        (lambda: game_values(Game(3, lambda coalitions: 1.0)), "one finite number"),
        (lambda: game_values(airport(np.array([1, np.nan]))), "one finite number"),
        (lambda: Game(0, len), "at least one"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
