import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import fedfair
from fedfair import InputError
from fedfair.acquisition import report as acquisition_report
from fedfair.acquisition.outcome import stratified_hold_out
from fedfair.acquisition.settings import AcquireSettings
from fedfair.acquisition.study import prepare
from fedfair.data.tables import load_table

COLUMNS = {"label": "hired", "sensitive": "sex", "privileged": "m"}


def applicants(count=1200, seed=0):
    random = np.random.default_rng(seed)
    sex, skill = random.choice(["f", "m"], count), random.normal(size=count).round(3)
    hired = random.random(count) < expit(1.5 * skill + np.where(sex == "m", 0.5, -0.5))
    return pd.DataFrame(
        {
            "id": [f"A{seed}-{row:05}" for row in range(count)],
            "sex": sex,
            "town": random.choice(["Ely", "Rye", "Wem"], count),
            "skill": skill,
            "hired": np.where(hired, "yes", "no"),
        }
    )


def acquire(table=None, **settings):
    return fedfair.acquire(applicants() if table is None else table, **{"budget": 0.3} | COLUMNS | settings)


@pytest.fixture(autouse=True)
def quick_figures(request, monkeypatch):
    """Drawing takes most of a call's time, so only the tests of the report do it."""
    if "report" not in request.node.name:
        monkeypatch.setattr(acquisition_report, "figure", lambda draw: "")


def test_the_figures_are_those_of_retraining_on_the_listed_rows():
    table = applicants()
    result = acquire(table)
    labels = (table.hired == "yes").to_numpy()
    train, held = stratified_hold_out(labels.astype(int), (table.sex == "m").to_numpy().astype(int), 0.3, seed=0)
    features = pd.get_dummies(table[["sex", "town", "skill"]], dtype=float)
    features["skill"] = (table.skill - table.skill[train].mean()) / table.skill[train].std(ddof=0)
    copies = result.rows["row"].to_numpy() - 1
    assert len(copies) and set(copies) <= set(train)
    assert result.rows[table.columns].equals(table.iloc[copies].reset_index(drop=True))
    for when, rows in {"before": train, "after": [*train, *copies]}.items():
        model = LogisticRegression(tol=1e-10).fit(features.iloc[rows], labels[rows])
        decided = model.predict(features.iloc[held])
        theirs = demographic_parity_difference(labels[held], decided, sensitive_features=table.sex[held])
        assert abs(result.summary[when]["gap"]) == pytest.approx(theirs)
        assert result.summary[when]["accuracy"] == pytest.approx(np.mean(decided == labels[held]))


def test_held_out_rows_have_no_say_in_what_is_acquired():
    settings = AcquireSettings(**COLUMNS)
    table = applicants()
    first = prepare(load_table(table, settings), None, settings)
    table.loc[~table.index.isin(first.train), ["skill", "town"]] = 40.0, "Ely"
    second = prepare(load_table(table, settings), None, settings)
    assert first.purchase().rows.tolist() == second.purchase().rows.tolist() != []


@pytest.mark.parametrize("method", ["inf-acq", "one-shot", "random", "deepdiver", "retrain"])
@pytest.mark.parametrize("pool", ["copies", "labelled", "unlabelled"])
def test_every_method_works_with_every_kind_of_pool(method, pool):
    new = applicants(100, seed=1)
    offered = {"copies": None, "labelled": new, "unlabelled": new.drop(columns="hired")}[pool]
    result = acquire(applicants(400), method=method, pool=offered, budget=0.05, coverage=60)
    assert 0 < result.summary["acquired"] == len(result.rows) <= 14
    assert result.rows["id"].str.startswith("A0" if offered is None else "A1").all()
    assert result.summary["forecast"] == (pool == "unlabelled")
    assert ("keep_if_label" in result.rows) == (pool == "unlabelled" and method not in ("random", "deepdiver"))
    assert result.curve["budget"].iloc[[0, -1]].tolist() == [0, 0.05]


def test_an_unlabelled_row_is_kept_only_with_the_label_that_helps():
    rows = acquire(pool=applicants(2000, seed=1).drop(columns="hired")).rows
    assert len(rows)
    assert (rows.keep_if_label == np.where(rows.sex == "f", "yes", "no")).all()


def test_a_pool_that_repeats_the_table_is_flagged():
    flagged = [any("repeats" in note for note in acquire(pool=applicants(seed=s)).summary["cautions"]) for s in (0, 1)]
    assert flagged == [True, False]


def test_several_sensitive_columns_make_their_intersections():
    result = acquire(applicants(4000), sensitive=["sex", "town"], privileged=None, metric="equalised-odds")
    assert len(result.groups) == 2 * 6
    assert "f & Rye" in set(result.groups["group"])
    assert any("among 6 groups" in caution for caution in result.summary["cautions"])
    assert 0 < result.summary["after"]["gap"] < result.summary["before"]["gap"]


