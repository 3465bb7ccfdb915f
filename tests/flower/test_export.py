"""An exported app, with its server and nodes in this process."""

import re
import shutil
from importlib.resources import files
from itertools import count
from pathlib import Path

import pandas as pd
import pytest
from flwr.app import Context, Error, Message, RecordDict
from flwr.common.constant import ErrorCode

import fedfair
import fedfair.flower
from fedfair.flower.grid import LocalGrid
from fedfair.training.machine import Workers


def deploy(nodes, monkeypatch, grid_class=LocalGrid, out="out"):
    monkeypatch.setattr("fedfair.flower.deployment.use_one_thread", lambda: None)  # it is for a process of a node's own
    app = Path("job/app").resolve()
    with Workers(1) as pool:
        grid = grid_class(fedfair.flower.client_app(app), len(nodes), pool)
        for context, own in zip(grid._contexts.values(), nodes, strict=True):
            context.node_config, context.run_config = {"trust-server": True} | own, {"data": "job/data"}
        fedfair.flower.server_app(app)(grid, Context(1, 0, {}, RecordDict(), {"data": "job/data", "out": out}))
    return fedfair.load(out)


@pytest.fixture
def loans():
    table = pd.read_csv(files("fedfair.data.bundled") / "made_up_loans.csv")
    table[:900].to_csv("reference.csv", index=False)
    fedfair.export(dataset="reference.csv", label="approved", clients=2, strategy="assured", rounds=6, out="job")
    return table


@pytest.mark.slow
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


@pytest.mark.slow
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


def test_a_summary_leaves_only_a_site_that_trusts_the_server_and_a_site_can_insist_on_epsilon(loans, monkeypatch):
    loans[900:1200].to_csv("north.csv", index=False)
    for own, cause in [({"trust-server": False}, "has not said that it trusts"), ({"epsilon": 3}, "allows ε = 3")]:
        with pytest.raises(fedfair.RunError, match=cause):
            deploy([{"partition-id": 0, "data": "north.csv"} | own, {"partition-id": 1}], monkeypatch, out=cause)


def test_noise_comes_from_the_sites_own_entropy_and_errors_quote_no_cell(monkeypatch):
    fedfair.export(dataset="made-up-loans", clients=2, strategy="once", epsilon=3, out="job")
    first, again, other = (
        deploy(
            [{"partition-id": k, "state": f"{state}{k}", "trust-server": False} for k in (0, 1)], monkeypatch, out=out
        )
        for state, out in ("a1", "a2", "b3")
    )
    assert first.clients.equals(again.clients)
    assert (first.path / "models/client-0.pt").read_bytes() != (other.path / "models/client-0.pt").read_bytes()
    assert first.summary["privacy"]["epsilon"] == 3
    pd.read_csv(files("fedfair.data.bundled") / "made_up_loans.csv").assign(age="Mrs Smith").to_csv("north.csv")
    with pytest.raises(fedfair.RunError, match="own log says why") as caught:
        deploy([{"partition-id": 0, "data": "north.csv"}, {"partition-id": 1}], monkeypatch)
    assert "Smith" not in str(caught.value)


class Killed(BaseException):
    pass


def interrupted(moments, lose):
    """A grid that, at some of its replies, has lost the node's memory and its reply, or else the server."""
    counted = count(1)

    class Interrupted(LocalGrid):
        def pull_messages(self, message_ids):
            replies = super().pull_messages(message_ids)
            for place, reply in enumerate(replies):
                if next(counted) in moments:
                    if lose == "server":
                        self._pool.shutdown()
                        raise Killed
                    self._contexts[reply.metadata.src_node_id].state = RecordDict()
                    replies[place] = Message(error=Error(ErrorCode.NODE_UNAVAILABLE), metadata=reply.metadata)
            return replies

    return Interrupted


@pytest.mark.slow
@pytest.mark.parametrize("lose", ["server", "node"])
def test_five_restarts_end_with_the_results_of_an_unbroken_run(lose, monkeypatch, contents):
    job = {"dataset": "made-up-loans", "clients": 2, "strategy": "assured", "rounds": 5, "momentum": 0.5}
    fedfair.export(**job, out="job")
    nodes, restarts = [{"partition-id": 0}, {"partition-id": 1}], 0
    deploy(nodes, monkeypatch, out="whole")
    grid_class = interrupted((2, 9, 19, 24, 34) if lose == "server" else (2, 5, 13, 18, 26), lose)
    while not Path("out/summary.json").exists():
        try:
            deploy(nodes, monkeypatch, grid_class)
        except Killed:
            restarts += 1
    assert restarts == (5 if lose == "server" else 0)
    assert contents("out") == contents("whole")
    assert fedfair.load("out").clients.score.equals(fedfair.run(**job).clients.score)


def test_a_node_whose_state_is_gone_says_so(monkeypatch):
    fedfair.export(dataset="made-up-loans", clients=2, rounds=5, momentum=0.5, out="job")
    with pytest.raises(Killed):
        deploy(nodes := [{"partition-id": 0}, {"partition-id": 1}], monkeypatch, interrupted([7], "server"))
    shutil.rmtree("job/data/node-1.npz.state")
    with pytest.raises(fedfair.RunError, match="its state after round 1 is gone"):
        deploy(nodes, monkeypatch)


def test_the_export_says_what_it_copied_and_what_will_leave_and_keeps_keys_private(command):
    printed = command(
        "export --dataset made-up-loans --clients 2 --strategy assured --server fl.example.org:443 --out j"
    )[1]
    assert "server.npz holds 840 real rows" in printed
    page = Path("j/disclosure.html").read_text()
    assert "its standalone model" in page and "sums over its rows" in page
    assert {path.stat().st_mode & 0o777 for path in Path("j").rglob("*.key")} == {0o600}
    assert not [path for path in Path("j").rglob("*.sh") if "insecure" in path.read_text()]
    assert "--server takes HOST:PORT" in command("export --server 'a;rm:1'")[2]
