"""Tables that once gave a wrong result or were refused, each with others of its kind."""

import bz2
import lzma
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fedfair
from fedfair.config.table import TableSettings
from fedfair.data.holding_out import hold_out
from fedfair.data.tables import load_pool, load_table
from fedfair.simulation.plans import plan_run

QUICK = {"strategy": "fedavg", "standalone": False, "contributions": False, "tune": False, "eval_every": 0}
HEART = "age,sex,cp,trestbps,chol,fbs,restecg,thalach,exang,oldpeak,slope,ca,thal,num"


def people(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"sex": rng.choice(["f", "m"], rows), "pulse": rng.normal(75, 11, rows).round(1)})
    table["dose"] = rng.gamma(2, 3, rows).round(2)
    return table.assign(approved=np.where(table.pulse + rng.normal(0, 11, rows) > 75, "yes", "no"))


def held_out(table, fold=0, **settings):
    plan = plan_run({"dataset": table, "label": "approved"} | settings)
    return hold_out(plan.dataset, plan.configs[0], fold)


def saved(table, name="table.csv"):
    Path(name).parent.mkdir(exist_ok=True)
    table.to_csv(name, index=False)
    return name


def test_a_coin_toss_a_patient_cannot_be_learned(cases):
    job = {"dataset": cases / "visits.csv", "label": "sick", "partition": "column:site", "model": "mlp", "folds": 3}
    run = fedfair.run(**job, **QUICK)
    assert run.summary["mean"] < 0.62
    assert "drawn at random, with all rows of a patient_id together" in (run.path / "report.html").read_text()
    assert fedfair.run(**job, **QUICK, split="random").summary["mean"] > 0.75


@pytest.mark.parametrize(
    ("name", "spelled"), [("Subject", lambda n: 7_000 + 13 * n), ("kunde", "K-{}".format), ("unit", lambda n: n)]
)
def test_rows_that_share_an_id_stay_on_one_side_in_every_fold(name, spelled):
    table = people(120).assign(**{name: list(map(spelled, range(120)))}, site=["a", "b"] * 60)
    table = table.sample(500, replace=True, random_state=0).reset_index(drop=True)
    tested = []
    for fold in range(5):
        parts = held_out(saved(table), fold, partition="column:site")
        owners = [set(table[name][rows]) for rows in (parts.test, parts.validation, parts.train)]
        assert sum(map(len, owners)) == table[name].nunique()
        tested += parts.test.tolist()
    assert sorted(tested) == list(range(500))


def test_files_that_each_number_their_rows_share_no_person():
    for seed, name in enumerate("ab"):
        saved(people(100, seed).assign(id=range(1, 101)), f"sites/{name}.csv")
    assert held_out("sites").words == "drawn at random"


@pytest.mark.parametrize(
    ("spelling", "settings"), [("%Y-%m-%d", {}), ("%d.%m.%Y", {"drop": "seen"}), ("%b %d, %Y", {})]
)
def test_dated_rows_are_tested_on_the_latest_and_birthdays_do_not_count(spelling, settings):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.random.default_rng(0).permutation(600), "D")
    table = saved(people().assign(date_of_birth=days[::-1], seen=days.strftime(spelling)))
    parts = held_out(table, **settings)
    assert (
        days[parts.train].max() < days[parts.validation].min() < days[parts.validation].max() < days[parts.test].min()
    )
    assert parts.words == "the latest by seen"
    assert days[held_out(table, split="random").test].min() < days[parts.train].max()


