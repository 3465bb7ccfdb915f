"""Clients, state and results are known by id and name, whatever their position or timing."""

import shutil
import threading
from importlib.resources import files
from pathlib import Path
from time import sleep

import numpy as np
import pandas as pd
import pytest

import fedfair

JOB = {"dataset": "made-up-loans", "partition": "uni", "clients": 3, "examples": 300, "rounds": 6, "tune": False}
JOB |= {"standalone": False}
LOANS = files("fedfair.data.bundled") / "made_up_loans.csv"


def test_a_saved_config_never_trains_on_another_calls_object():
    table, job = pd.read_csv(LOANS), {"label": "approved", "clients": 2, "examples": 100, "rounds": 1}
    first = fedfair.run(dataset=table[:400], **job)
    fedfair.run(dataset=table[400:900], **job)
    with pytest.raises(fedfair.InputError, match="Pass it again"):
        fedfair.run(first.path / "config.toml")


def test_those_who_stay_keep_their_own_contributions():
    def without_first(contributions):
        return fedfair.run(**JOB, strategy="iafl", iafl={"contributions": contributions}, leave="0").leaving.score

    assert without_first([1, 2, 30]).equals(without_first([900, 2, 30]))


def test_the_state_behind_a_rejected_update_is_dropped():
    class OnceNaN(fedfair.Client):
        def loss(self, network, x, y):
            return super().loss(network, x, y) * (np.nan if (self.id, self.round) == (1, 2) else 1)

    rounds = fedfair.run(**JOB, client=OnceNaN, strategy="fedavg", momentum=0.5, on_failure="skip").rounds
    assert rounds[rounds.client == 1].selected.tolist() == [True, False, True, True, True, True]


def test_a_reply_that_came_too_late_leaves_no_state():
    go = threading.Event()

    class Slow(fedfair.Client):
        def setup(self):
            self.seen = []

        def prepare(self, model):
            self.seen = [*self.seen, self.round]
            if (self.id, self.round) == (1, 2):
                go.wait(20)

        def report(self):
            return {"sum": sum(self.seen)}

    def release(event):
        if event.round == 4:
            go.set()
            sleep(0.3)

    rounds = fedfair.run(**JOB, client=Slow, strategy="fedavg", on_failure="skip", timeout=1, on_round=release).rounds
    assert rounds[rounds.client == 1]["sum"].dropna().tolist() == [1, 4, 8, 13, 19]


def test_a_plugin_that_was_mended_resumes_into_the_right_objects():
    class Tally:
        def __init__(self):
            self.total = 0

    def rule(is_mended):
        class Rule(fedfair.Strategy):
            def setup(self):
                if is_mended:
                    self.added = Tally()
                self.kept = Tally()

            def decide(self, round_):
                self.kept.total += round_.number / (is_mended or round_.number < 4)
                return fedfair.Decision({}, values=self.kept.total)

        return Rule

    job = JOB | {"checkpoint_every": 1e-9, "out": "out"}
    with pytest.raises(fedfair.RunError):
        fedfair.run(**job, strategy=rule(False))
    assert fedfair.run(**job, strategy=rule(True), resume=True).rounds.value[::3].tolist() == [1, 3, 6, 10, 15, 21]


def test_sorted_tables_read_the_same_and_a_cut_one_is_refused():
    table = pd.read_csv(LOANS)[:900].assign(site=np.resize(["007", "NA", "=A1"], 900))
    job = {"label": "approved", "sensitive": "sex", "partition": "column:site", "rounds": 2, "leave": "all"}
    run = fedfair.run(dataset=table, **job, out="out")
    for name in ("clients", "rounds", "partition", "groups", "leaving"):
        head, *lines = Path(f"out/{name}.csv").read_text().splitlines()
        Path(f"out/{name}.csv").write_text("\n".join([head, *lines[::-1]]))
        pd.testing.assert_frame_equal(getattr(fedfair.load("out"), name), getattr(run, name))
    Path("out/rounds.csv").write_text("\n".join(Path("out/rounds.csv").read_text().splitlines()[:4]))
    with pytest.raises(fedfair.InputError, match=r"rounds\.csv does not have each member's rows once"):
        fedfair.load("out")


