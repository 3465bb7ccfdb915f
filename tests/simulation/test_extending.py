"""Users' own objects, and the examples."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.utils.data import TensorDataset

import fedfair
from fedfair import plugins

EXAMPLES = Path(__file__).parents[2] / "examples"
QUIET = {"rounds": 3, "standalone": False, "eval_every": 0, "contributions": False}
SMALL = QUIET | {"clients": 3, "examples": 150}


def blobs(rows, seed=0):
    labels = torch.arange(rows) % 3
    points = torch.randn(rows, 3, generator=torch.Generator().manual_seed(seed))
    return TensorDataset(points + 4 * nn.functional.one_hot(labels), labels + 5)


@pytest.mark.parametrize("name", ["client", "dataset", "model", "strategy", "valuation"])
def test_each_example_learns_with_the_command_that_it_opens_with(command, name):
    shutil.copytree(EXAMPLES, "examples")
    line = shlex.split((EXAMPLES / f"{name}.py").read_text().split('"""')[1])[1:]
    seeds = " --seeds 1" * (line[0] == "compare")
    assert (
        command(f"{shlex.join(line)} --clients 3 --examples 1500 --rounds 4 --no-standalone --out out{seeds}")[0] == 0
    )
    results = fedfair.load("out")
    run = results.runs[-1] if seeds else results
    section, _, assignment = line[-1].partition(".")
    assert run.config[section][assignment.partition("=")[0]] == float(assignment.partition("=")[2])
    assert run.summary["mean"] > 0.6


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"strategy": f"{EXAMPLES}/strategy.py:Blend", "client": f"{EXAMPLES}/client.py:Sparse"},
        {"model": f"{EXAMPLES}/model.py:small", "cgsv": {"valuation": f"{EXAMPLES}/valuation.py:votes"}},
    ],
)
def test_the_examples_keep_the_contract(settings):
    assert "resumes" in fedfair.check(**settings)


@pytest.mark.slow
def test_the_check_finds_each_way_of_breaking_the_contract():
    calls = []

    class Gambler(fedfair.Client):
        def update(self, model):
            return np.random.default_rng().normal(size=len(model))

    class Forgetful(fedfair.Strategy):
        def setup(self):
            calls.clear()

        def decide(self, round_):
            calls.append(1)
            return fedfair.Decision({}, values=len(calls))

    class Strict(fedfair.Strategy):
        def decide(self, round_):
            return fedfair.Decision({c: fedfair.Add(round_.updates[c]) for c in range(self.clients)})

    class Hoarder(Strict):
        def setup(self):
            self.net = nn.ReLU()

    for settings, fault in [
        ({"client": Gambler}, "the same results twice"),
        ({"strategy": Forgetful}, "resume from a checkpoint"),
        ({"strategy": Strict}, "drop out.*IndexError"),
        ({"strategy": Hoarder}, "self.net holds a ReLU"),
    ]:
        with pytest.raises(fedfair.InputError, match=fault):
            fedfair.check(model="logistic", **settings)


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        (lambda self: setattr(self, "data", self.data[:10]), r"self\.data is set anew.*examples\(\)"),
        (lambda self: setattr(self, "pool", []), r"self\.pool is set anew.*another name"),
        (lambda self: self.data.y.fill(0), "read-only"),
    ],
)
def test_a_client_cannot_change_what_it_is_given_unnoticed(hook, message):
    with pytest.raises(fedfair.RunError, match=message):
        fedfair.run(client=type("Meddler", (fedfair.Client,), {"setup": hook}), **SMALL)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda self, round_: self.federation.initial.__iadd__(1), "read-only.*change a copy"),
        (lambda self, round_: None, "must return a Decision"),
        (lambda self, round_: fedfair.Decision({}, columns={"score": 1}), "a column score of its own"),
    ],
)
def test_a_strategy_cannot_spoil_the_results_unnoticed(rule, message):
    with pytest.raises(fedfair.RunError, match=message):
        fedfair.run(strategy=type("Meddler", (fedfair.Strategy,), {"decide": rule}), **SMALL)


