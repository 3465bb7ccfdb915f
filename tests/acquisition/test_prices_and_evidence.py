from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, selection_rate, true_positive_rate
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fedfair
from fedfair.config.table import TableSettings
from fedfair.data.tables import load_table

LOANS = pd.read_csv(files("fedfair.data.bundled") / "made_up_loans.csv")
JOB = {"label": "approved", "sensitive": "sex", "privileged": "male"}


def priced(rows):
    return rows.assign(fee=np.random.default_rng(0).lognormal(0, 1, len(rows)).round(2))


@pytest.mark.parametrize("method", ["inf-acq", "one-shot", "random", "deepdiver"])
def test_no_method_spends_more_than_the_money(method):
    pool = priced(LOANS[1_500:])
    plan = fedfair.acquire(
        LOANS[:1_500], **JOB, pool=pool.assign(fee=pool.fee.map("${}".format)), price="Fee", money=20, method=method
    )
    assert 10 < plan.summary["cost"] == pytest.approx(pool.fee.iloc[plan.rows.row - 1].sum())
    assert (plan.summary["cost"] <= 20, plan.summary["stop"]) == (True, "money")


def test_prices_need_their_column_filled(command):
    priced(LOANS).assign(fee=lambda rows: rows.fee.mask(rows.index == 7)).to_csv("t.csv", index=False)
    flags = "acquire t.csv --label approved --sensitive sex --money 9"
    assert "Name their column with --price" in command(flags)[2]
    assert "Give every row on offer a price" in command(f"{flags} --price fee")[2]


@pytest.mark.slow
def test_with_prices_the_same_money_closes_more_of_adults_gap_and_the_cost_to_others_is_told(real_data):
    rows = load_table("adult", TableSettings(), data_dir=real_data("adult")).frame.drop(columns="fnlwgt")
    job = {
        "label": "income",
        "favourable": ">50K",
        "sensitive": "sex",
        "privileged": "Male",
        "pool": priced(rows[12_000:24_000]),
    }
    blind = fedfair.acquire(rows[:12_000], **job, rows=200)
    aware = fedfair.acquire(rows[:12_000], **job, price="fee", money=blind.rows.fee.sum())
    assert aware.summary["change"]["narrowed"] > 1.5 * blind.summary["change"]["narrowed"] > 0
    opening = (
        (fedfair.acquire("adult", data_dir=real_data("adult")).path / "report.html").read_text().partition("<table>")[0]
    )
    assert "For logistic regression" in opening
    assert "But it widens the equal-opportunity gap" in opening


def test_a_boosted_models_figures_match_an_independent_refit():
    table, pool = LOANS[:1_500], LOANS[1_500:]
    columns = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["sex", "housing"]), ("passthrough", ["income", "debt_ratio"])
    )
    model = make_pipeline(columns, HistGradientBoostingClassifier(max_iter=10))
    plan = fedfair.acquire(table, **JOB, pool=pool, estimator=model)
    held = table.iloc[pd.read_csv(plan.path / "held-out.csv").row - 1]
    gaps, rates = pd.DataFrame(plan.summary["gaps"]).set_index("metric"), pd.DataFrame(plan.summary["rates"])
    for when, bought in [("before", pool[:0]), ("after", pool.iloc[plan.rows.row - 1])]:
        train = pd.concat([table.drop(index=held.index), bought])
        chosen = model.fit(train, train.approved == "yes").predict(held)
        theirs = MetricFrame(
            metrics={"chosen": selection_rate, "recall": true_positive_rate},
            y_true=held.approved == "yes",
            y_pred=chosen,
            sensitive_features=held.sex,
        ).by_group
        assert plan.summary[when]["gap"] == pytest.approx(theirs.chosen["female"] - theirs.chosen["male"])
        assert gaps[when]["equal-opportunity"] == pytest.approx(theirs.recall["female"] - theirs.recall["male"])
        assert rates[rates.rate == "true-positive rate"][when].tolist() == pytest.approx(theirs.recall.tolist())
    assert fedfair.acquire(table, **JOB, estimator=model[-1]).summary["model"] == "HistGradientBoostingClassifier"


def test_a_model_gets_its_categorical_columns_by_name_and_a_failure_says_what_it_got():
    job = JOB | {"pool": LOANS[600:900], "rows": 10, "method": "one-shot"}
    table = LOANS[:600].drop(columns="site")
    model = HistGradientBoostingClassifier(max_iter=2, categorical_features=["sex", "housing", "employment", "purpose"])
    assert fedfair.acquire(table, **job, estimator=model).summary["model"] == "HistGradientBoostingClassifier"
    with pytest.raises(fedfair.InputError, match=r"It got the columns .*housing"):
        fedfair.acquire(table, **job, estimator=model.set_params(categorical_features=["absent"]))
