"""Sweeps, growing a comparison, one report of several, sampling clients, and other scores."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import ttest_rel
from sklearn.metrics import f1_score, log_loss, roc_auc_score

import fedfair
from fedfair.data.split import split
from fedfair.metrics.gains import paired
from fedfair.metrics.scores import Evaluation
from fedfair.simulation.plans import plan_run
from fedfair.training.measures import auc, pseudo_values

LOANS = {"dataset": "made-up-loans", "clients": 3, "rounds": 2, "partition": "pow", "contributions": False}
FLAGS = "--dataset made-up-loans --clients 3 --rounds 2 --set contributions=false"


@pytest.mark.slow
def test_a_sweep_over_two_settings_that_grew_equals_the_study_run_at_once(contents):
    sweep, trained = ["lr=0.05,0.2", "noise.labels=0,[0,0,0.5]"], []
    fedfair.compare(**LOANS, strategy="fedavg", seeds=1, sweep=sweep, out="grown")
    grown = fedfair.compare(out="grown", resume=True, seeds=2, strategy="cgsv", on_round=trained.append)
    fedfair.compare(**LOANS, strategy="fedavg,cgsv", seeds=2, sweep=sweep, out="whole")
    assert {(e.config.strategy, e.config.seed) for e in trained} == {
        *[("cgsv", 0), ("cgsv", 1), ("fedavg", 1), ("standalone", 1)]
    }
    assert contents("grown") == contents("whole")
    assert len(grown.runs) == 16
    assert list(grown.table["set lr"][::8]) == [0.05, 0.2]
    assert grown.runs[-1].clients.noise.tolist() == [0, 0, 0.5]
    assert grown.findings[-1].startswith("lr=0.2 noise.labels=[0,0,0.5]: ")


@pytest.mark.slow
def test_values_are_added_to_a_sweep_and_what_cannot_be_added_changes_nothing(command, contents):
    command(f"compare {FLAGS} --strategy cgsv --seeds 1 --sweep cgsv.beta=1 --sweep epochs=1 --out o")
    status, printed, _ = command("compare --out o --resume --sweep cgsv.beta=3 --sweep epochs=2")
    assert status == 0
    assert "epochs=2" in printed
    table = fedfair.load("o").table
    assert table[["set epochs", "set cgsv.beta"]].to_numpy().tolist() == [[1, 1], [1, 3], [2, 1], [2, 3]]
    before = contents("o")
    for flags, cause in [
        ("--sweep lr=1,2", "without sweeping lr"),
        ("--seeds 2 --lr 1", "was begun with lr"),
        ("--seeds 2 --set cgsv.memory=0.5", "was begun with cgsv"),
    ]:
        status, _, error = command(f"compare --out o --resume {flags}")
        assert (status, cause in error) == (2, True), error
    assert contents("o") == before


@pytest.mark.parametrize(
    ("sweep", "cause"), [("lr", "takes a setting"), ("sync.beta=1", "not compared"), ("lrr=1", "lrr"), ("lr=-1", "-1")]
)
def test_a_bad_sweep_is_refused(sweep, cause):
    with pytest.raises(fedfair.InputError, match=cause):
        fedfair.compare(**LOANS, strategy="fedavg", sweep=sweep)
    assert not Path("runs").exists()


@pytest.mark.slow
def test_one_report_over_several_folders_names_what_differs(command):
    fedfair.compare(**LOANS, strategy="fedavg,cgsv", seeds=1, out="a")
    fedfair.run(**LOANS, strategy="cgsv", cgsv={"beta": 2}, out="b")
    fedfair.run(**LOANS, strategy="fedavg", lr=0.5, out="c")
    assert command("report a b c a --out all")[0] == 0
    assert fedfair.load("all").table[["strategy", "condition"]].to_numpy().tolist() == [
        *[["fedavg", "lr=0.1"], ["cgsv beta=1.0", "lr=0.1"], ["cgsv beta=2.0", "lr=0.1"], ["fedavg", "lr=0.5"]]
    ]
    fedfair.run(**LOANS, score="auc", out="d")
    assert "scored by accuracy and auc" in command("report a d")[2]


@pytest.mark.slow
def test_differences_are_paired_by_seed_and_results_show_in_a_notebook():
    result = fedfair.compare(**LOANS, strategy="fedavg,cgsv", seeds=3, variant="<b>")
    means = result.table.pivot_table("mean", "seed", "strategy")
    row = result.differences.set_index("figure").loc["mean"]
    assert [row.low, row.high] == pytest.approx(ttest_rel(means["cgsv <b>"], means["fedavg <b>"]).confidence_interval())
    assert len(pd.read_csv(result.path / "differences.csv")) == len(result.differences)
    assert "Differences between strategies" in (result.path / "report.html").read_text()
    for shown in (result._repr_html_(), result.runs[0]._repr_html_()):
        assert "<td>fedavg &lt;b&gt;" in shown


@pytest.mark.parametrize("strategy", ["fedavg", "cgsv", "assured", "fedadam"])
def test_a_share_of_the_clients_is_sampled_each_round(strategy):
    job = LOANS | {"clients": 10, "rounds": 6, "strategy": strategy, "tune": False}
    sampled = fedfair.run(**job, participation=0.3)
    chosen = sampled.rounds.selected.to_numpy().reshape(6, 10)
    assert (chosen.sum(axis=1) == 3).all()
    assert chosen.any(axis=0).sum() > 6
    assert sampled.clients.standalone.equals(fedfair.run(**job).clients.standalone)


def likelihood(y, probabilities):
    return -log_loss(y, probabilities, labels=[0, 1])


@pytest.mark.parametrize(
    ("score", "theirs"),
    [
        ("auc", lambda y, p: roc_auc_score(y, p[:, 1])),
        ("macro-f1", lambda y, p: f1_score(y, p.argmax(axis=1), average="macro")),
        (likelihood, likelihood),
    ],
)
def test_another_score_holds_on_everyones_rows_and_on_a_sites_own(score, theirs):
    job = {"dataset": "made-up-loans", "partition": "column:site", "rounds": 2, "folds": 1, "contributions": False}
    run, data = fedfair.run(**job, score=score), split((plan := plan_run(job)).dataset, plan.configs[0])
    weight, bias = torch.load(next(run.path.glob("models/client-1-*"))).values()
    probabilities = (torch.tensor(data.scored.x) @ weight.T + bias).double().softmax(dim=1).numpy()
    own = data.scored_sites == 1
    assert run.clients.score[1] == pytest.approx(theirs(data.scored.y, probabilities), abs=1e-5)
    assert run.clients.own_score[1] == pytest.approx(theirs(data.scored.y[own], probabilities[own]), abs=1e-5)
    assert run.findings


def test_the_error_of_a_change_in_auc_is_that_of_fresh_test_sets():
    rng, changes = np.random.default_rng(0), []
    for _ in range(100):
        y = rng.integers(2, size=300)
        better = y + rng.normal(size=300)
        both = [np.column_stack([-each, each]) for each in (better, better + rng.normal(size=300))]
        changes.append(paired(*(Evaluation(pseudo_values(auc, y, each), {}) for each in both)))
    means, errors = np.transpose(changes)
    assert errors.mean() == pytest.approx(means.std(), rel=0.2)


@pytest.mark.slow
@pytest.mark.figures
def test_sync_is_judged_by_its_own_papers_measures(command):
    printed = command(f"compare {FLAGS} --rounds 14 --strategy sync --seeds 1 --sweep sync.beta=0.01,1 --out o")[1]
    run = fedfair.load("o").runs[0]
    [line] = [line for line in printed.splitlines() if "sync beta=0.01†" in line]
    assert f" {run.summary['online']['pearson']:.2f} " in line
    assert run.rounds.p_value.between(0, 1).any()
    assert "The stopping test" in (run.path / "report.html").read_text()
