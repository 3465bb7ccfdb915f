import json
from collections import Counter
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from torch import nn

import fedfair
from fedfair.data.split import split
from fedfair.simulation.plans import plan_run

SMALL = {"clients": 4, "examples": 400, "rounds": 4}


def same_results(first, second):
    """Every table and model of two run folders, byte for byte."""
    names = ["clients.csv", "rounds.csv", *(f"models/{path.name}" for path in (first / "models").iterdir())]
    return all((first / name).read_bytes() == (second / name).read_bytes() for name in names)


@pytest.mark.figures
def test_a_run_folder_holds_what_is_promised_and_reads_back():
    run = fedfair.run(**SMALL, eval_every=3, out="out")
    summary = json.loads(Path("out/summary.json").read_text())
    assert summary == run.summary
    assert (summary["format"], summary["metric"], summary["stop_round"], summary["gap"]) == (1, "accuracy", None, None)
    assert summary["mean"] == pytest.approx(run.clients.score.mean())

    rounds = pd.read_csv("out/rounds.csv")
    assert list(rounds)[:6] == ["round", "client", "value", "share", "selected", "score"]
    assert list(zip(rounds["round"], rounds.client, strict=True)) == [(r, c) for r in (1, 2, 3, 4) for c in range(4)]
    assert set(rounds.dropna(subset="score")["round"]) == {3, 4}
    np.testing.assert_allclose(run.clients[["value", "online"]], rounds.groupby("client")[["value", "score"]].mean())
    np.testing.assert_allclose(run.clients.gain, run.clients.score - run.clients.standalone)
    assert run.partition.drop(columns="client").sum(axis=1).tolist() == run.clients["size"].tolist()

    loaded = fedfair.load("out")
    assert loaded.config == run.config
    for name in ("clients", "rounds", "partition"):
        assert_frame_equal(getattr(loaded, name), getattr(run, name))


def test_a_saved_model_earns_its_score_without_fedfair():
    run = fedfair.run(**SMALL, out="out")
    network = nn.Sequential(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10))
    scaling = json.loads(Path("out/models/inputs.json").read_text())
    sample = np.load(files("fedfair.data.bundled") / "mnist_sample.npz")
    x = torch.tensor((sample["x_test"] - scaling["mean"]) / scaling["std"], dtype=torch.float32)
    for client, score in enumerate(run.clients.score):
        network.load_state_dict(torch.load(f"out/models/client-{client}.pt", weights_only=True))
        assert (network(x).argmax(dim=1).numpy() == sample["y_test"]).mean() == pytest.approx(score, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"strategy": "cgsv", "model": "cnn", "examples": 120, "rounds": 2, "score_on": "validation"},
        {"strategy": "sync", "momentum": 0.9, "clients": 22, "noise": {"labels": 0.3}},
        {"strategy": "fedavg", "model": "dropout.py:net"},
    ],
)
def test_one_seed_gives_identical_results_on_one_and_two_workers(settings):
    Path("dropout.py").write_text(
        "from torch import nn\n"
        "def net(shape, classes): return nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(784, classes))"
    )
    one, two = (fedfair.run(**SMALL | settings, workers=workers) for workers in (1, 2))
    assert same_results(one.path, two.path)


@pytest.mark.slow
def test_the_saved_config_repeats_the_run_and_another_seed_does_not():
    first = fedfair.run(**SMALL, strategy="sync", seed=7, sync={"fraction": 0.5}, set={"noise.labels": 0.2})
    assert same_results(first.path, fedfair.run(first.path / "config.toml").path)
    assert not same_results(first.path, fedfair.run(first.path / "config.toml", seed=8).path)


@pytest.mark.slow
def test_a_comparison_trains_alone_once_and_its_cells_equal_single_runs():
    events = []
    both = fedfair.compare(**SMALL, strategy="fedavg,standalone,cgsv", seeds=2, on_round=events.append)
    assert Counter(event.config.strategy for event in events) == {"fedavg": 8, "standalone": 8, "cgsv": 8}
    assert events[-1].rounds_done == events[-1].rounds_total == 24

    table = pd.read_csv(both.path / "comparison.csv")
    assert table[["strategy", "partition", "seed"]].values.tolist() == [
        [strategy, "pow", seed] for seed in (0, 1) for strategy in ("fedavg", "standalone", "cgsv")
    ]
    assert table.pearson[0::3].isna().all()
    assert table.pearson[1::3].tolist() == pytest.approx([1, 1])
    assert same_results(both.runs[-1].path, fedfair.run(**SMALL, strategy="cgsv", seed=1).path)
    assert_frame_equal(fedfair.load(both.path).table, both.table)


