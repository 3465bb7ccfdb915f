"""New rows through saved models; regression; and probabilities that mean what they say."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score, recall_score

import fedfair
from fedfair import plugins

QUICK = {"standalone": False, "contributions": False, "tune": False, "eval_every": 0, "clients": 3}


def patients(rows, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"marker": rng.normal(size=rows), "ward": rng.choice(["a", "b"], rows)})
    table["weight"], chances = rng.normal(80, 9, rows), expit(1.5 * table.marker + shift)
    return table.assign(sick=np.where(rng.random(rows) < chances, "yes", "no")), chances


def houses(rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"area": rng.gamma(9, 10, rows), "town": rng.choice(["a", "b", "c"], rows)})
    return table.assign(price=(2_000 * table.area + 5e4 * (table.town == "a") + rng.normal(0, 3e4, rows)).round())


@pytest.mark.parametrize("strategy", ["cgsv", "once"])
def test_the_command_gives_what_the_run_scored(strategy, command):
    (test := patients(300, 1)[0]).to_csv("test.csv", index=False)
    job = {"dataset": patients(900, 0)[0], "label": "sick", "test": "test.csv", "rounds": 3, **QUICK}
    member = fedfair.run(**job, strategy=strategy, out="run").clients.iloc[1]
    test.rename(columns=str.upper).assign(id="=1+1").to_csv("new.csv", sep=";", decimal=",", index=False)
    status, printed, _ = command("predict run new.csv --member 1 --out p.csv")
    found = pd.read_csv("p.csv")
    assert list(found) == [*map(str.upper, test), "id", "prediction", "probability no", "probability yes"]
    assert (found.prediction == test.sick).mean() == pytest.approx(member.score)
    assert [member.specificity, member.sensitivity] == pytest.approx(
        recall_score(test.sick, found.prediction, average=None)
    )
    assert (status, found.id[0], f"sensitivity {member.sensitivity:.3f}" in printed) == (0, "'=1+1", True)
    assert "run --strategy standalone" in command("predict run new.csv --strategy standalone")[2]
    test[test.sick == "yes"].to_csv("sick.csv", index=False)
    assert "nan" not in command("predict run sick.csv --member 1")[1]
    assert "p.csv exists" in command("predict run new.csv --member 1 --out p.csv")[2]


def test_new_rows_get_the_checks_of_old_ones(command):
    fedfair.compare(dataset=patients(600, 0)[0], label="sick", strategy="cgsv", seeds=1, rounds=2, out="runs", **QUICK)
    new = patients(50, 1)[0].drop(columns="sick")
    assert fedfair.predict("runs", new.assign(ward="c"), member=0).attrs["cautions"][0].startswith("ward has words")
    for rows, settings, cause in [
        (new, {}, "Choose one with --member: 0, 1, 2"),
        (new, {"member": "x"}, "Unknown member"),
        (new, {"strategy": "sync"}, "Unknown strategy"),
        (new.drop(columns="marker"), {"member": 0}, "needs marker"),
        (new.assign(weight=new.weight * 1_000), {"member": 0}, "times as large"),
    ]:
        with pytest.raises(fedfair.InputError, match=cause):
            fedfair.predict("runs", rows, **settings)
    next(Path("runs").glob("*/models/client-0.pt")).write_bytes(b"cos\nsystem\n(S'touch ran'\ntR.")
    with pytest.raises(fedfair.InputError, match="damaged"):
        fedfair.predict("runs", new, member=0)
    assert not Path("ran").exists()


@pytest.mark.parametrize("strategy", ["fedavg", "once"])
def test_probabilities_are_right_where_classes_were_weighed(strategy):
    run = fedfair.run(dataset=patients(8_000, 0, -3)[0], label="sick", strategy=strategy, rounds=10, **QUICK)
    new, chances = patients(2_000, 1, -3)
    found = fedfair.predict(run.path, new, member=run.clients.share.idxmax())
    assert run.summary["metric"] == "balanced-accuracy"
    assert np.abs(found["probability yes"] - chances).mean() < 0.035  # uncorrected, it is about 0.25
    assert found.attrs["scores"]["calibration_error"] < 0.04 > run.summary["calibration_error"]


def test_final_models_are_trained_on_every_row_and_change_no_score():
    table = houses(300, 0).assign(site=["x", "y"] * 150)
    job = {"dataset": table, "label": "price", "partition": "column:site", "strategy": "standalone", "folds": 1}
    job |= {"batch_size": 300, "optimizer": "sgd", "lr": 0.3, "lr_decay": 1, "rounds": 60, "eval_every": 0}
    run, own = fedfair.run(**job, final=True), table[table.site == "x"]
    x = pd.get_dummies(own[["area", "town"]])
    found = fedfair.predict(run.path, own, member="X").prediction
    np.testing.assert_allclose(found, LinearRegression().fit(x, own.price).predict(x), rtol=1e-3)
    assert run.clients.equals(fedfair.run(**job).clients)


def test_arrays_are_scaled_as_the_run_scaled_its_own():
    x = np.random.default_rng(0).normal(50, 9, size=(500, 6, 3)) * [1, 100, 0.01]
    y = np.array(["low", "high"])[(x[:, -1, 2] > 0.5) * 1]
    run = fedfair.run(
        dataset={"x_train": x[:400], "y_train": y[:400], "x_test": x[400:], "y_test": y[400:]},
        strategy="fedavg",
        **QUICK,
    )
    np.savez("new.npz", x=x[400:])
    assert (fedfair.predict(run.path, "new.npz").prediction == y[400:]).mean() == run.summary["mean"] > 0.9


def test_a_folder_of_the_first_release_predicts():
    folders = [path.parents[1] for path in Path(__file__).parents[1].glob("fixtures/**/models/inputs.json")]
    for folder in [each for each in folders if '"table"' in (each / "models/inputs.json").read_text()]:
        rows = pd.read_csv(Path(fedfair.__file__).parent / "data/bundled/made_up_loans.csv")
        found = fedfair.predict(folder, rows, member=fedfair.load(folder).summary["members"][0])
        assert found.filter(like="probability").sum(axis=1).tolist() == pytest.approx([1] * len(rows))
    assert folders


def test_r2_is_scikit_learns_in_the_labels_units():
    (test := houses(200, 1)).to_csv("test.csv", index=False)
    run = fedfair.run(dataset=houses(900, 0), label="price", strategy="fedavg", test="test.csv", **QUICK)
    assert run.summary["mean"] == pytest.approx(
        r2_score(test.price, fedfair.predict(run.path, test).prediction), abs=1e-5
    )
    assert run.summary["mean"] > 0.7


@pytest.mark.slow
def test_every_strategy_and_value_serve_a_regression():
    job = {
        "dataset": houses(500, 0),
        "label": "price",
        "model": "mlp",
        "mlp": {"hidden": [16]},
        "clients": 4,
        "lr": 0.02,
    }
    names = sorted(plugins.installed("strategy"))
    table = fedfair.compare(**QUICK | job, strategy=names, seeds=1, rounds=8).table
    assert (table["max"] > 0.3).all(), table[["strategy", "max"]]
    for method in ("retrain", "summary"):
        assert fedfair.value(**job | {"model": "logistic", "mlp": None}, method=method).clients.value.sum() > 0.6


@pytest.mark.slow
@pytest.mark.figures
def test_california_by_latitude(real_data):
    table = pd.read_csv(real_data("sharing") / "sharing/california_housing.csv")
    table, label = table.assign(band=pd.qcut(table.latitude, 5, labels=False)), "median_house_value"
    (test := table.sample(4_000, random_state=0)).to_csv("test.csv", index=False)
    train, x = table.drop(index=test.index), [name for name in table if name not in (label, "band")]
    job = {"dataset": train, "label": label, "partition": "column:band", "test": "test.csv", "seeds": 1}
    result = fedfair.compare(**job, strategy="fedavg,central", standalone=False, contributions=False)
    fedavg, pooled = result.table["mean"]
    theirs = LinearRegression().fit(train[x].fillna(0), train[label]).score(test[x].fillna(0), test[label])
    assert result.runs[0].summary["cautions"] == []
    assert pooled == pytest.approx(theirs, abs=0.005)
    assert fedavg == pytest.approx(pooled, abs=0.02)
