import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fedfair.config.run import RunConfig
from fedfair.data.corruption import corrupted, levels
from fedfair.data.dataset import Examples, Schema
from fedfair.data.split import Shard

ROWS = 2_000
SCHEMA = Schema(tuple("abcd"))
CLEAN = Examples(np.ones((ROWS, 30), np.float32), np.zeros(ROWS, int), np.full(ROWS, -1))
for array in (CLEAN.x, CLEAN.y):
    array.flags.writeable = False  # corruption must copy


def noisy(client=3, round_=1, **settings):
    return corrupted(CLEAN, SCHEMA, RunConfig(clients=4, rounds=5, **settings), client, round_)


def changed(data):
    return (data.x != CLEAN.x).any(axis=1)


def test_levels_rise_with_the_client_or_follow_a_list():
    config = RunConfig(clients=4, noise={"labels": 0.6, "missing": (0.5, 0, 0, 1)})
    assert [levels(config, client, 1)["labels"] for client in range(4)] == pytest.approx([0.15, 0.3, 0.45, 0.6])
    assert [levels(config, client, 9)["missing"] for client in range(4)] == [0.5, 0, 0, 1]


def test_drift_moves_evenly_from_the_first_level_to_the_last():
    config = RunConfig(clients=2, rounds=5, noise={"labels": 0.8}, drift={"labels": (0, 1), "features": 0.4})
    assert [levels(config, 0, round_)["labels"] for round_ in (1, 2, 5)] == pytest.approx([0.4, 0.3, 0])
    assert levels(config, 1, 3) == pytest.approx({"labels": 0.9, "features": 0.2, "missing": 0})


def test_label_noise_draws_from_every_class_the_true_one_included():
    data = noisy(noise={"labels": 0.6})
    assert np.bincount(data.y) / ROWS == pytest.approx([0.4 + 0.15, 0.15, 0.15, 0.15], abs=0.025)
    assert not changed(data).any()


def test_feature_noise_is_gaussian_on_its_share_of_the_rows():
    data = noisy(client=1, noise={"features": 0.6})
    assert changed(data).sum() == 0.3 * ROWS
    assert (data.x[changed(data)].mean(), data.x[changed(data)].std()) == pytest.approx((1, 1.2), abs=0.03)
    assert not data.y.any()


def test_missing_values_zero_half_the_features():
    data = noisy(noise={"missing": 0.25})
    assert changed(data).sum() == 0.25 * ROWS
    assert set(np.unique(data.x)) == {0, 1}
    assert data.x[changed(data)].mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("kind", ["labels", "features", "missing"])
def test_a_higher_level_changes_the_same_rows_in_the_same_way_and_more(kind):
    low, high = noisy(noise={kind: 0.2}), noisy(noise={kind: 0.5})
    rows = changed(low) | (low.y != 0)
    assert 0 < rows.sum() < (changed(high) | (high.y != 0)).sum()
    assert_array_equal(low.x[rows], high.x[rows])
    assert_array_equal(low.y[rows], high.y[rows])


def test_each_client_and_seed_has_its_own_noise():
    draws = [noisy(client, seed=seed, noise={"labels": (1,) * 4}).y for client, seed in [(0, 0), (1, 0), (0, 1)]]
    assert len({draw.tobytes() for draw in draws}) == 3


def test_a_drifting_shard_and_a_pooled_one_give_each_rounds_noise():
    config = RunConfig(clients=2, rounds=5, drift={"features": 1})
    shard = Shard("0", len(CLEAN), 0.0, CLEAN, CLEAN[:0])
    assert [changed(shard.rows(SCHEMA, config, 1, round_)).mean() for round_ in (1, 3, 5)] == [0, 0.5, 1]
    pooled = Shard("0", len(CLEAN), 0.0, CLEAN, CLEAN[:0], parts=(shard, shard)).rows(SCHEMA, config, 0, 5)
    assert [changed(pooled[start : start + ROWS]).mean() for start in (0, ROWS)] == [0.5, 1]
