"""How sure a gain is, and what a report concludes from it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from fairlearn.metrics import MetricFrame, selection_rate
from matplotlib.figure import Figure
from scipy.stats import sem
from sklearn.metrics import accuracy_score, balanced_accuracy_score

import fedfair
from fedfair.data.split import split
from fedfair.metrics.gains import paired
from fedfair.metrics.scores import Evaluation
from fedfair.metrics.verdicts import Trials, featured
from fedfair.reports import plots
from fedfair.reports.decision import gains_by_member
from fedfair.reports.findings import findings
from fedfair.simulation.plans import plan_run
from fedfair.storage.runs import RunRecord

SITES = {"dataset": "made-up-loans", "partition": "column:site", "rounds": 4, "folds": 1}
SUMMARY = {
    "metric": "accuracy",
    "sites": False,
    "yardstick": False,
    "chance": 0.1,
    "chance_margin": 0.03,
    "untrained": 0.1,
}


def cell(name, gains, error=0.001, alone=(0.5, 0.6, 0.7), sizes=None):
    """A cell with one run for each row of `gains`."""
    runs = []
    for seed, row in enumerate(gains):
        clients = pd.DataFrame({"client": list("abc"), "standalone": alone, "gain": row, "gain_error": error})
        clients["size"] = sizes[seed] if sizes else 1
        clients["score"] = clients.standalone + clients.gain
        figures = {"mean": clients.score.mean(), "pearson": np.corrcoef(alone, clients.score)[0, 1]}
        config = {"strategy": name, "partition": "files", "client": "honest", "seed": seed}
        runs.append(RunRecord(Path(), SUMMARY | figures, config, clients, *[None] * 4))
    return Trials(name, runs)


def test_the_error_of_a_gain_is_that_of_paired_differences():
    rng = np.random.default_rng(0)
    before, after = rng.random((2, 500)) < [[0.6], [0.7]]
    changes = after.astype(float) - before
    assert paired(Evaluation(after, {}), Evaluation(before, {})) == pytest.approx((changes.mean(), sem(changes)))
    own = np.arange(500) < 80
    assert paired(Evaluation(after, {}, weights=own * 1.0), Evaluation(before, {})) == pytest.approx(
        (changes[:80].mean(), sem(changes[:80]))
    )


def test_two_rows_that_agree_prove_nothing():
    gain, error = paired(Evaluation(np.ones(2, bool), {}), Evaluation(np.zeros(2, bool), {}))
    assert gain < 2.01 * error


def test_a_verdict_needs_more_than_luck_and_few_seeds_do_not_hide_a_loss():
    members = cell("rule", [[0.1, 0.001, -0.02], [0.11, -0.001, -0.09]]).members
    assert members.gain_verdict.tolist() == ["better off", "no clear change", "worse off"]
    assert members.gain_margin[2] > 0.055  # wider than the mean loss


def test_the_findings_name_the_safe_strategy_and_the_member_that_the_other_harms():
    text = " ".join(findings([cell("harsh", [[0.3, 0.25, -0.07]]), cell("kind", [[0.05, 0.05, 0.05]])]))
    assert text.startswith("Only kind leaves no member clearly worse off than alone. Under harsh, c (-7.0 points) is")
    assert "Under kind, every member is clearly better off" in text


def test_a_correlation_that_means_little_does_not_outweigh_accuracy():
    tilted, accurate = cell("tilted", [[0.3, 0.15, 0.11]]), cell("accurate", [[0.41, 0.3, 0.2]])
    assert "Under accurate, every member" in " ".join(findings([tilted, accurate]))


def test_a_sites_own_score_and_groups_match_its_saved_model_on_its_own_rows():
    run, plan = fedfair.run(**SITES), plan_run(SITES)
    data = split(plan.dataset, plan.configs[0])
    for client, name in enumerate(run.clients.client):
        own = data.scored[np.flatnonzero(data.scored_sites == client)]
        weight, bias = torch.load(next(run.path.glob(f"models/client-{client}-*"))).values()
        decided = (own.x @ weight.numpy().T + bias.numpy()).argmax(axis=1)
        assert run.clients.own_score[client] == pytest.approx((decided == own.y).mean())
        metrics = {"score": accuracy_score, "rate": selection_rate}
        theirs = MetricFrame(metrics=metrics, y_true=own.y, y_pred=decided, sensitive_features=own.groups).by_group
        np.testing.assert_allclose(run.groups.loc[run.groups.client == name, ["score", "rate"]], theirs)


def test_when_one_of_two_leaves_the_other_is_alone():
    run = fedfair.run(strategy="fedavg", clients=2, partition="cla", examples=600, rounds=3, leave="all")
    assert run.leaving[["leaver", "client"]].values.tolist() == [[0, 1], [1, 0]]
    assert run.leaving.score.tolist() == run.clients.standalone[::-1].tolist()
    np.testing.assert_allclose(run.leaving.change, -run.clients.gain[::-1])
    assert fedfair.load(run.path).leaving.equals(run.leaving)


def test_a_leaver_who_is_no_member_is_refused_with_those_who_are():
    with pytest.raises(fedfair.InputError, match=r"Unknown member 'nobody'.*Choose from"):
        fedfair.run(**SITES, leave="nobody")
    assert not Path("runs").exists()


def test_a_loss_is_not_averaged_away_where_each_seed_deals_other_members():
    gains = [[-0.2, 0.1, 0.1], [0.1, -0.2, 0.1], [0.1, 0.1, -0.3]]
    assert not cell("rule", gains).harms
    assert "client c of seed 2 (-30.0 points)" in " ".join(findings([cell("rule", gains, sizes=[1, 2, 3])]))


def test_a_rare_outcome_is_found_and_scored_by_balanced_accuracy_without_a_leavers_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"risk": rng.normal(size=3_000), "site": rng.choice(list("abc"), 3_000)})
    table["ill"] = table.risk + rng.logistic(size=3_000) > 3
    table.to_csv("ill.csv", index=False)
    job = {"dataset": "ill.csv", "label": "ill", "partition": "column:site", "strategy": "fedavg", "rounds": 5}
    run = fedfair.run(**job, leave="a")
    plan = plan_run(job)
    data = split(plan.dataset, plan.configs[0])
    weight, bias = torch.load(next(run.path.glob("models/client-1-*"))).values()
    y, decided = data.scored.y, (data.scored.x @ weight.numpy().T + bias.numpy()).argmax(axis=1)
    assert run.summary["metric"] == "balanced-accuracy" and decided[y == 1].mean() > 0.5
    for ours, rows in [
        (run.clients.score[1], data.scored_sites >= 0),
        (run.clients.own_score[1], data.scored_sites == 1),
        (run.leaving.score[0] - run.leaving.change[0], data.scored_sites != 0),
    ]:
        assert ours == pytest.approx(balanced_accuracy_score(y[rows], decided[rows]))
    assert fedfair.run(**job, balance=False).summary["metric"] == "accuracy"


def test_a_strategy_that_another_beats_for_every_member_is_never_put_forward():
    fair, even = cell("fair", [[0.02, 0.02, 0.02]]), cell("even", [[0.3, 0.2, 0.1]])
    assert featured([fair, even]).name == featured([even, fair]).name == "even"


def test_a_large_loss_that_is_not_clear_keeps_a_strategy_from_being_called_safe():
    risky, safe = cell("risky", [[0.3, 0.3, -0.08]], error=0.05), cell("safe", [[0.1, 0.1, 0.1]], error=0.05)
    assert featured([risky, safe]).name == "safe"
    assert "Under risky, c (-8.0 points) may be worse off" in " ".join(findings([risky, safe]))


def test_a_strategy_looks_the_same_in_every_figure():
    cells = [cell("a", [[0.1, 0.1, -0.1]]), cell("best", [[0.1, 0.1, 0.1]]), cell("c", [[-0.1, 0.1, 0.1]])]
    gains_by_member(first := Figure().add_subplot(), cells)
    plots.against_standalone(later := Figure().add_subplot(), cells)
    marks, usual = (
        {line.get_label(): (line.get_color(), line.get_marker()) for line in axes.lines} for axes in (first, later)
    )
    assert (marks["a"], marks["c"]) == (usual["a"], usual["c"])
    assert first.patches[0].get_facecolor()[:3] == usual["best"][0][:3]


def test_no_figure_draws_a_point_where_fairness_is_undefined():
    even = cell("even", [[0.1, 0.0, -0.1]])
    even.figures["pearson"] = np.nan
    plots.fairness_against_score(axes := Figure().add_subplot(), [even, cell("fair", [[0.1, 0.1, 0.1]])])
    assert even.harms
    assert not [line for line in axes.lines if line.get_marker() == "x"]