def test_the_split_can_be_named_and_acquire_follows_it():
    table = people().assign(year=np.arange(600) % 10 + 2000, ward=np.arange(600) // 20)
    assert set(table.year[held_out(saved(table), split="time:Year").test]) == {2008, 2009}
    assert table.ward[held_out("table.csv", split="group:ward").test].nunique() == 6
    plan = fedfair.acquire(table, label="approved", sensitive="sex", split="time:year")
    assert set(table.year[pd.read_csv(plan.path / "held-out.csv").row - 1]) == {2007, 2008, 2009}
    for split, cause in [("time:sex", "cannot order"), ("group:wards", "Did you mean"), ("latest", "split")]:
        with pytest.raises(fedfair.InputError, match=cause):
            held_out("table.csv", split=split)


def test_a_test_file_gives_the_scores():
    job = {"dataset": saved(people().assign(site=["a", "b"] * 300)), "label": "approved", "partition": "column:site"}
    test = people(200, 1).assign(site=["B", "A"] * 100)
    run = fedfair.run(**job, **QUICK | {"standalone": True}, rounds=3, test=saved(test, "test.csv"))
    right = fedfair.predict(run.path, test).prediction == test.approved
    assert (run.clients.score[0], run.clients.own_score[0]) == pytest.approx((right.mean(), right[1::2].mean()))
    assert run.summary["held_out"] == "The test rows were those of test.csv."
    assert "are in the table too" in fedfair.run(**job, **QUICK, rounds=1, test="table.csv").summary["cautions"][0]


def test_near_leaks_get_a_check(cases, load):
    table = load(cases / "near-leak.csv", sensitive="sex")
    assert [caution.split()[0] for caution in table.cautions] == ["refusal_reason", "appeal_days"]
    assert list(table.features) == ["sex", "age"]
    rows, rng = people(), np.random.default_rng(1)
    is_yes = (rows.approved == "yes") ^ (rng.random(600) < 0.04)
    for later in (
        np.where(is_yes, "paid", "closed"),
        4 * is_yes + rng.normal(size=600),
        rows.dose.where((rows.approved == "yes") & (rng.random(600) < 0.15)),
    ):
        [caution] = load(rows.assign(later=later)).cautions
        assert caution.startswith("later ")
    assert load(rows.assign(price=rows.dose * 1.2), label="dose").cautions[0].startswith("price ")


def test_a_site_whose_column_or_label_means_something_else_is_named(cases, load):
    [caution] = load(cases / "all-zero", label="disease").cautions
    assert caution.startswith("cholesterol ") and "100% of c" in caution
    for change, words in [
        (lambda rows: rows.assign(dose=1.0), "dose is 1 in every row of c.csv"),
        (lambda rows: rows.assign(pulse=rows.pulse / 60), "times as large in"),
        (lambda rows: rows.replace({"yes": "no", "no": "yes"}), "In c.csv, approved runs against"),
        (
            lambda rows: rows.assign(dose=rows.dose * 3.3, pulse=rows.pulse * 1.2),
            None,
        ),  # as red wine differs from white
    ]:
        for seed, name in enumerate("abc"):
            saved(change(people(300, seed)) if name == "c" else people(300, seed), f"sites/{name}.csv")
        assert [words in caution for caution in load("sites").cautions] == ([True] if words else [])


def test_far_repeated_values_are_missing(cases, load):
    table = load(cases / "missing-marks.csv")
    assert table.features.isna().sum().to_dict() == {"sex": 0, "years_in_job": 35, "vessels": 231}
    rows = people().assign(grade=np.arange(600) % 5, mg=[1, 2, 5, 50] * 150, change=np.arange(600) % 3 - 1)
    rows.loc[:19, ["pulse", "dose", "grade"]] = [-1, 8888, -9]
    rows.loc[20:29, ["pulse", "grade"]] = [777, -8]
    missing = load(rows).features.isna().sum().to_dict()
    assert missing == {"sex": 0, "pulse": 10, "dose": 20, "grade": 30, "mg": 0, "change": 0}


def test_ids_and_codes_that_look_like_numbers_are_not_read_as_numbers(load):
    rng = np.random.default_rng(0)
    odd = {"fall": rng.integers(10**8, 10**9, 600), "encounter_nbr": rng.permutation(9_000)[:600]}
    features = load(people().assign(**odd, icd9=rng.choice([250.01, 401.9, 428.0], 600))).features
    assert features.dtypes.astype(str).to_dict() == {
        "sex": "category",
        "pulse": "float64",
        "dose": "float64",
        "icd9": "category",
    }


@pytest.mark.parametrize(
    ("values", "settings"), [("AA Aa aa", {}), ("RR Rr rr", {"sensitive": "x"}), ("mW MW kW", {"categories": "x"})]
)
def test_short_codes_keep_their_case(values, settings, load):
    table = load(rows := people().assign(x=values.split() * 200), **settings)
    assert table.features["x"].tolist() == rows.x.tolist()
    assert load_pool(rows[1:2], table, TableSettings()).features["x"].tolist() == [values.split()[1]]


def test_every_kind_of_file_reads_alike(cases, load):
    clean = load(saved(rows := pd.read_csv(cases / "kinds/loans.data")))
    for packing, suffix in ((bz2, "bz2"), (lzma, "xz")):
        Path(f"loans.tsv.{suffix}").write_bytes(packing.compress(rows.to_csv(sep="\t", index=False).encode()))
    Path("spaced.dat").write_text(rows.to_string(index=False, header=False))
    for path in [*(cases / "kinds").iterdir(), "loans.tsv.bz2", "loans.tsv.xz", "spaced.dat"]:
        table = load(path, names=list(rows))
        pd.testing.assert_frame_equal(table.features, clean.features)
        assert table.labels.tolist() == clean.labels.tolist()
    with pytest.raises(fedfair.InputError, match="has 4 columns, and --names gives 2"):
        load("spaced.dat", names="a,approved")


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.xz", "t.zip", "t.dta", "t.arff"])
def test_a_damaged_file_is_refused(name, load):
    Path(name).write_text("x,approved\n1,yes\n")
    with pytest.raises(fedfair.InputError, match=name):
        load(name)


def test_ranges_and_sets(cases, load, command):
    rows = pd.read_csv(path := cases / "people.csv")
    for settings, favoured, privileged in [
        (["grade", ">=10", "age", "25-60"], rows.grade >= 10, rows.age.between(25, 60)),
        (["status", "no,LATE", "region", "a,b"], rows.status.isin(["no", "late"]), rows.region.isin(["a", "b"])),
        (["grade", "5 – 12", "status", "late, no"], rows.grade.between(5, 12), rows.status.isin(["no", "late"])),
    ]:
        table = load(path, **dict(zip(["label", "favourable", "sensitive", "privileged"], settings, strict=True)))
        assert (table.labels == table.favourable).tolist() == favoured.tolist()
        assert (table.groups == table.privileged).tolist() == privileged.tolist()
    printed = " ".join(command(f"acquire {path} --label grade --favourable '>=10' --sensitive sex")[1].split())
    assert "predicts that grade >= 10" in printed


def test_a_group_without_a_rate_is_named():
    rows = people(900).assign(area=["north", "south", "east"] * 300)
    rows.loc[rows.area == "east", "approved"] = "no"
    job = {"label": "approved", "sensitive": "area", "metric": "equal-opportunity"}
    for result in (fedfair.acquire(rows, **job), fedfair.run(dataset=rows, rounds=2, **job, **QUICK)):
        assert any(caution.startswith("The gap leaves out east") for caution in result.summary["cautions"])


@pytest.mark.parametrize("name", ["adult", "german", "compas", "sharing"])
def test_clean_tables_get_no_check(name, real_data):
    settings, source = TableSettings(), name
    if name == "sharing":
        settings, source = TableSettings(label="median_house_value"), real_data(name) / name / "california_housing.csv"
    table = load_table(source, settings, data_dir=real_data(name))
    assert (table.cautions, table.dependence.words) == ((), "drawn at random")


def test_the_raw_heart_files_are_read_and_their_zero_cholesterols_caught(real_data, load):
    table = load(real_data("heart") / "heart/raw", label="num", favourable="<1", names=HEART)
    assert len(table.labels) == 920
    assert table.features["chol"].min() == 85
    assert any(each.startswith("chol is often 0") and "100% of processed.switz" in each for each in table.cautions)


def test_the_made_up_loans_get_no_check(load):
    assert load(files("fedfair.data.bundled") / "made_up_loans.csv", site_column="site").cautions == ()


def test_a_top_code_that_a_few_rows_of_one_outcome_have_is_named_and_stays(load):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"gain": rng.integers(9_000, size=3_000), "age": rng.integers(20, 70, 3_000)})
    rows["approved"] = np.where(rng.random(3_000) < 0.25, "yes", "no")
    rows.loc[rows.index[rows.approved == "yes"][:20], "gain"] = 99_999
    table = load(rows)
    assert list(table.features) == ["gain", "age"]
    assert table.cautions[0].startswith("The few rows where gain")