@pytest.mark.slow
def test_an_interrupted_comparison_resumes_without_repeating_finished_runs():
    def interrupt(event):
        if event.config.seed == 1 and event.config.strategy == "cgsv":
            raise KeyboardInterrupt

    settings, events = SMALL | {"strategy": ["fedavg", "cgsv"], "seeds": 2}, []
    with pytest.raises(KeyboardInterrupt):
        fedfair.compare(**settings, out="out", on_round=interrupt)
    with pytest.raises(fedfair.InputError, match="not finished"):
        fedfair.load("out")
    with pytest.raises(fedfair.InputError, match="begun with rounds = 4, not 5"):
        fedfair.compare(rounds=5, out="out", resume=True)
    resumed = fedfair.compare(out="out", resume=True, on_round=events.append)
    assert not {(event.config.strategy, event.config.seed) for event in events} & {("fedavg", 0), ("fedavg", 1)}
    for ours, whole in zip(resumed.runs, fedfair.compare(**settings).runs, strict=True):
        assert same_results(ours.path, whole.path)


def test_without_a_baseline_or_curves_their_figures_are_undefined():
    run = fedfair.run(**SMALL, no_standalone=True, eval_every=0)
    assert (run.summary["pearson"], run.summary["min_gain"], run.summary["online"]["mean"]) == (None, None, None)
    assert run.rounds.dropna(subset="score").score.tolist() == run.clients.score.tolist()


def test_sync_reports_its_frozen_values_and_staleness():
    run = fedfair.run(**SMALL | {"rounds": 8}, strategy="sync")
    stage_one, stage_two = run.rounds[run.rounds["round"] <= 4], run.rounds[run.rounds["round"] > 4]
    assert (run.summary["stop_round"], run.summary["stopped_by_cap"]) == (4, True)
    np.testing.assert_allclose(run.clients.value, stage_one.groupby("client").value.mean())
    assert stage_one.selected.all()
    assert stage_two.groupby("round").selected.sum().tolist() == [1] * 4
    assert stage_two.groupby("round").staleness.min().tolist() == [0] * 4
    assert run.clients.staleness.max() > 0


def test_a_stream_scores_each_round_on_the_next_clean_slice():
    job = {"strategy": "fedavg", "clients": 2, "stream": {"slices": 21}, "noise": {"labels": [0, 0.6]}, "lr": 0.05}
    run, plan = fedfair.run(**job), plan_run(job)
    assert (run.config["rounds"], run.config["lr_decay"], run.config["examples"]) == (20, 1, 6_300)
    last = fedfair.Examples.join([rows[-(len(rows) // 21) :] for rows in split(plan.dataset, plan.configs[0]).clean])
    network = nn.Sequential(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10))
    network.load_state_dict(torch.load(run.path / "models/client-0.pt"))
    right = network(torch.tensor(last.x)).argmax(dim=1).numpy() == last.y
    assert run.rounds.score.iloc[-1] == pytest.approx(right.mean())
    assert right.mean() > 0.7  # more than the noisy labels would allow


@pytest.mark.parametrize("clients", [1, 2, 50])
@pytest.mark.parametrize("strategy", ["cgsv", "sync"])
def test_tiny_federations_and_empty_slices_work(strategy, clients):
    run = fedfair.run(strategy=strategy, clients=clients, examples=50, stream={"slices": 5}, model="logistic")
    assert len(run.clients) == clients
    assert run.clients[["value", "score", "tuned"]].notna().all(axis=None)


@pytest.mark.parametrize(
    ("dataset", "model", "floor"),
    [("mnist-sample", model, 0.75) for model in ("cnn", "mlp", "logistic")]
    + [("cifar10", model, 0.2) for model in ("cnn", "mlp", "logistic")]
    + [("made-up-loans", model, 0.68) for model in ("mlp", "logistic")],
)
@pytest.mark.slow
def test_each_model_learns_with_its_defaults(dataset, model, floor, real_data):
    folder = real_data("cifar10") if dataset == "cifar10" else None
    small = {"clients": 2, "examples": 2_000, "rounds": 10 if folder else 3, "eval_every": 0, "standalone": False}
    assert fedfair.run(**small, dataset=dataset, data_dir=folder, model=model).summary["mean"] > floor


@pytest.mark.slow
def test_a_sweep_runs_one_strategy_for_each_value_and_the_caption_gives_the_conditions(command):
    flags = "--clients 3 --examples 150 --rounds 2 --seeds 1 --set noise.labels=0.5 --set cgsv.memory=0.5"
    _, output, _ = command(f"compare --strategy fedavg,cgsv --sweep cgsv.beta=0.5,8 {flags} --out sweep")
    assert "With noise.labels=0.5, cgsv.memory=0.5." in " ".join(output.split())
    runs = {run.row()["strategy"]: run for run in fedfair.load("sweep").runs}
    assert list(runs) == ["fedavg", "cgsv beta=0.5", "cgsv beta=8"]
    alone = fedfair.run(clients=3, examples=150, rounds=2, noise={"labels": 0.5}, cgsv={"beta": 8, "memory": 0.5})
    assert_frame_equal(alone.clients, runs["cgsv beta=8"].clients)
    assert len(fedfair.compare(out="sweep", resume=True).runs) == 3