def test_new_rows_that_look_unlike_the_runs_do_not_pass_unnoticed():
    table = pd.read_csv(LOANS)
    folder = fedfair.run(dataset=table, label="approved", clients=2, rounds=1, standalone=False).path
    with pytest.warns(UserWarning, match="sex has words that the run never saw in 50 rows"):
        fedfair.encode(folder, table[:50].assign(sex="homme"))
    with pytest.raises(fedfair.InputError, match=r"income is about 0\.02\d+ times as large"):
        fedfair.encode(folder, table[:50].assign(income=table.income / 39))


def test_resuming_needs_a_job_and_a_whole_summary(command):
    status, _, error = command("run --out tpyo --resume --workers 1")
    assert (status, "no job in tpyo" in error, Path("tpyo").exists()) == (2, True, False)
    fedfair.run(**JOB, out="out")
    Path("out/summary.json").write_text('{"format": 1, "ki')
    with pytest.raises(fedfair.InputError, match="out is damaged"):
        fedfair.run(out="out", resume=True)


def test_two_sweeps_combine(command):
    flags = "--strategy cgsv --clients 2 --examples 40 --rounds 1 --seeds 1 --no-standalone"
    command(f"compare {flags} --sweep cgsv.beta=1,2 --sweep cgsv.memory=0.1,0.2 --out out")
    swept = [(run.config["cgsv"]["beta"], run.config["cgsv"]["memory"]) for run in fedfair.load("out").runs]
    assert swept == [(1, 0.1), (1, 0.2), (2, 0.1), (2, 0.2)]


def test_a_run_that_is_copied_into_a_comparison_counts_if_it_fits():
    fedfair.compare(**JOB, strategy="fedavg", seeds=1, out="out")
    shutil.copytree(fedfair.run(**JOB, strategy="rr").path, "out/mine")
    assert fedfair.report("out").table.strategy.tolist() == ["fedavg", "rr"]
    shutil.copytree(fedfair.run(**JOB, strategy="dw", lr=0.5).path, "out/other")
    with pytest.raises(fedfair.InputError, match="other differs from the other runs in lr"):
        fedfair.load("out")


def test_any_names_get_files_of_their_own():
    long = "𠮷" * 70
    table = pd.read_csv(LOANS)[:600].assign(**{"a b": np.resize([long, "x"], 600), "a/b": np.resize([*"pqr"], 600)})
    job = {"label": "approved", "strategy": "fedavg", "rounds": 1, "seeds": 1, "standalone": False}
    result = fedfair.compare(dataset=table, partition=["column:a b", "column:a/b"], **job)
    assert [sorted(run.clients.client) for run in fedfair.load(result.path).runs] == [["x", long], [*"pqr"]]


def test_an_acquisition_without_its_report_is_not_marked_finished(monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fedfair.acquire("made-up-loans", out="out")
    assert not Path("out/summary.json").exists()


def test_a_resumed_reproduction_leaves_no_checkpoint():
    Path("p.toml").write_text(
        'title = "t"\ndescription = "d"\nseeds = 1\nrows = {fedavg.label = "a", rr.label = "b"}\n'
        'columns.c.label = "c"\n'
        "settings = {clients = 2, examples = 40, rounds = 2, checkpoint_every = 1e-9}\n"
        '[tables.t]\ntitle = "t"\ncaption = "c"\nfigures = [{name = "m", key = "mean"}]\nrows = ["fedavg", "rr"]\n'
    )

    def stop(event):
        if event.config.strategy == "rr":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fedfair.reproduce("p.toml", out="out", on_round=stop)
    assert len(fedfair.reproduce("p.toml", out="out", resume=True).table) == 2
    assert not list(Path("out").rglob("*checkpoint*"))
