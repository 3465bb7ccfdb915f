import numpy as np
import pandas as pd
import pytest

from fedfair.config.table import TableSettings
from fedfair.errors import InputError


def test_settings_take_lists_comma_strings_and_numbers():
    settings = TableSettings(favourable=np.int64(1), sensitive="sex, age", privileged=[True, 2.5], drop=7)
    assert (settings.favourable, settings.sensitive) == ("1", ("sex", "age"))
    assert (settings.privileged, settings.drop) == (("True", "2.5"), ("7",))


@pytest.mark.parametrize(
    ("cells", "given", "labels", "favourable"),
    [
        (["yes", "No", "YES"], None, [1, 0, 1], 1),
        ([True, False, True], None, [1, 0, 1], 1),
        ([1.0, 0.0, 1.0], 0, [1, 0, 1], 0),
        (["1", "no", "TRUE"], True, [1, 0, 1], 1),
        (["good", "bad", "good"], None, [1, 0, 1], None),
        (["good", "bad", "good"], "BAD", [1, 0, 1], 0),
        (["+", "-", "+"], "+", [0, 1, 0], 0),
        ([10, 2, 3], 10, [2, 0, 1], 2),
        (["<50", ">=50", "<50"], "<50", [0, 1, 0], 0),
        ([49.5, 50, 71], ">=50", [0, 1, 1], 1),
    ],
)
def test_classes_and_the_favourable_one(cells, given, labels, favourable, load):
    table = load(pd.DataFrame({"x": [1, 5, 2], "approved": cells}), favourable=given)
    assert (table.labels.tolist(), table.favourable) == (labels, favourable)


def test_rows_without_a_label_or_site_are_left_out_everywhere(loans, load):
    loans.loc[3, "approved"], loans.loc[5, "site"] = None, None
    table = load(loans, site_column="Site", sensitive="sex")
    kept = loans.drop(index=[3, 5])
    assert table.frame["id"].tolist() == kept["id"].tolist()
    assert table.features["income"].tolist() == kept["income"].tolist()
    for names, codes, column in [
        (table.site_names, table.sites, "site"),
        (table.group_names, table.groups, "sex"),
        (table.classes, table.labels, "approved"),
    ]:
        assert [names[code] for code in codes] == kept[column].tolist()
    assert "site" not in table.features
    assert "1 row with no label, first row 4" in " ".join(table.notes)


def test_intersections_with_a_threshold(loans, load):
    loans.loc[0, "sex"] = None
    table = load(loans, sensitive="sex,age", privileged="male,>=45", drop="sex")
    sides = np.where(loans["age"] >= 45, " & age >= 45", " & age < 45")
    assert table.groups[0] == -1
    assert [table.group_names[code] for code in table.groups[1:]] == (loans["sex"] + sides).tolist()[1:]
    assert table.group_names[table.privileged] == "Male & age >= 45"
    assert "sex" not in table.features
    assert table.features["age"].tolist() == loans["age"].tolist()


def test_a_privileged_value_may_hold_a_comma_or_be_left_unsaid(loans, load):
    assert load(loans, sensitive="city", privileged="New York, NY").privileged == 1
    assert load(loans, sensitive="city").privileged is None
    assert load(loans).groups is None


def test_groups_coded_as_numbers_have_no_order(loans, load):
    table = load(loans.assign(race=[1, 2, 3, 4] * 10), sensitive="race", privileged=2.0)
    assert (table.privileged, table.features["race"].dtype) == (1, "category")


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({}, {"label": None}, "--label. Choose from: id, site, sex"),
        ({}, {"label": "aproved"}, "Did you mean 'approved'.*id, site, sex"),
        ({}, {"label": "yes"}, "Unknown label column.*id, site, sex"),
        ({}, {"sensitive": "gender"}, "Unknown sensitive column.*id, site, sex"),
        ({}, {"drop": "nme"}, "Unknown drop column"),
        ({}, {"site_column": "branch"}, "Unknown site column"),
        ({}, {"favourable": "granted"}, "Choose from: no, yes"),
        ({}, {"sensitive": "sex", "privileged": "man"}, "Choose from: Female, Male"),
        ({}, {"sensitive": "sex,city", "privileged": "Male"}, "1 value for 2 sensitive columns"),
        ({}, {"sensitive": "sex,SEX"}, "names a column twice"),
        ({}, {"privileged": "Male"}, "needs its column in --sensitive"),
        ({}, {"sensitive": "approved"}, "is the label"),
        ({}, {"sensitive": "age"}, 'threshold, such as --privileged ">='),
        ({}, {"sensitive": "age", "privileged": ">200"}, "No row has age > 200"),
        ({}, {"sensitive": "city", "privileged": ">2"}, "needs numbers"),
        ({}, {"label": "income", "sensitive": "sex"}, "is a measurement.*--favourable"),
        ({"approved": "yes"}, {}, "'yes' in every row"),
        ({"approved": None}, {}, "empty in every row"),
        ({"approved": [f"case {each}" for each in range(40)]}, {}, "40 different values"),
        ({"sex": "Male"}, {"sensitive": "sex"}, "only the group 'Male'"),
        (
            {"sex": ["f", "m"] * 20, "city": ["a", "b"] * 20},
            {"sensitive": "sex,city", "privileged": "m,a"},
            "No row is in the privileged group m & a. Choose from: f & a, m & b",
        ),
    ],
)
def test_wrong_roles_name_the_cause_and_the_choices(changes, settings, message, loans, load):
    with pytest.raises(InputError, match=message):
        load(loans.assign(**changes).to_csv(index=False), **settings)
