"""`fedfair value`."""

import json
from decimal import Decimal
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge
from torch import nn

import fedfair
from fedfair.data.partitions import CASES
from fedfair.data.split import split
from fedfair.sharing.payment import split_payment
from fedfair.simulation.plans import plan_run
from fedfair.training.fast.convex import LinearFits

SMALL = {"clients": 3, "examples": 300, "rounds": 3}


@pytest.fixture(autouse=True)
def no_plots(request, monkeypatch):
    if "figures" not in request.keywords:
        monkeypatch.setattr("fedfair.sharing.report.figure", lambda draw: "")


def people(rows, seed=0, signal=2.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 6)).round(3), columns=list("abcdef"))
    return table.assign(y=signal * (table.a - table.b) + rng.logistic(size=rows) > 0)


def sites(folder="sites", **tables):
    Path(folder).mkdir()
    for name, table in tables.items():
        table.to_csv(f"{folder}/{name}.csv", index=False)
    return {"dataset": folder, "label": "y"}


def test_retraining_matches_a_scikit_learn_loop_on_the_heart_files(real_data):
    frames = {path.stem: pd.read_csv(path).drop_duplicates() for path in (real_data("heart") / "heart/sites").iterdir()}
    job = sites(**frames) | {"label": "disease"}
    plan = plan_run(job)
    folds = [split(plan.dataset, plan.configs[0], fold) for fold in range(5)]
    labels = np.concatenate([fold.scored.y for fold in folds])

    def worth(members):
        right = []
        for fold in folds:
            rows = fedfair.Examples.join([fold.shards[member].data for member in members])
            is_mixed = len(set(rows.y)) > 1
            said = LogisticRegression(tol=1e-8).fit(rows.x, rows.y).predict(fold.scored.x) if is_mixed else rows.y[0]
            right.append(said == fold.scored.y)
        return np.concatenate(right).mean()

    worths, gains = {frozenset(): np.bincount(labels).max() / len(labels)}, np.zeros(4)
    for order in permutations(range(4)):
        for place, member in enumerate(order):
            if (joined := frozenset(order[: place + 1])) not in worths:
                worths[joined] = worth(sorted(joined))
            gains[member] += (worths[joined] - worths[joined - {member}]) / 24
    np.testing.assert_allclose(fedfair.value(**job, method="retrain").clients.value, gains, atol=5e-4)


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_linear_models_in_step_match_scikit_learn(classes):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(200, 5)) @ rng.normal(size=(5, 5)) + 1).astype(np.float32)
    y = (
        (x[:, :classes] + rng.gumbel(size=(200, classes))).argmax(axis=1)
        if classes
        else x.sum(axis=1) + rng.random(200)
    )
    weights = rng.integers(3, size=(4, 200))
    for ours, own in zip(LinearFits(x, y, classes, torch.device("cpu")).answers(weights, x), weights, strict=True):
        if classes:
            theirs = LogisticRegression(tol=1e-8, max_iter=1_000).fit(x.astype(float), y, own).predict_proba(x)
            np.testing.assert_allclose(torch.tensor(ours).softmax(dim=1), theirs, atol=0.02)
        else:
            np.testing.assert_allclose(ours[:, 0], Ridge().fit(x, y, own).predict(x), atol=0.02)


def test_retraining_a_network_is_training_on_the_pooled_rows_whether_batched_or_not():
    job = SMALL | {"partition": "uni", "batch_size": 1_000, "rounds": 8}  # whole batches, so that no shuffle matters
    batched, single = (fedfair.value(**job, method="retrain", batch_clients=each) for each in (True, False))
    np.testing.assert_allclose(batched.clients.value, single.clients.value, atol=2e-3)
    central = fedfair.run(**job, strategy="central", score_on="validation", standalone=False)
    assert batched.summary["score"] == pytest.approx(central.summary["mean"], abs=2e-3)
    assert batched.clients.value.sum() == pytest.approx(batched.summary["score"] - batched.summary["chance"])


@pytest.mark.slow
@pytest.mark.parametrize("case", ["maverick", "mixed"])
def test_summaries_agree_with_retraining(case):
    true, quick = (fedfair.value(partition=case, method=method).clients.value for method in ("retrain", "summary"))
    assert np.corrcoef(true, quick)[0, 1] > 0.9


