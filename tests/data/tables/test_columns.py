import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedfair.config.table import TableSettings
from fedfair.data.tables import load_table
from fedfair.errors import InputError

NAN = float("nan")


@pytest.fixture
def read(load):
    """`read(cells)` is the table of a semicolon file whose column x has those cells."""

    def read(cells, name="x", **settings):
        rows = np.arange(len(cells))
        frame = pd.DataFrame({"kind": ["a", "b"] * len(cells)}).iloc[rows]
        frame = frame.assign(**{name: cells}, approved=(rows // 2 + rows) % 2 | (rows == 1))
        return load(frame.to_csv(index=False, sep=";"), **settings)

    return read


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "12", "1,234"], [1234.5, 12, 1234]),
        (["1.234,5", "12", "1.234"], [1234.5, 12, 1234]),
        (["1\u202f234,5", "1'000.25", "12,34,567"], [1234.5, 1000.25, 1234567]),
        (["$1,200.50", "($3.00)", "-$4", "USD 5"], [1200.5, -3, -4, 5]),
        (["12,50 €", "7,00- €", "−2 €"], [12.5, -7, -2]),
        (["12%", "7,5 %", "0"], [0.12, 0.075, 0]),
        (["70 kg", "81.5 kg", "64kg"], [70, 81.5, 64]),
        (["1e3", "１２", "+.5", "1,5E-1"], [1000, 12, 0.5, 0.15]),
        (["1", "NA", "?", "-", "#DIV/0!", "n/a", "", "None", "2"], [1, *[NAN] * 7, 2]),
        (["1", "inf", "1e200", "2"], [1, NAN, NAN, 2]),
        (["1", "2", "3", "4", "٣"], [1, 2, 3, 4, NAN]),
    ],
)
def test_numbers_in_their_usual_spellings(cells, numbers, read):
    np.testing.assert_allclose(read(cells).features["x"], numbers)


@given(st.lists(st.integers(-(10**10), 10**10), min_size=2, max_size=7, unique=True), st.booleans())
def test_grouped_amounts_come_back(cents, european):
    cells = [f"{each / 100:,.2f}".translate(str.maketrans(",.", ".," if european else ",.")) for each in cents]
    frame = pd.DataFrame({"x": cells, "y": np.arange(len(cells)) % 2})
    assert load_table(frame, TableSettings(label="y")).features["x"].tolist() == [each / 100 for each in cents]


def test_an_unclear_decimal_mark_is_asked_for(read, load):
    with pytest.raises(InputError, match=r"1\.234 in the column x could be 1\.234 or 1234.*decimal="):
        read(["1.234", "999"])
    assert read(["1.234", "999"], decimal="comma").features["x"].tolist() == [1234, 999]
    assert read(["1.234", "999"], decimal="point").features["x"].tolist() == [1.234, 999]
    shown_elsewhere = load("x;rate;approved\n1.234;0,5;yes\n999;0,25;no\n")
    assert shown_elsewhere.features["x"].tolist() == [1234, 999]
    assert "1.234 is read as 1234" in " ".join(shown_elsewhere.notes)


@pytest.mark.parametrize("cells", [["$5", "€6", "$7"], ["12%", "13", "14%"]])
def test_mixed_units_are_refused(cells, read):
    with pytest.raises(InputError, match="x mixes units"):
        read(cells)


def test_a_stray_word_among_numbers_is_missing_and_named(read):
    table = read(["3", "5", "about 7", "2", "9", "-999"], missing=-999)
    np.testing.assert_array_equal(table.features["x"], [3, 5, NAN, 2, 9, NAN])
    assert "'about 7' in row 4 of loans.csv" in " ".join(table.notes)


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2024-02-01"],
        ["2024/1/31 08:00", "2024-02-01T23:59:00+02:00"],
        ["31/01/2024", "01/02/2024"],
        ["1/31/24 3:05 PM", "2/1/24"],
        ["31.01.2024", "01.02.2024"],
        ["31-Jan-24", "February 1st, 2024"],
        ["31 January 2024", "45323"],
    ],
)
def test_dates_in_their_usual_spellings(cells, read):
    table = read(cells)
    assert table.features["x"].tolist() == [19753, 19754]
    assert table.dates == ("x",)


def test_an_unclear_date_order_is_asked_for(read):
    with pytest.raises(InputError, match=r"01/02/2024 could be.*day_first"):
        read(["01/02/2024", "01/03/2024"])
    assert read(["01/02/2024", "01/03/2024"], day_first=True).features["x"].tolist() == [19754, 19783]
    assert read(["01/02/2024", "01/03/2024"], day_first=False).features["x"].tolist() == [19724, 19725]


def test_spellings_of_a_category_are_joined(read):
    table = read(["Male", "MALE", " male.", "M", "Male", "Female", "N/A", "None"])
    assert table.features["x"].tolist() == [*["Male"] * 5, "Female", np.nan, "None"]
    assert "'MALE' as 'Male'" in " ".join(table.notes)


@pytest.mark.parametrize(
    ("name", "cells", "why"),
    [
        ("x", range(500, 540), "id"),
        ("customerID", [each * 37 for each in range(40)], "id"),
        ("patient_id", [*range(100, 130)] * 3, "id"),
        ("Account No.", [each**2 for each in range(40)], "id"),
        ("x", [f"{each * 7:06}" for each in range(40)], "id"),
        ("x", [f"called on day {each}, no answer" for each in range(40)], "free text"),
        ("x", ["same", "SAME"] * 20, "the same in every row"),
        ("x", [3.5] * 40, "the same in every row"),
        ("x", ["", "NA"] * 20, "empty"),
    ],
)
def test_columns_that_teach_nothing_are_left_out(name, cells, why, read):
    table = read(list(cells), name)
    assert name in table.frame
    assert name not in table.features
    assert any(note.startswith(f"{name}: left out") and why in note for note in table.notes)


@pytest.mark.parametrize(
    ("name", "cells", "dtype"),
    [
        ("age", [*range(20, 60)] * 2, "float64"),
        ("amount_paid", [each**2 for each in range(40)], "float64"),
        ("region_id", [1, 2, 3] * 10, "category"),
        ("flag", ["x", "", ""] * 10, "category"),
        ("children", ["0", "1", "2", "3+", "1"] * 10, "category"),
    ],
)
def test_columns_that_only_resemble_them_are_kept(name, cells, dtype, read):
    assert read(cells, name).features[name].dtype == dtype


def test_the_user_has_the_last_word(read):
    assert read(range(40), numbers="x").features["x"].tolist() == list(range(40))
    assert list(read([10, 2, 2], categories="X").features["x"].cat.categories) == ["2", "10"]
    assert list(read([1, 2, 3], drop="x").features) == ["kind"]
    with pytest.raises(InputError, match="No column is left"):
        read([1, 2, 3], drop="x, kind")
    with pytest.raises(InputError, match="holds no numbers"):
        read([1, 2, 3], numbers="kind")
