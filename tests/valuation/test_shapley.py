from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedfair import InputError, shapley_values


def cosine(a, b):
    lengths = np.linalg.norm(a) * np.linalg.norm(b)
    return a @ b / lengths if lengths else 0.0


def brute_force(updates, utility=cosine):
    """The definition: each client's marginal worth, averaged over every order, from the vectors themselves."""
    values, orders = np.zeros(len(updates)), list(permutations(range(len(updates))))
    for order in orders:
        worth = [utility(updates[list(order[:k])].sum(axis=0), updates.sum(axis=0)) for k in range(len(order) + 1)]
        values[list(order)] += np.diff(worth)
    return values / len(orders)


def random_updates(seed, clients, size=12):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(clients, size)) + rng.normal(size=size)) * rng.lognormal(size=(clients, 1))


seeds = st.integers(0, 10_000)


@given(seeds, st.integers(1, 5))
def test_exact_values_match_brute_force(seed, clients):
    updates, weights = random_updates(seed, clients), np.random.default_rng(seed).random(clients)
    valued = shapley_values(updates, weights=weights)
    assert valued.method == "exact"
    np.testing.assert_allclose(valued.values, brute_force(updates * weights[:, None]), atol=1e-10)


@given(seeds, st.integers(1, 5))
def test_dot_values_match_brute_force(seed, clients):
    updates = random_updates(seed, clients)
    np.testing.assert_allclose(shapley_values(updates, method="dot").values, brute_force(updates, np.dot), atol=1e-8)


@given(seeds, st.integers(1, 40))
def test_the_approximation_is_the_cosine_with_the_aggregate(seed, clients):
    updates = random_updates(seed, clients)
    expected = [cosine(update, updates.sum(axis=0)) for update in updates]
    np.testing.assert_allclose(shapley_values(updates, method="cosine").values, expected, atol=1e-12)


@given(seeds, st.integers(3, 12), st.sampled_from(["exact", "sampled"]))
def test_efficiency_and_the_null_player(seed, clients, method):
    updates = random_updates(seed, clients)
    updates[1] = 0
    values = shapley_values(updates, method=method).values
    assert values.sum() == pytest.approx(1)
    assert values[1] == pytest.approx(0, abs=1e-12)


@given(seeds, st.integers(3, 12))
def test_symmetry(seed, clients):
    updates = random_updates(seed, clients)
    updates[0] = updates[-1]
    values = shapley_values(updates).values
    assert values[0] == pytest.approx(values[-1])
    order = np.random.default_rng(seed).permutation(clients)
    np.testing.assert_allclose(shapley_values(updates[order]).values, values[order], atol=1e-10)


def test_updates_that_cancel_have_no_direction():
    updates = np.array([[0.1, 0.7], [-0.1, -0.7], [0.3, 0.2]])
    np.testing.assert_allclose(shapley_values(updates).values, brute_force(updates), atol=1e-10)
    for method in ("exact", "sampled", "cosine", "dot"):
        assert not shapley_values(updates[:2], method=method).values.any()
        assert not shapley_values(np.zeros((3, 2)), method=method).values.any()


def test_sampling_is_unbiased_and_its_errors_are_honest():
    updates = random_updates(0, 14)
    truth = shapley_values(updates).values
    draws = [shapley_values(updates, method="sampled", blocks=30, seed=seed) for seed in range(60)]
    z = np.array([(draw.values - truth) / draw.errors for draw in draws])
    assert 0.85 < z.std() < 1.25
    assert np.abs(np.mean([draw.values for draw in draws], axis=0) - truth).max() < 1e-3


def test_auto_samples_above_twenty_clients():
    assert shapley_values(random_updates(0, 20)).method == "exact"
    valued = shapley_values(random_updates(0, 21))
    assert valued.method == "sampled"
    assert (valued.errors > 0).all()
    np.testing.assert_array_equal(valued.values, shapley_values(random_updates(0, 21)).values)


def test_any_array_is_valued_alike():
    updates = np.random.default_rng(0).integers(-5, 9, size=(3, 200_000))  # several blocks of columns
    expected = brute_force(updates.astype(float))
    for form in (updates, updates.tolist(), updates.astype(np.float32) * 1e30, updates.reshape(3, 400, 500)):
        np.testing.assert_allclose(shapley_values(form).values, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("updates", "options", "message"),
    [
        ([[1, 2], [3]], {}, "differ in length"),
        ([1, 2], {}, "one row of numbers"),
        ([[1, 2], [np.nan, 0]], {}, "Update 1 holds NaN"),
        ([[1], [2]], {"weights": [1]}, "must be 2 numbers"),
        ([[1], [2]], {"method": "exakt"}, "Did you mean 'exact'"),
        (np.ones((40, 2)), {"method": "exact"}, "at most 24"),
    ],
)
def test_bad_input_is_refused(updates, options, message):
    with pytest.raises(InputError, match=message):
        shapley_values(updates, **options)


@given(seeds, st.integers(1, 30))
def test_leave_one_out_is_the_fall_in_the_cosine(seed, clients):
    updates = random_updates(seed, clients)
    expected = [1 - cosine(np.delete(updates, i, axis=0).sum(axis=0), updates.sum(axis=0)) for i in range(clients)]
    np.testing.assert_allclose(shapley_values(updates, method="loo").values, expected, atol=1e-9)


def test_leave_one_out_is_zero_where_the_updates_cancel():
    assert not shapley_values([[1, 2], [-1, -2]], method="loo").values.any()


def test_pasf_estimates_the_cosine_game():
    updates = random_updates(0, 14)
    valued = shapley_values(updates, method="pasf", blocks=200)
    assert valued.method == "pasf"
    assert (np.abs(valued.values - shapley_values(updates).values) < 4 * valued.errors).all()
    np.testing.assert_allclose(shapley_values(updates[:4], method="pasf").values, brute_force(updates[:4]))