@pytest.mark.figures
def test_the_maverick_comes_first_and_the_report_says_what_it_brings(command):
    status, printed, _ = command("value --partition maverick --method summary --pay 1000.01 --out out")
    result = fedfair.load("out")
    assert list(result.clients)[:6] == ["client", "size", "value", "error", "share", "pay"]
    assert (status, result.clients.value.idxmax(), "By summaries" in printed) == (0, 5, True)
    assert sum(Decimal(cell) for cell in pd.read_csv("out/clients.csv", dtype=str).pay) == Decimal("1000.01")
    assert (result.clients.pay_low < result.clients.pay).all() and (result.clients.pay < result.clients.pay_high).all()
    page = Path("out/report.html").read_text()
    assert page.count("It brings what the others lack") == 1
    assert all(f"class {digit} (" in page for digit in (0, 1))
    assert result.removals.most_valued_first[1] < result.removals.least_valued_first[1] - 0.1
    assert json.loads(command("report out --json")[1]) == result.summary
    assert Path("out/report.html").read_text() == page


def test_a_member_that_harms_the_pool_is_named_and_pays_nothing(command):
    printed = command(
        "value --partition uni --clients 4 --examples 800 --mix label-flipper --method summary --pay 9 --out o"
    )[1]
    flipper = fedfair.load("o").clients.iloc[0]
    assert (flipper.value < 0, flipper.share, flipper.pay) == (True, 0, 0)
    assert "clearly better without client 0" in " ".join(printed.split())


@given(
    st.integers(0, 10**12), st.lists(st.floats(0, 1), min_size=1, max_size=30).filter(lambda shares: sum(shares) > 0.01)
)
def test_payments_sum_to_the_cent(cents, shares):
    paid = split_payment(Decimal(cents) / 100, np.array(shares))
    assert sum(Decimal(str(amount)) for amount in paid.tolist()) * 100 == cents
    assert np.abs(paid - cents / 100 * np.array(shares) / sum(shares)).max() < 0.0101


@pytest.mark.parametrize("method", ["retrain", "summary"])
def test_neither_a_claim_nor_repeated_rows_change_a_value(method):
    honest = fedfair.value(**SMALL, method=method).clients.value
    assert fedfair.value(**SMALL, method=method, mix="inflater,duplicator").clients.value.equals(honest)
    first, second = people(150), people(60, 1)
    once = fedfair.value(**sites("once", a=first, b=second), method=method).clients
    repeated = sites("often", a=first, b=pd.concat([second] * 5 + [second[:9]]))
    assert fedfair.value(**repeated, method=method, split="random").clients.value.equals(once.value)
    often = fedfair.value(**repeated, method=method)  # copies look like one person's rows, so another split is drawn
    assert ((often.clients.value - once.value).abs() < once.error).all()
    assert "count once: b (249)" in often.summary["cautions"][0]


def test_rows_that_are_equal_by_nature_all_count():
    rng = np.random.default_rng(0)
    tables = {
        name: pd.DataFrame({"a": (a := rng.integers(2, size=300)), "y": a ^ (rng.random(300) < 0.2)}) for name in "pq"
    }
    result = fedfair.value(**sites(**tables))
    assert (result.summary["cautions"], result.summary["held_out_rows"]) == ([], 600)
    assert result.summary["score"] > 0.75


def test_no_value_depends_on_the_test_rows():
    rng, table = np.random.default_rng(0), people(400)
    arrays = {"x_train": table.drop(columns="y").to_numpy(), "y_train": table.y.to_numpy()}
    first, second = (
        fedfair.value(dataset=arrays | {"x_test": rng.normal(size=(50, 6)), "y_test": rng.random(50) < 0.5}, clients=3)
        for _ in range(2)
    )
    assert first.clients.equals(second.clients)


def test_one_member_gets_everything():
    result = fedfair.value(clients=1, examples=200, rounds=3, pay=5)
    assert result.clients[["share", "pay"]].values.tolist() == [[1, 5]]
    assert result.clients.value[0] == pytest.approx(result.summary["score"] - result.summary["chance"])


def test_identical_members_get_the_same_and_near_copies_are_named():
    original = people(200)
    blurred = original.assign(c=original.c + 0.01)
    result = fedfair.value(**sites(a=original, b=original, c=people(200, 1)))
    assert abs(result.clients.value[0] - result.clients.value[1]) < 2 * result.clients.error[:2].sum()
    for found in (result, fedfair.value(**sites("near", a=original, b=blurred, c=people(200, 1)))):
        [caution] = found.summary["cautions"]
        assert caution.count("nearly repeat") == 1
        assert "of a nearly repeat rows of b" in caution or "of b nearly repeat rows of a" in caution


