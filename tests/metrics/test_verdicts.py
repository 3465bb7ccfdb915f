"""What a member is told, in the terminal, the report and Python."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import fedfair

QUICK = {"clients": 3, "examples": 300, "rounds": 3, "tune": False, "eval_every": 0}


def text_of(result):
    return " ".join(re.sub(r"<[^>]*>", " ", (result.path / "report.html").read_text()).split())


def sites(sizes, seed=0, **more):
    """One file a site, with a label that follows x."""
    rng = np.random.default_rng(seed)
    Path("sites").mkdir()
    for name, size in sizes.items():
        x = rng.normal(size=size)
        columns = {key: make(name, size) for key, make in more.items()}
        table = pd.DataFrame({"x": x, "z": rng.normal(size=size), "y": x + rng.normal(size=size) > 0, **columns})
        table.to_csv(f"sites/{name}.csv", index=False)
    return {"dataset": "sites", "label": "y", "strategy": "fedavg", "rounds": 4, "tune": False}


def test_a_loss_on_a_sites_own_rows_is_named_for_every_strategy_and_everywhere(cases, command):
    flags = f"--dataset {cases / 'sites'} --label grade --strategy fedavg,cgsv --seeds 1 --rounds 10"
    printed = " ".join(command(f"compare {flags} --set cgsv.power=1 --out out")[1].split())
    result = fedfair.load("out")
    for text in (printed, text_of(result)):
        assert "No member is clearly worse off" not in text
        assert re.search(r"Worse off than alone: small on own rows \(fedavg -2\d.\d, cgsv -2\d.\d\)", text)
    for strategy in ("fedavg", "cgsv"):
        assert re.search(rf"{strategy}\* (\S+ ){{4}}-2\d.\d ", printed)
        loss = rf"Under {strategy}, small \(-[\d.]+ points\) is worse off than alone on its own"
        assert re.search(loss, " ".join(result.findings))
    small = result.verdicts.query("client == 'small'")
    assert small[["verdict", "gain_verdict"]].values.tolist() == [["worse off", "better off"]] * 2


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 10, 20])
def test_switzerland_is_told_of_its_loss_whatever_the_seed(seed, real_data):
    result = fedfair.compare(dataset=real_data("heart") / "heart/sites", label="disease", seed=seed)
    assert result.findings[0] == "No strategy can be recommended to every member."
    assert re.match(r"Under fedavg, switzerland \(-[12]\d.\d points\) is worse off .* own", result.findings[1])
    assert set(result.verdicts.query("verdict == 'worse off'").client) == {"switzerland"}


@pytest.mark.slow
def test_a_strategy_that_spares_everyone_is_recommended_over_a_more_accurate_one_that_harms(real_data):
    names = "age,sex,cp,trestbps,chol,fbs,restecg,thalach,exang,oldpeak,slope,ca,thal,num"
    job = {"dataset": real_data("heart") / "heart/raw", "label": "num", "favourable": "<1", "names": names}
    result = fedfair.compare(**job, strategy="fedavg,once")
    assert result.findings[0] == "Only once leaves no member clearly worse off than alone."
    assert "Recommended: once" in text_of(result)


def test_small_sites_are_scored_on_every_row_once():
    run = fedfair.run(**sites({"a": 203, "b": 41}), leave="a")
    assert run.clients.own_rows.tolist() == [203, 41]
    assert run.summary["mean"] == pytest.approx(np.average(run.clients.own_score, weights=[203, 41]))
    assert run.leaving.score[0] == pytest.approx(run.clients.own_score[1] - run.clients.own_gain[1])


@pytest.mark.parametrize("change", [{"lr": 50}, {"lr": 1e-12}, {"client": "label-flipper"}])
def test_models_that_learned_nothing_are_offered_to_nobody(change):
    result = fedfair.compare(**QUICK | change, strategy="fedavg,assured", partition="uni", seeds=1)
    assert not re.search("leaves no member|No member is clearly worse|clearly better off", text_of(result))
    assert "better off" not in set(result.verdicts.verdict)
    assert "no better than" in result.findings[0]


def test_an_untrained_model_that_beats_chance_by_luck_gets_no_verdict():
    job = sites({"a": 600, "b": 600})
    runs = [fedfair.run(**job, lr=1e-12, seed=seed) for seed in range(4)]
    assert max(run.summary["mean"] for run in runs) > 0.6
    assert {verdict for run in runs for verdict in run.verdicts.verdict} == {"no verdict"}


@pytest.mark.slow
def test_every_interval_stays_in_its_range(command):
    printed = command("compare --clients 3 --examples 90 --rounds 2 --seeds 2 --strategy sync,cgsv --out out")[1]
    result, cut = fedfair.load("out"), 0
    for cell in result.summary["cells"]:
        for key, lowest in [("pearson", -1), ("spearman", -1), ("share_helped", 0), ("mean", 0), ("std", 0)]:
            if (figure := cell[key])["interval"] is not None:
                assert lowest <= figure["mean"] - figure["interval"] <= figure["mean"] + figure["interval"] <= 1
            elif figure["low"] is not None:
                cut += 1
                assert lowest <= figure["low"] <= figure["mean"] <= figure["high"] <= 1
    assert cut
    assert re.search(r"\(-?[\d.]+ to 1.00\)", printed)
    assert result.verdicts.gain_high.max() < 1


@pytest.mark.slow
def test_a_note_says_when_it_holds_for_only_some_runs():
    class Moody(fedfair.Strategy):
        def decide(self, round_):
            self.notes = ["It rained."] if self.federation.config.seed else []
            return fedfair.Decision({})

    assert "In 2 of 3 runs: It rained." in text_of(fedfair.compare(**QUICK, strategy=[Moody, "fedavg"]))


def test_the_last_progress_line_gives_the_stored_score(command):
    log = command("run --clients 2 --examples 200 --rounds 2 --out out")[2]
    assert log.splitlines()[-1].endswith(f"accuracy {100 * fedfair.load('out').summary['mean']:.1f}%")


@pytest.mark.parametrize("outcomes", [("True", "False"), (">=0", "<0")])
def test_which_outcome_is_favourable_changes_no_score(outcomes):
    job = sites({"a": 100, "b": 50}) | {"folds": 1}
    job |= {"label": "x", "drop": "y"} if ">=0" in outcomes else {}
    first, second = (fedfair.run(**job, favourable=each).clients[["standalone", "score"]] for each in outcomes)
    assert first.equals(second)


def test_having_a_disease_is_not_the_favourable_outcome():
    job = sites({"a": 200, "b": 200}, sex=lambda _, size: np.resize(["f", "m"], size))
    run = fedfair.run(**job | {"label": "heart disease"}, rename="y=heart disease", sensitive="sex")
    assert run.summary["favourable"].lower() == "false"


def test_no_figure_describes_fewer_than_five_people():
    def groups(name, size):
        return np.resize(["rare"] * 3 + ["few"] * 20 + ["many"] * (size - 23), size)

    run = fedfair.run(**sites({"a": 200, "b": 200, "tiny": 4}, group=groups), sensitive="group")
    # With "rare" alone left out, it would follow from the others and the site's own score.
    assert run.groups[["client", "group"]].values.tolist() == [["a", "many"], ["b", "many"]]
    assert run.clients.own_score.isna().tolist() == [False, False, True]
    assert run.partition.iloc[2, 1:].isna().all()
    result = fedfair.acquire("sites/a.csv", label="y", sensitive="group")
    assert result.groups.set_index("group").before.isna().to_dict() == {"few": False, "many": False, "rare": True}


@pytest.mark.slow
def test_acquire_weighs_a_rare_outcome_as_a_run_does_and_a_runs_gap_has_an_error(cases):
    job = {"label": "hired", "sensitive": "sex", "privileged": "m"}
    run = fedfair.run(dataset=cases / "hires.csv", **job, strategy="fedavg", clients=2, rounds=20)
    before = fedfair.acquire(cases / "hires.csv", **job).summary["before"]
    table = pd.read_csv(cases / "hires.csv")
    x = pd.get_dummies(table.drop(columns="hired"), dtype=float)
    model = LogisticRegression(class_weight="balanced").fit(x := (x - x.mean()) / x.std(), table.hired)
    rates = pd.Series(model.predict(x) == model.classes_[1]).groupby(table.sex).mean()
    assert before["gap"] == pytest.approx(rates["f"] - rates["m"], abs=0.1)  # it fits and measures on fewer rows
    assert 0 < run.summary["gap_error"] < 0.1
    assert run.summary["gap"] == pytest.approx(before["gap"], abs=0.2)
    assert re.search(r"points alone to -[\d.]+ ±", text_of(run))


def test_which_columns_are_left_out_does_not_depend_on_a_test_rows_label():
    from fedfair.data.holding_out import hold_out
    from fedfair.simulation.plans import plan_run

    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=200), "y": np.arange(200) % 2})
    table["after"] = table.y + rng.random(200) / 2
    table.to_csv("t.csv", index=False)
    job = {"dataset": "t.csv", "label": "y", "clients": 2, "rounds": 1}
    plan = plan_run(job)
    table.loc[hold_out(plan.dataset, plan.configs[0]).test[:3], "y"] ^= 1
    table.to_csv("t.csv", index=False)
    assert "after was left out" in " ".join(fedfair.run(**job).summary["cautions"])


def test_a_reward_that_the_saved_model_does_not_stand_for_is_named():
    class Fickle(fedfair.Strategy):
        """Gives b the pool's model in the first fold, and nothing in the others."""

        def decide(self, round_):
            models.append(self.held[0] + round_.combined(np.full(2, 0.5)))
            shares = [1, int(len(models) == 1)]
            return fedfair.Decision({c: fedfair.Replace(models[-1] * shares[c]) for c in (0, 1)}, shares=shares)

    models, job = [], sites({"a": 200, "b": 100}) | {"rounds": 1, "epochs": 20, "contributions": False}
    [caution] = fedfair.run(**job | {"strategy": Fickle}).summary["cautions"]
    assert caution.startswith("The reward of b changes much")
    assert not fedfair.run(**job).summary["cautions"]
