import csv
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from fedfair.data.tables import files, source
from fedfair.errors import InputError


def as_csv(frame, **options):
    return frame.to_csv(index=False, **options)


def with_line(frame, position, line):
    lines = as_csv(frame).splitlines()
    lines.insert(position, line)
    return "\n".join(lines) + "\n"


SAVED_AS = {
    "plain": as_csv,
    "semicolons and decimal commas": lambda t: as_csv(t, sep=";", decimal=","),
    "quoted decimal commas": lambda t: as_csv(t, decimal=","),
    "tabs": lambda t: as_csv(t, sep="\t"),
    "bars": lambda t: as_csv(t, sep="|"),
    "byte-order mark": lambda t: as_csv(t, quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "utf-16": lambda t: as_csv(t, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "cp1252": lambda t: as_csv(t, sep=";", decimal=",").encode("cp1252"),
    "old Mac line ends": lambda t: as_csv(t, lineterminator="\r").encode(),
    "sep line": lambda t: "sep=;\n" + as_csv(t, sep=";"),
    "title": lambda t: "Loans, first half, 2024\n\n" + as_csv(t),
    "padded title": lambda t: "Loans;;;;;;;\n;;;;;;;\n" + as_csv(t, sep=";", decimal=","),
    "export details": lambda t: "Exported,2024-05-01\nRows,40\n" + as_csv(t),
    "two header rows": lambda t: "Who,Who,Who,Who,Loan,Loan,Loan,Loan\n" + as_csv(t),
    "units": lambda t: with_line(t, 1, ",,,years,EUR,,,"),
    "empty rows": lambda t: with_line(t, 5, "\n   \n,,,,,,,") + "\n\n",
    "totals": lambda t: as_csv(t) + "Total,,,1800,1996749.18,,,21\n",
    "totals further right": lambda t: as_csv(t) + ",,Sum:,1800,1996749.18,,,21\n",
    "subtotal": lambda t: with_line(t, 20, "Subtotal,,,900,1000.5,,,9"),
    "footnote": lambda t: as_csv(t.iloc[:, ::-1]) + "\nSource: the branch offices\n",
    "joined files": lambda t: as_csv(t[:20]) + as_csv(t[20:]),
    "stray spaces": lambda t: as_csv(t.map(lambda cell: f" {cell}\xa0").rename(columns=" {} ".format)),
    "space before quotes": lambda t: as_csv(t, sep="|", quoting=csv.QUOTE_NONNUMERIC).replace("|", ", "),
    "header case": lambda t: as_csv(t.rename(columns=str.upper)),
    "trailing separators": lambda t: as_csv(t, lineterminator="\n").replace("\n", ",\n"),
    "index column": lambda t: t.to_csv(),
    "repeated column": lambda t: as_csv(pd.concat([t, t[["age", "approved"]]], axis="columns")),
    "NUL padding": lambda t: as_csv(t).replace("North", "North\0"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_ordinary_files_read_alike(way, loans, load, assert_read_right):
    assert_read_right(load(SAVED_AS[way](loans)))


@pytest.mark.parametrize(
    ("encoding", "cities"),
    [
        ("cp1252", ["São Paulo", "Besançon", "Málaga"]),
        ("cp1250", ["Łódź", "Gdańsk", "Wrocław"]),
        ("cp1251", ["Москва", "Казань", "Самара"]),
        ("cp932", ["さいたま市", "横浜", "つくば"]),
    ],
)
def test_legacy_encodings_are_reported_and_can_be_named(encoding, cities, loans, load):
    data = as_csv(loans.assign(city=(cities * 14)[:40])).encode(encoding)
    detected = load(data)
    assert any("is not UTF-8" in note for note in detected.notes)
    assert detected.features["city"].nunique() == 3
    assert set(load(data, encoding=encoding).features["city"]) == set(cities)


def test_sparse_accents_in_utf8_are_not_taken_for_another_encoding(load):
    assert set(load("x,approved\n" + "é,1\nè,0\n" * 40).features["x"]) == {"é", "è"}


def test_a_cell_may_have_several_lines(loans, load):
    table = load(as_csv(loans.assign(city=["Flat 2,\nMill Lane,\nLeeds", "York"] * 20)))
    assert table.features["city"].tolist() == ["Flat 2, Mill Lane, Leeds", "York"] * 20


def test_other_formats_read_alike(loans, load, assert_read_right):
    typed = loans.assign(applied=pd.to_datetime(loans["applied"]), city=loans["city"].astype("category"))
    typed.set_index("id").to_parquet("loans.parquet")
    typed.to_excel("loans.xlsx", index=False, startrow=3, startcol=2)
    for table in ("loans.parquet", "loans.xlsx", typed, typed.convert_dtypes(dtype_backend="pyarrow")):
        assert_read_right(load(table))
    assert load("loans.parquet").frame["id"].tolist() == loans["id"].tolist()


def test_a_workbooks_own_numbers_need_no_decimal_mark(load):
    pd.DataFrame({"x": [1.234, 2.345, "n/a", 3.456], "approved": [True, False] * 2}).to_excel("t.xlsx")
    assert load("t.xlsx").features["x"].dropna().tolist() == [1.234, 2.345, 3.456]


def test_the_sheet_is_the_one_with_the_label_or_is_asked_for(loans, load):
    with pd.ExcelWriter("one.xlsx") as one, pd.ExcelWriter("two.xlsx") as two:
        pd.DataFrame({"About": ["Loans of 2024"]}).to_excel(one, sheet_name="Notes")
        loans.to_excel(one, sheet_name="Data")
        loans.to_excel(two, sheet_name="2023")
        loans[:30].to_excel(two, sheet_name="2024")
    assert len(load("one.xlsx").labels) == 40
    assert len(load("two.xlsx", sheet=2024).labels) == 30
    with pytest.raises(InputError, match=r"2023, 2024.*sheet="):
        load("two.xlsx")
    with pytest.raises(InputError, match="2023, 2024"):
        load("two.xlsx", sheet="Data")


def test_the_frame_keeps_the_cells_as_written(load):
    table = load("zip;amount;note;approved\n00123;1.200,50;=1+1;YES\n00456;7,00; b ;no\n")
    assert table.frame.to_numpy().tolist() == [["00123", "1.200,50", "=1+1", "YES"], ["00456", "7,00", " b ", "no"]]


def test_a_dataframe_is_not_changed(loans, load):
    given = loans.astype(object).assign(tags=[["a"], ["b"]] * 20).set_axis([7] * 40)
    before = given.copy()
    table = load(given)
    pd.testing.assert_frame_equal(given, before)
    assert table.frame.index.equals(pd.RangeIndex(40))
    assert table.features["tags"].nunique() == 2


def test_a_category_called_average_is_not_a_totals_row(load):
    table = load("quality,x,approved\n" + "good,1,1\npoor,2,0\n" * 6 + "average,3,1\n" * 2 + "average,,0\n")
    assert len(table.labels) == 15


def test_a_narrow_table_under_export_details(load):
    table = load("Exported,2024-05-01\nRows,4\nx,sex,approved\n1,f,yes\n2,m,no\n5,f,no\n3,m,yes\n")
    assert table.features["x"].tolist() == [1, 2, 5, 3]


def test_short_rows_and_differing_twin_columns_are_reported(load):
    table = load("approved,x,x\nyes,1,2\nno,3\nno,5,7\nyes,2,2\n")
    assert table.features["x (2)"].isna().tolist() == [False, True, False, False]
    assert "1 row with fewer cells than the header (row 3)" in " ".join(table.notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n\n", "is empty"),
        ("x,approved\n", "no rows of data"),
        ("1,a,yes\n2,b,no\n3,a,no\n", "no row of column names"),
        ("x,approved\n1,yes\n\n2,5,no\n3,no\n", "Row 4 .* more cells"),
        ('x,y,approved\n1,a,yes\n2,"b,no\n3,c,no\n4,d,yes\n', "Row 3 .* opens a quote"),
        ('approved,x,y\nyes,1,a\nno,2,b\nno,2,"b\nno,3,c\nyes,4,d\n', "Row 4 .* opens a quote"),
        ("approved,x,approved\nyes,1,no\nno,2,no\n", "two different columns named 'approved'"),
        (bytes(range(256)) * 9, "not text"),
    ],
)
def test_broken_text_is_refused_with_its_cause(text, message, load):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize(
    ("name", "message"),
    [("t.xlsx", "not a real .xlsx"), ("t.parquet", "not a real .parquet"), ("t.pkl", "not a kind of table")],
)
def test_a_file_of_the_wrong_kind_is_refused(name, message, load):
    Path(name).write_text("x,approved\n1,yes\n")
    with pytest.raises(InputError, match=message):
        load(name)


def test_a_wrong_path_or_name_says_what_exists(load):
    with pytest.raises(InputError, match="no file or folder"):
        load("absent.csv")
    with pytest.raises(InputError, match="Did you mean 'compas'"):
        load("compass")


def test_limits_are_named(loans, load, monkeypatch):
    with pytest.raises(InputError, match="limit is 5,000"):
        load(",".join(f"c{index}" for index in range(5001)) + "\n" + ",".join("1" * 5001) + "\n")
    loans.to_parquet("loans.parquet")
    monkeypatch.setattr(source, "MOST_CELLS", 100)
    for table in ("loans.parquet", as_csv(loans)):
        with pytest.raises(InputError, match="limit is 100 cells"):
            load(table)
    monkeypatch.setattr(files, "MOST_BYTES", 100)
    with pytest.raises(InputError, match="MB, and the limit"):
        load("loans.csv")


def test_importing_leaves_torch_alone():
    code = "import sys, fedfair.data.tables; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