def test_a_useless_pool_is_called_so():
    result = fedfair.value(**sites(a=people(200, signal=0), b=people(90, 1, signal=0)), pay=10)
    assert "no better than chance" in result.summary["cautions"][0]
    assert result.clients.pay.tolist() == [5, 5]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--dataset sites --label y", "empty.csv"),
        ("--pay 10.001", "pay cannot be"),
        ("--pay=-5", "pay cannot be"),
        ("--solution nucleolus", "'least-core'"),
        ("--partition maverick --clients 10", "has 6 members"),
        ("--clients 501", "At most 500 members"),
        ("--features torch.nn:ReLU --method retrain", "belongs to the method summary"),
    ],
)
def test_what_cannot_be_valued_is_refused(command, flags, message):
    sites(a=people(100), empty=people(0))
    status, _, error = command(f"value {flags}")
    assert (status, message in error, Path("runs").exists()) == (2, True, False)


@pytest.mark.slow
def test_the_errors_cover_the_luck_of_the_split():
    job = sites(a=people(200), b=people(100, 1, signal=0.7), c=people(40, 2))
    tables = [fedfair.value(**job, seed=seed).clients for seed in range(8)]
    values, errors = (np.array([table[name] for table in tables]) for name in ("value", "error"))
    assert np.mean(np.abs(values - values.mean(axis=0)) < 1.96 * errors) > 0.9
    assert errors.mean() < 0.25 * values.sum(axis=1).mean()


@pytest.mark.slow
def test_auto_retrains_where_that_is_quick_and_otherwise_says_why_not(command):
    assert fedfair.value(**SMALL).summary["method"] == "retrain"
    printed = " ".join(command("value --clients 12 --rounds 100000 --coalitions 200 --out out")[1].split())
    assert "for a sample of" in printed and "Retraining would take about" in printed
    assert fedfair.load("out").config["method"] == "summary"


def test_a_frozen_network_serves_as_the_features():
    blind = nn.Sequential(nn.Flatten(), nn.Linear(784, 5))
    blind[1].weight.data.zero_()
    assert fedfair.value(**SMALL, features=blind).summary["score"] < 0.15
    assert fedfair.value(**SMALL, features=lambda shape: nn.AvgPool2d(2)).summary["score"] > 0.7
    with pytest.raises(fedfair.InputError, match="The features own_features failed"):
        fedfair.value(**SMALL, features=nn.Linear(3, 3))


@pytest.mark.parametrize(("dataset", "folder"), [("mr", "mr"), ("electricity", "electricity")])
def test_text_and_regression_are_valued(real_data, dataset, folder):
    job = {"dataset": dataset, "data_dir": real_data(folder), "clients": 3, "examples": 900}
    values = fedfair.value(**job, method="summary").clients.value
    assert values[2] > values[0] and values.sum() > 0.05


def test_a_stopped_valuation_goes_on_where_it_was(contents):
    job, seen = SMALL | {"clients": 5, "method": "retrain", "checkpoint_every": 1e-9}, []

    def stop(event):
        if event.done > 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fedfair.value(**job, out="out", on_progress=stop)
    resumed = fedfair.value(out="out", resume=True, on_progress=seen.append)
    assert (seen[0].done, seen[-1].done, seen[0].estimate > 0) == (17, 32, True)
    whole = fedfair.value(resumed.path / "config.toml")
    assert contents("out").keys() == contents(whole.path).keys()
    assert resumed.clients.equals(whole.clients)


def test_the_six_cases_are_dealt_as_described():
    splits = {name: split((plan := plan_run({"partition": name})).dataset, plan.configs[0]) for name in CASES}
    held = {name: [len(set(rows.y)) for rows in each.clean] for name, each in splits.items()}
    assert [shard.size for shard in splits["sizes"].shards] == [30, 60, 120, 240, 480, 960]
    assert [shard.noise for shard in splits["noise"].shards] == [0, 0.15, 0.3, 0.45, 0.6, 0.8]
    assert (held["maverick"], held["classes"]) == ([8] * 5 + [2], [1, 2, 4, 6, 8, 10])
    assert held["mixed"] == [10, 10, 10, 5, 5, 10]
    assert all(np.bincount(rows.y).max() > len(rows) / 5 for rows in splits["skew"].clean)


@pytest.mark.slow
def test_a_comparison_shows_these_values_and_how_well_each_strategy_agrees_with_them():
    result = fedfair.compare(partition="maverick", strategy="cgsv,dw", seeds=1, rounds=5)
    true = fedfair.value(partition="maverick", method="summary").clients.value
    for run, row in zip(result.runs, result.table.itertuples(), strict=True):
        assert run.clients.contribution.equals(true)
        assert row.agreement_value_pearson == pytest.approx(true.corr(run.clients.value))
        assert row.agreement_reward_pearson == pytest.approx(true.corr(run.clients.score))
    assert "of what all add. You rank 1 of 6" in (result.path / "report.html").read_text()