def test_arrays_give_what_a_frame_gives():
    table, new = applicants(), applicants(500, seed=1)

    def arrays(rows):
        return np.column_stack([rows.skill, rows.sex == "m"]), (rows.hired == "yes").to_numpy(), rows.sex.to_numpy()

    def frame(rows):
        return rows.assign(male=1.0 * (rows.sex == "m"))[["skill", "male", "sex", "hired"]]

    x, y, sex = arrays(table)
    from_arrays = acquire(x, label=y, sensitive=sex, pool=arrays(new))
    from_frame = acquire(frame(table), drop="sex", pool=frame(new))
    assert from_arrays.rows["row"].tolist() == from_frame.rows["row"].tolist() != []
    assert from_arrays.summary["after"] == from_frame.summary["after"]
    assert acquire(x, label=y, sensitive=sex, pool=arrays(new)[0]).summary["forecast"]


def test_a_matrix_names_its_columns_by_number_and_may_have_signs_for_labels():
    table = applicants()
    matrix = np.column_stack([table.sex == "m", table.skill, np.where(table.hired == "yes", 1, -1)])
    summary = acquire(matrix, label=2, sensitive=0, privileged=1, metric="equalized_odds").summary
    assert (summary["favourable"], summary["sensitive"], summary["metric"]) == ("1", ["x0"], "equalised-odds")
    assert summary["before"]["gap"] < -0.1


def test_a_swing_is_seen_without_a_privileged_group():
    signed, unsigned = (acquire(method="one-shot", privileged=group).summary for group in ("m", None))
    assert signed["before"]["gap"] < 0 < signed["after"]["gap_low"]
    assert unsigned["change"]["lead"] == pytest.approx(-signed["after"]["gap"])
    assert "swung the other way" in " ".join(acquisition_report.verdict(unsigned))


def test_a_series_taken_from_the_frame_stands_for_its_column():
    table = applicants().set_axis(range(5000, 3800, -1))
    assert acquire(table, label=table.hired, sensitive=table.sex).rows.equals(acquire().rows)


def test_the_command_prints_the_summary_that_it_writes(command):
    status, output, _ = command("acquire made-up-loans --budget 0.05 --set l2=2 --out out --json")
    summary = json.loads(output)
    assert status == 0
    assert summary == json.loads(Path("out/summary.json").read_text())
    assert (summary["acquired"], summary["settings"]["l2"]) == (105, 2)
    assert abs(summary["after"]["soft_gap"]) < abs(summary["before"]["soft_gap"])


def test_the_command_says_what_to_collect_and_warns_of_a_swing(command):
    status, output, _ = command("acquire made-up-loans --method one-shot --budget 0.4")
    assert status == 0
    assert "where sex is female and approved is yes" in " ".join(output.split())
    assert "swung the other way" in " ".join(output.split())


def test_a_folder_reads_back_and_rebuilds_its_report_alone():
    result = acquire(out="out")
    page = Path("out/report.html").read_bytes()
    Path("out/report.html").unlink()
    loaded = fedfair.report("out")
    assert Path("out/report.html").read_bytes() == page
    assert loaded.summary == result.summary
    pd.testing.assert_frame_equal(loaded.curve, result.curve)
    ours = ["rank", "row", "estimated_effect", "id"]
    pd.testing.assert_frame_equal(loaded.rows[ours], result.rows[ours])


def test_users_text_stays_text_in_the_rows_and_the_report():
    table = applicants().replace({"f": "<script>f", "Ely": "=1+1"}).rename(columns={"id": "rank"})
    result = acquire(table)
    written = pd.read_csv(result.path / "acquired.csv")
    assert set(written["town"]) == {"'=1+1", "Rye", "Wem"}
    assert written["fedfair_rank"].tolist() == list(range(1, len(written) + 1))
    assert written["rank"].str.startswith("A0").all()
    page = (result.path / "report.html").read_text()
    assert "&lt;script&gt;f" in page
    assert "<script" not in page


def test_separable_rows_get_an_answer():
    table = applicants().assign(hired=lambda rows: np.where(rows.sex == "m", "yes", "no"))
    summary = acquire(table).summary
    assert (summary["before"]["gap"], summary["before"]["accuracy"]) == (-1, 1)
    assert (summary["acquired"], summary["stop"]) == (0, "no-row-helps")


def test_a_gap_that_held_out_rows_cannot_measure_is_null_in_the_report():
    table = applicants(200).assign(sex=["f"] + ["m"] * 199)
    result = acquire(table, held_out=0.05)
    assert result.summary["before"]["gap"] is None
    assert "cannot measure the gap" in (result.path / "report.html").read_text()


def test_no_budget_changes_nothing():
    summary = acquire(budget=0).summary
    assert (summary["acquired"], summary["after"]) == (0, summary["before"])


