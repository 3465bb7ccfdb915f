from pathlib import Path

import pandas as pd
import pytest

from fedfair.config.table import TableSettings
from fedfair.data.tables import load_table
from fedfair.errors import InputError


@pytest.fixture
def sites():
    Path("sites").mkdir()
    return Path("sites")


def test_each_site_keeps_its_name_and_its_habits(sites, loans, load, assert_read_right):
    days = pd.to_datetime(loans["applied"])
    loans[:16].assign(applied=days.dt.strftime("%m/%d/%Y")).to_csv(sites / "Bank 2.csv", index=False)
    european = loans.assign(
        applied=days.dt.strftime("%d/%m/%Y"),
        sex=loans["sex"].str[0],
        approved=(loans["approved"] == "yes").astype(int),
    )
    european[16:24].rename(columns=str.upper).iloc[:, ::-1].to_csv(sites / "Bank 10.csv", sep=";", decimal=",")
    loans[24:32].assign(applied=days).to_excel(sites / "Crédit.xlsx", index=False)
    loans[32:].assign(applied=days).to_parquet(sites / "dock.parquet")
    for stray in ("README.txt", ".DS_Store", "~$Crédit.xlsx"):
        (sites / stray).write_text("not data")
    table = load(sites)
    assert_read_right(table)
    assert table.site_names == ("Bank 2", "Bank 10", "Crédit", "dock")
    assert table.sites.tolist() == [0] * 16 + [1] * 8 + [2] * 8 + [3] * 8
    assert "Not read from the folder: README.txt." in table.notes


def test_the_same_digits_follow_each_files_decimal_mark(sites, load):
    (sites / "a.csv").write_text("x,approved\n1.234,yes\n0.5,no\n")
    (sites / "b.csv").write_text("x;approved\n1.234;yes\n0,5;no\n")
    assert load(sites).features["x"].tolist() == [1.234, 0.5, 1234, 0.5]


def test_a_lacking_column_and_a_private_wording_are_reported(sites, loans, load):
    loans[:20].to_csv(sites / "a.csv", index=False)
    loans[20:].drop(columns="age").replace({"North": "Nord", "South": "Süd"}).to_csv(sites / "b.csv", index=False)
    table = load(sites)
    assert table.features["age"].isna().tolist() == [False] * 20 + [True] * 20
    assert "age: not in b.csv, where it counts as missing." in table.notes
    assert any(note.startswith("site:") and "check the wording" in note for note in table.notes)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "holds no table"),
        ({"a.csv": "x,approved\n1,yes\n2,no\n", "b.csv": "x,result\n1,yes\n"}, "absent or empty in b.csv"),
        ({"a.csv": "x,approved\n1,yes\n2,no\n", "b.csv": "x,approved\n"}, "b.csv has no rows"),
        ({"a.csv": "x,approved\n1,yes\n", "a.tsv": "x\tapproved\n2\tno\n"}, "name the same site"),
        ({"a.csv": "x,approved\n5%,yes\n", "b.csv": "x,approved\n7,no\n"}, "mixes units"),
    ],
)
def test_a_faulty_folder_names_the_file(files, message, sites, load):
    for name, text in files.items():
        (sites / name).write_text(text)
    with pytest.raises(InputError, match=message):
        load(sites)


def test_a_txt_file_with_the_label_is_a_site_even_beside_other_tables():
    Path("mixed").mkdir()
    for name, separator in (("north.csv", ","), ("south.txt", "\t")):
        Path("mixed", name).write_text("age,ok\n30,yes\n41,no\n37,yes\n".replace(",", separator))
    assert load_table("mixed", TableSettings(label="OK")).site_names == ("north", "south")
