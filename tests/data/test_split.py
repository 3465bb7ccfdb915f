import numpy as np
import pytest

from fedfair.config.run import RunConfig
from fedfair.data.arrays import from_arrays
from fedfair.data.dataset import Examples
from fedfair.data.split import split, stream_slice


def numbered(has_test=True, test_shift=0):
    """Each row's one feature is its number, so that rows can be told apart after scaling."""
    rows = np.arange(2_400.0)
    parts = [(rows[:2_000, None], rows[:2_000] % 4), (rows[2_000:, None] + test_shift, rows[2_000:] % 4)]
    return from_arrays(parts, test_rows=len(parts[-1][1]) * has_test)


@pytest.mark.parametrize("has_test", [True, False])
@pytest.mark.parametrize("partition", ["uni", "pow", "cla", "dirichlet"])
def test_no_row_is_in_two_places(partition, has_test):
    data = split(numbered(has_test), RunConfig(partition=partition, clients=4, examples=600, pool_share=0.4))
    parts = [data.validation, data.scored, *(part for shard in data.shards for part in (shard.data, shard.pool))]
    rows = Examples.join(parts).x.ravel()
    assert len(np.unique(rows)) == len(rows) == 600 + len(data.validation) + len(data.scored)
    assert not data.notes


def test_cla_says_when_clients_share_rows():
    data = split(numbered(), RunConfig(partition="cla", clients=4, examples=1_800))
    dealt = Examples.join([shard.data for shard in data.shards]).x
    assert f"{1_800 - len(np.unique(dealt))} of the 1,800 examples repeat" in data.notes[0]
    assert not np.isin(dealt, Examples.join([data.validation, data.scored]).x).any()


def test_scaling_never_sees_the_test_set():
    config = RunConfig(clients=2)
    plain, shifted = split(numbered(), config), split(numbered(test_shift=1e6), config)
    np.testing.assert_array_equal(plain.shards[0].data.x, shifted.shards[0].data.x)
    dealt = Examples.join([shard.data for shard in plain.shards]).x
    assert (dealt.mean(), dealt.std()) == pytest.approx((0, 1), abs=1e-4)


@pytest.mark.parametrize(("labels", "shares"), [(0.8, [0.2, 0.4, 0.6, 0.8]), ((1, 0, 0, 0.5), [1, 0, 0, 0.5])])
def test_label_noise_is_graded_and_spares_the_clean_copy(labels, shares):
    data = split(numbered(), RunConfig(partition="uni", clients=4, noise={"labels": labels}))
    clean = split(numbered(), RunConfig(partition="uni", clients=4))
    changed = [(shard.data.y != rows.y).mean() for shard, rows in zip(data.shards, data.clean, strict=True)]
    assert changed == pytest.approx(np.array(shares) * 3 / 4, abs=0.05)  # a random label is right one time in 4
    np.testing.assert_array_equal(Examples.join(data.clean).y, Examples.join([s.data for s in clean.shards]).y)


def test_a_stream_gives_each_row_once_and_in_even_slices():
    rows = split(numbered(), RunConfig(clients=1, examples=103)).shards[0].data
    slices = [stream_slice(rows, number, 10) for number in range(1, 11)]
    np.testing.assert_array_equal(Examples.join(slices).x, rows.x)
    assert {len(each) for each in slices} == {10, 11}
