from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_percentage_error

import fedfair
from fedfair.data.datasets import medmnist, series
from fedfair.data.split import split, stream_slice
from fedfair.simulation.plans import plan_run
from fedfair.training.tasks import task_class


@pytest.fixture
def rising_load():
    """A load that counts the hours, so that every value tells its time."""
    Path("electricity").mkdir()
    hours = pd.date_range("2015-01-01", periods=10_000, freq="h", tz="UTC")
    table = pd.DataFrame({"utc_timestamp": hours, "DE_load_actual_entsoe_transparency": 1.0 + np.arange(10_000)})
    table.to_csv("electricity/opsd_de_load_60min.csv", index=False)


def made_up_book(rows):
    """A small file in FI-2010's layout: one column an example, and five rows of labels after the features."""
    Path("hft").mkdir()
    features = np.random.default_rng(0).normal(size=(144, 3_000))
    labels = 1 + np.digitize(features[:8].sum(axis=0), [-1.2, 1.2])
    np.savetxt("hft/Train_Dst_NoAuction_ZScore_CF_3.txt", np.vstack([features, *[labels] * 5])[:rows], "%16.7e")
    return features, labels


def divided(**settings):
    plan = plan_run({"dataset": "electricity", "data_dir": ".", "clients": 3} | settings)
    return split(plan.dataset, plan.configs[0]), plan.configs[0]


def test_inputs_are_earlier_loads_and_the_test_set_is_the_future(rising_load):
    data, _ = divided()
    lags = (data.scored.y[:, None] - data.scored.x) * data.schema.label_spread
    np.testing.assert_allclose(lags, np.broadcast_to(series.LAGS, lags.shape), atol=0.01)
    assert max(shard.data.y.max() for shard in data.shards) < data.validation.y.min()
    assert data.validation.y.max() < data.scored.y.min()


def test_each_slice_of_a_stream_wholly_precedes_the_next(rising_load):
    data, _ = divided(stream={"slices": 7})
    slices = [np.concatenate([stream_slice(own, number, 7).y for own in data.clean]) for number in range(1, 8)]
    assert all(slices[k].max() < slices[k + 1].min() for k in range(6))


def test_the_score_is_minus_the_percentage_error_in_megawatts(rising_load):
    data, config = divided()
    schema, y = data.schema, data.scored.y.astype(float)
    true, guessed = (values * schema.label_spread + schema.label_mean for values in (y, 0.9 * y))
    points = task_class(schema)(schema, config).points(0.9 * y[:, None], y)
    assert -points.mean() == pytest.approx(mean_absolute_percentage_error(true, guessed))


@pytest.mark.slow
def test_the_real_load_is_forecast_better_than_by_the_last_hour(real_data):
    settings = {"dataset": "electricity", "data_dir": real_data("electricity")}
    data, config = divided(**settings)
    naive = task_class(data.schema)(data.schema, config).points(data.scored.x[:, :1], data.scored.y).mean()
    assert fedfair.run(**settings, strategy="fedavg", clients=3, rounds=4, standalone=False).summary["mean"] > naive


def test_an_order_book_is_read_by_columns_and_learned():
    features, labels = made_up_book(149)
    dataset = series.hft(Path())
    np.testing.assert_array_equal(dataset.labels, labels - 1)
    np.testing.assert_allclose(dataset.fit_encoding(None).inputs(np.arange(5)), features.T[:5], rtol=1e-6)
    run = fedfair.run(dataset="hft", data_dir=".", strategy="fedavg", clients=2, rounds=8, standalone=False)
    assert run.summary["mean"] > 0.6


def test_a_missing_or_short_order_book_is_explained():
    with pytest.raises(fedfair.InputError, match=r"does not download hft. Get Train_Dst.*NoAuction_Zscore_Training"):
        series.hft(Path())
    made_up_book(40)
    with pytest.raises(fedfair.InputError, match="it has 40 rows"):
        series.hft(Path())


@pytest.mark.parametrize(
    ("name", "rows", "classes"), [("breastmnist", 780, 2), ("retinamnist", 1_600, 5), ("pathmnist", 1_000, 9)]
)
def test_medmnist_is_read_and_a_subset_is_called_one(real_data, name, rows, classes):
    dataset = medmnist.read(name, real_data("medmnist"))
    assert (len(dataset.labels), len(dataset.schema.classes)) == (rows, classes)
    assert bool(dataset.notes) == (name == "pathmnist")


def test_the_shares_of_each_day_are_merged_in_time():
    lengths = [30, 60, 40, 90, 50] * 2
    share = np.repeat(np.arange(10) % 5, lengths)
    time = np.concatenate([place // 5 + (np.arange(length) + 0.5) / length for place, length in enumerate(lengths)])
    Path("hft").mkdir()
    np.savetxt("hft/Train_Dst_NoAuction_ZScore_CF_3.txt", [share / 2, *[time] * 143, 1 + share % 3])
    dataset = series.hft(Path())
    x = dataset.fit_encoding(None).inputs(np.arange(len(share)))
    assert (np.diff(x[:, 1]) >= 0).all()
    assert len(set(x[-54:, 0])) == 5  # the test rows, which are the latest
    np.testing.assert_array_equal(dataset.labels, x[:, 0] * 2 % 3)


@pytest.mark.slow
def test_the_real_days_come_in_order_with_their_five_shares_merged(real_data):
    dataset = series.hft(folder := real_data("fi2010"))
    prices = dataset.fit_encoding(None).inputs(np.arange(len(dataset.labels)))[:, 0]
    first_day = np.loadtxt(folder / "fi2010/Train_Dst_NoAuction_ZScore_CF_1.txt.xz", np.float32, max_rows=1)
    assert len(prices) == 39_512 + 38_397 + 28_535
    order = series._time_order(first_day)
    np.testing.assert_array_equal(prices[:39_512], first_day[order])
    for places in np.split(np.argsort(order), [3454, 9772, 14694, 25413]):
        assert (np.diff(places) > 0).all()
        assert places[0] < 20 and places[-1] > 39_490
