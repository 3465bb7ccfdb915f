from math import ceil

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fedfair.valuation import capping, largest_entries, levelling, relatedness, scaled


@given(st.integers(0, 10_000), st.lists(st.integers(1, 40), min_size=1, max_size=4), st.floats(0, 1))
def test_a_reward_holds_exactly_its_share_of_each_tensor_even_with_ties(seed, sizes, share):
    update = np.random.default_rng(seed).choice([-3, -2, -1, 1, 2, 3], size=sum(sizes)).astype(np.float32)
    reward, whole = np.array(largest_entries(update, np.array([share, 1]), sizes))
    np.testing.assert_array_equal(whole, update)
    edges = np.cumsum(sizes)[:-1]
    for given_, tensor in zip(np.split(reward, edges), np.split(update, edges), strict=True):
        kept = given_ != 0
        assert kept.sum() == ceil(share * len(tensor))
        np.testing.assert_array_equal(given_[kept], tensor[kept])
        assert np.abs(tensor[~kept]).max(initial=0) <= np.abs(tensor[kept]).min(initial=3)


def test_levelling_and_capping_keep_directions_and_zeros():
    updates = np.array([[3, 4], [0, 0], [0, 1e30], [1, 0]], dtype=np.float32)
    for factors, expected in [
        (levelling(updates, 0.5), [[0.3, 0.4], [0, 0], [0, 0.5], [0.5, 0]]),
        (levelling(updates), [[3, 4], [0, 0], [0, 5], [5, 0]]),
        (capping(updates), [[3, 4], [0, 0], [0, 5], [1, 0]]),
    ]:
        np.testing.assert_allclose(scaled(updates, factors), expected, rtol=1e-6)


@given(st.integers(0, 10_000), st.lists(st.sampled_from([0, 0.01, 0.3, 0.5, 1]), min_size=1, max_size=6))
def test_rewards_match_a_stable_sort_of_the_magnitudes(seed, shares):
    update = np.random.default_rng(seed).integers(-3, 4, size=30).astype(np.float32)
    order = sorted(range(30), key=lambda place: -abs(update[place]))
    for share, reward in zip(shares, largest_entries(update, np.array(shares), [30]), strict=True):
        np.testing.assert_array_equal(reward, update * np.isin(range(30), order[: ceil(share * 30)]))


def test_the_relatedness_of_noise_is_standard_normal_and_that_of_a_copy_is_the_root_of_its_size():
    rng = np.random.default_rng(0)
    update = rng.normal(0.5, 1, size=(1, 2_500)) * (rng.random(2_500) < 0.3)
    for noise in (rng.uniform(-1, 3, size=(1_000, 2_500)), update * rng.choice([-1, 1], size=(1_000, 2_500))):
        ratios = relatedness(noise, update)
        np.testing.assert_allclose([ratios.mean(), ratios.std()], [0, 1], atol=0.1)
    balanced = np.resize([1.0, -2.0], (1, 2_500))
    np.testing.assert_allclose(relatedness(balanced, np.vstack([balanced, 0 * balanced])), [[50, 0]])
