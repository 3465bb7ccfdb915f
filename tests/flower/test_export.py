"""An exported app, with its server and nodes in this process."""

import re
from importlib.resources import files
from pathlib import Path

import pandas as pd
import pytest
from flwr.app import Context, RecordDict

import fedfair
import fedfair.flower
from fedfair.flower.grid import LocalGrid
from fedfair.training.machine import Workers


def deploy(nodes, monkeypatch):
    monkeypatch.setattr("fedfair.flower.deployment.use_one_thread", lambda: None)  # it is for a process of a node's own
    app = Path("job/app").resolve()
    with Workers(1) as pool:
        grid = LocalGrid(fedfair.flower.client_app(app), len(nodes), pool)
        for context, own in zip(grid._contexts.values(), nodes, strict=True):
            context.node_config, context.run_config = own, {"data": "job/data"}
        fedfair.flower.server_app(app)(grid, Context(1, 0, {}, RecordDict(), {"data": "job/data", "out": "out"}))
    return fedfair.load("out")


@pytest.fixture
def loans():
    table = pd.read_csv(files("fedfair.data.bundled") / "made_up_loans.csv")
    table[:900].to_csv("reference.csv", index=False)
    fedfair.export(dataset="reference.csv", label="approved", clients=2, strategy="assured", rounds=6, out="job")
    return table


def test_sites_bring_their_own_tables_and_the_app_holds_no_row(loans, monkeypatch):
    loans[900:1200].to_csv("north.csv", sep=";", decimal=",", index=False)
    loans[1200:].rename(columns=str.upper).to_excel("south.xlsx", index=False)
    nodes = [{"partition-id": 1, "data": "south.xlsx", "name": "South"}, {"partition-id": 0, "data": "north.csv"}]
    run = deploy(nodes, monkeypatch)
    assert run.clients[["client", "size"]].values.tolist() == [["0", 300], ["South", 1_800]]
    assert run.summary["min"] > 0.65
    app = " ".join(path.read_text() for path in Path("job/app").iterdir())
    words = set(re.findall(r"[\w.-]+", app))
    for column in ("applicant_id", "income", "amount"):  # what would tell one person from the rest
        assert not words & set(loans[column].dropna().astype(str))


def test_a_node_whose_file_looks_unlike_the_reference_is_named_first(loans, monkeypatch):
    loans[900:1200].assign(housing="chateau", age=loans.age * 2).to_csv("north.csv", index=False)
    first, second = deploy(
        [{"partition-id": 0, "data": "north.csv", "name": "North"}, {"partition-id": 1}], monkeypatch
    ).summary["cautions"]
    assert first.startswith("At North, age is about 2")
    assert second.startswith("At North, housing has words that the run never saw in 300 rows")
    assert "chateau" not in second


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"partition-id": 0}, "a partition-id of its own"),
        ({"partition-id": 1, "data": "gone.csv"}, "no file or folder"),
    ],
)
def test_a_node_that_is_set_up_wrongly_stops_the_run(loans, monkeypatch, second, message):
    with pytest.raises(fedfair.RunError, match=message):
        deploy([{"partition-id": 0}, second], monkeypatch)


def test_the_server_sees_standalone_models_only_on_request():
    jobs = [fedfair.export(**asked) / "app/job.toml" for asked in ({}, {"standalone": True})]
    assert ["standalone = true" in job.read_text() for job in jobs] == [False, True]


@pytest.mark.parametrize("flags", ["--strategy central", "--set stream.slices=9", "--leave all"])
def test_what_needs_one_machine_is_refused(command, flags):
    status, _, error = command(f"export {flags}")
    assert (status, list(Path().iterdir())) == (2, [])
    assert "cannot be a Flower app" in error