def test_deepdiver_cuts_named_numbers_and_a_date_is_described_as_one():
    table = applicants().assign(day=lambda rows: pd.Timestamp("2020-01-01") + pd.to_timedelta(99 * rows.skill, "D"))
    assert "day is 20" in " ".join(acquire(table.drop(columns="skill")).summary["description"])
    assert acquire(table, method="deepdiver", attributes="sex", coverage=200).summary["acquired"] == 0
    assert acquire(table, method="deepdiver", attributes="sex,skill", coverage=200).summary["acquired"] > 100


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (applicants(), {"sensitive": None, "privileged": None}, "--sensitive. Choose from: id, sex, town"),
        (applicants(), {"label": "town"}, "--favourable. Choose from: Ely, Rye, Wem"),
        (applicants(), {"method": "best"}, "'inf-acq', 'one-shot'"),
        (applicants(), {"budget": 5}, "--budget 0.05"),
        (applicants(), {"budget": -1}, "budget cannot be -1"),
        (applicants(), {"method": "deepdiver", "attributes": "twon"}, "Did you mean 'town'"),
        (applicants(), {"label": np.ones(7)}, r"shape \(7,\), for 1,200 rows"),
        (applicants(6), {}, "at least 10 rows"),
        (applicants().assign(hired="yes"), {}, "in every row"),
        (applicants().assign(sex="m"), {}, "nothing to compare"),
        (applicants().query("sex == 'm' or hired == 'no'"), {"metric": "equal-opportunity"}, "gap is undefined"),
        (np.zeros((3, 3, 3)), {}, "not a table"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(table, settings, message):
    with pytest.raises(InputError, match=message):
        acquire(table, **settings)
    assert not Path("runs").exists()


def test_too_many_features_are_refused(monkeypatch):
    monkeypatch.setattr("fedfair.acquisition.study.MOST_FEATURES", 5)
    with pytest.raises(InputError, match=r"6 features, and the limit .* is 5\."):
        acquire()


@pytest.mark.slow
def test_acquire_loads_neither_torch_nor_flower():
    script = (
        "import sys, fedfair.cli\n"
        "fedfair.cli.app(['acquire', 'made-up-loans'], standalone_mode=False)\n"
        "print('loaded:', {'torch', 'flwr'} & set(sys.modules))"
    )
    assert "loaded: set()" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sex": lambda rows: rows.sex.map({"f": "woman", "m": "man"})}, "sex is man, woman in 1,200 rows"),
        ({"height": lambda rows: rows.height / 100}, "height is about 0.01 times as large in the pool"),
    ],
)
def test_a_pool_in_other_words_or_units_is_refused(changes, message):
    table, pool = (applicants(seed=seed).assign(height=lambda rows: 170 + rows.index % 20) for seed in (0, 1))
    with pytest.raises(InputError, match=message):
        acquire(table, pool=pool.assign(**changes))


def test_a_repeated_offer_is_bought_once_but_alike_people_are_not_merged():
    pool = pd.concat([applicants(100, seed=1)] * 5)
    assert acquire(pool=pool).rows["id"].is_unique
    assert acquire(pool=pool.drop(columns="id")).rows.duplicated(["sex", "town", "skill"]).any()


def test_the_list_for_the_whole_table_closes_the_gap_of_a_model_trained_on_all_of_it():
    table = applicants(3_000)
    result = acquire(table, pool=applicants(3_000, seed=1), budget="100%")

    def gap_with(bought):
        rows = pd.concat([table, bought[table.columns]])
        x = pd.get_dummies(rows[["sex", "town", "skill"]])
        decided = LogisticRegression().fit(x, rows.hired).predict(x[: len(table)]) == "yes"
        return demographic_parity_difference(decided, decided, sensitive_features=table.sex)

    assert gap_with(result.for_whole_table) < 0.02 < gap_with(result.rows)
    assert fedfair.load(result.path).for_whole_table["id"].equals(result.for_whole_table["id"].astype(str))


def test_a_pooled_gap_that_hides_a_wider_one_says_so():
    table = applicants(3_000)
    table["hired"] = table.hired.mask((table.town == "Ely") & (table.skill < 0.6), "no")
    table["hired"] = table.hired.mask((table.town == "Rye") & (table.skill > -0.6), "yes")
    cautions = acquire(table, sensitive="town", privileged="Wem").summary["cautions"]
    assert "hides a wider one: Rye minus Ely" in cautions[0]


def test_a_repeated_flag_adds_to_its_list_and_rows_caps_the_count(command):
    _, output, _ = command("acquire made-up-loans --drop purpose --drop site --rows 7 --json")
    assert (json.loads(output)["settings"]["drop"], json.loads(output)["acquired"]) == (["purpose", "site"], 7)
