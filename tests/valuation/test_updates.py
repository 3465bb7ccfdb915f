from math import ceil

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fedfair.valuation import largest_entries, same_length


@given(st.integers(0, 10_000), st.lists(st.integers(1, 40), min_size=1, max_size=4), st.floats(0, 1))
def test_a_reward_holds_exactly_its_share_of_each_tensor_even_with_ties(seed, sizes, share):
    update = np.random.default_rng(seed).choice([-3, -2, -1, 1, 2, 3], size=sum(sizes)).astype(np.float32)
    reward, whole = largest_entries(update, np.array([share, 1]), sizes)
    np.testing.assert_array_equal(whole, update)
    edges = np.cumsum(sizes)[:-1]
    for given_, tensor in zip(np.split(reward, edges), np.split(update, edges), strict=True):
        kept = given_ != 0
        assert kept.sum() == ceil(share * len(tensor))
        np.testing.assert_array_equal(given_[kept], tensor[kept])
        assert np.abs(tensor[~kept]).max(initial=0) <= np.abs(tensor[kept]).min(initial=3)


def test_same_length_keeps_directions_and_zeros():
    updates = np.array([[3, 4], [0, 0], [0, 1e30], [1, 0]], dtype=np.float32)
    np.testing.assert_allclose(same_length(updates, 0.5), [[0.3, 0.4], [0, 0], [0, 0.5], [0.5, 0]], rtol=1e-6)
    np.testing.assert_allclose(same_length(updates), [[3, 4], [0, 0], [0, 5], [5, 0]], rtol=1e-6)
