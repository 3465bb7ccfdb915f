"""Files that read cleanly, and would still give a wrong answer."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fedfair import InputError
from fedfair.config.table import TableSettings
from fedfair.data.tables import load_pool


def patients(seed, rows=200):
    rng = np.random.default_rng(seed)
    columns = {"sex": rng.choice(["f", "m"], rows), "weight": rng.normal(75, 12, rows).round(1)}
    return pd.DataFrame(columns | {"stay": rng.poisson(4, rows), "approved": rng.choice(["no", "yes"], rows)})


@pytest.fixture
def sites(load):
    """Three sites, the last of which is changed by `change`."""

    def read(change=lambda rows: rows, **settings):
        Path("sites").mkdir(exist_ok=True)
        for seed, name in enumerate("abc"):
            (change if name == "c" else lambda rows: rows)(patients(seed)).to_csv(f"sites/{name}.csv", index=False)
        return load("sites", **settings)

    return read


def test_sound_sites_raise_no_doubt_even_with_many_sparse_columns(sites, load):
    assert sites().cautions == ()
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(60, 300))).mask(rng.random((60, 300)) < rng.random(300)).add_prefix("x")
    assert load(patients(0, 60).join(noise)).cautions == ()


@pytest.mark.parametrize(
    "leak",
    [
        lambda rows: np.where(rows.approved == "yes", rows.weight, 0),
        lambda rows: rows.approved + " letter",
        lambda rows: rows.weight.where((rows.approved == "yes") & (rows.index % 10 > 0)),
    ],
)
def test_a_column_that_gives_the_label_away_is_left_out_unless_kept(leak, load, sites):
    for read in (
        lambda **settings: load(patients(0).assign(later=leak), **settings),
        lambda **settings: sites(lambda rows: rows.assign(later=leak), **settings),
    ):
        assert list(read().features) == ["sex", "weight", "stay"]
        assert "later was left out" in read().cautions[0]
        assert "later" in read(keep="Later").features


def test_a_site_with_another_unit_is_named(sites):
    [caution] = sites(lambda rows: rows.assign(weight=rows.weight * 2.2046)).cautions
    assert caution.startswith("weight is about 2.2") and "in c.csv as in" in caution


def test_a_column_under_another_name_is_noticed_and_can_be_joined(sites):
    def renamed(rows):
        return rows.rename(columns={"stay": "LOS"})

    assert "c.csv has no stay, and it alone has LOS" in sites(renamed).cautions[0]
    joined = sites(renamed, rename="los=stay")
    assert joined.features.equals(sites().features) and not joined.cautions
    with pytest.raises(InputError, match="has both weight and stay"):
        sites(rename="weight=stay")


@pytest.mark.parametrize(
    ("words", "message"), [({"no": ""}, "In c.csv, .* either yes or empty"), ({"no": 1, "yes": 2}, "1 or 2 in c.csv")]
)
def test_a_label_in_another_code_at_one_site_is_refused(sites, words, message):
    with pytest.raises(InputError, match=message):
        sites(lambda rows: rows.assign(approved=[words.get(word, word) for word in rows.approved]))


def test_rows_of_nines_far_from_a_column_are_missing_in_new_rows_too(load):
    rows = patients(0).assign(balance=np.linspace(-2_000, 2_000, 200))
    rows.loc[:4, ["weight", "stay", "balance"]] = [-999, 999, -999]
    table = load(rows)
    assert table.features.isna().sum().to_dict() == {"sex": 0, "weight": 5, "stay": 5, "balance": 0}
    assert load_pool(rows[:1], table, TableSettings()).features.weight.isna().all()
    assert load(rows, numbers="weight").features.weight.min() == -999


@pytest.mark.parametrize(
    ("label", "good"), [("approved", "yes"), ("hasDefaulted", "no"), ("readmitted_30d", "no"), ("no_default", "yes")]
)
def test_an_adverse_yes_is_not_favourable(load, label, good):
    table = load(patients(0).rename(columns={"approved": label}), label=label, sensitive="sex")
    assert table.classes[table.favourable] == good