def test_objects_serve_as_they_are_and_clients_hold_exactly_their_lists():
    class Lazy(fedfair.Client):
        def report(self):
            return {"fives": (self.data.y == 0).sum()}

    def flat(updates, weights, *, level: float = 1):
        return np.full(len(updates), level)

    network, lists = nn.Linear(3, 3), {"north": range(0, 90, 3), "south": np.arange(100, 200)}
    before = network.weight.clone()
    job = {"dataset": (blobs(300), blobs(90, 1)), "partition": lists, "model": network, "client": Lazy, **QUIET}
    run = fedfair.run(**job, cgsv={"valuation": flat}, flat={"level": 2}, lr=1)
    rows = run.clients[["client", "size", "fives", "value"]].values.tolist()
    assert rows == [["north", 30, 30, 2], ["south", 100, 33, 2]]
    assert run.summary["mean"] > 0.9
    assert torch.equal(network.weight, before)
    with pytest.raises(fedfair.InputError, match=r"Unknown setting 'flat\.levl'"):
        fedfair.run(**job, cgsv={"valuation": flat}, flat={"levl": 2})


def test_a_dataframe_is_a_table_and_its_saved_model_takes_new_rows():
    table = pd.read_csv(Path(fedfair.__file__).parent / "data/bundled/made_up_loans.csv")
    run = fedfair.run(dataset=table[:2000], label="approved", sensitive="sex", strategy="fedavg", clients=2, **QUIET)
    untidy = table[2000:].rename(columns=str.upper).iloc[:, ::-1]
    rows, clean = (fedfair.encode(run.path, each) for each in (untidy, table[2000:]))
    np.testing.assert_array_equal(rows.x, clean.x)
    weight, bias = torch.load(run.path / "models/client-0.pt").values()
    accuracy = ((rows.x @ weight.numpy().T + bias.numpy()).argmax(axis=1) == rows.y).mean()
    assert accuracy == pytest.approx(run.summary["mean"], abs=0.06)


@pytest.mark.slow
def test_an_installed_package_adds_names_through_entry_points(monkeypatch):
    Path("theirs-1.dist-info").mkdir()
    Path("theirs-1.dist-info/METADATA").write_text("Name: theirs\nVersion: 1\n")
    points = "[fedfair.datasets]\nrings = dataset:rings\n[fedfair.valuations]\nvotes = valuation:votes\n"
    Path("theirs-1.dist-info/entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(plugins, "installed", plugins.installed.__wrapped__)
    run = fedfair.run(dataset="rings", rings={"rows": 250}, cgsv={"valuation": "votes"}, **QUIET)
    assert (run.config["examples"], run.config["votes"]) == (180, {"power": 1.0})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"partition": [[0, 1], [1, 2]]}, "already taken"),
        ({"partition": [[0], [7_000]]}, "from 0 to 6,999"),
        ({"partition": [[0], []]}, "one or more"),
        ({"dataset": (np.zeros((9, 2)), np.zeros(9))}, "1 distinct value"),
        ({"dataset": [(np.zeros(2), 0), (np.zeros(3), 1)]}, r"item 1 has shape \(3,\)"),
        ({"strategy": "<python>:Gone"}, "Pass it again"),
        ({"clients": 5_000, "examples": 5_000, "rounds": 10**6}, r"needs about [\d,.]+ GB of memory"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(settings, message):
    with pytest.raises(fedfair.InputError, match=message):
        fedfair.run(**settings)
    assert not Path("runs").exists()


def test_tensorboard_gets_every_round(command):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    assert command("run --clients 2 --examples 100 --rounds 3 --tensorboard board --out out")[0] == 0
    events = EventAccumulator("board/cgsv-pow-seed0").Reload().Scalars("value/client 1")
    assert [event.value for event in events] == pytest.approx(fedfair.load("out").rounds.value[1::2].tolist())
