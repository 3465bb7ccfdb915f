import numpy as np
import pandas as pd
import pytest

from fedfair.config.table import TableSettings
from fedfair.data.tables import load_pool
from fedfair.errors import InputError


@pytest.fixture
def table(loans, load):
    return load(loans, favourable="no", sensitive="sex,age", privileged="Male,>=45")


def test_a_pool_gets_the_tables_codes_whatever_it_lacks(loans, table):
    rows = np.flatnonzero((loans["sex"] == "Male") & (loans["approved"] == "yes"))
    written = loans.iloc[rows, ::-1].assign(sex="M", approved=1).drop(columns="id").rename(columns=str.upper)
    written.to_csv("pool.csv", sep=";", decimal=",", index=False)
    pool = load_pool("pool.csv", table, TableSettings())
    pd.testing.assert_frame_equal(pool.features, table.features.iloc[rows].reset_index(drop=True))
    assert pool.labels.tolist() == table.labels[rows].tolist()
    assert pool.groups.tolist() == table.groups[rows].tolist()
    assert list(pool.frame) == list(written)


def test_unknown_labels_and_groups_are_minus_one(loans, table):
    assert set(load_pool(loans.drop(columns="approved"), table, TableSettings()).labels) == {-1}
    pool = load_pool(loans[:2].assign(approved=["", "no"], sex=["Male", "Other"]), table, TableSettings())
    assert pool.labels.tolist() == [-1, table.classes.index("no")]
    assert (pool.groups < 0).tolist() == [False, True]
    assert pool.features["sex"].tolist() == ["Male", "Other"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop(columns="income"), "needs income.*--rename OTHER=income"),
        (lambda rows: rows.assign(approved="maybe"), "'maybe'.*Choose from: no, yes"),
        (lambda rows: rows.assign(income="high"), "income is a number in the table"),
        (lambda rows: rows[:0], "no rows"),
    ],
)
def test_a_pool_that_does_not_fit_is_refused(change, message, loans, table):
    with pytest.raises(InputError, match=message):
        load_pool(change(loans), table, TableSettings())


def test_a_pool_in_another_currency_is_refused(loans, load):
    table = load(loans.assign(income=loans["income"].map("${}".format)))
    with pytest.raises(InputError, match="income mixes units"):
        load_pool(loans.assign(income="5 €"), table, TableSettings())


def test_a_pool_may_lack_a_sensitive_column_that_the_model_does_not_see(loans, load):
    table = load(loans, sensitive="sex", drop="sex")
    pool = load_pool(loans.drop(columns="sex"), table, TableSettings())
    assert set(pool.groups) == {-1}
    pd.testing.assert_frame_equal(pool.features, table.features)
